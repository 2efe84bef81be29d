"""Rules that every row obeys. Each says which values a cell may take, given the rest of its row.

`cells` are rows of numbers and of the codes of categories, with NaN for what is unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Integers

Flags = NDArray[np.bool_]
_FLOAT_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class Bound:
    """`weights` times the `columns`, or their `logs`, lie from `low` to `high`, within `slack`.

    Sums, products, orderings and one-hot sets all have this form.
    """

    columns: Integers
    weights: Floats
    low: float
    high: float
    slack: float = 0.0
    logs: bool = False

    def broken(self, cells: Floats) -> Flags:
        """The rows whose known cells break the rule."""
        with np.errstate(all="ignore"):
            parts = self._scaled(cells[:, self.columns]) * self.weights
            totals = parts.sum(axis=1)
            slack = self.slack + _FLOAT_ERROR * np.nan_to_num(abs(parts), posinf=0).sum(axis=1)
            return (totals < self.low - slack) | (totals > self.high + slack)

    def limits(self, j: int, cells: Floats, ranges: Floats) -> Floats:
        """The least and greatest value of column j that leave unknown others in their `ranges`."""
        others = self.columns != j
        columns, weight = self.columns[others], self.weights[~others]
        known = cells[:, columns]
        with np.errstate(all="ignore"):
            ends = np.where(np.isnan(known), ranges[:, None, columns], known)
            least, most = np.sort(self._scaled(ends) * self.weights[others], axis=0).sum(axis=2)
            found = np.array([self.low - most, self.high - least]) / weight
            found = found if weight > 0 else found[::-1]
            found = np.exp(found) if self.logs else found
        return np.where(np.isfinite(found), found, [[-np.inf], [np.inf]])

    def allowed(self, j: int, values: Floats, cells: Floats, ranges: Floats) -> Flags:
        """For each row, which of `values` column j may take."""
        low, high = self.limits(j, cells, ranges)[:, :, None]
        slack = self.slack / abs(self.weights[self.columns == j])
        slack = slack * (abs(values) if self.logs else 1) + _FLOAT_ERROR * (abs(values) + 1e-3)
        return (low - slack <= values) & (values <= high + slack)

    def balanced(self, cells: Floats, guesses: Floats, variances: Floats) -> Floats:
        """The guesses for `columns`, moved to meet an equation: Gaussian conditioning on it."""
        known, guesses = cells[:, self.columns], guesses[:, self.columns]
        with np.errstate(all="ignore"):
            variances = np.isnan(known) * variances[:, self.columns]
            if self.logs:
                variances = np.log1p(variances / guesses**2)
            scaled = self._scaled(np.where(np.isnan(known), guesses, known))
            excess = (scaled * self.weights).sum(axis=1) - self.low
            pulls = variances * self.weights
            moved = scaled - pulls * (excess / (pulls * self.weights).sum(axis=1))[:, None]
            moved = np.exp(moved) if self.logs else moved
        return np.where(np.isfinite(moved), moved, guesses)

    def _scaled(self, numbers: Floats) -> Floats:
        return np.log(numbers) if self.logs else numbers


@dataclass(frozen=True, eq=False)
class Dependency:
    """Where the first of two `columns` is one of the sorted `keys`, the second is its image.

    It is a functional dependency if `complete`, and otherwise a conditional one.
    """

    columns: Integers
    keys: Floats
    images: Floats
    complete: bool

    def image(self, keys: Floats) -> Floats:
        """The image of each key, or NaN."""
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.images[places], np.nan)

    def broken(self, cells: Floats) -> Flags:
        """The rows whose known cells break the rule."""
        return _differ(self.image(cells[:, self.columns[0]]), cells[:, self.columns[1]])

    def allowed(self, j: int, values: Floats, cells: Floats, ranges: Floats) -> Flags:
        """For each row, which of `values` column j may take."""
        if j == self.columns[0]:
            return ~_differ(self.image(values), cells[:, self.columns[1], None])
        return ~_differ(self.image(cells[:, self.columns[0], None]), values)

    def shown_by(self, cells: Floats) -> Self:
        """The rule without the images that no row of `cells` shows."""
        keys, images = cells[:, self.columns].T
        shown = np.isin(self.keys, keys[~np.isnan(images)])
        return replace(self, images=np.where(shown, self.images, np.nan))


Rule = Bound | Dependency


def look_up(rules: Sequence[Rule], cells: Floats, wanted: Flags) -> None:
    """Set the unknown `wanted` cells that a dependency determines."""
    for rule in rules:
        if isinstance(rule, Dependency):
            key, image = rule.columns
            rows = np.flatnonzero(np.isnan(cells[:, image]) & wanted[:, image])
            cells[rows, image] = rule.image(cells[rows, key])


def rule_from_record(record: dict[str, Any]) -> Rule:
    """A rule from its fields, as a model file has them."""
    arrays: dict[str, Any] = {
        name: np.array(value, int if name == "columns" else float)
        for name, value in record.items()
        if isinstance(value, list)
    }
    return (Dependency if "keys" in record else Bound)(**record | arrays)


def _differ(first: Floats, second: Floats) -> Flags:
    """Whether two numbers are both known, and differ by more than arithmetic explains."""
    return abs(first - second) > 1e-13 * abs(first)
