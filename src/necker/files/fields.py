"""Text as rows of fields, without a Python object for each: bounds, numbers and repeats.

The kernels do the plain cases, and leave Python to judge a field only where they cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.files import scanning
from necker.model.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Fields:
    """An array of pieces of `data`, which is UTF-8 without a zero byte.

    A field's spaces and quotation marks lie within its bounds.
    """

    data: bytes
    starts: Indices
    ends: Indices

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The fields of all the parts, each of which has its own data."""
        shifts = np.cumsum([0, *(len(part.data) for part in parts[:-1])], dtype=np.uint32)
        moved = [(p.starts + by, p.ends + by) for p, by in zip(parts, shifts, strict=True)]
        data = b"".join(part.data for part in parts)
        return cls(data, *map(np.concatenate, zip(*moved, strict=True)))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Any) -> "Fields":
        return Fields(self.data, self.starts[chosen], self.ends[chosen])

    def texts(self) -> list[str]:
        """What each field says, in one flat list."""
        data, starts, ends = self._arrays()
        gathered = np.zeros(int((ends - starts).sum()) + len(starts), np.uint8)
        scanning.gather(data, starts, ends, gathered)
        joined = str(gathered.data, "utf-8")
        texts = list(map(str.strip, joined.split("\0")[:-1]))
        if '"' not in joined:
            return texts
        return [
            text[1:-1].replace('""', '"').strip() if text[:1] == '"' == text[-1] else text
            for text in texts
        ]

    def numbers(self, mark: str = ".") -> Floats:
        """The plain numbers, rounded as `float` would, and NaN for every other field.

        With no decimal `mark`, fractions are not plain. Nor are the whole numbers that may be
        codes, with a leading zero or over 15 digits, nor a very few that are hard to round.
        """
        values = np.empty(self.starts.shape)
        scanning.parse(
            *self._arrays(), ord(mark) if mark else -1, scanning.powers_of_ten(), values.reshape(-1)
        )
        return values

    def distinct(self) -> tuple[NDArray[np.int32], list[str]]:
        """For each field a code, and the different texts in order of first mention."""
        count = self.starts.size
        codes, firsts = np.empty(count, np.int32), np.empty(count, np.int32)
        data, starts, ends = self._arrays()
        found = scanning.find_repeats(
            data, starts, ends, np.zeros(2 << count.bit_length(), np.int32), codes, firsts
        )
        texts = Fields(self.data, starts, ends)[firsts[:found]].texts()
        if len(set(texts)) < len(texts):  # one text, with and without spaces or quotation marks
            places: dict[str, int] = {}
            codes = np.array([places.setdefault(t, len(places)) for t in texts], np.int32)[codes]
            texts = list(places)
        return codes.reshape(self.starts.shape), texts

    def _arrays(self) -> tuple[NDArray, Indices, Indices]:
        return np.frombuffer(self.data, np.uint8), self.starts.ravel(), self.ends.ravel()


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r begins on `lines[r]`, and has `counts[r]` of the `fields`, from `firsts[r]` on.

    `used` counts them only as far as the last that is not empty.
    """

    fields: Fields
    firsts: NDArray[np.int32]
    counts: NDArray[np.int32]
    used: NDArray[np.int32]
    lines: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, chosen: Any) -> "Rows":
        parts = self.firsts, self.counts, self.used, self.lines
        return Rows(self.fields, *(part[chosen] for part in parts))

    def row(self, r: int) -> Fields:
        """The used fields of one row."""
        return self.fields[self.firsts[r] : self.firsts[r] + self.used[r]]

    def text(self, r: int) -> str:
        """One row as it stands in the file."""
        row = self.row(r)
        return row.data[row.starts[0] : row.ends[-1]].decode().strip()

    def grid(self, width: int) -> Fields:
        """The first `width` fields of every row. Those that a row lacks are empty."""
        fields, size = self.fields, len(self) * width
        even = size and (self.counts == width).all()
        if even and self.firsts[-1] - self.firsts[0] == size - width:
            part = fields[self.firsts[0] : self.firsts[0] + size]
            return Fields(part.data, part.starts.reshape(-1, width), part.ends.reshape(-1, width))
        starts, ends = np.zeros((2, len(self), width), np.uint32)
        filled = np.flatnonzero(self.used > 0)
        present = np.arange(width) < self.counts[filled, None]
        part = fields[(self.firsts[filled, None] + np.arange(width, dtype=np.int32)) * present]
        starts[filled], ends[filled] = part.starts * present, part.ends * present
        return Fields(fields.data, starts, ends)

    def line_of(self, field: Any) -> Any:
        """The line of a field, by its position in `fields`."""
        return self.lines[np.searchsorted(self.firsts, field, side="right") - 1]


def in_quotes(text: str) -> str:
    """A field that says `text`, whatever it holds."""
    return '"' + text.replace('"', '""') + '"'


def split(
    data: bytes, separator: str | None, line: int = 1, skip: int = 0, records: bool = False
) -> tuple[Rows, int]:
    """The rows of `data` that hold something, and the line of a stray quotation mark or else 0.

    Fields are parted by the ASCII `separator`, or by white space. The first `skip` bytes are
    left out, and the first line has the number `line`. With `records`, as in a spreadsheet,
    empty rows count too, and a quoted field may run over several lines.
    """
    data = data if data.endswith((b"\n", b"\r")) else data + b"\n"
    text, kinds = np.frombuffer(data, np.uint8), scanning.byte_kinds(separator)
    most_rows = np.count_nonzero(text == scanning.LF) + (
        scanning.CR in data and np.count_nonzero(text == scanning.CR)
    )
    between = np.count_nonzero(text == ord(separator) if separator else text <= scanning.SPACE)
    starts, ends = np.empty((2, most_rows + between), np.uint32)
    rows = np.empty((4, most_rows), np.int32)
    stop = scanning.SEPARATOR if separator else scanning.BLANK
    count, fields, fault = scanning.split(
        text, kinds, stop, records, skip, line, starts, ends, rows
    )
    return Rows(Fields(data, starts[:fields], ends[:fields]), *rows[:, :count]), fault
