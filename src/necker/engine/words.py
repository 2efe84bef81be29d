"""Replicas packed into words: bit c of `words[i]` is unit i in chain c.

A GPU's blocks are wider than 64 chains, and their words have a column for each 64.
"""

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.runtime.jit import lean_kernel

Words = NDArray[np.uint64]
ALL_LANES = ~np.uint64(0)


def random_words(rng: np.random.Generator, size: int, lanes: int = LANES) -> Words:
    """Chains with every unit on or off at random."""
    return rng.integers(0, 2**64, (size, -(-lanes // LANES)) if lanes > LANES else size, np.uint64)


def pack(bits: NDArray[np.bool_]) -> Words:
    """The words of some states, one to a row. Lanes past the last row are off."""
    octets = np.zeros((bits.shape[1], 8 * max(-(-len(bits) // LANES), 1)), np.uint8)
    octets[:, : (len(bits) + 7) // 8] = np.packbits(bits, axis=0, bitorder="little").T
    words = octets.view("<u8").astype(np.uint64, copy=False)
    return words if len(bits) > LANES else words[:, 0]


def unpack(words: Words, count: int = LANES) -> NDArray[np.bool_]:
    """The first `count` chains as states, one to a row."""
    octets = np.ascontiguousarray(words if words.ndim == 2 else words[:, None], "<u8").view(
        np.uint8
    )
    return np.unpackbits(octets, axis=1, count=count, bitorder="little").view(bool).T


def lane_of(words: Words, lane: int) -> NDArray[np.bool_]:
    """One chain's state."""
    column = words if words.ndim == 1 else words[:, lane // LANES]
    return column & np.uint64(1 << int(lane) % LANES) != 0


@lean_kernel
def copy_lanes(words: Words, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> None:
    """Overwrite each target chain with its source."""
    for k in range(len(sources)):
        source, target = np.uint64(sources[k]), np.uint64(targets[k])
        for i in range(np.uint64(len(words))):
            words[i] ^= (((words[i] >> source) ^ (words[i] >> target)) & np.uint64(1)) << target
