"""Quick bounds on a graph's treewidth, and so on the size of an elimination's tables."""

from math import log2

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Indices, Integers
from necker.model.graph import Graph, link_up
from necker.model.variables import ranks
from necker.runtime.jit import lean_kernel

SUBGRAPH_SIZE = 4096
# The vertices of the minor from which `minor_min_width` starts.
FEWEST_CELLS, MOST_CELLS = 128, 1024


def least_entries_log2(variables: int, links: int) -> float:
    """No order has fewer table entries than this: each link lies in some variable's separator."""
    return log2(variables) + 1 + links / variables if variables else 0.0


def frontal_entries_log2(graph: Graph, sizes: Integers) -> float:
    """An upper bound: the table entries of a frontal order, in linear time for any width."""
    bits, bounds = np.log2(sizes), []
    for visits in (np.arange(graph.size), level_structure(graph, np.arange(graph.size))[0]):
        place = np.argsort(visits)
        enters = place.copy()
        np.minimum.at(enters, graph.owners(), place[graph.neighbours])
        change = np.bincount(enters, bits, graph.size + 1)
        change -= np.bincount(place + 1, bits, graph.size + 1)
        bounds.append(np.logaddexp2.reduce(np.cumsum(change)[:-1]))
    return float(min(bounds))


def level_structure(graph: Graph, seeds: Integers) -> tuple[Integers, Integers]:
    """Search each component breadth first from a far end: the order of visits, and the levels."""
    visits, depths = graph.breadth_first(graph.breadth_first(seeds)[0][::-1].astype(np.int64))
    levels = np.empty(graph.size, np.int64)
    levels[visits] = np.cumsum((depths == 0) | (depths != np.roll(depths, 1))) - 1
    return visits.astype(np.int64), levels


def central_subgraph(graph: Graph) -> tuple[Graph, Integers]:
    """A connected subgraph from the middle levels. No subgraph is wider than its graph."""
    middle_first = np.roll(level_structure(graph, np.arange(graph.size))[0], graph.size // 2)
    inside = np.sort(graph.breadth_first(middle_first, SUBGRAPH_SIZE)[0][:SUBGRAPH_SIZE]).astype(
        np.int64
    )
    place = np.full(graph.size, -1)
    place[inside] = np.arange(SUBGRAPH_SIZE)
    degrees = graph.degrees[inside].astype(np.int64)
    first = np.repeat(np.arange(SUBGRAPH_SIZE), degrees)
    second = place[graph.neighbours[graph.starts[inside][first] + ranks(degrees)]]
    kept = second > first
    return link_up(SUBGRAPH_SIZE, first[kept], second[kept], np.ones(kept.sum()))[0], inside


def minor_min_width(graph: Graph) -> int:
    """The minor-min-width lower bound (Gogate & Dechter 2004), from a minor of breadth-first cells.

    Contracting a link never widens a graph, and its width is at least its least degree. This rules
    out random graphs, of which any small subgraph is a tree.
    """
    count = min(max(graph.size // 16, FEWEST_CELLS), MOST_CELLS)
    cells, visits = np.full(graph.size, -1, np.int16), np.empty(graph.size, np.int64)
    visits[:count] = np.arange(count) * (graph.size // count)
    cells[visits[:count]] = np.arange(count)
    touching = np.zeros((count, count), bool)
    _grow_cells(graph.starts, graph.neighbours, visits, cells, touching)
    touching |= touching.T
    np.fill_diagonal(touching, False)
    return _merge_cells(touching, touching.sum(axis=1))


@lean_kernel
def _merge_cells(touching: NDArray, degrees: Integers) -> int:
    """Merge the least linked cell into its least linked neighbour, until none is left."""
    count, width = len(degrees), 0
    for _ in range(count):
        cell, host = 0, -1
        for k in range(count):
            cell = k if degrees[k] < degrees[cell] else cell
        for k in range(count):
            host = k if touching[cell, k] and (host < 0 or degrees[k] < degrees[host]) else host
        width, degrees[cell] = max(width, degrees[cell]), count
        for k in range(count):
            if touching[cell, k]:
                touching[k, cell], new = False, k != host and not touching[host, k]
                touching[host, k] = touching[k, host] = k != host
                degrees[k] += new - 1
                degrees[host] += new
    return width


@lean_kernel
def _grow_cells(
    starts: Indices, neighbours: Indices, visits: Integers, cells: NDArray, touching: NDArray
) -> None:
    head, tail = 0, len(touching)
    while head < tail:
        vertex = visits[head]
        for k in range(starts[vertex], starts[vertex + 1]):
            if cells[neighbours[k]] < 0:
                visits[tail], cells[neighbours[k]] = neighbours[k], cells[vertex]
                tail += 1
            touching[cells[vertex], cells[neighbours[k]]] = True
        head += 1
