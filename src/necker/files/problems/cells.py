"""Rows of cells as spreadsheets and data frames save them, for dense matrices and named links."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from necker.files.dialect import count_titles, find_separator
from necker.files.fields import Fields, Rows
from necker.files.problem_file import ProblemFile
from necker.files.problems.entries import check_weights
from necker.files.source import HEAD_ROWS, NUMBER, Source
from necker.model.arrays import Floats

# A line such as `#a,b,1` may hold a name, so it is left for the reader to refuse.
COMMENTS = "#%", r"^[ \t]*(#(?![^\s#].*[\t;|,] *[-+.\d]+$)|%(?![^%\s])).*"
MAX_COLUMNS = 100_000
# Fewer rows of a wide table tell as much as more of a narrow one.
_HEAD_CELLS, _LEAST_HEAD_ROWS = 400, 5
_COMMA_NUMBER = re.compile(r"[-+\u2212]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2},\d{3}")
_HASH_FIRST = re.compile(r"^[ \t]*#", re.MULTILINE)


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or a decimal comma."""
    return bool(NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-").replace(",", ".")))


def adds_up(margin: Floats, sums: Floats) -> bool:
    """Whether `margin` holds totals, as each of `sums` takes in one of them and what it adds up.

    Totals may be rounded or out of date, so together they may miss by a quarter of their size.
    """
    return bool(margin.any() and abs(sums - 2 * margin).sum() <= abs(margin).sum() / 4)


class CellRows:
    """A file's rows, without empty rows, empty margins or the `titles` above the table.

    `head` has the line and the cells of the first few.
    """

    def __init__(self, source: ProblemFile) -> None:
        self.source = source
        self._margin, self._first_line = 0, 0
        self._separator = _separator(source)
        self.separated = self._separator not in (None, "\t")
        head = self._head()
        if not head:
            raise source.error("the file holds no data")
        self.titles = head[: _count_titles([cells for _, cells in head])]
        head = head[len(self.titles) :]
        self._first_line = head[0][0]
        self._margin = min(next(i for i, cell in enumerate(cells) if cell) for _, cells in head)
        self.head = [(line, cells[self._margin :]) for line, cells in head]
        self._mark = "."
        self._with_point: tuple[Fields, NDArray] | None = None

    def _head(self) -> list[tuple[int, list[str]]]:
        head, seen = [], 0
        for rows in self.blocks():
            for r, (line, used) in enumerate(zip(rows.lines, rows.used, strict=True)):
                if used > MAX_COLUMNS:
                    raise self.source.error(f"the limit for a row is {MAX_COLUMNS:,} cells", line)
                if any(cells := rows.row(r).texts()):
                    head.append((int(line), cells))
                    seen += used
                if len(head) == HEAD_ROWS or (len(head) >= _LEAST_HEAD_ROWS and seen > _HEAD_CELLS):
                    return head
        return head

    def note_titles(self) -> None:
        """Say which lines were passed over."""
        if self.titles:
            lines = ", ".join(str(line) for line, _ in self.titles)
            self.source.notes.append(f"taken as a title, not as data: line {lines}")

    def blocks(self, header: bool = False) -> Iterator[Rows]:
        """The table's rows, or those beneath its `header`."""
        for line, text in self.source.texts(*COMMENTS):
            if "#" in text and (found := _HASH_FIRST.search(text)):
                fix = "write '# ' before a comment, or put the name in quotes"
                line += text.count("\n", 0, found.start())
                raise self.source.error(f"this could be a comment or a name; {fix}", line)
            rows = self.source.rows(text, self._separator, line)
            if line < self._first_line + header:
                rows = rows[rows.lines >= self._first_line + header]
            if margin := self._margin:
                codes, texts = rows.grid(margin).distinct()
                for r in np.flatnonzero(np.array(list(map(bool, texts)), bool)[codes].any(1))[:1]:
                    raise self.source.error("a cell stands to the left of the table", rows.lines[r])
                counts, used = rows.counts - margin, rows.used - margin
                rows = replace(rows, firsts=rows.firsts + margin, counts=counts, used=used)
            if len(rows):
                yield rows

    def weights(self, cells: Fields, lines: NDArray) -> Floats:
        """The numbers in `cells`, whose rows stand on `lines`. A file keeps to one decimal mark."""
        if self._mark == "." and (self._separator != "," or b'"' in cells.data):
            # 1,234 could be a thousand; 1,5 and 0,125 could not.
            odd = cells[np.isnan(cells.numbers())].texts() if b"," in cells.data else []
            if any(_COMMA_NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in odd):
                self._mark = ","
                if self._with_point:
                    self.source.numbers(*self._with_point, ",")  # which names the other mark
        values = self.source.numbers(cells, lines, self._mark)
        check_weights(self.source, values, lines)
        if self._mark == "." and not self._with_point and b"." in cells.data:
            pointed = np.isnan(cells.numbers(""))
            self._with_point = (cells, lines) if pointed.any() else None
        return values


def _separator(source: Source) -> str | None:
    """The mark between cells, or None for white space."""
    found = (line[0] for _, text in source.texts(*COMMENTS) for line in re.finditer(r"\S.*", text))
    lines = list(islice(found, HEAD_ROWS))
    lines = lines[len(lines) // 2 :]  # titles may lack the mark, or hold another
    mark, _ = find_separator("\n".join(lines))
    if not mark or 2 * sum(mark in text for text in lines) <= len(lines):
        return None
    words = lines[-1].split()
    aligned = len(words) != len(lines[-1].strip().split(mark)) and all(map(is_number, words[:50]))
    return None if aligned and len(words) > 1 else mark


def _count_titles(rows: list[list[str]]) -> int:
    """A header may lack its corner or be absent. A row with a number may be damaged data."""
    width = len(rows[-1])

    def is_caption(k: int) -> bool:
        cells, below = rows[k : k + 2]
        header_follows = len(cells) != len(below) == width and not any(map(is_number, below))
        return width > 1 and (header_follows or abs(len(cells) - width) > 1)

    wordy = takewhile(lambda cells: not any(map(is_number, cells)), rows[:-1])
    return count_titles(wordy, width, False, is_caption)
