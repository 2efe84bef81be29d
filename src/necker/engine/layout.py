"""A network as the sweeps read it: compressed rows of weights in steps, in order of update."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph

# The words of this many consecutive units stay in the cache.
_NEIGHBOURHOOD = 2**15


class Wiring(NamedTuple):
    """A network as kernels read it: the paper's form, in steps, in order of update.

    Units before `tiers[0]` have gaps that fit int8, those before `tiers[1]` int16, and the rest
    the type of `weights`. Sums may wrap around on the way: the final gap is right all the same.
    """

    starts: Indices
    neighbours: Indices
    weights: NDArray
    biases: NDArray
    tiers: NDArray[np.int64]


@dataclass(frozen=True)
class Layout:
    """A `Wiring`, the energy that one step stands for, and the unit at each of its places.

    `errors` holds, for each place, the most that rounding can have moved its gap, in steps.
    """

    wiring: Wiring
    step: float
    order: Indices
    errors: Floats

    def colour_bounds(self, graph: Graph) -> NDArray[np.int64]:
        """The ends of the runs of places that have one colour, and so share no link."""
        changes = np.flatnonzero(np.diff(graph.colours[self.order])) + 1
        return np.concatenate([[0], changes, [graph.size]])


def sweep_order(graph: Graph, widths: NDArray[np.uint8]) -> Indices:
    """Order units by lane width, then colour, then neighbourhood, then degree.

    Within a colour no unit waits for the one before it, a neighbourhood stays in the cache, and
    equal degrees are predicted well. Sixteen-bit keys make NumPy sort in linear time.
    """
    nearby = graph.nearby_order
    order = np.arange(graph.size, dtype=np.uint32) if nearby is None else nearby.copy()
    degrees = np.minimum(graph.degrees, 255).astype(np.uint8)
    for first in range(0, graph.size, _NEIGHBOURHOOD):
        part = order[first : first + _NEIGHBOURHOOD]
        part[:] = part[np.argsort(degrees[part], kind="stable")]
    keys = np.minimum(graph.colours, 2**14 - 1).astype(np.uint16) | widths.astype(np.uint16) << 14
    return order[np.argsort(keys[order], kind="stable")]
