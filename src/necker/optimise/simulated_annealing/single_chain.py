"""One chain on the network's own arrays, for a time limit that set-up alone would use up."""

from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import SEARCH_NOISE, next_below
from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.presolve.presolved import Presolved
from necker.optimise.simulated_annealing.cooling import Cooling, cool
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_kernel
from necker.runtime.scheduler import Find, Report

# Laying a network out for a search, and one short anneal of it, take about this long.
_SECONDS_PER_UNIT, _SECONDS_PER_LINK, _CACHED_UNITS = 1.5e-7, 1e-8, 100_000
_MOST_STAGES = 32


def seconds_to_set_up(network: Network) -> float:
    """About how long a search takes to its first state. Past the cache, it slows down."""
    seconds = _SECONDS_PER_UNIT * network.size + _SECONDS_PER_LINK * network.graph.links
    seconds *= max(network.size / _CACHED_UNITS, 1) ** 0.3
    return 3 * seconds if network.graph.is_scattered else seconds


class SingleChain:
    """One slice, which takes all the time. Its first descent is made however late."""

    name = "simulated annealing"

    def __init__(self, presolved: Presolved, starts: Bits | None, rng: np.random.Generator) -> None:
        self.presolved, self.starts, self.rng = presolved, starts, rng

    def advance(self, work: float, budget: Budget) -> Report:
        network, rng = self.presolved.core, self.rng
        if self.starts is None:
            bits = rng.integers(0, 2, network.size, bool)
        else:
            starts = self.presolved.reduction.project(self.starts)
            bits = starts[network.energy(starts).argmin()].copy()
        began = budget.elapsed
        energy, costs = descend(network, bits, rough=True)
        best, descent = Find(energy, bits.copy()), max(budget.elapsed - began, 1e-9)

        def sweep(temperatures: Floats) -> None:
            for temperature in takewhile(lambda _: budget.running(), temperatures):
                seed, off = np.uint64(rng.integers(2**63)), float(network.off)
                _sweep(*network.arrays, off, bits, temperature, SEARCH_NOISE, seed)

        seconds = budget.remaining - 1.5 * descent
        if seconds > 0 and costs.any() and budget.running():
            # A descent takes at least as long as two sweeps.
            plan = Cooling(int(2 * seconds / descent) + 1, seconds)
            schedule, pace = Schedule.around(costs.mean(keepdims=True)), Pace(budget, network.size)
            cool(sweep, schedule, plan, pace, min(2 * plan.sweeps, _MOST_STAGES), 1)
            if (energy := descend(network, bits, rough=True)[0]) < best.energy:
                best = Find(energy, bits)
        return Report(budget.elapsed - began + descent, self.presolved.restore(best), done=True)


@lean_kernel
def _sweep(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    bits: Bits,
    temperature: float,
    noise: NDArray[np.float32],
    seed: np.uint64,
) -> None:
    span = 1 - off
    for i in range(len(bits)):
        field = linear[i]
        for k in range(starts[i], starts[i + 1]):
            field += couplings[k] * (off + span * bits[neighbours[k]])
        draw, seed = next_below(seed, len(noise))
        bits[i] ^= span * (1 - 2 * bits[i]) * field < temperature * noise[draw]
