"""Apply the reductions in rounds, and keep the way back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from necker.model.arrays import Integers
from necker.model.errors import ImpossibleError
from necker.model.program import Program
from necker.optimise.programs.presolve import bounds
from necker.optimise.programs.presolve.linearisation import with_products_restored
from necker.optimise.programs.presolve.rows import tidied, with_squares_as_terms
from necker.optimise.programs.presolve.slack import without_slack
from necker.optimise.programs.presolve.spins import without_spins
from necker.optimise.programs.presolve.step import PresolveStep
from necker.optimise.programs.ranges import are_bits

# A limit keeps the time linear in the entries.
_MOST_ROUNDS = 8


class ReducedProgram:
    """A `core` whose states have the energy of the states that they restore to.

    It has no spins and no fixed variables. Its labels are the numbers of the rows that they came
    from, or -1.
    """

    def __init__(self, core: Program) -> None:
        self.core = core
        self._steps: list[PresolveStep] = []

    def apply(self, reduction: tuple[Program, PresolveStep] | None) -> bool:
        """Take a reduction of the core, if there is one."""
        if reduction:
            self.core = reduction[0]
            self._steps.append(reduction[1])
        return reduction is not None

    def restore(self, values: Integers) -> Integers:
        """The whole program's state, or rows of states, for those of the core."""
        states = np.atleast_2d(values).astype(np.int64)
        for step in reversed(self._steps):
            states = step.restore(states)
        return states if values.ndim > 1 else states[0]

    def project(self, values: Integers) -> Integers:
        """The core's state, or rows of states, that is nearest. It is feasible if `values` is."""
        states = np.atleast_2d(values).astype(np.int64)
        for step in self._steps:
            states = step.project(states)
        states = np.clip(states, self.core.lower, self.core.upper)
        return states if values.ndim > 1 else states[0]


def presolve(
    program: Program, every_state: bool = False, running: Callable[[], bool] = lambda: True
) -> ReducedProgram:
    """A program with the same least energy or, with `every_state`, the same feasible states.

    Raises `ImpossibleError` if it finds that there are none. No round but the first begins unless
    `running` allows it.
    """
    rows = program.constraints
    matrix = rows.matrix.astype(float)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    numbered = rows._replace(matrix=matrix, labels=np.arange(len(rows.lower)))  # type: ignore[arg-type]
    reduced = ReducedProgram(replace(program, constraints=numbered))
    if program.spins.any():
        reduced.apply(without_spins(reduced.core))
    reduced.core = with_squares_as_terms(reduced.core)
    try:
        for _ in range(_MOST_ROUNDS):
            if not (_round(reduced, every_state) and running()):
                break
    except bounds.ContradictionError as error:
        row = error.args[0]
        detail = f": constraint {rows.labels[row]!r} cannot be met" if row >= 0 else ""
        raise ImpossibleError(f"no state meets all the constraints{detail}") from None
    return reduced


def _round(reduced: ReducedProgram, every_state: bool) -> bool:
    """Whether it changed the variables or their limits. It leaves the rows tidied."""
    before = tidied(reduced.core)
    core = bounds.propagated(before)
    reduced.core = core = core if every_state else bounds.dual_fixed(core)
    # An integer that has become a bit must lose its powers.
    if (core.lower == core.upper).any() or (are_bits(core) != are_bits(before)).any():
        reduced.apply(bounds.without_fixed(core))
    elif not (
        reduced.apply(without_slack(core, every_state))
        or reduced.apply(with_products_restored(core))
        or (core.upper - core.lower < before.upper - before.lower).any()
    ):
        return False
    reduced.core = tidied(reduced.core)
    return True
