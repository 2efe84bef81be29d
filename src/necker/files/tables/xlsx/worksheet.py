"""A worksheet's XML: what each cell stores, the bytes that it spans, and the XML of new cells."""

import re
from array import array
from bisect import bisect_left
from html import escape
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

MAX_CELLS = 10_000_000
MAX_ROWS = 1_048_576
# How a cell's value is stored: as an index of a shared string, a number, or true or false.
SHARED, NUMBER, BOOLEAN = b"snb"

_TYPES = {"s": SHARED, "n": NUMBER, "b": BOOLEAN}
# The format spells what XML cannot hold as _x0001_, and so also the _ that would begin such a code.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile("_x(?!0000|[dD][89a-fA-F])([0-9A-Fa-f]{4})_")
_RESULT_TYPE = re.compile(rb"""\s(?:t|vm)\s*=\s*["']\w*["']""")
_RESULT = re.compile(rb"<((?:\w+:)?(?:v|is))\b(?:[^>]*/>|.*</\1\s*>)", re.DOTALL)


class Formula(NamedTuple):
    """The `text` in a `cell`, with results in an `area`. A `group` shares the text of one cell."""

    cell: int
    area: tuple[int, ...]
    text: str
    group: str


class Worksheet:
    """Each cell's `rows`, `columns`, `styles`, `types`, `stored` text, and `starts` and `ends`.

    The type of inline text or an error is 0. The `merged` cells are areas: the first row, the first
    column, and the two that lie just beyond. Unless it is `whole`, the XML may stop anywhere.
    """

    def __init__(self, xml: bytes, whole: bool = True) -> None:
        if b"\0" in xml[:4]:
            raise ValueError("its XML is not UTF-8")
        self.xml = xml
        self.stored: list[str] = []
        self.formulas: list[Formula] = []
        self.merged: list[tuple[int, ...]] = []
        cells = self._parse(whole)
        self.rows, self.columns, self.styles, self.types, self.starts, self.ends = cells.T.copy()
        if self.rows.max(initial=0) >= MAX_ROWS:
            raise OverflowError
        self.places = self.rows.astype(np.int64) << 32 | self.columns
        if (np.diff(self.places, prepend=-1) <= 0).any() or (self.styles < 0).any():
            raise ValueError("its cells are out of order")

    def _parse(self, whole: bool) -> NDArray:
        """Six numbers for each cell. Expat is used directly, as it tells the offsets of tags."""
        parser, tree, cells, opened = expat.ParserCreate(), TreeBuilder(), array("i"), []
        row = column = 0

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal row, column
            opened.append(parser.CurrentByteIndex)
            if tree.start(name.rpartition(":")[2], attributes).tag == "row" and len(opened) == 3:
                row, column = int(attributes.get("r", row + 1)), 0

        def end(name: str) -> None:
            nonlocal column
            element, begin, stop = tree.end(name), opened.pop(), parser.CurrentByteIndex
            if len(opened) == 3 and element.tag == "c":
                place = element.get("r")
                column = coordinate_to_tuple(place)[1] if place else column + 1
                # Expat points past an empty tag, but at the start of an end tag.
                if len(element) or self.xml[stop - 2 : stop] != b"/>":
                    stop = self.xml.index(b">", stop) + 1
                kind = _TYPES.get(element.get("t", "n"), 0)
                cells.extend((row - 1, column - 1, int(element.get("s", 0)), kind, begin, stop))
                self._read_cell(element, (row - 1, column - 1, row, column))
            elif len(opened) == 2:
                if element.tag == "mergeCell":
                    self.merged.append(area_of(element.attrib["ref"]))
                element.clear()

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = tree.data
        parser.Parse(self.xml, whole)
        return np.array(cells).reshape(-1, 6)

    def _read_cell(self, cell: Element, area: tuple[int, ...]) -> None:
        stored = ""
        for part in cell:
            if part.tag in ("v", "is"):
                stored = text_of(part)
            elif part.tag == "f":
                if part.get("t") in ("array", "dataTable"):
                    area = area_of(part.attrib["ref"])
                formula = Formula(len(self.stored), area, part.text or "", part.get("si", ""))
                self.formulas.append(formula)
        self.stored.append(stored)
        if len(self.stored) > MAX_CELLS:
            raise OverflowError

    @property
    def prefix(self) -> str:
        """The namespace prefix of its elements, with the colon."""
        return re.split(r"c[\s/>]", self.xml[self.starts[0] + 1 : self.ends[0]].decode())[0]

    def within(self, area: tuple[int, ...]) -> NDArray:
        """The cells in an area."""
        first, last = (bisect_left(self.rows, row) for row in area[::2])
        columns = self.columns[first:last]
        return first + np.flatnonzero((columns >= area[1]) & (columns < area[3]))

    def without_result(self, cell: int) -> tuple[int, int, bytes]:
        """The bounds of a cell's XML, and that XML with no stored value."""
        start, end = self.starts[cell], self.ends[cell]
        opening, _, rest = self.xml[start:end].partition(b">")
        return start, end, _RESULT_TYPE.sub(b"", opening) + b">" + _RESULT.sub(b"", rest)


def text_of(element: Element) -> str:
    """A plain value, or the runs of a string without the guides to its pronunciation."""
    text = element.text or ""
    if len(element):
        parts = [x for run in element if not run.tag.endswith("rPh") for x in run.iter()]
        text = "".join([x.text or "" for x in parts if x.tag[-2:] in ("t", "}t")])
    return unescaped(text).strip()


def cell_ending(kind: int, text: str, prefix: str) -> str:
    """A cell's XML from its type on. Text is marked as such, so it never becomes a formula."""
    if kind in (NUMBER, BOOLEAN):
        return f't="{chr(kind)}"><{prefix}v>{text}</{prefix}v></{prefix}c>'
    text = escaped(escape(text, quote=False))
    return f't="inlineStr"><{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is></{prefix}c>'


def escaped(text: str) -> str:
    """Text with the format's codes for characters that XML cannot hold."""
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescaped(text: str) -> str:
    """Undo `escaped`."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def cell_name(row: int, column: int) -> str:
    """A cell as a spreadsheet calls it, from positions that count from 0.

    >>> cell_name(0, 0), cell_name(9, 27)
    ('A1', 'AB10')
    """
    return f"{get_column_letter(column + 1)}{row + 1}"


def area_of(text: str) -> tuple[int, ...]:
    """The area of a range such as A1:B2."""
    left, top, right, bottom = range_boundaries(text)
    return top - 1, left - 1, int(bottom), int(right)
