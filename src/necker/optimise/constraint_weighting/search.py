"""Constraint weighting as a method for the scheduler: rounds of one anneal on each worker."""

from collections.abc import Callable
from contextlib import ExitStack
from math import inf
from typing import Any, NamedTuple

import numpy as np

from necker.engine.noise import SEARCH_NOISE
from necker.model.arrays import Floats, Indices, Integers
from necker.model.program import Program
from necker.optimise.constraint_weighting.layout import Layout, lay_out
from necker.optimise.constraint_weighting.prices import reduced_costs
from necker.optimise.constraint_weighting.sweeps import visit
from necker.optimise.constraint_weighting.walk import walk_from
from necker.optimise.options import Aims, Options
from necker.optimise.simulated_annealing.cooling import Cooling, cool
from necker.optimise.simulated_annealing.restarts import Restarts
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.optimise.simulated_annealing.search import THREAD_WORK
from necker.optimise.stopping import has_settled
from necker.runtime.budget import Budget, Pace
from necker.runtime.executors import Workers, WorkersLostError, workers_for
from necker.runtime.scheduler import Find, Report

# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_WALKS = 2
_SECONDS_PER_ENTRY = 2e-9
# The first anneal's ends, as shares of the cost of a typical step.
_HOT, _COLD = 0.3, 0.003
# Later ones start at one of these multiples of the temperature at which walks found their best.
_HEATS = (4, 8, 32)

# A linear relaxation's values, its prices of rows, and its reduced costs, if it has been solved.
Guide = Callable[[], Any]


class Task(NamedTuple):
    """One walk's anneal from `hot` to `cold`, with the rows' `weights` as it last left them."""

    plan: Cooling
    hot: float
    cold: float
    start: Integers
    weights: Floats
    movable: Indices
    seed: int


class Outcome(NamedTuple):
    """A walk's `best` state, which breaks `broken` rows, and how it ended."""

    best: Integers
    broken: int
    found_at: float
    last: Integers
    weights: Floats
    sweeps: int
    work: float


