"""A memetic algorithm: a small population in which every child is improved by tabu search.

A child replaces its worse parent, as in Galinier & Hao (1999). Ours: a population that has stopped
gaining makes way for a new one, and the depths of their searches follow Luby's sequence.
"""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from necker.model.arrays import Bits, Integers
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.simulated_annealing.restarts import luby
from necker.optimise.tabu.walker import TabuMemory, Walker
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find

_MEMBERS, _PATIENCE = 10, 100
# One tabu search cannot be stopped, so it ends after this many visits, or about 30 ms.
_MOST_VISITS = 100_000_000
# What breeding a child costs in Python.
_CHILD_VISITS = 150_000


@dataclass
class Population:
    """Members with their costs. `start` is the next to be searched.

    `barren` counts the children since the last that was below `lowest`.
    """

    restarts: int = 0
    start: Integers | None = None
    members: list[tuple[float, Integers]] = field(default_factory=list)
    lowest: float = inf
    barren: int = 0


class Memetic(Walker):
    """Over states in which row r has the unit `cells[r, values[r]]` on.

    The annealer of the same rules repairs starts, and judges and proves states.
    """

    keeps_rules = True

    def __init__(self, annealer: ConstrainedAnnealer, cells: Integers, depth: int) -> None:
        super().__init__(annealer.network)
        self.annealer, self.cells, self.depth = annealer, cells, depth

    def random(self, rng: np.random.Generator) -> Integers:
        """Values at random."""
        raise NotImplementedError

    def cross(self, one: Integers, other: Integers, rng: np.random.Generator) -> Integers:
        """A child of two members."""
        raise NotImplementedError

    def search(self, values: Integers, steps: int, visits: int, seed: int) -> tuple[float, int]:
        """Replace `values` by the best within either limit. Returns their cost, and the visits."""
        raise NotImplementedError

    def values_of(self, bits: Bits) -> Integers:
        """The values of a state that meets the rules."""
        return (bits[self.cells] & (self.cells >= 0)).argmax(axis=1)

    def begin(self, start: Bits | None, rng: np.random.Generator) -> Population:
        if start is None:
            return Population()
        near = self.annealer.exchanges.state_near(start, rng)
        return Population(start=self.values_of(near))

    def leg(self, walk: TabuMemory, rng: np.random.Generator) -> int:
        population, members = walk.state, walk.state.members
        place = len(members)
        if population.start is not None:
            values, population.start = population.start, None
        elif place < _MEMBERS:
            values = self.random(rng)
        else:
            other, place = sorted(rng.permutation(place)[:2], key=lambda at: members[at][0])
            values = self.cross(members[other][1], members[place][1], rng)
        steps = self.depth * luby(population.restarts + 1)
        cost, visits = self.search(values, steps, _MOST_VISITS, int(rng.integers(2**63)))
        members[place : place + 1] = [(cost, values)]
        population.barren += 1
        if cost < population.lowest:
            population.lowest, population.barren = cost, 0
        if population.barren > _PATIENCE:
            walk.state = Population(population.restarts + 1)
        if cost < walk.cost:
            bits, rows = np.zeros(self.network.size, bool), np.arange(len(self.cells))
            bits[self.cells[rows, values[rows]]] = True
            walk.improve(cost, bits)
        return visits + _CHILD_VISITS

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        return self.annealer.settle(bits, rng)

    def proves(self, bits: Bits) -> bool:
        return self.annealer.proves(bits)

    def shallow_states(self, best: Bits, rng: np.random.Generator, budget: Budget) -> Bits:
        return self.annealer.shallow_states(best, rng, budget)
