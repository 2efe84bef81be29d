"""The arguments of `anneal` that bound a search and say where it runs."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from numpy.typing import NDArray

from necker.runtime.scheduler import Find

Progress = Callable[[float, float, float | None], None]


class Options(NamedTuple):
    """As in `anneal`, but for two that only necker's own callers set.

    `blocks` is the width of the search in whole blocks of chains, whatever they hold. `work` limits
    each block's sweeps by their cost, in nominal seconds.
    """

    seconds: float | None = None
    sweeps: float = inf
    target: float | None = None
    chains: int | None = None
    workers: int = 1
    executor: Any = None
    device: str | None = None
    progress: Progress | None = None
    blocks: int | None = None
    work: float = inf

    @property
    def open_ended(self) -> bool:
        """Whether neither time nor work is limited."""
        return min(self.seconds or inf, self.sweeps, self.work) == inf

    @property
    def repeatable(self) -> bool:
        """Whether work is limited, so that the clock should not steer it."""
        return min(self.sweeps, self.work) < inf


class Aims(NamedTuple):
    """What all the searches of a job share. States are over its free units.

    An energy of `enough` meets the target. Each round reports up to `gathered` states of each
    block. `incumbent` gives the best state that any method has found.
    """

    enough: float
    gathered: int
    starts: NDArray | None
    incumbent: Callable[[], Find | None]
