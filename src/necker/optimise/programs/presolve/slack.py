"""Substitute out slack: variables that lie in one equality, and only take up what it leaves over.

A row's slack may be several variables, if their costs are in proportion to their coefficients and
their sum takes every whole value in its range. The row then holds the other terms within a range.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Bits, Floats, Integers
from necker.model.program import Program
from necker.model.variables import ranks
from necker.optimise.programs.presolve.rows import MOST_FILL
from necker.optimise.programs.presolve.step import PresolveStep, removal
from necker.optimise.programs.ranges import (
    are_bits,
    are_linear,
    are_whole,
    column_ranges,
    row_of,
    row_sums,
)
from necker.optimise.programs.substitution import renaming, substituted

_MOST_GROWTH = 1000


def without_slack(program: Program, every_state: bool) -> tuple[Program, PresolveStep] | None:
    """For tidied rows. With `every_state`, slack must make each of its sums in only one way."""
    size, rows = program.size, program.constraints
    entries = _slack_entries(program, every_state)
    if not len(entries):
        return None
    slack, weights = rows.matrix.indices[entries], rows.matrix.data[entries]
    homes, firsts, counts = np.unique(
        row_of(rows.matrix)[entries], return_index=True, return_counts=True
    )
    owners, turns = np.repeat(np.arange(len(homes)), counts), ranks(counts)
    kept, spans = np.delete(np.arange(size), slack), (program.upper - program.lower)[slack]
    # The values at which each variable adds least to its row.
    rests = np.where(weights > 0, program.lower[slack], program.upper[slack])
    sums, sides, equalities = (
        np.bincount(owners, weights * rests),
        rows.upper[homes],
        rows.matrix[homes],
    )
    lower, upper = rows.lower.copy(), rows.upper.copy()
    upper[homes] = sides - sums
    lower[homes] = upper[homes] - np.bincount(owners, abs(weights) * spans)
    matrix = rows.matrix.copy()
    matrix.data[entries] = 0
    matrix.eliminate_zeros()
    # Taking a multiple of each equality from the objective leaves its slack no linear cost.
    prices = (program.costs[slack] / weights)[firsts]
    costs = program.costs - prices @ equalities
    costs[slack] = 0
    rest = replace(
        program,
        costs=costs,
        offset=program.offset + float(prices @ sides),
        constraints=rows._replace(matrix=matrix, lower=lower, upper=upper),
    )
    others, lone = matrix[homes], np.flatnonzero(_in_products(program)[slack])
    placed = csr_array((1 / weights[lone], (slack[lone], owners[lone])), (size, len(homes)))
    forms = renaming(size, kept)
    constants = np.full(len(homes), len(kept)), np.arange(len(homes) + 1)
    solved = csr_array((sides, *constants), (len(homes), len(kept) + 1)) - others[:, :size] @ forms
    linear = others.indices.max(initial=0) < size
    others = others[:, :size] if linear else others

    def complete(states: Integers) -> None:
        columns = states if linear else program.columns(states)
        left = np.maximum(upper[homes] - (others @ columns.T).T, 0)
        for turn in range(counts.max() - 1, -1, -1):
            now = np.flatnonzero(turns == turn)
            steps = np.minimum(left[:, owners[now]] // abs(weights[now]), spans[now])
            left[:, owners[now]] -= steps * abs(weights[now])
            states[:, slack[now]] = rests[now] + np.sign(weights[now]) * steps

    core = substituted(rest, forms + placed @ solved, program.lower[kept], program.upper[kept])
    return core, removal(size, kept, complete)


def _slack_entries(program: Program, every_state: bool) -> Integers:
    """The entries of each row's widest slack, by row and then from the least coefficient up."""
    matrix = program.constraints.matrix
    entries = np.flatnonzero(_may_be_slack(program))
    if not len(entries):
        return entries
    homes, columns, weights = row_of(matrix)[entries], matrix.indices[entries], matrix.data[entries]
    # A variable that is in a product must be the whole of its slack.
    keys = np.array(
        [program.costs[columns] / weights, (1 + columns) * _in_products(program)[columns], homes]
    )
    order = np.lexsort([abs(weights), *keys])
    entries, homes, columns, sizes = (
        entries[order],
        homes[order],
        columns[order],
        abs(weights[order]),
    )
    begins = np.append(True, np.diff(keys[:, order]).any(axis=0))
    sets, reaches = begins.cumsum() - 1, sizes * (program.upper - program.lower)[columns]
    before = _running_sums(reaches.astype(np.int64), begins) - reaches
    holes = sizes != before + 1 if every_state else sizes > before + 1
    usable = _running_sums(holes, begins) == 0
    ranked = np.lexsort((-np.bincount(sets, reaches * usable), homes[begins]))
    widest = ranked[np.unique(homes[begins][ranked], return_index=True)[1]]
    return entries[usable & np.isin(sets, widest)]


def _may_be_slack(program: Program) -> Bits:
    """For each entry of the matrix."""
    rows, size, products = program.constraints, program.size, program.products
    matrix, owners, bits = rows.matrix, row_of(rows.matrix), are_bits(program)
    uses = np.bincount(matrix.indices, minlength=len(program.costs))
    equal = rows.hard & (rows.lower == rows.upper)
    columns = np.minimum(matrix.indices, size - 1)
    lone = equal[owners] & (uses[matrix.indices] == 1) & (matrix.indices < size)
    if not lone.any():
        return lone
    lone &= are_whole(matrix, *column_ranges(program))[owners]
    # A count of bits with costs is searched better as it stands.
    counting = row_sums(matrix, (abs(matrix.data) != 1) | ~bits[columns]) == 0
    # A slack's price joins the costs times each coefficient, which must not swamp fractions.
    swamping = row_sums(matrix, abs(matrix.data) > _MOST_GROWTH) > 0
    swamping &= (program.costs % 1).any()
    lone &= ~(counting | swamping)[owners] | (program.costs[columns] == 0)
    # An integer may be in the objective's products of two, if few terms come of that.
    factors = np.maximum(products.factors, ~products.factors)
    barred = bits.copy()
    barred[factors[np.repeat((uses[size:] > 0) | (products.degrees > 2), products.degrees)]] = True
    multiplied = lone & _in_products(program)[columns]
    lengths = np.diff(matrix.indptr)[owners].astype(float)
    fill = multiplied * np.bincount(factors, minlength=size)[columns] * lengths**2
    cheap = ~barred[columns] & are_linear(program)[owners] & (fill.cumsum() <= MOST_FILL)
    return lone & (cheap | ~multiplied)


def _in_products(program: Program) -> Bits:
    factors = program.products.factors
    return np.bincount(np.maximum(factors, ~factors), minlength=program.size) > 0


def _running_sums(values: Integers | Bits, begins: Bits) -> Floats:
    """Sums that start anew wherever a set begins."""
    sums = values.cumsum()
    return sums - (sums - values)[begins][begins.cumsum() - 1]
