"""Rounds of annealing on every worker, with the best states recombined between them."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from necker.model.arrays import Bits
from necker.optimise.simulated_annealing.annealer import Annealer, Find, Harvest
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.recombination import PARTNERS, Breeder, merge_finds
from necker.optimise.simulated_annealing.restarts import Planner
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.budget import Budget
from necker.runtime.executors import Workers

_POOL = 24
# The least work that repays another thread, in visits to a link.
_THREAD_WORK = 3_000_000
# After a round this long, merging the blocks' finds costs little beside it.
_SWEEPS_WORTH_A_MERGE = 4000


class Task(NamedTuple):
    """One block's part in a round. The anneal is fitted to `seconds`, if that is finite.

    `allowance` is what the job's sweeps have left for merging.
    """

    plan: Cooling
    seconds: float
    lanes: int
    start: Bits | None
    elders: list[Find]
    breeder: Breeder
    wants_chains: bool
    stops_others: bool
    allowance: float


def run_task(annealer: Annealer, task: Task, budget: Budget) -> tuple[Harvest, Breeder]:
    """Anneal one block and improve on what it finds, here or on a worker."""
    annealer, breeder = annealer.timed_by(budget), task.breeder
    plan = task.plan._replace(ends_at=budget.elapsed + task.seconds)
    harvest = annealer.run(plan, task.start, task.lanes, breeder.rng)
    if isinstance(annealer, SpinAnnealer):
        find = breeder.improve(annealer, harvest, task.elders, plan, task.allowance)
        harvest = harvest._replace(find=find)
    if task.stops_others and harvest.find.energy <= plan.enough:
        budget.stop("target")
    if not task.wants_chains:
        harvest = harvest._replace(words=harvest.words[:0].copy())
    return harvest, breeder


class Search:
    """The state of a search: a pool of good local minima, the best first.

    Each block of a round has its own random numbers and sees only the pool as it stood before,
    so workers change nothing but the time. `blocks` holds the number of chains in each.
    """

    def __init__(
        self,
        annealer: Annealer,
        planner: Planner,
        blocks: list[int],
        rng: np.random.Generator,
        enough: float,
        on_find: Callable[[Find], None],
    ) -> None:
        self.annealer, self.planner, self.budget = annealer, planner, annealer.budget
        self.blocks, self.rng, self.enough, self.on_find = blocks, rng, enough, on_find
        seeds = rng.integers(2**63, size=len(blocks))
        self.breeders = [Breeder(planner.price, np.random.default_rng(seed)) for seed in seeds]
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
            if not self.pool or self.budget.running():
                self._admit(self.annealer.settle(starts[row], self.rng))

    def learn_of(self, bits: Bits) -> None:
        """Take in a state that another search found."""
        self._admit(self.annealer.settle(bits, self.rng))

    def round(self, workers: Workers, wants_chains: bool) -> list[Harvest]:
        """Anneal every block once, and take what they find into the pool.

        The harvests hold their chains' words only if `wants_chains`.
        """
        planner, before, began = self.planner, self.energy, self.budget.elapsed
        plan = planner.next(resume=self.starts is not None)._replace(
            enough=self.enough,
            stiffness=sum(energy == inf for _, energy in planner.trail),
            threads=workers.threads_for_each(len(self.blocks)),
        )
        tasks = self._tasks(plan, -(-len(self.blocks) // workers.width), wants_chains)
        results = workers.map(run_task, tasks, brief=plan.sweeps * planner.work < _THREAD_WORK)
        harvests, merges = [], 0
        for block, result in enumerate(results):
            if result is not None:
                harvest, self.breeders[block] = result
                harvests.append(harvest)
                merges = max(merges, self.breeders[block].merges)
                self._admit(harvest.find)
        planner.piecewise = 2 * sum(harvest.piecewise for harvest in harvests) >= len(harvests)
        sweeps = max((harvest.sweeps for harvest in harvests), default=0)
        planner.charged += merges * planner.price
        affordable = planner.sweeps - planner.spent - sweeps >= planner.price
        if len(harvests) > 1 and (
            (planner.piecewise and affordable) or sweeps >= _SWEEPS_WORTH_A_MERGE
        ):
            self._merge_the_best()
        rounding = 1e-12 * abs(self.energy)
        gained = self.energy < before - rounding
        again = sum(harvest.find.energy <= self.energy + rounding for harvest in harvests)
        planner.repeats = 0 if gained else planner.repeats + (0 if plan.begin else again)
        planner.record(sweeps, self.budget.elapsed - began, self.energy, gained)
        return harvests

    def _admit(self, find: Find) -> None:
        if find.energy < self.energy:
            self.on_find(find)
        # The newest of equals goes first, so that the search drifts across level ground.
        others = [old for old in self.pool if old.energy != find.energy or _differ(old, find)]
        self.pool = sorted([find, *others], key=lambda kept: kept.energy)[:_POOL]

    def _tasks(self, plan: Cooling, turns: int, wants_chains: bool) -> list[Task]:
        """A task for each block. Blocks that must take `turns` split the round's time."""
        seconds, start = (plan.ends_at - self.budget.elapsed) / turns, None
        if plan.begin:
            start = self.pool[0].bits[None] if self.planner.trail else self.starts
        # Stopping the other threads at once would make a search by sweeps unrepeatable.
        sweeps = self.planner.sweeps
        terms = wants_chains, sweeps == inf, sweeps - self.planner.spent - plan.sweeps
        return [
            Task(plan, seconds, lanes, start, breeder.choose_elders(self.pool), breeder, *terms)
            for lanes, breeder in zip(self.blocks, self.breeders, strict=True)
        ]

    def _merge_the_best(self) -> None:
        best, *others = self.pool[: 1 + PARTNERS]
        wanted = others and best.energy > self.enough and self.budget.running()
        if wanted and isinstance(self.annealer, SpinAnnealer):
            self.planner.charged += self.planner.price
            self._admit(merge_finds(self.annealer, best, others, self.rng))


def _differ(one: Find, other: Find) -> bool:
    """Whether two states are neither equal nor, as spins without fields may be, opposite."""
    return 0 < int(np.count_nonzero(one.bits != other.bits)) < len(one.bits)
