"""One sheet of an xlsx workbook as a grid of text. Writing changes only the filled cells."""

import datetime
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import load_workbook
from openpyxl.cell import MergedCell

from necker.atomic import replacing
from necker.files.source import FileError
from necker.files.tables.delimited import TEXT, Fills

MAX_CELLS = 10_000_000
_TIMES = (datetime.date, datetime.time, datetime.timedelta)


class Workbook:
    """Like `Delimited`. A formula counts as its last result, and is never overwritten."""

    separator = ","

    def __init__(self, path: Path, sheet: str | None) -> None:
        self.path = path
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                results = load_workbook(stream, data_only=True, read_only=True)
                self._book = load_workbook(stream, rich_text=True)
            except Exception as error:  # openpyxl passes on whatever its parsers raise
                raise FileError(
                    f"{path}: this is no xlsx workbook, or is damaged: {error}"
                ) from None
            self._sheet = self._choose(sheet)
            shown = results[self._sheet.title]
            shown.reset_dimensions()  # some programs state them wrongly
            rows = list(shown.values)
        used = [
            max((k + 1 for k, cell in enumerate(row) if cell is not None), default=0)
            for row in rows
        ]
        height, width = len(np.trim_zeros(used, "b")), max(used, default=0)
        if height * width > MAX_CELLS:
            raise FileError(f"{path}: the limit for a sheet is {MAX_CELLS:,} cells; save it as CSV")
        self.cells = np.zeros((height, width), TEXT)
        timed = np.zeros((height, width), bool)
        for record, row in enumerate(rows[:height]):
            self.cells[record, : used[record]] = [_text(cell) for cell in row[: used[record]]]
            timed[record, : used[record]] = [isinstance(x, _TIMES) for x in row[: used[record]]]
        known = np.strings.strip(self.cells) != ""
        # A lone date near the top belongs to a title.
        dated = timed[height // 2 :].any(axis=0) | (2 * timed.sum(axis=0) >= known.sum(axis=0))
        self.dates = set(np.flatnonzero(dated & timed.any(axis=0)).tolist())
        self.counts = width * known.any(axis=1)

    def _choose(self, name: str | None) -> Any:
        sheets = self._book.worksheets
        used = [each for each in sheets if each.max_row > 1 and each.sheet_state == "visible"]
        chosen = (used or sheets[:1]) if name is None else [s for s in sheets if s.title == name]
        if len(chosen) != 1:
            names = ", ".join(repr(each.title) for each in sheets)
            raise FileError(f"{self.path}: choose one of its sheets with --sheet: {names}")
        return chosen[0]

    def place(self, record: int) -> str:
        """Where a record is, for a message."""
        return f"row {record + 1}"

    def check_output(self, path: Path) -> None:
        """Refuse a name that promises another format."""
        if path.suffix.lower() != ".xlsx":
            raise ValueError(
                f"cannot write {path}: a table keeps its format, so name an .xlsx file"
            )

    def can_fill(self, record: int, column: int) -> bool:
        """Whether a cell that shows nothing is neither a formula nor a part of a merged cell."""
        cell = self._sheet.cell(record + 1, column + 1)
        return cell.data_type != "f" and not isinstance(cell, MergedCell)

    def write(self, path: Path, fills: Fills, examples: Mapping[int, int]) -> None:
        """Write the workbook with `fills`, each typed and formatted like its column's example."""
        for column, (records, texts) in fills.items():
            example = self._sheet.cell(examples.get(column, records[0]) + 1, column + 1)
            for record, text in zip(records.tolist(), texts, strict=True):
                cell = self._sheet.cell(record + 1, column + 1)
                cell.value, cell.number_format = (
                    _typed(text, example.data_type),
                    example.number_format,
                )
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # text that begins with = stays text
        with replacing(path) as draft:
            self._book.save(draft)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return np.format_float_positional(value, 15, fractional=False, trim="-")
    return "" if value is None else str(value)


def _typed(text: str, kind: str) -> Any:
    if kind in "bf" and text in ("True", "False"):
        return text == "True"
    try:
        return float(text) if kind in "nf" else text
    except ValueError:
        return text
