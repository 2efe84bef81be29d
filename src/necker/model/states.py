"""The list of all states of a few two-valued units."""

import numpy as np
from numpy.typing import NDArray


def as_states(numbers: NDArray[np.integer], size: int) -> NDArray[np.int8]:
    """For each number, the state of `size` units in which unit i is its bit i."""
    return (numbers[:, None] >> np.arange(size) & 1).astype(np.int8)


def all_states(size: int) -> NDArray[np.int8]:
    """Every state of `size` units, one to a row, in the order of their numbers."""
    return as_states(np.arange(1 << size), size)
