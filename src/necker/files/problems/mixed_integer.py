"""A mixed-integer quadratic model as LP and MPS files state it, and the program that it becomes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.files.source import FileError, Source, quoted
from necker.model.arrays import Bits, Floats, Integers

if TYPE_CHECKING:
    from necker.model.program import Program

ONE = -1
# Solvers write a bound of this size for none at all.
_INFINITE = 1e20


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

    Variables have `names`, bounds that may be infinite, and the `lines` that first name them.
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

    def error(self, variable: int | np.integer, cause: str) -> FileError:
        """An error that names a variable and its line."""
        return self.source.error(
            f"{quoted(self.names[int(variable)])} {cause}", self.lines[variable]
        )

    def program(self) -> "Program":
        """The same problem over bounded integers, or an error that names what prevents that."""
        from necker.model.continuous import integer_part

        lower, upper = _unlimited(self.lower), _unlimited(self.upper)
        some = np.where(self.integral, np.ceil(lower - 1e-9), lower)
        for v in np.flatnonzero(~(some <= upper + 1e-9) | (lower == np.inf) | (upper == -np.inf))[
            :1
        ]:
            raise self.error(v, f"has no value from {lower[v]:g} to {upper[v]:g}")

        def refuse(variable: int, reason: str) -> FileError:
            return self.source.error(reason, self.lines[variable])

        program = integer_part(self._stated(), lower, upper, ~self.integral, refuse).program
        if removed := list(compress(self.names, ~self.integral)):
            listed = ", ".join(map(quoted, removed[:3])) + (", ..." if len(removed) > 3 else "")
            note = f"continuous variables substituted out: {len(removed):,} ({listed})"
            self.source.notes.append(note)
        return _without_idle_rows(program)

    def _stated(self) -> "Program":
        """The terms and rows, with placeholders for the bounds."""
        from scipy.sparse import csr_array

        from necker.model.program import Products, Program
        from necker.model.program_network import hard_rows

        size, count, constant = len(self.names), len(self.labels), self.terms.first == ONE
        constants = np.bincount(self.terms.rows[constant], self.terms.values[constant], count)
        rows, first, second, values = self.terms.where(~constant & (self.terms.values != 0))
        bits = self.integral & (self.lower >= 0) & (self.upper <= 1)
        paired = (second != ONE) & ~((first == second) & bits[first])
        keys = np.minimum(first, second) * size + np.maximum(first, second)
        pairs, places = np.unique(keys[paired], return_inverse=True)
        columns = first.copy()
        columns[paired] = size + places
        matrix = csr_array((values, (rows, columns)), (count, size + len(pairs)))
        matrix.eliminate_zeros()
        factors = np.column_stack(np.divmod(pairs, max(size, 1))).ravel()
        products = Products(2 * np.arange(len(pairs) + 1), factors)
        least, most = ((_unlimited(side) - constants)[1:] for side in (self.least, self.most))
        stated = hard_rows(matrix[1:], least, most, tuple(self.labels[1:]))
        zeros, objective = np.zeros(size, np.int64), (matrix[[0]].toarray()[0], float(constants[0]))
        return Program(tuple(self.names), zeros, zeros, zeros > 0, products, *objective, stated)


def _unlimited(bounds: Floats) -> Floats:
    return np.where(abs(bounds) >= _INFINITE, np.copysign(np.inf, bounds), bounds)


def _without_idle_rows(program: "Program") -> "Program":
    """Without the rows that have no limit, or that are empty and hold."""
    rows = program.constraints
    empty = (np.diff(rows.matrix.indptr) == 0) & (rows.lower <= 0) & (rows.upper >= 0)
    kept = ~(empty | ((rows.lower == -np.inf) & (rows.upper == np.inf)))
    columns = {name: getattr(rows, name)[kept] for name in rows._fields if name != "labels"}
    rows = rows._replace(**columns, labels=tuple(compress(rows.labels, kept)))
    return replace(program, constraints=rows)
