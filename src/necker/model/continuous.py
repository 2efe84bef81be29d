"""From a mixed-integer program to one over bounded integers, where the two are the same problem.

The reductions are those for fixed variables and column singletons in Andersen and Andersen,
"Presolving in linear programming" (1995).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from necker.model.arrays import Bits, Floats, Integers
from necker.model.errors import ImpossibleError
from necker.model.program import Constraints, Products, Program
from necker.model.program_rows import check_numbers, stacked
from necker.model.variables import starts_of

# dimod's bound for an integer that was given none. Floats count exactly up to here.
UNBOUNDED = 2.0**53 - 1
_TOLERANCE = 1e-9


class Slack(NamedTuple):
    """A variable within `ends` that has `weight` in one `row`, and keeps that within `limits`.

    It is best at `aim`: its cheaper end, or zero.
    """

    variable: int
    row: int
    weight: float
    ends: tuple[float, float]
    limits: tuple[float, float]
    aim: float


class IntegerPart(NamedTuple):
    """`program` has the rows of `whole`, then any that price a slack, and its variables at `kept`.

    The others have their values in `fixed`, or are `slacks`.
    """

    program: Program
    whole: Program
    kept: Integers
    fixed: Floats
    slacks: list[Slack]

    def restore(self, states: NDArray) -> Floats:
        """Rows of values for all variables. A slack is as near to its aim as its row allows."""
        values = np.tile(self.fixed, (len(states), 1))
        values[:, self.kept] = states
        values[:, [slack.variable for slack in self.slacks]] = 0
        activities = self.whole.constraints.matrix @ self.whole.columns(values).T
        for variable, row, weight, ends, limits, aim in reversed(self.slacks):
            wanted = np.clip(activities[row] + weight * np.clip(aim, *ends), *limits)
            values[:, variable] = np.clip((wanted - activities[row]) / weight, *ends)
            activities[row] += weight * values[:, variable]
        return values


def integer_part(
    program: Program,
    lower: Floats,
    upper: Floats,
    continuous: Bits,
    refuse: Callable[[int, str], Exception] = lambda _, reason: ValueError(reason),
) -> IntegerPart:
    """Bound every integer, by the rows if need be, and remove every continuous variable.

    `lower` and `upper`, which may be infinite, replace the program's bounds. A continuous variable
    goes if it is fixed, or is the slack of one hard row. For a variable that can be neither bounded
    nor removed, `refuse` makes the error from its number and a reason that names it. A
    `ProgramBuilder` must have had bounds other than (0, 1) for all but bits, or it takes x x for x.
    """
    check_numbers(program)
    names = program.names
    for place in np.flatnonzero(np.isnan(lower) | np.isnan(upper))[:1]:
        raise refuse(place, f"a bound of {names[place]!r} is nan")
    lower = np.where(lower <= -UNBOUNDED, -np.inf, lower)
    upper = np.where(upper >= UNBOUNDED, np.inf, upper)
    lower, highest = _rounded(lower, upper, continuous)
    for place in np.flatnonzero(lower > highest)[:1]:
        raise ImpossibleError(f"the model is impossible: no value of {names[place]!r} fits")
    lower, upper = _tightened(program, lower, highest, continuous)
    # Where rows contradict a bound, the search proves that from the rows.
    lower = np.minimum(lower, highest)
    upper = np.maximum(upper, lower)
    is_fixed = continuous & (lower == upper)
    rest, slacks = _without_slacks(program, lower, upper, continuous & ~is_fixed, refuse)
    for place in np.flatnonzero(~continuous & (np.maximum(-lower, upper) >= UNBOUNDED))[:1]:
        side = "upper" if upper[place] >= UNBOUNDED else "lower"
        reason = f"the integer {names[place]!r} has no {side} bound, and the constraints imply none"
        raise refuse(place, reason)
    kept, fixed = np.flatnonzero(~continuous), np.where(continuous, np.clip(0, lower, upper), 0.0)
    if continuous.any():
        rest = _substituted(rest, continuous, np.where(is_fixed, fixed, 0.0))
    rest = replace(rest, lower=lower[kept].astype(np.int64), upper=upper[kept].astype(np.int64))
    return IntegerPart(rest, program, kept, fixed, slacks)


def _rounded(lower: Floats, upper: Floats, continuous: Bits) -> tuple[Floats, Floats]:
    return (
        np.where(continuous, lower, np.ceil(lower - _TOLERANCE)),
        np.where(continuous, upper, np.floor(upper + _TOLERANCE)),
    )


def _tightened(
    program: Program, lower: Floats, upper: Floats, continuous: Bits
) -> tuple[Floats, Floats]:
    """Whole bounds for integers, with the missing ones that hard rows imply.

    A continuous variable is bounded only by the rows in which it stands alone.
    """
    rows, size = program.constraints, program.size
    entries = rows.matrix[rows.hard].tocoo()
    entries.eliminate_zeros()
    row, column, weight = entries.row, entries.col, entries.data
    alone, variable = np.bincount(row)[row] == 1, np.minimum(column, size - 1)
    sides = (weight, rows.upper[rows.hard][row]), (-weight, -rows.lower[rows.hard][row])
    missing = np.inf
    while True:
        lower, upper = _rounded(lower, upper, continuous)
        before, missing = missing, np.isinf(lower).sum() + np.isinf(upper).sum()
        if missing == before or not (missing or continuous.any()):
            return lower, upper
        for slope, limit in sides:
            lowest, highest = _column_ranges(program, lower, upper)
            least = slope * np.where(slope > 0, lowest[column], highest[column])
            endless = np.isinf(least)
            least[endless] = 0
            others = np.bincount(row, least)[row] - least
            others[np.bincount(row, endless)[row] > endless] = -np.inf
            with np.errstate(invalid="ignore"):
                bound = (limit - others) / slope
            for ends, facing, tighter in (upper, slope > 0, np.fmin), (lower, slope < 0, np.fmax):
                chosen = facing & np.where(continuous[variable], alone, np.isinf(ends[variable]))
                chosen &= column < size
                tighter.at(ends, column[chosen], bound[chosen])


def _column_ranges(program: Program, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Limits on each column, which may be infinite. No factor is negated."""
    starts, factors = program.products
    with np.errstate(invalid="ignore"):
        top = np.multiply.reduceat(np.maximum(-lower, upper)[factors], starts[:-1])
    top[np.isnan(top)] = 0
    square = (program.products.degrees == 2) & (factors[starts[:-1]] == factors[starts[:-1] + 1])
    signed = np.logical_or.reduceat(lower[factors] < 0, starts[:-1]) & ~square
    return np.append(lower, np.where(signed, -top, 0)), np.append(upper, top)


