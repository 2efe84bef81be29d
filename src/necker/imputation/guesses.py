"""What is believed about the blanks of some rows, before the rules make their cells agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from necker.imputation.column_types import Column
from necker.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Guesses:
    """`cells` has what is known, and `wanted` marks the blanks to fill.

    Each of those has a `best` number or category, and a variance, which for categories is the
    expected Brier score. `chances` has, for each column, the probabilities of its values.
    """

    cells: Floats
    wanted: NDArray[np.bool_]
    best: Floats
    variances: Floats
    chances: Sequence[NDArray]

    @classmethod
    def of(
        cls, columns: Sequence[Column], cells: Floats, wanted: NDArray, marginals: NDArray
    ) -> Self:
        """From the probabilities of all columns' values, side by side."""
        chances = np.split(marginals, np.cumsum([column.size for column in columns]), axis=1)[:-1]
        best, variances = cells.copy(), np.zeros(cells.shape)
        for j in np.flatnonzero(wanted.any(axis=0)).tolist():
            shares = chances[j][wanted[:, j]]
            best[wanted[:, j], j] = columns[j].estimate(shares)
            variances[wanted[:, j], j] = columns[j].variance(shares)
        return cls(cells, wanted, best, variances, chances)

    def take(self, rows: NDArray | slice) -> Self:
        """The guesses for some of the rows."""
        parts = self.cells[rows], self.wanted[rows], self.best[rows], self.variances[rows]
        return type(self)(*parts, [shares[rows] for shares in self.chances])


def drawn_categories(chances: NDArray, fractions: Floats) -> NDArray:
    """For each row of probabilities, the category at this fraction of their sum."""
    passed = np.cumsum(chances, axis=1)
    return (passed[:, :-1] < fractions[:, None] * passed[:, -1:]).sum(axis=1)
