"""Interval arithmetic on a program's columns, rows and objective."""

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Bits, Floats, Integers
from necker.model.program import Constraints, Program

# Sums of whole numbers below this are exact, and no row's tolerance reaches 1.
EXACT = 1e14
# The share of its terms by which `Program.violations` lets a row of fractions be out.
FRACTION_ROUNDING = 1e-9


def column_ranges(program: Program) -> tuple[Floats, Floats]:
    """Limits on the value of each column."""
    lower, upper = program.lower.astype(float), program.upper.astype(float)
    starts, factors = program.products
    if not len(factors) or are_bits(program).all():
        count = len(starts) - 1
        return np.append(lower, np.zeros(count)), np.append(upper, np.ones(count))
    # A negated factor counts from the end.
    least, most = np.append(lower, 1 - upper[::-1]), np.append(upper, 1 - lower[::-1])
    top = np.multiply.reduceat(np.maximum(-least, most)[factors], starts[:-1])
    signed = np.logical_or.reduceat(least[factors] < 0, starts[:-1])
    bottom = np.where(signed, -top, np.multiply.reduceat(least[factors], starts[:-1]))
    return np.append(lower, bottom), np.append(upper, top)


def are_bits(program: Program) -> Bits:
    """Whether each variable has no values but 0 and 1."""
    return (program.lower >= 0) & (program.upper <= 1)


def row_of(matrix: csr_array) -> Integers:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def row_sums(matrix: csr_array, values: Floats | Bits) -> Floats:
    """Each row's sum of `values`, which has a number for each entry."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape) @ np.ones(
        matrix.shape[1]
    )


def activity_ranges(matrix: csr_array, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Limits on each row's sum, from those of the columns."""
    ends = matrix.data * least[matrix.indices], matrix.data * most[matrix.indices]
    return row_sums(matrix, np.minimum(*ends)), row_sums(matrix, np.maximum(*ends))


def are_whole(matrix: csr_array, least: Floats, most: Floats) -> Bits:
    """Whether each row's sum is always a whole number that is computed exactly."""
    fractional = row_sums(matrix, matrix.data != np.rint(matrix.data)) > 0
    return ~fractional & (abs(matrix) @ np.maximum(-least, most) < EXACT)


def are_linear(program: Program) -> Bits:
    """Whether each row is free of products."""
    matrix = program.constraints.matrix
    return row_sums(matrix, matrix.indices >= program.size) == 0


def chosen_rows(rows: Constraints, chosen: Bits) -> Constraints:
    """Some of the rows, whose labels must be an array."""
    if chosen.all():
        return rows
    return Constraints._make(part[chosen] for part in rows)  # type: ignore[call-overload]


def has_whole_energies(program: Program) -> bool:
    """Whether every energy is the offset plus a whole number."""
    rows = program.constraints
    soft = np.flatnonzero(~rows.hard)
    parts = program.costs, rows.weights[soft], rows.lower[soft], rows.upper[soft]
    return all((part == np.rint(part)).all() for part in (*parts, rows.matrix[soft].data))


def least_objective(program: Program) -> float:
    """A bound on the energy: each term at its own least value."""
    least, most = column_ranges(program)
    return program.offset + float(np.minimum(program.costs * least, program.costs * most).sum())
