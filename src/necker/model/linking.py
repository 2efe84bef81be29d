"""Make a network's links from lists of terms or from a full matrix, and refuse unusable numbers."""

from typing import NamedTuple

import numpy as np

from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph, check_size, kernel_form, link_up
from necker.model.terms import Square, Terms
from necker.runtime.jit import lean_kernel

# Squares of sums of weights must stay finite.
MAX_WEIGHT = 1e140
_RULE = f"it must be finite and at most {MAX_WEIGHT:g} in size"


class Linked(NamedTuple):
    """A graph, the weights aligned with it, and the sum of each unit's terms with itself."""

    graph: Graph
    couplings: Floats
    diagonal: Floats


def check_offset(offset: float) -> None:
    """Refuse an offset that is not a usable number."""
    if not abs(offset) <= MAX_WEIGHT:
        raise ValueError(f"the offset is {offset}; {_RULE}")


def checked(terms: Terms) -> tuple[Terms, Floats]:
    """These terms in the types that kernels take, and their diagonal, if all are usable."""
    size = len(terms.linear)
    check_size(size, len(terms.values))
    if len(terms.names) != size or not len(terms.first) == len(terms.second) == len(terms.values):
        raise ValueError("terms need a name for each unit and two ends for each value")
    first, second = kernel_form(terms.first, np.uint32), kernel_form(terms.second, np.uint32)
    linear, values = np.array(terms.linear, np.float64), kernel_form(terms.values, np.float64)
    diagonal = np.zeros(size)
    # An index of more than 32 bits could pass for a small one once it is cut down.
    wide = (ends for ends in (terms.first, terms.second) if len(ends) and ends.itemsize > 4)
    if any(int(np.bitwise_or.reduce(ends)) >> 32 for ends in wide):
        raise ValueError(f"a link leads outside the units 0 to {size - 1}")
    if not _gather_diagonal(first, second, values, linear, diagonal):
        if max(first.max(initial=0), second.max(initial=0)) >= size:
            raise ValueError(f"a link leads outside the units 0 to {size - 1}")
        for i in np.flatnonzero(~(abs(linear) <= MAX_WEIGHT))[:1]:
            raise ValueError(f"the bias of unit {terms.names[i]!r} is {linear[i]}; {_RULE}")
        k = (abs(values) <= MAX_WEIGHT).argmin()
        pair = terms.names[first[k]], terms.names[second[k]]
        raise ValueError(f"the weight at {pair!r} is {values[k]}; {_RULE}")
    return Terms(linear, first, second, values, terms.names), diagonal


def link(terms: Terms | Square) -> Linked:
    """The links of these terms. Entries for one pair add up, in either direction."""
    if isinstance(terms, Square):
        if linked := _link_square(terms):
            return linked
        terms = terms.listed()  # which can name the fault
    terms, diagonal = checked(terms)
    return Linked(*link_up(len(diagonal), terms.first, terms.second, terms.values), diagonal)


def _link_square(square: Square) -> Linked | None:
    matrix, size = kernel_form(square.matrix, np.float64), len(square.matrix)
    room = size**2 if size < 100 else min(2 * int(np.count_nonzero(matrix != 0)), size**2)
    check_size(size, room // 2)
    starts, neighbours = np.zeros(size + 1, np.uint32), np.empty(room + 1, np.uint32)
    couplings = np.empty(room + 1)
    if not _symmetric_rows(matrix, square.factor, square.linear, starts, neighbours, couplings):
        return None
    count = starts[-1]
    graph = Graph(starts, neighbours[:count])
    return Linked(graph, couplings[:count], square.factor * matrix.diagonal())


@lean_kernel
def _gather_diagonal(
    first: Indices, second: Indices, values: Floats, linear: Floats, diagonal: Floats
) -> bool:
    usable = True
    for bias in linear:
        usable &= abs(bias) <= MAX_WEIGHT
    for k in range(len(values)):
        if max(first[k], second[k]) >= len(linear):
            return False
        usable &= abs(values[k]) <= MAX_WEIGHT
        if first[k] == second[k]:
            diagonal[first[k]] += values[k]
    return usable


@lean_kernel
def _symmetric_rows(
    matrix: Floats,
    factor: float,
    linear: Floats,
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
) -> bool:
    """Write the compressed rows of factor * (M + M'), off its diagonal. False for a bad number."""
    usable, count = True, np.uint64(0)
    for i in range(np.uint64(len(matrix))):
        usable &= abs(linear[i]) <= MAX_WEIGHT
        for j in range(np.uint64(len(matrix))):
            usable &= abs(matrix[i, j]) <= MAX_WEIGHT
            coupling = factor * (matrix[i, j] + matrix[j, i])
            neighbours[count], couplings[count] = j, coupling
            count += np.uint64((coupling != 0) & (i != j))
        starts[i + np.uint64(1)] = count
    return usable
