"""Constraints, arranged as the moves need them: lone rules, and blocks of rows and columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.model.conditioning import Conditioned
from necker.model.errors import ImpossibleError
from necker.runtime.clock import off_the_clock


@dataclass(frozen=True, eq=False)
class Cardinality:
    """`count` of `units` are on, or at most that many unless `exact`. A declared rule is hard."""

    units: Integers
    count: int
    exact: bool = True
    declared: bool = False

    def allows(self, found: Any) -> Any:
        """Whether it holds with so many units on, for a number or an array of them."""
        return found == self.count if self.exact else found <= self.count


@dataclass(frozen=True, eq=False)
class Assignment:
    """Each row has one unit on, and each unit stands in one row and one column."""

    rows: tuple[Cardinality, ...]
    columns: tuple[Cardinality, ...]

    @cached_property
    def cells(self) -> Integers:
        """The unit at each row and column, or -1."""
        units = np.concatenate([row.units for row in self.rows])
        row_of = np.empty(units.max() + 1, np.int64)
        row_of[units] = np.repeat(np.arange(len(self.rows)), [len(r.units) for r in self.rows])
        cells = np.full((len(self.rows), len(self.columns)), -1)
        for place, column in enumerate(self.columns):
            cells[row_of[column.units], place] = column.units
        return cells

    @cached_property
    def slots(self) -> Integers:
        """Each column's number, once for each unit that it may have on."""
        return np.repeat(np.arange(len(self.columns)), [column.count for column in self.columns])

    def cheapest(self, costs: Floats) -> Integers | None:
        """The units of the assignment of least total cost, for costs shaped like `cells`."""
        with off_the_clock():
            from scipy.optimize import linear_sum_assignment

        try:
            rows, slots = linear_sum_assignment(
                np.where(self.cells < 0, np.inf, costs)[:, self.slots]
            )
        except ValueError:  # the missing cells leave no assignment
            return None
        return self.cells[rows, self.slots[slots]]

    @property
    def is_possible(self) -> bool:
        """Whether some state meets all its rules."""
        spare = len(self.slots) - len(self.rows)
        if spare < 0 or (spare and any(column.exact for column in self.columns)):
            return False
        return self.cells.min() >= 0 or self.cheapest(np.zeros(self.cells.shape)) is not None


@dataclass(frozen=True, eq=False)
class Structure:
    """Rules and grids, no two of which share a unit. The units in `barred` stay off."""

    lone: tuple[Cardinality, ...] = ()
    grids: tuple[Assignment, ...] = ()
    barred: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.lone or self.grids)

    @property
    def rules(self) -> list[Cardinality]:
        """Every rule."""
        return [*self.lone, *(rule for grid in self.grids for rule in grid.rows + grid.columns)]

    @property
    def rows(self) -> list[Cardinality]:
        """The lone rules, and then the rows of the grids."""
        return [*self.lone, *(row for grid in self.grids for row in grid.rows)]

    @property
    def columns(self) -> list[Cardinality]:
        """The columns of the grids."""
        return [column for grid in self.grids for column in grid.columns]

    def within(self, rest: Conditioned) -> "Structure":
        """What is left over the free units. Recognised rules that the clamps break are dropped."""
        if rest.network is rest.whole:
            return self
        place = np.full(rest.whole.size, -1)
        place[rest.free] = np.arange(len(rest.free))
        on, open_ = rest.bits & (place < 0), place >= 0
        open_[list(self.barred)] = False
        for rule in self.rules:
            if on[rule.units].sum() >= rule.count:
                open_[rule.units] = False
        left = []
        for rule in sorted(self.rules, key=lambda rule: not rule.declared):
            units, count = rule.units[open_[rule.units]], rule.count - int(on[rule.units].sum())
            if rule.declared and not 0 <= count <= len(units):
                raise ImpossibleError("the given values break a declared constraint")
            if count > 0 and len(units) >= (count if rule.exact else 1):
                left.append(replace(rule, units=place[units], count=count))
        barred = place[(place >= 0) & ~open_]
        return replace(arrange(left, len(rest.free)), barred=tuple(barred.tolist()))


