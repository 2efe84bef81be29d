"""One chain on the network's own arrays, for a time limit that set-up alone would use up."""

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import SEARCH_NOISE, next_below
from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.simulated_annealing.annealer import Find
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_kernel

# Laying a network out for a search, and one short anneal of it, take about this long.
_SECONDS_PER_UNIT, _SECONDS_PER_LINK, _CACHED_UNITS = 1.5e-7, 1e-8, 100_000


def seconds_to_set_up(network: Network) -> float:
    """About how long a search takes to its first state. Past the cache, it slows down."""
    seconds = _SECONDS_PER_UNIT * network.size + _SECONDS_PER_LINK * network.graph.links
    seconds *= max(network.size / _CACHED_UNITS, 1) ** 0.3
    return 3 * seconds if network.graph.is_scattered else seconds


def anneal_in_haste(
    network: Network, starts: Bits | None, budget: Budget, rng: np.random.Generator
) -> Find:
    """A local minimum, no worse than the best start. The first descent is made however late."""
    if starts is None:
        bits = rng.integers(0, 2, network.size, bool)
    else:
        bits = starts[network.energy(starts).argmin()].copy()
    began = budget.elapsed
    energy, costs = descend(network, bits, rough=True)
    first, began, reserve = (
        Find(energy, bits.copy()),
        budget.elapsed,
        1.5 * (budget.elapsed - began),
    )
    if (seconds := budget.remaining - reserve) <= 0 or not costs.any():
        return first
    schedule = Schedule.around(costs.mean(keepdims=True))
    while (share := (budget.elapsed - began) / seconds) < 1 and budget.running():
        temperature, seed = float(schedule.at(np.array(share))), np.uint64(rng.integers(2**63))
        _sweep(*network.arrays, float(network.off), bits, temperature, SEARCH_NOISE, seed)
    energy = descend(network, bits, rough=True)[0]
    return Find(energy, bits) if energy < first.energy else first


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
