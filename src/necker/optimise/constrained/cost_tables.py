"""What is left of a network's terms once its rules hold, as tables of costs."""

from typing import NamedTuple

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.optimise.constrained.penalty_fit import PenaltyFit


class CostTables(NamedTuple):
    """Entries of tables that are numbered from 0, and whether a state pays each.

    One entry of 0 stands for all of a table's pairs that have no link. `is_sparse` says, for each
    table, whether those are at least half.
    """

    tables: Integers
    values: Floats
    paid: Bits
    is_sparse: Bits


def unit_table(fit: PenaltyFit, homes: Integers, bits: Bits) -> CostTables:
    """One table: each unit's excess over the cheapest of its count, or of all one-of-k rules."""
    units = np.flatnonzero(homes >= 0)
    costs, least = fit.residual_linear[units], np.full(len(fit.rules), np.inf)
    np.minimum.at(least, homes[units], costs)
    # All units of a group may be forbidden, which only the other groups show.
    single = np.array([rule.count == 1 for rule in fit.rules])
    least[single] = least[single].min(initial=np.inf)
    excess = costs - least[homes[units]]
    return CostTables(np.zeros_like(units), excess, bits[units], np.zeros(1, bool))


def link_tables(fit: PenaltyFit, homes: Integers, bits: Bits) -> CostTables:
    """A table for each two linked rules in `homes`, and for the links within each count."""
    first, second, _ = fit.links
    count = len(fit.rules)
    low, high = np.minimum(homes[first], homes[second]), np.maximum(homes[first], homes[second])
    # No state that meets the rules has two units of a one-of-k group on.
    single = np.array([*(rule.count == 1 for rule in fit.rules), False])
    kept = ~single[fit.link_homes] & (low >= 0)
    pairs = (low * count + high)[kept]
    pairs, tables, listed = np.unique(pairs, return_inverse=True, return_counts=True)
    paid = (bits[first] & bits[second])[kept]

    ends = np.divmod(pairs, count)
    entries = _pairs(homes[homes >= 0], count, *ends) - _barred_pairs(fit, homes, pairs)
    taken = _pairs(homes[bits & (homes >= 0)], count, *ends)
    with_zero = np.flatnonzero(listed < entries)
    takes_zero = np.bincount(tables[paid], minlength=len(pairs)) < taken
    return CostTables(
        np.append(tables, with_zero),
        np.append(fit.residual_links[kept], np.zeros(len(with_zero))),
        np.append(paid, takes_zero[with_zero]),
        2 * listed <= entries,
    )


def _pairs(homes: Integers, count: int, one: Integers, other: Integers) -> Integers:
    """The number of pairs of units with their `homes` in two rules, which may be the same."""
    sizes = np.bincount(homes, minlength=count)
    return np.where(one == other, sizes[one] * (sizes[one] - 1) // 2, sizes[one] * sizes[other])


def _barred_pairs(fit: PenaltyFit, homes: Integers, pairs: Integers) -> Integers:
    """For each table, how many of its pairs lie in a one-of-k group that crosses its rules."""
    barred = [np.zeros(0, np.int64)]
    for grid in fit.structure.grids:
        for rule in grid.rows + grid.columns:
            crossed = np.sort(homes[rule.units])
            if rule.count == 1 and crossed[0] < crossed[-1]:
                low, high = np.triu_indices(len(crossed), 1)
                barred.append(crossed[low] * len(fit.rules) + crossed[high])
    ordered = np.sort(np.concatenate(barred))
    return np.searchsorted(ordered, pairs, "right") - np.searchsorted(ordered, pairs)
