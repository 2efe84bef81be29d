"""Run a job's searches, round by round, until a limit is met or more effort has stopped paying."""

from collections.abc import Callable
from contextlib import ExitStack
from math import inf

import numpy as np

from necker.engine.gpu import on_gpu
from necker.engine.multispin.chromatic import Chromatic
from necker.engine.simd.vectors import LANES
from necker.engine.words import unpack
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.constrained.annealer import RuleAnnealer
from necker.optimise.constrained.structure import Structure
from necker.optimise.crossover.partition_crossover import expands
from necker.optimise.exact.methods import Prover
from necker.optimise.k_best.archive import RunnersUp
from necker.optimise.options import Ledger
from necker.optimise.portfolio import Entrant, Rivalry
from necker.optimise.presolve.components import large_components
from necker.optimise.presolve.reduction import Reduction
from necker.optimise.simulated_annealing.annealer import Annealer, Find, Harvest
from necker.optimise.simulated_annealing.by_component import PartsAnnealer
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.optimise.simulated_annealing.groups import GroupAnnealer
from necker.optimise.simulated_annealing.recombination import price_of_a_merge
from necker.optimise.simulated_annealing.restarts import SECONDS_PER_VISIT, Planner
from necker.optimise.simulated_annealing.search import Search
from necker.optimise.simulated_annealing.spins import SpinAnnealer
from necker.runtime.executors import WorkersLostError, workers_for

# With `sweeps` given, the width of a search must not depend on the machine.
_REPEATABLE_BLOCKS = 2
_SECONDS_TO_FIND_AN_ALLOWED_STATE = 60.0
_HASTY_SWEEPS, _WANDERING_PASSES = 4, 256
_MOST_RULED_CHAINS = 256
_SECONDS_FOR_A_BLOCK, _FEWEST_SWEEPS = 5e-4, 16


