"""Get good states out of one anneal: for spins by recombining its chains, for groups by choice."""

from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.engine.cached import Dense, Long
from necker.engine.choice import strategy_for
from necker.engine.pacing import Watch
from necker.engine.sparse import Sparse
from necker.engine.strategy import Block, Strategy
from necker.engine.vectors import LANES
from necker.engine.words import ALL_LANES, Words, lane_of, pack, random_words
from necker.inference.annealing.cooling import Cooling, cool
from necker.inference.annealing.descent import descend
from necker.inference.annealing.recombination import contract, cross
from necker.inference.annealing.reduction import reduce
from necker.inference.annealing.schedule import Schedule
from necker.model.network import Bits, Network

# A dense chain has a cost of its own, so fewer and longer chains do better; on many units, half
# as many again.
_DENSE_LANES, _DENSE_UNITS = 16, 600
# From this many units on, an anneal of fewer sweeps than this many times the root of their number
# does better as one chain that is longer.
_LARGE, _SHORT = 12_000, 5
# That chain makes as many sweeps as this many threads would that share a block.
_LONG_CHAIN_THREADS = 6
# Crossing with one chain costs about this share of the sweeps that earn it a turn.
_SWEEPS_PER_CROSSING = 24
_MERGED_SWEEPS = 200


@dataclass(frozen=True)
class Find:
    """A state and its energy."""

    energy: float
    bits: Bits


@dataclass(frozen=True)
class Harvest:
    """The best state made from an anneal, and its chains' last states, ranked from the best.

    `piecewise` says that crossing unrelated chains won more than the spread of their energies,
    which happens only where they differ in many separate regions.
    """

    find: Find
    words: Words
    ranking: NDArray[np.int64]
    sweeps: int
    piecewise: bool = False


