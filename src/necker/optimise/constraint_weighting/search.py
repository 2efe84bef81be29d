"""Constraint weighting as a method for the scheduler: rounds of one walk on each worker."""

from contextlib import ExitStack
from math import inf

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Integers
from necker.model.program import Program
from necker.optimise.constraint_weighting.annealing import (
    SECONDS_PER_ENTRY,
    WalkOutcome,
    WalkTask,
    run_task,
)
from necker.optimise.constraint_weighting.crossover import cross
from necker.optimise.constraint_weighting.layout import lay_out
from necker.optimise.constraint_weighting.planning import Guide, Planner
from necker.optimise.options import Aims, Options
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.restarts import Restarts
from necker.optimise.simulated_annealing.search import THREAD_WORK
from necker.optimise.stopping import has_settled
from necker.runtime.budget import Budget
from necker.runtime.executors import Workers, WorkersLostError, workers_for
from necker.runtime.scheduler import ROUNDING, Find, Report

# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_WALKS = 2
_FIRST_REPAIR_SWEEPS = 16
# The nominal seconds that a round costs outside its kernels.
_OVERHEAD = 3e-4


class WeightedSearch:
    """Searches a program that has no spins. `stack` holds its workers, and `guide` is optional.

    Each walk of a round has its own random numbers and sees only what earlier rounds found, so
    workers change nothing but the time.

    Attributes
    ----------
    best : the lowest feasible state that it has met or been told of
    nearest : the state that breaks the fewest hard rows, after the first slice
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
        self.program, self.aims, self.options, self._stack = program, aims, options, stack
        self.layout = lay_out(program)
        self.planner = Planner(program, self.layout, rng, guide)
        self.best: Find | None = None
        self.nearest: Integers | None = None
        self._fewest, self._waited, self._failures = inf, 0, 0.0
        self._workers: Workers | None = None
        count = options.blocks or (_REPEATABLE_WALKS if options.sweeps < inf else options.workers)
        self._last: list[WalkOutcome | None] = [None] * count
        self._level = not program.costs.any() and bool(program.constraints.hard.all())
        work = SECONDS_PER_ENTRY * (10 * program.size + 4 * len(self.layout.entries) + 1)
        self.restarts = Restarts(
            size=max(program.size, 1),
            sweep_work=work,
            sweeps=min(options.sweeps, np.ceil(options.work / work)),
            hurried=True,
            piecewise=False,
            turns=-(-count // options.workers),
        )

    @property
    def sweeps(self) -> int:
        """The work of each walk so far."""
        return int(self.restarts.spent)

    def settled(self) -> bool:
        """Whether a feasible state is known, and more effort has stopped paying."""
        depth = max(abs(self._energy - self.program.offset), self.layout.scale)
        return self.best is not None and has_settled(self.restarts, depth)

    def advance(self, work: float, budget: Budget) -> Report:
        """One round, whose length `restarts` sets; or first of all, a search for feasibility."""
        restarts, incumbent = self.restarts, self.aims.incumbent()
        if incumbent is not None and incumbent.energy < self._energy:
            self._admit(incumbent.bits.astype(np.int64))
        outcomes = []
        if self._workers is None:
            self._workers = self._stack.enter_context(workers_for(self.layout, budget))
            outcomes = self._begin(budget)
        elif len(self.planner.free):
            try:
                outcomes = self._round(self._workers, budget)
            except WorkersLostError:
                if incumbent is None:
                    raise
                budget.stop("lost")
        return Report(
            _OVERHEAD + max((outcome.work for outcome in outcomes), default=0.0),
            self.best,
            proven=self._level and self.best is not None,
            done=restarts.spent >= restarts.sweeps or not len(self.planner.free),
            others=self._others(outcomes) if self.aims.gathered and outcomes else (),
        )

    @property
    def _energy(self) -> float:
        return self.best.energy if self.best else inf

    @property
    def _enough(self) -> float:
        """The energy, without the offset, at which a walk ends."""
        if self.aims.gathered:
            return -inf
        return inf if self._level else self.aims.enough - self.program.offset

    def _admit(self, state: Integers, broken: int = 0) -> float:
        """Keep a state if it is the best or the nearest, and return its energy by the program."""
        energy = inf if broken else float(self.program.energy(state))
        # The newest of equals is kept, so that the search drifts across level ground.
        if energy < inf and energy <= self._energy:
            self.best, self.nearest, self._fewest = Find(energy, state), state, 0
        elif energy == inf and max(broken, 1) <= self._fewest:
            self.nearest, self._fewest = state, max(broken, 1)
        return energy

    def _begin(self, budget: Budget) -> list[WalkOutcome]:
        """Take in the starts, and repair the nearest on this thread if none is feasible."""
        program, planner = self.program, self.planner
        if self.aims.starts is not None:
            starts = np.clip(self.aims.starts, program.lower, program.upper).astype(np.int64)
            counts = np.count_nonzero(program.violations(starts)[:, program.constraints.hard], 1)
            for state, broken in zip(starts, counts, strict=True):
                self._admit(state, broken)
        if not len(planner.free):
            self._admit(planner.origin)
            return []
        planner.price(budget)
        if self.best:
            return []
        task = planner.repair(Cooling(_FIRST_REPAIR_SWEEPS, enough=self._enough), self.nearest)
        began = budget.elapsed
        outcome = run_task(self.layout, task, budget)
        self._admit(outcome.best, outcome.broken)
        # Past the cache a sweep is far slower than its count of entries says.
        if self.restarts.sweeps == inf and outcome.work > THREAD_WORK:
            self.restarts.sweep_work = (budget.elapsed - began) / outcome.sweeps / 2
        return [outcome]

    def _round(self, workers: Workers, budget: Budget) -> list[WalkOutcome]:
        restarts, before, began = self.restarts, self._energy, budget.elapsed
        plan = restarts.next(budget.remaining, resume=self.aims.starts is not None)
        tasks = self._tasks(plan._replace(enough=self._enough))
        brief = plan.sweeps * restarts.sweep_work < THREAD_WORK
        outcomes, energies = [], []
        for place, outcome in enumerate(workers.map(run_task, tasks, brief)):
            if outcome is not None:
                standing, rival = (self._fewest, self._energy), self.best
                energies.append(self._admit(outcome.best, outcome.broken))
                self.planner.learn(tasks[place], outcome, (self._fewest, self._energy) < standing)
                if rival and energies[-1] < inf and budget.running():
                    self._cross(rival.bits, outcome)
                outcomes.append(outcome)
                self._last[place] = outcome
        sweeps = max((outcome.sweeps for outcome in outcomes), default=0)
        if outcomes and len(restarts.trail):
            restarts.sweep_work = max(outcome.work for outcome in outcomes) / sweeps + 1e-9
        rounding = ROUNDING * abs(self._energy) if self.best else 0.0
        again = 0 if plan.begin else sum(energy <= self._energy + rounding for energy in energies)
        gained = self._energy < before - rounding
        restarts.record(sweeps, budget.elapsed - began, self._energy, gained, again)
        return outcomes

    def _cross(self, rival: Integers, outcome: WalkOutcome) -> None:
        """Cross a walk's state with the earlier best, ever more rarely while that gains nothing."""
        self._waited += 1
        wanted = self._waited > self._failures and self._energy > self.aims.enough
        if wanted and outcome.work > THREAD_WORK and (rival != outcome.best).any():
            before = self._energy
            gained = self._admit(cross(self.program, rival, outcome.best)) < before
            self._waited, self._failures = 0, 0 if gained else self._failures + 0.25

    def _tasks(self, plan: Cooling) -> list[WalkTask]:
        best, gathering = self.best.bits if self.best else None, self.aims.gathered > 0
        tasks = [self.planner.anneal(plan, last, best) for last in self._last]
        return [task._replace(gathering=gathering) for task in tasks]

    def _others(self, outcomes: list[WalkOutcome]) -> list[NDArray]:
        states = np.array([x for met in outcomes for x in (met.best, met.last, *met.others)])
        return [states[self.program.energy(states) < inf]]
