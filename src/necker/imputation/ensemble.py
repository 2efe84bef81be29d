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
# In pieces: a variable, some rows where it is unknown, and the probabilities of its values there.
Predictions = Iterator[tuple[int, Integers, NDArray]]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Machines with one architecture, and the weight of each one for each column."""

    machines: Sequence[Machine]
    weights: Floats

    def predict(
        self, values: Values, seed: int, threads: int, budget: Budget, progress: StageProgress
    ) -> Predictions:
        """The distribution of each blank in `values`."""
        starts, blank = self.machines[0].architecture.layout.value_starts, values < 0
        rows = np.flatnonzero(blank.any(axis=1))
        # Rows with the same blanks go together, as a sweep skips what no chain needs.
        rows = rows[np.lexsort(np.packbits(blank[rows], axis=1).T)]

        def infer(some: Integers) -> NDArray:
            given = values[some]
            return conditional_marginals(self.machines, given, SWEEPS, seed, budget, self.weights)

        for part in page_slices(len(rows), starts[-1]):
            progress("filling", part.start / len(rows))
            shares = np.array_split(rows[part], min(threads, len(rows[part]) // (2 * LANES) + 1))
            for some, found in zip(shares, share_out(infer, shares, threads, budget), strict=True):
                for j in np.flatnonzero(blank[some].any(axis=0)).tolist():
                    wanted = blank[some, j]
                    yield j, some[wanted], found[wanted, starts[j] : starts[j + 1]]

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