def arrange(rules: Sequence[Cardinality], size: int) -> Structure:
    """The structure made of as many of `rules` as fit, the earlier ones first."""
    grids = _grids(rules, size)
    taken, lone = np.zeros(size, bool), []
    for grid in grids:
        taken[grid.cells[grid.cells >= 0]] = True
    for rule in rules:
        if rule.exact and not taken[rule.units].any():
            taken[rule.units] = True
            lone.append(rule)
    # A group that local minima often leave empty still belongs with the many of its own size.
    usual = Counter(len(rule.units) for rule in lone if rule.count == 1)
    for rule in rules:
        fits = rule.count == 1 and 3 * usual[len(rule.units)] * len(rule.units) > size
        if fits and not taken[rule.units].any():
            taken[rule.units] = True
            lone.append(replace(rule, exact=True))
    return Structure(tuple(lone), tuple(grids))


def all_hold(rules: Sequence[Cardinality], bits: Bits) -> bool:
    """Whether a state meets every rule."""
    return all(rule.allows(int(np.count_nonzero(bits[rule.units]))) for rule in rules)


def _grids(rules: Sequence[Cardinality], size: int) -> list[Assignment]:
    if len(rules) < 2:
        return []
    depth = np.bincount(np.concatenate([rule.units for rule in rules]))
    if 2 * np.count_nonzero(depth > 1) < np.count_nonzero(depth) and not rules[-1].declared:
        return []
    depth, chosen = np.zeros(size, np.int64), []
    for rule in rules:
        if depth[rule.units].max() < 2:
            depth[rule.units] += 1
            chosen.append(rule)
    grids = []
    for sides in _crossing_sets(chosen):
        closed = all(depth[rule.units].min() == 2 for side in sides for rule in side)
        if closed and (grid := _grid(*sides) or _grid(*sides[::-1])):
            grids.append(grid)
    gridded = sum(len(row.units) for grid in grids for row in grid.rows)
    # Cliques in the graph of a colouring make a few small grids by chance.
    if 2 * gridded < np.count_nonzero(depth):
        grids = [grid for grid in grids if grid.columns[0].declared and grid.rows[0].declared]
    return grids


def _crossing_sets(
    rules: Sequence[Cardinality],
) -> Iterator[tuple[list[Cardinality], list[Cardinality]]]:
    """The two sides of each connected set of rules in which no two of one side share a unit."""
    homes = defaultdict(list)
    for place, rule in enumerate(rules):
        for unit in rule.units.tolist():
            homes[unit].append(place)
    sides: dict[int, bool] = {}
    for root in range(len(rules)):
        if root in sides:
            continue
        sides[root], reached, two_sided = False, [root], True
        for place in reached:
            for other in {home for unit in rules[place].units.tolist() for home in homes[unit]}:
                if other not in sides:
                    sides[other] = not sides[place]
                    reached.append(other)
                two_sided &= other == place or sides[other] != sides[place]
        if two_sided and len(reached) > 1:
            near = [rules[place] for place in reached if not sides[place]]
            yield near, [rules[place] for place in reached if sides[place]]


def _mostly_one(rules: list[Cardinality]) -> bool:
    return 3 * sum(rule.count - 1 for rule in rules) <= len(rules)


def _grid(rows: list[Cardinality], columns: list[Cardinality]) -> Assignment | None:
    # Counts read off a few local minima may be out by one, so the shape of the grid corrects them.
    if any(row.declared and row.count > 1 for row in rows) or not _mostly_one(rows):
        return None
    if 4 * sum(row.exact for row in rows) < len(rows):
        return None
    share, rest = divmod(len(rows), len(columns))
    if share == 0:
        share, rest = 1, not _mostly_one(columns)
    if not rest:
        columns = [
            c if c.declared or abs(c.count - share) > 1 + share / 4 else replace(c, count=share)
            for c in columns
        ]
    full = sum(column.count for column in columns) == len(rows)
    grid = Assignment(
        tuple(replace(row, count=1, exact=True) for row in rows),
        tuple(c if c.declared else replace(c, exact=full) for c in columns),
    )
    distinct = np.count_nonzero(grid.cells >= 0) == sum(len(row.units) for row in rows)
    return grid if distinct and grid.is_possible else None
