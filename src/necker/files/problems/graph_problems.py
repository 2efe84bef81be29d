"""The heaviest clique or independent set of a graph, and its colouring with the fewest faults.

Vertices are named from 1. `edges` holds each edge once, and no loop.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import programs
from necker.files.problems.entries import Entries
from necker.model.arrays import Floats, Integers
from necker.model.graph import check_size
from necker.model.network import Network
from necker.model.objective import Objective
from necker.model.terms import Terms
from necker.model.variables import Group

MAX_PAIRS_APART = 20_000_000


def clique(source: ProblemFile, found: str, edges: Entries, weights: Floats) -> Network:
    """An independent set of the complement."""
    size = len(weights)
    if (missing := size * (size - 1) // 2 - len(edges)) > MAX_PAIRS_APART:
        cause = f"a clique needs a row for each pair without an edge, and there are {missing:,}"
        raise source.error(f"{cause}; the limit is {MAX_PAIRS_APART:,}")
    apart = np.ones((size, size), bool)
    apart[edges.first, edges.second] = apart[edges.second, edges.first] = False
    return _packing(source, f"{found}, read as a clique", np.argwhere(np.triu(apart, 1)), weights)


def independent_set(source: ProblemFile, found: str, edges: Entries, weights: Floats) -> Network:
    """A bit for each vertex, and a row for each edge."""
    pairs = np.sort(np.column_stack([edges.first, edges.second]).astype(np.int64))
    return _packing(source, f"{found}, read as an independent set", pairs, weights)


def colouring(source: ProblemFile, found: str, edges: Entries, size: int, colours: int) -> Network:
    """A group for each vertex, with the values 1 to `colours`."""
    source.confirm_minimised("the number of faulty edges")
    check_size(size * colours, len(edges) * colours)
    units, labels = np.arange(size * colours).reshape(size, colours), tuple(range(1, colours + 1))
    groups = tuple(Group(v, tuple(row), labels) for v, row in enumerate(units.tolist(), 1))
    first, second = units[edges.first].ravel(), units[edges.second].ravel()
    names = tuple(product(range(1, size + 1), labels))
    terms = Terms(np.zeros(units.size), first, second, np.ones(len(first)), names)
    summary = f"{found} in {colours} colours; the value is the number of edges whose ends share one"
    notes = summary, *source.notes
    return Network.from_terms(
        terms, "binary", groups=groups, objective=Objective("value"), notes=notes
    )


def _packing(source: ProblemFile, found: str, pairs: Integers, weights: Floats) -> Network:
    """The heaviest set of vertices that has at most one of each pair."""
    from scipy.sparse import csr_array

    from necker.model.program import Products, Program
    from necker.model.program_network import hard_rows

    size, count, scale = len(weights), len(pairs), programs.sign(source, maximised=True)
    matrix = csr_array((np.ones(2 * count), pairs.ravel(), 2 * np.arange(count + 1)), (count, size))
    rows = hard_rows(matrix, np.full(count, -np.inf), np.ones(count), _PairLabels(pairs))
    bits = np.zeros(size, np.int64), np.ones(size, np.int64), np.zeros(size, bool)
    products = Products(np.zeros(1, np.int64), np.zeros(0, np.int64))
    program = Program(range(1, size + 1), *bits, products, scale * weights, 0.0, rows)
    return programs.network(source, found, program, scale)


class _PairLabels(Sequence[tuple[int, ...]]):
    """Each row's two vertices, made on demand, as there may be millions."""

    def __init__(self, pairs: Integers) -> None:
        self._pairs = pairs

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return _PairLabels(self._pairs[row])
        return tuple((self._pairs[row] + 1).tolist())
