"""When to try for a proof that a state is the best, by enumeration or elimination."""

from math import inf

from necker.elimination.bucket_elimination import SECONDS_PER_ENTRY, best_state
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.exact import enumeration
from necker.optimise.options import Ledger
from necker.optimise.simulated_annealing.annealer import Find
from necker.optimise.simulated_annealing.restarts import SECONDS_PER_VISIT, Planner

# Elimination may take this long before any search, and this long where groups or tables make
# search weak.
_QUICK_SECONDS, _LONG_SECONDS = 0.002, 20.0
_BLURRED_SECONDS = 1.0


class Prover:
    """Tries at the best state of `core`, each with more time than the last."""

    def __init__(self, ledger: Ledger, core: Network) -> None:
        self.ledger, self.core, self.plain = ledger, core, not (core.groups or core.factors)
        self._next_seconds = 10 * _QUICK_SECONDS

    def prove_at_once(self) -> None:
        """A quick try before any search. A first round may reach a target sooner still."""
        if self.plain and self.ledger.enough > -inf and not enumeration.fits(self.core):
            self._next_seconds = 0.0
        else:
            self._prove(_QUICK_SECONDS)

    def _prove(self, seconds: float) -> None:
        """Give the ledger the best state, if it can be had in about this time."""
        ledger, core = self.ledger, self.core
        bits: Bits | None
        if self.plain and enumeration.fits(core):
            bits = enumeration.lowest_states(core, 1)[0]
        else:
            bits = best_state(core, seconds / SECONDS_PER_ENTRY, ledger.budget.running)
        if bits is not None:
            ledger.improve(Find(core.energy(bits), bits))
            ledger.proven = True

    def prove_if_cheap(self, planner: Planner) -> None:
        """A proof is worth a try whenever it would cost a third of the search so far."""
        affordable = planner.done * planner.work * SECONDS_PER_VISIT / 3
        if not self.plain and len(planner.trail) == 1:
            affordable = _LONG_SECONDS if planner.sweeps == inf else self._next_seconds
        if affordable >= self._next_seconds:
            self._prove(min(max(affordable, _QUICK_SECONDS), self.ledger.budget.remaining / 2))
            self._next_seconds = max(4 * affordable, 10 * _QUICK_SECONDS)


def prove_afresh(ledger: Ledger, network: Network, bits: Bits) -> Bits:
    """Drop a verdict that rests on rounded terms, and try elimination on the user's own."""
    budget = ledger.budget
    work = min(_BLURRED_SECONDS, budget.remaining) / SECONDS_PER_ENTRY
    exact = best_state(network, work, lambda: budget.stopped != "interrupted")
    ledger.proven = exact is not None
    bits = bits if exact is None else exact
    ledger.best = Find(network.energy(bits), bits)
    if budget.stopped == "target" and not ledger.reached:
        budget.stopped = "settled"
    return bits
