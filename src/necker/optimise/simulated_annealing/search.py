"""Annealing as a method for the scheduler: a round of anneals on every worker, then crossover."""

from collections.abc import Iterator
from math import inf
from typing import Any, NamedTuple

import numpy as np

from necker.engine.simd.vectors import LANES
from necker.engine.words import unpack
from necker.model.arrays import Bits
from necker.optimise.options import Aims, Options
from necker.optimise.presolve.presolved import Presolved
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.recombination import (
    PARTNERS,
    Recombiner,
    merge_finds,
    price_of_a_merge,
)
from necker.optimise.simulated_annealing.restarts import Restarts
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.budget import SECONDS_PER_VISIT, Budget
from necker.runtime.executors import Workers, WorkersLostError
from necker.runtime.scheduler import ROUNDING, Find, Report

_POOL = 24
# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_BLOCKS = 2
# An annealer of single chains gets one for each 64 that are asked for, up to this many.
_MOST_SCALAR_CHAINS = 256
# A block is not set up unless there are these nominal seconds for it, and time for so many sweeps.
_BLOCK_SET_UP, _FEWEST_SWEEPS = 5e-4, 16
# The least work that repays another thread, in nominal seconds.
THREAD_WORK = 1e-3
# After a round this long, merging the blocks' finds costs little beside it.
_SWEEPS_WORTH_A_MERGE = 4000


class Task(NamedTuple):
    """One block's part in a round. `allowance` is the sweeps that the job has left for merging."""

    plan: Cooling
    lanes: int
    start: Bits | None
    elite: list[Find]
    recombiner: Recombiner
    memory: Any
    wants_chains: bool
    allowance: float


def run_task(annealer: Annealer, task: Task, budget: Budget) -> tuple[Outcome, Recombiner]:
    """Anneal one block and improve on what it finds, here or on a worker."""
    plan, recombiner = task.plan, task.recombiner
    outcome = annealer.resume(task.memory, plan, task.start, task.lanes, recombiner.rng, budget)
    if isinstance(annealer, SpinAnnealer):
        find = recombiner.improve(annealer, outcome, task.elite, plan, task.allowance, budget)
        outcome = outcome._replace(find=find)
    # Stopping the other threads at once would make a search by sweeps unrepeatable.
    if task.allowance == inf and outcome.find.energy <= plan.enough:
        budget.stop("target")
    if not task.wants_chains:
        outcome = outcome._replace(words=outcome.words[:0].copy())
    return outcome, recombiner


