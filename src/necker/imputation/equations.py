"""Equations that a table's numbers obey in every row: sums, and products as sums of logarithms.

They are found by least squares with backward elimination. Bins and penalties would blur them, so
a blank that an equation determines is solved for and not estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
    """Column `target` is `offset` plus `weights` times the columns `terms`, to within `slack`.

    With `logs`, that holds for their logarithms.
    """

    target: int
    terms: Integers
    weights: Floats
    offset: float
    slack: float
    logs: bool = False

    @classmethod
    def from_record(cls, record: list[Any]) -> Self:
        """An equation from the list of its fields, as a model file has it."""
        target, terms, weights, *rest = record
        return cls(int(target), np.array(terms, int), np.array(weights, float), *rest)

    def solution(self, terms: Floats, slacks: Floats) -> tuple[Floats, Floats]:
        """The target for each row of `terms`, and how far it may be out if they are by `slacks`."""
        if not self.logs:
            found = (terms * self.weights).sum(axis=1) + self.offset
            return found, self.slack + (slacks * abs(self.weights)).sum(axis=1)
        with np.errstate(all="ignore"):
            found = np.exp(self.offset) * (terms**self.weights).prod(axis=1)
            shares = np.nansum(abs(slacks / terms * self.weights), axis=1)
        found[~np.isfinite(found)] = np.nan
        return found, abs(found) * (self.slack + shares)


def find_equations(numbers: Floats, targets: NDArray | None = None) -> list[Equation]:
    """At most one sum and one product for each column of `numbers`, in which a blank is NaN.

    Only the columns that are marked in `targets` are solved for, or can be factors.
    """
    targets = np.ones(numbers.shape[1], bool) if targets is None else targets
    found = _sums(numbers, targets)
    summed = [{each.target, *each.terms} for each in found]
    logs = abs(numbers)
    logs[(logs == 0) | ~targets] = np.nan
    for each in _sums(np.log(logs, out=logs), targets):
        if {each.target, *each.terms} not in summed and (product := _product(each, numbers)):
            found.append(product)
    return found


def _product(rough: Equation, numbers: Floats) -> Equation | None:
    """An equation of logarithms with its powers made halves or wholes, if it then still holds."""
    powers = (2 * rough.weights).round() / 2
    exact = replace(rough, weights=powers, offset=0.0, logs=True)
    terms, target = numbers[:, rough.terms], numbers[:, rough.target]
    found = exact.solution(terms, 0 * terms)[0]
    tested = ~np.isnan(found + target) & ((found != 0) | (target != 0))
    with np.errstate(all="ignore"):
        errors = np.log(target[tested] / found[tested])
    if not (len(errors) and powers.all() and np.isfinite(errors).all()):
        return None
    offset = float(np.median(errors)) * (not errors.min() <= 0 <= errors.max())
    slack = float(abs(errors - offset).max())
    return replace(exact, offset=offset, slack=slack) if slack <= 2 * rough.slack + 1e-9 else None


def _sums(numbers: Floats, targets: NDArray) -> list[Equation]:
    some = numbers[:: len(numbers) // _SEARCHED_ROWS + 1]
    distinct = [np.unique(cells[~np.isnan(cells)]) for cells in some.T]
    varied = np.flatnonzero([len(cells) > 1 for cells in distinct])
    targets = targets & [len(cells) > 2 for cells in distinct]
    if len(varied) < 2 or not targets.any() or len(some) < _SPARE_ROWS:
        return []
    # Medians of different values are upset neither by outliers nor by many zeros.
    centres = np.array([np.median(distinct[j]) for j in varied])
    spreads = np.array([np.median(abs(distinct[j] - np.median(distinct[j]))) for j in varied])
    with np.errstate(over="ignore"):
        scaled = np.clip((some[:, varied] - centres) / spreads, -1e100, 1e100)
    known, found = ~np.isnan(scaled), []
    for target, related in enumerate(_related(scaled)):
        if not targets[varied[target]]:
            continue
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
        terms = numbers[:, equation.terms]
        found, slacks = equation.solution(terms, 1e-6 * abs(terms))
        if (broken := abs(found - numbers[:, equation.target]) > 3 * slacks).any():
            return equation, int(broken.argmax())
    return None


def solve(equations: Sequence[Equation], numbers: Floats) -> Floats:
    """Fill the blanks of `numbers` that the equations determine; return the slack of each."""
    slacks, progress = np.zeros(numbers.shape), True
    while progress:
        progress = False
        for equation in equations:
            rows = np.flatnonzero(np.isnan(numbers[:, equation.target]))[:, None]
            terms = rows, equation.terms
            found, slack = equation.solution(numbers[terms], slacks[terms])
            numbers[rows[:, 0], equation.target] = found
            slacks[rows[:, 0], equation.target] = np.nan_to_num(slack)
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
