"""Fill a row's blanks together, so that the row obeys the table's rules.

Cells are fixed one at a time, each at the allowed value nearest to its guess, which narrows what
the rest may be: greedy search with forward checking. A row that ends by breaking a rule is tried
again from disturbed guesses. Every row gets the same noise, so none depends on another.
"""

from collections.abc import Sequence

import numpy as np

from necker.imputation.column_types import Column
from necker.imputation.guesses import Guesses, drawn_categories
from necker.imputation.rules import Bound, Dependency, Flags, Rule, look_up
from necker.learning.minibatches import page_slices
from necker.model.arrays import Floats, Integers

_RETRIES = 64


class Completion:
    """Completes rows of these `columns` under `rules`."""

    def __init__(self, columns: Sequence[Column], rules: Sequence[Rule]) -> None:
        self.columns, self.rules = columns, rules
        self.ranges = np.array([column.extremes for column in columns]).T
        self._rules_of: list[list[Rule]] = [[] for _ in columns]
        # The values that each column is confined to, if it is.
        self._values = [np.arange(x.size * 1.0) if x.labels else x.levels for x in columns]
        # Keys go first, the finest first; then categories; then numbers, the coarsest first.
        steps = np.diff(self.ranges, axis=0)[0] / [x.step or 1.0 for x in columns]
        self._ranks = np.where([bool(x.labels) for x in columns], 1.0, -np.log1p(steps))
        for rule in rules:
            for j in rule.columns:
                self._rules_of[j].append(rule)
            if isinstance(rule, Dependency) and rule.complete:
                key = rule.columns[0]
                self._ranks[key] = max(self._ranks[key], 2 * len(rule.keys))
                if columns[key].bins and len(rule.keys) > len(self._values[key]):
                    self._values[key] = rule.keys
        self._bound = np.array([bool(rules) for rules in self._rules_of])
        self._bound |= [len(column.levels) > 0 for column in columns]

    def completed(self, guesses: Guesses, rng: np.random.Generator | None = None) -> Floats:
        """The rows with each wanted cell filled.

        A category that is ruled out gives way to the likeliest, or with `rng` to a random one.
        """
        cells = np.where(guesses.wanted, guesses.best, guesses.cells)
        rows = np.flatnonzero((guesses.wanted & self._bound).any(axis=1))
        width = max(len(self.columns), *map(len, self._values))
        for part in page_slices(len(rows), width):
            cells[rows[part]] = self._greedy(guesses.take(rows[part]), rng)
        rows = rows[self._faults(cells[rows], guesses.wanted[rows]) > 0]
        for part in page_slices(len(rows), width * _RETRIES):
            cells[rows[part]] = self._retried(guesses.take(rows[part].repeat(_RETRIES)))
        return cells

    def allowed(self, j: int, cells: Floats) -> Flags:
        """Which of its values column j may take. A rule that would leave none is passed over."""
        allowed = np.ones((len(cells), len(self._values[j])), bool)
        for rule in self._rules_of[j][::-1]:
            fewer = allowed & rule.allowed(j, self._values[j], cells, self.ranges)
            allowed = np.where(fewer.any(axis=1, keepdims=True), fewer, allowed)
        return allowed

    def nearest(self, j: int, numbers: Floats, cells: Floats) -> Floats:
        """The allowed numbers of column j that are nearest to `numbers`."""
        if len(values := self._values[j]):
            found = np.empty(len(numbers))
            for part in page_slices(len(numbers), len(values)):
                distances = abs(values - numbers[part, None])
                distances[~self.allowed(j, cells[part])] = np.inf
                found[part] = values[distances.argmin(axis=1)]
            return found
        for rule in self._rules_of[j]:
            if isinstance(rule, Bound):
                low, high = rule.limits(j, cells, self.ranges)
                if rule.low < rule.high and self.columns[j].places is not None:
                    # Inwards to the column's places, or rounding could undo the order.
                    low = self.columns[j].rounded(low + 0.499 * self.columns[j].step)
                    high = self.columns[j].rounded(high - 0.499 * self.columns[j].step)
                numbers = np.clip(numbers, low, high)
        return numbers

    def _greedy(self, guesses: Guesses, rng: np.random.Generator | None = None) -> Floats:
        waiting = guesses.wanted & self._bound
        cells = np.where(guesses.wanted & ~waiting, guesses.best, guesses.cells)
        # Among equals, the surest cell goes first; in a random draw, any.
        ranks = self._ranks + 1e-6 / (1 + guesses.variances)
        if rng:
            ranks = self._ranks + 1e-6 * rng.random(cells.shape)
        while (waiting := waiting & np.isnan(cells)).any():
            turns = np.where(waiting, ranks, -np.inf).argmax(axis=1)
            turns[~waiting.any(axis=1)] = -1
            for j in np.unique(turns[turns >= 0]).tolist():
                rows = np.flatnonzero(turns == j)
                cells[rows, j] = self._chosen(j, guesses, rows, cells[rows], rng)
                waiting[rows, j] = False
            look_up(self.rules, cells, waiting)
        return cells

    def _chosen(
        self,
        j: int,
        guesses: Guesses,
        rows: Integers,
        cells: Floats,
        rng: np.random.Generator | None,
    ) -> Floats:
        """A value of column j for these `rows`, whose `cells` are as fixed so far."""
        column, best = self.columns[j], guesses.best[rows]
        if column.labels:
            scores = guesses.chances[j][rows]
            if rng:  # the first of exponential clocks is a draw by their rates
                scores = scores / rng.exponential(size=scores.shape)
            scores = np.where(self._values[j] == best[:, [j]], np.inf, scores)
            return np.where(self.allowed(j, cells), scores, -1).argmax(axis=1).astype(float)
        equations = [x for x in self._rules_of[j] if isinstance(x, Bound) and x.low == x.high]
        if not equations:
            return self.nearest(j, best[:, j], cells)
        for rule in equations:
            best[:, rule.columns] = rule.balanced(cells, best, guesses.variances[rows])
        # A file's numbers are rounded, so the other terms must allow for that.
        return column.rounded(self.nearest(j, np.clip(best[:, j], *column.extremes), cells))

    def _faults(self, cells: Floats, wanted: Flags) -> Floats:
        """For each row, the number of broken rules in which a filled cell has a part."""
        faults = np.zeros(len(cells))
        for rule in self.rules:
            faults += rule.broken(cells) & wanted[:, rule.columns].any(axis=1)
        return faults

    def _retried(self, guesses: Guesses) -> Floats:
        """For each run of copies of a row, the least disturbed of those with the fewest faults."""
        rng, count = np.random.default_rng(0), len(guesses.cells) // _RETRIES
        sizes = np.tile(np.linspace(0, 1, _RETRIES), count)
        for j in np.flatnonzero(self._bound).tolist():
            column, best = self.columns[j], guesses.best[:, j]
            normal, uniform, turn = np.tile(
                [rng.normal(size=_RETRIES), *rng.random((2, _RETRIES))], count
            )
            if column.labels:
                drawn = drawn_categories(guesses.chances[j] ** 0.5, uniform)
                best[:] = np.where(turn < 3 * sizes, drawn, best)
            else:
                moved = best + 2 * sizes * normal * np.sqrt(guesses.variances[:, j])
                best[:] = np.clip(moved, *column.extremes)
        cells = self._greedy(guesses)
        faults = self._faults(cells, guesses.wanted).reshape(count, _RETRIES)
        return cells[np.arange(count) * _RETRIES + faults.argmin(axis=1)]
