"""Complete the squares: find each row's right-hand side, and state what is left as costs."""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.linalg import lsqr

from necker.model.arrays import Bits, Floats, Integers
from necker.model.network import Network
from necker.model.program import Constraints, Products, Program
from necker.optimise.lifting.lifted import Lifted
from necker.optimise.lifting.squares import ROUNDING, Squares, without

# Costs may move a count by this much. Conflicts between all pairs of units move it by a half.
_BLUR = 0.3


def as_program(qubo: Network, left: Network, squares: Squares) -> Lifted | None:
    """The program of those squares that are rows. `left` is `qubo` without any of them."""
    sides = _sides(left, squares)
    # A link between two units may as well be a conflict or a cost, and then it misleads the fit.
    if np.isnan(sides).any() and (pairs := squares.lengths == 2).any():
        if pairs.all():
            return None
        squares = squares.only(~pairs)
        left = without(qubo, squares)
        sides = _sides(left, squares)
    if not (kept := ~np.isnan(sides)).all():
        squares, sides = squares.only(kept), sides[kept]
        left = without(qubo, squares)
    if 2 * left.couplings @ left.couplings > qubo.couplings @ qubo.couplings:
        return None
    size, penalties, rows = qubo.size, squares.penalties, squares.matrix(qubo.size)
    linear = left.linear + 2 * (penalties * sides) @ rows
    # The linear terms of spins were sums over their links.
    errors = ROUNDING / 10 * (abs(qubo.linear) + qubo.graph.totals(abs(qubo.couplings)))
    linear[abs(linear) < errors] = 0
    _align_slack_costs(linear, errors, squares, _are_own(left, squares))
    first, second = left.graph.owners(), left.graph.neighbours
    once = first < second
    pairs = np.column_stack([first[once], second[once]]).astype(np.int64)
    weights = left.couplings[once]
    conflicts = _are_conflicts(weights, linear[pairs], float(np.median(penalties)))
    factors = pairs[~conflicts].ravel()
    products = Products(np.arange(0, len(factors) + 1, 2), factors)
    costs = np.concatenate([linear, weights[~conflicts]])
    # Single flips cross a wall that is lower than the spread of a unit's field from the costs.
    walls = penalties[squares.homes] @ squares.coefficients**2 / len(squares.members)
    if walls**2 < costs[size:] @ costs[size:] / (2 * size):
        return None
    offset = float(qubo.offset - penalties @ sides**2)
    penalties = np.append(penalties, weights[conflicts])
    constraints = _constraints(rows, sides, pairs[conflicts], len(costs))
    bits = np.zeros(size, np.int64), np.ones(size, np.int64), np.zeros(size, bool)
    program = Program(range(size), *bits, products, costs, offset, constraints)
    # Halves add up exactly, and none can have been taken for rounding.
    terms = qubo.linear, qubo.couplings, penalties, costs, np.array(qubo.offset)
    exact = errors.sum() < 0.01 and not any((2 * part % 1).any() for part in terms)
    return Lifted(program, penalties, bool(exact and abs(qubo.offset) < 1 / ROUNDING))


def _are_conflicts(weights: Floats, ends: Floats, penalty: float) -> Bits:
    """Which links are P x y, as Qiskit writes x + y <= 1. `ends` are their units' linear costs."""
    strong = weights > 0.9 * penalty
    # Costs that only reach up to the penalties leave no gap below them.
    if not strong.any() or weights[~strong].max(initial=0) > penalty / 2:
        return np.zeros(len(weights), bool)
    return strong & (ends.min(axis=1) > -penalty / 2)


def _constraints(rows: csr_array, sides: Floats, conflicts: Integers, width: int) -> Constraints:
    """The equalities, and then a row x + y <= 1 for each pair in `conflicts`."""
    count = len(sides) + len(conflicts)
    listed = np.ones(conflicts.size), conflicts.ravel(), np.arange(0, conflicts.size + 1, 2)
    matrix = csr_array(vstack([rows, csr_array(listed, (len(conflicts), rows.shape[1]))]))
    matrix.sort_indices()
    matrix.resize(count, width)
    lower, upper = np.full(count, -np.inf), np.ones(count)
    lower[: len(sides)] = upper[: len(sides)] = sides
    hard = np.full(count, np.inf), np.zeros(count, bool)
    return Constraints(matrix, lower, upper, *hard, range(count))


def _are_own(left: Network, squares: Squares) -> Bits:
    """Whether each member of a square occurs in no other square, and in no link that is left."""
    members = squares.members
    return (np.bincount(members)[members] == 1) & (left.graph.degrees[members] == 0)


def _align_slack_costs(linear: Floats, errors: Floats, squares: Squares, own: Bits) -> None:
    """Make costs that are in proportion to their coefficients, but for rounding, exactly so."""
    units, weights, homes = squares.members[own], squares.coefficients[own], squares.homes[own]
    order = np.lexsort((linear[units] / weights, homes))
    units, weights, homes = units[order], weights[order], homes[order]
    prices, doubts = linear[units] / weights, errors[units] / abs(weights)
    alike = (np.diff(homes) == 0) & (np.diff(prices) < np.minimum(doubts[1:], doubts[:-1]))
    sets = np.append(0, np.cumsum(~alike))[: len(units)]
    uneven = np.isin(sets, sets[1:][alike & (np.diff(prices) > 0)])
    # A price of 36 binary digits times a coefficient of 17 is exact.
    digits, powers = np.frexp(prices[np.searchsorted(sets, sets[uneven])])
    linear[units[uneven]] = np.ldexp(np.rint(digits * 2**36), powers - 36) * weights[uneven]


def _sides(left: Network, squares: Squares) -> Floats:
    """Each b, from the linear terms -2 A'Pb that are left beside the costs; NaN for no row."""
    rows, penalties = squares.matrix(left.size), squares.penalties
    sides = _sides_from_slack(left, squares)
    if (unknown := np.isnan(sides)).any():
        wanted = -left.linear / 2 - np.where(unknown, 0, penalties * sides) @ rows
        # Where rows are dependent, this scaling picks the one b that some real x meets.
        roots = np.sqrt(penalties[unknown])
        scaled = csr_array(diags_array(roots) @ rows[unknown]).T
        sides[unknown] = lsqr(scaled, wanted, atol=1e-12, btol=1e-12, iter_lim=200)[0] / roots
    whole = np.rint(sides)
    counts = abs(rows).sum(axis=1) == squares.lengths
    doubtful = counts & (abs(sides - whole) > _BLUR)
    # A square that is least only with its sum at an end of its range, or beyond, is a cost.
    doubtful |= (whole <= rows.minimum(0).sum(axis=1)) | (whole >= rows.maximum(0).sum(axis=1))
    return np.where(doubtful, np.nan, whole)


def _sides_from_slack(left: Network, squares: Squares) -> Floats:
    """The whole b on which most of a row's own bits agree if they have no cost, or NaN."""
    members, sides = squares.members, np.full(len(squares.lengths), np.nan)
    homes = squares.homes
    votes = -left.linear[members] / (2 * squares.penalties[homes] * squares.coefficients)
    own = _are_own(left, squares) & (abs(votes - np.rint(votes)) < 1e-7 + 1e-12 * abs(votes))
    ballots = np.column_stack([homes[own], np.rint(votes[own])]).astype(np.int64)
    choices, counts = np.unique(ballots, axis=0, return_counts=True)
    # Of repeated assignments to one place, the last stands.
    ranked = choices[np.argsort(counts, kind="stable")]
    sides[ranked[:, 0]] = ranked[:, 1]
    return sides
