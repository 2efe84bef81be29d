"""Anneal a network with groups or tables, a whole variable at a time."""

import numpy as np

from necker.engine.choice import strategy_for
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block, Strategy
from necker.engine.words import lane_of, pack
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find


class GroupAnnealer(Annealer):
    """For a network with groups or tables. A state that breaks a table has infinite energy."""

    def __init__(self, network: Network, device: str | None = None) -> None:
        super().__init__(network, device)
        spans = self.strategy.spans
        # A span bounds a move's cost from above, often loosely, so lower scales get their turn.
        scales = np.quantile(spans[spans > 0] if spans.any() else 1.0, [0.1, 0.4, 0.7, 1.0])
        self.schedule = Schedule.around(np.outer(scales, [1, 0.4, 0.15]))

    def _new_strategy(self) -> Strategy:
        return strategy_for(self.network, 0.0, device=self.device)

    def run(
        self,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        most = 64 * (self.strategy.spans.sum() or 1.0)
        penalty = min(self.strategy.penalty * 2.0 ** min(plan.stiffness, 60), most)
        return self._outcome(
            *self._cool(self.strategy.with_penalty(penalty), plan, start, lanes, rng, budget)
        )

    def _outcome(self, block: Block, sweeps: int) -> Outcome:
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
        return Outcome(Find(self.network.energy(bits), bits), words, ranking, sweeps)

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        return self._outcome(self.strategy.block(pack(bits[None]), rng, 1), 0).find
