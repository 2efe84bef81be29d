"""The one loop that takes chains down a schedule, in a set number of sweeps or a set time."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import numpy as np

from necker.model.arrays import Floats
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget, Pace


class Cooling(NamedTuple):
    """One anneal: `sweeps`, or as many as fit `seconds` if that is finite.

    `begin` is the share of the schedule to leave out, and `selection` scales how often chains are
    replaced. The anneal ends early once a chain's energy is at most `enough`. The price of breaking
    a hard constraint is doubled `stiffness` times. `threads` may share a large network's sweeps.
    """

    sweeps: int
    seconds: float = inf
    begin: float = 0.0
    selection: float = 1.0
    enough: float = -inf
    stiffness: int = 0
    threads: int = 1


def cool(
    sweep: Callable[[Floats], Any],
    schedule: Schedule,
    plan: Cooling,
    pace: Pace,
    stages: int,
    levels: int,
    is_enough: Callable[[], bool] = lambda: False,
) -> int:
    """Call `sweep` with falling temperatures, one for each sweep, and return how many there were.

    Each stage has `levels` temperatures. Between stages the sweeps left are fitted to the time, and
    `is_enough` is called.
    """
    budget: Budget = pace.budget
    steps = np.arange(levels * stages) * ((1 - plan.begin) / (levels * stages))
    left, done, began = plan.sweeps, 0, budget.elapsed
    for stage, temperatures in enumerate(schedule.at(plan.begin + steps).reshape(stages, -1)):
        if stage and (budget.stopped or is_enough()):
            break
        if plan.seconds < inf and done:
            taken = max(budget.elapsed - began, 1e-9)
            left = int((plan.seconds - taken) * done / taken)
        count = max(left // (stages - stage), int(left > 0 and not done))
        for part in pace.slices(count):
            sweep(temperatures[np.arange(part.start, part.stop) * levels // count])
            done += part.stop - part.start
        left -= count
    return done
