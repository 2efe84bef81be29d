"""A test of 16 units that rules out penalty terms in most networks, within microseconds.

A penalty P (sum of x - k)^2 over bits rewards each of its units, and links each pair by 2P.
"""

import numpy as np

from necker.model.arrays import Floats, Indices
from necker.model.network import Network
from necker.runtime.jit import lean_inlined, lean_kernel

_LOOKS, _ENOUGH = 16, 4
# A penalty's links outweigh any attraction by this much.
DOMINANCE = 1.8
# A unit's strong links come from fewer rules than this, or from as many costs.
_MOST_RULES = 5
# Steps of this share never fall in time with the rows of a grid.
_GOLDEN = 0.6180339887


def may_hold_constraints(network: Network) -> bool:
    """Whether a fair share of the units stand in triangles of strong repulsion."""
    size, graph, spin = network.size, network.graph, network.vartype == "spin"
    # Where flipping every spin changes nothing, the only count can be half of all units.
    symmetric = spin and not network.linear.any()
    if graph.links < 3 or (symmetric and 2 * graph.links < size * (size - 1)):
        return False
    return _count_penalised(*network.arrays, spin, bool(network.groups)) >= _ENOUGH


@lean_kernel
def _count_penalised(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    spin: bool,
    grouped: bool,
) -> int:
    hits = 0
    for look in range(_LOOKS):
        unit = int(look * _GOLDEN % 1 * len(linear))
        begin, end = np.int64(starts[unit]), np.int64(starts[unit + 1])
        strongest, attraction, half = begin, 0.0, 0.0
        for k in range(begin, end):
            strongest = np.int64(k) if couplings[k] > couplings[strongest] else strongest
            attraction, half = max(attraction, -couplings[k]), half + couplings[k] / 2
        if end - begin < 2 or couplings[strongest] <= DOMINANCE * attraction:
            continue
        # Both are in the scale of the links: the gain of being on alone, and the field on a spin.
        own = linear[unit]
        reward, field = (half - own / 2, own / 2) if spin else (-own, own + half)
        balanced = abs(field) <= 1e-9 * abs(half) and end - begin < len(linear) - 1
        if (reward <= 0 or balanced) and not grouped:
            continue
        # The likeliest partner has as many links, and one to this unit that cancels both rewards.
        likeliest, least, any_alike = begin, np.inf, False
        for k in range(begin, end):
            alike = starts[neighbours[k] + 1] - starts[neighbours[k]] == end - begin
            misfit = abs(couplings[k] - 2 * reward)
            if alike > any_alike or (alike == any_alike and misfit < least):
                likeliest, least, any_alike = np.int64(k), misfit, alike
        found = False
        for link in (strongest, likeliest):
            found |= _closes_a_triangle(starts, neighbours, couplings, unit, link)
        hits += found
    return hits


@lean_inlined
def _closes_a_triangle(
    starts: Indices, neighbours: Indices, couplings: Floats, unit: int, link: int
) -> bool:
    """Any graph of conflicts has some triangles, so they must be many, or among units alike."""
    at, end = np.int64(starts[neighbours[link]]), np.int64(starts[neighbours[link] + 1])
    degree, least = starts[unit + 1] - starts[unit], couplings[link] / 2
    alike, strong, closed, mirrored = end - at == degree, 0, 0, False
    for k in range(starts[unit], starts[unit + 1]):
        third = neighbours[k]
        while at < end and neighbours[at] < third:
            at += 1
        strong += couplings[k] > least
        if at < end and neighbours[at] == third and min(couplings[k], couplings[at]) > least > 0:
            closed += 1
            mirrored |= alike and starts[third + 1] - starts[third] == degree
    return mirrored or (closed > 0 and _MOST_RULES * (closed + 1) > strong)
