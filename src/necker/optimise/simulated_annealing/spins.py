"""Anneal a network of spins, and recombine the chains into a better state."""

from math import inf, sqrt

import numpy as np
from numpy.typing import NDArray

from necker.engine.choice import strategy_for
from necker.engine.local_fields.sparse import SparseFields
from necker.engine.multispin.strategy import MultiSpin
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Strategy
from necker.engine.words import Words, lane_of, pack, unpack
from necker.model.arrays import Bits, Integers
from necker.model.network import Network
from necker.optimise.crossover.genetic_renormalisation import contract
from necker.optimise.crossover.partition_crossover import cross
from necker.optimise.crossover.tiles import tiles
from necker.optimise.descent import descend
from necker.optimise.presolve.components import part_of
from necker.optimise.presolve.reduction import reduce
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find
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
        self, network: Network, rng: np.random.Generator, device: str | None = None
    ) -> None:
        super().__init__(network, device)
        self.schedule = Schedule.of(network, rng)
        # With many links to a unit, differences are all one region, and crossing finds nothing.
        self.crossable = network.graph.links <= 8 * network.size

    def _new_strategy(self) -> Strategy:
        coldest, resolution = self.schedule.coldest, self.schedule.resolution
        return strategy_for(self.network, coldest, resolution=resolution, device=self.device)

    def _one_long_chain(self, plan: Cooling, budget: Budget) -> Strategy | None:
        """The strategy for a single chain, if that would do better with this plan's work."""
        strategy, size = self.strategy, self.network.size
        if not (plan.selection and size >= _LARGE and isinstance(strategy, MultiSpin)):
            return None
        # Threads cannot share one chain. Their number must not steer a repeatable search.
        crowded = plan.threads > _LONG_CHAIN_THREADS and budget.seconds < inf
        if plan.sweeps >= _SHORT * sqrt(size) or crowded:
            return None
        if "long" not in self._built:
            self._built["long"] = SparseFields(strategy.quantiser, strategy.layout)
        return self._built["long"]

    def run(
        self,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        strategy, size, stretch = self.strategy, self.network.size, 1.0
        if long := self._one_long_chain(plan, budget):
            strategy, stretch = long, strategy.work(lanes) / long.work(1)
            plan, lanes = plan._replace(sweeps=int(plan.sweeps * stretch)), 1
        block, sweeps = self._cool(strategy, plan, start, lanes, rng, budget)
        sweeps = round(sweeps / stretch)
        energies, words = strategy.energies(block), strategy.words(block)
        ranking = np.argsort(energies, kind="stable")
        del block
        if lanes > LANES:
            words = pack(np.array([lane_of(words, lane) for lane in ranking[:LANES]]))
            ranking = np.arange(LANES)
        find = self.settle(lane_of(words, ranking[0]), rng)
        if find.energy <= plan.enough or budget.stopped or not self.crossable:
            return Outcome(find, words, ranking, sweeps)
        count = sweeps // _SWEEPS_PER_CROSSING
        if not plan.selection:
            count += 3 if size >= _LARGE else 10
        crossed = self.cross(find, words, ranking[1 : 1 + count])
        piecewise = not plan.selection and find.energy - crossed.energy > energies.std()
        return Outcome(crossed, words, ranking, sweeps, piecewise)

    def reads(
        self,
        plan: Cooling,
        starts: Bits | None,
        count: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Bits:
        """The local minimum that each of `count` independent chains ends in."""
        block = self._cool(self.strategy, plan, starts, count, rng, budget)[0]
        bits = unpack(self.strategy.words(block), count)
        descend(self.network, bits, rough=True)
        return bits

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
        self,
        base: Find,
        words: Words,
        lanes: NDArray,
        rng: np.random.Generator,
        budget: Budget,
        threads: int = 1,
    ) -> Find:
        """A state at least as good as `base`, made of its parts and those of these chains.

        A large network is merged tile by tile. Each has its own seed, so threads change nothing.
        """
        network, bits = self.network, base.bits.copy()

        def merge_tile(task: tuple[Integers, np.int64]) -> None:
            units, own_rng = task[0], np.random.default_rng(task[1])
            if budget.running():
                part, old = part_of(network, units, base.bits), base.bits[units]
                new = self._merge(part, old, words[units], lanes, own_rng, budget)
                if np.diff(part.energy(np.array([old, new]))) <= 0:
                    bits[units] = new

        if parts := tiles(network.graph, rng):
            tasks = list(zip(parts, rng.integers(2**63, size=len(parts)), strict=True))
            share_out(merge_tile, tasks, threads, budget)
        elif (bits := self._merge(network, base.bits, words, lanes, rng, budget)) is base.bits:
            return base
        found = self.settle(bits, rng)
        return found if found.energy <= base.energy else base

    def _merge(
        self,
        network: Network,
        base: Bits,
        words: Words,
        lanes: NDArray,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Bits:
        """Join the units that move together in these chains, and anneal the small network left."""
        merged = contract(network, base, words, lanes)
        reduction = reduce(merged.network, budget)
        core, bits = reduction.core, np.zeros(0, bool)
        if 2 * core.size > network.size or not budget.running():
            return base
        if core.size:
            small = SpinAnnealer(core, rng)
            found = small.run(
                Cooling(_MERGED_SWEEPS, selection=0.3), None, small.lanes, rng, budget
            ).find
            bits = small.cross(found, pack(np.ones((1, core.size), bool)), np.zeros(1, int)).bits
        return merged.expand(reduction.restore(bits))
