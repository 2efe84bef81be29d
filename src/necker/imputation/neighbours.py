"""Which columns follow the order of the rows, and how their neighbours join the machines' guesses.

The two estimates are weighted by the precision that each adds to that of the column's mean, with
odds that are fitted to hidden cells, as in stacking (Wolpert 1992). A column uses its neighbours
only if those cells gain by it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from necker.imputation.column_types import Cells, Column
from necker.imputation.guesses import Guesses, drawn_categories
from necker.imputation.interpolation import Forecast, Interpolator, Track
from necker.model.arrays import Floats, Integers

_MOST_AXES, _MOST_GROUPINGS, _SCREENED_ROWS, _TRIED = 2, 8, 20_000, 3
# A column that counts steps has at least so many, and this share of them are of one size.
_FEWEST_STEPS, _EVEN_SHARE = 4, 0.8
# Neighbours are tried only if they leave less than this share of a column's variance.
_UNEXPLAINED = 0.9
# An estimate that is no better than the mean counts as if it explained this share of the variance.
_LEAST_EXPLAINED = 0.01
# Log odds have a normal prior with this variance, and must gain this much log-likelihood.
_LOG_ODDS, _PRIOR_VARIANCE, _EVIDENCE = np.arange(-4, 6.1, 0.5), 4.0, 1.0


@dataclass(frozen=True)
class RowOrder:
    """Variable `column` follows the table's column `axis`, or else its rows, within each `group`.

    `log_odds` favour the neighbours, and `inflation` corrects the variance of the result.
    """

    column: int
    axis: int | None
    group: int | None
    log_odds: float = 0.0
    inflation: float = 1.0


class Tracks:
    """The ways to sort a table's rows, each worked out once."""

    def __init__(self, columns: Sequence[Column], table: Sequence[Cells]) -> None:
        self.columns, self.table = columns, table
        self._found: dict[tuple[int | None, int | None], Track] = {}

    def track(self, axis: int | None, group: int | None) -> Track:
        """The rows along column `axis`, within each value of column `group`."""
        if (axis, group) not in self._found:
            count = len(self.table[0])
            groups = np.zeros(count, int) if group is None else pd.factorize(self.table[group])[0]
            self._found[axis, group] = Track.of(groups, self.positions(axis))
        return self._found[axis, group]

    def positions(self, axis: int | None) -> Floats:
        """A column of numbers, durations or dates, as floats; for None, the rows' places."""
        if axis is None:
            return np.arange(len(self.table[0]), dtype=float)
        cells = pd.Series(self.table[axis]).infer_objects()
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(float, na_value=np.nan)
        try:
            if cells.dtype.kind != "m":
                cells = pd.to_datetime(cells, format="ISO8601", utc=True)
        except (TypeError, ValueError):
            raise ValueError(
                f"column {self.columns[axis].name!r} cannot order the rows: it must hold numbers "
                "or dates, and dates in text must be written as 2024-03-05"
            ) from None
        return (cells - cells.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)

    def axes(self) -> list[int | None]:
        """The order of the rows, and the first columns of dates that are in another order."""
        axes: list[int | None] = [None]
        for k in [k for k, column in enumerate(self.columns) if column.kind == "date"][:_MOST_AXES]:
            try:
                if (np.diff(self.positions(k)) < 0).any():
                    axes.append(k)
            except ValueError:
                continue
        return axes

    def counters(self) -> list[int]:
        """The first columns that count steps, as years do in a panel, but not in the rows' order.

        Such a column has evenly spaced whole numbers that never repeat within some grouping.
        """
        found = []
        for k in [k for k, column in enumerate(self.columns) if column.whole]:
            positions = self.positions(k)
            steps = np.diff(np.unique(positions[~np.isnan(positions)]))
            if len(steps) < _FEWEST_STEPS or (steps == steps.min()).mean() < _EVEN_SHARE:
                continue
            for group in [group for group in self.groupings() if group != k]:
                track = self.track(k, group)
                same = np.diff(track.groups[track.rows]) == 0
                if not (np.diff(positions[track.rows])[same] == 0).any():
                    if (np.diff(track.rows)[same] < 0).any():
                        found.append(k)
                    break
            if len(found) == _MOST_AXES:
                break
        return found

    def groupings(self) -> list[int | None]:
        """No grouping, and the columns of labels that have the most groups of several rows."""
        counts = {
            k: len(pd.unique(self.table[k]))
            for k, column in enumerate(self.columns)
            if column.kind in ("category", "text") or (column.whole and column.bins)
        }
        repeated = [k for k, count in counts.items() if 1 < count <= len(self.table[k]) / 3]
        repeated.sort(key=lambda k: (bool(self.columns[k].bins), -counts[k]))
        return [None, *repeated[:_MOST_GROUPINGS]]


