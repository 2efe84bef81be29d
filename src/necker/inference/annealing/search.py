"""Rounds of annealing on every thread, with the best states recombined between them."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from necker.engine.workers import share_out
from necker.inference.annealing.annealers import (
    Annealer,
    Find,
    GroupAnnealer,
    Harvest,
    SpinAnnealer,
)
from necker.inference.annealing.breeding import Breeder
from necker.inference.annealing.cooling import Cooling
from necker.inference.annealing.planning import Planner
from necker.model.network import Bits

_POOL = 24
# The least work that repays another thread, in visits to a link.
_THREAD_WORK = 3_000_000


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
        self.blocks, self.threads, self.enough, self.on_find = blocks, threads, enough, on_find
        self.rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(blocks))]
        self.breeders: list[Breeder] = []
        if isinstance(annealer, SpinAnnealer):
            self.breeders = [Breeder(annealer, enough, own) for own in self.rngs]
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
            if not self.pool or self.watch.running():
                self._admit(self.annealer.settle(starts[row], self.rngs[0]))

    def round(self) -> list[Harvest]:
        """Anneal every block once, and take what they find into the pool."""
        planner, before, began = self.planner, self.energy, self.watch.elapsed
        plan = replace(planner.next(resume=self.starts is not None), enough=self.enough)
        threads = self.threads if plan.sweeps * planner.work > _THREAD_WORK else 1
        tasks = range(len(self.blocks))
        results = share_out(lambda block: self._anneal(block, plan), tasks, threads, self.watch)
        harvests = [harvest for harvest in results if harvest is not None]
        for harvest in harvests:
            self._admit(harvest.find)
        planner.piecewise = 2 * sum(harvest.piecewise for harvest in harvests) >= len(harvests)
        if isinstance(self.annealer, GroupAnnealer) and self.energy == inf:
            self.annealer.stiffen()
        sweeps = max(harvest.sweeps for harvest in harvests)
        rounding = 1e-12 * abs(self.energy)
        gained = self.energy < before - rounding
        again = sum(harvest.find.energy <= self.energy + rounding for harvest in harvests)
        planner.repeats = 0 if gained else planner.repeats + (0 if plan.begin else again)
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
        start = None
        if plan.begin:
            start = self.pool[0].bits[None] if self.planner.trail else self.starts
        harvest = self.annealer.run(plan, start, self.blocks[block], self.rngs[block])
        if self.breeders:
            harvest = replace(harvest, find=self.breeders[block].improve(harvest, self.pool))
        # Stopping the other threads at once would make a search by sweeps unrepeatable.
        if harvest.find.energy <= self.enough and self.planner.sweeps == inf:
            self.watch.stop("target")
        return harvest


def _differ(one: Find, other: Find) -> bool:
    """Whether two states are neither equal nor, as spins without fields may be, opposite."""
    return 0 < int(np.count_nonzero(one.bits != other.bits)) < len(one.bits)
