"""Find the regions of a network that can be flipped whole, and whether it is frustrated."""

import numpy as np

from necker.model.arrays import Bits, Floats, Indices, Integers
from necker.model.network import Network
from necker.runtime.jit import lean_kernel

# Fields that add up to less than this share of the temperature are rounding.
_NO_FIELD = 1e-7
# Fields that add up to more than this many temperatures would refuse the flips of large clusters.
_WEAK_FIELD = 10.0


def find_anchors(network: Network, temperature: float) -> Integers:
    """For each unit in a connected region without fields, that region's anchor; otherwise -1.

    Such a unit is on exactly half the time. All that is left to learn is whether it agrees with
    the anchor, which is the region's most firmly linked unit.
    """
    fields = _fields(network) / temperature
    if fields.min() > _NO_FIELD:
        return np.full(network.size, -1)
    anchors = _regions(network)[0]
    anchors[np.bincount(anchors, fields)[anchors] > _NO_FIELD] = -1
    return anchors


def suits_clusters(network: Network, temperature: float) -> bool:
    """Whether one state satisfies every link, as in a ferromagnet, and the fields are weak."""
    if _fields(network).sum() > _WEAK_FIELD * temperature:
        return False
    graph, sides = network.graph, _regions(network)[1]
    differ = sides[graph.owners()] != sides[graph.neighbours]
    return bool((differ == (network.link_weights < 0)).all())


def _fields(network: Network) -> Floats:
    """The size of each unit's mean gap; infinite for a unit in a group or a table."""
    variables = network.variables
    fields = abs(network.biases + network.graph.totals(network.link_weights) / 2)
    if network.groups or network.factors:
        fields[~variables.lone[variables.of_unit]] = np.inf
        fields[np.isin(variables.of_unit, network.factors.scopes)] = np.inf
    return fields


def _regions(network: Network) -> tuple[Integers, Bits]:
    """Each unit's anchor, and a state that satisfies the links of a spanning forest."""
    graph, weights = network.graph, network.link_weights
    sources = np.argsort(-graph.totals(weights**2), kind="stable")
    anchors, sides = np.full(graph.size, -1), np.zeros(graph.size, bool)
    _flood(graph.starts, graph.neighbours, weights < 0, sources, anchors, sides, sources.copy())
    return anchors, sides


@lean_kernel
def _flood(
    starts: Indices,
    neighbours: Indices,
    opposed: Bits,
    sources: Integers,
    anchors: Integers,
    sides: Bits,
    stack: Integers,
) -> None:
    for source in sources:
        if anchors[source] >= 0:
            continue
        anchors[source], stack[0], height = source, source, 1
        while height:
            height -= 1
            i = stack[height]
            for k in range(starts[i], starts[i + 1]):
                j = neighbours[k]
                if anchors[j] < 0:
                    anchors[j], sides[j], stack[height] = source, sides[i] ^ opposed[k], j
                    height += 1
