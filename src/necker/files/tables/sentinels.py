"""Sentinel values: numbers such as -999 that stand for a blank, told by where they lie."""

import re
from itertools import product

import numpy as np
from numpy.typing import NDArray

# A survey may have a code each for "refused", "does not know" and "was not asked".
_MOST_AT_AN_END = 3
# The digits that people choose for a code, as in 9, 98, -999.9 and 777.
_CHOSEN = re.compile(r"9+[6-9]?|88+|77+")
# Distances from the other numbers, in multiples of their range. `benchmarks/sentinels.py` counts
# the false alarms and the misses that follow from them.
_NEAR, _APART, _FAR, _REMOTE = 0.25, 1.0, 2.0, 5.0
_MANY_VALUES = 10


def find_sentinels(numbers: NDArray) -> list[float]:
    """The lowest and highest values of a column that lie outside the rest, as codes do.

    Zero is never one, since many a column has a heap of true zeros.

    >>> find_sentinels(np.array([1, 2, 3, 4, 5, 98, 99] * 10))
    [98.0, 99.0]
    """
    values, counts = np.unique(numbers[np.isfinite(numbers)].astype(float), return_counts=True)
    ends = product(range(_MOST_AT_AN_END + 1), repeat=2)
    for low, high in sorted(ends, key=sum, reverse=True):
        stop = len(values) - high
        if stop - low < 2:
            continue
        outer = [*range(low), *range(stop, len(values))]
        rest = values[low:stop], counts[low:stop]
        if all(_is_sentinel(values[k], counts[k], *rest) for k in outer):
            return values[outer].tolist()
    return []


def _digits(number: float) -> str:
    return f"{abs(number):.15g}".replace(".", "")


def _is_sentinel(value: float, count: int, rest: NDArray, counts: NDArray) -> bool:
    """Whether `count` cells of `value` are out of place beside `rest`, which has these `counts`."""
    if value == 0 or counts.sum() < _MANY_VALUES:
        return False
    # A few values, such as two years, tell little of a range; theirs is taken from 1.
    span = rest[-1] - (rest[0] if len(rest) >= _MANY_VALUES else min(rest[0], 1))
    distance = max(rest[0] - value, value - rest[-1]) / span
    digits = _digits(value)
    chosen = bool(_CHOSEN.fullmatch(digits))
    # Nines tell nothing where most numbers end in one, as prices do. Nor does a fraction beside a
    # short list: a scale, whose range is known, has whole steps and whole codes.
    if chosen and value > 0 and distance < _REMOTE:
        priced = np.mean([_digits(x).endswith("9") for x in rest[-_MANY_VALUES * 2 :]]) > 0.5
        chosen = not priced and (value.is_integer() or len(rest) >= _MANY_VALUES)
    if chosen and len(digits) > 1 and distance >= (_APART if count > 1 else _REMOTE):
        return True
    if count < 2:
        return False
    if value < 0 <= rest[0] and value.is_integer():
        # The one negative number of a column, unless it may be the next step of a short scale.
        return bool(value < -2 * np.diff(rest).min() - 1 or len(rest) >= _MANY_VALUES)
    edge = counts[:3] if value < rest[0] else counts[-3:]
    if len(rest) == span + 1 <= _MANY_VALUES + 1 and distance >= _APART:
        # A scale ends at a step that is well used, where a count thins out.
        return bool((chosen or distance >= _REMOTE) and value.is_integer() and edge.min() >= 3)
    if len(rest) < _MANY_VALUES:
        return False
    if chosen and len(digits) > 1:
        return bool(distance >= _NEAR and count > 2)
    # A tail thins out too, and a group's constant repeats no more than its neighbours do.
    return bool(distance >= _FAR and count > 2 * edge.min())
