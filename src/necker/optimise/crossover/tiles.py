"""Cut a large lattice into tiles, which can be renormalised apart."""

from itertools import pairwise

import numpy as np

from necker.model.arrays import Integers
from necker.model.graph import Graph

_TILE_UNITS, _MOST_TILES, _MOST_SEAMS = 60_000, 16, 0.1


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
