"""One call of `anneal`: condition the network, reduce it, then prove or search what is left."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from necker.model.arrays import Bits
from necker.model.conditioning import condition
from necker.model.errors import ImpossibleError, NotMixedError, impossible
from necker.model.network import Network
from necker.optimise.constrained.declaration import declare, declared_within
from necker.optimise.constrained.recognition import recognise, seconds_to_recognise
from necker.optimise.constrained.structure import Structure
from necker.optimise.descent import descend
from necker.optimise.exact import enumeration
from necker.optimise.exact.methods import prove_afresh
from necker.optimise.k_best.archive import RunnersUp
from necker.optimise.k_best.neighbours import Neighbours
from necker.optimise.options import Ledger
from necker.optimise.presolve.penalties import cap_penalties, is_blurred
from necker.optimise.presolve.reduction import Reduction, as_spins, reduce
from necker.optimise.simulated_annealing.single_chain import anneal_in_haste, seconds_to_set_up
from necker.optimise.solution import Solution
from necker.optimise.stopping import Rounds


class Job:
    """The way from the user's network to the one that is searched, and back."""

    def __init__(self, ledger: Ledger, rng: Any) -> None:
        self.ledger, self.budget, self._seed = ledger, ledger.budget, rng
        if not (rng is None or (type(rng) is int and rng >= 0)):
            self._seed = np.random.default_rng(rng)  # which refuses a bad one

    @cached_property
    def rng(self) -> np.random.Generator:
        """Made on first use, as that takes longer than all else for a tiny network."""
        return np.random.default_rng(self._seed)

    def solve(self, given: Mapping | None, constraints: Any, start: Any, keep: int) -> Solution:
        """Run to the first limit, and return the `keep` best states."""
        ledger, network = self.ledger, self.ledger.network
        rest = self.rest = condition(network, given)
        free, starts, declared = rest.network, None, None
        if start is not None:
            starts = np.atleast_2d(network.to_bits(start, "start"))
            if starts.ndim != 2 or not len(starts):
                raise ValueError(f"start must be a state or rows of states; got {starts.shape}")
            starts = starts[:, rest.free]
        if constraints is not None:
            ledger.structure = declare(network, constraints)
            declared = declared_within(ledger.structure, rest) if ledger.structure else None
        self.plain = not (free.groups or free.factors) and declared is None
        # For the best state alone, elimination deals with groups and tables sooner.
        listable = self.plain or declared is not None
        if keep > 1:
            listable = enumeration.is_in_time(free, keep, self.budget.remaining)
        try:
            if listable and enumeration.fits(free, declared is not None):
                ledger.proven = True
                return ledger.solution(rest.expand(enumeration.lowest_states(free, keep, declared)))
            with self.budget:
                return ledger.solution(rest.expand(self._best_rows(declared, starts, keep)))
        except ImpossibleError:  # the conditioned network knows nothing of the evidence
            raise impossible(given or network.evidence) from None

    def _best_rows(self, declared: Structure | None, starts: Bits | None, keep: int) -> Bits:
        network, budget = self.rest.network, self.budget
        others = RunnersUp(network, keep) if keep > 1 else None
        self.structure = declared
        with budget.reserving(min(others.seconds_to_explore, budget.seconds / 2) if others else 0):
            if declared is None:
                bits = self._best_state(starts, others)
            else:
                bits = self._best_declared_state(declared, starts, others)
        if others is None:
            return bits[None]
        others.offer(bits[None])
        others.explore(Neighbours(network, self.structure, declared is not None), budget)
        if self.plain:
            descend(network, polished := others.best(1))
            others.offer(polished)
        return others.best(keep)

    def _best_declared_state(
        self, structure: Structure, starts: Bits | None, others: RunnersUp | None
    ) -> Bits:
        """Only moves that keep declared constraints may run: no term stands for them."""
        network = self.rest.network
        rounds = Rounds(self.ledger, Reduction(network), others, self.rng)
        search = rounds.add_ruled(network, structure, soft=False)
        rounds.run(starts)
        if not search.pool:
            raise KeyboardInterrupt
        return search.pool[0].bits

    def _best_state(self, starts: Bits | None, others: RunnersUp | None) -> Bits:
        ledger, network = self.ledger, self.rest.network
        if self._is_too_late_for(network):
            return self._hurry(network, starts)
        capped = cap_penalties(network) if self.plain else network
        reduction = Reduction(as_spins(capped) if self.plain else network)
        # Reduction would hide the runners-up, which differ from the best in the units it removes.
        if self.plain and others is None:
            reduction = reduce(reduction.core, self.budget)
        rounds = Rounds(ledger, reduction, others, self.rng)
        rounds.prover.prove_at_once()
        if others or not ledger.proven:
            self._search(rounds, starts)
        if ledger.best is None:
            self.budget.raise_if_interrupted()
            raise NotMixedError("no state that meets every hard constraint was found in the time")
        bits, energy = reduction.restore(ledger.best.bits), ledger.best.energy
        if self.plain and (reduction.core is not network or rounds.ruled):
            # A local minimum by the user's own terms, which the search had rounded.
            energy = descend(network, bits := bits.copy())[0]
        if rounds.ruled and rounds.ruled.pool:
            # Among equals, the state that meets the constraints is the one that was meant.
            ruled = rounds.ruled.pool[0]
            if ruled.energy <= energy + 1e-13 * abs(energy - network.offset):
                bits, energy = ruled.bits, ruled.energy
        if self.plain and is_blurred(capped, energy):
            bits = prove_afresh(ledger, network, bits)
        return bits

    def _search(self, rounds: Rounds, starts: Bits | None) -> None:
        ledger, whole, reduction = self.ledger, self.ledger.network, rounds.reduction
        if self._is_too_late_for(reduction.core, share=0.5):
            self._hurry(reduction.core, None if starts is None else reduction.project(starts))
            return
        if ledger.structure is None and self.budget.remaining > seconds_to_recognise(whole):
            ledger.structure = recognise(whole, self.budget)
        if ledger.structure and (structure := ledger.structure.within(self.rest)):
            self.structure = structure
            rounds.add_ruled(self.rest.network, structure, self.plain)
        rounds.add_unruled()
        rounds.run(starts)

    def _is_too_late_for(self, network: Network, share: float = 1.0) -> bool:
        """Whether this `share` of the set-up, which is still to do, would outlast the time."""
        late = self.budget.remaining < share * seconds_to_set_up(network)
        return self.plain and (late or self.budget.stopped is not None)

    def _hurry(self, network: Network, starts: Bits | None) -> Bits:
        self.ledger.improve(find := anneal_in_haste(network, starts, self.budget, self.rng))
        self.budget.stop("seconds")
        return find.bits
