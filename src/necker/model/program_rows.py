"""Make, join and check the rows of a program."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Floats
from necker.model.linking import MAX_WEIGHT, check_offset
from necker.model.program import Constraints, Program
from necker.model.variables import starts_of


def hard_rows(
    matrix: csr_array, lower: Floats, upper: Floats, labels: Sequence[Hashable]
) -> Constraints:
    """Rows that must all hold."""
    count = len(lower)
    return Constraints(matrix, lower, upper, np.full(count, np.inf), np.zeros(count, bool), labels)


def stacked(program: Program, added: Sequence[Constraints]) -> Constraints:
    """A program's rows and then others, each of which may lack the program's last columns."""
    parts = [program.constraints, *added]
    matrices = [part.matrix for part in parts]
    entries = (
        np.concatenate([matrix.data for matrix in matrices], dtype=float),
        np.concatenate([matrix.indices for matrix in matrices]),
        starts_of(np.concatenate([np.diff(matrix.indptr) for matrix in matrices])),
    )
    matrix = csr_array(entries, (len(entries[2]) - 1, len(program.costs)))
    lower, upper, weights, squared = (
        np.concatenate([getattr(part, field) for part in parts])
        for field in ("lower", "upper", "weights", "squared")
    )
    labels = tuple(label for part in parts for label in part.labels)
    return Constraints(matrix, lower, upper, weights, squared, labels)


def check_numbers(program: Program) -> None:
    """Refuse a coefficient that is NaN or too large, or a limit that is NaN, by name."""
    rows, rule = program.constraints, f"it must be finite and at most {MAX_WEIGHT:g} in size"
    for column in np.flatnonzero(~(abs(program.costs) <= MAX_WEIGHT))[:1]:
        term = _column_name(program, column)
        raise ValueError(f"the coefficient of {term} is {program.costs[column]}; {rule}")
    check_offset(program.offset)
    for entry in np.flatnonzero(~(abs(rows.matrix.data) <= MAX_WEIGHT))[:1]:
        label = rows.labels[np.searchsorted(rows.matrix.indptr, entry, "right") - 1]
        term, value = _column_name(program, rows.matrix.indices[entry]), rows.matrix.data[entry]
        raise ValueError(f"the coefficient of {term} in constraint {label!r} is {value}; {rule}")
    for row in np.flatnonzero(np.isnan(rows.lower) | np.isnan(rows.upper))[:1]:
        raise ValueError(f"a limit of constraint {rows.labels[row]!r} is nan; it must be a number")


def _column_name(program: Program, column: int) -> str:
    factors, (starts, listed) = [column], program.products
    if (product := column - program.size) >= 0:
        factors = listed[starts[product] : starts[product + 1]].tolist()
    return " * ".join(repr(program.names[max(factor, ~factor)]) for factor in factors)


def with_values(program: Program, fixed: Mapping[int, int], labels: Sequence[str]) -> Program:
    """The program with a row for each position in `fixed`, which holds it at its value."""
    values, shape = np.array(list(fixed.values()), float), (len(fixed), len(program.costs))
    entries = np.ones(len(fixed)), np.array(list(fixed), np.int64), np.arange(len(fixed) + 1)
    rows = hard_rows(csr_array(entries, shape), values, values, labels)
    return replace(program, constraints=stacked(program, [rows]))
