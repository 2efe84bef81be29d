"""`anneal`: the best state of a network, with nothing to tune."""

from collections.abc import Callable, Hashable, Mapping
from math import inf, isnan
from typing import Any

import numpy as np

from necker.engine.pacing import Watch
from necker.engine.words import unpack
from necker.engine.workers import check_count, thread_count
from necker.inference.annealers import Annealer, Find, GroupAnnealer, SpinAnnealer
from necker.inference.beliefs import NotMixedError
from necker.inference.descent import descend
from necker.inference.elimination import SECONDS_PER_ENTRY, best_state
from necker.inference.planning import SECONDS_PER_VISIT, Planner
from necker.inference.recombination import expands
from necker.inference.reduction import Reduction, as_spins, reduce
from necker.inference.runners_up import RunnersUp
from necker.inference.search import Search
from necker.inference.solution import Solution
from necker.model.conditioning import ImpossibleError, condition, impossible
from necker.model.network import Bits, Network

MAX_CHAINS = 1_000_000
MAX_KEPT_VALUES = 2**31
# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_BLOCKS = 2
# Elimination may take this long before any search, and this long where hard constraints need it.
_QUICK_PROOF_SECONDS, _CONSTRAINED_PROOF_SECONDS = 0.002, 20.0
_SECONDS_TO_FIND_AN_ALLOWED_STATE = 60.0


def anneal(
    network: Network,
    seconds: float | None = None,
    sweeps: int | None = None,
    target: float | None = None,
    *,
    given: Mapping[Hashable, Any] | None = None,
    start: Any = None,
    keep: int = 1,
    chains: int | None = None,
    rng: Any = None,
    threads: int | None = None,
    progress: Callable[[float, float, float | None], None] | None = None,
) -> Solution:
    """The state of lowest energy that can be found. No single flip improves it.

    The search ends at the first limit that it meets, or once its answer is proven. With no limit
    on time or sweeps it also ends when more effort has stopped paying. Ctrl-C ends it too, and
    the best state so far is returned.

    Parameters
    ----------
    seconds : the time allowed, counting set-up but not compilation
    sweeps : the work of each chain. With `rng`, it fixes the result for any number of threads
    target : a value that is good enough, in the problem's own sense: for a graph file, a cut
    given : the known values of some units or groups
    start : a state, or rows of states, to improve on
    keep : how many of the best distinct states to return
    chains : the width of the search; by default one block for each thread, or two with `sweeps`
    threads : by default, all cores
    progress : called now and then with the seconds spent, the best value, and the share done

    >>> best = anneal(Network.from_ising({"z": 1, "a": -1, "m": 1}, {}))
    >>> best.state.tolist(), best.energy, best.proven
    ([-1, 1, -1], -3.0, True)
    """
    if not isinstance(network, Network):
        kind = type(network).__name__
        raise TypeError(f"expected a Network, got {kind}; see Network and necker.read")
    if target is not None and isnan(target):
        raise ValueError("target must be a number; got nan")
    if check_count(keep, "keep") > 1 and keep * network.size > MAX_KEPT_VALUES:
        raise ValueError(f"{keep:,} states of {network.size:,} units would pass the limit of 2 GiB")
    if chains is not None and check_count(chains, "chains") > MAX_CHAINS:
        raise ValueError(f"{chains:,} chains are more than the limit of {MAX_CHAINS:,}")
    limit = inf if sweeps is None else check_count(sweeps, "sweeps")
    job = _Job(network, seconds, limit, target, progress, np.random.default_rng(rng))
    with job.watch:
        try:
            job.prepare(given, start, int(keep))
            job.run(chains and int(chains), thread_count(threads))
        except ImpossibleError as error:
            if not given or not hasattr(job, "rest"):
                raise
            raise impossible(given) from error
        return job.solution()


