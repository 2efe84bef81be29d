"""Build a `Program` from named variables and terms, as files and other libraries list them."""

from collections.abc import Hashable, Iterable
from math import inf

import numpy as np
from scipy.sparse import csr_array

from necker.model.program import Constraints, Products, Program
from necker.model.variables import starts_of

# A coefficient and the factors that it multiplies, numbered as in `Products`; none for a constant.
Monomial = tuple[float, tuple[int, ...]]


class ProgramBuilder:
    """Variables are bits unless `bounds` or `spins` says otherwise by the time of `build`."""

    def __init__(self) -> None:
        self.places: dict[Hashable, int] = {}
        self.bounds: dict[int, tuple[int, int]] = {}
        self.spins: set[int] = set()
        self._expressions: list[list[Monomial]] = [[]]
        self._rows: list[tuple[float, float, float, bool, Hashable]] = []

    def variable(self, name: Hashable) -> int:
        """The number of a variable, which is added if it is new."""
        return self.places.setdefault(name, len(self.places))

    def minimise(self, terms: Iterable[Monomial]) -> None:
        """Add terms to the objective."""
        self._expressions[0] += terms

    def require(
        self,
        terms: Iterable[Monomial],
        lower: float,
        upper: float,
        label: Hashable,
        weight: float = inf,
        squared: bool = False,
    ) -> None:
        """Add a row, as in `Constraints`."""
        self._expressions.append(list(terms))
        self._rows.append((lower, upper, weight, squared, label))

    def build(self) -> Program:
        """The program, with powers of bits and spins reduced and like terms added up."""
        size = len(self.places)
        lower, upper, spins = (
            np.zeros(size, np.int64),
            np.ones(size, np.int64),
            np.zeros(size, bool),
        )
        for place, ends in self.bounds.items():
            lower[place], upper[place] = ends
        spins[list(self.spins)] = True
        lower[spins] = -1
        products: dict[tuple[int, ...], int] = {}
        constants, entries = np.zeros(len(self._expressions)), []
        for row, terms in enumerate(self._expressions):
            for value, listed in terms:
                factors = self._reduced(listed) if len(listed) > 1 else listed
                if factors is None:
                    continue
                if len(factors) > 1:
                    entries.append((value, row, products.setdefault(factors, size + len(products))))
                elif factors and factors[0] >= 0:
                    entries.append((value, row, factors[0]))
                else:
                    constants[row] += value
                    entries += [(-value, row, ~factor) for factor in factors]
        values, rows, columns = np.array(entries).reshape(-1, 3).T
        shape = len(constants), size + len(products)
        matrix = csr_array((values, (rows.astype(np.int64), columns.astype(np.int64))), shape)
        matrix.eliminate_zeros()
        least, most, weights, squared = np.array([x[:4] for x in self._rows]).reshape(-1, 4).T
        ranges = least - constants[1:], most - constants[1:]
        labels = tuple(row[4] for row in self._rows)
        constraints = Constraints(matrix[1:], *ranges, weights, squared > 0, labels)
        starts = starts_of(np.array([len(factors) for factors in products], np.int64))
        flat = np.array([factor for factors in products for factor in factors], np.int64)
        objective = matrix[[0]].toarray()[0], float(constants[0])
        names = tuple(self.places)
        return Program(names, lower, upper, spins, Products(starts, flat), *objective, constraints)

    def _reduced(self, factors: tuple[int, ...]) -> tuple[int, ...] | None:
        """Sorted factors, with x x = x for bits and s s = 1 for spins; None for x (1 - x)."""
        kept: list[int] = []
        for factor in sorted(factors):
            if not kept or kept[-1] != factor:
                kept.append(factor)
            elif factor in self.spins:
                kept.pop()
            elif self.bounds.get(factor, (0, 1)) != (0, 1):
                kept.append(factor)
        if kept and kept[0] < 0 and not set(kept).isdisjoint(~factor for factor in kept):
            return None
        return tuple(kept)
