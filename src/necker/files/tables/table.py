"""A table file as a DataFrame, and the way back."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from necker.files.source import FileError, quoted
from necker.files.tables.cells import Cells, folded, is_title, looks_like_data
from necker.files.tables.delimited import Delimited
from necker.files.tables.spelling import Style
from necker.model.variables import nearest

if TYPE_CHECKING:
    from necker.files.tables.workbook import Workbook

_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_FOOTNOTE = re.compile(r"(?i)\s*(sources?|notes?)\s*:")
# The line with which Excel is told a file's separator.
_SEPARATOR_HINT = re.compile(r"(?i)sep=.?")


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


class Table:
    """`frame` holds floats and words, with a name for each column; numbers have `styles`.

    Title lines and empty rows are no part of it, and `write` leaves them as they are.
    """

    def __init__(self, path: Path, reading: Reading = Reading()) -> None:
        self.path, self.grid = path, _grid(path, reading)
        self.notes: list[str] = []
        self.names, self._records = self._find_rows(reading.header)
        self.categorical, self.ignore = (
            self._named(reading.categorical),
            self._named(reading.ignore),
        )
        self.ignore += [self.names[k] for k in sorted(self.grid.dates)]
        self.ignore += [name for name in self.names if name in reading.passed]
        self._spellings: dict[str, dict[Hashable, str]] = {}

        def cells_of(k: int) -> Cells:
            blanks, kept = (self._for_column(k, texts) for texts in (reading.blanks, reading.kept))
            return Cells(self.grid.cells[self._records, k], blanks, kept)

        decimal, columns = reading.decimal or self._decimal(), {}
        self.styles: dict[str, Style] = {}
        for k, name in enumerate(self.names):
            if name in self.ignore:
                texts = np.strings.strip(self.grid.cells[self._records, k]).astype(object)
                columns[name] = pd.Series(texts, dtype=object).mask(texts == "")
                continue
            how = (
                decimal or reading.marks.get(name),
                name in reading.words,
                name in self.categorical,
            )
            values, style = cells_of(k).read(*how, partial(self._complaint, name))
            columns[name] = pd.Series(values, dtype=values.dtype)
            self.styles |= {name: style} if style else {}
        self.frame = pd.DataFrame(columns, copy=False)
        self.blanks: dict[str, int] = self.frame.isna().sum().to_dict()

    def adopt(
        self, names: Sequence[Any], labels: Mapping[str, Sequence[Any]], styles: Mapping[str, Any]
    ) -> None:
        """Line up with a model's columns, and with the `labels` of its columns of words.

        Its `styles` serve where this table shows no number.
        """
        for name in sorted(set(map(str, names)) ^ set(self.names))[:1]:
            lacking = "the model" if name in self.names else "this table"
            raise FileError(f"{self.path}: {lacking} has no column {quoted(name)}")
        self.frame = self.frame[list(map(str, names))].copy()
        self.frame[sorted(set(self.ignore))] = np.nan
        for name in labels.keys() - set(self.ignore):
            known = {key(x): x for key in (lambda x: folded(str(x)), str) for x in labels[name]}
            texts = self.frame[name].dropna().unique()
            meant = {text: known.get(text, known.get(folded(text), text)) for text in texts}
            self._spellings[name] = {x: str(x) for x in labels[name]}
            self._spellings[name] |= {label: text for text, label in meant.items()}
            self.frame[name] = pd.Series([meant.get(x) for x in self.frame[name]], dtype=object)
        self.styles = {name: Style(**style) for name, style in styles.items()} | self.styles

    def write(self, path: Path, filled: pd.DataFrame) -> dict[str, int]:
        """Write the file with its blanks taken from `filled`, and count them by column."""
        fills, counts = {}, {}
        examples: dict[int, int] = {}
        for k, name in enumerate(self.names):
            blank = self.frame[name].isna().to_numpy()
            rows = np.flatnonzero(blank & filled[name].notna().to_numpy())
            if name in self.ignore:
                rows = rows[:0]
            if not isinstance(self.grid, Delimited):
                rows = rows[
                    [self.grid.can_fill(record, k) for record in self._records[rows].tolist()]
                ]
            counts[name] = len(rows)
            if len(rows):
                cells = filled[name].iloc[rows]
                cells = cells.map(self._spellings[name]) if name in self._spellings else cells
                fills[k] = self._records[rows], spelled(cells, self.styles.get(name))
                examples |= {} if blank.all() else {k: int(self._records[blank.argmin()])}
        self.grid.write(path, fills, examples)
        return counts

    def _find_rows(self, header: bool | None) -> tuple[list[str], np.ndarray]:
        cells, counts, width = self.grid.cells, self.grid.counts, self.grid.cells.shape[1]
        records = np.flatnonzero(counts)
        titles = 0
        for record in records[:-1]:
            texts = [text for text in cells[record].tolist() if text.strip()]
            short = counts[record] != width or _SEPARATOR_HINT.fullmatch(texts[0])
            padded = header is not False and width > 2 and self._outnumbered(records[titles + 1 :])
            plain = (len(texts) <= 1 and (short or padded)) or (short and texts[0][0] == "#")
            second, beneath = cells[records[titles + 1]], cells[records[titles + 2 : titles + 202]]
            if not (plain or (padded and is_title(cells[record], second, beneath))):
                break
            titles += 1
        records = records[titles:]
        if footnotes := _footnotes(cells, records):
            place = self.grid.place(records[-footnotes])
            self.notes.append(f"the notes from {place} on are left as they are")
            records = records[:-footnotes]
        if len(records) < 1 + (header is not False):
            raise FileError(f"{self.path}: there are no rows of data")
        usual = counts[records[0]] if len(records) == 2 else width
        for record in records[counts[records] != usual][:1]:
            raise self._error(f"{counts[record]} cells, where other rows have {usual}", record)
        if len(records) > 2 and _is_total(cells, records):
            self.notes.append(f"the totals at {self.grid.place(records[-1])} are left as they are")
            records = records[:-1]
        self.notes += [f"{titles} lines above the table are left as they are"] * bool(titles)
        if empty := records[-1] + 1 - records[0] - len(records):
            self.notes.append(f"{empty:,} empty rows are left as they are")
        if header is False:
            return [str(k) for k in range(width)], records

        first = cells[records[0]].tolist()
        for k, text in enumerate(first if header is None else ()):
            if looks_like_data(text, cells[records[1:1001], k]):
                cause = f"the first row looks like data, as it holds {quoted(text.strip())}"
                advice = "say --no-header if it is, or --header if it names the columns"
                raise self._error(f"{cause}: {advice}", records[0])
        names = [text.strip() or f"Unnamed: {k}" for k, text in enumerate(first)]
        for name in pd.Index(names)[pd.Index(names).duplicated()][:1]:
            raise self._error(f"two columns are called {quoted(name)}", records[0])
        return names, records[1:]

    def _outnumbered(self, beneath: np.ndarray) -> bool:
        """Whether the table has more columns in use than a title's one and a spare."""
        return bool((self.grid.cells[beneath[:20]] != "").any(axis=0).sum() > 2)

    def _decimal(self) -> str | None:
        """The one decimal mark that the first rows, or else commas between cells, speak for."""
        sample = self.grid.cells[self._records[:2000]]
        fits = {tuple(Cells(column, (), ()).decimals) for column in sample.T}
        marks = {fit[0] for fit in fits if len(fit) == 1}
        if len(marks) == 1:
            return marks.pop()
        return "." if self.grid.separator == "," and not marks else None

    def _named(self, wanted: Sequence[str]) -> list[str]:
        found = []
        for entry in wanted:
            for word in [entry] if entry in self.names else map(str.strip, entry.split(",")):
                if word not in self.names and not (
                    word.isdecimal() and int(word) < len(self.names)
                ):
                    near = f"the nearest are {nearest(word, self.names)}"
                    raise FileError(f"{self.path}: there is no column {word!r}; {near}")
                found.append(word if word in self.names else self.names[int(word)])
        return found

    def _for_column(self, k: int, entries: Sequence[str]) -> list[str]:
        parts = [(entry, *entry.partition("=")) for entry in entries]
        return [
            (text if equals and name in self.names else entry).strip()
            for entry, name, equals, text in parts
            if not equals or name not in self.names or name == self.names[k]
        ]

    def _complaint(self, name: str, cause: str, row: int) -> FileError:
        return self._error(f"column {quoted(name)} {cause}", self._records[row])

    def _error(self, cause: str, record: int) -> FileError:
        return FileError(f"{self.path}, {self.grid.place(record)}: {cause}")


