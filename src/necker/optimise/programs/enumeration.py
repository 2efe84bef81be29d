"""Weigh every state of a small program, a batch at a time."""

from math import prod

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.errors import ImpossibleError
from necker.model.program import Program
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find, Report

CONTRADICTION = "no state meets all the constraints"
_SECONDS_PER_NUMBER, _BATCH_SECONDS = 4e-9, 4e-3
_MOST_VARIABLES = 40


def seconds_to_weigh(program: Program) -> float:
    """The nominal seconds that `Program.energy` takes for each state of a batch."""
    rows, factors = program.constraints, program.products.factors
    numbers = 4 * program.size + 3 * len(factors) + 6 * len(rows.lower) + rows.matrix.nnz / 2
    return _SECONDS_PER_NUMBER * (1 + numbers)


def energies_of(program: Program, states: Integers) -> Floats:
    """`Program.energy`, in batches that need little memory."""
    batch = 1 + int(10 * _BATCH_SECONDS / seconds_to_weigh(program))
    return np.concatenate(
        [program.energy(part) for part in np.split(states, range(batch, len(states), batch))]
    )


class Enumeration:
    """For a program without spins. It reports the `gathered` best states. `work` is its total."""

    name = "enumeration"

    def __init__(self, program: Program, gathered: int) -> None:
        self.program, self.kept = program, max(gathered, 1)
        self.counts = program.upper - program.lower + 1
        self.total = prod(self.counts[: _MOST_VARIABLES + 1].tolist())
        self.work = min(self.total, 2**_MOST_VARIABLES) * seconds_to_weigh(program)
        self._done, self._best = 0, Find(np.inf, program.lower)

    def advance(self, work: float, budget: Budget) -> Report:
        program, each = self.program, seconds_to_weigh(self.program)
        numbers = np.arange(
            self._done, min(self._done + 1 + int(_BATCH_SECONDS / each), self.total)
        )
        strides = self.counts.cumprod() // self.counts
        states = program.lower + numbers[:, None] // strides % self.counts
        energies = program.energy(states)
        order = np.argsort(energies, kind="stable")[: self.kept]
        if energies[order[0]] < self._best.energy:
            self._best = Find(float(energies[order[0]]), states[order[0]])
        self._done += len(numbers)
        done, found = self._done == self.total, self._best if self._best.energy < np.inf else None
        if done and found is None:
            raise ImpossibleError(CONTRADICTION)
        others = [states[order[energies[order] < np.inf]]]
        return Report(each * len(numbers), found, done, done, others)
