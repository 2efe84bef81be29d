"""Rows of cells as spreadsheets and data frames save them, for dense matrices and named links."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from necker.files.problems.entries import NUMBER, check_weights, not_a_number
from necker.files.source import Block, Source
from necker.model.graph import Floats

Row = tuple[int, list[str]]

HEAD_ROWS = 20
SEPARATORS = "\t;|,"
# A line such as `#a,b,1` may hold a name, so it is left for the reader to refuse.
COMMENTS = "#", r"^[ \t]*#(?![^\s#].*[\t;|,] *[-+.\d]+$).*"
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or a decimal comma."""
    return bool(NUMBER.fullmatch(cell) or _COMMA_NUMBER.fullmatch(cell))


class Table:
    """A file's rows, without empty rows, empty margins or the `titles` above the table."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._margin, self._first_line = 0, 0
        first = next(source.blocks(*COMMENTS), None)
        self._separator = _separator(first.lines[:HEAD_ROWS] if first else [])
        self.separated = self._separator not in (None, "\t")
        head = list(islice(self.rows(), HEAD_ROWS))
        if not head:
            raise source.error("the file holds no data")
        self.titles = head[: _count_titles([cells for _, cells in head])]
        head = head[len(self.titles) :]
        self._first_line = head[0][0]
        self._margin = min(next(i for i, cell in enumerate(cells) if cell) for _, cells in head)
        self.head = [(line, cells[self._margin :]) for line, cells in head]
        # 1,234 could be a thousand; 1,5 and 0,125 could not.
        self._decimal_comma = any(
            _COMMA_NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell)
            for _, cells in self.head
            for cell in cells
            if "," in cell
        )

    def note_titles(self) -> None:
        """Say which lines were passed over."""
        if self.titles:
            lines = ", ".join(str(line) for line, _ in self.titles)
            self.source.notes.append(f"taken as a title, not as data: line {lines}")

    def rows(self) -> Iterator[Row]:
        """Each row's line and cells."""
        for block in self.source.blocks(*COMMENTS):
            for line, cells in zip(block.numbers.tolist(), self._split(block), strict=True):
                while cells and not cells[-1]:
                    cells.pop()
                if cells and line >= self._first_line:
                    if self._margin and any(cells[: self._margin]):
                        raise self.source.error("a cell stands to the left of the table", line)
                    yield line, cells[self._margin :] if self._margin else cells

    def _split(self, block: Block) -> Iterator[list[str]]:
        for line, text in zip(block.numbers, block.lines, strict=True):
            if text.startswith("#"):
                fix = "write '# ' before a comment, or put the name in quotes"
                raise self.source.error(f"this could be a comment or a name; {fix}", line)
            text = normalize("NFC", text)  # so that names which look the same are the same
            if '"' not in text:
                cells = text.split(self._separator)
            else:
                text = text if self._separator else text.replace("\t", " ")
                separator = self._separator or " "
                try:
                    [cells] = csv.reader([text], delimiter=separator, skipinitialspace=True)
                    if text.count('"') % 2:
                        raise csv.Error("a quotation mark is not closed")
                except csv.Error as error:
                    raise self.source.error(str(error), line) from None
            yield [cell.strip() for cell in cells]

    def weights(self, cells: list[str], lines: ArrayLike) -> Floats:
        """The numbers in `cells`, which stand on `lines`."""
        lines, joined = np.broadcast_to(lines, len(cells)), "".join(cells)
        if self._decimal_comma:
            for line, cell in zip(lines, cells, strict=True):
                if "." in cell:
                    cause = f"{cell!r} has a point, where other numbers have a decimal comma"
                    raise self.source.error(cause, line)
            cells = [cell.replace(",", ".") for cell in cells]
        if "\N{MINUS SIGN}" in joined:
            cells = [cell.replace("\N{MINUS SIGN}", "-") for cell in cells]
        values = None
        if "_" not in joined:  # which Python would read as a grouping mark
            with suppress(ValueError):
                values = np.array(cells, np.float64)
        if values is None:
            k = next(k for k, cell in enumerate(cells) if not NUMBER.fullmatch(cell))
            raise self.source.error(not_a_number(cells[k]), lines[k])
        check_weights(self.source, values, lines)
        return values


def _separator(lines: list[str]) -> str | None:
    """The mark between cells, or None for white space. Titles may lack it, or hold another."""
    lines = [re.sub(r'"[^"]*"', "x", text) for text in lines[len(lines) // 2 :]]
    for mark in SEPARATORS:
        if 2 * sum(mark in text for text in lines) <= len(lines):
            continue
        words = lines[-1].split()
        aligned = len(words) != len(lines[-1].split(mark)) and all(map(is_number, words))
        return None if aligned and len(words) > 1 else mark
    return None


def _count_titles(rows: list[list[str]]) -> int:
    """Leading rows of text that are too narrow or too wide to be the table's header."""
    width = len(rows[-1])
    for count, cells in enumerate(rows):
        filled = [cell for cell in cells if cell]
        fits = width - 1 <= len(cells) <= width + 1 and (len(filled) > 1 or not cells[0])
        below = rows[min(count + 1, len(rows) - 1)]
        if len(cells) != len(below) == width and not any(map(is_number, below)):
            fits = False  # the header is still to come
        # A row that holds a number may be damaged data, and is never passed over.
        if fits or width < 2 or any(map(is_number, filled)):
            return count
    return 0
