"""Whether whole numbers are measures, labels, dates or identifiers, judged from their content.

Each question compares two small models by their likelihood on cells that were left out. The
margins were set by hand. Numbers with a fixed decimal point are judged by their digits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from necker.imputation.column_types import MOST_UNDECLARED, Cells, Column
from necker.model.arrays import Floats, Integers

_JUDGED_ROWS, _JUDGING_COLUMNS, _JUDGING_LABELS = 2000, 30, 4
_MOST_LEVELS = 2000
# A gain in log-likelihood that chance seldom gives.
_EVIDENCE = 5.0
# Unrelated numbers of one length are taken for identifiers from the first length, if they all
# differ, and are otherwise kept to the values seen from the second.
_IDENTIFIER_DIGITS, _CODE_DIGITS = 7, 4


def reconsidered(
    columns: Sequence[Column], table: Sequence[Cells], named: bool, orders: Sequence[Floats]
) -> list[Column]:
    """`columns`, with the kind of each one of numbers chosen in view of the others.

    Only a table that is `named` has identifiers and dates. Each of `orders`, the positions
    of the rows along some axis, counts as one more column.
    """
    some = np.random.default_rng(0).permutation(len(table[0]))[:_JUDGED_ROWS]
    seen = {k: column.floats(table[k][some]) for k, column in enumerate(columns) if column.size > 1}
    traits = {k: _traits(columns[k], seen[k]) for k in list(seen)[:_JUDGING_COLUMNS]}
    labels = [seen[k] for k in traits if columns[k].labels]
    places = [pd.Series(order[some]).rank().to_numpy()[:, None] for order in orders]
    found = list(columns)
    for k, column in enumerate(columns):
        if column.kind == "number" and column.places is not None and column.size > 2:
            if column.places and not any(_decimal_code(column, table[k])):
                continue
            others = [np.empty((len(some), 0)), *(x for j, x in traits.items() if j != k)]
            if not _counts_rows(column.numbers(table[k])):  # or it would follow them by definition
                others += places
            gains = _gains(seen[k], np.hstack(others))
            derived = any(_determines(keys, seen[k]) for keys in labels)
            if column.whole:
                found[k] = _judged(column, table[k], gains, derived, named)
            else:
                found[k] = _judged_decimals(column, table[k], gains, derived)
    return found


def _judged(column: Column, cells: Cells, gains: Floats, derived: bool, named: bool) -> Column:
    """A column's kind, from its `_gains`. Labels explain the repeats of one that is `derived`."""
    numbers = column.numbers(cells)
    counter = _counts_rows(numbers)
    numbers = numbers[~np.isnan(numbers)]
    levels, counts = np.unique(numbers, return_counts=True)
    as_number, as_category, closest = gains
    related = as_number > _EVIDENCE
    lengths = {len(str(int(abs(x)) + abs(column.origin))) for x in levels[[0, -1]]}
    digits = min(lengths) if len(lengths) == 1 and levels[0] >= 0 else 0
    unique, clock = counts.max() == 1, _has_clock_digits(levels)
    if named and unique:
        if clock and (np.diff(numbers) > 0).all():
            return Column(column.name, "date")
        # The number of equal pairs that so many independent measures would be expected to have.
        repeats = len(levels) ** 2 / 2 / (np.ptp(levels) / _step(levels) + 1)
        issued = repeats > 2 * _EVIDENCE or (digits >= _IDENTIFIER_DIGITS and len(numbers) >= 20)
        if (counter and closest < 0.9) or (issued and not (related or clock)):
            return Column(column.name, "identifier")
    closed = not derived and _is_closed_set(levels, counts)
    repeated = (counts == 1).sum() <= 0.02 * len(numbers) and len(levels) <= MOST_UNDECLARED
    unordered = as_category > 4 * max(as_number, _EVIDENCE) or (closed and not related)
    if repeated and unordered and not (clock or derived):
        return Column.of(column.name, cells, categorical=True)
    if closed or clock or (digits >= _CODE_DIGITS and not (related or derived)):
        return _kept_to(column, levels)
    return column


def _judged_decimals(column: Column, cells: Cells, gains: Floats, derived: bool) -> Column:
    """A column with a decimal point, kept to its own values if they are times or codes."""
    clock, closed = _decimal_code(column, cells)
    if clock or (closed and not derived and gains[0] <= _EVIDENCE):
        numbers = column.numbers(cells)
        return _kept_to(column, np.unique(numbers[~np.isnan(numbers)]))
    return column


def _decimal_code(column: Column, cells: Cells) -> tuple[bool, bool]:
    """Whether the digits, without the point, are a clock's, as in 17.45, or a closed set."""
    numbers = (column.numbers(cells) / column.step).round()
    levels, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(levels) < 3:
        return False, False
    return _has_clock_digits(levels), _is_closed_set(levels, counts)


