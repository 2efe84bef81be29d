"""A program as a mixed-integer linear model, and the bound that any prices of its rows give."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, vstack

from necker.model.arrays import Floats, Integers
from necker.model.program import Program
from necker.optimise.programs.ranges import activity_ranges, are_bits, column_ranges
from necker.runtime.scheduler import ROUNDING


class LinearModel(NamedTuple):
    """Minimise `costs @ x` with `lower <= matrix @ x <= upper` and `least <= x <= most`.

    The program's rows come first, and so do its columns, which are the `whole` ones. The later
    columns are each soft row's shortfall and then its excess.
    """

    costs: Floats
    least: Floats
    most: Floats
    matrix: csr_array
    lower: Floats
    upper: Floats
    whole: int

    def bound(self, prices: Floats) -> tuple[float, Floats]:
        """A limit on the cost, and the reduced costs.

        It holds however wrong the rows' prices are (Neumaier & Shcherbina 2004).
        """
        sides = np.where(prices > 0, self.lower, self.upper)
        prices, sides = (np.where(np.isfinite(sides), part, 0) for part in (prices, sides))
        reduced = self.costs - prices @ self.matrix
        magnitudes = abs(self.costs) + abs(prices) @ abs(self.matrix)
        total = magnitudes @ np.maximum(-self.least, self.most) + abs(prices) @ abs(sides)
        least = np.minimum(reduced * self.least, reduced * self.most).sum()
        return float(prices @ sides + least - ROUNDING * total), reduced

    def within(self, gap: float, reduced: Floats) -> "LinearModel":
        """Reduced-cost fixing: without the values that cost more than `gap` above the bound."""
        spans = self.most - self.least
        dear = abs(reduced) * spans > gap
        spans[dear] = gap / abs(reduced[dear])
        spans[: self.whole] = np.floor(spans[: self.whole])
        least = np.where(reduced < 0, self.most - spans, self.least)
        return self._replace(least=least, most=least + spans)


def can_be_linear(program: Program) -> bool:
    """Whether only bits are multiplied, and no price is squared."""
    factors, rows = program.products.factors, program.constraints
    squared = rows.squared & ~rows.hard
    return bool(are_bits(program)[np.maximum(factors, ~factors)].all() and not squared.any())


def linear_model(program: Program) -> LinearModel:
    """For a program that `can_be_linear`."""
    rows, (least, most) = program.constraints, column_ranges(program)
    soft = np.flatnonzero(~rows.hard)
    ties, limits = _product_rows(program)
    gaps = diags_array(np.ones(len(rows.lower) + len(limits)), format="csc")[:, soft]
    bottom, top = activity_ranges(rows.matrix[soft], least, most)
    widest = np.maximum(np.append(rows.lower[soft] - bottom, top - rows.upper[soft]), 0)
    return LinearModel(
        np.append(program.costs, np.tile(rows.weights[soft], 2)),
        np.append(least, np.zeros(len(widest))),
        np.append(most, widest),
        hstack([vstack([rows.matrix, ties]), gaps, -gaps], format="csr"),
        np.append(rows.lower, np.full(len(limits), -np.inf)),
        np.append(rows.upper, limits),
        len(program.costs),
    )


def linear_values(program: Program, state: Integers) -> Floats:
    """The columns of `linear_model` in a state."""
    rows, columns = program.constraints, program.columns(state)
    sums = rows.matrix @ columns
    gaps = np.maximum([rows.lower - sums, sums - rows.upper], 0)[:, ~rows.hard]
    return np.append(columns, gaps)


def _product_rows(program: Program) -> tuple[csr_array, Floats]:
    """Rows and upper limits that tie products to their factors (Glover & Woolsey 1974).

    A product that is only a cost is held on the one side towards which that drives it.
    """
    size, width, (starts, factors) = program.size, len(program.costs), program.products
    negated, count, costs = factors < 0, len(factors), program.costs[program.size :]
    entries = 1.0 - 2 * negated, np.maximum(factors, ~factors), np.arange(count + 1)
    literals = csr_array(entries, (count, width))
    owning = csr_array((np.ones(count), np.arange(count), starts), (len(costs), count))
    products = diags_array(np.ones(width), format="csr")[size:]
    in_rows = np.bincount(program.constraints.matrix.indices, minlength=width)[size:] > 0
    matrix = vstack([owning.T @ products - literals, owning @ literals - products], format="csr")
    limits = np.append(negated, owning @ ~negated - 1.0)
    needed = np.append(np.repeat(in_rows | (costs < 0), np.diff(starts)), in_rows | (costs > 0))
    return matrix[needed], limits[needed]
