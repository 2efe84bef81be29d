"""Anneal unlinked parts apart. Together, a chain that is good in one is judged by all the rest."""

import numpy as np

from necker.engine.words import pack
from necker.model.arrays import Bits, Integers
from necker.model.network import Network
from necker.optimise.presolve.components import part_of
from necker.optimise.simulated_annealing.annealer import Harvest
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.budget import Budget


class PartsAnnealer(SpinAnnealer):
    """Each part gets its own schedule and its own selection. A harvest holds one state."""

    def __init__(
        self, network: Network, parts: list[Integers], budget: Budget, rng: np.random.Generator
    ) -> None:
        super().__init__(network, budget, rng)
        unread = np.zeros(network.size, bool)  # no link leaves a component
        self.parts = [
            (units, SpinAnnealer(part_of(network, units, unread), budget, rng)) for units in parts
        ]

    def work(self, lanes: int) -> int:
        return sum(part.work(min(lanes, part.lanes)) for _, part in self.parts)

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        bits, sweeps, left = np.empty(self.network.size, bool), [], self.work(lanes)
        for units, part in self.parts:
            width, now = min(lanes, part.lanes), self.budget.elapsed
            ends_at = now + (plan.ends_at - now) * part.work(width) / left
            own = plan._replace(ends_at=ends_at, enough=-np.inf, selection=1.0)
            rows = None if start is None else np.ascontiguousarray(start[:, units])
            harvest = part.timed_by(self.budget).run(own, rows, width, rng)
            bits[units], left = harvest.find.bits, left - part.work(width)
            sweeps.append(harvest.sweeps)
        find = self.settle(bits, rng)
        return Harvest(find, pack(find.bits[None]), np.zeros(1, np.int64), max(sweeps))
