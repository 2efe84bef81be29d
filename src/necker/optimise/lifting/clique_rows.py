"""Overlapping equalities with coefficients of 1 or -1, found as a cover of the links by cliques.

Two units that share one row have a link of 2 P, and their common neighbours include that row.
The bits of an encoded integer count as one unit, so rows over integers are found as well.
"""

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.optimise.lifting.links import TOLERANCE, Links, proportion, span
from necker.optimise.lifting.squares import Squares, joined
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_inlined, lean_kernel

# Costs may move a link by this share of 2 P.
_BLUR = 0.15
# The strongest link is taken to come from at most so many rows.
_MOST_SHARED = 10
# A clique must hold half of its first link's common neighbours, or a quarter if it is this large.
_LARGE = 8
# Links that start no clique may cost so many visits for each link, and each visit that paid.
_PATIENCE = 2
_BATCH, _SAMPLE = 50_000, 1000


def clique_rows(qubo: Network, budget: Budget) -> Squares:
    """The squares whose 2 P is the usual weight of a strong link."""
    graph, size, parts = qubo.graph, qubo.size, []
    leaders, ratios = np.arange(size), np.ones(size)
    _find_integers(qubo.arrays[:3], leaders, ratios)
    leading, weights = leaders == np.arange(size), np.array(qubo.couplings)
    if not leading.all():
        weights *= leading[graph.owners()] & leading[graph.neighbours]
    level, links = _level(abs(weights)), (graph.starts, graph.neighbours, weights)
    if not level:
        return joined([])
    patience = np.array([_PATIENCE * (graph.links + _BATCH)])
    scratch = np.zeros(size), np.empty(size, np.int64), np.zeros(size, np.int64), patience
    cuts = np.searchsorted(graph.starts, np.arange(_BATCH, len(weights), _BATCH))
    # Pairs come last, once the cliques that hid other cliques are gone.
    for fewest in (3, 3, 2):
        for units in np.split(np.arange(size), cuts):
            if patience[0] < 0 or not budget.running():
                break
            room = 2 * int(graph.degrees[units].sum()) + size
            lengths, members, signs = (
                np.empty(room, np.int64),
                np.empty(room, np.int64),
                np.empty(room),
            )
            count = _cover(links, units, level, fewest, scratch, (lengths, members, signs))
            used = lengths[:count].sum()
            listed = lengths[:count].copy(), members[:used].copy(), signs[:used].copy()
            parts.append(Squares(*listed, np.full(count, level / 2)))
    squares = joined(parts)
    if leading.all() or not len(squares.lengths):
        return squares
    rows = squares.matrix(size)[:, leaders].multiply(ratios).tocsr()
    return Squares(np.diff(rows.indptr), rows.indices, rows.data, squares.penalties)


