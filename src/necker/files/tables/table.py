"""A table file as a DataFrame, and the way back."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from necker.files.results import as_text
from necker.files.source import FileError, quoted
from necker.files.tables.cells import (
    ColumnTexts,
    ParsedColumn,
    decimal_marks,
    find_blanks,
    folded,
    plain_numbers,
)
from necker.files.tables.delimited import Delimited
from necker.files.tables.grid import CellGrid, Fill
from necker.files.tables.number_formats import NumberFormat
from necker.files.tables.outline import find_rows
from necker.model.variables import nearest


@dataclass(frozen=True)
class Reading:
    """How to read a table. Columns are given by name or by position, counted from 0.

    `blanks` are more texts that mean a blank, and `kept` texts that do not; COLUMN=TEXT holds for
    one column. The rest comes from a model: `words` are read as text whatever they hold, `passed`
    are left alone, and `marks` are the decimal marks of columns that leave theirs in doubt.
    """

    header: bool | None = None
    blanks: Sequence[str] = ()
    kept: Sequence[str] = ()
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    words: Collection[str] = ()
    passed: Collection[str] = ()
    marks: Mapping[str, str] = field(default_factory=dict)


class TableFile:
    """`frame` holds floats and words, with a name for each column; numbers have `styles`.

    Title lines and empty rows are no part of it, and `write` leaves them as they are.
    """

    def __init__(self, path: Path, reading: Reading = Reading()) -> None:
        self.path, self.grid = path, _grid(path, reading)
        self.names, self._records, notes = find_rows(path, self.grid, reading.header)
        self.notes = [*self.grid.notes, *notes]
        self.categorical = self._named(reading.categorical)
        self.ignore = self._named(reading.ignore)
        self.ignore += [name for name in self.names if name in reading.passed]
        if count := self.grid.forget_results(self._records, partial(self._blanks_of, reading)):
            self.notes.append(f"{count:,} results of formulas may rest on blanks, and go unused")
            self._records = self._records[self.grid.counts[self._records] > 0]
        self._spellings: dict[str, dict[Hashable, str]] = {}
        stored = self.grid.stored_fractions(self._records)
        decimal = reading.decimal or self._decimal(stored)
        columns = {
            name: self._read_column(
                k, reading, "." if k in stored else decimal or reading.marks.get(name)
            )
            for k, name in enumerate(self.names)
        }
        self.styles = {name: column.style for name, column in columns.items() if column.style}
        self._blank = {name: column.blank for name, column in columns.items()}
        self.blanks = {name: int(np.count_nonzero(blank)) for name, blank in self._blank.items()}
        series = {
            name: pd.Series(x, dtype=x.dtype, copy=False) for name, (x, *_) in columns.items()
        }
        self.frame = pd.DataFrame(series, copy=False)

    def _blanks_of(self, reading: Reading, k: int) -> np.ndarray:
        blanks, kept = (self._for_column(k, texts) for texts in (reading.blanks, reading.kept))
        found = find_blanks(self.grid.cells[:, k][self._records], blanks, kept)
        return found & (self.names[k] not in self.ignore)

    def _read_column(self, k: int, reading: Reading, decimal: str | None) -> ParsedColumn:
        name, cells = self.names[k], self.grid.cells[:, k][self._records]
        if name in self.ignore:
            codes, texts = cells.distinct()
            return ParsedColumn.of_words(words := np.array(texts, object), words != "", codes)
        blanks, kept = (self._for_column(k, texts) for texts in (reading.blanks, reading.kept))
        as_words = name in reading.words
        plain = None if as_words else plain_numbers(cells, decimal or "", blanks, kept)
        strict = not isinstance(self.grid, Delimited)  # a sheet stores numbers, not spellings
        how = decimal, as_words, name in self.categorical, strict, partial(self._error_at, name)
        return plain or ColumnTexts(cells, blanks, kept).read(*how)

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
        # A label from the model's table must not arrive in this one as a formula.
        guard = as_text if isinstance(self.grid, Delimited) else str
        for name in labels.keys() - set(self.ignore):
            known = {key(x): x for key in (lambda x: folded(str(x)), str) for x in labels[name]}
            texts = self.frame[name].dropna().unique()
            meant = {text: known.get(text, known.get(folded(text), text)) for text in texts}
            self._spellings[name] = {x: guard(x) for x in labels[name]}
            self._spellings[name] |= {label: text for text, label in meant.items()}
            self.frame[name] = pd.Series([meant.get(x) for x in self.frame[name]], dtype=object)
        self.styles = {name: NumberFormat(**style) for name, style in styles.items()} | self.styles

    def write(self, path: Path, filled: pd.DataFrame) -> dict[str, int]:
        """Write the file with its blanks taken from `filled`, and count them by column."""
        fills, counts = {}, dict.fromkeys(self.names, 0)
        for k, name in enumerate(self.names):
            blank = self._blank[name]
            if name in self.ignore or not self.blanks[name]:
                continue
            rows = np.flatnonzero(blank)
            rows = rows[self.grid.fillable(self._records[rows], k)]
            cells = np.asarray(filled[name].array[rows])
            known = pd.notna(cells)
            rows, cells = rows[known], cells[known]
            if spellings := self._spellings.get(name):
                cells = np.array([spellings[cell] for cell in cells.tolist()], object)
            counts[name] = len(rows)
            texts = spelled(cells, self.styles.get(name))
            fills[k] = Fill(self._records[rows], texts, self._records[~blank])
        self.grid.write(path, fills)
        return counts

    def _decimal(self, stored: set[int]) -> str | None:
        """The one decimal mark that the first rows, or else the format, speak for."""
        sample = self.grid.cells[self._records[:2000]]
        fits = [decimal_marks(sample[:, k]) for k in range(self.grid.width) if k not in stored]
        marks = {fit[0] for fit in fits if len(fit) == 1}
        if len(marks) == 1:
            return marks.pop()
        return None if marks else self.grid.usual_decimal

    def _named(self, wanted: Sequence[str]) -> list[str]:
        found = []
        for entry in wanted:
            for word in [entry] if entry in self.names else map(str.strip, entry.split(",")):
                if word in self.names:
                    found.append(word)
                elif word.isdecimal() and int(word) < len(self.names):
                    found.append(self.names[int(word)])
                else:
                    near = f"the nearest are {nearest(word, self.names)}"
                    raise FileError(f"{self.path}: there is no column {word!r}; {near}")
        return found

    def _for_column(self, k: int, entries: Sequence[str]) -> list[str]:
        """The texts of the `entries`, TEXT or COLUMN=TEXT, that hold for column k."""
        texts = []
        for entry in entries:
            name, equals, text = entry.partition("=")
            if not equals or name not in self.names:
                texts.append(entry.strip())
            elif name == self.names[k]:
                texts.append(text.strip())
        return texts

    def _error_at(self, name: str, cause: str, row: int) -> FileError:
        place = self.grid.place(self._records[row])
        return FileError(f"{self.path}, {place}: column {quoted(name)} {cause}")


def spelled(cells: np.ndarray, style: NumberFormat | None) -> list[str]:
    """Known cells as text. Numbers follow `style`."""
    if style:
        return style.spell(cells.astype(float))
    return [cell if isinstance(cell, str) else f"{cell:.6g}" for cell in cells.tolist()]


def _grid(path: Path, reading: Reading) -> CellGrid:
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal takes . or , and got {reading.decimal!r}")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise FileError(f"{path}: this kind of workbook is not read; save it as .xlsx or .csv")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from necker.files.tables.xlsx.workbook import Workbook

        return Workbook(path, reading.sheet)
    separator = "\t" if reading.separator in ("tab", "\\t") else reading.separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '" \r\n'):
        raise ValueError(f"--separator takes one ASCII character, or tab; got {separator!r}")
    return Delimited(path, separator)
