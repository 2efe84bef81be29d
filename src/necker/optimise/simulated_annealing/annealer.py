"""What every annealer offers: one anneal of a block of chains, and the states that it yields."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.gpu import on_gpu
from necker.engine.local_fields.dense import DenseFields
from necker.engine.multispin.chromatic import Chromatic
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block, Strategy
from necker.engine.words import ALL_LANES, Words, pack, random_words, unpack
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.population_annealing import anneal_population
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find

# A dense chain has a cost of its own, so fewer and longer chains do better; on many units, half
# as many again.
_DENSE_LANES, _DENSE_UNITS = 16, 600
_QUENCH_SWEEPS = 4


class Outcome(NamedTuple):
    """The best state made from an anneal, and its chains' last states, ranked from the best.

    `piecewise` says that crossing unrelated chains won more than the spread of their energies,
    which happens only where they differ in many separate regions. `memory` goes to the block's
    next round.
    """

    find: Find
    words: Words
    ranking: NDArray[np.int64]
    sweeps: int
    piecewise: bool = False
    memory: Any = None


class Annealer:
    """Anneals one network, on any number of threads.

    A pickle of it holds no strategy, which a worker builds on first use. `crossable` says that
    crossover may gain, `is_scalar` that a block is one chain, and `keeps_rules` that its moves
    keep the network's cardinality constraints.
    """

    schedule: Schedule
    name = "population annealing"
    crossable = is_scalar = keeps_rules = False

    def __init__(self, network: Network, device: str | None = None) -> None:
        self.network, self.device = network, device
        self._built: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}}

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
        if isinstance(self.strategy, DenseFields):
            return _DENSE_LANES if self.network.size < _DENSE_UNITS else _DENSE_LANES // 2
        return self.strategy.width

    @property
    def fills_the_machine(self) -> bool:
        """Whether one block keeps a GPU busy, or all the threads."""
        return not self.is_scalar and (isinstance(self.strategy, Chromatic) or on_gpu(self.device))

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
        budget: Budget,
    ) -> tuple[Block, int]:
        if start is None:
            words = random_words(rng, self.network.size, lanes)
        elif len(start) == 1:
            words = start[0] * ALL_LANES
        else:
            words = pack(start[np.arange(lanes) % len(start)])
        block = strategy.block(words, rng, lanes)
        plan = plan._replace(enough=plan.enough - self.network.base_energy)
        return block, anneal_population(strategy, block, self.schedule, plan, budget)

    def run(
        self,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        """Anneal `lanes` chains from the rows of `start`, or from random states."""
        raise NotImplementedError

    def resume(self, memory: Any, *terms: Any) -> Outcome:
        """As `run`, for a block whose last outcome had this `memory`. An anneal needs none."""
        return self.run(*terms)

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        """The local minimum beneath a state."""
        raise NotImplementedError

    def proves(self, bits: Bits) -> bool:
        """Whether a state meets a lower bound on the energy that this annealer knows."""
        return False

    def shallow_states(self, best: Bits, rng: np.random.Generator, budget: Budget) -> Bits:
        """States of the shallower local minima, which a good anneal passes by."""
        outcome = self.run(Cooling(_QUENCH_SWEEPS, selection=0.0), None, LANES, rng, budget)
        return np.vstack([outcome.find.bits, unpack(outcome.words, len(outcome.ranking))])
