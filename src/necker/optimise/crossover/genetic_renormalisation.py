"""Genetic renormalisation: one spin for each block of units that several states flip together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.optimise.presolve.reduction import room_for_links, spin_network
from necker.runtime.jit import lean_kernel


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
