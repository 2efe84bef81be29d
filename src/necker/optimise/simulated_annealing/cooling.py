"""One anneal of one block of chains, in which the worst chains keep restarting from the best."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from necker.engine.strategy import Block, Strategy
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget, Pace

_MOST_STAGES = 64
# Ranking the chains costs two sweeps.
_LEAST_STAGE_SWEEPS = 8
# Over a whole anneal each chain is replaced about this often, times the root of the unit count:
# more would leave all chains with one ancestor too early.
_TURNOVER, _MOST_REPLACED = 0.19, 0.35
_QUENCH = np.array([0.7, 0.4, 0.15, 0.0, 0.0])


class Cooling(NamedTuple):
    """How far to go: `sweeps`, fitted to end when the budget shows `ends_at`, if that is finite.

    `begin` is the share of the schedule to leave out. The anneal ends early once a chain's energy,
    as the strategy counts it, is at most `enough`. The price of breaking a hard constraint is
    doubled `stiffness` times. `threads` may share the sweeps of a large network.
    """

    sweeps: int
    ends_at: float = inf
    begin: float = 0.0
    selection: float = 1.0
    enough: float = -inf
    stiffness: int = 0
    threads: int = 1


def cool(
    strategy: Strategy, block: Block, schedule: Schedule, plan: Cooling, budget: Budget
) -> int:
    """Take a block down the schedule and quench it, even if stopped. Returns the sweeps made."""
    work = strategy.work(block.lanes)
    pace, block.threads = Pace(budget, work), plan.threads
    quench = schedule.coldest * _QUENCH[-max(1, min(len(_QUENCH), plan.sweeps // 8)) :]
    left = plan.sweeps - len(quench)
    stages = int(min(left // _LEAST_STAGE_SWEEPS, left * work // strategy.overhead, _MOST_STAGES))
    stages = max(stages, 1)
    turnover = plan.selection * _TURNOVER * sqrt(strategy.size) / stages
    replaced = round(block.lanes * min(turnover, _MOST_REPLACED))
    marks = schedule.at(plan.begin + np.arange(4 * stages) * ((1 - plan.begin) / (4 * stages)))
    done, began = 0, budget.elapsed
    for stage in range(stages):
        if plan.ends_at < inf and done:
            now = budget.elapsed
            left = int((plan.ends_at - now) * done / (now - began)) - len(quench)
        count = max(left // (stages - stage), 0)
        # Each change of temperature refills the noise table, so a stage has only four.
        levels = marks[4 * stage : 4 * stage + 4]
        for part in pace.slices(count):
            strategy.search(block, levels[np.arange(4 * part.start, 4 * part.stop, 4) // count])
            done += part.stop - part.start
        left -= count
        if budget.stopped:
            break
        if stage < stages - 1:
            energies = strategy.energies(block)
            ranking = np.argsort(energies, kind="stable")
            if energies[ranking[0]] <= plan.enough:
                return done
            strategy.copy(block, ranking[:replaced], ranking[block.lanes - replaced :])
    strategy.search(block, quench)
    return done + len(quench)
