"""Narrow the variables' limits, by propagation and by dual fixing, and remove fixed ones."""

from dataclasses import replace

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.program import Program
from necker.optimise.programs.presolve.step import PresolveStep, removal
from necker.optimise.programs.ranges import (
    FRACTION_ROUNDING,
    are_whole,
    chosen_rows,
    column_ranges,
    row_of,
)
from necker.optimise.programs.substitution import renaming, substituted
from necker.runtime.jit import lean_kernel

_MOST_PASSES = 20


class ContradictionError(Exception):
    """No state meets all the rows. The argument is the label of the row at which that showed."""


def propagated(program: Program) -> Program:
    """With the limits that the hard rows imply, one row at a time."""
    rows = chosen_rows(program.constraints, program.constraints.hard)
    matrix, (least, most) = rows.matrix, column_ranges(program)
    margins = (
        FRACTION_ROUNDING
        * ~are_whole(matrix, least, most)
        * (abs(matrix) @ np.maximum(-least, most))
    )
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
    row = _propagate(*arrays, rows.lower - margins, rows.upper + margins, least, most)
    if row >= 0:
        raise ContradictionError(rows.labels[row])
    lower, upper = (end[: program.size].astype(np.int64) for end in (least, most))
    return replace(program, lower=lower, upper=upper)


def dual_fixed(program: Program) -> Program:
    """Variables outside all products go to a limit, if neither their cost nor any row objects."""
    rows, size, factors = program.constraints, program.size, program.products.factors
    matrix, owners = rows.matrix, row_of(rows.matrix)
    floored, capped = (rows.lower > -np.inf)[owners], (rows.upper < np.inf)[owners]
    falls, rises = program.costs >= 0, program.costs <= 0
    falls[matrix.indices[np.where(matrix.data > 0, floored, capped)]] = False
    rises[matrix.indices[np.where(matrix.data > 0, capped, floored)]] = False
    multiplied = np.maximum(factors, ~factors)
    falls[multiplied] = rises[multiplied] = False
    upper = np.where(falls[:size], program.lower, program.upper)
    return replace(program, lower=np.where(rises[:size], upper, program.lower), upper=upper)


def without_fixed(program: Program) -> tuple[Program, PresolveStep]:
    """Over the variables that have more than one value."""
    values = program.lower
    fixed = values == program.upper
    kept = np.flatnonzero(~fixed)

    def complete(states: Integers) -> None:
        states[:, fixed] = values[fixed]

    forms = renaming(program.size, kept, values)
    rest = substituted(program, forms, values[kept], program.upper[kept])
    return rest, removal(program.size, kept, complete)


@lean_kernel
def _propagate(
    starts: Integers,
    columns: Integers,
    weights: Floats,
    lower: Floats,
    upper: Floats,
    least: Floats,
    most: Floats,
) -> int:
    """Narrow `least` and `most`, in passes that go to and fro. Return a row that fails, or -1."""
    for turn in range(_MOST_PASSES):
        changed = False
        for place in range(len(lower)):
            row = len(lower) - 1 - place if turn % 2 else place
            bottom = top = 0.0
            for k in range(starts[row], starts[row + 1]):
                one, other = weights[k] * least[columns[k]], weights[k] * most[columns[k]]
                bottom += min(one, other)
                top += max(one, other)
            rise, fall = upper[row] - bottom, top - lower[row]
            if rise < 0 or fall < 0 or lower[row] > upper[row]:
                return row
            for k in range(starts[row], starts[row + 1]):
                j, weight = columns[k], weights[k]
                above, below = (rise, fall) if weight > 0 else (fall, rise)
                highest = min(most[j], least[j] + np.floor(above / abs(weight)))
                lowest = max(least[j], most[j] - np.floor(below / abs(weight)))
                if lowest > highest:
                    return row
                changed |= lowest > least[j] or highest < most[j]
                least[j], most[j] = lowest, highest
        if not changed:
            break
    return -1
