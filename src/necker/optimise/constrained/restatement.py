"""A network with stated rows added to its own, as a program."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.model.program import Products, Program
from necker.model.program_builder import ProgramBuilder
from necker.model.program_network import ProgramNetwork, program_of
from necker.model.program_rows import hard_rows, stacked
from necker.model.variables import starts_of
from necker.optimise.constrained.stated import StatedMatrix, StatedRow


class _Rows(NamedTuple):
    """Rows laid end to end. Making a sparse matrix of each would take longer than all else."""

    weights: ArrayLike
    units: ArrayLike
    lengths: ArrayLike
    lower: ArrayLike
    upper: ArrayLike
    labels: list[str]


def with_rows(network: Network, entries: Sequence[StatedRow | StatedMatrix]) -> ProgramNetwork:
    """Rows are labelled by their place in `constraints`, and in a matrix if it has several."""
    program = program_of(network)
    parts = [_linear_part(program, place, entry) for place, entry in enumerate(entries)]
    weights, units, lengths, lower, upper = map(np.concatenate, list(zip(*parts, strict=True))[:5])
    matrix = csr_array((weights, units, starts_of(lengths)), (len(lengths), program.size))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    stated = hard_rows(matrix, lower, upper, [label for part in parts for label in part.labels])
    firsts = len(program.constraints.lower) + starts_of(np.array([len(x.labels) for x in parts]))
    program = replace(program, constraints=stacked(program, [stated]))
    if any(isinstance(entry, StatedRow) and entry.products for entry in entries):
        program = _with_products(program, dict(zip(firsts[:-1].tolist(), entries, strict=True)))
    restated, rows = ProgramNetwork.restating(network, program), program.constraints
    empty = (rows.lower > rows.upper) | (rows.lower == np.inf) | (rows.upper == -np.inf)
    for row in np.flatnonzero(empty & rows.hard)[:1]:
        raise ImpossibleError(
            f"constraint {rows.labels[row]!r} is impossible: no number lies from "
            f"{rows.lower[row]:g} to {rows.upper[row]:g}"
        )
    return restated


def _linear_part(program: Program, place: int, entry: StatedRow | StatedMatrix) -> _Rows:
    label = f"constraints[{place}]"
    if isinstance(entry, StatedMatrix):
        matrix, count = csr_array(entry.matrix, dtype=float), len(entry.lower)
        labels = [f"{label}, row {row}" for row in range(count)] if count != 1 else [label]
        lengths = np.diff(matrix.indptr)
        return _Rows(matrix.data, matrix.indices, lengths, entry.lower, entry.upper, labels)
    units, weights, shift = entry.units, entry.weights, 0.0
    if weights is None:
        spins = program.spins[units]
        for unit in units[~spins & ((program.lower[units] < 0) | (program.upper[units] > 1))][:1]:
            raise ValueError(
                f"constraint {place} counts {program.names[unit]!r}, an integer, which is neither "
                "on nor off; for a sum of values, give a dict from names to weights"
            )
        # A spin s is on to the extent (s + 1) / 2.
        weights, shift = np.where(spins, 0.5, 1.0), spins.sum() / 2
    return _Rows(
        weights, units, [len(units)], [entry.lower - shift], [entry.upper - shift], [label]
    )


def _with_products(program: Program, entries: dict[int, StatedRow | StatedMatrix]) -> Program:
    """Add each entry's products, as new columns, to the row with its number."""
    rows, size, width = program.constraints, program.size, len(program.costs)
    builder = ProgramBuilder()
    builder.places = {place: place for place in range(size)}
    ends = zip(program.lower.tolist(), program.upper.tolist(), strict=True)
    builder.bounds = dict(enumerate(ends))
    builder.spins = set(np.flatnonzero(program.spins).tolist())
    for row, limits in enumerate(zip(rows.lower.tolist(), rows.upper.tolist(), strict=True)):
        builder.require(getattr(entries.get(row), "products", ()), *limits, row)
    built = builder.build()
    (starts, factors), (added, lower, upper) = built.products, built.constraints[:3]
    shape = len(rows.lower), width + len(starts) - 1
    columns = added.indices + (width - size) * (added.indices >= size)
    matrix = csr_array((added.data, columns, added.indptr), shape)
    matrix += csr_array((rows.matrix.data, rows.matrix.indices, rows.matrix.indptr), shape)
    own = program.products
    return replace(
        program,
        products=Products(
            np.append(own.starts, own.starts[-1] + starts[1:]), np.append(own.factors, factors)
        ),
        costs=np.append(program.costs, np.zeros(len(starts) - 1)),
        constraints=rows._replace(matrix=matrix, lower=lower, upper=upper),
    )