class _Job:
    """One call of `anneal`. The network is conditioned, then reduced, and the core is searched."""

    def __init__(
        self,
        network: Network,
        seconds: float | None,
        sweeps: float,
        target: float | None,
        progress: Callable[[float, float, float | None], None] | None,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.sweeps, self.progress, self.rng = network, sweeps, progress, rng
        self.watch = Watch(seconds, self._report if progress else None)
        self.enough = -inf
        if target is not None:
            self.enough = network.objective.energy(target)
            if abs(self.enough) < inf:
                # Sums of the same terms in another order differ by rounding.
                self.enough += 1e-12 * (abs(self.enough) + abs(network.objective.shift))
        self.best: Find | None = None
        self.history: list[tuple[float, float]] = []
        self.sweeps_done, self.proven = 0, False

    def prepare(self, given: Mapping | None, start: Any, keep: int) -> None:
        self.rest = condition(self.network, given)
        free = self.rest.network
        self.plain = not (free.groups or free.factors)
        self.reduction = Reduction(as_spins(free) if self.plain else free)
        # Reduction would hide the runners-up, which differ from the best in the units it removes.
        if self.plain and keep == 1:
            self.reduction = reduce(self.reduction.core, self.watch)
        self.others = RunnersUp(free, keep) if keep > 1 else None
        self.starts = None
        if start is not None:
            bits = np.atleast_2d(self.network.to_bits(start, "start"))
            if bits.ndim != 2 or not len(bits):
                raise ValueError(f"start must be a state or rows of states; got {bits.shape}")
            self.starts = self.reduction.project(bits[:, self.rest.free])

    def run(self, chains: int | None, threads: int) -> None:
        core, watch = self.reduction.core, self.watch
        open_ended = watch.seconds == inf and self.sweeps == inf
        self._prove(_QUICK_PROOF_SECONDS if self.plain else self._constrained_proof_seconds())
        if self.proven and (self.others is None or (not core.graph.links and self.plain)):
            return
        annealer: Annealer
        annealer = SpinAnnealer(core, watch, self.rng) if self.plain else GroupAnnealer(core, watch)
        width = annealer.lanes
        chains = chains or width * (threads if self.sweeps == inf else _REPEATABLE_BLOCKS)
        blocks = [min(width, chains - first) for first in range(0, chains, width)]
        hurried = open_ended or self.enough > -inf
        work = annealer.strategy.work(width)
        piecewise = annealer.crossable and not expands(core.graph)
        planner = Planner(core.size, work, watch, self.sweeps, hurried, piecewise)
        search = Search(annealer, planner, blocks, threads, self.rng, self.enough, self._improve)
        if self.starts is not None:
            search.begin_at(self.starts)
        proof_seconds = 10 * _QUICK_PROOF_SECONDS
        while search.energy > self.enough or search.energy == inf:
            for harvest in search.round():
                if self.others:
                    chains_met = unpack(harvest.words, len(harvest.ranking))
                    self.others.offer(np.vstack([harvest.find.bits, chains_met]))
            self.sweeps_done = planner.done
            if planner.done >= self.sweeps:
                watch.stop("sweeps")
            elif (open_ended or self.proven) and self._settled(planner, search.energy):
                watch.stop("settled")
            if not watch.running() or search.energy <= self.enough:
                break
            # A proof is worth a try whenever it would cost a third of the search so far.
            spent = planner.done * planner.work * SECONDS_PER_VISIT
            if self.plain and not self.proven and spent > 3 * proof_seconds:
                self._prove(min(spent / 3, watch.remaining / 2))
                proof_seconds = 4 * spent / 3
                if self.proven and self.others is None:
                    break

    def _constrained_proof_seconds(self) -> float:
        if self.sweeps < inf:
            size = self.network.size + self.network.graph.links + len(self.network.factors.energies)
            return max(_QUICK_PROOF_SECONDS, 1e-8 * size * self.sweeps)
        return min(_CONSTRAINED_PROOF_SECONDS, self.watch.remaining / 2)

    def _settled(self, planner: Planner, energy: float) -> bool:
        if energy == inf:
            return self.watch.elapsed > _SECONDS_TO_FIND_AN_ALLOWED_STATE
        # A network of spins has its offset for a mean energy.
        depth = self.reduction.core.offset - energy if self.plain else planner.trail[0][1] - energy
        return planner.settled(depth if depth < inf else 0.0)

    def _prove(self, seconds: float) -> None:
        core = self.reduction.core
        bits = best_state(core, seconds / SECONDS_PER_ENTRY) if core.size else np.zeros(0, bool)
        if bits is not None:
            self._improve(Find(core.energy(bits), bits))
            self.proven = True

    def _improve(self, find: Find) -> None:
        if self.best is None or find.energy < self.best.energy:
            self.best = find
            self.history.append((self.watch.elapsed, self.network.objective.value(find.energy)))

    def _report(self) -> None:
        if self.progress and self.history:
            elapsed = self.watch.elapsed
            share = max(elapsed / self.watch.seconds, self.sweeps_done / self.sweeps)
            limited = min(self.watch.seconds, self.sweeps) < inf
            self.progress(elapsed, self.history[-1][1], min(share, 1.0) if limited else None)

    def _best_rows(self) -> Bits:
        """The best states of the conditioned network, the first a local minimum as it counts."""
        if self.best is None:
            if self.watch.stopped == "interrupted":
                raise KeyboardInterrupt
            message = "no state that meets every hard constraint was found; allow more seconds"
            raise NotMixedError(message, None)
        bits = self.reduction.restore(self.best.bits).copy()
        if self.plain:
            descend(self.rest.network, bits)
        if self.others is None:
            return bits[None]
        self.others.offer(bits[None])
        if self.plain:
            self.others.explore(self.watch)
            bits = self.others.bits[0].copy()
            descend(self.rest.network, bits)
            self.others.offer(bits[None])
        return self.others.bits

    def solution(self) -> Solution:
        stopped, network = self.watch.stopped, self.network
        rows = self.rest.expand(self._best_rows())
        energies = network.energy(rows)
        order = np.argsort(energies, kind="stable")
        if "interrupted" in (stopped, self.watch.stopped):
            stopped = "interrupted"
        elif self.proven:
            stopped = "proven"
        elif self.best and self.best.energy <= self.enough:
            stopped = "target"
        self.history[-1] = self.history[-1][0], network.objective.value(energies[order[0]])
        return Solution(
            network,
            network.from_bits(rows[order]),
            energies[order],
            stopped or "settled",
            self.proven,
            self.watch.elapsed,
            self.sweeps_done,
            np.array(self.history),
        )
