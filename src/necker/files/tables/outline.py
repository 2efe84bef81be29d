"""Find the table within a grid: beneath any titles, and above any totals and notes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.dialect import count_titles
from necker.files.source import FileError, quoted
from necker.files.tables.cells import is_header, looks_like_data
from necker.files.tables.grid import CellGrid

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median):?")
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?)\s*:")
_LEAST_SUMMED, _MOST_DETAILS = 5, 30
_MOST_LINES = 1000  # of titles, and of notes


def find_rows(
    path: Path, grid: CellGrid, header: bool | None
) -> tuple[list[str], NDArray, list[str]]:
    """The columns' names, the records that hold data, and notes on the rest."""

    def error(cause: str, record: int) -> FileError:
        return FileError(f"{path}, {grid.place(record)}: {cause}")

    counts, notes = grid.counts, []
    records = np.flatnonzero(counts)
    titles = _count_titles(grid, records, header)
    records = records[titles:]
    if footnotes := _count_footnotes(grid, records):
        notes.append(f"the notes from {grid.place(records[-footnotes])} on are left as they are")
        records = records[:-footnotes]
    if len(records) < 1 + (header is not False):
        raise FileError(f"{path}: there are no rows of data")
    usual = counts[records[0]] if len(records) == 2 else grid.width
    if len(ragged := records[counts[records] != usual]):
        raise error(f"{counts[ragged[0]]} cells, where other rows have {usual}", ragged[0])
    last = len(records)
    while last > 2 and _is_summary(grid, records[:last]):
        last -= 1
    if last < len(records):
        notes.append(f"the totals at {grid.place(records[last])} are left as they are")
        records = records[:last]
    if titles:
        notes.append(f"{titles} lines above the table are left as they are")
    if empty := records[-1] + 1 - records[0] - len(records):
        notes.append(f"{empty:,} empty rows are left as they are")
    if header is False:
        return [str(k) for k in range(grid.width)], records, notes

    first, beneath = grid.texts(records[0]).tolist(), grid.cells[records[1:1001]]
    for k, text in enumerate(first if header is None else ()):
        if looks_like_data(text, beneath[:, k]):
            cause = f"the first row looks like data, as it holds {quoted(text)}"
            advice = "say --no-header if it is, or --header if it names the columns"
            raise error(f"{cause}: {advice}", records[0])
    names = [text or f"Unnamed: {k}" for k, text in enumerate(first)]
    if len(set(names)) < len(names):
        name = names[pd.Index(names).duplicated().argmax()]
        raise error(f"two columns are called {quoted(name)}", records[0])
    return names, records[1:], notes


def _count_titles(grid: CellGrid, records: NDArray, header: bool | None) -> int:
    details = 0 if header is False else _count_details(grid, records)
    records = records[details:]

    def is_caption(k: int) -> bool:
        """Whether a row is at most half as full as the next, which names columns of numbers."""
        gaps, below = grid.texts(records[k]) == "", grid.texts(records[k + 1])
        sparse = padded and 2 * np.count_nonzero(~gaps) <= np.count_nonzero(below != "") + 1
        return bool(sparse) and is_header(below, grid.cells[records[k + 2 : k + 202]], gaps)

    # In a table of two columns, a row with one text may be a header.
    padded = header is not False and (grid.texts(records[1:200]) != "").any(axis=0).sum() > 2
    rows = (grid.texts(r)[: grid.counts[r]].tolist() for r in records[:-1][:_MOST_LINES])
    return details + count_titles(rows, grid.width, bool(padded), is_caption)


def _count_details(grid: CellGrid, records: NDArray) -> int:
    """How many rows, such as "Exported by, me", an empty row sets apart from a wider header."""
    for top in 1 + np.flatnonzero(np.diff(records[:_MOST_DETAILS]) > 1)[:1]:
        unused = (grid.texts(records[:top]) == "").all(axis=0)
        if is_header(grid.texts(records[top]), grid.cells[records[top + 1 : top + 201]], unused):
            return top
    return 0


def _count_footnotes(grid: CellGrid, records: NDArray) -> int:
    """How many last rows are notes: lone texts, from a "Source:" or the first empty row on."""
    first, least = len(records), max(2, len(records) - _MOST_LINES)
    while first > least and np.count_nonzero(grid.texts(records[first - 1]) != "") == 1:
        first -= 1
    for k in range(first, len(records) if grid.width > 1 else 0):
        row = grid.texts(records[k])
        text = "".join(row)
        set_apart = records[k] - records[k - 1] > 1 and records[k - 1] - records[0] == k - 1
        # A row of data may have one known cell too, but seldom a phrase that is new to its column.
        if _FOOTNOTE.match(text) or (set_apart and text.count(" ") > 1):
            if _FOOTNOTE.match(grid.texts(records[k - 1])[0]):
                continue
            if text not in grid.cells[records[:k], np.argmax(row != "")].distinct()[1]:
                return len(records) - k
    return 0


def _is_summary(grid: CellGrid, records: NDArray) -> bool:
    """Whether the last row begins with a word such as Total, or holds the sums of the others.

    A row whose words occur above it is data.
    """
    row, last = grid.texts(records[-1]), grid.cells[records[-1]]
    filled = np.flatnonzero(row != "")
    if len(filled) and _TOTAL.fullmatch(row[filled[0]]):
        return row[filled[0]] not in grid.cells[:, filled[0]][records[:-1]].distinct()[1]
    sums = np.fmax(last.numbers("."), last.numbers(","))
    if len(records) <= _LEAST_SUMMED + 1 or np.isnan(sums).all():
        return False
    for k in sorted(filled, key=lambda k: np.isnan(sums[k])):
        cells = grid.cells[:, k][records[1:-1]]
        if np.isnan(sums[k]):
            if row[k] in cells.distinct()[1]:
                return False
            continue
        terms = np.nan_to_num(np.fmax(cells.numbers("."), cells.numbers(",")))
        if abs(terms).max() >= abs(sums[k]):
            return False
        if not np.isclose(terms.sum(), sums[k], rtol=1e-6, atol=0):
            return False
    return True
