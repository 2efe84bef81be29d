"""Find the regions of a network that can be flipped whole without changing the energy."""

import numpy as np

from necker.compiling import lean_kernel
from necker.model.graph import Indices
from necker.model.network import Network
from necker.model.variables import Integers

# Fields that add up to less than this share of the temperature are rounding.
_NO_FIELD = 1e-7


def find_anchors(network: Network, temperature: float) -> Integers:
    """For each unit in a connected region without fields, that region's anchor; otherwise -1.

    Such a unit is on exactly half the time. All that is left to learn is whether it agrees with
    the anchor, which is the region's most firmly linked unit.
    """
    graph, weights = network.graph, network.link_weights
    fields = abs(network.biases + graph.totals(weights) / 2) / temperature
    fields[~network.variables.lone[network.variables.of_unit]] = np.inf
    fields[np.isin(network.variables.of_unit, network.factors.scopes)] = np.inf
    anchors = np.full(network.size, -1)
    if fields.min() <= _NO_FIELD:
        firmest_first = np.argsort(-graph.totals(weights**2), kind="stable")
        _flood(graph.starts, graph.neighbours, firmest_first, anchors, np.empty_like(anchors))
        anchors[np.bincount(anchors, fields)[anchors] > _NO_FIELD] = -1
    return anchors


@lean_kernel
def _flood(
    starts: Indices, neighbours: Indices, sources: Integers, anchors: Integers, stack: Integers
) -> None:
    for source in sources:
        if anchors[source] >= 0:
            continue
        anchors[source], stack[0], height = source, source, 1
        while height:
            height -= 1
            i = stack[height]
            for k in range(starts[i], starts[i + 1]):
                if anchors[neighbours[k]] < 0:
                    anchors[neighbours[k]], stack[height] = source, neighbours[k]
                    height += 1
