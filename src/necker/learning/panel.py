"""A panel of machines that vote on a table's blanks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.engine.pacing import Watch
from necker.learning import lessons
from necker.learning.machine import Machine, Values
from necker.learning.rows import page_slices
from necker.learning.settling import blank_laws
from necker.model.graph import Floats
from necker.model.variables import Integers

_SWEEPS = 12


@dataclass(frozen=True, eq=False)
class Panel:
    """Machines with one anatomy, and the weight of each one's vote on each column."""

    machines: Sequence[Machine]
    votes: Floats

    def laws(
        self, values: Values, seed: int, watch: Watch, progress: lessons.Progress
    ) -> Iterator[tuple[int, Integers, NDArray]]:
        """In pieces: a column, some rows where it is blank, and the probabilities of its values."""
        starts, blank = self.machines[0].anatomy.layout.value_starts, values < 0
        rows = np.flatnonzero(blank.any(axis=1))
        # Rows with the same blanks go together, as a sweep skips what no chain needs.
        rows = rows[np.lexsort(np.packbits(blank[rows], axis=1).T)]
        for part in page_slices(len(rows), starts[-1]):
            progress("filling", part.start / len(rows))
            some = rows[part]
            laws = blank_laws(self.machines, values[some], _SWEEPS, seed, watch, self.votes)
            for j, wanted in enumerate(blank[some].T):
                if wanted.any():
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
