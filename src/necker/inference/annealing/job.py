"""One call of `anneal`: condition the network, reduce it, then prove or search what is left."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from necker.inference.annealing import enumeration
from necker.inference.annealing.constraints.declaration import declare, declared_within
from necker.inference.annealing.constraints.recognition import recognise, seconds_to_recognise
from necker.inference.annealing.constraints.structure import Structure
from necker.inference.annealing.descent import descend
from necker.inference.annealing.ledger import Ledger
from necker.inference.annealing.penalties import cap_penalties, is_blurred
from necker.inference.annealing.proofs import prove_afresh
from necker.inference.annealing.reduction import Reduction, as_spins, reduce
from necker.inference.annealing.rounds import Rounds
from necker.inference.annealing.runners_up import RunnersUp
from necker.inference.annealing.solution import Solution
from necker.inference.beliefs import NotMixedError
from necker.model.conditioning import ImpossibleError, condition, impossible
from necker.model.network import Bits, Network


class Job:
    """The way from the user's network to the one that is searched, and back."""

    def __init__(self, ledger: Ledger, rng: np.random.Generator) -> None:
        self.ledger, self.watch, self.rng = ledger, ledger.watch, rng

    def solve(self, given: Mapping | None, constraints: Any, start: Any, keep: int) -> Solution:
        """Run to the first limit, and return the `keep` best states."""
        ledger, network = self.ledger, self.ledger.network
        rest = self.rest = condition(network, given)
        free, starts = rest.network, None
        if start is not None:
            starts = np.atleast_2d(network.to_bits(start, "start"))
            if starts.ndim != 2 or not len(starts):
                raise ValueError(f"start must be a state or rows of states; got {starts.shape}")
            starts = starts[:, rest.free]
        if constraints is not None:
            ledger.structure = declare(network, constraints)
        self.plain = not (free.groups or free.factors or ledger.structure)
        if ledger.structure:
            with self.watch:
                rows = self._declared_rows(ledger.structure, starts, keep)
                return ledger.solution(rest.expand(rows))
        try:
            if (self.plain or keep > 1) and free.size <= enumeration.MOST_UNITS:
                ledger.proven = True
                return ledger.solution(rest.expand(enumeration.lowest_states(free, keep)))
            with self.watch:
                return ledger.solution(rest.expand(self._best_rows(free, starts, keep)))
        except ImpossibleError:  # the conditioned network knows nothing of the evidence
            raise impossible(given or network.evidence) from None

    def _best_rows(self, network: Network, starts: Bits | None, keep: int) -> Bits:
        ledger = self.ledger
        capped = cap_penalties(network) if self.plain else network
        reduction = Reduction(as_spins(capped) if self.plain else network)
        # Reduction would hide the runners-up, which differ from the best in the units it removes.
        if self.plain and keep == 1:
            reduction = reduce(reduction.core, self.watch)
        others = RunnersUp(network, keep) if keep > 1 else None
        rounds = Rounds(ledger, reduction, others, self.rng)
        rounds.prover.prove()
        if others or not ledger.proven:
            self._search(rounds, starts)
        if ledger.best is None:
            self.watch.raise_if_interrupted()
            raise NotMixedError("no state that meets every hard constraint was found in the time")
        bits = self._polish(network, reduction.restore(ledger.best.bits))
        if rounds.ruled and rounds.ruled.pool:
            # Among equals, the state that meets the constraints is the one that was meant.
            ruled, energy = rounds.ruled.pool[0], network.energy(bits)
            if ruled.energy <= energy + 1e-13 * abs(energy - network.offset):
                bits = ruled.bits
        if self.plain and is_blurred(capped, bits):
            bits = prove_afresh(ledger, network, bits)
        if others is None:
            return bits[None]
        others.offer(bits[None])
        if self.plain:
            others.explore(self.watch)
            others.offer(self._polish(network, others.bits[0])[None])
        return others.bits[:keep]

    def _search(self, rounds: Rounds, starts: Bits | None) -> None:
        ledger, whole = self.ledger, self.ledger.network
        if ledger.structure is None and self.watch.remaining > seconds_to_recognise(whole):
            ledger.structure = recognise(whole, self.watch)
        if ledger.structure and (structure := ledger.structure.within(self.rest)):
            rounds.add_ruled(self.rest.network, structure, self.plain)
        rounds.add_unruled()
        rounds.run(starts)

    def _declared_rows(self, structure: Structure, starts: Bits | None, keep: int) -> Bits:
        """Only moves that keep declared constraints may run: no term stands for them."""
        network = self.rest.network
        others = RunnersUp(network, keep) if keep > 1 else None
        rounds = Rounds(self.ledger, Reduction(network), others, self.rng)
        search = rounds.add_ruled(network, declared_within(structure, self.rest), soft=False)
        rounds.run(starts)
        if not search.pool:
            raise KeyboardInterrupt
        if others is None:
            return search.pool[0].bits[None]
        others.offer(search.pool[0].bits[None])
        return others.bits[:keep]

    def _polish(self, network: Network, bits: Bits) -> Bits:
        """A local minimum by the user's own terms, which reduction had rounded."""
        bits = bits.copy()
        if self.plain:
            descend(network, bits)
        return bits
