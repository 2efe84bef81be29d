"""The energies and local fields of states, from a network's links and biases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph
from necker.runtime.jit import lean_inlined, lean_kernel

Values = NDArray[np.int8]

# Vectorising across states pays from this many states, and from this many terms in all.
_LEAST_STATES, _LEAST_TERMS = 16, 2_000_000
# A batch of states fills this many bytes, but holds at least and at most this many states.
_BYTES, _NARROWEST, _WIDEST = 2**19, 64, 256
# Unsigned indices need no check for a negative one.
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


def sum_terms(
    graph: Graph, couplings: Floats, linear: Floats, off: int, offset: float, states: Values
) -> Floats | None:
    """The energy of each row, or None if a value is neither `off` nor 1.

    Both kernels add in the same order, so a state's energy does not depend on the other rows.
    """
    terms, energies = (graph.starts, graph.neighbours, couplings, linear), np.zeros(len(states))
    if len(states) < _LEAST_STATES or len(states) * graph.links < _LEAST_TERMS:
        return energies if _energies(*terms, off, offset, states, energies) else None
    width = min(max(_BYTES // graph.size // _NARROWEST, 1) * _NARROWEST, _WIDEST)
    for first in range(0, len(states), width):
        rows = slice(first, first + width)
        if not _energies_across_states(
            *terms, off, states[rows].T.copy(), np.empty(width), energies[rows]
        ):
            return None
    return energies + offset


def sum_fields(graph: Graph, couplings: Floats, linear: Floats, states: Values) -> Floats:
    """For each row and unit, the local field: the derivative of the energy by the unit's value."""
    fields = np.empty(states.shape)
    _fields(graph.starts, graph.neighbours, couplings, linear, states, fields)
    return fields


@lean_inlined
def _four(array: NDArray, k: Any) -> tuple:
    """Links are added four at a time, so that each sum need not wait for the last."""
    return array[k], array[k + _ONE], array[k + _TWO], array[k + _THREE]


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
                k, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
                while k + _THREE < end and neighbours[k + _THREE] < i:
                    (a, b, c, d), (p, q, r, s) = _four(couplings, k), _four(neighbours, k)
                    near = a * states[row, p] + b * states[row, q]
                    field += near + (c * states[row, r] + d * states[row, s])
                    k += _FOUR
                while k < end and neighbours[k] < i:
                    field += couplings[k] * states[row, neighbours[k]]
                    k += _ONE
                total += field * value
        energies[row] = total + offset
    return legal


@lean_kernel
def _energies_across_states(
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
        k, end = np.uint64(starts[i]), np.uint64(starts[i + 1])
        while k + _THREE < end and neighbours[k + _THREE] < i:
            (a, b, c, d), (p, q, r, s) = _four(couplings, k), _four(neighbours, k)
            for row in rows:
                near = a * columns[p, row] + b * columns[q, row]
                fields[row] += near + (c * columns[r, row] + d * columns[s, row])
            k += _FOUR
        while k < end and neighbours[k] < i:
            a, p = couplings[k], neighbours[k]
            for row in rows:
                fields[row] += a * columns[p, row]
            k += _ONE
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
