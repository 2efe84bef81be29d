"""A test of 16 units that rules out squared penalties in most networks, within microseconds.

The links of a square are 2 P a[i] a[j]. So the product around each of its triangles is positive,
and two of its bits have links in rough proportion: exact, if they occur in no other term.
"""

import numpy as np

from necker.model.arrays import Floats
from necker.model.network import Network
from necker.optimise.constrained.structure import Structure
from necker.optimise.lifting.links import TOLERANCE, Links, proportion, span, weight_between
from necker.runtime.jit import lean_inlined, lean_kernel

_LOOKS, _ENOUGH = 16, 6
# One more family of rows, beside those of a grid, would add a half to the rewards.
_EXCESS = 1.25
# A second shared row doubles a link. Of independent links, a third agree within this factor.
_SPREAD = 2.01
# Steps of this share never fall in time with the rows of a grid.
_GOLDEN = 0.6180339887


def may_hold_rows(network: Network, rules: Structure | None = None) -> bool:
    """Whether the network may hold squared penalties, other than those of the known `rules`."""
    encoded, positive = _evidence(network)
    return encoded or (positive >= _ENOUGH and not (rules and _explains_rewards(network, rules)))


def has_encoded_numbers(network: Network) -> bool:
    """Whether some bits have links in proportion but not equal, as those of an integer do."""
    return _evidence(network)[0]


def _evidence(network: Network) -> tuple[bool, int]:
    size, graph, spin = network.size, network.graph, network.vartype == "spin"
    # Where flipping every spin changes nothing, the only rows halve a sum over all units.
    symmetric = spin and not network.linear.any()
    if graph.links < 3 or (symmetric and 4 * graph.links < size * (size - 1)):
        return False, 0
    return _look(network.arrays[:3], network.linear, spin)


def _explains_rewards(network: Network, structure: Structure) -> bool:
    """Whether all units stand in rules, whose rewards of P (2 k - 1) are nearly all there are."""
    rules, (starts, neighbours, _, _) = structure.rules, network.arrays
    members = np.concatenate([rule.units for rule in rules])
    if np.count_nonzero(np.bincount(members)) + len(structure.barred) < network.size:
        return False
    sample, explained = rules[:: len(rules) // _LOOKS + 1], 0.0
    for rule in sample:
        own = slice(starts[rule.units[0]], starts[rule.units[0] + 1])
        links = -network.link_weights[own][np.isin(neighbours[own], rule.units, kind="table")]
        explained += len(rule.units) * (rule.count - 0.5) * (links.min() if len(links) else 0)
    return np.maximum(network.biases, 0).sum() < _EXCESS * explained * len(rules) / len(sample)


@lean_kernel
def _look(links: Links, linear: Floats, spin: bool) -> tuple[bool, int]:
    starts, neighbours, _ = links
    positive = 0
    for look in range(_LOOKS):
        unit = int(look * _GOLDEN % 1 * (len(starts) - 1))
        if starts[unit] == starts[unit + 1]:
            continue
        # Of the units of a row, slack bits have the fewest links, and often the strongest.
        loneliest = unit
        for k in span(links, unit):
            other = int(np.int64(neighbours[k]))
            if starts[other + 1] - starts[other] < starts[loneliest + 1] - starts[loneliest]:
                loneliest = other
        for pivot in (loneliest, np.int64(neighbours[_strongest(links, unit)])):
            for k in span(links, pivot):
                ratio = abs(proportion(links, pivot, np.int64(neighbours[k])))
                if abs(ratio - 1) < TOLERANCE:  # twins may be many, and each takes long
                    break
                if ratio:
                    return True, positive
        if not _is_in_a_graph_problem(links, linear, spin, unit):
            positive += _looks_squared(links, loneliest)
    return False, positive


@lean_inlined
def _is_in_a_graph_problem(links: Links, linear: Floats, spin: bool, unit: int) -> bool:
    """Whether a unit has no field, as in a sparse cut, or conflicts and one small reward."""
    weights, half, least = links[2], 0.0, np.inf
    for k in span(links, unit):
        half += weights[k] / 2
        least = min(least, weights[k])
    # Both are in the scale of the links: the gain of being on alone, and the field on a spin.
    reward = half - linear[unit] / 2 if spin else -linear[unit]
    sparse = links[0][unit + 1] - links[0][unit] < 0.8 * len(linear)
    if sparse and abs(half - reward) <= TOLERANCE * abs(half):
        return True
    # Each row without a negative coefficient gives a reward of at least half of its links.
    return least > 0 and 0 < reward < 0.75 * least


@lean_inlined
def _strongest(links: Links, unit: int) -> int:
    weights, best = links[2], int(np.int64(links[0][unit]))
    for k in span(links, unit):
        if abs(weights[k]) > abs(weights[best]):
            best = k
    return best


@lean_inlined
def _looks_squared(links: Links, unit: int) -> bool:
    """Whether the triangles on a unit's strongest link are positive, alike, and linked."""
    starts, neighbours, weights = links
    link, total, size = _strongest(links, unit), 0.0, 0.0
    last, like, unlike, corner, tried, linked = 0.0, 0, 0, -1, 0, 0
    at, end = np.int64(starts[neighbours[link]]), np.int64(starts[neighbours[link] + 1])
    for k in span(links, unit):
        while at < end and neighbours[at] < neighbours[k]:
            at += 1
        if at < end and neighbours[at] == neighbours[k]:
            product = weights[link] * weights[k] * weights[at]
            total += product
            size += abs(product)
            ratio = abs(weights[at] / weights[k]) if product else last
            close = last <= _SPREAD * ratio and ratio <= _SPREAD * last
            like += close
            unlike += last > 0 and not close
            if corner >= 0 and tried < _LOOKS:
                linked += weight_between(links, corner, np.int64(neighbours[k])) != 0
                tried += 1
            last, corner = ratio, int(np.int64(neighbours[k]))
    return total > size / 2 and like >= unlike and 4 * linked >= tried
