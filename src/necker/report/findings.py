"""What an experiment hands to its page: checks, tables and plots, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray


@dataclass(frozen=True)
class Check:
    """One comparison of what a paper says with what was measured, and the `rule` that judged it."""

    label: str
    expected: Any
    measured: Any
    rule: str
    holds: bool


@dataclass(frozen=True, eq=False)
class Series:
    """Points to draw. Those of one `colour` belong together; a `band` is (low, high)."""

    label: str
    x: Any
    y: Any
    style: Literal["line", "dashed", "dots", "joined", "bars", "steps"] = "line"
    colour: int | None = None
    band: tuple[Any, Any] | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes; `log` names those that are logarithmic."""

    title: str
    x: str
    y: str
    series: Sequence[Series]
    log: Literal["", "x", "y", "xy"] = ""


def bar_chart(title: str, x: str, y: str, ticks: Sequence[str], heights: dict[str, Any]) -> Chart:
    """A bar at each of `ticks`, for each named row of `heights`."""
    return Chart(title, x, y, [Series(name, ticks, row, "bars") for name, row in heights.items()])


@dataclass(frozen=True, eq=False)
class ResultTable:
    """Rows of values; each is a dict with the same keys, the first of which names the row."""

    title: str
    rows: Sequence[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Finding:
    """The outcome of one experiment on the mechanisms numbered in `rows`.

    `pictures` are captions with arrays of bytes. `cube` holds frames [time, corner] of a Necker
    cube, true where a corner is near. `remark` says in words what came out.
    """

    title: str
    rows: tuple[str, ...]
    claim: str
    method: str
    checks: Sequence[Check]
    charts: Sequence[Chart]
    tables: Sequence[ResultTable] = ()
    pictures: Sequence[tuple[str, NDArray]] = ()
    cube: NDArray | None = None
    remark: str = ""

    @property
    def holds(self) -> bool:
        """Whether every check holds."""
        return all(check.holds for check in self.checks)
