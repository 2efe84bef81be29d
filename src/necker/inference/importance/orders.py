"""The elimination orders to try for a bound: reverse topological, and min-fill."""

from heapq import heapify, heappop, heappush
from itertools import combinations

import numpy as np

from necker.elimination.ordering import find_order
from necker.inference.importance.mini_buckets import MiniBucketBound
from necker.model.graph import link_up


def orders_for(core: MiniBucketBound) -> list[tuple[list[int], bool]]:
    """Each order, and whether it is causal: the better kind where there is little evidence."""
    orders = [(_effects_first(core), True)]
    ends = [pair for table in core.tables.values() for pair in combinations(table.scope, 2)]
    if ends:
        first, second = np.array(ends).T
        graph = link_up(len(core.sizes), first, second, np.ones(len(ends)))[0]
        found = find_order(graph, np.array(core.sizes), 2.0**26, slack=2.0**50, most_effort=3e6)
        orders += [(found.variables.tolist(), False)] if found else []
    return orders


def _effects_first(core: MiniBucketBound) -> list[int]:
    """The last variables first, except that none goes before its effects.

    A table whose rows have equal sums is read as a cause and effect, the last variable of it.
    """
    causes: dict[int, list[int]] = {v: [] for v in core.mentions}
    effects = dict.fromkeys(core.mentions, 0)
    for scope, logs in core.tables.values():
        sums = np.logaddexp.reduce(logs, axis=-1)
        if sums.min() >= sums.max() - 1e-3:
            causes[scope[-1]] += scope[:-1]
            for v in scope[:-1]:
                effects[v] += 1
    order, ready = [], [-v for v, count in effects.items() if not count]
    heapify(ready)
    while ready:
        order.append(-heappop(ready))
        for v in causes[order[-1]]:
            effects[v] -= 1
            if not effects[v]:
                heappush(ready, -v)
    return order + [v for v, count in effects.items() if count]  # those on a loop, or above one