def _level(sizes: Floats) -> float:
    """The commonest size of a strong link, or the median if they crowd at its multiples, or 0."""
    if not sizes.any():
        return 0.0
    strong = sizes[sizes >= sizes.max() / _MOST_SHARED]
    sample = np.sort(strong[:: len(strong) // _SAMPLE + 1])
    alike = np.searchsorted(sample, sample * (1 + TOLERANCE)) - np.arange(len(sample))
    if 10 * alike.max() > len(sample):
        return float(sample[alike.argmax()])
    level = float(sample[len(sample) // 2])
    multiples = sample[2 * sample > level] / level
    return level if np.mean(abs(multiples - np.rint(multiples)) < _BLUR) > 0.9 else 0.0


@lean_kernel
def _find_integers(links: Links, leaders: Integers, ratios: Floats) -> None:
    """Where a bit's links are twice another's, give all that are whole multiples to that other."""
    neighbours = links[1]
    for unit in range(len(leaders)):
        lowest, doubled, twins = True, False, 0
        for k in span(links, unit):
            ratio = abs(proportion(links, unit, np.int64(neighbours[k])))
            twins += abs(ratio - 1) < TOLERANCE
            lowest &= not 0 < ratio < 1 - TOLERANCE
            doubled |= abs(ratio - 2) < TOLERANCE
            # An encoding has at most two bits that count for 1.
            if not lowest or twins > 1:
                break
        if lowest and doubled and twins < 2 and leaders[unit] == unit:
            for k in span(links, unit):
                other = np.int64(neighbours[k])
                ratio = np.rint(proportion(links, unit, other))
                if ratio != 0:
                    leaders[other], ratios[other] = unit, ratio


@lean_kernel
def _cover(
    links: Links,
    units: Integers,
    level: float,
    fewest: int,
    scratch: tuple[Floats, Integers, Integers, Integers],
    found: tuple[Integers, Integers, Floats],
) -> int:
    """Grow a clique from each link of about `level`, and take its square off the weights."""
    (starts, neighbours, weights), (signs, pool, ties, patience) = links, scratch
    (lengths, members, coefficients), count, used = found, 0, 0
    least = (1 - _BLUR) * level
    for unit in units:
        for seed in span(links, unit):
            if abs(abs(weights[seed]) - level) > _BLUR * level or patience[0] < 0:
                continue
            if used + starts[unit + 1] - starts[unit] >= len(members):
                return count
            common = _common_neighbours(links, unit, seed, least, pool, signs)
            length = _thin_to_clique(links, pool[:common], least, signs, ties)
            visits = common * np.int64(starts[unit + 1] - starts[unit])
            clique = pool[:length]
            likely = 2 * length >= common + 2 or (length >= _LARGE and 4 * length >= common)
            if length >= fewest and likely:
                for member in clique:
                    members[used], coefficients[used] = member, signs[member]
                    used += 1
                    for k in span(links, member):
                        weights[k] -= level * signs[member] * signs[neighbours[k]]
                lengths[count] = length
                count += 1
                patience[0] += _PATIENCE * visits * (length > 2)
            else:
                patience[0] -= visits * (common > 2)
            for member in clique:
                signs[member] = 0.0
    return count


@lean_inlined
def _common_neighbours(
    links: Links, unit: int, seed: int, least: float, pool: Integers, signs: Floats
) -> int:
    """List the ends of the link `seed`, and the units that close a positive triangle with it."""
    starts, neighbours, weights = links
    other, count = np.int64(neighbours[seed]), 2
    pool[0], pool[1] = unit, other
    signs[unit], signs[other] = 1.0, np.sign(weights[seed])
    at, end = np.int64(starts[other]), np.int64(starts[other + 1])
    for k in span(links, unit):
        while at < end and neighbours[at] < neighbours[k]:
            at += 1
        if at < end and neighbours[at] == neighbours[k] and abs(weights[k]) >= least:
            sign = np.sign(weights[k])
            if sign * signs[other] * weights[at] >= least:
                pool[count], signs[neighbours[k]] = neighbours[k], sign
                count += 1
    return count


@lean_inlined
def _thin_to_clique(
    links: Links, pool: Integers, least: float, signs: Floats, ties: Integers
) -> int:
    """Drop the unit with the fewest ties to the others until all are tied; the rest come first."""
    _, neighbours, weights = links
    for unit in pool:
        tied = 0
        for k in span(links, unit):
            tied += signs[unit] * signs[neighbours[k]] * weights[k] >= least
        ties[unit] = tied
    for length in range(len(pool), 2, -1):
        loosest = 2
        for place in range(3, length):
            if ties[pool[place]] < ties[pool[loosest]]:
                loosest = place
        unit = pool[loosest]
        if ties[unit] == length - 1:
            return length
        for k in span(links, unit):
            ties[neighbours[k]] -= signs[unit] * signs[neighbours[k]] * weights[k] >= least
        signs[unit], pool[loosest] = 0.0, pool[length - 1]
    return 2
