"""An integer program: a polynomial to minimise over bounded integers, with polynomial constraints.

Every product of variables is a column of its own, after those of the variables, so the objective
and the rows are linear in the columns. A clause is a row, or a product of negated bits.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from necker.model.arrays import Bits, Floats, Integers

# Rounding may put a row outside its range by this share of its terms, unless all are whole numbers.
_ROUNDING = 1e-9


class Products(NamedTuple):
    """Product p multiplies `factors[starts[p]:starts[p + 1]]`, of which it has at least two.

    A factor i stands for variable i, and a factor ~i for one minus it, which only a bit may have.
    Only an integer that is no bit or spin occurs twice in a product. A product may be listed twice.
    """

    starts: Integers
    factors: Integers

    @property
    def degrees(self) -> Integers:
        """The number of factors in each."""
        return np.diff(self.starts)

    def values(self, states: NDArray) -> Floats:
        """Each product's value, for a state or rows of states."""
        negated = self.factors < 0
        chosen = states[..., np.where(negated, ~self.factors, self.factors)].astype(float)
        chosen[..., negated] = 1 - chosen[..., negated]
        return np.multiply.reduceat(chosen, self.starts[:-1], axis=-1)


class Constraints(NamedTuple):
    """Rows `lower <= matrix @ columns <= upper`, of which either side may be infinite.

    A row with an infinite weight is hard. A soft one adds its weight times its violation to the
    energy, or times the square of that where `squared`, as in dimod. `labels` name rows to people.
    """

    matrix: csr_array
    lower: Floats
    upper: Floats
    weights: Floats
    squared: Bits
    labels: Sequence[Hashable]

    @property
    def hard(self) -> Bits:
        """Whether each row must hold."""
        return self.weights == np.inf


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise `offset + costs @ columns`, plus the price of soft rows, within the hard rows.

    Variable i is a whole number from `lower[i]` to `upper[i]`, or -1 or +1 where `spins[i]`.
    """

    names: Sequence[Hashable]
    lower: Integers
    upper: Integers
    spins: Bits
    products: Products
    costs: Floats
    offset: float
    constraints: Constraints

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.lower)

    def columns(self, states: NDArray) -> Floats:
        """The variables' values and then the products', for a state or rows of states."""
        return np.concatenate([states, self.products.values(states)], axis=-1, dtype=float)

    def violations(self, states: NDArray) -> Floats:
        """How far each row lies outside its range, or 0 where that is only rounding."""
        rows, columns = self.constraints, self.columns(states).T
        activities = (rows.matrix @ columns).T
        excess = np.maximum(rows.lower - activities, activities - rows.upper)
        rounding = self._roundings * (abs(rows.matrix) @ abs(columns)).T
        return np.where(excess > rounding, excess, 0.0)

    def objective(self, states: NDArray) -> Floats:
        """The polynomial alone, whatever the rows say."""
        return self.offset + self.columns(states) @ self.costs

    def energy(self, states: NDArray) -> Floats:
        """The objective with the price of soft rows; infinite where a hard row is broken."""
        rows, violations = self.constraints, self.violations(states)
        prices = np.where(rows.squared, violations**2, violations) @ np.where(
            rows.hard, 0, rows.weights
        )
        broken = violations[..., rows.hard].any(axis=-1)
        return np.where(broken, np.inf, self.objective(states) + prices)

    @cached_property
    def _roundings(self) -> Floats:
        matrix = self.constraints.matrix
        fractions = csr_array((matrix.data % 1, matrix.indices, matrix.indptr), matrix.shape)
        # Whole terms add up exactly, so only a bound's own last digit can be in doubt.
        return np.where(fractions.sum(axis=1) > 0, _ROUNDING, 1e-15)