def _without_slacks(
    program: Program,
    lower: Floats,
    upper: Floats,
    free: Bits,
    refuse: Callable[[int, str], Exception],
) -> tuple[Program, list[Slack]]:
    """Widen each row by the range of its slack, whose cost passes to the row's other columns.

    One that may rest at its cheaper end leaves a soft row instead, which prices its use.
    """
    if not free.any():
        return program, []
    rows, costs, offset, slacks = program.constraints, program.costs.copy(), program.offset, []
    least, most, by_column = rows.lower.copy(), rows.upper.copy(), rows.matrix.tocsc()
    matrix, multiplied = rows.matrix, np.isin(np.arange(program.size), program.products.factors)
    is_bound = rows.hard & (np.diff(matrix.indptr) == 1)
    gone = np.zeros(len(costs), bool)
    lowest, highest = _column_ranges(program, lower, upper)
    priced: dict[int, Constraints] = {}
    for place in sorted(np.flatnonzero(free).tolist(), key=lambda place: costs[place] != 0):
        span = slice(*by_column.indptr[place : place + 2])
        mentions, weights = by_column.indices[span], by_column.data[span]
        # These rows have become the variable's bounds.
        least[mentions[is_bound[mentions]]], most[mentions[is_bound[mentions]]] = -np.inf, np.inf
        mentions, weights = mentions[~is_bound[mentions]], weights[~is_bound[mentions]]
        ends, name = (lower[place], upper[place]), program.names[place]
        reason = f"{name!r} is continuous, and is neither fixed nor the slack of one constraint"
        if not (multiplied[place] or len(mentions) or costs[place]):
            continue
        if (
            multiplied[place]
            or len(mentions) != 1
            or not rows.hard[mentions[0]]
            or mentions[0] in priced
        ):
            raise refuse(place, reason)
        row, weight = int(mentions[0]), float(weights[0])
        low, high = sorted(weight * end for end in ends)
        gone[place], aim = True, 0.0
        if price := costs[place] / weight:
            reach, stop = (low, least[row]) if price > 0 else (high, most[row])
            if not (np.isfinite(reach) or np.isfinite(stop)):
                raise refuse(
                    place, f"{name!r} is continuous, and improves the objective without limit"
                )
            span = slice(*matrix.indptr[row : row + 2])
            others = ~gone[matrix.indices[span]] & (matrix.data[span] != 0)
            columns, values = matrix.indices[span][others], matrix.data[span][others]
            farthest = values @ np.where(price * values > 0, highest[columns], lowest[columns])
            # It moves until the row stops it, which may always happen before its own bound.
            if (
                least[row] == most[row]
                or np.isinf(reach)
                or price * farthest <= price * (stop - reach)
            ):
                costs[columns] -= price * values
                offset, least[row], most[row] = offset + price * stop, stop, stop
            else:
                offset, aim = offset + price * reach, reach / weight
                limits = (stop - reach, np.inf) if price > 0 else (-np.inf, stop - reach)
                entries = csr_array((values, columns, [0, len(values)]), (1, len(costs)))
                details = (np.array([x]) for x in (*limits, abs(price), False))
                priced[row] = Constraints._make((entries, *details, [rows.labels[row]]))
        slacks.append(Slack(place, row, weight, ends, (least[row], most[row]), aim))
        least[row], most[row] = least[row] - high, most[row] - low
    widened = rows._replace(lower=least, upper=most)
    program = replace(program, costs=costs, offset=offset, constraints=widened)
    return replace(program, constraints=stacked(program, list(priced.values()))), slacks


