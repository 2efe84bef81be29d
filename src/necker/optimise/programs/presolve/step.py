"""What undoes one reduction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from necker.model.arrays import Integers


class PresolveStep(NamedTuple):
    """Maps rows of states: `restore` from the reduced program's, and `project` to them."""

    restore: Callable[[Integers], Integers]
    project: Callable[[Integers], Integers]


def removal(size: int, kept: Integers, complete: Callable[[Integers], None]) -> PresolveStep:
    """The step that keeps some variables. `complete` sets the others, which it finds at 0."""

    def restore(values: Integers) -> Integers:
        states = np.zeros((len(values), size), np.int64)
        states[:, kept] = values
        complete(states)
        return states

    return PresolveStep(restore, lambda states: states[:, kept])
