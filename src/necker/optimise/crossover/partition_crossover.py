"""Make a better state of spins from the parts on which several good ones differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Indices
from necker.model.graph import Graph
from necker.model.network import Network
from necker.optimise.presolve.components import neighbours_of
from necker.optimise.presolve.reduction import room_for_links, spin_network
from necker.runtime.jit import lean_kernel


def cross(network: Network, best: Bits, words: Words, lanes: NDArray[np.int64]) -> None:
    """Flip, in `best`, each connected region on which a chain differs, unless that costs energy."""
    marks, queue = np.empty(network.size, np.uint8), np.empty(network.size + 1, np.uint32)
    _cross(*network.arrays, best, words, lanes, marks, queue)


def expands(graph: Graph) -> bool:
    """Whether neighbourhoods grow as in a random graph, where no region has a short edge."""
    seen = np.zeros(graph.size, bool)
    layer, count = np.argsort(graph.degrees[:101])[[min(graph.size, 101) // 2]], 1
    while len(layer) and count < min(graph.size // 16, 500):
        seen[layer] = True
        reached = neighbours_of(graph, layer)
        layer = np.unique(reached[~seen[reached]])
        count += len(layer)
    return count > 50 and 2 * len(layer) > count


@dataclass(frozen=True, eq=False)
class Contraction:
    """A `network` with one spin for each block of units; where it is off, the block is flipped."""

    network: Network
    base: Bits
    blocks: Indices

    def expand(self, bits: Bits) -> Bits:
        """The whole state for a state of the blocks. Both have the same energy."""
        return self.base == bits[self.blocks]


def contract(network: Network, base: Bits, words: Words, lanes: NDArray[np.int64]) -> Contraction:
    """Merge linked units that agree or differ with `base` together, in each of these chains."""
    chosen = np.bitwise_or.reduce(np.uint64(1) << lanes.astype(np.uint64))
    patterns = (words ^ (chosen * base)) & chosen
    blocks, queue = np.full(network.size, _UNSEEN), np.empty(network.size + 1, np.uint32)
    fields, links = np.zeros(network.size), room_for_links(network.graph.links + 1)
    size, count, constant = _merge(*network.arrays, base, patterns, blocks, queue, fields, links)
    merged = spin_network(fields[:size], links, count, network.offset + constant)
    return Contraction(merged, base, blocks)


_UNSEEN = np.uint32(2**32 - 1)
# A link under this share of a unit's strongest does not hold a block together.
_WEAK = 0.1
# The bits of a mark.
_DIFFERS, _SEEN = 1, 2


@lean_kernel
def _cross(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    best: Bits,
    words: Words,
    lanes: NDArray[np.int64],
    marks: NDArray[np.uint8],
    queue: Indices,
) -> None:
    size = len(best)
    for lane in lanes:
        differing = 0
        for i in range(size):
            marks[i] = ((words[i] >> np.uint64(lane)) & np.uint64(1)) != best[i]
            differing += marks[i]
        # Where one side is nearly everything, it is one region, and not worth a visit.
        skipped = 0 if 5 * differing < size else _DIFFERS if 5 * differing > 4 * size else _SEEN
        for root in range(size):
            side = marks[root]
            if side == skipped or side >= _SEEN:
                continue
            marks[root], queue[0], done, found, gain = side | _SEEN, root, 0, 1, 0.0
            while done < found:
                i, pull = queue[done], fields[queue[done]]
                done += 1
                for k in range(starts[i], starts[i + 1]):
                    # No branch here: none could be predicted.
                    j = neighbours[k]
                    mark = marks[j]
                    pull += couplings[k] * (((mark ^ side) & _DIFFERS) * (2 * best[j] - 1))
                    marks[j], queue[found] = mark | (_SEEN * (mark == side)), j
                    found += mark == side
                gain += pull * (2 * best[i] - 1)
            if gain >= 0:
                for k in range(found):
                    best[queue[k]] = not best[queue[k]]


@lean_kernel
def _merge(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    base: Bits,
    patterns: Words,
    blocks: Indices,
    queue: Indices,
    new_fields: Floats,
    links: tuple[Indices, Indices, Floats],
) -> tuple[int, int, float]:
    size = 0
    for root in range(len(base)):
        if blocks[root] != _UNSEEN:
            continue
        blocks[root], queue[0], done, found = size, root, 0, 1
        while done < found:
            i, strongest = queue[done], 0.0
            done += 1
            for k in range(starts[i], starts[i + 1]):
                strongest = max(strongest, abs(couplings[k]))
            for k in range(starts[i], starts[i + 1]):
                j = neighbours[k]
                tied = (patterns[j] == patterns[i]) & (abs(couplings[k]) >= _WEAK * strongest)
                joins = tied & (blocks[j] == _UNSEEN)
                blocks[j], queue[found] = np.uint32(size) if joins else blocks[j], j
                found += joins
        size += 1
    first, second, values = links
    count, constant = 0, 0.0
    for i in range(len(base)):
        spin = 2.0 * base[i] - 1
        new_fields[blocks[i]] += fields[i] * spin
        for k in range(starts[i], starts[i + 1]):
            j = neighbours[k]
            if j > i:
                break
            value = couplings[k] * spin * (2 * base[j] - 1)
            constant += value * (blocks[i] == blocks[j])
            first[count], second[count], values[count] = blocks[i], blocks[j], value
            count += blocks[i] != blocks[j]
    return size, count, constant
