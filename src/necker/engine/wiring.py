"""Lay a network out for the sweeps: whole-number weights, narrow lanes, a quick order."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.row_sums import row_sums
from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph
from necker.runtime.jit import lean_kernel

# The largest gap that lanes of 1, 2, 4 and 8 bytes are trusted with. A weight may be twice the
# largest gap, and must fit the last two types whole.
LANE_LIMITS = (127, 32767, 2**30 - 1, 2**62)
# With all but a few units in narrow lanes, the rest take wider ones at little cost.
_NARROW_SHARE = 0.9
_NEIGHBOURHOOD = 2**15
# So many weights and biases nearly always have the same common measure as all of them.
_SAMPLE = 256
_ROUNDING = 4e-15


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


class Survey:
    """The sizes in a network of the paper's form, from which a step is chosen.

    Attributes
    ----------
    reach : the greatest size that each unit's gap can take
    measure : the largest number of which all weights and biases are whole multiples, or 0
    """

    def __init__(self, graph: Graph, weights: Floats, biases: Floats) -> None:
        self.graph = graph
        # Read-only views, so that one compiled kernel serves every caller.
        self.weights, self.biases = weights.view(), biases.view()
        self.weights.flags.writeable = self.biases.flags.writeable = False
        sums = row_sums(graph, self.weights)
        self.reach = abs(self.biases + sums.total / 2) + sums.spread / 2
        self.measure = _common_measure(self.weights, self.biases, self.reach.max(initial=0))

    def step(self, resolution: float, narrowest: int = 0, share: float = _NARROW_SHARE) -> float:
        """The step that puts `share` of the units in the narrowest lanes that `resolution` allows.

        A common measure keeps the weights exact, and serves however coarse it is. Otherwise the
        lanes are at least `2**narrowest` bytes wide.
        """
        widest = self.reach.max(initial=0)
        if widest == 0:
            return 1.0
        rank = int(share * (len(self.reach) - 1))
        usual = np.partition(self.reach, rank)[rank] or widest
        slack = self.graph.degrees.max() / 4 + 1
        finest = widest / (LANE_LIMITS[3] / 2)
        for width, span in enumerate((usual, usual, widest)):
            limit = LANE_LIMITS[width]
            if span <= limit * self.measure:
                break
            step = span / (limit - min(slack, limit / 16))
            if width >= narrowest and step <= resolution:
                return max(step, finest)
        return max(self.measure, finest)

    def is_exact(self, step: float, tolerance: float) -> bool:
        """Whether `step` is the measure, and hides no bias that matters at this `tolerance`."""
        sizes = abs(self.biases)
        return step == self.measure and not 0 < tolerance < sizes[sizes < step / 2].max(initial=0)

    @cached_property
    def smallest(self) -> float:
        """The size of the smallest weight or bias that is not zero."""
        sizes = abs(np.concatenate([self.weights, self.biases]))
        return sizes.min(initial=np.inf, where=sizes > 0)

    def lay_out(self, step: float, in_order: bool = False) -> Layout:
        """Round to whole steps. `in_order` keeps the units' own order, in lanes of one width."""
        graph = self.graph
        # Rounding moves each term of a gap by at most a quarter of a step, and the bias by half.
        bounds = self.reach / step + (-0.25 if step == self.measure else graph.degrees / 4 + 0.5)
        widths = (bounds > LANE_LIMITS[0]).view(np.uint8) + (bounds > LANE_LIMITS[1])
        if in_order:
            widths[:] = widths.max(initial=0)
            order = np.arange(graph.size, dtype=np.uint32)
        else:
            order = _quick_order(graph, widths)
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
        _wire(*source, step, np.dtype(kind).kind == "i", order, places, wiring, errors)
        return wiring, errors

    def wire_precisely(
        self, order: Indices, step: float, tolerance: float, double: bool = False
    ) -> tuple[Wiring, Floats]:
        """Like `wire`, in float32 if that is within `tolerance` and not `double`, else float64."""
        reach, exact = self.reach.max(initial=0), self.is_exact(step, tolerance)
        single = reach * 2.0**-24 <= tolerance or (exact and reach < step * 2**23)
        kind = np.float32 if single and not double else np.float64
        wiring, errors = self.wire(order, step, kind, np.zeros(2, np.int64))
        if exact:
            # A measure such as 0.1 divides with rounding, which would break ties when cold.
            np.rint(wiring.weights, out=wiring.weights), np.rint(wiring.biases, out=wiring.biases)
        return wiring, errors


def _quick_order(graph: Graph, widths: NDArray[np.uint8]) -> Indices:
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


def _common_measure(weights: Floats, biases: Floats, largest: float) -> float:
    for count in (_SAMPLE, None):
        measure = _euclid(weights[:count], biases[:count], largest)
        # Errors that passed one at a time must not have added up.
        if measure and _are_multiples(weights, biases, measure, largest):
            return measure
        if not measure and len(weights):
            break
    return 0.0


@lean_kernel
def _euclid(weights: Floats, biases: Floats, largest: float) -> float:
    measure, rounding = 0.0, _ROUNDING * largest
    for k in range(len(weights) + len(biases)):
        value = abs(weights[k] if k < len(weights) else biases[k - len(weights)])
        if value == measure or value == 0:
            continue
        if measure > 0 and abs(value - measure * np.rint(value / measure)) <= rounding:
            continue
        # Each step magnifies rounding, so the result is read off `value`.
        divisor, rest = value, measure
        while rest > 1e-10 * largest:
            divisor, rest = rest, abs(divisor - rest * np.rint(divisor / rest))
        divisor = value / max(np.rint(value / divisor), 1.0)
        if divisor <= 1e-10 * largest:
            return 0.0
        if abs(measure - divisor * np.rint(measure / divisor)) > rounding:
            return 0.0
        measure = divisor
    return measure


@lean_kernel
def _are_multiples(weights: Floats, biases: Floats, measure: float, largest: float) -> bool:
    misfits = 0
    # Only what is left of a bias after cancellation may pass for zero. Any other term that is
    # dwarfed by the measure still decides something once the huge terms are out of play.
    for values, least in ((weights, measure / 2), (biases, measure * 2.0**-56)):
        for k in range(np.uint64(len(values))):
            size = abs(values[k])
            rest = abs(size - measure * np.rint(size / measure))
            misfits += (rest > _ROUNDING * largest) | ((size > 0) & (size < least))
    return not misfits


@lean_kernel
def _wire(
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
