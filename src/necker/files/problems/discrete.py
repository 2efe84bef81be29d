"""Leave only bounded integers in a mixed-integer model, at no change to its best values.

The steps are standard in presolve: see Achterberg, Bixby, Gu, Rothberg and Weninger (2020),
"Presolve reductions in mixed integer programming". A slack with a price becomes a soft row.
"""

from itertools import compress

import numpy as np

from necker.files.problems.mixed_integer import ONE, MixedModel, Monomials, unlimited
from necker.files.source import quoted
from necker.model.arrays import Bits, Floats, Integers

# Floats hold whole numbers exactly a little beyond this, where dimod puts a missing bound.
_LARGEST_INTEGER = 1e15
_ROUNDING = 1e-9


def make_discrete(model: MixedModel) -> None:
    """Remove continuous variables and bound integers, or name the first that allows neither."""
    model.lower, model.upper = unlimited(model.lower), unlimited(model.upper)
    model.least, model.most = unlimited(model.least), unlimited(model.most)
    lower, upper = _rounded(model, model.lower, model.upper)
    for v in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        raise model.error(v, f"has no value from {model.lower[v]:g} to {model.upper[v]:g}")
    model.lower, model.upper = lower, upper
    _move_constants(model)
    if not model.integral.all():
        _rows_to_bounds(model)
        _substitute_fixed(model)
        while _remove_singletons(model):
            pass
        _drop_continuous(model)
    _bound_integers(model)
    _drop_idle_rows(model)


