"""Search for an elimination order, with an effort in proportion to the elimination's cost."""

from collections.abc import Iterator
from itertools import count
from math import inf, log2

import numpy as np

from necker.elimination import treewidth
from necker.elimination.min_fill import FillScore, Order, eliminate_greedily
from necker.model.arrays import Integers
from necker.model.graph import Graph, link_up
from necker.model.network import Network
from necker.model.variables import ranks

# Every graph gets min-fill, a frontal order from one end, and the order given.
FIRST_ATTEMPTS = 3
# A unit of effort costs as much as about 3 table entries, so the search gets a quarter of the time.
ENTRIES_PER_EFFORT = 12
MOST_RESTART_EFFORT = 1e8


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
    if treewidth.least_entries_log2(graph.size, graph.links) > log2(most_entries * slack):
        return None
    has_cycles = graph.size >= treewidth.FEWEST_CELLS and graph.links > graph.size
    if has_cycles and treewidth.minor_min_width(graph) > log2(most_entries * slack):
        return None
    if has_cycles and graph.size > 8 * treewidth.SUBGRAPH_SIZE:
        subgraph, inside = treewidth.central_subgraph(graph)
        if not find_order(
            subgraph, sizes[inside], 1.0, slack=most_entries * slack, deadline=deadline
        ):
            return None
    first, second = _links(graph)
    best, spent = None, 0.0
    for attempt, score in enumerate(_scores(graph), 1):
        limit = best.entries if best else most_entries * slack
        order, effort = eliminate_greedily(
            first, second, sizes, score, limit, most_effort - spent, deadline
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


def _links(graph: Graph) -> tuple[Integers, Integers]:
    owners = graph.owners()
    once = owners < graph.neighbours
    return owners[once].astype(np.int64), graph.neighbours[once].astype(np.int64)


def _scores(graph: Graph) -> Iterator[FillScore]:
    """The first attempts, and then random restarts without end."""
    size = graph.size
    yield FillScore(np.zeros(size), 0.01, 0)
    # Min-fill leaves a grid half as wide again as it need be; a moving front does not.
    yield _frontal_score(graph, np.arange(size))
    yield FillScore(np.arange(size, dtype=np.float64) * 1e4, 0.0, 1)
    rng = np.random.default_rng(0)
    for attempt in count(1):
        if attempt % 8 == 0:
            yield _frontal_score(graph, rng.permutation(size))
        else:
            noise, weight = 4.0 ** rng.uniform(-1, 2), 4.0 ** rng.uniform(-3, 1)
            yield FillScore(noise * rng.random(size), weight, 0)


def _frontal_score(graph: Graph, seeds: Integers) -> FillScore:
    visits, levels = treewidth.level_structure(graph, seeds)
    bias = levels.astype(np.float64) * 1e4
    bias[visits] += np.arange(graph.size) / graph.size
    return FillScore(bias, 0.0, 1)
