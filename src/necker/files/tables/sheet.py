"""A worksheet's XML: what each cell shows and where it stands, and the XML of new cells."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, cached_property
from html import escape
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from necker.files.fields import Fields
from necker.files.tables import tags

MAX_CELLS = 10_000_000
MAX_ROWS = 1_048_576
# How a cell's value is stored: text, a number, or true or false.
TEXT, NUMBER, TRUTH = b"snb"

_PARSED_AT_ONCE = 1000
_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?([0-9]{1,7})")
# The format spells what XML cannot hold as _x0001_, and so also the _ that would begin such a code.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile("_x(?!0000|[dD][89a-fA-F])([0-9A-Fa-f]{4})_")
_RESULT_TYPE = re.compile(rb"""\s(?:t|vm)\s*=\s*["']\w*["']""")


class Formula(NamedTuple):
    """The `text` in a `cell`, with results in an `area`. A `group` shares the text of one cell."""

    cell: int
    area: tuple[int, ...]
    text: str
    group: str


class Sheet:
    """Each cell's `rows`, `columns`, `styles` and `types`, and where it `starts` and `ends`.

    `values` are the cells' elements for a value, and `contents` what is in these. The `merged`
    cells are areas: the first row, the first column, and the two that lie just beyond.
    """

    def __init__(self, xml: bytes, whole: bool = True) -> None:
        self.xml, data = xml, np.frombuffer(xml, np.uint8)
        room = min(int(np.count_nonzero(data == ord("<"))), MAX_CELLS) + 1
        cells, others = np.empty((room, tags.FACTS), np.int32), np.empty((room, 3), np.int32)
        count, extra, closed = tags.locate(data, cells, others)
        cells, self._others = cells[:count], others[:extra]
        self.rows, self.columns, self.styles, self.types = cells[:, :4].T.copy()
        self.starts, self.ends = cells[:, 4:6].T
        self.values, self.contents = (Fields(xml, *cells.view("u4").T[k : k + 2]) for k in (6, 8))
        if room in (count, extra) or self.rows.max(initial=0) >= MAX_ROWS:
            raise OverflowError
        self.places = self.rows.astype(np.int64) << 32 | self.columns
        if (np.diff(self.places, prepend=-1) <= 0).any() or (self.columns >= MAX_ROWS).any():
            raise ValueError("its cells are out of order")
        if whole and not closed:
            raise ValueError("an element of its XML is not closed")

    @cached_property
    def prefix(self) -> str:
        """What stands before the name of each element."""
        return re.split(r"c[\s/>]", self.xml[self.starts[0] + 1 : self.ends[0]].decode())[0]

    @cached_property
    def merged(self) -> list[tuple[int, ...]]:
        """The areas of merged cells."""
        return [area_of(x.attrib["ref"]) for x in self._parsed(self._others[:, 0] < 0)]

    @cached_property
    def formulas(self) -> list[Formula]:
        """All of them, in order."""
        chosen, found = self._others[:, 0] >= 0, []
        cells = self._others[chosen, 0]
        places = cells.tolist(), self.rows[cells].tolist(), self.columns[cells].tolist()
        for element, cell, row, column in zip(self._parsed(chosen), *places, strict=True):
            area: tuple[int, ...] = row, column, row + 1, column + 1
            if element.get("t") in ("array", "dataTable"):
                area = area_of(element.attrib["ref"])
            found.append(Formula(cell, area, element.text or "", element.get("si", "")))
        return found

    def _parsed(self, chosen: NDArray) -> Iterator[Element]:
        return elements([self.xml[a:b].decode() for _, a, b in self._others[chosen].tolist()])

    def within(self, area: tuple[int, ...]) -> NDArray:
        """The cells in an area."""
        first, last = (bisect_left(self.rows, row) for row in area[::2])
        columns = self.columns[first:last]
        return first + np.flatnonzero((columns >= area[1]) & (columns < area[3]))

    def without_result(self, cell: int) -> tuple[int, int, bytes]:
        """The bounds of a cell's XML, and that XML with no stored value."""
        start, end = self.starts[cell], self.ends[cell]
        cut = self.values.starts[cell] or end, self.values.ends[cell] or end
        opening, _, rest = (self.xml[start : cut[0]] + self.xml[cut[1] : end]).partition(b">")
        return start, end, _RESULT_TYPE.sub(b"", opening) + b">" + rest


def elements(pieces: list[str]) -> Iterator[Element]:
    """Elements cut from a document, and so from the namespaces that their prefixes stand for."""
    for start in range(0, len(pieces), _PARSED_AT_ONCE):
        parser, tree = expat.ParserCreate(), TreeBuilder()
        parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
        parser.CharacterDataHandler = tree.data
        parser.Parse(f"<all>{''.join(pieces[start : start + _PARSED_AT_ONCE])}</all>", True)
        yield from tree.close()


def text_of(element: Element) -> str:
    """A plain value, or the runs of a string without the guides to its pronunciation."""
    if not len(element):
        return unescaped(element.text or "")
    parts = [x for run in element if not run.tag.endswith("rPh") for x in run.iter()]
    return unescaped("".join([x.text or "" for x in parts if x.tag[-2:] in ("t", ":t", "}t")]))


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


def _column(letters: str) -> int:
    return sum((ord(x) - ord("A") + 1) * 26**k for k, x in enumerate(reversed(letters))) - 1


def area_of(text: str) -> tuple[int, ...]:
    """The area of a range such as A1:B2."""
    corners = [(int(row) - 1, _column(letters)) for letters, row in _REFERENCE.findall(text)]
    return (*corners[0], corners[-1][0] + 1, corners[-1][1] + 1)