def _rounded(model: MixedModel, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The bounds, moved inwards to whole numbers for the integers."""
    whole = np.ceil(lower - _ROUNDING), np.floor(upper + _ROUNDING)
    return np.where(model.integral, whole[0], lower), np.where(model.integral, whole[1], upper)


def _move_constants(model: MixedModel) -> None:
    """Take the constants of rows into their ranges, and drop terms that are zero."""
    rows, first, _, values = model.terms
    moved = (first == ONE) & (rows > 0)
    constants = np.bincount(rows[moved], values[moved], len(model.labels))
    for side in (model.least, model.most):
        # What is left when two decimals cancel is only rounding.
        side[:] = np.where(np.isclose(side, constants, 1e-15, 0), 0, side - constants)
    model.terms = model.terms.where(~moved & (values != 0))


def _rows_to_bounds(model: MixedModel) -> None:
    """A row of one continuous variable becomes its bounds, unless that would leave it no value."""
    rows, first, second, _ = model.terms
    alone = (np.bincount(rows)[rows] == 1) & (rows > 0) & (second == ONE)
    for row, v, _, value in zip(*model.terms.where(alone & ~model.integral[first]), strict=True):
        low, high = sorted((model.least[row] / value, model.most[row] / value))
        if (low := max(low, model.lower[v])) <= (high := min(high, model.upper[v])):
            model.lower[v], model.upper[v] = low, high
            model.least[row], model.most[row] = -np.inf, np.inf


def _substitute_fixed(model: MixedModel) -> None:
    fixed = np.append(~model.integral & (model.lower == model.upper), False)
    factors = np.where(fixed, np.append(model.lower, 1), 1)
    rows, first, second, values = model.terms
    values = values * factors[first] * factors[second]
    first, second = np.where(fixed[first], ONE, first), np.where(fixed[second], ONE, second)
    model.terms = Monomials(rows, np.maximum(first, second), np.minimum(first, second), values)
    _move_constants(model)


def _remove_singletons(model: MixedModel) -> bool:
    """From each hard row, remove a continuous variable that is in no other row and no product.

    Returns whether there was one. With t for its term and f for the rest, the row is turned so
    that t costs w >= 0 a unit. Then t is best at max(its lowest, least - f).
    """
    _drop_idle_rows(model)
    terms, size = model.terms, len(model.names)
    priced = (terms.rows == 0) & (terms.second == ONE)
    costs = np.bincount(terms.first[priced] + 1, terms.values[priced], size + 1)[1:]
    factors = np.append(terms.first[~priced], terms.second[~priced])
    single = np.append(~model.integral & (np.bincount(factors + 1, None, size + 1)[1:] == 1), False)
    hard = model.weights[terms.rows] == np.inf
    found = terms.where(single[terms.first] & ~priced & (terms.second == ONE) & hard)
    found = found.where(np.argsort(costs[found.first] != 0, kind="stable"))
    rows, chosen, _, values = found.where(np.unique(found.rows, return_index=True)[1])
    if not len(rows):
        return False

    turns = np.where(costs[chosen] / values < 0, -1.0, 1.0)
    prices = abs(costs[chosen] / values)
    lowest, highest = np.sort(turns * values * [model.lower[chosen], model.upper[chosen]], axis=0)
    least, most = np.sort(turns * [model.least[rows], model.most[rows]], axis=0)
    for v in chosen[(prices > 0) & (least == -np.inf) & (lowest == -np.inf)][:1]:
        raise model.error(v, "is continuous, and can improve the objective without limit")
    model.terms = terms = terms.where(~np.isin(terms.first, chosen))
    model.least[rows], model.most[rows] = np.sort(turns * [least - highest, most - lowest], axis=0)

    ends = (np.bincount(terms.rows, end, len(model.labels))[rows] for end in _extremes(model))
    greatest = np.max(turns * list(ends), axis=0)
    with np.errstate(invalid="ignore"):
        tight = (least == most) | (lowest == -np.inf) | (greatest <= least - lowest)
    paid = prices > 0
    offset = prices[paid] @ np.where(tight, least, lowest)[paid]
    substituted, soft = paid & tight, paid & ~tight & (least > -np.inf)
    count, added = len(model.labels), np.count_nonzero(soft)
    model.terms = terms.plus(
        Monomials.linear(0, ONE, np.array([offset])),
        _copied(model, rows[substituted], np.zeros_like(rows), -(prices * turns)[substituted]),
        _copied(model, rows[soft], count + np.arange(added), turns[soft]),
    )
    model.labels += [model.labels[row] for row in rows[soft]]
    model.least = np.append(model.least, least[soft] - lowest[soft])
    model.most = np.append(model.most, np.full(added, np.inf))
    model.weights = np.append(model.weights, prices[soft])
    return True


def _copied(model: MixedModel, rows: Integers, targets: Integers, scales: Floats) -> Monomials:
    """The terms of the ascending `rows`, each scaled and moved to its target."""
    terms = model.terms.where(np.isin(model.terms.rows, rows))
    places = np.searchsorted(rows, terms.rows)
    return terms._replace(rows=targets[places], values=terms.values * scales[places])


def _extremes(model: MixedModel) -> tuple[Floats, Floats]:
    """The least and the greatest that each term can be within the variables' bounds."""
    _, first, second, values = model.terms
    ends = np.append(model.lower, 1), np.append(model.upper, 1)
    with np.errstate(invalid="ignore"):
        corners = np.array([values * a[first] * b[second] for a in ends for b in ends])
    corners[np.isnan(corners)] = 0
    low, high = corners.min(axis=0), corners.max(axis=0)
    square = first == second
    return (
        np.where(square & (values > 0), np.maximum(low, 0), low),
        np.where(square & (values < 0), np.minimum(high, 0), high),
    )


def _drop_continuous(model: MixedModel) -> None:
    """Take the continuous variables off the list, now that no term should have them."""
    terms, kept = model.terms, model.integral
    left = np.intersect1d(np.flatnonzero(~kept), np.append(terms.first, terms.second))
    for v in left[:1]:
        rule = "necker takes whole numbers only, and removes a continuous variable that is fixed or"
        advice = "stands in one row alone. Declare it as binary or as an integer with bounds"
        raise model.error(v, f"is continuous; {rule} {advice}")
    removed = list(compress(model.names, ~kept))
    listed = ", ".join(map(quoted, removed[:3])) + (", ..." if len(removed) > 3 else "")
    model.source.notes.append(f"continuous variables substituted out: {len(removed):,} ({listed})")
    places = np.append(np.cumsum(kept) - 1, ONE)
    model.terms = terms._replace(first=places[terms.first], second=places[terms.second])
    model.names, model.lines = list(compress(model.names, kept)), model.lines[kept]
    model.lower, model.upper, model.integral = model.lower[kept], model.upper[kept], kept[kept]


def _bound_integers(model: MixedModel) -> None:
    """Give each integer that lacks a bound the one that the hard rows imply."""
    while (lacking := abs(np.array([model.lower, model.upper])) >= _LARGEST_INTEGER).any():
        lower, upper = _rounded(model, *_implied_bounds(model))
        # Where the rows contradict a bound, the search proves that from the rows.
        implied = np.array([np.minimum(lower, model.upper), np.maximum(upper, model.lower)])
        gained = lacking & (abs(implied) < _LARGEST_INTEGER)
        if not gained.any():
            v, side = np.argwhere(lacking.T)[0]
            cause = f"is an integer with no {('lower', 'upper')[side]} bound"
            raise model.error(v, f"{cause}, and none follows from its rows; give it one")
        model.lower, upper = np.where(gained, implied, [model.lower, model.upper])
        model.upper = np.maximum(upper, model.lower)


def _implied_bounds(model: MixedModel) -> tuple[Floats, Floats]:
    """Bounds from one round of propagation through linear terms and squares."""
    rows, first, second, values = model.terms
    lower, upper = np.full(len(model.names), -np.inf), np.full(len(model.names), np.inf)
    hard = (rows > 0) & (model.weights[rows] == np.inf)
    low, high = _extremes(model)
    for sign, limit, smallest in ((1, model.most, low), (-1, -model.least, -high)):
        endless: Bits = np.isinf(smallest)
        finite = np.where(endless, 0, smallest)
        usable = hard & (np.bincount(rows, endless)[rows] == endless)
        room = limit[rows] - (np.bincount(rows, finite)[rows] - finite)
        with np.errstate(invalid="ignore"):
            ends = room / (sign * values)
        rising, linear = sign * values > 0, usable & (second == ONE)
        np.minimum.at(upper, first[linear & rising], ends[linear & rising])
        np.maximum.at(lower, first[linear & ~rising], ends[linear & ~rising])
        square = usable & rising & (first == second)
        np.minimum.at(upper, first[square], roots := np.sqrt(np.maximum(ends[square], 0)))
        np.maximum.at(lower, first[square], -roots)
    return lower - _ROUNDING * abs(lower).clip(max=1e8), upper + _ROUNDING * abs(upper).clip(
        max=1e8
    )


def _drop_idle_rows(model: MixedModel) -> None:
    """Drop rows that have no limit, and empty rows that hold."""
    empty = np.bincount(model.terms.rows, minlength=len(model.labels)) == 0
    free = (model.least == -np.inf) & (model.most == np.inf)
    kept = ~(free | (empty & (model.least <= 0) & (model.most >= 0)))
    kept[0] = True
    terms = model.terms.where(kept[model.terms.rows])
    model.terms = terms._replace(rows=(np.cumsum(kept) - 1)[terms.rows])
    model.labels = list(compress(model.labels, kept))
    model.least, model.most, model.weights = (
        model.least[kept],
        model.most[kept],
        model.weights[kept],
    )
