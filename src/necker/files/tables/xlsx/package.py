"""An xlsx file as a zip of XML parts: its sheets, shared strings, date styles and names."""

import datetime
import posixpath
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from necker.atomic import replacing
from necker.files.fields import Fields, in_quotes
from necker.files.tables.xlsx.worksheet import (
    BOOLEAN,
    SHARED,
    Worksheet,
    area_of,
    text_of,
    unescaped,
)

# The formats that East Asian versions of Excel build in for dates, which openpyxl does not list.
_ASIAN_DATES = (*range(27, 37), *range(50, 59))
_MOST_FIGURES = 15
_FORMULA = re.compile(rb"[<:]f[\s>/]")
_CALCULATION = re.compile(rb"<((?:\w+:)?)calcPr\b[^>]*>")
# The schema puts the settings for calculation after these.
_EARLIER = re.compile(rb"</((?:\w+:)?)(?:sheets|functionGroups|externalReferences|definedNames)>")


class Package:
    """`sheets` has the part of each worksheet by its title, and `hidden` some of the titles.

    `serials` remembers the number behind each date that has been shown.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.serials: dict[str, str] = {}
        self._main = dict(self._related("").values())["officeDocument"]
        book, related = self._tree(self._main), self._related(self._main)
        self.sheets, self.hidden = {}, set()
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            [(kind, part)] = [related[x] for key, x in sheet.items() if key.endswith("}id")]
            if kind == "worksheet":
                self.sheets[sheet.attrib["name"]] = part
            if sheet.get("state", "visible") != "visible":
                self.hidden.add(sheet.attrib["name"])
        old = any(x.get("date1904") in ("1", "true") for x in book.iterfind("{*}workbookPr"))
        self._epoch = MAC_EPOCH if old else WINDOWS_EPOCH
        shared = dict(related.values())
        self._strings = []
        if "sharedStrings" in shared:
            for _, item in ElementTree.iterparse(archive.open(shared["sharedStrings"])):
                if item.tag.endswith("}si"):
                    self._strings.append(text_of(item))
                    item.clear()
        self._dated = self._date_styles(shared["styles"]) if "styles" in shared else set()

    def _tree(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read(part))

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the name of each part that `part` refers to."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def _date_styles(self, part: str) -> set[int]:
        styles = self._tree(part)
        formats = dict.fromkeys(_ASIAN_DATES, "yyyy") | BUILTIN_FORMATS
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            formats[int(own.attrib["numFmtId"])] = own.get("formatCode", "")
        used = [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")]
        dated = {number for number in set(used) if is_date_format(formats.get(number))}
        return {k for k, number in enumerate(used) if number in dated}

    def show(self, sheet: Worksheet) -> Fields:
        """Each cell's value as text, with a date in ISO form. Equal texts are held once."""
        texts = map(self._show_cell, sheet.stored, sheet.types.tolist(), sheet.styles.tolist())
        distinct: dict[str, int] = {}
        codes = np.array([distinct.setdefault(text, len(distinct)) for text in texts], int)
        raw = [(in_quotes(text) if '"' in text else text).encode() for text in distinct]
        bounds = np.cumsum([0, *map(len, raw)], dtype=np.uint32)
        return Fields(b"".join(raw), bounds[codes], bounds[codes + 1])

    def _show_cell(self, stored: str, kind: int, style: int) -> str:
        if not (stored and kind):
            return stored
        if kind == SHARED:
            return self._strings[int(stored)]
        if kind == BOOLEAN:
            return str(stored in ("1", "true"))
        return self._show_date(stored) if style in self._dated else _shortest(stored)

    def _show_date(self, stored: str) -> str:
        try:
            moment = from_excel(float(stored), self._epoch)
        except (OverflowError, ValueError):
            moment = datetime.datetime.max
        text = str(moment).removesuffix(" 00:00:00")
        self.serials[text] = stored
        return text

    @cached_property
    def with_formulas(self) -> list[str]:
        """The parts of the sheets that have any."""
        return [part for part in self.sheets.values() if _FORMULA.search(self.archive.read(part))]

    def names(self) -> dict[tuple[int | None, str], str]:
        """The formula of each defined name, by the number of its sheet, if any, and the name."""
        book, numbers = self._tree(self._main), {title: k for k, title in enumerate(self.sheets)}
        tabs = enumerate(book.iterfind("{*}sheets/{*}sheet"))  # which counts charts too
        scopes = {"": None} | {str(k): numbers.get(tab.attrib["name"], -1) for k, tab in tabs}
        return {
            (scopes.get(name.get("localSheetId", "")), name.attrib["name"].casefold()): name.text
            for name in book.iterfind("{*}definedNames/{*}definedName")
            if name.text
        }

    def tables(self) -> dict[str, tuple[int, tuple[int, ...], dict[str, int]]]:
        """The sheet's number, the area and the columns of each range formatted as a table."""
        found = {}
        for number, sheet in enumerate(self.sheets.values()):
            for table in self._tables_on(sheet):
                listed = enumerate(table.iterfind("{*}tableColumns/{*}tableColumn"))
                columns = {unescaped(x.attrib["name"]).casefold(): k for k, x in listed}
                name = table.attrib["displayName"].casefold()
                found[name] = number, area_of(table.attrib["ref"]), columns
        return found

    def totals(self, sheet: str) -> list[int]:
        """The rows, counted from 0, that a sheet's tables declare to hold their totals."""
        rows: list[int] = []
        for table in self._tables_on(sheet):
            end = area_of(table.attrib["ref"])[2]
            rows += range(end)[end - int(table.get("totalsRowCount", 0)) :]
        return rows

    def _tables_on(self, sheet: str) -> list[ElementTree.Element]:
        with suppress(KeyError):  # most sheets refer to no other part
            related = self._related(sheet).values()
            return [self._tree(part) for kind, part in related if kind == "table"]
        return []

    def save(self, path: Path, changed: Mapping[str, bytes]) -> None:
        """Write a copy. If it has formulas, it asks a spreadsheet to compute them all."""
        if self.with_formulas:
            changed = {**changed, self._main: _recalculating(self.archive.read(self._main))}
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as copy:
            for part in self.archive.infolist():
                content = changed.get(part.filename) or self.archive.read(part)
                entry = zipfile.ZipInfo(part.filename)
                copy.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)


def _shortest(number: str) -> str:
    """Excel stores 1.1 as 1.1000000000000001, and 0.02 as 2E-2. A long code must stay whole."""
    noisy = len(number) > _MOST_FIGURES and "." in number and ("0000" in number or "9999" in number)
    if noisy or "-" in number[1:]:
        number = repr(float(number))
    return np.format_float_positional(float(number)) if "e-" in number else number


def _recalculating(book: bytes) -> bytes:
    if found := _CALCULATION.search(book):
        tag = re.sub(rb"""\sfullCalcOnLoad\s*=\s*["']\w*["']""", b"", found[0])
        tag = tag.replace(b"calcPr", b'calcPr fullCalcOnLoad="1"', 1)
        return book[: found.start()] + tag + book[found.end() :]
    *_, last = _EARLIER.finditer(book)
    return book[: last.end()] + b'<%scalcPr fullCalcOnLoad="1"/>' % last[1] + book[last.end() :]
