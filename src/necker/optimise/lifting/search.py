"""The search of a lifted program as a method for a QUBO, whose own energy judges every state."""

from contextlib import ExitStack
from math import inf

import numpy as np

from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.lifting.lifted import Lifted
from necker.optimise.options import Aims, Options
from necker.optimise.programs.archive import ProgramArchive
from necker.optimise.programs.job import ProgramMethod
from necker.optimise.programs.presolve import presolve
from necker.runtime.budget import Budget
from necker.runtime.executors import WorkersLostError
from necker.runtime.scheduler import Find, Report

# Rows that no state has met within these nominal seconds have had a fair try.
_FAIR_TRY = 1.0


class LiftedSearch:
    """Searches within the rows that were lifted from `network`. `stack` holds its workers."""

    def __init__(
        self,
        network: Network,
        lifted: Lifted,
        aims: Aims,
        options: Options,
        rng: np.random.Generator,
        stack: ExitStack,
    ) -> None:
        self.network, self.lifted = network, lifted
        program, starts = lifted.elastic(), aims.starts
        self._program, self._rng, self._incumbent = program, rng, aims.incumbent
        if starts is not None:
            starts = np.pad(starts.astype(np.int64), [(0, 0), (0, program.size - network.size)])
        # A search for runners-up would keep slack bits that can make one sum in two ways.
        aims = Aims(aims.enough, 0, starts, lambda: None)
        options = options._replace(chains=None, device=None)
        self._method = ProgramMethod(program, aims, options, rng, stack)
        self._within: Find | None = None
        self._best: Find | None = None
        self._work = self._waited = 0.0
        self._paused_at = inf

    @property
    def has_found(self) -> bool:
        """Whether it has met a state within the rows."""
        return self._within is not None

    @property
    def fruitless(self) -> bool:
        """Whether a fair try has met no state within the rows."""
        return not self.has_found and self._work > _FAIR_TRY

    def waited(self, budget: Budget) -> float:
        """The seconds that other methods have taken since its first slice."""
        return self._waited + max(budget.elapsed - self._paused_at, 0.0)

    def advance(self, work: float, budget: Budget) -> Report:
        """One slice of the program's own methods."""
        self._waited = self.waited(budget)
        try:
            report = self._method.advance(work, budget)
        except WorkersLostError:
            if self._incumbent() is None:
                raise
            budget.stop("lost")
            report = Report(0.0, done=True)
        self._work += report.work
        if report.found and (self._within is None or report.found.energy < self._within.energy):
            self._within = report.found
            bits = report.found.bits[: self.network.size] > 0
            descend(self.network, bits)
            energy = float(self.network.energy(self.network.from_bits(bits)))
            if self._best is None or energy < self._best.energy:
                self._best = Find(energy, bits)
        solved = self._within.energy if report.proven and self._within else -inf
        bound = self.lifted.bound(max(solved, report.bound))
        self._paused_at = budget.elapsed
        return Report(
            report.work,
            self._best,
            proven=self._best is not None and self._best.energy <= bound,
            done=report.done,
            bound=bound,
            name=f"{report.name or self._method.name} on lifted rows",
        )

    def runners_up(self, keep: int, budget: Budget) -> Bits:
        """Up to `keep` states within the rows, from around the best one."""
        archive = ProgramArchive(self._program, keep)
        if self._within is not None:
            archive.offer(self._within.bits[None])
            archive.explore(presolve(self._program), self._rng, budget)
        return archive.states[:, : self.network.size] > 0