class Annealer:
    """Anneals one network, on any number of threads.

    A pickle of it holds no clock and no strategy: a worker gives it the first with `timed_by`, and
    builds the second on first use.
    """

    schedule: Schedule
    crossable = False

    def __init__(self, network: Network, watch: Watch, device: str | None = None) -> None:
        self.network, self.watch, self.device = network, watch, device
        self._built: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"watch": None, "_built": {}}

    def timed_by(self, watch: Watch) -> Self:
        """This annealer on another clock."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), watch=watch)
        return twin

    @property
    def strategy(self) -> Any:
        """The way in which its chains are swept."""
        if "strategy" not in self._built:
            self._built["strategy"] = self._new_strategy()
        return self._built["strategy"]

    def _new_strategy(self) -> Strategy:
        raise NotImplementedError

    @property
    def lanes(self) -> int:
        """The chains in a block."""
        if isinstance(self.strategy, Dense):
            return _DENSE_LANES if self.network.size < _DENSE_UNITS else _DENSE_LANES // 2
        return self.strategy.width

    def work(self, lanes: int) -> int:
        """The cost of one sweep of so many chains, in visits to a link."""
        return self.strategy.work(lanes)

    def _cool(
        self,
        strategy: Strategy,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
    ) -> tuple[Block, int]:
        if start is None:
            words = random_words(rng, self.network.size, lanes)
        elif len(start) == 1:
            words = start[0] * ALL_LANES
        else:
            words = pack(start[np.arange(lanes) % len(start)])
        block = strategy.block(words, rng, lanes)
        plan = replace(plan, enough=plan.enough - self.network.base_energy)
        return block, cool(strategy, block, self.schedule, plan, self.watch)

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        """Anneal `lanes` chains from the rows of `start`, or from random states."""
        raise NotImplementedError

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        """The local minimum beneath a state."""
        raise NotImplementedError


class SpinAnnealer(Annealer):
    """For a network of spins with no groups or tables."""

    def __init__(
        self, network: Network, watch: Watch, rng: np.random.Generator, device: str | None = None
    ) -> None:
        super().__init__(network, watch, device)
        self.schedule = Schedule.of(network, rng)
        # With many links to a unit, differences are all one region, and crossing finds nothing.
        self.crossable = network.graph.links <= 8 * network.size

    def _new_strategy(self) -> Strategy:
        coldest, resolution = self.schedule.coldest, self.schedule.resolution
        return strategy_for(self.network, coldest, resolution=resolution, device=self.device)

    def _one_long_chain(self, plan: Cooling) -> Strategy | None:
        """The strategy for a single chain, if that would do better with this plan's work."""
        strategy, size = self.strategy, self.network.size
        if not (plan.selection and size >= _LARGE and isinstance(strategy, Sparse)):
            return None
        # Threads cannot share one chain. Their number must not steer a repeatable search.
        crowded = plan.threads > _LONG_CHAIN_THREADS and self.watch.seconds < inf
        if plan.sweeps >= _SHORT * sqrt(size) or crowded:
            return None
        if "long" not in self._built:
            self._built["long"] = Long(strategy.survey, strategy.layout)
        return self._built["long"]

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        strategy, size, stretch = self.strategy, self.network.size, 1.0
        if long := self._one_long_chain(plan):
            strategy, stretch = long, strategy.work(lanes) / long.work(1)
            plan, lanes = replace(plan, sweeps=int(plan.sweeps * stretch)), 1
        block, sweeps = self._cool(strategy, plan, start, lanes, rng)
        sweeps = round(sweeps / stretch)
        energies, words = strategy.energies(block), strategy.words(block)
        ranking = np.argsort(energies, kind="stable")
        del block
        if lanes > LANES:
            words = pack(np.array([lane_of(words, lane) for lane in ranking[:LANES]]))
            ranking = np.arange(LANES)
        find = self.settle(lane_of(words, ranking[0]), rng)
        if find.energy <= plan.enough or self.watch.stopped or not self.crossable:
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

    def combine(self, base: Find, words: Words, lanes: NDArray, rng: np.random.Generator) -> Find:
        """Merge the units that move together in these chains, and anneal the small network left."""
        merged = contract(self.network, base.bits, words, lanes)
        reduction = reduce(merged.network, self.watch)
        core, bits = reduction.core, np.zeros(0, bool)
        if 2 * core.size > self.network.size or not self.watch.running():
            return base
        if core.size:
            small = SpinAnnealer(core, self.watch, rng)
            found = small.run(Cooling(_MERGED_SWEEPS, selection=0.3), None, small.lanes, rng).find
            bits = small.cross(found, pack(np.ones((1, core.size), bool)), np.zeros(1, int)).bits
        found = self.settle(merged.expand(reduction.restore(bits)), rng)
        return found if found.energy <= base.energy else base


class GroupAnnealer(Annealer):
    """For a network with groups or tables. A state that breaks a table has infinite energy."""

    def __init__(self, network: Network, watch: Watch, device: str | None = None) -> None:
        super().__init__(network, watch, device)
        spans = self.strategy.spans
        # A span bounds a move's cost from above, often loosely, so lower scales get their turn.
        scales = np.quantile(spans[spans > 0] if spans.any() else 1.0, [0.1, 0.4, 0.7, 1.0])
        self.schedule = Schedule.around(np.outer(scales, [1, 0.4, 0.15]))

    def _new_strategy(self) -> Strategy:
        return strategy_for(self.network, 0.0, device=self.device)

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        most = 64 * (self.strategy.spans.sum() or 1.0)
        penalty = min(self.strategy.penalty * 2.0 ** min(plan.stiffness, 60), most)
        return self._harvest(
            *self._cool(self.strategy.with_penalty(penalty), plan, start, lanes, rng)
        )

    def _harvest(self, block: Block, sweeps: int) -> Harvest:
        words = None
        # The bound is for chains that wander among forbidden states.
        for _ in range(200):
            if words is not None and not ((words ^ block.words) << (LANES - block.lanes)).any():
                break
            words = block.words.copy()
            self.strategy.sample(block, np.zeros(1))
        ranking = np.lexsort((self.strategy.energies(block), self.strategy.broken(block)))
        words = self.strategy.words(block)
        bits = lane_of(words, ranking[0])
        return Harvest(Find(self.network.energy(bits), bits), words, ranking, sweeps)

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        return self._harvest(self.strategy.block(pack(bits[None]), rng, 1), 0).find
