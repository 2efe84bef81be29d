"""Whether a state pays a term that may be the penalty of a rule that was not recognised.

Costs fill a range that is slight beside the penalties. Conflicts and forbidden pairs stand apart
from the rest of their table: they are large, or lie above a gap, or all have one value.
"""

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.optimise.constrained.cost_tables import CostTables, link_tables, unit_table
from necker.optimise.constrained.penalty_fit import STRONG, PenaltyFit
from necker.optimise.constrained.screen import DOMINANCE

# Under this share of P, even a table's dearest entry is taken for a cost.
_SLIGHT = 1 / 8
# A gap of this share of their range parts values into two kinds.
_GAP = 1 / 4
# One value is a kind of its own if it is this many times as common as any other.
_COMMONER = 3
# Fewer links than this show no pattern.
_PATTERN = 8
# Subtracting a penalty leaves this many digits of P.
_DIGITS = 12


def may_break_other_rules(fit: PenaltyFit, bits: Bits) -> bool:
    """For a state that meets the rules of `fit`: whether what it pays may not all be costs."""
    if not len(fit.recognised):
        return _may_break_unstated_rules(fit, bits)
    # With no rule around a unit, its links may be any penalty: a slack bit's, or a cover's.
    if fit.loose_links.any():
        return True
    weight = fit.weights[fit.recognised].min()
    if fit.residual_linear[bits & (fit.homes[0] >= 0)].max() >= STRONG * weight:
        return True
    return all(
        _pays_a_penalty(unit_table(fit, homes, bits), weight)
        or _pays_a_penalty(link_tables(fit, homes, bits), weight)
        for homes in _sides(fit)
    )


def _sides(fit: PenaltyFit) -> list[Integers]:
    """A grid's costs may be tables between its rows, or between its columns."""
    rows, columns = fit.homes
    return [rows, np.where(columns < 0, rows, columns)] if fit.structure.grids else [rows]


def _pays_a_penalty(costs: CostTables, weight: float) -> bool:
    """Whether a paid entry stands apart from its table, beside penalties of this weight."""
    if not costs.paid.any():
        return False
    order = np.lexsort((costs.values, costs.tables))
    tables, paid = costs.tables[order], costs.paid[order]
    values = np.round(costs.values[order] / weight, _DIGITS)
    firsts = np.flatnonzero(np.diff(tables, prepend=-1))
    excess = np.round(values - values[firsts][tables], _DIGITS)
    dearest = np.maximum.reduceat(excess * paid, firsts)
    if max(dearest.max(), values[paid].max()) >= STRONG:
        return True
    spans = np.maximum.reduceat(excess * (excess < STRONG), firsts)
    if ((dearest >= _SLIGHT) & (dearest == spans)).any():
        return True
    steps = np.diff(excess, prepend=0) * (excess <= dearest[tables])
    if (np.maximum.reduceat(steps, firsts) > _GAP * spans).any():
        return True
    return _pays_the_commonest(excess, paid) or _pays_the_commonest(values, paid)


def _pays_the_commonest(values: Floats, paid: Bits) -> bool:
    levels, counts = np.unique(values[values > 0], return_counts=True)
    if counts.max(initial=0) < _COMMONER * np.sort(counts)[:-1].max(initial=1):
        return False
    return bool((values[paid] == levels[counts.argmax()]).any())


def _may_break_unstated_rules(fit: PenaltyFit, bits: Bits) -> bool:
    """Stated rules have no P to compare with, so terms are costs unless shaped like penalties."""
    first, second, _ = fit.links
    values = fit.residual_links
    loose = values[fit.loose_links]
    # Conflicts and counts repel; "only if" and "both or neither" attract.
    if _repulsion_dominates(loose) or _repulsion_dominates(-loose) or _has_a_squared_sum(fit):
        return True
    if _pays_an_outlier(values, bits[first] & bits[second]):
        return True
    return all(_pays_a_conflict(link_tables(fit, homes, bits)) for homes in _sides(fit))


def _repulsion_dominates(values: Floats) -> bool:
    return len(values) >= _PATTERN and bool(values.max() > DOMINANCE * max(-values.min(), 0))


def _has_a_squared_sum(fit: PenaltyFit) -> bool:
    """Whether the strongest loose link closes triangles as in (sum of a x - b)^2.

    There the three links of a triangle have a positive product, whatever the signs of a.
    """
    if not fit.loose_links.any():
        return False
    first, second, _ = fit.links
    values = fit.residual_links
    link = (abs(values) * fit.loose_links).argmax()
    signs = np.zeros((2, fit.network.size))
    for row, end in zip(signs, (first[link], second[link]), strict=True):
        at = (first == end) | (second == end)
        row[first[at] + second[at] - end] = np.sign(values[at])
    products = signs[0] * signs[1] * np.sign(values[link])
    return bool(products.min() >= 0 and products.sum() >= _PATTERN)


def _pays_an_outlier(values: Floats, paid: Bits) -> bool:
    """Whether a paid link is one of some repulsions that lie above a gap, and all else below."""
    levels = np.unique(np.append(abs(values), 0))
    wide = np.diff(levels) >= _GAP * levels[-1]
    # Costs such as distances may all lie far from 0.
    wide[:1] = wide.all()
    if not wide.any():
        return False
    apart = abs(values) > levels[wide.argmax()]
    return _repulsion_dominates(values[apart]) and bool(paid[apart].any())


def _pays_a_conflict(costs: CostTables) -> bool:
    """Whether a paid link is one of some scattered repulsions."""
    scattered = costs.is_sparse[costs.tables] & (costs.values != 0)
    values = costs.values[scattered]
    return _repulsion_dominates(values) and bool((values[costs.paid[scattered]] > 0).any())
