"""A worksheet's XML: what each cell shows and where it stands, and the XML of new cells."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from html import escape
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

MAX_CELLS = 10_000_000
MAX_ROWS = 1_048_576
# How a cell's value is stored: text, a number, or true or false.
TEXT, NUMBER, TRUTH = b"snb"

_OPENINGS = b"<c ", b"<c>", b"<c/", b":c "
_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?([0-9]{1,7})")
# The format spells what XML cannot hold as _x0001_, and so also the _ that would begin such a code.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile("_x(?!0000|[dD][89a-fA-F])([0-9A-Fa-f]{4})_")
_CELL = re.compile(rb"<([^\s/>]+)[^>]*?(?:/>|>.*?</\1\s*>)", re.DOTALL)
_RESULT = re.compile(rb"<((?:[\w.-]+:)?(?:v|is))(?:\s[^>]*)?(?<!/)>.*?</\1\s*>", re.DOTALL)
_RESULT_TYPE = re.compile(rb"""\s(?:t|vm)\s*=\s*["']\w*["']""")


class Formula(NamedTuple):
    """The `text` in a `cell`, with results in an `area`. A `group` shares the text of one cell."""

    cell: int
    area: tuple[int, ...]
    text: str
    group: str


class Sheet:
    """Each cell's `rows`, `columns`, `styles`, `kinds`, `texts` and `offsets` in the XML.

    `show` turns a cell's type, style and stored value into text. The `merged` cells are
    areas: the first row, the first column, and the two that lie just beyond.
    """

    def __init__(self, xml: bytes, show: Callable[[str, int, str], str], whole: bool) -> None:
        self.xml, self.prefix = xml, ""
        self.texts: list[str] = []
        self.formulas: list[Formula] = []
        self.merged: list[tuple[int, ...]] = []
        if len(xml) > MAX_CELLS and sum(map(xml.count, _OPENINGS)) > MAX_CELLS:
            raise OverflowError
        facts = array("i")
        self._parse(facts, show, whole)
        table = np.array(facts, np.int32).reshape(-1, 5)
        self.rows, self.columns, self.styles, self.kinds, self.offsets = table.T

    def _parse(self, facts: array, show: Callable[[str, int, str], str], whole: bool) -> None:
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        pieces: list[str] = []
        written: list[str] = []
        cell: dict[str, str] = {}
        formula: dict[str, str] = {}
        row = column = -1
        offset, spoken = 0, False
        c = v = t = f = ""

        def open_root(tag: str, _: Any) -> None:
            nonlocal c, v, t, f
            self.prefix = tag[: tag.find(":") + 1]
            c, v, t, f = (self.prefix + name for name in "cvtf")
            parser.StartElementHandler = start

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal cell, formula, row, column, offset, spoken
            if tag == c:
                cell, offset, spoken = attributes, parser.CurrentByteIndex, False
                name = attributes.get("r")
                column = _column(name.rstrip("0123456789")) if name else column + 1
                pieces.clear()
            elif tag == v or (tag == t and not spoken):
                parser.CharacterDataHandler = pieces.append
            elif (tag := tag.removeprefix(self.prefix)) == "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
                if not 0 <= row < MAX_ROWS or len(self.texts) > MAX_CELLS:
                    raise OverflowError
            elif tag == "f":
                formula, parser.CharacterDataHandler = attributes, written.append
            elif tag == "mergeCell":
                self.merged.append(area_of(attributes["ref"]))
            elif tag == "rPh":  # a guide to pronunciation
                spoken = True

        def end(tag: str) -> None:
            parser.CharacterDataHandler = None
            if tag == c:
                kind, style = cell.get("t", "n"), int(cell.get("s", 0))
                self.texts.append(show(kind, style, "".join(pieces)) if pieces else "")
                stored = NUMBER if kind == "n" else TRUTH if kind == "b" else TEXT
                facts.extend((row, column, style, stored, offset))
            elif tag == f:
                area: tuple[int, ...] = row, column, row + 1, column + 1
                if formula.get("t") in ("array", "dataTable"):
                    area = area_of(formula["ref"])
                text, group = "".join(written), formula.get("si", "")
                self.formulas.append(Formula(len(self.texts), area, text, group))
                written.clear()

        parser.StartElementHandler, parser.EndElementHandler = open_root, end
        parser.Parse(self.xml, whole)

    def end_of(self, cell: int) -> int:
        """Where a cell's XML ends."""
        found = _CELL.match(self.xml, self.offsets[cell])
        assert found, "the parser has seen this element close"
        return found.end()

    def within(self, area: tuple[int, ...]) -> NDArray:
        """The cells in an area."""
        first, last = (bisect_left(self.rows, row) for row in area[::2])
        columns = self.columns[first:last]
        return first + np.flatnonzero((columns >= area[1]) & (columns < area[3]))

    def without_result(self, cell: int) -> tuple[int, int, bytes]:
        """The bounds of a cell's XML, and that XML with no stored value."""
        start, end = self.offsets[cell], self.end_of(cell)
        opening, _, rest = self.xml[start:end].partition(b">")
        return start, end, _RESULT_TYPE.sub(b"", opening) + b">" + _RESULT.sub(b"", rest)


def cell_ending(kind: int, text: str, prefix: str = "") -> str:
    """A cell's XML from its type on. Text is marked as such, so it never becomes a formula."""
    if kind != TEXT:
        return f't="{chr(kind)}"><{prefix}v>{text}</{prefix}v></{prefix}c>'
    text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(text, quote=False))
    return f't="inlineStr"><{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is></{prefix}c>'


def unescaped(text: str) -> str:
    """Text as it was before a sheet stored it."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def cell_name(row: int, column: int) -> str:
    """A cell as a spreadsheet calls it, from positions that count from 0.

    >>> cell_name(0, 0), cell_name(9, 27)
    ('A1', 'AB10')
    """
    return f"{column_name(column)}{row + 1}"


@cache
def column_name(column: int) -> str:
    """A column's letters."""
    return "" if column < 0 else column_name(column // 26 - 1) + chr(ord("A") + column % 26)


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(f"there is no column {letters[:9]!r}")
    return sum((ord(x) - ord("A") + 1) * 26**k for k, x in enumerate(reversed(letters))) - 1


def area_of(text: str) -> tuple[int, ...]:
    """The area of a range such as A1:B2."""
    corners = [(int(row) - 1, _column(letters)) for letters, row in _REFERENCE.findall(text)]
    return (*corners[0], corners[-1][0] + 1, corners[-1][1] + 1)
