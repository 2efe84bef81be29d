"""The search for rules that hold in every known row, with one guard against chance.

Each family proposes candidates from a sample of the rows. A candidate is kept if no row of the
table breaks it, and if independent columns would very seldom give that: a permutation test, with
Bonferroni's correction for the number of candidates that there could have been.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from necker.imputation.column_types import Column
from necker.imputation.equations import Equation
from necker.imputation.rules import Bound, Dependency, Rule
from necker.model.arrays import Floats

_FALSE_ALARM = 1e-3
_SHUFFLED_ROWS = 2000
# The sample has this many rows, divided by the square of the number of columns, within limits.
_SEARCH_WORK, _SEARCHED_ROWS = 10**8, (50, 5000)
_RULES_PER_COLUMN, _MOST_NUMERIC_KEYS = 16, 2000


def find_rules(
    columns: Sequence[Column], cells: Floats, equations: Sequence[Equation]
) -> list[Rule]:
    """The rules of `cells`. Those that settle a cell outright come last, and so prevail."""
    rng = np.random.default_rng(0)
    count = np.clip(_SEARCH_WORK // len(columns) ** 2, *_SEARCHED_ROWS)
    some = cells[np.sort(rng.permutation(len(cells))[:count])]
    needed = np.log(len(columns) ** 2 / _FALSE_ALARM)
    candidates: list[Rule] = [
        *_orderings(columns, some, cells),
        *_one_hot_sets(columns, some, cells),
        *_sums_and_products(equations),
        *_dependencies(columns, some, cells, needed),
    ]
    return [rule for rule in candidates if _evidence(rule, cells, rng) > needed]


def _evidence(rule: Rule, cells: Floats, rng: np.random.Generator) -> float:
    """Minus the log of the chance that no row breaks `rule` once its columns are shuffled."""
    rows = np.flatnonzero(~np.isnan(cells[:, rule.columns]).any(axis=1))
    if not len(rows) or rule.broken(cells).any():
        return 0.0
    shuffled = np.empty((_SHUFFLED_ROWS, cells.shape[1]), order="F")
    for j in rule.columns:
        shuffled[:, j] = cells[rng.choice(rows, _SHUFFLED_ROWS), j]
    # The first row with each key sets its image, and so tests nothing.
    trials = len(rows) - (len(rule.keys) if isinstance(rule, Dependency) else 0)
    return -trials * np.log1p(-rule.broken(shuffled).sum() / (_SHUFFLED_ROWS + 1))


def _sums_and_products(equations: Sequence[Equation]) -> Iterator[Bound]:
    """One rule for each set of columns that an equation joins."""
    distinct = {frozenset([each.target, *each.terms.tolist()]): each for each in equations}
    for each in distinct.values():
        columns, weights = np.append(each.target, each.terms), np.append(1, -each.weights)
        yield Bound(columns, weights, each.offset, each.offset, each.slack, each.logs)


def _orderings(columns: Sequence[Column], some: Floats, cells: Floats) -> Iterator[Bound]:
    """A number is never below another, or is always above it, by a step of their last place."""
    numeric = np.flatnonzero([column.bins is not None for column in columns])
    numbers = some[:, numeric]
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    for k, j in enumerate(numeric.tolist()):
        margins = np.fmin.reduce(numbers[:, [k]] - numbers)
        below = np.flatnonzero((margins >= 0) & (highs > lows[k]) & (numeric != j))
        for other in numeric[below[np.argsort(margins[below])][:_RULES_PER_COLUMN]].tolist():
            margin = max(float(np.nanmin(cells[:, j] - cells[:, other])), 0.0)
            margin = min(margin, max(columns[j].step, columns[other].step))
            yield Bound(np.array([j, other]), np.array([1.0, -1.0]), margin, np.inf)


def _one_hot_sets(columns: Sequence[Column], some: Floats, cells: Floats) -> Iterator[Bound]:
    """Of some two-valued columns, at most one is on, or exactly one."""
    binary = np.flatnonzero([len(column.labels) == 2 for column in columns])
    on = (cells[:, binary] == 1).astype(np.float32)
    apart, waiting = on.T @ on == 0, np.ones(len(binary), bool)
    for leader in range(len(binary)):
        members, able = [], waiting & (np.arange(len(binary)) >= leader) & waiting[leader]
        # Neighbours first, as an encoder writes a variable's columns side by side.
        while able.any():
            members.append(int(able.argmax()))
            able &= apart[members[-1]]
        if len(members) > 1:
            waiting[members] = False
            never_empty = not (cells[:, binary[members]] == 0).all(axis=1).any()
            yield Bound(binary[members], np.ones(len(members)), float(never_empty), 1.0)


def _dependencies(
    columns: Sequence[Column], some: Floats, cells: Floats, needed: float
) -> Iterator[Dependency]:
    """A column's value fixes that of another: each of its values does, or some of its labels."""
    for j, column in enumerate(columns):
        keys, lows, highs, counts = _groups(some[:, j], some)
        known = counts[:, j].sum()
        if len(keys) < 2 or (column.bins and len(keys) > min(known / 2, _MOST_NUMERIC_KEYS)):
            continue
        fixed = (lows == highs) & (counts > 1)
        likely = ~(lows < highs).any(axis=0) & fixed.any(axis=0)
        if column.labels:
            likely |= (fixed & (counts > needed / 3)).any(axis=0)
        likely[j] = False
        support = (counts * fixed).sum(axis=0)
        others = np.flatnonzero(likely)
        for other in others[np.argsort(-support[others], kind="stable")][:_RULES_PER_COLUMN]:
            keys, *parts = _groups(cells[:, j], cells[:, [other]])
            low, high, count = (part[:, 0] for part in parts)
            kept, complete = low == high, not (low < high).any()
            if not complete:  # each label must then pass the test alone
                images = np.sort(cells[~np.isnan(cells[:, j] + cells[:, other]), other])
                shares = (images.searchsorted(low, "right") - images.searchsorted(low)) / len(
                    images
                )
                evidence = -(count - 1) * np.log(np.maximum(shares, 1e-300))
                kept &= (evidence > needed + np.log(len(keys))) & bool(column.labels)
            if kept.any():
                yield Dependency(np.array([j, other]), keys[kept], low[kept], complete)


def _groups(keys: Floats, cells: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The different keys; for each and each column, the least and greatest cell, and a count."""
    rows = np.argsort(keys)[: np.count_nonzero(~np.isnan(keys))]
    keys, starts = np.unique(keys[rows], return_index=True)
    cells = cells[rows]
    counts = np.add.reduceat(~np.isnan(cells), starts, dtype=float)
    return keys, np.fmin.reduceat(cells, starts), np.fmax.reduceat(cells, starts), counts
