"""The account of one call of `anneal`: its limits, its clock and the best state so far."""

from collections.abc import Callable
from math import inf, isnan
from typing import Any, NamedTuple

import numpy as np

from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.constrained.structure import Structure
from necker.optimise.simulated_annealing.annealer import Find
from necker.optimise.solution import Solution
from necker.runtime.budget import Budget

Progress = Callable[[float, float, float | None], None]


class Limits(NamedTuple):
    """The arguments of `anneal` that bound its work. `sweeps` is infinite if not given.

    `blocks` sets the width of the search in whole blocks of chains, whatever they hold. `work`
    limits each block's sweeps by their cost, in nominal seconds.
    """

    seconds: float | None
    sweeps: float
    target: float | None
    chains: int | None
    workers: int
    executor: Any
    device: str | None
    blocks: int | None = None
    work: float = inf


class Ledger:
    """How a job stands. An energy of `enough` meets its target."""

    def __init__(self, network: Network, limits: Limits, progress: Progress | None) -> None:
        self.network, self.limits, self.progress = network, limits, progress
        self.budget = Budget(limits.seconds, self._report, limits.workers, limits.executor)
        self.open_ended = min(self.budget.seconds, limits.sweeps, limits.work) == inf
        if limits.target is not None and isnan(limits.target):
            raise ValueError("target must be a number; got nan")
        self.enough = -inf if limits.target is None else network.objective.energy(limits.target)
        if abs(self.enough) < inf:
            # Sums of the same terms in another order differ by rounding.
            self.enough += 1e-12 * (abs(self.enough) + abs(network.objective.shift))
        self.best: Find | None = None
        self.history: list[tuple[float, float]] = []
        self.sweeps, self.proven = 0, False
        self.structure: Structure | None = None

    @property
    def reached(self) -> bool:
        """Whether the target is met."""
        return self.best is not None and self.best.energy <= self.enough

    def improve(self, find: Find) -> None:
        """Note a state, if it is the best so far."""
        if find.energy < (self.best.energy if self.best else inf):
            self.best = find
            self.history.append((self.budget.elapsed, self.network.objective.value(find.energy)))

    def _report(self) -> None:
        if self.progress and self.history:
            elapsed = self.budget.elapsed
            share = min(max(elapsed / self.budget.seconds, self.sweeps / self.limits.sweeps), 1.0)
            self.progress(elapsed, self.history[-1][1], None if self.open_ended else share)

    def solution(self, rows: Bits) -> Solution:
        """Close the account with these states of the whole network."""
        network, stopped, elapsed = self.network, self.budget.stopped, self.budget.elapsed
        energies = network.energy(states := network.from_bits(rows))
        if len(rows) > 1:
            order = np.argsort(energies, kind="stable")
            states, energies = states[order], energies[order]
        if stopped != "interrupted" and (self.proven or self.reached):
            stopped = "proven" if self.proven else "target"
        found_at = self.history.pop()[0] if self.history else elapsed
        history = np.array([*self.history, (found_at, network.objective.value(energies[0]))])
        verdict = stopped or "settled", self.proven, elapsed, self.sweeps
        return Solution(network, states, energies, *verdict, history, self.structure)