def _kept_to(column: Column, levels: Floats) -> Column:
    """`column`, to be filled only with those of the `levels` that are no outliers."""
    low, high = column.extremes
    levels = levels[(low <= levels) & (levels <= high)]
    return replace(column, levels=levels[:: len(levels) // _MOST_LEVELS + 1])


def _counts_rows(numbers: Floats) -> bool:
    """Whether at least 20 numbers are the places of their rows, counted from 0 or 1."""
    leads = (numbers - np.arange(len(numbers)))[~np.isnan(numbers)]
    return bool(len(leads) >= 20 and np.ptp(leads) == 0 and abs(leads[0]) <= 1)


def _step(levels: Floats) -> float:
    """The spacing of the grid on which whole numbers lie."""
    return float(np.gcd.reduce(np.minimum(np.diff(levels), 2.0**62).astype(np.int64)))


def _is_closed_set(levels: Floats, counts: Integers) -> bool:
    """Whether a cell that is left out is twice as likely to repeat a value as to lie near one.

    A number spreads each value's share over the grid up to its nearest neighbour. A category keeps
    it on the value, and gives a new value the chance 1/n. A value counts at most four times, so
    that one heap, such as that at zero, does not decide.
    """
    gaps = np.diff(levels) / _step(levels)
    widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    gains = np.log(np.where(counts > 1, widths * (counts - 1) / counts, 1 / counts.sum()))
    return bool(np.average(gains, weights=np.minimum(counts, 4)) > np.log(2))


def _has_clock_digits(levels: Floats) -> bool:
    """Whether some pair of digits stays below 60 as those before it change, as in 20240305."""
    for scale in (1, 100, 10_000):
        leads, pairs = np.divmod(np.unique(levels // scale), 100)
        if levels[0] >= 0 and pairs.max() < 60 and len(np.unique(pairs)) > 2:
            outside = (leads != leads[0]).sum()
            if outside * np.log(100 / (pairs.max() + 1)) > _EVIDENCE:
                return True
    return False


def _determines(keys: Floats, numbers: Floats) -> bool:
    """Whether each key goes with one number only."""
    pairs = (keys + 1j * numbers)[~np.isnan(keys + numbers)]
    return 0 < len(np.unique(pairs)) == len(np.unique(pairs.real))


def _traits(column: Column, cells: Floats) -> Floats:
    """What there is to predict of a column: its ranks, or whether it has each common label."""
    if column.bins:
        return pd.Series(cells).rank().to_numpy()[:, None]
    counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=column.size)
    common = np.argsort(-counts)[: min(column.size - 1, _JUDGING_LABELS)]
    return np.where(np.isnan(cells)[:, None], np.nan, cells[:, None] == common)


def _gains(numbers: Floats, traits: Floats) -> Floats:
    """The leave-one-out Gaussian log-likelihood of `traits` that is gained by knowing `numbers`.

    First with a polynomial in their ranks, then with a shrunken mean for each value. The third
    figure is the largest share of a trait's variance that the polynomial explains.
    """
    known = ~np.isnan(numbers)
    numbers, traits = numbers[known], traits[known]
    present = ~np.isnan(traits)
    sizes = present.sum(axis=0)
    traits = np.where(present, traits - np.nansum(traits, axis=0) / np.maximum(sizes, 1), 0)
    totals = (traits**2).sum(axis=0)
    if len(numbers) < 10 or not totals.any():
        return np.zeros(3)
    shares = np.array([(x**2 * present).sum(axis=0) for x in _residuals(numbers, traits)])
    shares = np.clip(shares[:, totals > 0] / totals[totals > 0], 1e-3, 1)
    # Each trait pays 1 for the choice of the better model.
    gains = np.maximum(-sizes[totals > 0] / 2 * np.log(shares) - 1, 0)
    return np.array([gains[:2].max(axis=0).sum(), gains[2].sum(), 1 - shares[:2].min()])


def _residuals(numbers: Floats, traits: Floats) -> Iterator[Floats]:
    """Leave-one-out errors of a line, of a curve, and of the means for each value."""
    _, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks = ((np.cumsum(counts) - counts / 2) / len(codes))[codes]
    for degree in (1, np.clip(len(counts) // 2, 1, 4)):
        basis = np.linalg.qr(np.vander(ranks - 0.5, degree + 1))[0]
        spare = np.maximum(1 - (basis**2).sum(axis=1, keepdims=True), 1e-3)
        yield (traits - basis @ (basis.T @ traits)) / spare
    sums = pd.DataFrame(traits).groupby(codes).sum().to_numpy()
    yield traits - (sums[codes] - traits) / (counts[codes, None] + 1)
