"""The network that a method searches, and the way from its states back to the user's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.presolve.penalties import cap_penalties
from necker.optimise.presolve.reduction import Reduction, as_spins, reduce
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find

# A term over bits this many times a state's energy leaves its spin form about seven digits.
_BLURRING = 1e9


@dataclass(frozen=True, eq=False)
class Presolved:
    """`network`, and its `reduction` over spins. `capped` is what was turned into spins, if any."""

    network: Network
    reduction: Reduction
    capped: Network | None = None

    @classmethod
    def unchanged(cls, network: Network) -> Self:
        """For a method that works on the user's own terms."""
        return cls(network, Reduction(network))

    @classmethod
    def of(cls, network: Network, budget: Budget, reducing: bool) -> Self:
        """For a network without groups or tables. Units are removed only if `reducing`."""
        capped = cap_penalties(network)
        spins = as_spins(capped)
        reduction = reduce(spins, budget) if reducing else Reduction(spins)
        return cls(network, reduction, None if spins is capped else capped)

    @property
    def core(self) -> Network:
        """The network to search."""
        return self.reduction.core

    def restore(self, find: Find) -> Find:
        """The whole state for one of the core, weighed again if rounding has blurred its energy."""
        bits = self.reduction.restore(find.bits)
        if not self.blurs(find.energy):
            return Find(find.energy, bits)
        bits = bits.copy()
        return Find(descend(self.network, bits)[0], bits)

    def blurs(self, energy: float) -> bool:
        """Whether the spin form is too coarse to prove that no state lies below this energy."""
        return self._blur > abs(energy - self.network.offset) and self._blur > self._least_term

    @cached_property
    def _blur(self) -> float:
        if self.capped is None:
            return 0.0
        terms = self.capped.linear, self.capped.couplings
        return max(max(part.max(initial=0), -part.min(initial=0)) for part in terms) / _BLURRING

    @cached_property
    def _least_term(self) -> float:
        terms = self.network.linear, self.network.couplings
        return min(abs(part).min(initial=np.inf, where=part != 0) for part in terms)
