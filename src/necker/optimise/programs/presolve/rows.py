"""Reductions of rows: common factors, sides that cannot bind, duplicates, and soft squares."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from necker.model.arrays import Bits, Floats
from necker.model.program import Constraints, Products, Program
from necker.optimise.programs.ranges import (
    EXACT,
    FRACTION_ROUNDING,
    activity_ranges,
    are_linear,
    are_whole,
    chosen_rows,
    column_ranges,
    row_of,
    row_sums,
)
from necker.optimise.programs.substitution import renaming, substituted

# The terms that may be added by multiplying out squares of sums.
MOST_FILL = 2_000_000
_LAST_DIGIT = 1e-15
# Rows of up to six decimal places are made whole, if their sums then stay so far below this that
# the tolerance for fractions admits no other state.
_DECIMALS, _MOST_SUM = 1e6, 0.1 / FRACTION_ROUNDING


def tidied(program: Program) -> Program:
    """Each hard row once, in lowest terms and led by a positive one; no row that always holds."""
    ranges = column_ranges(program)
    rows = _without_decimals(program.constraints, np.maximum(-ranges[0], ranges[1]))
    rows = _in_lowest_terms(rows, are_whole(rows.matrix, *ranges))
    least, most = activity_ranges(rows.matrix, *ranges)
    rows = rows._replace(
        lower=np.where(rows.lower <= least, -np.inf, rows.lower),
        upper=np.where(rows.upper >= most, np.inf, rows.upper),
    )
    binding = ((rows.lower > -np.inf) | (rows.upper < np.inf)) & (rows.weights != 0)
    constant = binding & ~rows.hard & (np.diff(rows.matrix.indptr) == 0)
    excess = np.maximum(rows.lower, -rows.upper)[constant]
    offset = program.offset + float(excess ** (1 + rows.squared[constant]) @ rows.weights[constant])
    rows = _without_duplicates(chosen_rows(rows, binding & ~constant))
    return replace(program, offset=offset, constraints=rows)


def _without_decimals(rows: Constraints, reach: Floats) -> Constraints:
    """`reach` is each column's greatest size."""
    matrix = rows.matrix
    chosen = rows.hard & (row_sums(matrix, matrix.data != np.rint(matrix.data)) > 0)
    if not chosen.any():
        return rows
    owners, scaled = row_of(matrix), _DECIMALS * matrix.data
    numbers = np.rint(scaled)
    odd = (abs(scaled - numbers) > _LAST_DIGIT * abs(scaled)) | (abs(scaled) > EXACT)
    chosen &= row_sums(matrix, odd) == 0
    divisors = _divisors(matrix, np.where(chosen[owners], numbers, 1))
    chosen &= abs(matrix) @ reach * _DECIMALS / divisors < _MOST_SUM
    data = np.where(chosen[owners], numbers / divisors[owners], matrix.data)
    limits = np.where(chosen, _DECIMALS / divisors, 1) * np.array([rows.lower, rows.upper])
    margins = chosen * FRACTION_ROUNDING * np.clip(abs(limits), 1, _MOST_SUM)
    return rows._replace(
        matrix=csr_array((data, matrix.indices, matrix.indptr), matrix.shape),
        lower=limits[0] - margins[0],
        upper=limits[1] + margins[1],
    )


def _divisors(matrix: csr_array, numbers: Floats) -> Floats:
    """The greatest common divisor of each row's `numbers`, or 1 if it is empty."""
    filled, divisors = np.diff(matrix.indptr) > 0, np.ones(matrix.shape[0])
    divisors[filled] = np.gcd.reduceat(abs(numbers).astype(np.int64), matrix.indptr[:-1][filled])
    return divisors


def _in_lowest_terms(rows: Constraints, whole: Bits) -> Constraints:
    matrix, rounded = rows.matrix, whole & rows.hard
    owners, filled = row_of(matrix), np.diff(matrix.indptr) > 0
    divisors = _divisors(matrix, np.where(rounded[owners], matrix.data, 1))
    divisors[filled] *= np.sign(matrix.data[matrix.indptr[:-1][filled]])
    lower = np.where(divisors > 0, rows.lower, rows.upper) / divisors
    upper = np.where(divisors > 0, rows.upper, rows.lower) / divisors
    return rows._replace(
        matrix=csr_array(
            (matrix.data / divisors[owners], matrix.indices, matrix.indptr), matrix.shape
        ),
        lower=np.where(rounded, np.ceil(lower * (1 - _LAST_DIGIT * np.sign(lower))), lower),
        upper=np.where(rounded, np.floor(upper * (1 + _LAST_DIGIT * np.sign(upper))), upper),
    )


def _without_duplicates(rows: Constraints) -> Constraints:
    hard = np.flatnonzero(rows.hard)
    keys = (rows.matrix @ np.random.default_rng(0).random(rows.matrix.shape[1]))[hard]
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) == len(hard):
        return rows
    twins = hard[firsts[kinds]]
    copies, twins = hard[hard != twins], twins[hard != twins]
    same = np.diff((rows.matrix[copies] - rows.matrix[twins]).indptr) == 0
    copies, twins = copies[same], twins[same]
    lower, upper, kept = rows.lower.copy(), rows.upper.copy(), np.ones(len(rows.lower), bool)
    np.maximum.at(lower, twins, rows.lower[copies])
    np.minimum.at(upper, twins, rows.upper[copies])
    kept[copies] = False
    return chosen_rows(rows._replace(lower=lower, upper=upper), kept)


def with_squares_as_terms(program: Program) -> Program:
    """Soft linear equalities with a squared price, multiplied out as far as `MOST_FILL` allows."""
    rows, size = program.constraints, program.size
    chosen = ~rows.hard & rows.squared & (rows.lower == rows.upper) & are_linear(program)
    chosen &= np.cumsum(chosen * np.diff(rows.matrix.indptr) ** 2.0) <= MOST_FILL
    if not (count := int(chosen.sum())):
        return program
    squares, rows = chosen_rows(rows, chosen), chosen_rows(rows, ~chosen)
    # Each row's excess is a new variable, whose square is a new product.
    matrix, blank = rows.matrix, csr_array((len(rows.lower), count))
    starts, factors = program.products
    extended = replace(
        program,
        lower=np.pad(program.lower, (0, count)),
        products=Products(
            np.append(starts, starts[-1] + 2 + 2 * np.arange(count)),
            np.append(factors, np.repeat(size + np.arange(count), 2)),
        ),
        costs=np.append(np.insert(program.costs, size, np.zeros(count)), squares.weights),
        constraints=rows._replace(
            matrix=hstack([matrix[:, :size], blank, matrix[:, size:], blank], format="csr")
        ),
    )
    excesses = hstack([squares.matrix[:, :size], csr_array(-squares.lower[:, None])])
    forms = vstack([renaming(size, np.arange(size)), excesses], format="csr")
    return substituted(extended, forms, program.lower, program.upper)
