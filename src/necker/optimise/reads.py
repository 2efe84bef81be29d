"""Many independent anneals of one network, for callers who want varied good states."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.model.arrays import Bits
from necker.model.conditioning import condition
from necker.model.network import Network
from necker.optimise.anneal import anneal
from necker.optimise.constrained.annealer import PASSES, ConstrainedAnnealer
from necker.optimise.constrained.declaration import declared_within
from necker.optimise.constrained.recognition import recognise, seconds_to_recognise
from necker.optimise.constrained.structure import Structure
from necker.optimise.lifting.choice import lifted_from
from necker.optimise.lifting.job import LiftingJob
from necker.optimise.options import Options
from necker.optimise.presolve.penalties import cap_penalties
from necker.optimise.presolve.reduction import as_spins
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.search import THREAD_WORK
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.optimise.solution import Solution
from necker.runtime.budget import SECONDS_PER_VISIT, Budget
from necker.runtime.clock import off_the_clock
from necker.runtime.threads import share_out

if TYPE_CHECKING:
    from necker.optimise.lifting.lifted import Lifted

# The shortest read, a descent, takes this long for each unit and each link.
_LEAST_SECONDS = 5e-8, 2e-9
_TOLERATED_SECONDS = 1.0


class Reads:
    """Anneals of a network without groups or tables. `seconds` limits them all, from now on.

    `options` are keywords of `anneal`. Every read obeys `given` and `constraints`, which is a
    `Structure`; the others steer `best`. `network` holds the units that are not given.
    """

    def __init__(
        self,
        model: Network,
        rng: np.random.Generator,
        threads: int,
        seconds: float | None,
        options: dict[str, Any],
    ) -> None:
        self.rng, self.threads, self.budget = rng, threads, Budget(seconds)
        self.model = model
        self.options: dict[str, Any] = dict(options)
        self.rest = condition(model, options.get("given"))
        self.structure: Structure | None = None
        if self.declared:
            whole = options["constraints"]
            self.structure = declared_within(whole, self.rest) if whole else whole
        # Declared constraints may force a state to pay a penalty, so its size then matters.
        free = self.rest.network
        self.network = as_spins(free if self.structure else cap_penalties(free))

    @property
    def declared(self) -> bool:
        """Whether the caller has stated the constraints, so that none are to be recognised."""
        return "constraints" in self.options

    @cached_property
    def annealer(self) -> SpinAnnealer:
        """The schedule and the strategy, for a network that has links."""
        return SpinAnnealer(self.network, self.rng)

    @cached_property
    def constrained(self) -> ConstrainedAnnealer | None:
        """The moves within the constraints, declared or expressed by terms, if there are any."""
        if not self.declared and self.budget.remaining > 4 * seconds_to_recognise(self.network):
            self.structure = recognise(self.network, self.budget)
        if not self.structure:
            return None
        return ConstrainedAnnealer(
            self.network, self.structure, not self.declared, self.rng, self.budget
        )

    @cached_property
    def lifted(self) -> "Lifted | None":
        """The rows that squared penalties express, if none were declared."""
        if self.declared:
            return None
        rules = self.structure if self.constrained else None
        return lifted_from(self.rest.network, rules, self.budget)

    @property
    def temperature_range(self) -> list[float]:
        """The first and the last temperature of the schedule, for a network that has links."""
        temperatures = self.annealer.schedule.temperatures
        return [float(temperatures[0]), float(temperatures[-1])]

    def independent(
        self, count: int, batch: int, starts: Bits | None, sweeps: int
    ) -> Iterator[Bits]:
        """`count` local minima, `batch` at a time, shortened to fit half of the time allowed."""
        network, allowed = self.network, self.budget.seconds
        each = _LEAST_SECONDS[0] * network.size + _LEAST_SECONDS[1] * network.graph.links
        if (least := count * each / self.threads) > max(allowed, _TOLERATED_SECONDS):
            raise ValueError(
                f"{count + 1:,} reads of this model take at least {least:.3g} s, but 'seconds' is "
                f"{allowed:g}; ask for fewer reads or allow more time"
            )
        for done in range(0, count, batch):
            bits = np.empty((min(batch, count - done), self.network.size), bool)
            start = None if starts is None else starts[done : done + batch, self.rest.free]
            share = len(bits) / (count - done)
            seconds = share * (self.budget.seconds / 2 - self.budget.elapsed)
            if self.constrained or self.network.graph.links:
                until = self.budget.elapsed + seconds
                lifted = self.lifted if start is None else None
                self._fill(bits, start, sweeps, seconds / 4 if lifted else seconds)
                if lifted:
                    self._improve(bits, lifted, sweeps, until - self.budget.elapsed)
            else:
                fields = self.network.linear
                bits[:] = np.where(fields, fields < 0, self.rng.integers(0, 2, bits.shape, bool))
            yield self.rest.expand(bits)

    def _fill(self, bits: Bits, starts: Bits | None, sweeps: int, seconds: float) -> None:
        """Anneal each row, a block at a time. A constrained read's sweep is one pass."""
        annealer, width = self.constrained or self.annealer, 1 if self.constrained else LANES
        firsts = range(0, len(bits), width)
        sweeps = max(sweeps // PASSES, 1) if self.constrained else sweeps
        each = annealer.work(min(len(bits), width)) * SECONDS_PER_VISIT
        threads = min(self.threads, len(firsts), 1 + int(sweeps * len(firsts) * each / THREAD_WORK))

        def run(task: tuple[int, np.int64]) -> None:
            if budget.stopped:
                return
            rows, rng = slice(task[0], task[0] + width), np.random.default_rng(task[1])
            turns = -(-len(firsts[task[0] // width :]) // threads)
            allowed = (seconds - budget.elapsed) / turns
            plan = Cooling(sweeps, selection=0.0)
            if allowed < 2 * sweeps * each:
                plan = Cooling(int(max(min(allowed / each, sweeps), 1)), allowed, selection=0.0)
            start = None if starts is None else starts[rows]
            bits[rows] = annealer.reads(plan, start, len(bits[rows]), rng, budget)

        tasks = list(zip(firsts, self.rng.integers(2**63, size=len(firsts)), strict=True))
        with Budget() as budget:
            share_out(run, tasks, threads, budget)
        budget.raise_if_interrupted()

    def _improve(self, bits: Bits, lifted: "Lifted", sweeps: int, seconds: float) -> None:
        """Search for each row again, within the lifted rows."""
        with off_the_clock():
            from necker.optimise.lifting.reads import improve_reads

        with Budget(max(seconds, 1e-9)) as budget:
            improve_reads(self.rest.network, lifted, bits, sweeps, self.rng, budget)
        budget.raise_if_interrupted()

    def best(self, starts: Bits | None, sweeps: int | None, target: float | None) -> Bits:
        """The `keep` best rows from the full search, which has all the time that is left."""
        seconds = None if self.budget.seconds == inf else max(self.budget.remaining, 1e-6)
        if self.options:
            settings: dict[str, Any] = self.options | {"rng": self.rng, "threads": self.threads}
            if starts is not None:
                settings["start"] = self.model.from_bits(starts)
            solution = anneal(self.model, seconds, sweeps, target, **settings)
        else:
            solution = self._narrow_search(seconds, starts, sweeps, target)
        return finished(solution) > 0

    def _narrow_search(
        self, seconds: float | None, starts: Bits | None, sweeps: int | None, target: float | None
    ) -> Solution:
        """`anneal` with one block, which costs about as much as one chain of a scalar annealer."""
        most, blocks = inf if sweeps is None else sweeps, None if seconds else 1
        options = Options(seconds, most, target, workers=self.threads, blocks=blocks)
        job = LiftingJob(self.model, options, self.rng)
        job.lifted, job.lifts = self.lifted, False
        job.structure = self.structure
        return job.solve(start=starts)


def finished(solution: Solution) -> NDArray:
    """A solution's states, for callers who have no place for the reason why its search ended."""
    if solution.stopped == "interrupted":
        raise KeyboardInterrupt
    if solution.stopped == "lost":
        warnings.warn("the search was cut short, as the workers were lost", RuntimeWarning, 3)
    return solution.states
