"""A panel of machines that vote on a table's blanks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.learning import lessons
from necker.learning.machine import Machine, Values
from necker.learning.rows import page_slices
from necker.learning.settling import blank_laws
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget
from necker.runtime.threads import share_out

SWEEPS = 12


@dataclass(frozen=True, eq=False)
class Panel:
    """Machines with one anatomy, and the weight of each one's vote on each column."""

    machines: Sequence[Machine]
    votes: Floats

    def laws(
        self, values: Values, seed: int, threads: int, budget: Budget, progress: lessons.Progress
    ) -> Iterator[tuple[int, Integers, NDArray]]:
        """In pieces: a column, some rows where it is blank, and the probabilities of its values."""
        starts, blank = self.machines[0].anatomy.layout.value_starts, values < 0
        rows = np.flatnonzero(blank.any(axis=1))
        # Rows with the same blanks go together, as a sweep skips what no chain needs.
        rows = rows[np.lexsort(np.packbits(blank[rows], axis=1).T)]

        def settle(some: Integers) -> NDArray:
            return blank_laws(self.machines, values[some], SWEEPS, seed, budget, self.votes)

        for part in page_slices(len(rows), starts[-1]):
            progress("filling", part.start / len(rows))
            shares = np.array_split(rows[part], min(threads, len(rows[part]) // (2 * LANES) + 1))
            for some, laws in zip(shares, share_out(settle, shares, threads, budget), strict=True):
                for j in np.flatnonzero(blank[some].any(axis=0)).tolist():
                    wanted = blank[some, j]
                    yield j, some[wanted], laws[wanted, starts[j] : starts[j + 1]]

    def strengths(self) -> Floats:
        """For each column and each variable, the spread of the energy of the links between them."""
        machine = self.machines[int(self.votes.sum(axis=1).argmax())]
        anatomy = machine.anatomy
        sizes = machine.links * anatomy.spreads[anatomy.first] * anatomy.spreads[anatomy.second]
        squares = np.zeros((len(anatomy.codes), len(anatomy.codes)))
        np.add.at(
            squares, (anatomy.owners[anatomy.first], anatomy.owners[anatomy.second]), sizes**2
        )
        return np.sqrt(squares + squares.T)[: anatomy.visible]
