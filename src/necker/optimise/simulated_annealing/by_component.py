"""Anneal components apart. Together, a chain that is good in one is judged by all the rest."""

import numpy as np

from necker.engine.words import pack
from necker.model.arrays import Bits, Integers
from necker.model.network import Network
from necker.optimise.presolve.components import part_of
from necker.optimise.simulated_annealing.annealer import Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.budget import Budget


class ComponentAnnealer(SpinAnnealer):
    """Each part gets its own schedule and its own selection. An outcome holds one state."""

    def __init__(self, network: Network, parts: list[Integers], rng: np.random.Generator) -> None:
        super().__init__(network, rng)
        unread = np.zeros(network.size, bool)  # no link leaves a component
        self.parts = [
            (units, SpinAnnealer(part_of(network, units, unread), rng)) for units in parts
        ]

    def work(self, lanes: int) -> int:
        return sum(part.work(min(lanes, part.lanes)) for _, part in self.parts)

    def run(
        self,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        bits, sweeps, left = np.empty(self.network.size, bool), [], self.work(lanes)
        began = budget.elapsed
        for units, part in self.parts:
            width = min(lanes, part.lanes)
            seconds = (plan.seconds - (budget.elapsed - began)) * part.work(width) / left
            own = plan._replace(seconds=seconds, enough=-np.inf, selection=1.0)
            rows = None if start is None else np.ascontiguousarray(start[:, units])
            outcome = part.run(own, rows, width, rng, budget)
            bits[units], left = outcome.find.bits, left - part.work(width)
            sweeps.append(outcome.sweeps)
        find = self.settle(bits, rng)
        return Outcome(find, pack(find.bits[None]), np.zeros(1, np.int64), max(sweeps))
