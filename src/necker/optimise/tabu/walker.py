"""A search that takes its turns as an annealer does, but goes on from where it left off."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from necker.engine.words import pack
from necker.model.arrays import Bits
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find

# A sweep stands for about the work of an annealer's: so many visits for each unit and each link.
_UNIT_VISITS, _LINK_VISITS = 100, 2
# Judging a state costs a few sweeps, so a target is looked for only this often.
_SWEEPS_TO_A_LOOK = 16


@dataclass
class TabuMemory:
    """What a block remembers: the method's own `state`, and the best `bits` by its own `cost`.

    `find` is what the network makes of those bits, once they have been judged.
    """

    state: Any
    cost: float = inf
    bits: Any = None
    find: Find | None = None

    def improve(self, cost: float, bits: Bits) -> None:
        """Take a new best state."""
        self.cost, self.bits, self.find = cost, bits, None


class Walker(Annealer):
    """Walks in legs of a few milliseconds, until its cost falls to `floor`."""

    is_scalar = True
    floor = -inf

    @property
    def lanes(self) -> int:
        return 1

    def work(self, lanes: int) -> int:
        return _UNIT_VISITS * self.network.size + _LINK_VISITS * self.network.graph.links

    def begin(self, start: Bits | None, rng: np.random.Generator) -> Any:
        """The method's state at `start`, or at random."""
        raise NotImplementedError

    def leg(self, walk: TabuMemory, rng: np.random.Generator) -> int:
        """Walk on, and return the work in visits. The first leg gives `walk` its bits."""
        raise NotImplementedError

    def resume(
        self,
        memory: TabuMemory | None,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        walk = memory or TabuMemory(self.begin(None if start is None else rng.choice(start), rng))
        work, done, looked = self.work(lanes), 0, 0
        while not done or (done < plan.sweeps * work and budget.running()):
            done += self.leg(walk, rng)
            if walk.cost <= self.floor:
                break
            if plan.enough > -inf and done >= looked + _SWEEPS_TO_A_LOOK * work:
                looked = done
                if self._judge(walk, rng).energy <= plan.enough:
                    break
        find, sweeps = self._judge(walk, rng), -(-done // work)
        return Outcome(find, pack(find.bits[None]), np.zeros(1, np.int64), sweeps, memory=walk)

    def _judge(self, walk: TabuMemory, rng: np.random.Generator) -> Find:
        if walk.find is None:
            walk.find = self.settle(walk.bits, rng)
        return walk.find