class Blend:
    """A `forecast` joined to the `guesses` for the table's `rows`, where it has an estimate."""

    def __init__(
        self, order: RowOrder, forecast: Forecast, rows: Integers, guesses: Guesses
    ) -> None:
        self.order, j = order, order.column
        self.places = np.flatnonzero(np.isin(rows, forecast.rows) & guesses.wanted[:, j])
        found = forecast.rows.searchsorted(rows[self.places])
        self._estimates = forecast.estimates[found]
        self._far = np.clip(forecast.variances[found], 1e-300, 1e300)
        self._best, self._own = guesses.best[self.places, j], guesses.variances[self.places, j]
        self._chances = guesses.chances[j][self.places]
        self._extremes, self._spread = forecast.extremes, forecast.spread
        self.numeric = self._estimates.ndim == 1

    @property
    def weights(self) -> Floats:
        """The neighbours' share in each estimate."""
        far, own = (self._log_precision(x) for x in (self._far, self._own + 1e-300))
        return expit(self.order.log_odds + far - own)

    def _log_precision(self, variances: Floats) -> Floats:
        """What an estimate adds to the precision of the column's mean, which both of them know."""
        explained = 1 - np.minimum(variances, self._spread) / self._spread
        return np.log(np.maximum(explained, _LEAST_EXPLAINED)) - np.log(variances)

    def estimates(self) -> Floats:
        """The numbers, or the probabilities of the categories."""
        weights = self.weights
        if self.numeric:
            return self._best * (1 - weights) + self._estimates * weights
        chances, rows = self._chances * (1 - weights[:, None]), np.arange(len(weights))
        left, right, shares = self._estimates.T
        chances[rows, left.astype(int)] += weights * (1 - shares)
        chances[rows, right.astype(int)] += weights * shares
        return chances

    def variances(self) -> Floats:
        """The variances of the numbers."""
        weights = self.weights
        return self.order.inflation * ((1 - weights) ** 2 * self._own + weights**2 * self._far)

    def apply(self, guesses: Guesses) -> None:
        """Put the joint estimates in place of the machines'."""
        j, estimates = self.order.column, self.estimates()
        if self.numeric:
            guesses.best[self.places, j] = estimates
            guesses.variances[self.places, j] = self.variances()
        else:
            guesses.chances[j][self.places] = estimates
            guesses.best[self.places, j] = estimates.argmax(axis=1)

    def quantiles(self, own: Floats, share: float) -> Floats:
        """The numbers' quantiles at `share`, from the machines' `own`."""
        weights, normal = self.weights, ndtri(share)
        reach = np.hypot((1 - weights) * (own - self._best), weights * normal * np.sqrt(self._far))
        return self._moved(np.sign(normal) * reach)

    def drawn(self, own: Floats, rng: np.random.Generator) -> NDArray:
        """Random values, from the machine's `own` draws."""
        weights = self.weights
        if not self.numeric:
            shares = np.column_stack([1 - self._estimates[:, 2], self._estimates[:, 2]])
            sides = drawn_categories(shares, rng.random(len(own)))
            near = self._estimates[np.arange(len(own)), sides]
            return np.where(rng.random(len(own)) < weights, near, own)
        noise = (1 - weights) * (own - self._best) + weights * rng.normal(0, np.sqrt(self._far))
        return self._moved(noise)

    def _moved(self, deviations: Floats) -> Floats:
        """The estimates plus `deviations`, which may not carry them out of the range seen."""
        estimates, (low, high) = self.estimates(), self._extremes
        moved = estimates + np.sqrt(self.order.inflation) * deviations
        return np.clip(moved, np.minimum(low, estimates), np.maximum(high, estimates))

    def fit(self, truth: Floats) -> float:
        """Fit `order` to the true cells of the rows. Returns the log-likelihood that is gained."""
        truth = truth[self.places]

        def losses(log_odds: float) -> Floats:
            self.order = replace(self.order, log_odds=log_odds)
            if self.numeric:
                return (self.estimates() - truth) ** 2
            right = truth[:, None] == np.arange(self._chances.shape[1])
            return ((self.estimates() - right) ** 2).sum(axis=1)

        totals = np.log([losses(odds).sum() + 1e-300 for odds in (-np.inf, *_LOG_ODDS)])
        gains = len(truth) / 2 * (totals[0] - totals[1:]) - _LOG_ODDS**2 / (2 * _PRIOR_VARIANCE)
        errors = losses(float(_LOG_ODDS[gains.argmax()]))
        if self.numeric and len(truth):
            # Three cells' worth of belief that the variances are right as they are.
            ratio = errors.sum() / (self.variances().sum() + 1e-300)
            inflation = (len(truth) * min(ratio, 100) + 3) / (len(truth) + 3)
            self.order = replace(self.order, inflation=float(inflation))
        # Few cells are hidden. The neighbours' own errors, on all known cells, count as well.
        surer = len(truth) and np.median(self._far) < np.median(self._own)
        return float(gains.max() + 2 * _EVIDENCE * surer)


def forecast(cells: Floats, track: Track, numeric: bool) -> Forecast | None:
    """What its neighbours say of each blank in a column, unless they say next to nothing."""
    series = Interpolator(cells, track, numeric)
    return series.forecast() if series.unexplained() < 1 else None


def choose_orders(
    tracks: Tracks,
    axes: Sequence[int | None],
    cells: Floats,
    trial: tuple[Integers, Guesses, Floats],
) -> list[RowOrder]:
    """The best order for each variable that gains by one.

    `trial` has the rows in which some `cells` were hidden, the guesses for them, and the truth.
    """
    rows, guesses, truth = trial
    places = [k for k, column in enumerate(tracks.columns) if column.size]
    ways, orders = [(axis, group) for group in tracks.groupings() for axis in axes], []
    for j, place in enumerate(places):
        numeric, errors = tracks.columns[place].bins is not None, {}
        for way in ways:
            if place not in way:
                track = tracks.track(*way)
                start = replace(track, rows=track.rows[:_SCREENED_ROWS])
                errors[way] = Interpolator(cells[:, j], start, numeric).unexplained()
        best, most = None, _EVIDENCE
        for way in sorted(errors, key=errors.__getitem__)[:_TRIED]:
            if errors[way] < _UNEXPLAINED and (
                found := forecast(cells[:, j], tracks.track(*way), numeric)
            ):
                blend = Blend(RowOrder(j, *way), found, rows, guesses)
                if (gain := blend.fit(truth[:, j])) > most:
                    best, most = blend.order, gain
        if best:
            orders.append(best)
    return orders
