"""Estimate a column's blanks from its own known cells before and after them, within a group.

A number is interpolated linearly, and then moved towards wider averages if leave-one-out errors
favour that. A category is shared between its two neighbours. How the error grows with the width of
a gap is measured by interpolating known cells from ever more distant ones, as for a variogram, and
the weights of the averages are fitted for each width.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from necker.imputation.bins import outliers
from necker.model.arrays import Floats, Integers

FEWEST_KNOWN = 10
# How clear a gain must be for a departure from linear interpolation.
_STANDARD_ERRORS = 1.5
_WINDOWS, _STRIDES, _TESTED_CELLS = (1, 2, 6), (1, 2, 4, 8, 16, 64), 1000


@dataclass(frozen=True, eq=False)
class Track:
    """Each row's `groups` and `positions`, and the `rows` that have both, sorted by them."""

    groups: Integers
    positions: Floats
    rows: Integers

    @classmethod
    def of(cls, groups: Integers, positions: Floats) -> Self:
        """Sort the rows. A group of -1 or a position of NaN is unknown."""
        rows = np.lexsort((positions, groups))
        return cls(groups, positions, rows[((groups >= 0) & ~np.isnan(positions))[rows]])


@dataclass(frozen=True, eq=False)
class Forecast:
    """For some `rows`, in rising order: `estimates`, and their expected squared errors.

    An estimate of a category is the one before, the one after, and the share of the second.
    `extremes` are those of the column's known cells, and `spread` is their variance, or infinite
    for a category.
    """

    rows: Integers
    estimates: Floats
    variances: Floats
    extremes: tuple[float, float]
    spread: float = np.inf


