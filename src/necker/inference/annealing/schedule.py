"""Which temperatures to anneal through, read off the network itself.

Every measure here is an energy between states, so a schedule scales with the weights and is the
same for bits and spins.
"""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from necker.inference.annealing.descent import descend
from necker.model.graph import Floats
from necker.model.network import Network

# The useful range, as shares of the mean cost of a flip in a local minimum. Across lattices,
# random, scale-free and dense graphs, the best ends lie within a factor of 1.5 of these.
_HOT, _COLD = 0.34, 0.075
# Units whose inputs are within this factor of the median unit's share its temperatures.
_SAME_SCALE = 4.0
# Hubs freeze early, and need a hotter start from this factor on.
_HEAVY = 2.0
# Weights may be rounded to this share of the cost of a flip.
_RESOLUTION = 0.02
_RANKS = (np.arange(16) + 0.5) / 16
_RAMP = np.linspace(_HOT, _COLD, 28)
# Where some flips cost very little, a tail goes on down to this share, or lower if many do.
# Each factor of e in it lengthens the schedule by the second share.
_COLDEST, _TAIL_SHARE = 0.015, 0.09
# Fields raise the cost of a flip but not the temperature at which choices are made.
_LEAST_LINK_SHARE = 0.36


@dataclass(frozen=True)
class Schedule:
    """Falling temperatures, each of which deserves an equal share of the sweeps.

    `resolution` is the coarsest step to which weights may be rounded.
    """

    temperatures: Floats
    resolution: float

    @classmethod
    def around(cls, costs: Floats, coldest: float = inf) -> Self:
        """One ramp for each typical cost of a flip, all merged, then a tail down to `coldest`."""
        ramps = np.sort(np.outer(costs, _RAMP), axis=None)[::-1]
        fall = np.log(max(ramps[-1] / coldest, 1))
        steps = int(len(ramps) * min(_TAIL_SHARE * fall, 1))
        tail = ramps[-1] * np.exp(-fall * np.arange(1, steps + 1) / max(steps, 1))
        return cls(np.append(ramps, tail), min(_RESOLUTION * costs.min(), 2 * coldest))

    @classmethod
    def of(cls, network: Network, rng: np.random.Generator) -> Self:
        """The schedule for a network of spins that has links."""
        inputs = _input_sizes(network)
        ranked = np.sort(inputs[inputs > 0])
        if not len(ranked):
            ranked = inputs = np.full(network.size, abs(network.couplings).max(initial=1e-300))
        median = ranked[len(ranked) // 2]
        # Half of the ramps serve the units by their number, and half by their weight.
        weight = np.cumsum(ranked)
        picks = (_RANKS * len(ranked)).astype(int), np.searchsorted(weight, _RANKS * weight[-1])
        scales = ranked[np.concatenate(picks)] / median
        scales[(scales < _HEAVY) & (scales > 1 / _SAME_SCALE)] = 1

        # Costs see what inputs cannot: penalty terms are large, but cancel in any good state.
        costs = descend(network, rng.random(network.size) < 0.5)[1]
        usual = costs[(inputs < _SAME_SCALE * median) & (inputs > median / _SAME_SCALE)]
        cost = np.minimum(usual, 2 * _SAME_SCALE * median).mean()
        field = np.median(abs(network.linear)) / 0.67  # the standard deviation, were they normal
        cost *= max((median / np.hypot(median, field)) ** 3, _LEAST_LINK_SHARE)
        typical = max(cost, median / 1000) * scales
        # Flips far below the rest are ties that a stray term breaks, and the quench settles those.
        cheap = np.sort(np.append(costs[costs > 1e-5 * typical.min()], typical.min()))
        coldest = min(_COLDEST * typical.min(), cheap[len(cheap) // 10] / 5)
        return cls.around(typical, max(coldest, cheap[0] / 5))

    def at(self, progress: Floats) -> Floats:
        """The temperatures at these shares, from 0 to 1, of the way through."""
        count = len(self.temperatures)
        return np.interp(progress * (count - 1), np.arange(count), self.temperatures)

    @property
    def coldest(self) -> float:
        """The last temperature before the quench."""
        return float(self.temperatures[-1])


def _input_sizes(network: Network) -> Floats:
    """The typical size of each unit's input, its strongest link aside, since that just ties it."""
    graph = network.graph
    sizes = abs(network.couplings)
    linked = graph.degrees > 0
    strongest = np.zeros(network.size)
    strongest[linked] = np.maximum.reduceat(sizes, graph.starts[:-1][linked])
    unit = strongest.max(initial=0) or 1.0
    sizes /= unit
    squares = graph.totals(np.square(sizes, out=sizes)) - (strongest / unit) ** 2
    return unit * np.sqrt(np.maximum(squares, 0))
