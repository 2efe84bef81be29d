"""What every table in a file has, whatever its format."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.source import FileError, quoted
from necker.files.tables.number_formats import NumberFormat
from necker.files.tables.reading import Reading, named_columns
from necker.files.tables.sentinels import find_sentinels
from necker.wording import counted


class Doubt(NamedTuple):
    """A `text` that may or may not be a blank, and the first `row` of column `name` with it."""

    name: str
    text: str
    row: int


class Table(ABC):
    """`frame` has the data, in columns called `names`, and `blanks` counts each one's blanks.

    Numbers are written in their `styles`. `notes` say how the file was read.
    """

    frame: pd.DataFrame
    blanks: dict[str, int]
    styles: dict[str, NumberFormat]
    notes: list[str]

    def __init__(self, path: Path, names: list[str], reading: Reading) -> None:
        self.path, self.names = path, names
        self.categorical = named_columns(path, reading.categorical, names)
        self.ignore = named_columns(path, reading.ignore, names)
        self.ignore += [name for name in names if name in reading.passed]

    @property
    def outdated(self) -> int:
        """How many results of formulas the last `write` left out."""
        return 0

    @abstractmethod
    def lines(self, rows: NDArray) -> NDArray:
        """Where some rows of `frame` stand in the file, counted from 1."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row of `frame` is, for a message."""

    @abstractmethod
    def text(self, name: str, row: int) -> str:
        """A cell as the file shows it."""

    @abstractmethod
    def check_output(self, path: Path) -> None:
        """Refuse a name that promises another format."""

    @abstractmethod
    def write(self, path: Path, filled: pd.DataFrame) -> dict[str, NDArray]:
        """Write the file with its blanks taken from `filled`. Gives each column's filled rows."""

    def style_notes(self) -> dict[str, Any]:
        """How the table is written, as JSON for its model's file."""
        return {"styles": {name: style.record() for name, style in self.styles.items()}}

    def align(
        self, names: Sequence[Any], labels: Mapping[str, Sequence[Any]], styles: Mapping[str, Any]
    ) -> None:
        """Line up with a model's columns, and with the `labels` of its columns of words.

        Its `styles` serve where this table shows no number.
        """
        if odd := sorted(set(map(str, names)) ^ set(self.names)):
            lacking = "the model" if odd[0] in self.names else "this table"
            raise FileError(f"{self.path}: {lacking} has no column {quoted(odd[0])}")
        self.frame = self.frame[list(map(str, names))].copy()
        self.frame[sorted(set(self.ignore))] = np.nan

    def _check_sentinels(self, kept: Mapping[str, set[str]]) -> None:
        """Ask about numbers that may stand for blanks, unless their texts are `kept`."""
        doubts = []
        for name, column in self.frame.items():
            if column.dtype.kind in "iuf" and name not in self.categorical + self.ignore:
                numbers = column.to_numpy(float, na_value=np.nan)
                rows = [int(np.argmax(numbers == value)) for value in find_sentinels(numbers)]
                found = [Doubt(name, self.text(name, row), row) for row in rows]
                doubts += [doubt for doubt in found if doubt.text not in kept[name]]
        if doubts:
            raise self._question(doubts, "far outside its other numbers")

    def _question(self, doubts: Sequence[Doubt], why: str, more: str = "") -> FileError:
        """An error that names the first of `doubts`, and the options that settle them all."""
        name, text, row = doubts[0]
        cause = f"column {quoted(name)} holds {quoted(text)} {why}"
        if others := len({doubt.name for doubt in doubts}) - 1:
            cause += f" (as in {counted(others, 'more column')})"
        blank, keep = (
            " ".join(advised(option, doubt.name, doubt.text) for doubt in doubts)
            for option in ("--blank", "--keep")
        )
        advice = f"say {blank} for a blank, or {keep} for a real value{more}"
        return FileError(f"{self.path}, {self.place(row)}: {cause}: {advice}")


def advised(option: str, name: str, text: str) -> str:
    """An option for one text in one column, as it is typed in a shell."""
    return f"{option} {shlex.quote(f'{name}={text}')}"
