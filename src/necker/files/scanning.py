"""The kernels behind `fields`: they find fields, plain numbers and repeats in bytes."""

from fractions import Fraction
from functools import cache

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Indices
from necker.runtime.jit import lean_kernel

LF, CR, SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\n\r "+-0e'
_ORDINARY, BLANK, SEPARATOR, _LINE_END = range(4)
_MOST_EXPONENT, _MOST_POWER = 80, 100


@cache
def byte_kinds(separator: str | None) -> NDArray[np.uint8]:
    """What each byte is to `split`."""
    kinds = np.full(256, _ORDINARY, np.uint8)
    kinds[list(b" \t\v\f")], kinds[[LF, CR]] = BLANK, _LINE_END
    if separator:
        kinds[ord(separator)] = SEPARATOR
    return kinds


@cache
def powers_of_ten() -> Floats:
    """Each power as the sum of two floats. Negative ones stand last, where Python looks."""
    powers = [Fraction(10) ** k for k in (*range(_MOST_POWER + 1), *range(-_MOST_POWER, 0))]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


@lean_kernel
def split(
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
            while kinds[data[np.uint64(at)]] == BLANK:
                at += 1
            if stop == BLANK:
                start = at
                if kinds[data[np.uint64(at)]] == _LINE_END:
                    break
            if data[np.uint64(at)] == _QUOTE:
                at += 1
                while at + 1 < len(data) and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                    line += data[at] == LF or (data[at] == CR and data[at + 1] != LF)
                    used = field + 1 - first if data[at] > SPACE else used
                    at += 1 + (data[at] == _QUOTE)
                at += 1
                while at < len(data) and stop != BLANK and kinds[data[at]] == BLANK:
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
        at += 1 + (data[at] == CR and at + 1 < len(data) and data[at + 1] == LF)
        rows[0, row], rows[1, row], rows[2, row], rows[3, row] = first, field - first, used, top
        row, field = (row + 1, field) if used or records else (row, first)
        line += 1
    return row, field, 0


@lean_kernel
def parse(
    data: NDArray, starts: Indices, ends: Indices, mark: int, powers: Floats, values: Floats
) -> None:
    """The work of `Fields.numbers`. `mark` is the byte of the decimal mark."""
    for k in range(len(values)):
        values[k] = np.nan
        at, end = np.int64(starts[k]), np.int64(ends[k])
        while at < end and data[np.uint64(at)] == SPACE:
            at += 1
        while at < end and data[np.uint64(end - 1)] == SPACE:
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
def gather(data: NDArray, starts: Indices, ends: Indices, gathered: NDArray) -> None:
    """Copy each field, and leave a byte free behind it."""
    to = 0
    for k in range(len(starts)):
        for at in range(np.int64(starts[k]), np.int64(ends[k])):
            gathered[to] = data[at]
            to += 1
        to += 1


@lean_kernel
def find_repeats(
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
