"""Enumeration and elimination, as methods for the scheduler."""

from necker.elimination.bucket_elimination import SECONDS_PER_ENTRY, best_state
from necker.model.arrays import Bits
from necker.optimise.exact import enumeration
from necker.optimise.presolve.presolved import Presolved
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find, Report

# Each try must have this many times the work of the last, and at least these nominal seconds.
_GROWTH, _LEAST_RETRY = 3, 0.02


class ExactSolver:
    """Finds the best state if that fits a slice. `least` is the slice that is worth a new try."""

    def __init__(self, presolved: Presolved) -> None:
        self.presolved, self.least = presolved, 0.0

    def advance(self, work: float, budget: Budget) -> Report:
        core = self.presolved.core
        self.least = max(_GROWTH * work, _LEAST_RETRY)
        bits: Bits | None
        if core.is_pairwise and enumeration.fits(core):
            bits, name = enumeration.lowest_states(core, 1)[0], "enumeration"
        else:
            entries = min(work, budget.remaining / 2) / SECONDS_PER_ENTRY
            bits, name = best_state(core, entries, budget.running), "bucket elimination"
        if bits is None:
            return Report(work)
        found = self.presolved.restore(Find(core.energy(bits), bits))
        proven = not self.presolved.blurs(found.energy)
        return Report(work, found, proven, done=True, name=name)
