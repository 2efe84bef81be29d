"""One call of `anneal`: condition the network, presolve it, run the methods, and report."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from math import inf, isnan
from typing import Any
from weakref import proxy

import numpy as np

from necker.model.arrays import Bits
from necker.model.conditioning import condition
from necker.model.errors import ImpossibleError, NotMixedError, impossible
from necker.model.network import Network
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.constrained.declaration import declare, declared_within
from necker.optimise.constrained.recognition import recognise, seconds_to_recognise
from necker.optimise.constrained.structure import Structure
from necker.optimise.descent import descend
from necker.optimise.exact import enumeration
from necker.optimise.k_best.archive import Archive
from necker.optimise.k_best.neighbours import Neighbours
from necker.optimise.options import Options
from necker.optimise.portfolio import Portfolio
from necker.optimise.presolve.presolved import Presolved
from necker.optimise.simulated_annealing.annealer import Annealer
from necker.optimise.simulated_annealing.choice import annealer_for
from necker.optimise.simulated_annealing.search import Aims, Search
from necker.optimise.simulated_annealing.single_chain import SingleChain, seconds_to_set_up
from necker.optimise.solution import Solution
from necker.optimise.stopping import final_reason
from necker.runtime.budget import Budget
from necker.runtime.executors import workers_for
from necker.runtime.scheduler import ROUNDING, Find, Method, Report, Scheduler


class Job:
    """The way from the user's network to the one that is searched, and back.

    `structure` holds the network's constraints, once they have been declared or looked for.
    """

    def __init__(self, network: Network, options: Options, rng: Any) -> None:
        self.network, self.options, self._seed = network, options, rng
        if not (rng is None or (type(rng) is int and rng >= 0)):
            self._seed = np.random.default_rng(rng)  # which refuses a bad one
        self.budget = Budget(options.seconds, self._report, options.workers, options.executor)
        self.scheduler = Scheduler(self.budget)
        self.enough = _energy_to_reach(network, options.target)
        self.structure: Structure | None = None
        self.searches: list[Search] = []

    @cached_property
    def rng(self) -> np.random.Generator:
        """Made on first use, as that takes longer than all else for a tiny network."""
        return np.random.default_rng(self._seed)

    @property
    def sweeps(self) -> int:
        """The work of each chain so far."""
        return max((int(search.restarts.spent) for search in self.searches), default=0)

    def solve(
        self,
        given: Mapping | None = None,
        constraints: Any = None,
        start: Any = None,
        keep: int = 1,
    ) -> Solution:
        """Run to the first limit, and return the `keep` best states."""
        network = self.network
        rest = self.rest = condition(network, given)
        free, self.starts, self.declared = rest.network, None, None
        if start is not None:
            starts = np.atleast_2d(network.to_bits(start, "start"))
            if starts.ndim != 2 or not len(starts):
                raise ValueError(f"start must be a state or rows of states; got {starts.shape}")
            self.starts = starts[:, rest.free]
        if constraints is not None:
            self.structure = declare(network, constraints)
            self.declared = declared_within(self.structure, rest) if self.structure else None
        self.plain = free.is_pairwise and self.declared is None
        # For the best state alone, elimination deals with groups and tables sooner.
        listable = self.plain or self.declared is not None
        if keep > 1:
            listable = enumeration.is_in_time(free, keep, self.budget.remaining)
        try:
            if listable and enumeration.fits(free, self.declared is not None):
                return self._solution(enumeration.lowest_states(free, keep, self.declared), True)
            with self.budget:
                return self._solution(self._best_rows(keep), False)
        except ImpossibleError:  # the conditioned network knows nothing of the evidence
            raise impossible(given or network.evidence) from None

    def _best_rows(self, keep: int) -> Bits:
        network, budget = self.rest.network, self.budget
        self.rules = self.declared
        if keep == 1:
            return self._best_state(0)[None]
        archive = Archive(network, keep)
        self.scheduler = Scheduler(budget, archive.offer)
        with budget.reserving(min(archive.seconds_to_explore, budget.seconds / 2)):
            archive.offer(self._best_state(archive.keep)[None])
        archive.explore(Neighbours(network, self.rules, self.declared is not None), budget)
        if self.plain:
            descend(network, polished := archive.best(1))
            archive.offer(polished)
        return archive.best(keep)

    def _best_state(self, gathered: int) -> Bits:
        """The best state. Each round also reports up to so many other states of each block."""
        network, scheduler = self.rest.network, self.scheduler
        presolved = Presolved.unchanged(network)
        # Reduction would hide the runners-up, which differ from the best in the units it removes.
        if self.plain and not self._is_too_late_for(network):
            presolved = Presolved.of(network, self.budget, reducing=not gathered)
        # The scheduler holds the searches, so a strong reference back would delay their release.
        aims = Aims(self.enough, gathered, self.starts, partial(getattr, proxy(scheduler), "best"))
        with ExitStack() as self._workers:
            policy = Portfolio(
                presolved if self.declared is None else None,
                lambda: self._methods(presolved, aims),
                self.options,
                self.enough,
                gathering=gathered > 0,
            )
            scheduler.run(policy)
        if scheduler.best is None:
            self.budget.raise_if_interrupted()
            raise NotMixedError("no state that meets every hard constraint was found in the time")
        energy, bits = scheduler.best
        if self.plain and (presolved.core is not network or self.rules):
            # A local minimum by the user's own terms, which the search had rounded.
            energy = descend(network, bits := bits.copy())[0]
        # Among equals, the state that meets the constraints is the one that was meant.
        for within in self.searches[0].pool[:1] if self.rules else ():
            if within.energy <= energy + 1e-13 * abs(energy - network.offset):
                return within.bits
        return bits

    def _methods(self, presolved: Presolved, aims: Aims) -> list[Method]:
        """A search within any constraints and, unless they were declared, one by single flips."""
        whole, free, budget = self.network, self.rest.network, self.budget
        core = presolved.core
        # A core that is still over bits had no time for presolve.
        if self.plain and (core.vartype != "spin" or self._is_too_late_for(core, share=0.5)):
            return [SingleChain(presolved, self.starts, self.rng)]
        if self.structure is None and budget.remaining > seconds_to_recognise(whole):
            self.structure = recognise(whole, budget)
        if self.declared is None and self.structure:
            self.rules = self.structure.within(self.rest) or None
        if self.rules is not None:
            annealer = ConstrainedAnnealer(free, self.rules, self.plain, self.rng, budget)
            self._add_search(annealer, Presolved.unchanged(free), aims)
        if self.declared is None:
            # Looking for components would show in the milliseconds in which a target may be met.
            splitting = not aims.gathered and self.enough == -inf
            plain = annealer_for(core, self.rng, self.options.device, splitting)
            self._add_search(plain, presolved, aims)
        return [*self.searches]

    def _add_search(self, annealer: Annealer, presolved: Presolved, aims: Aims) -> None:
        workers = self._workers.enter_context(workers_for(annealer, self.budget))
        # Searches that take turns must start with short rounds.
        hurried = self.options.open_ended or self.enough > -inf or bool(self.structure)
        self.searches.append(
            Search(workers, annealer, presolved, aims, self.options, hurried, self.rng)
        )

    def _is_too_late_for(self, network: Network, share: float = 1.0) -> bool:
        """Whether this `share` of the set-up, which is still to do, would outlast the time."""
        late = self.budget.remaining < share * seconds_to_set_up(network)
        return late or self.budget.stopped is not None

    def _report(self) -> None:
        options, best, elapsed = self.options, self.scheduler.best, self.budget.elapsed
        if options.progress and best:
            share = min(max(elapsed / self.budget.seconds, self.sweeps / options.sweeps), 1.0)
            value = self.network.objective.value(best.energy)
            options.progress(elapsed, value, None if options.open_ended else share)

    def _solution(self, rows: Bits, listed: bool) -> Solution:
        """The answer, from states of the free units. Those `listed` are the best of all states."""
        network, scheduler, elapsed = self.network, self.scheduler, self.budget.elapsed
        states = network.from_bits(self.rest.expand(rows))
        energies = network.energy(states)
        if len(rows) > 1:
            order = np.argsort(energies, kind="stable")
            states, energies = states[order], energies[order]
        # The last improvement is given the energy that the user's own terms add up to.
        *steps, (found_at, _) = scheduler.history or [(elapsed, 0.0)]
        steps.append((found_at, energies[0]))
        history = np.array([(when, network.objective.value(energy)) for when, energy in steps])
        stopped = final_reason(scheduler.stopped, self.budget.stopped)
        verdict = stopped, listed or scheduler.proven, elapsed, self.sweeps
        return Solution(network, states, energies, *verdict, history, self.structure)


def _energy_to_reach(network: Network, target: float | None) -> float:
    if target is None:
        return -inf
    if isnan(target):
        raise ValueError("target must be a number; got nan")
    energy = network.objective.energy(target)
    if abs(energy) == inf:
        return energy
    return energy + ROUNDING * (abs(energy) + abs(network.objective.shift))


def anneal_for(
    network: Network, work: float, budget: Budget, seed: int, device: str | None
) -> Report:
    """One block's search of about `work` on this thread, which ends with another job's budget."""

    def follow(*_: float | None) -> None:
        if not budget.running():
            raise KeyboardInterrupt

    seconds = max(budget.remaining, 1e-9)
    options = Options(seconds, device=device, progress=follow, blocks=1, work=work)
    try:
        best = Job(network, options, seed).solve()
    except NotMixedError:
        return Report(work)
    return Report(work, Find(best.energy, network.to_bits(best.state)), best.proven)
