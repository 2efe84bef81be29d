"""The best distinct states of a program that any method has met, and their neighbours."""

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.program import Program
from necker.optimise.programs.enumeration import energies_of, seconds_to_weigh
from necker.optimise.programs.presolve import ReducedProgram
from necker.runtime.budget import Budget

# The most nominal seconds for the neighbours of one state, and of all.
_SECONDS_PER_STATE, _MOST_SECONDS = 0.02, 2.0


class ProgramArchive:
    """Up to `keep` feasible `states` and their `energies`, the best first."""

    def __init__(self, program: Program, keep: int) -> None:
        self.program, self.keep = program, keep
        self.states: Integers = np.zeros((0, program.size), np.int64)
        self.energies: Floats = np.zeros(0)

    @property
    def seconds_to_explore(self) -> float:
        """The most work that `explore` does."""
        return min(_SECONDS_PER_STATE * (self.keep - 1), _MOST_SECONDS)

    def explore(self, reduced: ReducedProgram, rng: np.random.Generator, budget: Budget) -> None:
        """Offer the neighbours of the kept states, the best first, while there is time."""
        core, visited, spent = reduced.core, set(), 0.0
        each = seconds_to_weigh(core)
        while spent < self.seconds_to_explore and budget.remaining > 0:
            state = next((x for x in self.states if x.tobytes() not in visited), None)
            if state is None or budget.stopped == "interrupted":
                return
            visited.add(state.tobytes())
            near = _neighbours(core, reduced.project(state), int(_SECONDS_PER_STATE / each), rng)
            energies = energies_of(core, near)
            best = np.argsort(energies, kind="stable")[: self.keep]
            self.offer(reduced.restore(near[best[energies[best] < np.inf]]))
            spent += each * (len(near) + self.keep)

    def offer(self, states: Integers) -> None:
        """Keep those of some rows of states that are new and good enough."""
        energies = np.append(self.energies, energies_of(self.program, states))
        states, places = np.vstack([self.states, states]), dict[bytes, int]()
        for place in np.argsort(energies, kind="stable").tolist():
            if len(places) == self.keep or energies[place] == np.inf:
                break
            places.setdefault(states[place].tobytes(), place)
        kept = list(places.values())
        self.states, self.energies = states[kept], energies[kept]


def _neighbours(core: Program, state: Integers, most: int, rng: np.random.Generator) -> Integers:
    """States in which one variable is a step higher, or one is lower, or both; `most` at most."""
    # The last place stands for no variable.
    rising = np.flatnonzero(np.append(state < core.upper, True))
    falling = np.flatnonzero(np.append(state > core.lower, True))
    count = len(rising) * len(falling)
    ups, downs = np.divmod(rng.choice(count, min(count, most + 1), replace=False), len(falling))
    near = np.tile(np.append(state, 0), (len(ups), 1))
    near[np.arange(len(ups)), rising[ups]] += 1
    near[np.arange(len(ups)), falling[downs]] -= 1
    return near[:, :-1]
