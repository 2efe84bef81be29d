"""All that is learned from a table, and its answers about blanks, column by column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.learning import settling
from necker.learning.columns import Cells, Column
from necker.learning.equations import Equation, find_equations, solve
from necker.learning.lessons import Progress
from necker.learning.machine import BLANK, Machine, Values, from_arrays, to_arrays
from necker.learning.panel import Panel
from necker.learning.school import Course, School
from necker.model.arrays import Floats
from necker.runtime.budget import Budget

# By the place of a column: some of its rows, and an answer for each.
Answers = dict[int, tuple[NDArray, NDArray]]
# Sweeps of cooling, and as many after it, before a completion is drawn.
_DRAWING_SWEEPS = 30
_NO_BINS = np.zeros((3, 0))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The modelled columns of some rows, after the equations have settled what they can.

    `numbers` is NaN for categories and for what is still unknown. `slacks` is how far a settled
    number may be out, and `blank` marks the cells that came empty.
    """

    values: Values
    numbers: Floats
    slacks: Floats
    blank: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class TableModel:
    """`marks` has a row for each column: its blanks, and what `School.panel` says of it."""

    columns: Sequence[Column]
    seed: int
    marks: Floats
    equations: Sequence[Equation] = ()
    panel: Panel | None = None
    generator: Machine | None = None
    curve: Floats = field(default_factory=lambda: np.zeros((0, 2)))

    @classmethod
    def learn(
        cls,
        columns: Sequence[Column],
        table: Sequence[Cells],
        course: Course,
        budget: Budget,
        progress: Progress,
    ) -> tuple[Self, School | None]:
        """The model of a table, and the school that can train more machines on it."""
        marks = np.array([[pd.isna(cells).sum(), 0, np.nan, np.nan] for cells in table])
        self = cls(columns, int(course.rng.integers(2**53)), marks)
        if not self.modelled:
            return self, None
        given = self.read(table)
        school = School([columns[k] for k in self.modelled], given.values, course)
        equations = find_equations(given.numbers)
        panel, marks[self.modelled, 1:] = school.panel(given.numbers, equations, budget, progress)
        anatomy = panel.machines[0].anatomy
        generator = school.generator(anatomy, budget, progress) if course.generative else None
        return cls(columns, self.seed, marks, equations, panel, generator, school.curve), school

    @cached_property
    def modelled(self) -> list[int]:
        """The places of the columns that are not passed through."""
        return [k for k, column in enumerate(self.columns) if column.size]

    def read(self, table: Sequence[Cells]) -> Evidence:
        """What the cells of `table` tell the model."""
        shape, columns = (len(table[0]), len(self.modelled)), [*enumerate(self.modelled)]
        values, numbers = np.empty(shape, np.int16), np.full(shape, np.nan, order="F")
        blank = np.empty(shape, bool, order="F")
        for j, k in columns:
            if self.columns[k].scale:
                numbers[:, j] = self.columns[k].numbers(table[k])
                blank[:, j] = np.isnan(numbers[:, j])
            else:
                values[:, j], blank[:, j] = self.columns[k].encode(table[k]), pd.isna(table[k])
        slacks = solve(self.equations, numbers)
        for j, k in columns:
            if scale := self.columns[k].scale:
                values[:, j] = scale.locate(numbers[:, j])
                values[np.isnan(numbers[:, j]), j] = BLANK
        return Evidence(values, numbers, slacks, blank)

    def answers(
        self,
        given: Evidence,
        ask: Callable[[Column, NDArray], NDArray | None],
        threads: int,
        budget: Budget,
        progress: Progress,
    ) -> Answers:
        """For the blanks that remain, what `ask` makes of the probabilities of their values."""
        pieces: dict[int, list[tuple[NDArray, NDArray]]] = {}
        found = (
            self.panel.laws(given.values, self.seed, threads, budget, progress)
            if self.panel
            else ()
        )
        for j, rows, laws in found:
            place, empty = self.modelled[j], given.blank[rows, j]  # not a category that is new
            if empty.any() and (answers := ask(self.columns[place], laws[empty])) is not None:
                pieces.setdefault(place, []).append((rows[empty], answers))
        return {place: _joined(parts) for place, parts in pieces.items()}

    def with_settled(self, answers: Answers, given: Evidence, side: float = 0.0) -> Answers:
        """`answers` and the blanks that equations settled, moved by `side` times their slack."""
        answers = dict(answers)
        for j in {law.target for law in self.equations}:
            rows = np.flatnonzero(given.blank[:, j] & (given.values[:, j] >= 0))
            place, slacks = self.modelled[j], given.slacks[rows, j]
            numbers = self.columns[place].tidied(given.numbers[rows, j] + side * slacks, slacks)
            answers[place] = _joined([(rows, numbers), *filter(None, [answers.get(place)])])
        return answers

    def completion(
        self, given: Evidence, machine: Machine, rng: np.random.Generator, budget: Budget
    ) -> Answers:
        """A draw from `machine` for each blank that remains."""
        rows = np.flatnonzero((given.values < 0).any(axis=1))
        schedule = np.append(settling.cooling(_DRAWING_SWEEPS), np.ones(_DRAWING_SWEEPS, "f"))
        table = machine.anatomy.padded(given.values[rows])
        drawn = settling.settle(machine, table, schedule, rng, budget)
        return {
            k: (rows[wanted], self.columns[k].drawn(drawn[wanted, j], rng))
            for j, k in enumerate(self.modelled)
            if (wanted := table[:, j] < 0).any()
        }

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """The details and the arrays of a model file."""
        details = {
            "columns": [column.record() for column in self.columns],
            "equations": [law.record() for law in self.equations],
            "seed": self.seed,
        }
        scales = [[*vars(column.scale).values()] for column in self.columns if column.scale]
        arrays = {"marks": self.marks, "curve": self.curve, "bins": np.hstack([_NO_BINS, *scales])}
        if self.panel:
            machines = [*self.panel.machines, *filter(None, [self.generator])]
            arrays |= to_arrays(machines) | {"votes": self.panel.votes}
        return details, arrays

    @classmethod
    def from_stored(cls, details: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        """Undo `stored`."""
        ends = np.cumsum([record.get("bins", 0) for record in details["columns"]])
        bins = np.split(arrays.get("bins", _NO_BINS).astype(float), ends, axis=1)
        columns = list(map(Column.from_record, details["columns"], bins))
        equations = [Equation.from_record(record) for record in details.get("equations", ())]
        self = cls(columns, details["seed"], arrays["marks"], equations, curve=arrays["curve"])
        if not self.modelled:
            return self
        machines, votes = from_arrays(arrays), arrays["votes"]
        sizes = machines[0].anatomy.sizes[: machines[0].anatomy.visible]
        if sizes.tolist() != [columns[k].size for k in self.modelled]:
            raise ValueError("its columns do not fit its weights")
        generator = next(iter(machines[len(votes) :]), None)
        return replace(self, panel=Panel(machines[: len(votes)], votes), generator=generator)


def _joined(parts: Sequence[tuple[NDArray, NDArray]]) -> tuple[NDArray, NDArray]:
    rows, answers = map(np.concatenate, zip(*parts, strict=True))
    return rows, answers
