"""A glance at a few units, which tells most networks without constraints in microseconds.

A penalty P (sum of x - k)^2 over bits rewards each of its units, and links each pair by 2P.
"""

import numpy as np

from necker.model.graph import Floats, Indices
from necker.model.network import Network

_LOOKS, _ENOUGH = 16, 4
# A penalty's links outweigh any attraction by this much.
_DOMINANCE = 1.8
# Steps of this share never fall in time with the rows of a grid.
_GOLDEN = 0.6180339887


def may_hold_constraints(network: Network) -> bool:
    """Whether a fair share of the units stand in triangles of strong repulsion."""
    size, links = network.size, network.graph.links
    # Where flipping every spin changes nothing, the only count can be half of all units.
    symmetric = network.vartype == "spin" and not network.linear.any()
    if links < 3 or (symmetric and 2 * links < size * (size - 1)):
        return False
    hits = 0
    for look in range(_LOOKS):
        hits += _is_penalised(network, int(look * _GOLDEN % 1 * size))
        if hits == _ENOUGH or look + 1 - hits > _LOOKS - _ENOUGH:
            break
    return hits == _ENOUGH


def _links(network: Network, unit: int) -> tuple[Indices, Floats]:
    span = slice(*network.graph.starts[unit : unit + 2].tolist())
    return network.graph.neighbours[span], network.couplings[span]


def _is_penalised(network: Network, unit: int) -> bool:
    others, weights = _links(network, unit)
    if len(others) < 2 or weights.max() <= _DOMINANCE * max(-weights.min(), 0):
        return False
    # Both are in the scale of `weights`: the gain of being on alone, and the field on a spin.
    own, half = network.linear[unit], weights.sum() / 2
    reward, field = (half - own / 2, own / 2) if network.vartype == "spin" else (-own, own + half)
    balanced = abs(field) <= 1e-9 * abs(half) and len(others) < network.size - 1
    if (reward <= 0 or balanced) and not network.groups:
        return False
    starts = network.graph.starts
    alike = starts[others + 1] - starts[others] == len(others)
    misfit = abs(weights - 2 * reward)
    for link in {weights.argmax(), np.lexsort((misfit, ~alike))[0]}:
        theirs, their_weights = _links(network, others[link])
        places = np.minimum(theirs.searchsorted(others), len(theirs) - 1)
        weaker = np.minimum(weights, their_weights[places])[theirs[places] == others]
        if weaker.max(initial=0) > weights[link] / 2 > 0:
            return True
    return False
