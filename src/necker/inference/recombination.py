"""Make a better state of spins from the parts on which several good ones differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.compiling import lean_kernel
from necker.engine.words import Words
from necker.inference.reduction import room_for_links, spin_network, spin_terms
from necker.model.graph import Floats, Indices
from necker.model.network import Bits, Network


def cross(network: Network, best: Bits, words: Words, lanes: NDArray[np.int64]) -> float:
    """Flip, in `best`, each connected region on which a chain differs, unless that costs energy.

    Returns the fall in energy.
    """
    marks, queue = np.empty(network.size, np.uint8), np.empty(network.size + 1, np.uint32)
    return _cross(*spin_terms(network), best, words, lanes, marks, queue)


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
    size, count, constant = _merge(
        *spin_terms(network), base, patterns, blocks, queue, fields, links
    )
    merged = spin_network(fields[:size], links, count, network.offset + constant)
    return Contraction(merged, base, blocks)


_UNSEEN = np.uint32(2**32 - 1)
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
) -> float:
    size, fall = len(best), 0.0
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
                fall += 2 * gain
                for k in range(found):
                    best[queue[k]] = not best[queue[k]]
    return fall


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
    first, second, values = links
    size, count, constant = 0, 0, 0.0
    for root in range(len(base)):
        if blocks[root] != _UNSEEN:
            continue
        blocks[root], queue[0], done, found = size, root, 0, 1
        while done < found:
            i = queue[done]
            done += 1
            spin = 2.0 * base[i] - 1
            new_fields[size] += fields[i] * spin
            for k in range(starts[i], starts[i + 1]):
                j = neighbours[k]
                block, tied = blocks[j], patterns[j] == patterns[i]
                value = couplings[k] * spin * (2 * base[j] - 1)
                constant += 0.5 * value * tied
                joins = tied & (block == _UNSEEN)
                blocks[j], queue[found] = np.uint32(size) if joins else block, j
                found += joins
                first[count], second[count], values[count] = size, block, value
                count += block < size
        size += 1
    return size, count, constant
