"""Partition crossover: flip each cluster on which another state differs, if that gains."""

import numpy as np
from numpy.typing import NDArray

from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.runtime.jit import lean_kernel


def cross(network: Network, best: Bits, words: Words, lanes: NDArray[np.int64]) -> None:
    """Flip, in `best`, each connected region on which a chain differs, unless that costs energy."""
    marks, queue = np.empty(network.size, np.uint8), np.empty(network.size + 1, np.uint32)
    _cross(*network.arrays, best, words, lanes, marks, queue)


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
