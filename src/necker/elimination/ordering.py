"""Choose the order in which to eliminate variables, with an effort that suits what is at stake."""

from collections.abc import Iterator
from itertools import count
from math import inf, log2

import numpy as np
from numpy.typing import NDArray

from necker.elimination.min_fill import Order, Rule, eliminate_greedily
from necker.model.arrays import Indices, Integers
from necker.model.graph import Graph, link_up
from necker.model.network import Network
from necker.model.variables import ranks
from necker.runtime.jit import lean_kernel

# Every graph gets least fill, a sweep from one end, and a sweep in the order given.
FIRST_ATTEMPTS = 3
# A unit of effort costs as much as about 3 table entries, so the search gets a quarter of the time.
ENTRIES_PER_EFFORT = 12
MOST_RESTART_EFFORT = 1e8
PATCH, FEWEST_CELLS, MOST_CELLS = 4096, 128, 1024


def variable_graph(network: Network) -> Graph:
    """The graph that links two variables when they share a link or a table."""
    if not network.groups and not network.factors:
        return network.graph
    graph, factors, of_unit = network.graph, network.factors, network.variables.of_unit
    earlier = ranks(factors.arities)
    later = np.repeat(np.arange(len(earlier)), earlier)
    first = np.concatenate([of_unit[graph.owners()], factors.scopes[later]])
    second = np.concatenate([of_unit[graph.neighbours], factors.scopes[later - 1 - ranks(earlier)]])
    return link_up(len(network.variables), first, second, np.ones(len(first)))[0]


def least_entries_log2(variables: int, links: int) -> float:
    """No order has fewer table entries than this: each link lies in some variable's separator."""
    return log2(variables) + 1 + links / variables if variables else 0.0


def find_order(
    graph: Graph,
    sizes: Integers,
    most_entries: float,
    *,
    slack: float = 1.0,
    most_effort: float = inf,
    deadline: float = inf,
) -> Order | None:
    """The cheapest order found, or None if none comes within `slack` times `most_entries`.

    An order that misses `most_entries` by less than `slack` is worth restarts, and is returned
    even if they fail. Short of the deadline, the result depends on the arguments alone.
    """
    if least_entries_log2(graph.size, graph.links) > log2(most_entries * slack):
        return None
    tangled = graph.size >= FEWEST_CELLS and graph.links > graph.size
    if tangled and _least_width(graph) > log2(most_entries * slack):
        return None
    if tangled and graph.size > 8 * PATCH:
        patch, inside = _patch(graph)
        if not find_order(patch, sizes[inside], 1.0, slack=most_entries * slack, deadline=deadline):
            return None
    first, second = _links(graph)
    best, spent = None, 0.0
    for attempt, rule in enumerate(_rules(graph), 1):
        limit = best.entries if best else most_entries * slack
        order, effort = eliminate_greedily(
            first, second, sizes, rule, limit, most_effort - spent, deadline
        )
        spent += effort
        if order and (not best or order.entries < best.entries):
            best = order
        if spent >= most_effort:
            break
        if attempt < FIRST_ATTEMPTS and (not best or best.entries > most_entries):
            continue
        at_stake = min(best.entries, most_entries) if best else 0
        if spent >= min(at_stake / ENTRIES_PER_EFFORT, MOST_RESTART_EFFORT):
            break
    return best


def sweep_entries_log2(graph: Graph, sizes: Integers) -> float:
    """A bound on the table entries of a plain sweep, in linear time however wide the graph is."""
    bits, bounds = np.log2(sizes), []
    for visits in (np.arange(graph.size), _sweep(graph, np.arange(graph.size))[0]):
        place = np.argsort(visits)
        enters = place.copy()
        np.minimum.at(enters, graph.owners(), place[graph.neighbours])
        change = np.bincount(enters, bits, graph.size + 1)
        change -= np.bincount(place + 1, bits, graph.size + 1)
        bounds.append(np.logaddexp2.reduce(np.cumsum(change)[:-1]))
    return float(min(bounds))


def _links(graph: Graph) -> tuple[Integers, Integers]:
    owners = graph.owners()
    once = owners < graph.neighbours
    return owners[once].astype(np.int64), graph.neighbours[once].astype(np.int64)


def _rules(graph: Graph) -> Iterator[Rule]:
    size = graph.size
    yield Rule(np.zeros(size), 0.01, 0)
    # Least fill leaves a grid half as wide again as it need be; a moving front does not.
    yield _sweep_rule(graph, np.arange(size))
    yield Rule(np.arange(size, dtype=np.float64) * 1e4, 0.0, 1)
    rng = np.random.default_rng(0)
    for attempt in count(1):
        if attempt % 8 == 0:
            yield _sweep_rule(graph, rng.permutation(size))
        else:
            noise, weight = 4.0 ** rng.uniform(-1, 2), 4.0 ** rng.uniform(-3, 1)
            yield Rule(noise * rng.random(size), weight, 0)


def _sweep_rule(graph: Graph, seeds: Integers) -> Rule:
    visits, levels = _sweep(graph, seeds)
    bias = levels.astype(np.float64) * 1e4
    bias[visits] += np.arange(graph.size) / graph.size
    return Rule(bias, 0.0, 1)


def _sweep(graph: Graph, seeds: Integers) -> tuple[Integers, Integers]:
    """Search each component breadth first from a far end: the order of visits, and the levels."""
    visits, depths = graph.breadth_first(graph.breadth_first(seeds)[0][::-1].astype(np.int64))
    levels = np.empty(graph.size, np.int64)
    levels[visits] = np.cumsum((depths == 0) | (depths != np.roll(depths, 1))) - 1
    return visits.astype(np.int64), levels


def _patch(graph: Graph) -> tuple[Graph, Integers]:
    """A connected piece from the middle of a sweep. A graph is at least as wide as any piece."""
    middle_first = np.roll(_sweep(graph, np.arange(graph.size))[0], graph.size // 2)
    inside = np.sort(graph.breadth_first(middle_first, PATCH)[0][:PATCH]).astype(np.int64)
    place = np.full(graph.size, -1)
    place[inside] = np.arange(PATCH)
    degrees = graph.degrees[inside].astype(np.int64)
    first = np.repeat(np.arange(PATCH), degrees)
    second = place[graph.neighbours[graph.starts[inside][first] + ranks(degrees)]]
    kept = second > first
    return link_up(PATCH, first[kept], second[kept], np.ones(kept.sum()))[0], inside


def _least_width(graph: Graph) -> int:
    """A lower bound that shows up random graphs, of which any small patch is a tree.

    Merging linked vertices never widens a graph, and its width is at least its least degree.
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
