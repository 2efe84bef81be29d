"""Undo the linearisation of Fortet (1960): y <= x, y <= z and x + z - y <= 1 say that y = x z."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Integers
from necker.model.program import Products, Program
from necker.optimise.programs.presolve.step import PresolveStep, removal
from necker.optimise.programs.ranges import are_bits, chosen_rows
from necker.optimise.programs.substitution import renaming, substituted


def with_products_restored(program: Program) -> tuple[Program, PresolveStep] | None:
    """Without each such y that is otherwise only a term of the objective."""
    rows, size, (starts, factors) = program.constraints, program.size, program.products
    triples, (y, x, z) = _rows_like(program, [-1, 1, 1], 1)
    if not len(triples):
        return None
    pairs, (above, below) = _rows_like(program, [-1, 1], 0)
    capped = csr_array((1 + pairs, (below, above)), (size, size))
    first, second = capped[y, x] - 1, capped[y, z] - 1
    uses = np.bincount(np.append(rows.matrix.indices, np.maximum(factors, ~factors)))
    chosen = (first >= 0) & (second >= 0) & (uses[y] == 3)
    chosen &= ~np.isin(x, y[chosen]) & ~np.isin(z, y[chosen])
    if not chosen.any():
        return None
    y, x, z = y[chosen], x[chosen], z[chosen]
    others = np.ones(len(rows.lower), bool)
    others[np.array([triples, first, second])[:, chosen]] = False
    rows, costs = chosen_rows(rows, others), np.append(program.costs, program.costs[y])
    entries = rows.matrix.data, rows.matrix.indices, rows.matrix.indptr
    rows = rows._replace(matrix=csr_array(entries, (len(rows.lower), len(costs))))
    starts = np.append(starts, starts[-1] + 2 + 2 * np.arange(len(y)))
    products = Products(starts, np.append(factors, np.column_stack([x, z])))
    rest = replace(program, products=products, costs=costs, constraints=rows)
    kept = np.delete(np.arange(size), y)

    def complete(states: Integers) -> None:
        states[:, y] = states[:, x] * states[:, z]

    core = substituted(rest, renaming(size, kept), program.lower[kept], program.upper[kept])
    return core, removal(size, kept, complete)


def _rows_like(program: Program, pattern: list[int], most: int) -> tuple[Integers, Integers]:
    """The hard rows that say `pattern @ bits <= most`, and their bits in the pattern's order."""
    rows, matrix = program.constraints, program.constraints.matrix
    one_sided = np.isinf(rows.lower) | np.isinf(rows.upper)
    places = np.flatnonzero(rows.hard & one_sided & (np.diff(matrix.indptr) == len(pattern)))
    entries = matrix.indptr[places, None] + np.arange(len(pattern))
    signs = np.where(np.isinf(rows.lower[places]), 1, -1)[:, None]
    entries = np.take_along_axis(entries, np.argsort(signs * matrix.data[entries], axis=1), axis=1)
    columns = matrix.indices[entries]
    bits = np.append(are_bits(program), False)[np.minimum(columns, program.size)]
    alike = ((signs * matrix.data[entries] == pattern) & bits).all(axis=1)
    alike &= np.minimum(rows.upper, -rows.lower)[places] == most
    return places[alike], columns[alike].T
