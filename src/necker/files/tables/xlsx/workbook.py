"""One sheet of an xlsx workbook as a grid. Writing changes the filled cells and what uses them."""

import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from necker.files.fields import Fields
from necker.files.source import FileError, Source
from necker.files.tables.grid import CellGrid, Fill, spliced
from necker.files.tables.xlsx import worksheet as sheets
from necker.files.tables.xlsx.dependents import Dependents
from necker.files.tables.xlsx.package import Package
from necker.files.tables.xlsx.worksheet import BOOLEAN, NUMBER, Worksheet, cell_ending, cell_name

_SAMPLED_BYTES = 1 << 16
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_DAMAGE = BadZipFile, zlib.error, EOFError, RuntimeError, ExpatError, SyntaxError, LookupError


class Workbook(CellGrid):
    """A formula counts as its stored result. Neither it nor a merged cell is ever filled."""

    def __init__(self, path: Path, title: str | None) -> None:
        self._source, self.notes = Source(path), []
        self._source.check_whole(self._source.size)
        with self._reading():
            archive = ZipFile(io.BytesIO(path.read_bytes()))
            self._check_size(sum(part.file_size for part in archive.infolist()))
            self._package = package = Package(archive)
            self._part = package.sheets[self._choose(title)]
            self._sheet = Worksheet(package.archive.read(self._part))
            self.totals = package.totals(self._part)
            self._lay_out()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except FileError:
            raise
        except OverflowError:
            raise self._too_large() from None
        except (*_DAMAGE, TypeError, ValueError) as error:
            cause = f"this is no xlsx workbook, or has a password, or is damaged: {error}"
            raise self._source.error(cause) from None

    def _check_size(self, unpacked: int) -> None:
        self._source.check_unpacked(unpacked)
        self._source.check_whole(unpacked)

    def _too_large(self, why: str = "save it as CSV") -> FileError:
        return self._source.error(f"the limit for a sheet is {sheets.MAX_CELLS:,} cells; {why}")

    def _choose(self, wanted: str | None) -> str:
        """The sheet that is named, or else the only one that shows a table."""
        titles = list(self._package.sheets)
        if wanted is None:
            chosen = [title for title in titles if title not in self._package.hidden]
            if len(chosen) > 1:
                widths = {title: self._content_level(title) for title in chosen}
                chosen = [title for title in chosen if widths[title] == max(widths.values())]
                self.notes.append(f"read the sheet {chosen[0]!r}; no other holds a table")
        else:
            chosen = [title for title in titles if title.casefold() == wanted.casefold()]
        if len(chosen) != 1:
            names = ", ".join(map(repr, titles))
            raise self._source.error(f"choose one of its sheets with --sheet: {names}")
        return chosen[0]

    def _content_level(self, title: str) -> int:
        """2 if a sheet may hold a table, 1 if just a list or notes, and else 0."""
        xml = self._package.archive.open(self._package.sheets[title]).read(_SAMPLED_BYTES)
        top = Worksheet(xml, whole=False)
        texts = self._package.show(top)
        counts = np.unique(top.rows[texts.ends > texts.starts], return_counts=True)[1]
        if len(xml) == _SAMPLED_BYTES or np.count_nonzero(counts > 1) > 1:
            return 2
        return int(len(counts) > 1)

    def _lay_out(self) -> None:
        sheet = self._sheet
        self._texts = texts = self._package.show(sheet)
        lengths = texts.ends - texts.starts
        self._check_size(int(lengths.sum()))  # cells may share one long text
        shown = np.flatnonzero(lengths)
        rows, columns = sheet.rows[shown], sheet.columns[shown]
        height, width = (int(each.max(initial=-1)) + 1 for each in (rows, columns))
        if height * width > sheets.MAX_CELLS:
            far = {cell_name(int(rows[k]), int(columns[k])): 0 for k in (-1, columns.argmax())}
            raise self._too_large(f"this one reaches {' and '.join(far)}")
        starts, ends = np.zeros((2, height, width), np.uint32)
        starts[rows, columns], ends[rows, columns] = texts.starts[shown], texts.ends[shown]
        self.counts = np.zeros(height, int)
        self.counts[rows] = width

        self._unfillable, room = np.zeros((height, width), bool), 2 * height * width
        for top, left, bottom, right in (*(each.area for each in sheet.formulas), *sheet.merged):
            area = self._unfillable[top:bottom, left:right]
            if (room := room - area.size) < 0:
                raise ValueError("its merged cells overlap")
            area[:] = True
        for top, left, bottom, right in sheet.merged:
            if right == left + 1 <= width and top < height:  # one value, shown beside each row
                for bounds in (starts, ends):
                    bounds[top:bottom, left] = bounds[top, left]
        self.cells = Fields(texts.data, starts, ends)

    def place(self, record: int) -> str:
        """A record's row."""
        return f"row {record + 1}"

    def check_output(self, path: Path) -> None:
        """Refuse a name that promises another format."""
        if path.suffix.lower() != (suffix := self._source.path.suffix.lower()):
            cause = f"a table keeps its format, so name an {suffix} file"
            raise ValueError(f"cannot write {path}: {cause}")

    def fillable(self, records: NDArray, column: int) -> NDArray[np.bool_]:
        """Which of these blank cells are neither formulas nor merged."""
        return ~self._unfillable[records, column]

    def stored_fractions(self, records: NDArray) -> set[int]:
        """The columns in which `records` hold a fraction that is stored as a number."""
        sheet, texts = self._sheet, self._texts
        fractions = (sheet.types == NUMBER) & (texts.ends > texts.starts)
        fractions &= np.isnan(texts.numbers("")) & np.isin(sheet.rows, records)
        return set(np.flatnonzero(np.bincount(sheet.columns[fractions])).tolist())

    def forget_results(self, records: NDArray, blanks: Callable[[int], NDArray]) -> int:
        """A formula takes a blank for 0, so its stored result would mislead the model."""
        if not self._sheet.formulas or not self._unfillable[records].any():
            return 0
        gaps = {k: records[blanks(k) & self.fillable(records, k)] for k in range(self.width)}
        cells = self._stale_results(gaps).get(self._part, np.zeros(0, int))
        rows, columns = self._sheet.rows[cells], self._sheet.columns[cells]
        inside = np.isin(rows, records) & (columns < self.width)
        places = rows[inside], columns[inside]
        shown = np.count_nonzero(self.cells.ends[places] > self.cells.starts[places])
        self.cells.ends[places] = self.cells.starts[places]
        # Formulas are often copied further down than there is data.
        self.counts[(self.cells.ends == self.cells.starts).all(axis=1)] = 0
        return int(shown)

    @cached_property
    def _dependents(self) -> Dependents:
        return Dependents(self._package, self._part, self._sheet)

    def _stale_results(self, changed: Mapping[int, NDArray]) -> dict[str, NDArray]:
        """By part, the formulas' cells that may use some records of each column."""
        columns = np.repeat(list(changed), [len(records) for records in changed.values()])
        with self._reading():
            if not len(columns) or not self._package.with_formulas:
                return {}
            return self._dependents.of(np.concatenate(list(changed.values())), columns)

    def write(self, path: Path, fills: Mapping[int, Fill]) -> None:
        """Formulas that may use a new cell lose their results: LibreOffice computes no others."""
        outdated = self._stale_results({column: fill.records for column, fill in fills.items()})
        self.outdated = sum(map(len, outdated.values()))
        changed = {}
        for part in {self._part, *outdated}:
            sheet = self._sheet if part == self._part else self._dependents.sheets[part]
            edits = list(self._new_cells(fills)) if part == self._part else []
            edits += map(sheet.without_result, outdated.get(part, ()))
            changed[part] = spliced(sheet.xml, edits)
        with self._reading():
            self._package.save(path, changed)

    def _new_cells(self, fills: Mapping[int, Fill]) -> Iterator[tuple[int, int, bytes]]:
        """A new cell is stored like those of its column, and has their usual style or its own."""
        sheet, prefix = self._sheet, self._sheet.prefix
        for column, (records, texts, known) in sorted(fills.items()):
            examples = self._find(known, column)
            examples = examples[examples >= 0]
            usual = int(np.bincount(sheet.styles[examples], minlength=1).argmax())
            shown = self._texts[examples].texts()
            kinds = dict(zip(shown, sheet.types[examples].tolist(), strict=True))
            numeric = NUMBER in kinds.values() or not kinds
            cells = self._find(records, column).tolist()
            for record, cell, text in zip(records.tolist(), cells, texts, strict=True):
                style = usual
                if cell >= 0:
                    start, end = sheet.starts[cell], sheet.ends[cell]
                    style = sheet.styles[cell] or usual
                elif ~cell < len(sheet.rows) and sheet.rows[~cell] == record:
                    start = end = sheet.starts[~cell]
                else:
                    start = end = sheet.ends[~cell - 1]
                number = numeric and _PLAIN.fullmatch(text) and not re.match("0[0-9]", text)
                kind = kinds.get(text, NUMBER if number else 0)
                if kind == BOOLEAN:
                    text = str(int(text == "True"))
                elif kind == NUMBER:
                    text = self._package.serials.get(text, text)
                opening = f'<{prefix}c r="{cell_name(record, column)}" s="{style}" '
                yield start, end, (opening + cell_ending(kind, text, prefix)).encode()

    def _find(self, records: NDArray, column: int) -> NDArray:
        """The sheet's cells at these places. For a missing one, ~k if it belongs before cell k."""
        wanted = records.astype(np.int64) << 32 | column
        found = np.searchsorted(self._sheet.places, wanted)
        return np.where(self._sheet.places.take(found, mode="clip") == wanted, found, ~found)
