"""All that is learned from a table, how it reads rows, and its saved form."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.imputation.column_types import Cells, Column
from necker.imputation.ensemble import Ensemble
from necker.imputation.equations import Equation, solve
from necker.learning.layout import BLANK, Values
from necker.learning.machine import Machine, from_arrays, to_arrays
from necker.model.arrays import Floats

_NO_BINS = np.zeros((3, 0))


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """The modelled columns of some rows, after the equations have been solved where they can.

    `numbers` is NaN for categories and for what is still unknown. `slacks` is how far a solved
    number may be out, and `blank` marks the cells that came empty.
    """

    values: Values
    numbers: Floats
    slacks: Floats
    blank: NDArray[np.bool_]


@dataclass(eq=False)
class TableModel:
    """`errors` has a row for each column: its blanks, then what `ModelSelection.select` gives."""

    columns: Sequence[Column]
    seed: int
    errors: Floats
    equations: Sequence[Equation] = ()
    curve: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    ensemble: Ensemble | None = None
    generator: Machine | None = None

    @cached_property
    def names(self) -> list[Any]:
        """The names of all the columns."""
        return [column.name for column in self.columns]

    @cached_property
    def modelled(self) -> list[int]:
        """The places of the columns that are not passed through."""
        return [k for k, column in enumerate(self.columns) if column.size]

    @cached_property
    def variables(self) -> list[Column]:
        """The columns at those places, which are the machines' visible variables."""
        return [self.columns[k] for k in self.modelled]

    def encode(self, table: Sequence[Cells]) -> EncodedRows:
        """The cells of `table` as the values of the variables."""
        shape = len(table[0]), len(self.modelled)
        values, numbers = np.empty(shape, np.int16), np.full(shape, np.nan, order="F")
        blank = np.empty(shape, bool, order="F")
        for j, column in enumerate(self.variables):
            cells = table[self.modelled[j]]
            if column.bins:
                numbers[:, j] = column.numbers(cells)
                blank[:, j] = np.isnan(numbers[:, j])
            else:
                values[:, j] = column.encode(cells)
                blank[:, j] = pd.isna(cells)
        slacks = solve(self.equations, numbers)
        for j, column in enumerate(self.variables):
            if column.bins:
                cells = numbers[:, j]
                values[:, j] = np.where(np.isnan(cells), BLANK, column.bins.locate(cells))
        return EncodedRows(values, numbers, slacks, blank)

    def solved(self, given: EncodedRows, side: float = 0.0) -> Floats:
        """The numbers, with those from equations moved by `side` times their slack; else NaN."""
        numbers = given.numbers.copy("F")
        for j in {equation.target for equation in self.equations}:
            slacks = given.slacks[:, j]
            numbers[:, j] = self.variables[j].snapped(numbers[:, j] + side * slacks, slacks)
        return numbers

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """The details and the arrays of a model file."""
        details = {
            "columns": [column.record() for column in self.columns],
            "equations": [list(astuple(equation)) for equation in self.equations],
            "seed": self.seed,
        }
        bins = [astuple(column.bins) for column in self.columns if column.bins]
        arrays = {"marks": self.errors, "curve": self.curve, "bins": np.hstack([_NO_BINS, *bins])}
        if self.ensemble:
            machines = [*self.ensemble.machines, *filter(None, [self.generator])]
            arrays |= to_arrays(machines) | {"votes": self.ensemble.weights}
        return details, arrays

    @classmethod
    def from_stored(cls, details: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        """Undo `stored`."""
        ends = np.cumsum([record.get("bins", 0) for record in details["columns"]])
        bins = np.split(arrays.get("bins", _NO_BINS).astype(float), ends, axis=1)
        columns = list(map(Column.from_record, details["columns"], bins))
        equations = list(map(Equation.from_record, details.get("equations", ())))
        self = cls(columns, details["seed"], arrays["marks"], equations, arrays["curve"])
        if self.modelled:
            machines, weights = from_arrays(arrays), arrays["votes"]
            architecture = machines[0].architecture
            sizes = architecture.sizes[: architecture.visible]
            if sizes.tolist() != [column.size for column in self.variables]:
                raise ValueError("its columns do not fit its weights")
            self.ensemble = Ensemble(machines[: len(weights)], weights)
            self.generator = next(iter(machines[len(weights) :]), None)
        return self
