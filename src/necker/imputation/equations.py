"""Linear equations that a table's numbers obey in every row, such as a total and its parts.

They are found by least squares with backward elimination. Bins and penalties would blur them, so
a blank that an equation determines is solved for and not estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Integers

_MOST_TERMS, _SEARCHED_ROWS, _SPARE_ROWS = 30, 1000, 20
# An equation may be out by this share of a column's usual spread, as rounded figures are.
_ROUNDING = 0.05
_FLOAT_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class Equation:
    """Column `target` is `offset` plus `weights` times the columns `terms`, to within `slack`."""

    target: int
    terms: Integers
    weights: Floats
    offset: float
    slack: float

    @classmethod
    def from_record(cls, record: list[Any]) -> Self:
        """An equation from the list of its fields, as a model file has it."""
        target, terms, weights, offset, slack = record
        return cls(int(target), np.array(terms, int), np.array(weights, float), offset, slack)


def find_equations(numbers: Floats) -> list[Equation]:
    """At most one equation for each column of `numbers`, in which a blank is NaN."""
    some = numbers[:: len(numbers) // _SEARCHED_ROWS + 1]
    distinct = [np.unique(cells[~np.isnan(cells)]) for cells in some.T]
    varied = np.flatnonzero([len(cells) > 2 for cells in distinct])
    if len(varied) < 2 or len(some) < _SPARE_ROWS:
        return []
    # Medians of different values are upset neither by outliers nor by many zeros.
    centres = np.array([np.median(distinct[j]) for j in varied])
    spreads = np.array([np.median(abs(distinct[j] - np.median(distinct[j]))) for j in varied])
    with np.errstate(over="ignore"):
        scaled = np.clip((some[:, varied] - centres) / spreads, -1e100, 1e100)
    known, found = ~np.isnan(scaled), []
    for target, related in enumerate(_related(scaled)):
        # As many of the most related columns as leave enough rows without a blank.
        whole = np.logical_and.accumulate(known[:, [target, *related]], axis=1).sum(axis=0)
        terms = related[whole[1:] >= np.arange(len(related)) + _SPARE_ROWS].tolist()
        rows = scaled[known[:, [target, *terms]].all(axis=1)]
        if not terms or (error := _fit(rows[:, terms], rows[:, target])[2]) > _ROUNDING:
            continue
        allowed = min(2 * error + _FLOAT_ERROR, _ROUNDING)
        for term in terms[::-1]:  # those that add nothing would only add blanks
            fewer = [other for other in terms if other != term]
            if _fit(rows[:, fewer], rows[:, target])[2] <= allowed:
                terms = fewer
        rows = numbers[:, varied[[*terms, target]]]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if terms and len(np.unique(rows[:_SEARCHED_ROWS], axis=0)) > len(terms) + _SPARE_ROWS // 2:
            weights, offset, slack = _fit(rows[:, :-1] / spreads[terms], rows[:, -1])
            if slack <= _ROUNDING * spreads[target]:
                # Errors on new rows are larger, by the share of the rows that the fit has used up.
                slack /= 1 - (len(terms) + 1) / len(rows)
                weights /= spreads[terms]
                found.append(Equation(int(varied[target]), varied[terms], weights, offset, slack))
    return found


def first_breach(equations: Sequence[Equation], numbers: Floats) -> tuple[Equation, int] | None:
    """An equation that the known numbers of some row plainly break, and that row."""
    for equation in equations:
        parts = numbers[:, equation.terms] * equation.weights
        errors = abs(parts.sum(axis=1) + equation.offset - numbers[:, equation.target])
        if (broken := errors > 3 * equation.slack + 1e-6 * abs(parts).sum(axis=1)).any():
            return equation, int(broken.argmax())
    return None


def solve(equations: Sequence[Equation], numbers: Floats) -> Floats:
    """Fill the blanks of `numbers` that the equations determine; return the slack of each."""
    slacks, progress = np.zeros(numbers.shape), True
    while progress:
        progress = False
        for equation in equations:
            rows = np.flatnonzero(np.isnan(numbers[:, equation.target]))[:, None]
            found = (numbers[rows, equation.terms] * equation.weights).sum(axis=1) + equation.offset
            inherited = (slacks[rows, equation.terms] * abs(equation.weights)).sum(axis=1)
            numbers[rows[:, 0], equation.target] = found
            slacks[rows[:, 0], equation.target] = equation.slack + inherited
            progress |= not np.isnan(found).all()
    return slacks


def _related(scaled: Floats) -> NDArray:
    """For each column, the others that have the largest partial correlations with it."""
    known = ~np.isnan(scaled)
    scores = np.where(known, scaled - np.nanmean(scaled, axis=0), 0)
    scores /= np.sqrt((scores**2).sum(axis=0))
    precision = np.linalg.inv(scores.T @ scores + 0.05 * np.eye(scores.shape[1]))
    strengths = abs(precision) / np.sqrt(np.diag(precision))
    np.fill_diagonal(strengths, np.inf)
    return np.argsort(-strengths, axis=1)[:, 1 : _MOST_TERMS + 1]


def _fit(terms: Floats, target: Floats) -> tuple[Floats, float, float]:
    """The weights and offset of least squares, and the largest error."""
    centre = terms.mean(axis=0)
    weights = np.linalg.lstsq(terms - centre, target - target.mean())[0]
    offset = float(target.mean() - centre @ weights)
    return weights, offset, float(abs(terms @ weights + offset - target).max())