class Search:
    """Rounds of the annealer that `workers` hold, and a `pool` of local minima, the best first.

    Each block of a round has its own random numbers and sees only the pool as it stood before, so
    workers change nothing but the time. A `hurried` search starts with short rounds.
    """

    def __init__(
        self,
        workers: Workers,
        annealer: Annealer,
        presolved: Presolved,
        aims: Aims,
        options: Options,
        hurried: bool,
        rng: np.random.Generator,
    ) -> None:
        self.workers, self.annealer, self.presolved = workers, annealer, presolved
        self.aims, self.rng, network = aims, rng, annealer.network
        self.name = annealer.name
        work = annealer.work(annealer.lanes) * SECONDS_PER_VISIT
        room = workers.budget.remaining / (_BLOCK_SET_UP + _FEWEST_SWEEPS * work)
        blocks = _blocks(annealer, options)
        self.blocks = blocks[: options.workers * int(max(min(room, len(blocks)), 1))]
        self.restarts = Restarts(
            size=max(network.size, 1),
            sweep_work=work,
            sweeps=min(options.sweeps, np.ceil(options.work / work)),
            hurried=hurried,
            piecewise=annealer.crossable,
            turns=-(-len(self.blocks) // options.workers),
            price=price_of_a_merge(annealer),
        )
        seeds, price = rng.integers(2**63, size=len(self.blocks)), self.restarts.price
        self.recombiners = [Recombiner(price, np.random.default_rng(seed)) for seed in seeds]
        self.memories: list[Any] = [None] * len(self.blocks)
        self.pool: list[Find] = []
        self.starts = None if aims.starts is None else presolved.reduction.project(aims.starts)
        self._known: Find | None = None

    @property
    def energy(self) -> float:
        """The lowest energy so far."""
        return self.pool[0].energy if self.pool else inf

    def advance(self, work: float, budget: Budget) -> Report:
        """One round, whose length `restarts` sets; or first of all, a descent from each start."""
        restarts, incumbent = self.restarts, self.aims.incumbent()
        done, before, work = restarts.done, self.energy, 0.0
        outcomes: list[Outcome] = []
        learned = before
        if self.starts is not None and not self.pool:
            energies = self.annealer.network.energy(self.starts)
            for row in np.argsort(energies, kind="stable")[:_POOL]:
                if not self.pool or budget.running():
                    self._admit(self.annealer.settle(self.starts[row], self.rng))
        else:
            if incumbent is not self._known and incumbent and self._is_below(incumbent, before):
                bits, self._known = self.presolved.reduction.project(incumbent.bits), incumbent
                self._admit(self.annealer.settle(bits, self.rng))
                learned = self.energy
            try:
                outcomes = self._round(budget)
            except WorkersLostError:
                if incumbent is None:
                    raise
                budget.stop("lost")
            # A round that was cut short counts too, or the policy would wait for one for ever.
            work = max(restarts.done - done, 1) * restarts.sweep_work
        found, gained, best = None, self.energy < before, incumbent.energy if incumbent else inf
        # The incumbent itself, weighed again, may come out lower by rounding.
        if self.energy < min(learned, best) or (gained and self._is_below(self.pool[0], best)):
            found = self._known = self.presolved.restore(self.pool[0])
        return Report(
            work,
            found,
            proven=gained and self.annealer.proves(self.pool[0].bits),
            done=restarts.spent >= restarts.sweeps,
            others=self._others(outcomes, budget),
        )

    def _is_below(self, find: Find, energy: float) -> bool:
        """By more than rounding."""
        scale = abs(find.energy) + abs(self.annealer.network.offset)
        return find.energy + ROUNDING * scale < energy

    def _round(self, budget: Budget) -> list[Outcome]:
        """Anneal every block once, and take what they find into the pool."""
        restarts, before, began = self.restarts, self.energy, budget.elapsed
        plan = restarts.next(budget.remaining, resume=self.starts is not None)._replace(
            enough=self.aims.enough,
            stiffness=sum(energy == inf for _, energy in restarts.trail),
            threads=self.workers.threads_for_each(len(self.blocks)),
        )
        brief = plan.sweeps * restarts.sweep_work < THREAD_WORK
        outcomes, merges = [], 0
        for block, result in enumerate(self.workers.map(run_task, self._tasks(plan), brief)):
            if result is not None:
                outcome, self.recombiners[block] = result
                outcomes.append(outcome)
                self.memories[block] = outcome.memory
                merges = max(merges, self.recombiners[block].merges)
                self._admit(outcome.find)
        restarts.piecewise = 2 * sum(outcome.piecewise for outcome in outcomes) >= len(outcomes)
        sweeps = max((outcome.sweeps for outcome in outcomes), default=0)
        restarts.charged += merges * restarts.price
        affordable = restarts.sweeps - restarts.spent - sweeps >= restarts.price
        worthwhile = (restarts.piecewise and affordable) or sweeps >= _SWEEPS_WORTH_A_MERGE
        if len(outcomes) > 1 and worthwhile:
            self._merge_the_best(budget)
        rounding = ROUNDING * abs(self.energy)
        again = sum(outcome.find.energy <= self.energy + rounding for outcome in outcomes)
        gained, repeats = self.energy < before - rounding, 0 if plan.begin else again
        restarts.record(sweeps, budget.elapsed - began, self.energy, gained, repeats)
        return outcomes

    def _admit(self, find: Find) -> None:
        # The newest of equals goes first, so that the search drifts across level ground.
        others = [old for old in self.pool if old.energy != find.energy or _differ(old, find)]
        self.pool = sorted([find, *others], key=lambda kept: kept.energy)[:_POOL]

    def _tasks(self, plan: Cooling) -> list[Task]:
        start, restarts = None, self.restarts
        if plan.begin:
            start = self.pool[0].bits[None] if restarts.trail else self.starts
        terms = self.aims.gathered > 0, restarts.sweeps - restarts.spent - plan.sweeps
        blocks = zip(self.blocks, self.recombiners, self.memories, strict=True)
        return [
            Task(plan, lanes, start, recombiner.choose_elite(self.pool), recombiner, memory, *terms)
            for lanes, recombiner, memory in blocks
        ]

    def _merge_the_best(self, budget: Budget) -> None:
        best, *others = self.pool[: 1 + PARTNERS]
        wanted = others and best.energy > self.aims.enough and budget.running()
        if wanted and isinstance(self.annealer, SpinAnnealer):
            self.restarts.charged += self.restarts.price
            self._admit(merge_finds(self.annealer, best, others, self.rng, budget))

    def _others(self, outcomes: list[Outcome], budget: Budget) -> Iterator[Bits]:
        """The best of the chains' last states, and some from shallower local minima."""
        if outcomes and budget.running():
            yield self.annealer.shallow_states(self.pool[0].bits, self.rng, budget)
        for outcome in outcomes:
            last_states = unpack(outcome.words, len(outcome.ranking))
            yield np.vstack([outcome.find.bits, last_states[outcome.ranking[: self.aims.gathered]]])
            if budget.remaining < 0:
                return


def _blocks(annealer: Annealer, options: Options) -> list[int]:
    """The number of chains in each block of a round."""
    repeatable, width = options.sweeps < inf, annealer.lanes
    count = _REPEATABLE_BLOCKS if repeatable else options.workers
    if annealer.fills_the_machine and (repeatable or options.executor is None):
        count = 1
    chains = options.chains or width * (options.blocks or count)
    if options.chains and annealer.is_scalar:
        chains = min(-(-chains // LANES), _MOST_SCALAR_CHAINS)
    return [min(width, chains - first) for first in range(0, chains, width)]


def _differ(one: Find, other: Find) -> bool:
    """Whether two states are neither equal nor, as spins without fields may be, opposite."""
    return 0 < int(np.count_nonzero(one.bits != other.bits)) < len(one.bits)
