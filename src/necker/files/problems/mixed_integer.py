"""A mixed-integer quadratic model as LP and MPS files state it, and the network that it becomes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.files.source import FileError, Source, quoted
from necker.model.arrays import Bits, Floats, Integers

if TYPE_CHECKING:
    from necker.model.program import Program

ONE = -1
# Solvers write a bound of this size for none at all.
INFINITE = 1e20


class Monomials(NamedTuple):
    """Each adds `values * first * second` to one of the `rows`.

    A factor is a variable's number or `ONE`. The first is `ONE` only if the second is too.
    """

    rows: Integers
    first: Integers
    second: Integers
    values: Floats

    def where(self, chosen: NDArray) -> "Monomials":
        """Those that a mask or a list of positions chooses."""
        return Monomials(*(column[chosen] for column in self))

    def plus(self, *others: "Monomials") -> "Monomials":
        """These and the others."""
        return Monomials(*map(np.concatenate, zip(self, *others, strict=True)))

    @classmethod
    def linear(cls, rows: Integers | int, variables: Integers | int, values: Floats) -> "Monomials":
        """Terms of one variable each, or constants where that is `ONE`."""
        return cls(*np.broadcast_arrays(rows, variables, ONE, values))


@dataclass
class MixedModel:
    """Minimise row 0 of `terms`, with each further row r from `least[r]` to `most[r]`.

    Rows are hard where their `weights` are infinite, as in `Constraints`. Variables have `names`,
    bounds that may be infinite, and the `lines` on which the file first names them.
    """

    source: Source
    names: Sequence[str]
    lines: Integers
    integral: Bits
    lower: Floats
    upper: Floats
    terms: Monomials
    labels: list[Hashable]
    least: Floats
    most: Floats
    weights: Floats

    def error(self, variable: int | np.integer, cause: str) -> FileError:
        """An error that names a variable and its line."""
        return self.source.error(
            f"{quoted(self.names[int(variable)])} {cause}", self.lines[variable]
        )

    def program(self) -> "Program":
        """The program of a model of bounded integers that has no constant in a row."""
        from scipy.sparse import csr_array

        from necker.model.program import Constraints, Products, Program

        size, constant = len(self.names), self.terms.first == ONE
        offset = float(self.terms.values[constant].sum())
        rows, first, second, values = self.terms.where(~constant)
        bits = (self.lower == 0) & (self.upper == 1)
        paired = (second != ONE) & ~((first == second) & bits[first])
        keys = np.minimum(first, second) * size + np.maximum(first, second)
        pairs, places = np.unique(keys[paired], return_inverse=True)
        columns = first.copy()
        columns[paired] = size + places
        matrix = csr_array((values, (rows, columns)), (len(self.labels), size + len(pairs)))
        matrix.eliminate_zeros()
        factors = np.column_stack(np.divmod(pairs, max(size, 1))).ravel()
        products = Products(2 * np.arange(len(pairs) + 1), factors)
        ranges = self.least[1:], self.most[1:]
        squared = np.zeros(len(self.labels) - 1, bool)
        stated = Constraints(matrix[1:], *ranges, self.weights[1:], squared, tuple(self.labels[1:]))
        bounds = self.lower.astype(np.int64), self.upper.astype(np.int64)
        costs, spins = matrix[[0]].toarray()[0], np.zeros(size, bool)
        return Program(tuple(self.names), *bounds, spins, products, costs, offset, stated)


def unlimited(bounds: Floats, limit: float = INFINITE) -> Floats:
    """The bounds, with infinity in the place of those that reach `limit`."""
    return np.where(abs(bounds) >= limit, np.copysign(np.inf, bounds), bounds)
