"""Quantisation: weights as whole multiples of one step, so that gaps fit 8-bit or 16-bit lanes.

Weights with a common divisor stay exact. Otherwise the error of each gap is bounded and recorded.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine.gcd import common_divisor
from necker.engine.layout import Layout, Wiring, sweep_order
from necker.engine.row_sums import row_sums
from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph
from necker.runtime.jit import lean_kernel

# The largest gap that lanes of 1, 2, 4 and 8 bytes are trusted with. A weight may be twice the
# largest gap, and must fit the last two types whole.
LANE_LIMITS = (127, 32767, 2**30 - 1, 2**62)
# With all but a few units in narrow lanes, the rest take wider ones at little cost.
_NARROW_SHARE = 0.9


class Quantiser:
    """Choose a step for a network of the paper's form, and round its terms to whole steps.

    Attributes
    ----------
    gap_bounds : the greatest size that each unit's gap can take
    gcd : the largest number of which all weights and biases are whole multiples, or 0
    """

    def __init__(self, graph: Graph, weights: Floats, biases: Floats) -> None:
        self.graph = graph
        # Read-only views, so that one compiled kernel serves every caller.
        self.weights, self.biases = weights.view(), biases.view()
        self.weights.flags.writeable = self.biases.flags.writeable = False
        sums = row_sums(graph, self.weights)
        self.gap_bounds = abs(self.biases + sums.total / 2) + sums.spread / 2
        self.gcd = common_divisor(self.weights, self.biases, self.gap_bounds.max(initial=0))

    def step(self, resolution: float, narrowest: int = 0, share: float = _NARROW_SHARE) -> float:
        """The step that puts `share` of the units in the narrowest lanes that `resolution` allows.

        A common divisor keeps the weights exact, and serves however coarse it is. Otherwise the
        lanes are at least `2**narrowest` bytes wide.
        """
        widest = self.gap_bounds.max(initial=0)
        if widest == 0:
            return 1.0
        rank = int(share * (len(self.gap_bounds) - 1))
        usual = np.partition(self.gap_bounds, rank)[rank] or widest
        slack = self.graph.degrees.max() / 4 + 1
        finest = widest / (LANE_LIMITS[3] / 2)
        for width, span in enumerate((usual, usual, widest)):
            limit = LANE_LIMITS[width]
            if span <= limit * self.gcd:
                break
            step = span / (limit - min(slack, limit / 16))
            if width >= narrowest and step <= resolution:
                return max(step, finest)
        return max(self.gcd, finest)

    def is_exact(self, step: float, tolerance: float) -> bool:
        """Whether `step` is `gcd`, and hides no bias that matters at this `tolerance`."""
        sizes = abs(self.biases)
        return step == self.gcd and not 0 < tolerance < sizes[sizes < step / 2].max(initial=0)

    @cached_property
    def smallest(self) -> float:
        """The size of the smallest weight or bias that is not zero."""
        sizes = abs(np.concatenate([self.weights, self.biases]))
        return sizes.min(initial=np.inf, where=sizes > 0)

    def lay_out(self, step: float, in_order: bool = False) -> Layout:
        """Round to whole steps. `in_order` keeps the units' own order, in lanes of one width."""
        graph = self.graph
        # Rounding moves each term of a gap by at most a quarter of a step, and the bias by half.
        bounds = self.gap_bounds / step + (-0.25 if step == self.gcd else graph.degrees / 4 + 0.5)
        widths = (bounds > LANE_LIMITS[0]).view(np.uint8) + (bounds > LANE_LIMITS[1])
        if in_order:
            widths[:] = widths.max(initial=0)
            order = np.arange(graph.size, dtype=np.uint32)
        else:
            order = sweep_order(graph, widths)
        kind = np.int64 if bounds.max(initial=0) > LANE_LIMITS[2] else np.int32
        tiers = np.bincount(widths, minlength=2).cumsum()[:2]
        wiring, errors = self.wire(order, step, kind, tiers)
        return Layout(wiring, step, order, errors)

    def wire(
        self, order: Indices, step: float, kind: type, tiers: NDArray
    ) -> tuple[Wiring, Floats]:
        """The network in this order and type, and each gap's error if the type is whole."""
        graph, links = self.graph, len(self.weights)
        starts, neighbours = np.zeros(graph.size + 1, np.uint32), np.empty(links, np.uint32)
        wiring = Wiring(
            starts, neighbours, np.empty(links, kind), np.empty(graph.size, kind), tiers
        )
        places, errors = np.empty_like(order), np.empty(graph.size)
        places[order] = np.arange(graph.size, dtype=np.uint32)
        source = graph.starts, graph.neighbours, self.weights, self.biases
        _quantise(*source, step, np.dtype(kind).kind == "i", order, places, wiring, errors)
        return wiring, errors

    def wire_precisely(
        self, order: Indices, step: float, tolerance: float, double: bool = False
    ) -> tuple[Wiring, Floats]:
        """Like `wire`, in float32 if that is within `tolerance` and not `double`, else float64."""
        widest, exact = self.gap_bounds.max(initial=0), self.is_exact(step, tolerance)
        single = widest * 2.0**-24 <= tolerance or (exact and widest < step * 2**23)
        kind = np.float32 if single and not double else np.float64
        wiring, errors = self.wire(order, step, kind, np.zeros(2, np.int64))
        if exact:
            # A divisor such as 0.1 divides with rounding, which would break ties when cold.
            np.rint(wiring.weights, out=wiring.weights), np.rint(wiring.biases, out=wiring.biases)
        return wiring, errors


@lean_kernel
def _quantise(
    starts: Indices,
    neighbours: Indices,
    weights: Floats,
    biases: Floats,
    step: float,
    whole: bool,
    order: Indices,
    places: Indices,
    wiring: Wiring,
    errors: Floats,
) -> None:
    # The tiniest steps have no reciprocal.
    lift = 1.0 if step > 1e-300 else 2.0**100
    count, scale = 0, 1 / (step * lift)
    for place in range(len(order)):
        i, lost, error = order[place], 0.0, 0.0
        for k in range(starts[i], starts[i + 1]):
            weight = weights[k] * lift * scale
            kept = np.rint(weight) if whole else weight
            wiring.neighbours[count], wiring.weights[count] = places[neighbours[k]], kept
            lost += weight - kept
            error += abs(weight - kept)
            count += 1
        # The bias takes up half of what the links lost, so rounding does not add up to a field.
        bias = biases[i] * lift * scale + lost / 2
        kept = np.rint(bias) if whole else bias
        wiring.biases[place], wiring.starts[place + 1] = kept, count
        errors[place] = error / 2 + abs(bias - kept)
