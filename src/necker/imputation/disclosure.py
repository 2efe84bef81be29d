"""Keep new rows from repeating the values that single out a few real ones.

This is cell suppression and noise addition, as in statistical disclosure control. It is no formal
privacy.
"""

from collections.abc import Sequence

import numpy as np

from necker.imputation.column_types import Column
from necker.imputation.rules import Dependency, Rule
from necker.model.arrays import Floats

# A value is rare if it is in fewer rows than this, and in at most this share of them.
_FEW_ROWS, _SMALL_SHARE = 20, 0.1


def rare_values(columns: Sequence[Column], cells: Floats, rules: Sequence[Rule]) -> list[Floats]:
    """For each column, the rare values that a model holds exactly, and so could draw."""
    rare = []
    for j, column in enumerate(columns):
        known = cells[~np.isnan(cells[:, j]), j]
        values, counts = np.unique(known, return_counts=True)
        values = values[(counts < _FEW_ROWS) & (counts <= _SMALL_SHARE * len(known))]
        if bins := column.bins:
            exact = [bins.lows[bins.lows == bins.highs], column.levels]
            for rule in rules:
                if isinstance(rule, Dependency) and j in rule.columns:
                    exact.append(rule.keys if j == rule.columns[0] else rule.images)
            values = np.intersect1d(values, np.concatenate(exact))
        rare.append(values)
    return rare


def disguised(
    columns: Sequence[Column],
    cells: Floats,
    rare: Sequence[Floats],
    rules: Sequence[Rule],
    rng: np.random.Generator,
) -> Floats:
    """New rows in which each `rare` measure is moved, up to half way to the next value.

    A rare label or code is blank if it fixes another cell; so is a row's second rare label.
    """
    cells, taken = cells.copy(), np.zeros(len(cells), bool)
    for j, values in enumerate(rare):
        column, rows = columns[j], np.flatnonzero(np.isin(cells[:, j], values))
        if column.bins and not len(column.levels):
            marks = np.unique(np.concatenate([values, column.bins.lows, column.bins.highs]))
            steps = marks.searchsorted(cells[rows, j]) + rng.uniform(-0.5, 0.5, len(rows))
            steps = len(marks) - 1 - abs(len(marks) - 1 - abs(steps))  # reflected at the ends
            cells[rows, j] = column.rounded(np.interp(steps, np.arange(len(marks)), marks))
            continue
        telling = taken[rows] & bool(column.labels)
        for rule in rules:
            if isinstance(rule, Dependency) and rule.columns[0] == j:
                telling |= np.isin(cells[rows, j], rule.keys)
        cells[rows[telling], j] = np.nan
        taken[rows[~telling]] |= bool(column.labels)
    return cells
