"""One call of `anneal`: condition the network, reduce it, then prove or search what is left."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from necker.engine.executors import WorkersLostError, workers_for
from necker.engine.gpu import on_gpu
from necker.engine.pacing import Watch
from necker.engine.shared import Shared
from necker.engine.vectors import LANES
from necker.engine.words import unpack
from necker.inference.annealing import enumeration
from necker.inference.annealing.annealers import (
    Annealer,
    Find,
    GroupAnnealer,
    Harvest,
    SpinAnnealer,
)
from necker.inference.annealing.components import PartsAnnealer, large_parts
from necker.inference.annealing.constraints.annealer import RuleAnnealer
from necker.inference.annealing.constraints.declaration import declare, declared_within
from necker.inference.annealing.constraints.recognition import recognise, seconds_to_recognise
from necker.inference.annealing.constraints.structure import Structure
from necker.inference.annealing.cooling import Cooling
from necker.inference.annealing.descent import descend
from necker.inference.annealing.penalties import cap_penalties, is_blurred
from necker.inference.annealing.planning import SECONDS_PER_VISIT, Planner
from necker.inference.annealing.recombination import expands
from necker.inference.annealing.reduction import Reduction, as_spins, reduce
from necker.inference.annealing.rivalry import Entrant, Rivalry
from necker.inference.annealing.runners_up import RunnersUp
from necker.inference.annealing.search import Search
from necker.inference.annealing.solution import Solution
from necker.inference.beliefs import NotMixedError
from necker.inference.elimination import SECONDS_PER_ENTRY, best_state
from necker.model.conditioning import ImpossibleError, condition, impossible
from necker.model.network import Bits, Network

# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_BLOCKS = 2
# Elimination may take this long before any search, and this long where groups or tables make
# search weak.
_QUICK_PROOF_SECONDS, _LONG_PROOF_SECONDS = 0.002, 20.0
_BLURRED_PROOF_SECONDS = 1.0
_SECONDS_TO_FIND_AN_ALLOWED_STATE = 60.0
_HASTY_SWEEPS, _WANDERING_PASSES = 4, 256
_MOST_RULED_CHAINS = 256


@dataclass(frozen=True)
class Limits:
    """The arguments of `anneal` that bound its work. `sweeps` is infinite if not given."""

    seconds: float | None
    sweeps: float
    target: float | None
    chains: int | None
    workers: int
    executor: Any
    device: str | None


class Job:
    """The best state so far, the clock, and the choice of what to try next."""

    def __init__(
        self,
        network: Network,
        limits: Limits,
        rng: np.random.Generator,
        progress: Callable[[float, float, float | None], None] | None,
    ) -> None:
        self.network, self.limits, self.rng, self.progress = network, limits, rng, progress
        self.watch = Watch(limits.seconds, self._report)
        self.open_ended = self.watch.seconds == inf and limits.sweeps == inf
        self.enough = -inf if limits.target is None else network.objective.energy(limits.target)
        if abs(self.enough) < inf:
            # Sums of the same terms in another order differ by rounding.
            self.enough += 1e-12 * (abs(self.enough) + abs(network.objective.shift))
        self.best: Find | None = None
        self.history: list[tuple[float, float]] = []
        self.sweeps, self.proven = 0, False
        self.structure: Structure | None = None
        # The search within constraints. It sees all the free units, not the reduced core.
        self.ruled: Search | None = None

    def solve(self, given: Mapping | None, constraints: Any, start: Any, keep: int) -> Solution:
        """Run to the first limit, and return the `keep` best states."""
        rest = self.rest = condition(self.network, given)
        free, starts = rest.network, None
        if start is not None:
            starts = np.atleast_2d(self.network.to_bits(start, "start"))
            if starts.ndim != 2 or not len(starts):
                raise ValueError(f"start must be a state or rows of states; got {starts.shape}")
            starts = starts[:, rest.free]
        if constraints is not None:
            self.structure = declare(self.network, constraints)
        self.plain = not (free.groups or free.factors or self.structure)
        if self.structure:
            with self.watch:
                return self._solution(
                    rest.expand(self._declared_rows(self.structure, starts, keep))
                )
        try:
            if (self.plain or keep > 1) and free.size <= enumeration.MOST_UNITS:
                self.proven = True
                return self._solution(rest.expand(enumeration.lowest_states(free, keep)))
            with self.watch:
                return self._solution(rest.expand(self._best_rows(free, starts, keep)))
        except ImpossibleError:  # the conditioned network knows nothing of the evidence
            raise impossible(given or self.network.evidence) from None

    def _best_rows(self, network: Network, starts: Bits | None, keep: int) -> Bits:
        capped = cap_penalties(network) if self.plain else network
        reduction = Reduction(as_spins(capped) if self.plain else network)
        # Reduction would hide the runners-up, which differ from the best in the units it removes.
        if self.plain and keep == 1:
            reduction = reduce(reduction.core, self.watch)
        others = RunnersUp(network, keep) if keep > 1 else None
        self._prove(reduction.core, _QUICK_PROOF_SECONDS)
        if others or not self.proven:
            self._search(reduction, starts, others)
        if self.best is None:
            self.watch.raise_if_interrupted()
            raise NotMixedError("no state that meets every hard constraint was found in the time")
        bits = self._polish(network, reduction.restore(self.best.bits))
        if self.ruled and self.ruled.pool:
            # Among equals, the state that meets the constraints is the one that was meant.
            ruled, energy = self.ruled.pool[0], network.energy(bits[0])
            if ruled.energy <= energy + 1e-13 * abs(energy - network.offset):
                bits = ruled.bits[None]
        if self.plain and is_blurred(capped, bits[0]):
            bits = self._prove_afresh(network, bits)
        if others is None:
            return bits
        others.offer(bits)
        if self.plain:
            others.explore(self.watch)
            others.offer(self._polish(network, others.bits[0]))
        return others.bits[:keep]

    def _declared_rows(self, structure: Structure, starts: Bits | None, keep: int) -> Bits:
        """Only moves that keep declared constraints may run: no term stands for them."""
        network = self.rest.network
        others = RunnersUp(network, keep) if keep > 1 else None
        search = self._ruled_search(declared_within(structure, self.rest), Reduction(network))
        if starts is not None:
            search.begin_at(starts)
        self._run([search], Reduction(network), others)
        if not search.pool:
            raise KeyboardInterrupt
        if others is None:
            return search.pool[0].bits[None]
        others.offer(search.pool[0].bits[None])
        return others.bits[:keep]

    def _polish(self, network: Network, bits: Bits) -> Bits:
        """A row that is a local minimum by the user's own terms, which reduction had rounded."""
        bits = bits.copy()
        if self.plain:
            descend(network, bits)
        return bits[None]

    def _blocks(self, width: int, shared: bool = False) -> list[int]:
        limits = self.limits
        count = _REPEATABLE_BLOCKS if limits.sweeps < inf else limits.workers
        if shared and (limits.sweeps < inf or limits.executor is None):
            count = 1
        chains = limits.chains or width * count
        return [min(width, chains - first) for first in range(0, chains, width)]

    def _new_search(
        self, annealer: Annealer, blocks: list[int], on_find: Callable[[Find], None]
    ) -> Search:
        network, limits = annealer.network, self.limits
        # Searches that take turns must start with short rounds.
        hurried = self.open_ended or self.enough > -inf or bool(self.structure)
        piecewise = annealer.crossable and not expands(network.graph)
        work, turns = annealer.work(annealer.lanes), -(-len(blocks) // limits.workers)
        size = max(network.size, 1)
        planner = Planner(size, work, self.watch, limits.sweeps, hurried, piecewise, turns)
        return Search(annealer, planner, blocks, self.rng, self.enough, on_find)

    def _ruled_search(self, structure: Structure, reduction: Reduction) -> Search:
        annealer = RuleAnnealer(self.rest.network, structure, self.plain, self.watch, self.rng)
        self.ruled = self._new_search(
            annealer,
            [1] * min(len(self._blocks(LANES)), _MOST_RULED_CHAINS),
            lambda find: self._improve(Find(find.energy, reduction.project(find.bits))),
        )
        return self.ruled

    def _search(self, reduction: Reduction, starts: Bits | None, others: RunnersUp | None) -> None:
        core, device, searches = reduction.core, self.limits.device, []
        if self.structure is None and self.watch.remaining > seconds_to_recognise(self.network):
            self.structure = recognise(self.network, self.watch)
        if self.structure and (structure := self.structure.within(self.rest)):
            searches.append(self._ruled_search(structure, reduction))
        annealer: Annealer
        # Looking for parts would show in the milliseconds in which a target may be reached.
        splits = self.plain and not (others or on_gpu(device) or self.enough > -inf)
        if splits and (parts := large_parts(core.graph)):
            annealer = PartsAnnealer(core, parts, self.watch, self.rng)
        elif self.plain:
            annealer = SpinAnnealer(core, self.watch, self.rng, device)
        else:
            annealer = GroupAnnealer(core, self.watch, device)
        # Threads share one block of a large network, and one block fills a GPU.
        shared = isinstance(annealer.strategy, Shared) or on_gpu(device)
        blocks = self._blocks(annealer.lanes, shared)
        searches.append(self._new_search(annealer, blocks, self._improve))
        if starts is not None:
            for search in searches:
                search.begin_at(starts if search is self.ruled else reduction.project(starts))
        self._run(searches, reduction, others)

    def _run(self, searches: list[Search], reduction: Reduction, others: RunnersUp | None) -> None:
        where = self.limits.executor, self.limits.workers, self.watch
        with ExitStack() as stack:
            crews = [stack.enter_context(workers_for(each.annealer, *where)) for each in searches]
            try:
                self._run_rounds(Rivalry(list(map(Entrant, searches, crews))), reduction, others)
            except WorkersLostError:
                if self.best is None:
                    raise
                self.watch.stop("lost")

    def _run_rounds(self, rivalry: Rivalry, reduction: Reduction, others: RunnersUp | None) -> None:
        watch, self._next_proof = self.watch, 10 * _QUICK_PROOF_SECONDS
        while entrant := rivalry.next():
            search, planner = entrant.search, entrant.search.planner
            if self._reached() and not (others and not planner.trail):
                break
            harvests = search.round(entrant.workers, wants_chains=others is not None)
            if others:
                self._offer(others, search, harvests)
            self.sweeps = max(self.sweeps, planner.done)
            won = rivalry.record(entrant)
            if won and isinstance(search.annealer, RuleAnnealer):
                self.proven |= search.annealer.proves(search.pool[0].bits)
            if self._reached() or not watch.running():
                break
            if search is not self.ruled and not self.proven:
                self._prove_if_cheap(search.annealer.network, planner)
            if self.proven and not others:
                break
            if won and search is self.ruled:
                for other in rivalry.entrants[1:]:
                    other.search.learn_of(reduction.project(search.pool[0].bits))
            elif won and self.ruled and self.plain:
                self.ruled.learn_of(reduction.restore(search.pool[0].bits))
            if rivalry.next() is None:
                watch.stop("sweeps")
            elif (self.open_ended or self.proven) and self._settled(reduction.core, rivalry):
                watch.stop("settled")
            if watch.stopped:
                break

    def _offer(self, others: RunnersUp, search: Search, harvests: list[Harvest]) -> None:
        annealer = search.annealer
        if isinstance(annealer, RuleAnnealer) and search.pool:
            others.offer(annealer.wander(search.pool[0].bits, _WANDERING_PASSES, self.rng))
        elif self.watch.running():
            # A hasty anneal ends in the shallower wells, which a good one passes by.
            hasty = Cooling(_HASTY_SWEEPS, selection=0.0)
            harvests.append(annealer.run(hasty, None, LANES, self.rng))
        for harvest in harvests:
            ranked = harvest.ranking[: others.keep]
            last_states = unpack(harvest.words, len(harvest.ranking))[ranked]
            others.offer(np.vstack([harvest.find.bits, last_states]))

    def _prove_if_cheap(self, core: Network, planner: Planner) -> None:
        """A proof is worth a try whenever it would cost a third of the search so far."""
        affordable = planner.done * planner.work * SECONDS_PER_VISIT / 3
        if not self.plain and len(planner.trail) == 1:
            affordable = _LONG_PROOF_SECONDS if self.limits.sweeps == inf else self._next_proof
        if affordable >= self._next_proof:
            self._prove(core, min(affordable, self.watch.remaining / 2))
            self._next_proof = 4 * affordable

    def _reached(self) -> bool:
        return self.best is not None and self.best.energy <= self.enough

    def _settled(self, core: Network, rivalry: Rivalry) -> bool:
        if self.best is None:
            return self.watch.elapsed > _SECONDS_TO_FIND_AN_ALLOWED_STATE
        # The mean energy of spins is their offset. Otherwise the first allowed state stands in.
        unruled = self.plain and not self.ruled
        top = core.offset if unruled else self.network.objective.energy(self.history[0][1])
        return rivalry.all_heard and rivalry.leader.search.planner.settled(top - self.best.energy)

    def _prove(self, core: Network, seconds: float) -> None:
        bits: Bits | None
        if self.plain and core.size <= enumeration.MOST_UNITS:
            bits = enumeration.lowest_states(core, 1)[0]
        else:
            bits = best_state(core, seconds / SECONDS_PER_ENTRY, self.watch.running)
        if bits is not None:
            self._improve(Find(core.energy(bits), bits))
            self.proven = True

    def _prove_afresh(self, network: Network, bits: Bits) -> Bits:
        """Drop a verdict that rests on rounded terms, and try elimination on the user's own."""
        watch = self.watch
        work = min(_BLURRED_PROOF_SECONDS, watch.remaining) / SECONDS_PER_ENTRY
        exact = best_state(network, work, lambda: watch.stopped != "interrupted")
        self.proven = exact is not None
        bits = bits if exact is None else exact[None]
        self.best = Find(network.energy(bits[0]), bits[0])
        if watch.stopped == "target" and not self._reached():
            watch.stopped = "settled"
        return bits

    def _improve(self, find: Find) -> None:
        if find.energy < (self.best.energy if self.best else inf):
            self.best = find
            self.history.append((self.watch.elapsed, self.network.objective.value(find.energy)))

    def _report(self) -> None:
        if self.progress and self.history:
            elapsed = self.watch.elapsed
            share = min(max(elapsed / self.watch.seconds, self.sweeps / self.limits.sweeps), 1.0)
            self.progress(elapsed, self.history[-1][1], None if self.open_ended else share)

    def _solution(self, rows: Bits) -> Solution:
        network, stopped, elapsed = self.network, self.watch.stopped, self.watch.elapsed
        energies = network.energy(rows)
        order = np.argsort(energies, kind="stable")
        if stopped != "interrupted" and (self.proven or self._reached()):
            stopped = "proven" if self.proven else "target"
        found_at = self.history.pop()[0] if self.history else elapsed
        history = np.array([*self.history, (found_at, network.objective.value(energies[order[0]]))])
        states = network.from_bits(rows[order])
        verdict = stopped or "settled", self.proven, elapsed, self.sweeps
        return Solution(network, states, energies[order], *verdict, history, self.structure)
