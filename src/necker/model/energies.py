"""Sum a network's links and biases over states: one at a time, or many side by side."""

import numpy as np
from numpy.typing import NDArray

from necker.compiling import lean_kernel
from necker.model.graph import Floats, Graph, Indices

Values = NDArray[np.int8]

# Side by side pays from this many states, and repays its compilation from this many terms in all.
_LEAST_STATES, _LEAST_TERMS = 16, 2_000_000
# States stand side by side in this many bytes, but at least and at most this many of them.
_BYTES, _NARROWEST, _WIDEST = 2**19, 64, 256


def sum_terms(
    graph: Graph, couplings: Floats, linear: Floats, off: int, offset: float, states: Values
) -> Floats | None:
    """The energy of each row, or None if a value is neither `off` nor 1.

    Both ways add in the same order, so a state has one energy in any company.
    """
    terms, energies = (graph.starts, graph.neighbours, couplings, linear), np.zeros(len(states))
    if len(states) < _LEAST_STATES or len(states) * graph.links < _LEAST_TERMS:
        return energies if _energies(*terms, off, offset, states, energies) else None
    width = min(max(_BYTES // graph.size // _NARROWEST, 1) * _NARROWEST, _WIDEST)
    for first in range(0, len(states), width):
        rows = slice(first, first + width)
        if not _side_by_side(*terms, off, states[rows].T.copy(), np.empty(width), energies[rows]):
            return None
    return energies + offset


def sum_fields(graph: Graph, couplings: Floats, linear: Floats, states: Values) -> Floats:
    """For each row and unit, the energy that goes with a value of 1 more."""
    fields = np.empty(states.shape)
    _fields(graph.starts, graph.neighbours, couplings, linear, states, fields)
    return fields


@lean_kernel
def _energies(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: int,
    offset: float,
    states: Values,
    energies: Floats,
) -> bool:
    legal = True
    for row in range(len(states)):
        total = 0.0
        for i in range(len(linear)):
            value, field = states[row, i], linear[i]
            legal &= (value == 1) | (value == off)
            if value:
                for k in range(starts[i], starts[i + 1]):
                    if neighbours[k] > i:
                        break
                    field += couplings[k] * states[row, neighbours[k]]
                total += field * value
        energies[row] = total + offset
    return legal


@lean_kernel
def _side_by_side(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: int,
    columns: Values,
    fields: Floats,
    energies: Floats,
) -> bool:
    rows, illegal = range(np.uint64(len(energies))), 0
    for i in range(len(linear)):
        for row in rows:
            fields[row] = linear[i]
        k, end = np.int64(starts[i]), np.int64(starts[i + 1])
        # Four links at a time, which saves loading and storing the fields.
        while k + 3 < end and neighbours[k + 3] < i:
            a, b, c, d = couplings[k], couplings[k + 1], couplings[k + 2], couplings[k + 3]
            p, q, r, s = neighbours[k], neighbours[k + 1], neighbours[k + 2], neighbours[k + 3]
            for row in rows:
                field = fields[row] + a * columns[p, row] + b * columns[q, row]
                fields[row] = field + c * columns[r, row] + d * columns[s, row]
            k += 4
        while k < end and neighbours[k] < i:
            a, p = couplings[k], neighbours[k]
            for row in rows:
                fields[row] += a * columns[p, row]
            k += 1
        for row in rows:
            energies[row] += fields[row] * columns[i, row]
            illegal += (columns[i, row] != 1) & (columns[i, row] != off)
    return not illegal


@lean_kernel
def _fields(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    states: Values,
    fields: Floats,
) -> None:
    for row in range(len(states)):
        for i in range(len(linear)):
            field = linear[i]
            for k in range(starts[i], starts[i + 1]):
                field += couplings[k] * states[row, neighbours[k]]
            fields[row, i] = field
