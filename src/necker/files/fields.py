"""Text as rows of fields, without a Python object for each: bounds, numbers and repeats.

The kernels do the plain cases, and leave Python to judge a field only where they cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.compiling import lean_kernel
from necker.model.graph import Floats, Indices

_LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\n\r "+-0e'
_ORDINARY, _BLANK, _SEPARATOR, _LINE_END = range(4)
_MOST_EXPONENT, _MOST_POWER = 80, 100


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
        _gather(data, starts, ends, gathered)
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
        _parse(*self._arrays(), ord(mark) if mark else -1, _powers_of_ten(), values.reshape(-1))
        return values

    def distinct(self) -> tuple[NDArray[np.int32], list[str]]:
        """For each field a code, and the different texts in order of first mention."""
        count = self.starts.size
        codes, firsts = np.empty(count, np.int32), np.empty(count, np.int32)
        data, starts, ends = self._arrays()
        found = _find_repeats(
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
    text, kinds = np.frombuffer(data, np.uint8), _kinds(separator)
    most_rows = np.count_nonzero(text == _LF) + (_CR in data and np.count_nonzero(text == _CR))
    between = np.count_nonzero(text == ord(separator) if separator else text <= _SPACE)
    starts, ends = np.empty((2, most_rows + between), np.uint32)
    rows = np.empty((4, most_rows), np.int32)
    stop = _SEPARATOR if separator else _BLANK
    count, fields, fault = _split(text, kinds, stop, records, skip, line, starts, ends, rows)
    return Rows(Fields(data, starts[:fields], ends[:fields]), *rows[:, :count]), fault


@cache
def _kinds(separator: str | None) -> NDArray[np.uint8]:
    kinds = np.full(256, _ORDINARY, np.uint8)
    kinds[list(b" \t\v\f")], kinds[[_LF, _CR]] = _BLANK, _LINE_END
    if separator:
        kinds[ord(separator)] = _SEPARATOR
    return kinds


@cache
def _powers_of_ten() -> Floats:
    """Each power as the sum of two floats. Negative ones stand last, where Python looks."""
    powers = [Fraction(10) ** k for k in (*range(_MOST_POWER + 1), *range(-_MOST_POWER, 0))]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


@lean_kernel
def _split(
    data: NDArray,
    kinds: NDArray,
    stop: int,
    records: bool,
    at: int,
    line: int,
    starts: Indices,
    ends: Indices,
    rows: NDArray,
) -> tuple[int, int, int]:
    """A field ends at a byte of the kind `stop` or above. The data ends with a line's end."""
    row = field = 0
    while at < len(data):
        first, used, top = field, 0, line
        while True:
            start = at
            while kinds[data[np.uint64(at)]] == _BLANK:
                at += 1
            if stop == _BLANK:
                start = at
                if kinds[data[np.uint64(at)]] == _LINE_END:
                    break
            if data[np.uint64(at)] == _QUOTE:
                at += 1
                while at + 1 < len(data) and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                    line += data[at] == _LF or (data[at] == _CR and data[at + 1] != _LF)
                    used = field + 1 - first if data[at] > _SPACE else used
                    at += 1 + (data[at] == _QUOTE)
                at += 1
                while at < len(data) and stop != _BLANK and kinds[data[at]] == _BLANK:
                    at += 1
                if at >= len(data) or kinds[data[at]] < stop or (line > top and not records):
                    return row, first, top
            elif kinds[data[np.uint64(at)]] < stop:
                used = field + 1 - first
                while kinds[data[np.uint64(at)]] < stop:
                    at += 1
            starts[np.uint64(field)], ends[np.uint64(field)] = start, at
            field += 1
            if kinds[data[np.uint64(at)]] == _LINE_END:
                break
            at += 1
        at += 1 + (data[at] == _CR and at + 1 < len(data) and data[at + 1] == _LF)
        rows[0, row], rows[1, row], rows[2, row], rows[3, row] = first, field - first, used, top
        row, field = (row + 1, field) if used or records else (row, first)
        line += 1
    return row, field, 0


