"""Rounds of annealing on every thread, with the best states recombined between them."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from necker.engine.words import pack
from necker.engine.workers import share_out
from necker.inference.annealers import Annealer, Find, GroupAnnealer, Harvest, SpinAnnealer
from necker.inference.cooling import Cooling
from necker.inference.planning import Planner
from necker.model.network import Bits

_POOL = 24
# Merging over this many unrelated states leaves a network that is small, but has choices.
_PARTNERS = 5
# Crossing wins more than this many standard deviations only where differences come in pieces.
_PIECEWISE_GAIN = 1.0
# In visits to a link: a merge's fixed cost, and the least work that repays another thread.
_MERGE_WORK, _THREAD_WORK = 3_000_000, 3_000_000


class Search:
    """The state of a search: a pool of good local minima, the best first.

    Each block of a round has its own random numbers and sees only the pool as it stood before,
    so threads change nothing but the time. `blocks` holds the number of chains in each.
    """

    def __init__(
        self,
        annealer: Annealer,
        planner: Planner,
        blocks: list[int],
        threads: int,
        rng: np.random.Generator,
        enough: float,
        on_find: Callable[[Find], None],
    ) -> None:
        self.annealer, self.planner, self.watch = annealer, planner, annealer.watch
        self.blocks, self.threads, self.enough = blocks, threads, enough
        self.rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(blocks))]
        self.on_find = on_find
        self.pool: list[Find] = []
        self.starts: Bits | None = None

    @property
    def energy(self) -> float:
        """The lowest energy so far."""
        return self.pool[0].energy if self.pool else inf

    def begin_at(self, starts: Bits) -> None:
        """Start from these states, and never end with a worse one."""
        self.starts = starts
        energies = self.annealer.network.energy(starts)
        for row in np.argsort(energies, kind="stable")[:_POOL]:
            self._admit(self.annealer.settle(starts[row], self.rngs[0]))

    def round(self) -> list[Harvest]:
        """Anneal every block once, and take what they find into the pool."""
        planner, before, began = self.planner, self.energy, self.watch.elapsed
        plan = replace(planner.next(resume=self.starts is not None), enough=self.enough)
        threads = self.threads if plan.sweeps * planner.work > _THREAD_WORK else 1
        tasks = range(len(self.blocks))
        harvests = share_out(lambda block: self._anneal(block, plan), tasks, threads, self.watch)
        harvests = [harvest for harvest in harvests if harvest is not None]
        for harvest in harvests:
            self._admit(harvest.find)
        if not plan.selection:
            planner.piecewise = np.mean([h.crossing_gain for h in harvests]) > _PIECEWISE_GAIN
        if isinstance(self.annealer, GroupAnnealer) and self.energy == inf:
            self.annealer.stiffen()
        sweeps = max(harvest.sweeps for harvest in harvests)
        gained = self.energy < before - 1e-12 * abs(self.energy)
        planner.record(sweeps, self.watch.elapsed - began, self.energy, gained)
        return harvests

    def _admit(self, find: Find) -> None:
        if find.energy < self.energy:
            self.on_find(find)
        # The newest of equals goes first, so that the search drifts across level ground.
        others = [old for old in self.pool if old.energy != find.energy or _differ(old, find)]
        self.pool = sorted([find, *others], key=lambda kept: kept.energy)[:_POOL]

    def _anneal(self, block: int, plan: Cooling) -> Harvest | None:
        if block and self.watch.stopped:
            return None
        rng, start = self.rngs[block], None
        if plan.begin:
            start = self.pool[0].bits[None] if self.planner.rounds else self.starts
        harvest = self.annealer.run(plan, start, self.blocks[block], rng)
        find = harvest.find
        if isinstance(self.annealer, SpinAnnealer) and self._wanted(find):
            find = self._recombine(self.annealer, harvest, plan, rng)
        if find.energy <= self.enough and self.planner.sweeps == inf:
            self.watch.stop("target")
        return replace(harvest, find=find)

    def _wanted(self, find: Find) -> bool:
        return find.energy > self.enough and self.watch.running()

    def _recombine(
        self, annealer: SpinAnnealer, harvest: Harvest, plan: Cooling, rng: np.random.Generator
    ) -> Find:
        find, words, ranking = harvest.find, harvest.words, harvest.ranking
        if self.planner.piecewise:
            if self.pool:
                find = annealer.cross(self.pool[0], pack(find.bits[None]), np.zeros(1, int))
                find = annealer.cross(find, words, ranking[: harvest.sweeps // 24])
            misses = 0
            for first in range(0, len(ranking), _PARTNERS):
                if misses == 3 or not self._wanted(find):
                    break
                better = annealer.combine(find, words, ranking[first : first + _PARTNERS], rng)
                find, misses = better, 0 if better.energy < find.energy else misses + 1
            return find
        work = self.planner.work
        if harvest.sweeps * work < MERGE * (_MERGE_WORK + 100 * work):
            return find
        if plan.selection:
            find = annealer.combine(find, words, ranking, rng)
        if self.pool and self._wanted(find):
            picks = [0, *1 + rng.permutation(len(self.pool) - 1)[: _PARTNERS - 1]]
            partners = pack(np.array([self.pool[pick].bits for pick in picks]))
            find = annealer.combine(find, partners, np.arange(len(picks)), rng)
        return find


def _differ(one: Find, other: Find) -> bool:
    """Whether two states are neither equal nor, as spins without fields may be, opposite."""
    return 0 < np.count_nonzero(one.bits != other.bits) < len(one.bits)


MERGE = 8
