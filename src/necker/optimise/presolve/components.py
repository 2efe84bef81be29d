"""The connected components of a network of spins, and the network of any part of it."""

import numpy as np

from necker.model.arrays import Bits, Floats, Indices, Integers
from necker.model.graph import Graph
from necker.model.network import Network
from necker.runtime.jit import lean_kernel

# A smaller component does not repay its share of Python. Recombination deals with those.
_LEAST_UNITS, _MOST_COMPONENTS, _MOST_UNITS = 200, 32, 50_000
# A graph with paths longer than this is like a lattice, on which crossing does the same job.
_DEEPEST = 12


def large_components(graph: Graph) -> list[Integers]:
    """The units of each component, if there are a few and all are large; otherwise nothing."""
    if not 2 * _LEAST_UNITS <= graph.size <= _MOST_UNITS:
        return []
    visits, depths = graph.breadth_first(np.arange(graph.size))
    firsts = np.flatnonzero(depths == 0)
    if not 1 < len(firsts) <= _MOST_COMPONENTS or depths.max() >= _DEEPEST:
        return []
    parts = [np.sort(units).astype(np.int64) for units in np.split(visits, firsts[1:])]
    sizes = [len(units) for units in parts]
    return parts if min(sizes) >= _LEAST_UNITS and 4 * sizes[0] <= 3 * graph.size else []


def part_of(network: Network, units: Integers, bits: Bits) -> Network:
    """The network of these units, in ascending order, with the others held as in `bits`."""
    room, first = int(network.graph.degrees[units].sum()), int(units[0])
    places = np.full(units[-1] + 1 - first, -1, np.int32)
    places[units - first] = np.arange(len(units))
    starts, neighbours = np.zeros(len(units) + 1, np.uint32), np.empty(room, np.uint32)
    couplings, fields = np.empty(room), np.empty(len(units))
    _cut_out(*network.arrays, bits, units, places, (starts, neighbours, couplings, fields))
    graph = Graph(starts, neighbours[: starts[-1]])
    return Network.on_graph(graph, couplings[: starts[-1]], fields, "spin")


@lean_kernel
def _cut_out(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    bits: Bits,
    units: Integers,
    places: Integers,
    part: tuple[Indices, Indices, Floats, Floats],
) -> None:
    (new_starts, new_neighbours, new_couplings, new_fields), count = part, 0
    for row in range(len(units)):
        field = fields[units[row]]
        for k in range(starts[units[row]], starts[units[row] + 1]):
            at = np.int64(neighbours[k]) - units[0]
            if 0 <= at < len(places) and places[at] >= 0:
                new_neighbours[count], new_couplings[count] = places[at], couplings[k]
                count += 1
            else:
                field += couplings[k] * (2 * bits[neighbours[k]] - 1)
        new_starts[row + 1], new_fields[row] = count, field
