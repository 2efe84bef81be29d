"""A program as factor tables, one for each product and each row, so that it can be summed over."""

from collections.abc import Hashable, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats
from necker.model.factors import Factors
from necker.model.network import Network
from necker.model.program_network import ProgramNetwork

MOST_ENTRIES = 2**24


class Tabulation:
    """`network` gives each state of `source` its energy. An integer becomes a group of units."""

    def __init__(self, source: ProgramNetwork) -> None:
        self.source, program = source, source.program
        self._steps = 1 + program.spins
        self._lowest = np.where(source.integers, program.lower, 0 - program.spins)
        highest = np.where(source.integers, program.upper, 1)
        self._sizes = ((highest - self._lowest) // self._steps + 1).tolist()
        rows, columns = program.constraints, np.flatnonzero(program.costs).tolist()
        spans = [slice(*rows.matrix.indptr[row : row + 2]) for row in range(len(rows.lower))]
        sums = [([column], program.costs[[column]]) for column in columns]
        sums += [(rows.matrix.indices[span].tolist(), rows.matrix.data[span]) for span in spans]
        scopes = [self._scope(terms) for terms, _ in sums]
        self._check_size(scopes, len(columns))
        tables = [self._sum(scope, *terms) for scope, terms in zip(scopes, sums, strict=True)]
        for row, place in enumerate(range(len(columns), len(sums))):
            sizes = self._sum(scopes[place], *sums[place], absolute=True)
            tables[place] = self._price(row, tables[place], sizes)
        for unit in np.flatnonzero(~source.integers & (program.lower == program.upper)).tolist():
            scopes.append([unit])
            tables.append(np.where(self._values(unit) == program.lower[unit], 0, np.inf))
        values = {name: self._values(v).tolist() for v, name in enumerate(source.names)}
        self.network = Network.from_tables(
            values,
            Factors.listed(scopes, tables),
            offset=program.offset,
            objective=source.objective,
            notes=source.notes,
        )

    def given(self, given: Mapping[Hashable, Any] | None) -> dict[Hashable, int] | None:
        """Known values of the source's variables, as `network` takes them."""
        names = self.source.names
        return {names[place]: value for place, value in self.source.fixed(given).items()} or None

    def states(self, bits: NDArray) -> NDArray:
        """The source's states, from rows of states of `network`."""
        values = self._lowest + self._steps * self.network.variables.from_bits(bits > 0)
        return values if self.source.integers.any() else values.astype(np.int8)

    def bits(self, states: NDArray) -> NDArray:
        """Which units of `network` are on, for rows of the source's states."""
        return self.network.variables.to_bits((states - self._lowest) // self._steps)

    def _values(self, variable: int) -> NDArray:
        return self._lowest[variable] + self._steps[variable] * np.arange(self._sizes[variable])

    def _factors(self, column: int) -> list[int]:
        starts, factors = self.source.program.products
        if (product := column - self.source.size) < 0:
            return [column]
        return factors[starts[product] : starts[product + 1]].tolist()

    def _scope(self, columns: list[int]) -> list[int]:
        return sorted({max(x, ~x) for column in columns for x in self._factors(column)})

    def _check_size(self, scopes: list[list[int]], first_row: int) -> None:
        everything = scopes + [[variable] for variable in range(self.source.size)]
        entries = [prod(self._sizes[variable] for variable in scope) for scope in everything]
        if sum(entries) <= MOST_ENTRIES:
            return
        largest = entries.index(max(entries))
        scope = everything[largest]
        culprit = f"the term in {self.source.names[scope[0]]!r}"
        if first_row <= largest < len(scopes):
            culprit = f"constraint {self.source.program.constraints.labels[largest - first_row]!r}"
        raise ValueError(
            "probabilities need a table for each constraint and each term, and these would have "
            f"more than {MOST_ENTRIES:,} entries. The largest is for {culprit}, over "
            f"{len(scope):,} of the variables. anneal has no such limit"
        )

    def _sum(
        self, scope: list[int], columns: list[int], weights: Floats, absolute: bool = False
    ) -> Floats:
        """The table of a weighted sum of columns, or of the sizes of its terms."""
        axes = dict(zip(scope, np.ix_(*(self._values(v) for v in scope)), strict=True))
        total = np.zeros([self._sizes[variable] for variable in scope])
        for column, term in zip(columns, weights, strict=True):
            for factor in self._factors(column):
                term = term * (axes[factor] if factor >= 0 else 1 - axes[~factor])
            total += abs(term) if absolute else term
        return total

    def _price(self, row: int, activities: Floats, sizes: Floats) -> Floats:
        """What a row adds to the energy, as in `Program.energy`."""
        program = self.source.program
        rows = program.constraints
        excess = np.maximum(rows.lower[row] - activities, activities - rows.upper[row])
        broken = excess > program._roundings[row] * sizes
        if rows.weights[row] == np.inf:
            return np.where(broken, np.inf, 0.0)
        return rows.weights[row] * np.where(broken, excess, 0.0) ** (1 + rows.squared[row])
