"""Improve what one anneal found by recombining it with its own chains and with earlier finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from necker.engine.words import pack
from necker.inference.annealing.annealers import Find, Harvest, SpinAnnealer

# Merging over this many unrelated states leaves a network that is small, but has choices.
_PARTNERS = 5
_MISSES_ALLOWED = 3
# A merge costs about this many visits for each unit and link, and this many more in Python.
_MERGE_VISITS, _FIXED_VISITS = 100, 2_000_000
_MOST_PATIENCE = 16


@dataclass
class _Purse:
    """Sweeps pay for merges. The price doubles after each merge that wins nothing."""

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


class Breeder:
    """Recombines for one block of a search, and stops as soon as the energy is `enough`."""

    def __init__(self, annealer: SpinAnnealer, enough: float, rng: np.random.Generator) -> None:
        self.annealer, self.enough, self.rng = annealer, enough, rng
        graph = annealer.network.graph
        visits = _MERGE_VISITS * (3 * graph.size + graph.links) + _FIXED_VISITS
        price = visits / annealer.strategy.work(annealer.lanes)
        self._siblings, self._elders = _Purse(price), _Purse(price)

    def _wanted(self, find: Find) -> bool:
        return find.energy > self.enough and self.annealer.watch.running()

    def improve(self, harvest: Harvest, pool: Sequence[Find]) -> Find:
        """A state at least as good as the harvest's own. `pool` holds earlier finds, best first."""
        if not self._wanted(harvest.find):
            return harvest.find
        if harvest.piecewise:
            return self._piece_together(harvest, pool)
        find, combine = harvest.find, self.annealer.combine

        def with_siblings() -> Find:
            return combine(find, harvest.words, harvest.ranking, self.rng)

        def with_elders() -> Find:
            picks = [0, *1 + self.rng.permutation(len(pool) - 1)[: _PARTNERS - 1]]
            words = pack(np.array([pool[pick].bits for pick in picks]))
            return combine(find, words, np.arange(len(picks)), self.rng)

        if len(harvest.ranking) > 1:
            find = self._siblings.spend(harvest.sweeps, find, with_siblings)
        if pool and self._wanted(find):
            find = self._elders.spend(harvest.sweeps, find, with_elders)
        return find

    def _piece_together(self, harvest: Harvest, pool: Sequence[Find]) -> Find:
        """Take the best pieces from a few unrelated chains at a time, for as long as that wins."""
        annealer, words, ranking = self.annealer, harvest.words, harvest.ranking
        find, misses = harvest.find, 0
        if pool:
            find = annealer.cross(pool[0], pack(find.bits[None]), np.zeros(1, int))
            find = annealer.combine(find, pack(harvest.find.bits[None]), np.zeros(1, int), self.rng)
        for first in range(0, len(ranking), _PARTNERS):
            if misses == _MISSES_ALLOWED or not self._wanted(find):
                break
            merged = annealer.combine(find, words, ranking[first : first + _PARTNERS], self.rng)
            find, misses = merged, 0 if merged.energy < find.energy else misses + 1
        return find
