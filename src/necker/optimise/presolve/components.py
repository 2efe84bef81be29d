"""Parts of a network of spins that can be worked on apart: its components, or tiles of it."""

from itertools import pairwise

import numpy as np

from necker.model.arrays import Bits, Floats, Indices, Integers
from necker.model.graph import Graph
from necker.model.network import Network
from necker.model.variables import ranks
from necker.runtime.jit import lean_kernel

# A smaller component does not repay its share of Python. Recombination deals with those.
_LEAST_UNITS, _MOST_COMPONENTS, _MOST_UNITS = 200, 32, 50_000
# A graph with paths longer than this is like a lattice, on which crossing does the same job.
_DEEPEST = 12
_TILE_UNITS, _MOST_TILES, _MOST_SEAMS = 60_000, 16, 0.1


def neighbours_of(graph: Graph, units: Integers) -> Indices:
    """The far end of each link of these units."""
    sizes = graph.degrees[units].astype(np.int64)
    return graph.neighbours[np.repeat(graph.starts[units], sizes) + ranks(sizes)]


def large_components(graph: Graph) -> list[Integers]:
    """The units of each component, if there are a few and all are large; otherwise nothing."""
    if not 2 * _LEAST_UNITS <= graph.size <= _MOST_UNITS:
        return []
    seen = np.zeros(graph.size, bool)
    parts: list[Integers] = []
    while not seen.all():
        before, layer, depth = seen.copy(), np.array([seen.argmin()]), 0
        while len(layer):
            seen[layer], depth = True, depth + 1
            if depth > _DEEPEST or (not parts and 4 * np.count_nonzero(seen) > 3 * graph.size):
                return []
            fresh = np.zeros(graph.size, bool)
            fresh[neighbours_of(graph, layer)] = True
            layer = np.flatnonzero(fresh & ~seen)
        parts.append(np.flatnonzero(seen & ~before))
        if len(parts[-1]) < _LEAST_UNITS or len(parts) > _MOST_COMPONENTS:
            return []
    return parts


def tiles(graph: Graph, rng: np.random.Generator) -> list[Integers]:
    """Runs of units that share no link, cut at new places each time.

    The units between them are left out. If those would be many, there are no tiles.
    """
    count = min(graph.size // _TILE_UNITS, _MOST_TILES)
    if count < 4:
        return []
    cuts = (np.arange(count) + rng.random()) * (graph.size / count)
    bounds = [0, *cuts.astype(int).tolist(), graph.size]
    # A unit with no links reads another's last neighbour, which does no harm.
    farthest = graph.neighbours[graph.starts[1:].astype(np.int64) - 1]
    found = [begin + np.flatnonzero(farthest[begin:end] < end) for begin, end in pairwise(bounds)]
    found = [units for units in found if len(units)]
    return found if sum(map(len, found)) >= (1 - _MOST_SEAMS) * graph.size else []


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
