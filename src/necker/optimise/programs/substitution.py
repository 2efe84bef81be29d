"""Replace every variable of a program by a linear form in new ones, and multiply out.

A literal is coded as 2 j for variable j and 2 j + 1 for one minus it. The code after these stands
for the number 1, so that it sorts last.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from necker.model.arrays import Bits, Floats, Integers
from necker.model.program import Products, Program
from necker.model.variables import ranks, starts_of
from necker.optimise.programs.ranges import FRACTION_ROUNDING, row_sums

# Terms of one degree: the old column that each comes from, its coefficient, and a row of literals.
Monomials = tuple[Integers, Floats, Integers]


def renaming(size: int, kept: Integers, values: Integers | None = None) -> csr_array:
    """Forms that number the `kept` variables from 0, and set the others to `values` or to 0."""
    weights = np.zeros(size) if values is None else values.astype(float)
    columns = np.full(size, len(kept))
    weights[kept], columns[kept] = 1, np.arange(len(kept))
    return csr_array((weights, columns, np.arange(size + 1)), (size, len(kept) + 1))


def substituted(program: Program, forms: csr_array, lower: Integers, upper: Integers) -> Program:
    """The program in new variables within these limits. The last column of `forms` is a constant.

    Like terms are added up. Products of two lose their negations, and unused products go.
    """
    size, rows = len(lower), program.constraints
    by_degree = defaultdict(list)
    for monomials in _multiplied_out(program, forms):
        for part in _simplified(monomials, (lower >= 0) & (upper <= 1)):
            by_degree[part[2].shape[1]].append(part)
    transfer, products = _gathered(by_degree, len(program.costs), size)
    constants, transfer = transfer[:, [0]].toarray()[:, 0], transfer[:, 1:]
    matrix = rows.matrix @ transfer
    matrix.sort_indices()
    fractional = rows.hard & (row_sums(rows.matrix, rows.matrix.data % 1) > 0)
    shift = rows.matrix @ constants
    # A row of fractions keeps the tolerance of the terms that leave it.
    margin = FRACTION_ROUNDING * fractional * (abs(rows.matrix) @ abs(constants))
    rows = rows._replace(
        matrix=matrix, lower=rows.lower - shift - margin, upper=rows.upper - shift + margin
    )
    objective = program.costs @ transfer, program.offset + float(program.costs @ constants)
    return Program(range(size), lower, upper, np.zeros(size, bool), products, *objective, rows)


def _literal_forms(forms: csr_array) -> csr_array:
    """Each form over literals; then one minus each; then that again, as one literal if possible."""
    count, one = forms.shape[0], 2 * (forms.shape[1] - 1)
    shape, codes = (count, one + 1), 2 * forms.indices.astype(np.int64)
    plain = csr_array((forms.data, codes, forms.indptr), shape, copy=True)
    plain.eliminate_zeros()
    negated = csr_array((np.ones(count), np.full(count, one), np.arange(count + 1)), shape) - plain
    lone = row_sums(plain, (plain.data == 1) & (plain.indices < one)) == 1
    lone &= np.diff(plain.indptr) == 1
    flipped = csr_array((plain.data, np.minimum(plain.indices + 1, one), plain.indptr), shape)
    compact = diags_array(1.0 * lone) @ flipped + diags_array(1.0 - lone) @ negated
    return vstack([plain, negated, compact], format="csr")


def _multiplied_out(program: Program, forms: csr_array) -> Iterator[Monomials]:
    size, table = program.size, _literal_forms(forms)
    starts = np.append(np.arange(size), size + program.products.starts)
    factors, degrees = np.append(np.arange(size), program.products.factors), np.diff(starts)
    used, lengths = program.costs != 0, np.diff(table.indptr).astype(np.int64)
    used[program.constraints.matrix.indices] = True
    for degree in np.flatnonzero(np.bincount(degrees[used])):
        columns = np.flatnonzero(used & (degrees == degree))
        listed = factors[starts[columns, None] + np.arange(degree)]
        listed = np.where(listed >= 0, listed, ~listed + size * (1 + (degree > 2)))
        counts = lengths[listed]
        totals = counts.prod(axis=1)
        source = np.repeat(np.arange(len(columns)), totals)
        entries = table.indptr[listed[source]]
        if totals.max() > 1:
            counts = counts[source]
            entries = (
                entries + ranks(totals)[:, None] // (counts.cumprod(axis=1) // counts) % counts
            )
        yield columns[source], table.data[entries].prod(axis=1), table.indices[entries]


def _simplified(monomials: Monomials, bits: Bits) -> Iterator[Monomials]:
    """Sorted, with x x = x and x (1 - x) = 0 for bits, and split by the degree that is left."""
    columns, weights, codes = monomials
    codes, one = np.sort(codes, axis=1), 2 * len(bits)
    before, after = codes[:, :-1], codes[:, 1:]
    alive = ~(after ^ 1 == before).any(axis=1)
    after[(after == before) & np.append(bits, False)[after >> 1]] = one
    codes.sort(axis=1)
    degrees = (codes < one).sum(axis=1)
    for degree in np.flatnonzero(np.bincount(degrees[alive])):
        chosen = alive & (degrees == degree)
        yield columns[chosen], weights[chosen], codes[chosen, :degree]


def _gathered(
    by_degree: dict[int, list[Monomials]], count: int, size: int
) -> tuple[csr_array, Products]:
    """The new products, and each of `count` old columns as a sum of 1 and the new columns."""
    none = np.zeros(0, np.int64)
    entries, degrees, factors, width = [(np.zeros(0), none, none)], [none], [none], 1 + size
    for degree, parts in sorted(by_degree.items()):
        columns, weights, codes = map(np.concatenate, zip(*parts, strict=True))
        if degree == 0:
            entries.append((weights, columns, np.zeros_like(columns)))
        elif degree == 1:
            variables, negated = np.divmod(codes[:, 0], 2)
            entries.append((weights * (1 - 2 * negated), columns, 1 + variables))
            entries.append((weights * negated, columns, np.zeros_like(columns)))
        else:
            order = np.lexsort(codes.T[::-1])
            codes = codes[order]
            new = np.append(True, (codes[1:] != codes[:-1]).any(axis=1))
            entries.append((weights[order], columns[order], width - 1 + new.cumsum()))
            codes = codes[new]
            degrees.append(np.full(len(codes), degree))
            factors.append(np.where(codes & 1, ~(codes >> 1), codes >> 1).ravel())
            width += len(codes)
    weights, old, new = map(np.concatenate, zip(*entries, strict=True))
    products = Products(starts_of(np.concatenate(degrees)), np.concatenate(factors))
    return csr_array((weights, (old, new)), (count, width)), products