@lean_kernel
def _parse(
    data: NDArray, starts: Indices, ends: Indices, mark: int, powers: Floats, values: Floats
) -> None:
    for k in range(len(values)):
        values[k] = np.nan
        at, end = np.int64(starts[k]), np.int64(ends[k])
        while at < end and data[np.uint64(at)] == _SPACE:
            at += 1
        while at < end and data[np.uint64(end - 1)] == _SPACE:
            end -= 1
        if end - at > 2 and data[np.uint64(at)] == _QUOTE and data[end - 1] == _QUOTE:
            at, end = at + 1, end - 1
        if at == end:
            continue
        lead = data[np.uint64(at)]
        at += (lead == _MINUS) | (lead == _PLUS)
        begin, point, whole, overflows = at, -1, np.uint64(0), False
        while at < end:
            digit = np.uint64(np.int64(data[np.uint64(at)]) - _ZERO)
            if digit < np.uint64(10):
                overflows |= bool(whole >= np.uint64(10**18))
                whole = whole * np.uint64(10) + digit
            elif point < 0 and data[np.uint64(at)] == mark:
                point = at
            else:
                break
            at += 1
        digits, power = at - begin - (point >= 0), point + 1 - at if point >= 0 else 0
        if overflows or not digits:
            continue
        if at < end:
            if data[at] | 32 != _E or at + 1 == end:
                continue
            sign, exponent = data[at + 1], 0
            begin = at = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
            while at < end and at < begin + 3 and _ZERO <= data[at] < _ZERO + 10:
                exponent = 10 * exponent + (data[at] & 15)
                at += 1
            if at < end or at == begin or exponent > _MOST_EXPONENT:
                continue
            power += -exponent if sign == _MINUS else exponent
        elif point < 0 and (digits > 15 or (digits > 1 and data[np.uint64(begin)] == _ZERO)):
            continue
        value = np.float64(whole)
        if whole < np.uint64(2**53) and -22 <= power <= 0:  # both are exact: one rounding
            value /= powers[-power, 0]
        elif power >= -_MOST_POWER:
            # Multiply in twice the precision, halving each factor's digits as Dekker does.
            ten, rest = powers[power, 0], np.float64(np.int64(whole - np.uint64(value)))
            a, b = value * (2.0**27 + 1), ten * (2.0**27 + 1)
            a, b, product = a - (a - value), b - (b - ten), value * ten
            error = a * b - product + a * (ten - b) + (value - a) * b + (value - a) * (ten - b)
            error += value * powers[power, 1] + rest * ten
            value = product + (error + product * 2.0**-95)
            if value != product + (error - product * 2.0**-95):
                continue
        else:
            continue
        values[k] = -value if lead == _MINUS else value


@lean_kernel
def _gather(data: NDArray, starts: Indices, ends: Indices, gathered: NDArray) -> None:
    """Copy each field, and leave a byte free behind it."""
    to = 0
    for k in range(len(starts)):
        for at in range(np.int64(starts[k]), np.int64(ends[k])):
            gathered[to] = data[at]
            to += 1
        to += 1


@lean_kernel
def _find_repeats(
    data: NDArray, starts: Indices, ends: Indices, slots: NDArray, codes: NDArray, firsts: NDArray
) -> int:
    """`slots` is a hash table, at most half full, of codes counted from 1."""
    found = 0
    for k in range(len(codes)):
        start, size = np.int64(starts[k]), np.int64(ends[k]) - np.int64(starts[k])
        mixed = np.uint64(size)
        for at in range(start, start + size):
            mixed = (mixed ^ np.uint64(data[np.uint64(at)])) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(mixed >> np.uint64(32)) & (len(slots) - 1)
        while slots[slot]:
            first = firsts[slots[slot] - 1]
            other, same = np.int64(starts[first]), 0
            if np.int64(ends[first]) - other == size:
                while same < size and data[other + same] == data[start + same]:
                    same += 1
                if same == size:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            firsts[found] = k
            found += 1
            slots[slot] = found
        codes[k] = slots[slot] - 1
    return found