def spelled(cells: pd.Series, style: Style | None) -> list[str]:
    """Cells as text. Numbers follow `style`; a blank is empty."""
    spell = style.spell if style else lambda cell: cell if isinstance(cell, str) else f"{cell:.6g}"
    return ["" if cell is None or cell != cell else spell(cell) for cell in cells.tolist()]


def _footnotes(cells: np.ndarray, records: np.ndarray) -> int:
    """How many last rows are notes: lone texts, from a "Source:" or the first empty row on."""
    first = len(records)
    while first > 2 and np.count_nonzero(np.strings.strip(cells[records[first - 1]]) != "") == 1:
        first -= 1
    for k in range(first, len(records) if cells.shape[1] > 1 else 0):
        text = "".join(cells[records[k]].tolist()).strip()
        set_apart = records[k] - records[k - 1] > 1 and records[k - 1] - records[0] == k - 1
        # A row of data may have one known cell too, but seldom a phrase that is new to its column.
        if _FOOTNOTE.match(text) or (set_apart and text.count(" ") > 1):
            above = cells[records[:k]]
            if not (above == text).any() and not _FOOTNOTE.match(above[-1, 0]):
                return len(records) - k
    return 0


def _is_total(cells: np.ndarray, records: np.ndarray) -> bool:
    """Whether the last row alone begins with the word Total."""
    k, word = next(pair for pair in enumerate(cells[records[-1]].tolist()) if pair[1].strip())
    return bool(_TOTAL.fullmatch(word)) and (cells[records, k] == word).sum() == 1


def _grid(path: Path, reading: Reading) -> "Delimited | Workbook":
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal takes . or , and got {reading.decimal!r}")
    if path.suffix.lower() in (".xls", ".ods"):
        raise FileError(f"{path}: this kind of workbook is not read; save it as .xlsx or .csv")
    if path.suffix.lower() == ".xlsx":
        from necker.files.tables.workbook import Workbook

        return Workbook(path, reading.sheet)
    separator = "\t" if reading.separator in ("tab", "\\t") else reading.separator
    if separator is not None and (len(separator) != 1 or separator in '" \r\n'):
        raise ValueError(f"--separator takes one character, or tab; got {separator!r}")
    return Delimited(path, separator)
