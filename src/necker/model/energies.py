"""Sum a network's links and biases over states: one at a time, or many side by side."""

import numpy as np
from numpy.typing import NDArray

from necker.compiling import kernel
from necker.model.graph import Floats, Graph, Indices

# Side by side pays from this many states, and repays its compilation from this many terms in all.
_LEAST_STATES, _LEAST_TERMS = 16, 2_000_000
_WIDTH = 64


def sum_terms(graph: Graph, couplings: Floats, linear: Floats, states: NDArray[np.int8]) -> Floats:
    """The energy of each row of values, without the offset. Both ways add in the same order."""
    terms, energies = (graph.starts, graph.neighbours, couplings, linear), np.zeros(len(states))
    if len(states) < _LEAST_STATES or len(states) * graph.links < _LEAST_TERMS:
        _energies(*terms, states, energies)
        return energies
    for first in range(0, len(states), _WIDTH):
        rows = slice(first, first + _WIDTH)
        _side_by_side(*terms, states[rows].T.copy(), np.empty(_WIDTH), energies[rows])
    return energies


@kernel
def _energies(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    states: NDArray[np.int8],
    energies: Floats,
) -> None:
    for row in range(len(states)):
        total = 0.0
        for i in range(len(linear)):
            field = linear[i]
            for k in range(starts[i], starts[i + 1]):
                if neighbours[k] > i:
                    break
                field += couplings[k] * states[row, neighbours[k]]
            total += field * states[row, i]
        energies[row] = total


@kernel
def _side_by_side(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    columns: NDArray[np.int8],
    fields: Floats,
    energies: Floats,
) -> None:
    width = len(energies)
    for i in range(len(linear)):
        for row in range(width):
            fields[row] = linear[i]
        for k in range(starts[i], starts[i + 1]):
            j, coupling = neighbours[k], couplings[k]
            if j > i:
                break
            for row in range(width):
                fields[row] += coupling * columns[j, row]
        for row in range(width):
            energies[row] += fields[row] * columns[i, row]
