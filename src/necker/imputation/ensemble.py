"""An ensemble of machines, whose conditional marginals are averaged for each column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.learning.layout import Values
from necker.learning.machine import Machine
from necker.learning.minibatches import page_slices
from necker.learning.sampling import conditional_marginals
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget
from necker.runtime.fitting import StageProgress
from necker.runtime.threads import share_out

SWEEPS = 12
# In pieces: some rows with blanks, and the probabilities of all variables' values in them.
Predictions = Iterator[tuple[Integers, NDArray]]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Machines with one architecture, and the weight of each one for each column.

    Each machine runs so many `chains` for a row. Blanks that are closely tied move slowly, and
    one chain shows only a part of their distribution.
    """

    machines: Sequence[Machine]
    weights: Floats
    chains: int = 1

    def marginals(self, values: Values, seed: int, budget: Budget) -> NDArray:
        """For each row, the probabilities of the values of its blanks."""
        machines, weights = [*self.machines] * self.chains, np.tile(self.weights, (self.chains, 1))
        return conditional_marginals(machines, values, SWEEPS, seed, budget, weights)

    def predict(
        self, values: Values, seed: int, threads: int, budget: Budget, progress: StageProgress
    ) -> Predictions:
        """The distribution of each blank in `values`."""
        starts, blank = self.machines[0].architecture.layout.value_starts, values < 0
        rows = np.flatnonzero(blank.any(axis=1))
        # Rows with the same blanks go together, as a sweep skips what no chain needs.
        rows = rows[np.lexsort(np.packbits(blank[rows], axis=1).T)]

        def infer(some: Integers) -> NDArray:
            return self.marginals(values[some], seed, budget)

        for part in page_slices(len(rows), starts[-1]):
            progress("filling", part.start / len(rows))
            shares = np.array_split(rows[part], min(threads, len(rows[part]) // (2 * LANES) + 1))
            yield from zip(shares, share_out(infer, shares, threads, budget), strict=True)

    def strengths(self) -> Floats:
        """For each column and each variable, the norm of their standardised weights.

        They are those of the machine that has the most weight in the ensemble.
        """
        machine = self.machines[self.weights.sum(axis=1).argmax()]
        architecture = machine.architecture
        ends = np.array([architecture.first, architecture.second])
        sizes = machine.links * architecture.spreads[ends].prod(axis=0)
        squares = np.zeros((len(architecture.codes),) * 2)
        np.add.at(squares, tuple(architecture.owners[ends]), sizes**2)
        return np.sqrt(squares + squares.T)[: architecture.visible]
