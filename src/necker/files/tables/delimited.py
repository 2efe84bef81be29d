"""CSV and its kin as a grid of text. Writing keeps every byte that is not a filled cell."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from necker.atomic import replacing
from necker.files.source import Source

TEXT = np.dtypes.StringDType()
MAX_CELLS = 200_000_000
# Where two fit equally, the earlier wins: a comma may be a decimal mark, and the others may not.
_SEPARATORS = "\t;|,"
_SAMPLED_RECORDS, _CHUNK = 200, 8192

# By column: some records, and the text for each.
Fills = Mapping[int, tuple[NDArray, Sequence[str]]]


class Delimited:
    """`cells` has a row for each record. Record r has `counts[r]` fields and is at `place(r)`."""

    def __init__(self, path: Path, separator: str | None) -> None:
        self.source = Source(path)
        raw = self.source.whole()
        self._encoding = "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            self._lines = io.TextIOWrapper(io.BytesIO(raw), "utf-8-sig", newline="").readlines()
        except UnicodeDecodeError:
            raise self.source.error("this is not UTF-8 text; save the file as UTF-8") from None
        if b"\0" in raw:
            raise self.source.error("a zero byte: the file is damaged, or is not UTF-8 text")
        del raw
        self.separator, width = max(
            (self._fit(each) for each in separator or _SEPARATORS), key=lambda fit: fit[2]
        )[:2]
        if len(self._lines) * width > MAX_CELLS:
            raise self.source.error(f"the limit for a table is {MAX_CELLS:,} cells")
        self.separator = self.separator if width > 1 else separator or ","
        self._ends = [0]
        counts: list[int] = []
        self.cells, records = np.zeros((len(self._lines), width), TEXT), self._records()
        while chunk := list(islice(records, _CHUNK)):
            even = [row if len(row) == width else (row + [""] * width)[:width] for row in chunk]
            self.cells[len(counts) : len(counts) + len(chunk)] = even
            counts += [len(row) if "".join(row).strip() else 0 for row in chunk]
        self.cells, self.counts = self.cells[: len(counts)], np.array(counts, int)
        self.dates: set[int] = set()

    def _fit(self, separator: str) -> tuple[str, int, float]:
        """The usual number of fields under a separator, and how well the records agree on it."""
        reader = csv.reader(self._lines, delimiter=separator, skipinitialspace=True)
        try:
            counts = [len(row) for row in islice(filter(None, reader), _SAMPLED_RECORDS)]
        except csv.Error:
            counts = []
        usual = Counter(count for count in counts if count > 1).most_common(1)
        width, agreeing = usual[0] if usual else (1, 0)
        # A fit from the very top outweighs a few ragged rows, which must be named.
        return separator, width, agreeing * (1.25 if counts[:2] == [width, width] else 1)

    def _records(self) -> Iterator[list[str]]:
        reader = csv.reader(
            self._lines, delimiter=self.separator, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                self._ends.append(reader.line_num)
                yield row
        except csv.Error as error:
            cause = f"a quotation mark is out of place, or a cell is too long ({error})"
            raise self.source.error(cause, self._ends[-1] + 1) from None

    def place(self, record: int) -> str:
        """Where a record is, for a message."""
        return f"line {self._ends[record] + 1}"

    def check_output(self, path: Path) -> None:
        """Refuse a name that promises another format."""
        suffix = path.suffix.lower()
        other = suffix in (
            ".xlsx",
            ".xls",
            ".ods",
            ".gz",
            ".xz",
            ".bz2",
            ".zip",
            ".json",
            ".parquet",
        )
        if other or (suffix == ".tsv" and self.separator != "\t" and self.cells.shape[1] > 1):
            raise ValueError(f"cannot write {path}: a table keeps its format, so name a .csv file")

    def write(self, path: Path, fills: Fills, examples: Mapping[int, int]) -> None:
        """Write the file with `fills`, each spaced and quoted like its column's example record."""
        new = np.zeros((len(self.cells), len(fills)), TEXT)
        for k, (column, (records, texts)) in enumerate(fills.items()):
            example = self._fields(examples[column])[0][column] if column in examples else ""
            space = example[: len(example) - len(example.lstrip(" "))]
            always = example.lstrip(" ").startswith('"')
            special = re.compile(f'["\r\n{re.escape(self.separator)}]').search
            new[records, k] = [
                space + ('"' + text.replace('"', '""') + '"' if always or special(text) else text)
                for text in texts
            ]
        with replacing(path) as draft, draft.open("w", encoding=self._encoding, newline="") as out:
            for record, changed in enumerate((new != "").any(axis=1).tolist()):
                if not changed:
                    out.writelines(self._lines[self._ends[record] : self._ends[record + 1]])
                    continue
                fields, ending = self._fields(record)
                for column, text in zip(fills, new[record].tolist(), strict=True):
                    fields[column] = text or fields[column]
                out.write(self.separator.join(fields) + ending)

    def _fields(self, record: int) -> tuple[list[str], str]:
        """A record's fields as they stand in the file, and its line ending."""
        raw = "".join(self._lines[self._ends[record] : self._ends[record + 1]])
        body = raw.rstrip("\r\n")
        fields = body.split(self.separator)
        if len(fields) > self.cells.shape[1]:  # some separators lie inside quotation marks
            pieces, cells = iter(fields), self.cells[record].tolist()
            fields = [
                self.separator.join(islice(pieces, 1 + cell.count(self.separator)))
                for cell in cells
            ]
        return fields, raw[len(body) :]