class Interpolator:
    """The known `cells` of a column along a `track`."""

    def __init__(self, cells: Floats, track: Track, numeric: bool) -> None:
        self.track, self.numeric = track, numeric
        self._blank = np.isnan(cells[track.rows])
        self._known = ~self._blank
        if numeric:
            self._known[~self._blank] = ~outliers(cells[track.rows[~self._blank]])
        rows = track.rows[self._known]
        self.values, self.positions = cells[rows], track.positions[rows]
        self.groups = track.groups[rows]
        self._origins = np.array([self.values[:1].sum(), self.positions[:1].sum()])[:, None]
        self._sums = np.zeros((2, len(rows) + 1))
        self._sums[:, 1:] = np.cumsum([self.values, self.positions] - self._origins, axis=1)
        # Where each group's known cells begin.
        self._starts = self.groups.searchsorted(np.arange(track.groups.max(initial=0) + 2))
        tested = np.arange(0, len(rows), len(rows) // _TESTED_CELLS + 1)
        self._tested = tested[np.diff(self._starts)[self.groups[tested]] > 1]

    def unexplained(self) -> float:
        """The leave-one-out error, as a share of the column's variance."""
        own, values = self._tested, self.values[self._tested]
        if len(own) < FEWEST_KNOWN or values.min() == values.max():
            return np.inf
        spread = values.var()
        if not self.numeric:
            spread = 1 - ((np.bincount(values.astype(int)) / len(own)) ** 2).sum()
        covered = (np.diff(self._starts)[self.groups] > 1).mean()
        return float(covered * self._fit(own, own - 1, own + 1)[1] / spread + 1 - covered)

    def forecast(self) -> Forecast:
        """Estimates for the blanks that have a known cell in their group."""
        rows, after = self.track.rows[self._blank], np.cumsum(self._known)[self._blank]
        groups = self.track.groups[rows]
        kept = np.flatnonzero(np.diff(self._starts)[groups] > 0)
        kept = kept[np.argsort(rows[kept])]
        rows, after, groups = rows[kept], after[kept], groups[kept]
        where = after - 1, after, groups, self.track.positions[rows]
        (reaches, between), terms = self._reaches(*where), self._terms(*where)
        fitted = np.where(between, self._fitted(reaches, True), self._fitted(reaches, False))
        extremes = self.values.min(), self.values.max()
        if not self.numeric:
            return Forecast(rows, terms.T, fitted[0], extremes)
        numbers = terms[0] + (fitted[1:] * (terms[1:] - terms[0])).sum(axis=0)
        return Forecast(rows, np.clip(numbers, *extremes), fitted[0], extremes, self.values.var())

    def _fitted(self, reaches: Floats, between: bool) -> Floats:
        """The error and the weights at these `_reaches`, between two cells or beyond the last."""
        points, own = [], self._tested
        starts, ends = self._starts[self.groups[own]], self._starts[self.groups[own] + 1]
        # Distances vary, or a stride that suits a periodic series would promise too much.
        factors = 2 ** np.random.default_rng(0).uniform(-1.5, 1.5, (2, len(own)))
        for stride in _STRIDES:
            back, forth = 1 + ((stride - 1) * factors).round().astype(int)
            before, after = own - back, own + (forth if between else len(self.values))
            kept = (before >= starts) & ((after < ends) == between)
            if kept.sum() < FEWEST_KNOWN // 2:
                break
            points.append(self._fit(own[kept], before[kept], after[kept], stride, between))
        if between and not points:
            return self._fitted(reaches, False)
        curves = np.transpose(points or [np.append([0, np.inf], np.zeros(len(_WINDOWS)))])
        curves[:2] = np.maximum.accumulate(curves[:2], axis=1)
        return np.array([np.interp(reaches, curves[0], curve) for curve in curves[1:]])

    def _fit(
        self,
        own: Integers,
        before: Integers,
        after: Integers,
        stride: int = 1,
        between: bool = True,
    ) -> Floats:
        """Estimate known cells from others: the mean reach, the mean squared error, the weights.

        Unless they lie `between` those others, no weight is negative: that would continue a trend.
        """
        where, values = (before, after, self.groups[own], self.positions[own]), self.values[own]
        terms, weights = self._terms(*where, own), np.zeros(len(_WINDOWS))
        if self.numeric:
            errors, moves = values - terms[0], (terms[1:] - terms[0]).T
            if not between:
                moves = moves * (nnls(moves, errors)[0] > 0)
            # Cells within a stride of each other have like errors, and count as one.
            weights = _least_squares(moves, errors, min(len(own), len(self.values) / stride))
            losses = (errors - moves @ weights) ** 2
        else:  # Brier scores
            left, right, shares = terms
            hit = (1 - shares) * (left == values) + shares * (right == values)
            losses = 2 - 2 * hit - 2 * shares * (1 - shares) * (left != right)
        return np.array([self._reaches(*where)[0].mean(), losses.mean(), *weights])

    def _reaches(
        self, before: Integers, after: Integers, groups: Integers, positions: Floats
    ) -> tuple[Floats, NDArray]:
        """The geometric mean of the distances to the known cells, and whether there are two."""
        sides = np.array([before >= self._starts[groups], after < self._starts[groups + 1]])
        distances = abs(self.positions.take([before, after], mode="clip") - positions)
        distances = np.where(sides, distances, distances[::-1])
        return np.sqrt(distances[0]) * np.sqrt(distances[1]), sides[0] & sides[1]

    def _terms(
        self,
        before: Integers,
        after: Integers,
        groups: Integers,
        positions: Floats,
        own: Integers | None = None,
    ) -> Floats:
        """For numbers, lines between the means of windows that end at the known cells `before` and
        `after`, and the group's mean without one's `own` cell. For categories, the estimates."""
        starts, ends = self._starts[groups], self._starts[groups + 1]
        terms = []
        for width in _WINDOWS:
            left = self._means(np.maximum(before + 1 - width, starts), before + 1)
            right = self._means(np.minimum(after, ends), np.minimum(after + width, ends))
            left, right = (
                np.where(np.isnan(left), right, left),
                np.where(np.isnan(right), left, right),
            )
            span = right[1] - left[1]
            shares = np.divide(positions - left[1], span, out=span * 0 + 0.5, where=span > 0)
            if not self.numeric:
                return np.array([left[0], right[0], shares.clip(0, 1)])
            terms.append(left[0] + shares.clip(0, 1) * (right[0] - left[0]))
        means = self._means(starts, ends)[0]
        if own is not None:
            means += (means - self.values[own]) / (ends - starts - 1)
        return np.array([*terms, means])

    def _means(self, starts: Integers, ends: Integers) -> Floats:
        """The mean value and position of each run of known cells; NaN if it is empty."""
        counts = np.where(ends > starts, ends - starts, np.nan)
        return (self._sums[:, ends] - self._sums[:, starts]) / counts + self._origins


def _least_squares(moves: Floats, errors: Floats, count: float) -> Floats:
    """Weights, if they clearly lower the leave-one-out error of `count` independent cases.

    Otherwise those of `_smoothing`, which needs fewer cases.
    """
    inverse = np.linalg.pinv(moves, 1e-9)
    weights, leverages = inverse @ errors, (moves * inverse.T).sum(axis=1)
    gains = errors**2 - ((errors - moves @ weights) / np.maximum(1 - leverages, 1e-6)) ** 2
    gains /= max(abs(gains).max(), 1e-300)
    if gains.mean() * np.sqrt(count) > _STANDARD_ERRORS * gains.std():
        return weights
    return _smoothing(moves, errors, count)


def _smoothing(moves: Floats, errors: Floats, count: float) -> Floats:
    """One weight for all the windows, not negative, and shrunk as far as it is in doubt."""
    windows = np.append(np.ones(len(_WINDOWS) - 1), 0)  # not the group's mean
    move = moves @ windows
    products = move * errors
    products /= max(abs(products).max(), 1e-300)
    signal, noise = products.mean() * np.sqrt(count), _STANDARD_ERRORS * products.std()
    if signal <= noise:
        return 0 * windows
    return windows * (move @ errors) / (move @ move) * (1 - (noise / signal) ** 2)
