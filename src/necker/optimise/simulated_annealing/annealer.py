"""What every annealer offers: one anneal of a block of chains, and the states that it yields."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from necker.engine.local_fields.dense import DenseFields
from necker.engine.strategy import Block, Strategy
from necker.engine.words import ALL_LANES, Words, pack, random_words
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.simulated_annealing.cooling import Cooling, cool
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget

# A dense chain has a cost of its own, so fewer and longer chains do better; on many units, half
# as many again.
_DENSE_LANES, _DENSE_UNITS = 16, 600


@dataclass(frozen=True)
class Find:
    """A state and its energy."""

    energy: float
    bits: Bits


class Harvest(NamedTuple):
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

    def __init__(self, network: Network, budget: Budget, device: str | None = None) -> None:
        self.network, self.budget, self.device = network, budget, device
        self._built: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"budget": None, "_built": {}}

    def timed_by(self, budget: Budget) -> Self:
        """This annealer on another clock."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), budget=budget)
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
        if isinstance(self.strategy, DenseFields):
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
        plan = plan._replace(enough=plan.enough - self.network.base_energy)
        return block, cool(strategy, block, self.schedule, plan, self.budget)

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        """Anneal `lanes` chains from the rows of `start`, or from random states."""
        raise NotImplementedError

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        """The local minimum beneath a state."""
        raise NotImplementedError
