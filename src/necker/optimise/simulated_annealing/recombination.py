"""When to recombine what an anneal found, with its own chains or with the pool's elite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.words import pack
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find

# Merging over this many unrelated states leaves a network that is small, but has choices.
PARTNERS = 5
_MISSES_ALLOWED = 3
# A merge costs about this many visits for each unit and link, and this many more in Python.
_MERGE_VISITS, _FIXED_VISITS = 100, 2_000_000
_MOST_PATIENCE = 16


@dataclass
class _MergeCredit:
    """Allows a merge after `patience` times its cost in sweeps; a miss doubles the patience."""

    price: float
    saved: float = 0.0
    patience: int = 2

    def spend(self, sweeps: int, find: Find, merge: Callable[[], Find]) -> Find:
        self.saved += sweeps
        if self.saved < self.patience * self.price:
            return find
        merged, self.saved = merge(), 0.0
        won = merged.energy < find.energy
        self.patience = 1 if won else min(2 * self.patience, _MOST_PATIENCE)
        return merged


def price_of_a_merge(annealer: Annealer) -> float:
    """In sweeps of a block."""
    graph = annealer.network.graph
    visits = _MERGE_VISITS * (3 * graph.size + graph.links) + _FIXED_VISITS
    return visits / annealer.work(annealer.lanes)


class Recombiner:
    """The random numbers and the credit for merges of one block. It travels with its tasks."""

    def __init__(self, price: float, rng: np.random.Generator) -> None:
        self.rng, self.price, self.merges = rng, price, 0
        self._with_chains, self._with_elite = _MergeCredit(price), _MergeCredit(price)

    def choose_elite(self, pool: Sequence[Find]) -> list[Find]:
        """The best of the earlier finds, and a few others."""
        others = self.rng.permutation(max(len(pool) - 1, 0))[: PARTNERS - 1]
        return [*pool[:1], *(pool[1 + other] for other in others)]

    def improve(
        self,
        annealer: SpinAnnealer,
        outcome: Outcome,
        elite: Sequence[Find],
        plan: Cooling,
        allowance: float,
        budget: Budget,
    ) -> Find:
        """A state at least as good as the outcome's own. `merges` then counts what that took.

        Work ends at the plan's `enough`. Piecewise merging may cost `allowance` sweeps.
        """
        find, words, ranking = outcome.find, outcome.words, outcome.ranking
        self.merges = 0

        def wanted(paid: bool = False) -> bool:
            paid = paid or (self.merges + 1) * self.price <= allowance
            return paid and find.energy > plan.enough and budget.running()

        def with_chains(lanes: NDArray = ranking) -> Find:
            self.merges += 1
            return annealer.combine(find, words, lanes, self.rng, budget, plan.threads)

        def with_finds(others: Sequence[Find] = elite) -> Find:
            self.merges += 1
            return merge_finds(annealer, find, others, self.rng, budget, plan.threads)

        if not outcome.piecewise:
            if len(ranking) > 1 and wanted(paid=True):
                find = self._with_chains.spend(outcome.sweeps, find, with_chains)
            if elite and wanted(paid=True):
                find = self._with_elite.spend(outcome.sweeps, find, with_finds)
            return find
        if elite and wanted(paid=True):
            find = annealer.cross(elite[0], pack(find.bits[None]), np.zeros(1, int))
            find = with_finds([outcome.find]) if wanted() else find
        # Take the best pieces from a few unrelated chains at a time, for as long as that wins.
        misses = 0
        for first in range(0, len(ranking), PARTNERS):
            if misses == _MISSES_ALLOWED or not wanted():
                break
            merged = with_chains(ranking[first : first + PARTNERS])
            find, misses = merged, 0 if merged.energy < find.energy else misses + 1
        return find


def merge_finds(
    annealer: SpinAnnealer,
    base: Find,
    others: Sequence[Find],
    rng: np.random.Generator,
    budget: Budget,
    threads: int = 1,
) -> Find:
    """A state at least as good as `base`, made from its parts and those of `others`."""
    words = pack(np.array([other.bits for other in others]))
    return annealer.combine(base, words, np.arange(len(others)), rng, budget, threads)
