"""Rows that have a bit of their own, found by steps of Cholesky elimination.

A bit that occurs in one row, with a coefficient of 1, has the links 2 P a. Every encoding of slack
has such a bit. The missing pivot, 2 P, follows from the links among the row's other units.
"""

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.optimise.lifting.links import TOLERANCE, Links, span, weight_between
from necker.optimise.lifting.squares import Squares, joined
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_inlined, lean_kernel

# The units of one call have about so many links.
_BATCH = 50_000
# At most so many neighbours are followed further than a few links, which may agree by chance.
_PARTNERS, _CHANCE = 8, 8
# Rows that are tested in full and fail may cost so many visits for each link.
_PATIENCE = 4


def slack_rows(qubo: Network, budget: Budget) -> Squares:
    """The squares that single bits spell out, in one pass from the least linked unit up."""
    graph, parts = qubo.graph, []
    links = graph.starts, graph.neighbours, np.array(qubo.couplings)
    degrees = graph.degrees.astype(np.int64)
    order = np.argsort(degrees, kind="stable")
    ends = np.cumsum(degrees[order] + 1)
    room = _BATCH + 2 * qubo.size
    scratch = np.zeros(qubo.size), degrees, np.array([_PATIENCE * (graph.links + _BATCH)])
    for units in np.split(order, np.searchsorted(ends, np.arange(_BATCH, ends[-1], _BATCH))):
        lengths, penalties = np.zeros(len(units), np.int64), np.zeros(len(units))
        members, values = np.empty(room, np.int64), np.empty(room)
        used = _eliminate(links, qubo.linear, units, scratch, (lengths, members, values, penalties))
        found = lengths > 0
        listed = members[:used].copy(), values[:used].copy()
        parts.append(Squares(lengths[found], *listed, penalties[found]))
        if not budget.running():
            break
    return joined(parts)


@lean_kernel
def _eliminate(
    links: Links,
    linear: Floats,
    units: Integers,
    scratch: tuple[Floats, Integers, Integers],
    found: tuple[Integers, Integers, Floats, Floats],
) -> int:
    """List the row of each unit that has one, and take its square off the weights."""
    (_, neighbours, weights), (row, degrees, patience) = links, scratch
    (lengths, members, values, penalties), used = found, 0
    for place, unit in enumerate(units):
        if degrees[unit] < 2 or patience[0] < 0:
            continue
        end = used
        for k in span(links, unit):
            if weights[k]:
                members[end], values[end] = neighbours[k], weights[k]
                end += 1
        others, own = members[used:end], values[used:end]
        pivot = _pivot(links, others, own, degrees, linear[unit])
        if not pivot:
            continue
        for at, other in enumerate(others):
            own[at] = row[other] = np.rint(own[at] / pivot)
        if _is_borne_out(links, others, row, pivot):
            members[end], values[end], row[unit] = unit, 1.0, 1.0
            _subtract(links, members[used : end + 1], row, pivot, degrees)
            lengths[place], penalties[place], used = end + 1 - used, pivot / 2, end + 1
        else:
            for other in others:
                patience[0] -= degrees[other]
        row[unit] = 0.0
        for other in others:
            row[other] = 0.0
    return used


@lean_inlined
def _pivot(links: Links, others: Integers, own: Floats, degrees: Integers, linear: float) -> float:
    """2 P for a bit with the links `own` to `others`, or 0 if they are no whole multiples of it."""
    divisor = _common_divisor(own)
    if not divisor:
        return 0.0
    # A bit without a cost has the linear term P (1 - 2 b).
    costless = _is_whole(0.5 - linear / divisor)
    if costless and len(others) == 2:
        return divisor
    # A partner's links to the rest of the row are in proportion to the bit's own.
    tries, partnered = 0, False
    for at, partner in enumerate(others):
        twin = degrees[partner] == len(others)
        if tries == _PARTNERS or (partnered and not twin):
            continue
        first, agreed = 0.0, 0
        for place, other in enumerate(others):
            if place == at:
                continue
            inverse = weight_between(links, other, partner) / own[at] / own[place]
            first = first or inverse
            if inverse <= 0 or abs(inverse - first) > TOLERANCE * first:
                break
            agreed += 1
        steps = divisor * first
        if agreed < len(others) - 1:
            tries += agreed > _CHANCE
        elif twin:
            return divisor / np.rint(steps) if steps > 0.5 and _is_whole(steps) else 0.0
        else:
            # One with further links may share a second row with all the others.
            partnered = abs(steps - 1) < TOLERANCE
            tries += 1
    return divisor if costless or partnered else 0.0


@lean_inlined
def _common_divisor(values: Floats) -> float:
    """Euclid's algorithm. The result is 0 if it is too small to be told from rounding."""
    divisor = abs(values[0])
    for value in values:
        larger, smaller = abs(value), divisor
        least = TOLERANCE * max(larger, smaller)
        while smaller > least:
            larger, smaller = smaller, abs(larger - np.rint(larger / smaller) * smaller)
        # Each remainder adds rounding, which this division takes off again.
        divisor /= max(np.rint(divisor / larger), 1.0)
        if not _is_whole(value / divisor) or divisor < 10 * least:
            return 0.0
    return divisor


@lean_inlined
def _is_whole(value: float) -> bool:
    return abs(value - np.rint(value)) < 1e-7 + 1e-12 * abs(value)


@lean_inlined
def _is_borne_out(links: Links, units: Integers, row: Floats, pivot: float) -> bool:
    """Whether taking the square off lowers the sum of the squared weights among `units`."""
    _, neighbours, weights = links
    overlap, pairs, before = 0.0, 0.0, 0.0
    for unit in units:
        pairs += row[unit] ** 2 * before
        before += row[unit] ** 2
        for k in span(links, unit):
            overlap += weights[k] * row[unit] * row[neighbours[k]]
    return overlap > 1.2 * pivot * pairs


@lean_inlined
def _subtract(links: Links, units: Integers, row: Floats, pivot: float, degrees: Integers) -> None:
    _, neighbours, weights = links
    for unit in units:
        for k in span(links, unit):
            term = pivot * (row[unit] * row[neighbours[k]])
            if term:
                degrees[unit] -= weights[k] != 0
                weights[k] -= term
                if abs(weights[k]) < TOLERANCE * abs(term):
                    weights[k] = 0.0
                degrees[unit] += weights[k] != 0
