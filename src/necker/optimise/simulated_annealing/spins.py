"""Anneal a network of spins, and recombine the chains into a better state."""

from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray

from necker.engine.choice import strategy_for
from necker.engine.local_fields.sparse import SparseFields
from necker.engine.multispin.strategy import MultiSpin
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Strategy
from necker.engine.words import Words, lane_of, pack
from necker.model.arrays import Bits, Integers
from necker.model.network import Network
from necker.optimise.crossover.partition_crossover import contract, cross
from necker.optimise.descent import descend
from necker.optimise.presolve.components import part_of, tiles
from necker.optimise.presolve.reduction import reduce
from necker.optimise.simulated_annealing.annealer import Annealer, Find, Harvest
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget
from necker.runtime.threads import share_out

# From this many units on, an anneal of fewer sweeps than this many times the root of their number
# does better as one chain that is longer.
_LARGE, _SHORT = 12_000, 5
# That chain makes as many sweeps as this many threads would that share a block.
_LONG_CHAIN_THREADS = 6
# Crossing with one chain costs about this share of the sweeps that earn it a turn.
_SWEEPS_PER_CROSSING = 24
_MERGED_SWEEPS = 200


class SpinAnnealer(Annealer):
    """For a network of spins with no groups or tables."""

    def __init__(
        self, network: Network, budget: Budget, rng: np.random.Generator, device: str | None = None
    ) -> None:
        super().__init__(network, budget, device)
        self.schedule = Schedule.of(network, rng)
        # With many links to a unit, differences are all one region, and crossing finds nothing.
        self.crossable = network.graph.links <= 8 * network.size

    def _new_strategy(self) -> Strategy:
        coldest, resolution = self.schedule.coldest, self.schedule.resolution
        return strategy_for(self.network, coldest, resolution=resolution, device=self.device)

    def _one_long_chain(self, plan: Cooling) -> Strategy | None:
        """The strategy for a single chain, if that would do better with this plan's work."""
        strategy, size = self.strategy, self.network.size
        if not (plan.selection and size >= _LARGE and isinstance(strategy, MultiSpin)):
            return None
        # Threads cannot share one chain. Their number must not steer a repeatable search.
        crowded = plan.threads > _LONG_CHAIN_THREADS and self.budget.seconds < inf
        if plan.sweeps >= _SHORT * sqrt(size) or crowded:
            return None
        if "long" not in self._built:
            self._built["long"] = SparseFields(strategy.quantiser, strategy.layout)
        return self._built["long"]

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        strategy, size, stretch = self.strategy, self.network.size, 1.0
        if long := self._one_long_chain(plan):
            strategy, stretch = long, strategy.work(lanes) / long.work(1)
            plan, lanes = plan._replace(sweeps=int(plan.sweeps * stretch)), 1
        block, sweeps = self._cool(strategy, plan, start, lanes, rng)
        sweeps = round(sweeps / stretch)
        energies, words = strategy.energies(block), strategy.words(block)
        ranking = np.argsort(energies, kind="stable")
        del block
        if lanes > LANES:
            words = pack(np.array([lane_of(words, lane) for lane in ranking[:LANES]]))
            ranking = np.arange(LANES)
        find = self.settle(lane_of(words, ranking[0]), rng)
        if find.energy <= plan.enough or self.budget.stopped or not self.crossable:
            return Harvest(find, words, ranking, sweeps)
        count = sweeps // _SWEEPS_PER_CROSSING
        if not plan.selection:
            count += 3 if size >= _LARGE else 10
        crossed = self.cross(find, words, ranking[1 : 1 + count])
        piecewise = not plan.selection and find.energy - crossed.energy > energies.std()
        return Harvest(crossed, words, ranking, sweeps, piecewise)

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        bits = bits.copy()
        return Find(descend(self.network, bits)[0], bits)

    def cross(self, base: Find, words: Words, lanes: NDArray) -> Find:
        """`base` with the regions of these chains that are no worse."""
        if not len(lanes):
            return base
        bits = base.bits.copy()
        cross(self.network, bits, words, lanes)
        return Find(descend(self.network, bits)[0], bits)

    def combine(
        self, base: Find, words: Words, lanes: NDArray, rng: np.random.Generator, threads: int = 1
    ) -> Find:
        """A state at least as good as `base`, made of its parts and those of these chains.

        A large network is merged tile by tile. Each has its own seed, so threads change nothing.
        """
        network, bits = self.network, base.bits.copy()

        def merge_tile(task: tuple[Integers, np.int64]) -> None:
            units, own_rng = task[0], np.random.default_rng(task[1])
            if self.budget.running():
                part, old = part_of(network, units, base.bits), base.bits[units]
                new = self._merge(part, old, words[units], lanes, own_rng)
                if np.diff(part.energy(np.array([old, new]))) <= 0:
                    bits[units] = new

        if parts := tiles(network.graph, rng):
            tasks = list(zip(parts, rng.integers(2**63, size=len(parts)), strict=True))
            share_out(merge_tile, tasks, threads, self.budget)
        elif (bits := self._merge(network, base.bits, words, lanes, rng)) is base.bits:
            return base
        found = self.settle(bits, rng)
        return found if found.energy <= base.energy else base

    def _merge(
        self, network: Network, base: Bits, words: Words, lanes: NDArray, rng: np.random.Generator
    ) -> Bits:
        """Join the units that move together in these chains, and anneal the small network left."""
        merged = contract(network, base, words, lanes)
        reduction = reduce(merged.network, self.budget)
        core, bits = reduction.core, np.zeros(0, bool)
        if 2 * core.size > network.size or not self.budget.running():
            return base
        if core.size:
            small = SpinAnnealer(core, self.budget, rng)
            found = small.run(Cooling(_MERGED_SWEEPS, selection=0.3), None, small.lanes, rng).find
            bits = small.cross(found, pack(np.ones((1, core.size), bool)), np.zeros(1, int)).bits
        return merged.expand(reduction.restore(bits))
