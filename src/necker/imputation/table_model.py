"""All that is learned from a table, how it reads rows, and its saved form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.imputation.column_types import Cells, Column
from necker.imputation.completion import Completion
from necker.imputation.ensemble import Ensemble
from necker.imputation.equations import Equation, solve
from necker.imputation.guesses import Guesses
from necker.imputation.interpolation import Forecast
from necker.imputation.neighbours import Blend, RowOrder, Tracks, forecast
from necker.imputation.rules import Rule, look_up, rule_from_record
from necker.learning.layout import Values
from necker.learning.machine import Machine, from_arrays, to_arrays
from necker.model.arrays import Floats, Integers

_NO_BINS = np.zeros((3, 0))


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """The modelled columns of some rows, with the blanks that equations and dependencies fix.

    `numbers` has the codes of categories too, and NaN for what is still unknown. `slacks` is how
    far a solved number may be out, and `blank` marks the cells that came empty.
    """

    values: Values
    numbers: Floats
    slacks: Floats
    blank: NDArray[np.bool_]


@dataclass(eq=False)
class TableModel:
    """`errors` has a row for each column: the figures of `report_`.

    `rare` has the values of each variable that new rows must not give away.
    """

    columns: Sequence[Column]
    seed: int
    errors: Floats
    equations: Sequence[Equation] = ()
    curve: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    ensemble: Ensemble | None = None
    generator: Machine | None = None
    rules: Sequence[Rule] = ()
    orders: Sequence[RowOrder] = ()
    rare: Sequence[Floats] = ()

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

    @property
    def completion(self) -> Completion:
        """What fills a row's blanks under the rules."""
        return Completion(self.variables, self.rules)

    def encode(self, table: Sequence[Cells]) -> EncodedRows:
        """The cells of `table` as the values of the variables."""
        shape = len(table[0]), len(self.modelled)
        numbers, blank = np.empty(shape, order="F"), np.empty(shape, bool, order="F")
        for j, column in enumerate(self.variables):
            cells = table[self.modelled[j]]
            numbers[:, j] = column.floats(cells)
            blank[:, j] = np.isnan(numbers[:, j]) if column.bins else pd.isna(cells)
        return self.deduced(numbers, blank)

    def deduced(self, numbers: Floats, blank: NDArray) -> EncodedRows:
        """Encode `numbers`, in which the `blank` cells that others fix are set first."""
        look_up(self.rules, numbers, blank)
        slacks = solve(self.equations, numbers)
        if self.rules and self.equations:  # a solved number may be a key
            snapped = self._snapped(numbers, slacks, 0.0)
            look_up(self.rules, snapped, blank)
            np.copyto(numbers, snapped, where=np.isnan(numbers))
        values = np.empty(numbers.shape, np.int16)
        for j, column in enumerate(self.variables):
            values[:, j] = column.values(numbers[:, j])
        return EncodedRows(values, numbers, slacks, blank)

    def forecasts(self, tracks: Tracks, numbers: Floats) -> dict[RowOrder, Forecast]:
        """What neighbouring rows say of the blanks in `numbers`."""
        found = {}
        for order in self.orders:
            cells, numeric = numbers[:, order.column], self.variables[order.column].bins is not None
            if each := forecast(cells, tracks.track(order.axis, order.group), numeric):
                found[order] = each
        return found

    def blends(
        self, forecasts: Mapping[RowOrder, Forecast], rows: Integers, guesses: Guesses
    ) -> Iterator[Blend]:
        """Each of the `forecasts`, joined to the `guesses` for these `rows`."""
        return (Blend(order, each, rows, guesses) for order, each in forecasts.items())

    def solved(self, given: EncodedRows, side: float = 0.0) -> Floats:
        """The numbers, with those from equations moved by `side` times their slack; else NaN."""
        return self._snapped(given.numbers, given.slacks, side)

    def _snapped(self, numbers: Floats, all_slacks: Floats, side: float) -> Floats:
        numbers = numbers.copy("F")
        for j in {equation.target for equation in self.equations}:
            slacks = all_slacks[:, j]
            numbers[:, j] = self.variables[j].snapped(numbers[:, j] + side * slacks, slacks)
        return numbers

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """The details and the arrays of a model file."""
        details = {
            "columns": [column.record() for column in self.columns],
            "equations": [list(astuple(equation)) for equation in self.equations],
            "seed": self.seed,
            "rules": [vars(rule) for rule in self.rules],
            "orders": [vars(order) for order in self.orders],
            "rare": list(self.rare),
        }
        bins = [astuple(column.bins) for column in self.columns if column.bins]
        arrays = {"marks": self.errors, "curve": self.curve, "bins": np.hstack([_NO_BINS, *bins])}
        if self.ensemble:
            details["chains"] = self.ensemble.chains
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
        self.rules = list(map(rule_from_record, details.get("rules", ())))
        self.orders = [RowOrder(**record) for record in details.get("orders", ())]
        self.rare = [np.array(values, float) for values in details.get("rare", ())]
        if self.modelled:
            machines, weights = from_arrays(arrays), arrays["votes"]
            architecture = machines[0].architecture
            sizes = architecture.sizes[: architecture.visible]
            if sizes.tolist() != [column.size for column in self.variables]:
                raise ValueError("its columns do not fit its weights")
            self.ensemble = Ensemble(
                machines[: len(weights)], weights, int(details.get("chains", 1))
            )
            self.generator = next(iter(machines[len(weights) :]), None)
        return self
