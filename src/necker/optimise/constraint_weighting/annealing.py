"""One walk's task: an anneal, and then a repair of whatever rows it leaves broken."""

from math import inf
from typing import NamedTuple

import numpy as np

from necker.engine.noise import SEARCH_NOISE
from necker.model.arrays import Floats, Indices, Integers
from necker.optimise.constraint_weighting.layout import ProgramLayout
from necker.optimise.constraint_weighting.sweeps import Style, visit
from necker.optimise.constraint_weighting.walk import walk_from
from necker.optimise.simulated_annealing.cooling import Cooling, cool
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget, Pace

SECONDS_PER_ENTRY = 2.5e-9
# How fast weights fall even though rows are broken, at an anneal's start and at its end.
_FIRST_LENIENCY, _LAST_LENIENCY = 2.0, 0.1
_STAGES, _LEVELS = 16, 256
# A repair doubles the weights in each of its first sweeps, and never lowers them.
_DOUBLINGS = 6
_REPAIR = Style(depth=3, tries=8, urgency=4.0, rise=0.01, decay=0.0, fall=0.0)
# It may take some sweeps and a share of the anneal's. One that stands alone starts so much stiffer.
_REPAIR_SWEEPS, _REPAIR_SHARE, _FIRST_STIFFNESS = 4, 0.12, 16.0


class WalkTask(NamedTuple):
    """An anneal from `hot` to `cold`, or a repair alone if the two are equal.

    `gathering` asks for the feasible states that the walk passes through between stages.
    """

    plan: Cooling
    hot: float
    cold: float
    style: Style
    start: Integers
    weights: Floats
    movable: Indices
    seed: int
    gathering: bool = False


class WalkOutcome(NamedTuple):
    """A walk's `best` state, which breaks `broken` rows and was `found_at` some temperature.

    `last` and `weights` are as it ended, and `work` is in nominal seconds.
    """

    best: Integers
    broken: int
    found_at: float
    last: Integers
    weights: Floats
    others: list[Integers]
    sweeps: int
    work: float


def run_task(layout: ProgramLayout, task: WalkTask, budget: Budget) -> WalkOutcome:
    """Carry out a task, here or on a worker."""
    return _Run(layout, task, budget).finish()


class _Run:
    def __init__(self, layout: ProgramLayout, task: WalkTask, budget: Budget) -> None:
        self.task, self.budget, self.hard = task, budget, layout.rows["hard"]
        self.walk = walk_from(layout, task.start, task.movable, task.seed)
        self.walk.rows["weight"] = task.weights
        self.status, self.soft = self.walk.status[0], not self.hard.all()
        self.pace = Pace(budget, 10 + 4 * len(layout.entries) / len(layout.variables))
        self.others: list[Integers] = []

    def finish(self) -> WalkOutcome:
        task, status, weights = self.task, self.status, self.task.weights
        if task.hot == task.cold:
            self._repair(task.plan.sweeps, _FIRST_STIFFNESS)
            sweeps = status.sweeps
        else:
            self._anneal()
            sweeps, weights = status.sweeps, self.walk.rows["weight"].copy()
            self._repair(_REPAIR_SWEEPS + int(_REPAIR_SHARE * sweeps), 1.0)
        best = self.walk.best.astype(np.int64), int(status.fewest), float(status.found_at)
        work = float(status.work * SECONDS_PER_ENTRY)
        return WalkOutcome(*best, self._state(), weights, self.others, max(int(sweeps), 1), work)

    def _anneal(self) -> None:
        task, plan = self.task, self.task.plan
        fall = np.log(task.cold / task.hot)

        def sweep(temperatures: Floats) -> None:
            shares = np.log(temperatures / task.hot) / fall
            leniencies = _FIRST_LENIENCY * (_LAST_LENIENCY / _FIRST_LENIENCY) ** shares
            self._sweep(temperatures, leniencies, task.style)

        def pause() -> bool:
            if task.gathering and not self.status.broken:
                self.others.append(self._state())
            return self._is_enough()

        schedule = Schedule(task.hot * np.exp(fall * np.linspace(0, 1, _STAGES + 1)), 0.0)
        stages = _STAGES if task.gathering or plan.seconds < inf else 1
        plan = plan._replace(
            seconds=plan.seconds / (1 + _REPAIR_SHARE + _REPAIR_SWEEPS / plan.sweeps)
        )
        pace = Pace(self.budget, len(task.movable))
        cool(sweep, schedule, plan, pace, stages, _LEVELS // stages, pause)

    def _repair(self, sweeps: int, stiffness: float) -> None:
        """Make rows outweigh the objective, until none is broken."""
        walk, cold = self.walk, np.array([self.task.cold])
        style = _REPAIR._replace(push=_REPAIR.push * walk.scale / self.task.cold)
        for sweep in range(sweeps):
            if not self.status.broken or self._is_enough() or not self.budget.running():
                return
            if sweep < _DOUBLINGS:
                factor = 2.0 if sweep else stiffness
                walk.rows["weight"][self.hard] *= factor
                style = style._replace(push=factor * style.push)
            self.status.urgency, self.status.haste = style.urgency, 1.0
            self._sweep(cold, np.zeros(1), style)

    def _sweep(self, temperatures: Floats, leniencies: Floats, style: Style) -> None:
        terms = style, self.soft, float(self.task.plan.enough), SEARCH_NOISE
        for part in self.pace.slices(len(temperatures) * len(self.task.movable)):
            visit(self.walk, temperatures, leniencies, part.start, part.stop, *terms)
            if self._is_enough():
                return

    def _is_enough(self) -> bool:
        return not self.status.fewest and self.status.lowest <= self.task.plan.enough

    def _state(self) -> Integers:
        return self.walk.variables["value"].astype(np.int64)