def _substituted(program: Program, gone: Bits, values: Floats) -> Program:
    """The program with `values` in place of the variables that are `gone`. No factor is negated."""
    size, (starts, factors) = program.size, program.products
    # A variable counts here as a product of one factor.
    starts, factors = np.append(np.arange(size), size + starts), np.append(np.arange(size), factors)
    scales = np.multiply.reduceat(np.where(gone, values, 1.0)[factors], starts[:-1])
    degrees = np.add.reduceat(~gone[factors], starts[:-1], dtype=np.int64)
    left, kept = (np.cumsum(~gone) - 1)[factors[~gone[factors]]], np.flatnonzero(~gone)
    several = degrees > 1
    width = len(kept) + several.sum()
    targets = np.where(several, len(kept) + np.cumsum(several) - 1, width)
    targets[degrees == 1] = left[starts_of(degrees)[:-1][degrees == 1]]
    change = csr_array((scales, targets, np.arange(len(scales) + 1)), (len(scales), width + 1))
    rows, costs = program.constraints, program.costs @ change
    matrix = rows.matrix @ change
    constants = matrix[:, [width]].toarray()[:, 0]
    # A constant that meets its limit but for rounding must leave no remainder.
    lower, upper = (
        np.where(abs(limit - constants) <= _TOLERANCE * abs(constants), 0.0, limit - constants)
        for limit in (rows.lower, rows.upper)
    )
    return Program(
        tuple(program.names[place] for place in kept.tolist()),
        program.lower[kept],
        program.upper[kept],
        program.spins[kept],
        Products(starts_of(degrees[several]), left[np.repeat(several, degrees)]),
        costs[:width],
        float(program.offset + costs[width]),
        Constraints(matrix[:, :width].sorted_indices(), lower, upper, *rows[3:]),
    )