class Rounds:
    """Up to two searches of one problem, which take turns.

    `ruled` moves within constraints, over all the free units. `unruled` changes one variable at a
    time, in the reduction's core. `others` gathers runners-up from both.
    """

    def __init__(
        self,
        ledger: Ledger,
        reduction: Reduction,
        others: RunnersUp | None,
        rng: np.random.Generator,
    ) -> None:
        self.ledger, self.reduction, self.others, self.rng = ledger, reduction, others, rng
        self.budget, self.limits = ledger.budget, ledger.limits
        self.prover = Prover(ledger, reduction.core)
        self.plain = self.prover.plain
        self.ruled: Search | None = None
        self.unruled: Search | None = None

    def add_ruled(self, network: Network, structure: Structure, soft: bool) -> Search:
        """Search the free units within `structure`, which a last descent may break if `soft`."""
        ledger, reduction = self.ledger, self.reduction
        self.ruled = self._new_search(
            RuleAnnealer(network, structure, soft, self.budget, self.rng),
            [1] * min(len(self._blocks(LANES)), _MOST_RULED_CHAINS),
            lambda find: ledger.improve(Find(find.energy, reduction.project(find.bits))),
        )
        return self.ruled

    def add_unruled(self) -> None:
        """Search the core."""
        core, device = self.reduction.core, self.limits.device
        annealer: Annealer
        # Looking for parts would show in the milliseconds in which a target may be reached.
        splits = self.plain and not (self.others or on_gpu(device) or self.ledger.enough > -inf)
        if splits and (parts := large_components(core.graph)):
            annealer = PartsAnnealer(core, parts, self.budget, self.rng)
        elif self.plain:
            annealer = SpinAnnealer(core, self.budget, self.rng, device)
        else:
            annealer = GroupAnnealer(core, self.budget, device)
        # Threads share one block of a large network, and one block fills a GPU.
        shared = isinstance(annealer.strategy, Chromatic) or on_gpu(device)
        blocks = self._blocks(annealer.lanes, shared)
        self.unruled = self._new_search(annealer, blocks, self.ledger.improve)

    def _blocks(self, width: int, shared: bool = False) -> list[int]:
        limits = self.limits
        count = _REPEATABLE_BLOCKS if limits.sweeps < inf else limits.workers
        if shared and (limits.sweeps < inf or limits.executor is None):
            count = 1
        chains = limits.chains or width * (limits.blocks or count)
        return [min(width, chains - first) for first in range(0, chains, width)]

    def _new_search(
        self, annealer: Annealer, blocks: list[int], on_find: Callable[[Find], None]
    ) -> Search:
        network, ledger, limits = annealer.network, self.ledger, self.limits
        # Searches that take turns must start with short rounds.
        hurried = ledger.open_ended or ledger.enough > -inf or bool(ledger.structure)
        piecewise = annealer.crossable and not expands(network.graph)
        work, size = annealer.work(annealer.lanes), max(network.size, 1)
        # Blocks for which there is not even time to begin are not set up.
        room = self.budget.remaining / (
            _SECONDS_FOR_A_BLOCK + _FEWEST_SWEEPS * work * SECONDS_PER_VISIT
        )
        blocks = blocks[: limits.workers * int(max(min(room, len(blocks)), 1))]
        turns, price = -(-len(blocks) // limits.workers), price_of_a_merge(annealer)
        sweeps = min(limits.sweeps, np.ceil(limits.work / (work * SECONDS_PER_VISIT)))
        planner = Planner(size, work, self.budget, sweeps, hurried, piecewise, turns, price)
        return Search(annealer, planner, blocks, self.rng, ledger.enough, on_find)

    def run(self, starts: Bits | None) -> None:
        """Search from these states of the free units, or else from random ones."""
        searches = [search for search in (self.ruled, self.unruled) if search]
        if starts is not None:
            for search in searches:
                search.begin_at(starts if search is self.ruled else self.reduction.project(starts))
        with ExitStack() as stack:
            crews = [
                stack.enter_context(workers_for(each.annealer, self.budget)) for each in searches
            ]
            try:
                self._take_turns(Rivalry(list(map(Entrant, searches, crews))))
            except WorkersLostError:
                if self.ledger.best is None:
                    raise
                self.budget.stop("lost")

    def _take_turns(self, rivalry: Rivalry) -> None:
        ledger, budget, others = self.ledger, self.budget, self.others
        while entrant := rivalry.next():
            search, planner = entrant.search, entrant.search.planner
            if ledger.reached and not (others and not planner.trail):
                break
            harvests = search.round(entrant.workers, wants_chains=others is not None)
            if others:
                self._offer(others, search, harvests)
            ledger.sweeps = max(ledger.sweeps, int(planner.spent))
            won = rivalry.record(entrant)
            if won and isinstance(search.annealer, RuleAnnealer):
                ledger.proven |= search.annealer.proves(search.pool[0].bits)
            if ledger.reached or not budget.running():
                break
            if search is self.unruled and not ledger.proven:
                self.prover.prove_if_cheap(planner)
            if ledger.proven and not others:
                break
            if won:
                self._tell_the_rival(search)
            if rivalry.next() is None:
                budget.stop("sweeps")
            elif (ledger.open_ended or ledger.proven) and self._settled(rivalry):
                budget.stop("settled")
            if budget.stopped:
                break

    def _tell_the_rival(self, winner: Search) -> None:
        if self.ruled and self.unruled:
            if winner is self.ruled:
                self.unruled.learn_of(self.reduction.project(winner.pool[0].bits))
            elif self.plain:
                self.ruled.learn_of(self.reduction.restore(winner.pool[0].bits))

    def _offer(self, others: RunnersUp, search: Search, harvests: list[Harvest]) -> None:
        annealer = search.annealer
        if isinstance(annealer, RuleAnnealer) and search.pool:
            others.offer(annealer.wander(search.pool[0].bits, _WANDERING_PASSES, self.rng))
        elif self.budget.running():
            # A hasty anneal ends in the shallower wells, which a good one passes by.
            hasty = Cooling(_HASTY_SWEEPS, selection=0.0)
            harvests.append(annealer.run(hasty, None, LANES, self.rng))
        for harvest in harvests:
            ranked = harvest.ranking[: others.keep]
            if self.budget.remaining < 0 and harvest is not harvests[0]:
                break
            last_states = unpack(harvest.words, len(harvest.ranking))[ranked]
            others.offer(np.vstack([harvest.find.bits, last_states]))

    def _settled(self, rivalry: Rivalry) -> bool:
        ledger = self.ledger
        if ledger.best is None:
            return self.budget.elapsed > _SECONDS_TO_FIND_AN_ALLOWED_STATE
        # The mean energy of spins is their offset. Otherwise the first allowed state stands in.
        top = self.reduction.core.offset
        if self.ruled or not self.plain:
            top = ledger.network.objective.energy(ledger.history[0][1])
        return rivalry.all_heard and rivalry.leader.search.planner.settled(top - ledger.best.energy)
