"""The scheduler, and the reasons for which an anneal stops."""

import numpy as np
import pytest

from necker.optimise.stopping import Standing, reason_to_stop
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find, Report, Scheduler, Share


class Scripted:
    """A method that reports these energies in turn, for one unit of work each."""

    def __init__(self, *energies):
        self.energies = list(energies)

    def advance(self, work, budget):
        found = Find(self.energies.pop(0), np.zeros(1, bool))
        return Report(1.0, found, done=not self.energies)


class Following:
    """The first method leads, and the second gets a quarter of its work, a whole unit at a time."""

    def __init__(self, first, second, most):
        self.first, self.second, self.most = first, second, most

    def shares(self, scheduler):
        return Share(self.second, scheduler.spent[self.first] / 4, 1), Share(self.first)

    def reason_to_stop(self, scheduler):
        return "enough" if scheduler.spent[self.first] >= self.most else None


@pytest.mark.parametrize(("most", "reason", "spent"), [(9, "enough", 9), (99, "exhausted", 10)])
def test_work_follows_the_shares_and_the_best_state_is_kept(most, reason, spent):
    first, second = Scripted(5, 4, 6, 6, 6, 6, 6, 6, 6, 6), Scripted(3, 7, 1)
    scheduler = Scheduler(Budget())
    assert scheduler.run(Following(first, second, most)) == reason == scheduler.stopped
    assert (scheduler.spent[first], scheduler.spent[second]) == (spent, 2)
    assert [energy for _, energy in scheduler.history] == [5, 4, 3]
    assert scheduler.best.energy == 3 and scheduler.leader is second and not scheduler.proven


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({}, None),
        ({"halted": "seconds"}, "seconds"),
        ({"halted": "seconds", "searched": False}, None),
        ({"halted": "seconds", "reached": True}, "target"),
        ({"halted": "target"}, "settled"),
        ({"halted": "interrupted", "proven": True}, "interrupted"),
        ({"proven": True, "reached": True}, "proven"),
        ({"proven": True, "gathering": True}, None),
        ({"proven": True, "gathering": True, "spent": "sweeps"}, "proven"),
        ({"reached": True, "gathering": True, "searched": False}, None),
        ({"spent": "sweeps"}, "sweeps"),
    ],
)
def test_the_reasons_to_stop_and_their_order(facts, reason):
    running = Standing(None, False, False, False, True, None)
    assert reason_to_stop(running._replace(**facts)) == reason
