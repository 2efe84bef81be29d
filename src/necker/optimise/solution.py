"""What `anneal` returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats
from necker.model.network import Network
from necker.optimise.constrained.penalty_fit import PenaltyFit
from necker.optimise.constrained.recognition import own_groups, recognise
from necker.optimise.constrained.report import (
    Constraint,
    constraints_of,
    describe,
    feasibility,
)
from necker.optimise.constrained.structure import Structure
from necker.runtime.budget import Budget
from necker.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The best states that a search met, in the network's own values and order.

    Attributes
    ----------
    network : the network that was searched
    states, energies : up to `keep` distinct states, one to a row, the best first
    stopped : why it ended: "seconds", "sweeps", "target", "settled", "proven", "interrupted",
        or "lost" if an executor broke
    proven : whether no state is better than the first
    seconds, sweeps : the time taken, compilation apart, and the work of each chain
    history : a row (seconds, value) for each improvement
    bound : a value that no state is proven to beat, or None
    method : the published name of the method that found the first state
    """

    network: Network
    states: NDArray[np.int8]
    energies: Floats
    stopped: str
    proven: bool
    seconds: float
    sweeps: int
    history: Floats
    bound: float | None
    method: str
    # None if the search had no need, or no time, to look.
    _found: Structure | None = None
    _lifted_rows: int = 0

    def __post_init__(self) -> None:
        for array in (self.states, self.energies, self.history):
            array.setflags(write=False)

    @property
    def state(self) -> NDArray[np.int8]:
        """The best state. No single flip improves it."""
        return self.states[0]

    @property
    def energy(self) -> float:
        """The energy of `state`."""
        return float(self.energies[0])

    @property
    def value(self) -> float:
        """The value of `state` in the problem's own sense, such as the cut of a graph."""
        return self.network.objective.value(self.energy)

    @property
    def sense(self) -> str:
        """Whether `value` is minimised, "min", or maximised, "max"."""
        return self.network.objective.sense

    @property
    def names(self) -> Sequence[Hashable]:
        """The units' names, in the order of `state`."""
        return self.network.names

    @cached_property
    def _fit(self) -> PenaltyFit:
        found = recognise(self.network, Budget()) if self._found is None else self._found
        return PenaltyFit(self.network, found or Structure(tuple(own_groups(self.network))))

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """The constraints that were declared or recognised, and whether `state` meets each."""
        return constraints_of(self._fit, self.state > 0)

    @cached_property
    def feasible(self) -> bool | None:
        """Whether `state` meets the model's constraints; None if it has none, or they are in doubt.

        Stated constraints are beyond doubt. Recognised ones are if no cost can have shifted their
        counts, and the state pays no other term that may be a penalty.
        """
        if self.energy == np.inf:
            return False
        return feasibility(self._fit, self.constraints, self.state > 0)

    @property
    def structure(self) -> str:
        """`constraints` in a few words, such as "1 permutation of 12"; empty if there are none.

        A reading that is in doubt begins with "perhaps".
        """
        parts = [describe(self._fit.structure, self.constraints)]
        if self._lifted_rows:
            parts.append(f"perhaps {counted(self._lifted_rows, 'linear row')} in squared penalties")
        return ", ".join(filter(None, parts))

    def as_dict(self) -> dict[Hashable, Hashable]:
        """The best state as each variable's value, by name."""
        return self.network.named(self.state)

    def __repr__(self) -> str:
        verdict = "proven best" if self.proven else f"best found, stopped: {self.stopped}"
        if self._found and any(constraint.holds is False for constraint in self.constraints):
            verdict += ", BREAKS a constraint"
        value = f"{self.network.objective.name} {self.value:.12g}"
        return f"<Solution: {value} ({verdict}), {self.network.size:,} units, {self.seconds:.3g} s>"
