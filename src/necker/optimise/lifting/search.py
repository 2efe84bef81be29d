"""The search of a lifted program as a method for a QUBO, whose own energy judges every state."""

from contextlib import ExitStack
from math import inf

import numpy as np
from numpy.typing import NDArray

from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.lifting.lifted import Lifted
from necker.optimise.options import Aims, Options
from necker.optimise.programs.job import ProgramMethod
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find, Report

# Rows that no state has met within these nominal seconds have had a fair try.
_FAIR_TRY = 1.0


class LiftedSearch:
    """Searches within the rows that were lifted from `network`. `stack` holds its workers."""

    name = "lifting"

    def __init__(
        self,
        network: Network,
        lifted: Lifted,
        aims: Aims,
        options: Options,
        rng: np.random.Generator,
        stack: ExitStack,
    ) -> None:
        self.network, self.lifted, self._aims = network, lifted, aims
        self._setting = options._replace(chains=None, device=None), rng, stack
        self._method: ProgramMethod | None = None
        self._within: Find | None = None
        self._best: Find | None = None
        self._work = 0.0

    def settled(self) -> bool:
        """Whether more effort has stopped paying, or has met no state within the rows."""
        if self._method is None or self._within is None:
            return self._work > _FAIR_TRY
        return self._method.settled()

    def advance(self, work: float, budget: Budget) -> Report:
        """One slice of the program's own methods."""
        try:
            self._method = self._method or self._set_up()
            report = self._method.advance(work, budget)
        except ImpossibleError:  # the squares were costs, or the model has no feasible state
            return Report(0.0, done=True)
        self._work += report.work
        if report.found and (self._within is None or report.found.energy < self._within.energy):
            self._within = report.found
            bits = self._bits(report.found.bits)
            descend(self.network, bits)
            energy = float(self.network.energy(self.network.from_bits(bits)))
            if self._best is None or energy < self._best.energy:
                self._best = Find(energy, bits)
        solved = self._within.energy if report.proven and self._within else -inf
        bound = self.lifted.bound(max(solved, report.bound))
        return Report(
            report.work,
            self._best,
            proven=self._best is not None and self._best.energy <= bound,
            done=report.done or report.proven,
            others=map(self._bits, report.others),
            bound=bound,
            name=f"{report.name or self._method.name} on lifted rows",
        )

    def _set_up(self) -> ProgramMethod:
        program, starts = self.lifted.elastic(), self._aims.starts
        if starts is not None:
            starts = np.pad(starts.astype(np.int64), [(0, 0), (0, program.size - starts.shape[1])])
        aims = self._aims._replace(starts=starts, incumbent=lambda: self._within)
        return ProgramMethod(program, aims, *self._setting)

    def _bits(self, values: NDArray) -> NDArray:
        return values[..., : self.network.size] > 0
