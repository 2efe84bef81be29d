"""Questions about single links, for the kernels of lifting."""

import numpy as np

from necker.model.arrays import Floats, Indices
from necker.runtime.jit import lean_inlined

# The starts, neighbours and weights of a graph.
Links = tuple[Indices, Indices, Floats]
# Numbers that differ by less than this share count as equal.
TOLERANCE = 1e-9


@lean_inlined
def span(links: Links, unit: int) -> range:
    """The places of a unit's links."""
    return range(np.int64(links[0][unit]), np.int64(links[0][unit + 1]))


@lean_inlined
def weight_between(links: Links, unit: int, other: int) -> float:
    """The weight of a link, or 0, by bisection."""
    starts, neighbours, weights = links
    low, high = np.int64(starts[unit]), np.int64(starts[unit + 1])
    while low < high:
        middle = (low + high) // 2
        if neighbours[middle] == other:
            return weights[middle]
        if neighbours[middle] < other:
            low = middle + 1
        else:
            high = middle
    return 0.0


@lean_inlined
def proportion(links: Links, unit: int, other: int) -> float:
    """The one ratio of a neighbour's links to a unit's, or 0 if there is none or only one link."""
    starts, neighbours, weights = links
    at, ratio, degree = np.int64(starts[other]), 0.0, starts[unit + 1] - starts[unit]
    if degree < 3 or starts[other + 1] - starts[other] != degree:
        return 0.0
    for k in span(links, unit):
        if neighbours[k] == other:
            continue
        at += neighbours[at] == unit
        if neighbours[at] != neighbours[k] or weights[k] == 0:
            return 0.0
        if ratio == 0:
            ratio = weights[at] / weights[k]
        if abs(weights[at] - ratio * weights[k]) > TOLERANCE * abs(weights[at]):
            return 0.0
        at += 1
    return ratio