def run_task(layout: Layout, task: Task, budget: Budget) -> Outcome:
    """Anneal one walk, here or on a worker."""
    walk, plan = walk_from(layout, task.start, task.movable, task.seed), task.plan
    walk.rows["weight"] = task.weights
    status, size, soft = walk.status[0], len(task.movable), not layout.rows["hard"].all()
    pace = Pace(budget, 10 + 4 * len(layout.entries) / max(len(layout.variables), 1))

    def is_enough() -> bool:
        return not status.fewest and status.lowest <= plan.enough

    def sweep(temperatures: Floats) -> None:
        for part in pace.slices(len(temperatures) * size):
            visit(walk, temperatures, SEARCH_NOISE, part.start, part.stop, soft, plan.enough)
            if is_enough():
                return

    schedule = Schedule(task.hot * (task.cold / task.hot) ** np.linspace(0, 1, 17), 0.0)
    stages = 1 if plan.seconds == inf else 16
    sweeps = cool(sweep, schedule, plan, Pace(budget, size), stages, 256 // stages, is_enough)
    best, last = walk.best.astype(np.int64), walk.variables["value"].astype(np.int64)
    weights, work = walk.rows["weight"].copy(), status.work * _SECONDS_PER_ENTRY
    return Outcome(best, status.fewest, status.found_at, last, weights, sweeps, work)


class WeightedSearch:
    """Searches a program that has no spins. `stack` holds its workers, and `guide` is optional.

    Each walk of a round has its own random numbers and sees only what earlier rounds found, so
    workers change nothing but the time.

    Attributes
    ----------
    best : the lowest feasible state that it has met or been told of
    nearest : the state that breaks the fewest hard rows, after the first round
    """

    name = "constraint weighting"

    def __init__(
        self,
        program: Program,
        aims: Aims,
        options: Options,
        rng: np.random.Generator,
        stack: ExitStack,
        guide: Guide | None = None,
    ) -> None:
        self.program, self.aims, self.options, self.rng = program, aims, options, rng
        self.guide, self._stack = guide, stack
        self.layout, self.scale = lay_out(program)
        self.best: Find | None = None
        self.nearest: Integers | None = None
        self._fewest = inf
        self._workers: Workers | None = None
        self._critical = self.scale * _COLD * 4
        count = _REPEATABLE_WALKS if options.sweeps < inf else options.workers
        origin = np.clip(0, program.lower, program.upper)
        self._walks = [(origin, self.layout.rows["weight"].copy())] * (options.blocks or count)
        self._free = np.flatnonzero(program.lower < program.upper)
        self._reduced: Floats | None = None
        work = _SECONDS_PER_ENTRY * (10 * program.size + 4 * len(self.layout.entries) + 1)
        self.restarts = Restarts(
            size=max(program.size, 1),
            sweep_work=work,
            sweeps=min(options.sweeps, np.ceil(options.work / work)),
            hurried=True,
            piecewise=False,
            turns=-(-len(self._walks) // options.workers),
        )

    @property
    def sweeps(self) -> int:
        """The work of each walk so far."""
        return int(self.restarts.spent)

    def settled(self) -> bool:
        """Whether a feasible state is known, and more effort has stopped paying."""
        if self.best is None:
            return False
        return has_settled(
            self.restarts, max(abs(self.best.energy - self.program.offset), self.scale)
        )

    def advance(self, work: float, budget: Budget) -> Report:
        """One round, whose length `restarts` sets."""
        restarts, incumbent = self.restarts, self.aims.incumbent()
        if self._workers is None:
            self._workers = self._stack.enter_context(workers_for(self.layout, budget))
            if self.aims.starts is not None:
                self._admit_starts(self.aims.starts)
        if incumbent is not None and incumbent.energy < self._energy:
            self._admit(incumbent.bits.astype(np.int64))
        try:
            outcomes = self._round(self._workers, budget)
        except WorkersLostError:
            if incumbent is None:
                raise
            budget.stop("lost")
            outcomes = []
        met = [state for outcome in outcomes for state in (outcome.best, outcome.last)]
        others = np.array(met if self.aims.gathered else [])
        return Report(
            max((outcome.work for outcome in outcomes), default=0.0) + 1e-4,
            self.best,
            done=restarts.spent >= restarts.sweeps or not len(self._free),
            others=[others[self.program.energy(others) < inf]] if len(others) else (),
        )

    @property
    def _energy(self) -> float:
        return self.best.energy if self.best else inf

    def _admit(self, state: Integers, broken: int = 0) -> float:
        """Keep a state if it is the best or the nearest, and return its energy."""
        energy = inf if broken else float(self.program.energy(state))
        # The newest of equals is kept, so that the search drifts across level ground.
        if energy < inf and energy <= self._energy:
            self.best, self.nearest, self._fewest = Find(energy, state), state, 0
        elif self.best is None and broken <= self._fewest:
            self.nearest, self._fewest = state, broken
        return energy

    def _admit_starts(self, starts: Any) -> None:
        starts = np.clip(starts, self.program.lower, self.program.upper).astype(np.int64)
        counts = (self.program.violations(starts)[:, self.program.constraints.hard] > 0).sum(axis=1)
        for state, broken in zip(starts, counts, strict=True):
            self._admit(state, broken)

    def _round(self, workers: Workers, budget: Budget) -> list[Outcome]:
        restarts, before, began = self.restarts, self._energy, budget.elapsed
        plan = restarts.next(budget.remaining, resume=self.nearest is not None)
        plan = plan._replace(enough=self._enough())
        tasks = [self._task(plan, *walk, budget) for walk in self._walks]
        brief = plan.sweeps * restarts.sweep_work < THREAD_WORK
        outcomes, energies = [], []
        for place, outcome in enumerate(workers.map(run_task, tasks, brief)):
            if outcome is not None:
                outcomes.append(outcome)
                energies.append(self._admit(outcome.best, outcome.broken))
                self._walks[place] = outcome.last, outcome.weights
                if not outcome.broken and outcome.found_at:
                    self._critical *= (outcome.found_at / self._critical) ** 0.35
        sweeps = max((outcome.sweeps for outcome in outcomes), default=0)
        rounding = 1e-12 * abs(self._energy) if self.best else 0.0
        again = sum(energy <= self._energy + rounding for energy in energies)
        gained = self._energy < before - rounding or self.best is None
        restarts.record(
            sweeps, budget.elapsed - began, self._energy, gained, 0 if plan.begin else again
        )
        return outcomes

    def _enough(self) -> float:
        """The energy, without the offset, at which a walk ends."""
        program = self.program
        if not program.costs.any() and program.constraints.hard.all():
            return inf
        # Rounding may let a walk meet a target that the program's own sums just miss.
        return self.aims.enough - program.offset

    def _task(self, plan: Cooling, last: Integers, weights: Floats, budget: Budget) -> Task:
        start, movable, rng = last, self._free, self.rng
        hot, cold = _HOT * self.scale, _COLD * self.scale
        if self.restarts.trail:
            cold = min(max(self._critical / 2, 1e-9 * self.scale), 0.1 * self.scale)
            hot = min(2 * cold * rng.choice(_HEATS), self.scale)
        if plan.begin and self.nearest is not None:
            start = (
                self.best.bits if self.best else self.nearest if not self.restarts.trail else last
            )
            hot = min(hot, 6 * cold)
        if (core := self._core(budget)) is not None:
            movable, preferred = core
            start = np.where(np.isin(np.arange(len(start)), movable), start, preferred)
            if not self.restarts.trail and self.nearest is None:
                start = preferred
        seed = int(rng.integers(2**63))
        return Task(plan, hot, cold, start, weights, movable.astype(np.uint32), seed)

    def _core(self, budget: Budget) -> tuple[Integers, Integers] | None:
        """The variables of least reduced cost, and the bound at which each otherwise stays."""
        program, rounds = self.program, len(self.restarts.trail)
        size = (2 * len(self.layout.rows) + 20) << (rounds and self.rng.geometric(0.5) - 1)
        if size >= len(self._free) or len(program.products.factors) or not program.costs.any():
            return None
        if rounds and self.best is None:
            return None
        if self.guide and (relaxation := self.guide()) is not None:
            self._reduced = relaxation[2]
        if self._reduced is None:
            self._reduced = reduced_costs(self.layout, budget)
        preferred = np.where(self._reduced < 0, program.upper, program.lower)
        chosen = np.zeros(program.size, bool)
        chosen[self._free[np.argpartition(abs(self._reduced[self._free]), size)[:size]]] = True
        if self.nearest is not None:
            chosen |= self.nearest != preferred
        return np.flatnonzero(chosen), preferred
