"""Arithmetic on one block of a bucket: a row of `block` numbers for each value of its variable."""

from functools import partial
from math import factorial, log

import numpy as np

from necker.model.arrays import Floats
from necker.runtime.jit import inlined, lean_inlined

# Smaller probabilities count as zero, so that no product is denormal, which would be slow.
NEGLIGIBLE = 1e-150
LOG_NEGLIGIBLE = log(NEGLIGIBLE)
# Sums of energies that differ by a few roundings are tied.
TIE = 2.0**-49

_EXP_SERIES = tuple(1 / factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))
_LN2 = log(2)
_LN2_HIGH = 0.693145751953125  # has few bits, so that its multiples are exact
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2.0**52

# An unsigned index skips the test for a negative one, which would stop vectorisation.
u64 = np.uint64
# A product and a sum in one instruction halve the time of a series.
_fused = partial(inlined, _nrt=False, fastmath={"contract"})


@_fused
def _exp(x: float) -> float:
    """exp(x) for x <= 0, and 0 for NaN. Unlike the library's, it lets a loop be vectorised."""
    shifted = x * (1 / _LN2) + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return total * power if x > LOG_NEGLIGIBLE else 0.0


@_fused
def _log1p(x: float) -> float:
    """ln(1 + x) for x from 0 to 1, likewise."""
    halved = 1.0 if x > 0.41421356 else 0.0
    z = (x - halved) / (x + 2.0 + halved)
    total = 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (z * z) + coefficient
    return total * z + halved * _LN2


@lean_inlined
def _log(x: float) -> float:
    """ln(x) from 1 up, likewise."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
    return ((bits >> 52) - 1023) * _LN2 + _log1p(mantissa - 1.0)


@lean_inlined
def chances(kept: float) -> tuple[float, float]:
    """P(0) and P(1) from the smaller of them, which is kept with a minus sign if it is P(0)."""
    small = abs(kept)
    negative = np.float64(kept).view(np.int64) < 0
    return small if negative else 1.0 - small, 1.0 - small if negative else small


@lean_inlined
def subtract_lowest(
    rows: Floats, values: int, block: int, beta: float, data: Floats, out: int
) -> None:
    """Add the lowest energy to `data`, and turn the two parts into logarithms relative to it."""
    for j in range(block):
        lowest = np.inf
        for x in range(values):
            lowest = min(lowest, rows[u64(x * block + j)])
        data[u64(out + j)] += lowest
        for x in range(values):
            gap = rows[u64(x * block + j)] - lowest
            loss = 0.0 if gap <= TIE * lowest else gap * beta
            weight = rows[u64((values + x) * block + j)] - loss
            rows[u64(x * block + j)] = weight if gap < np.inf else -np.inf


@lean_inlined
def sum_two(rows: Floats, block: int, data: Floats, out: int, kept: Floats, at: int) -> None:
    """Add the logarithm of the sum of two rows to `data`, and write their shares to `kept`."""
    for j in range(block):
        off, on = rows[u64(j)], rows[u64(block + j)]
        odds = _exp(-abs(on - off))
        data[u64(out + j)] += (on if on > off else off) + _log1p(odds)
        small = odds / (1.0 + odds)
        kept[u64(at + j)] = -small if on > off else small


@lean_inlined
def sum_many(
    rows: Floats, values: int, block: int, data: Floats, out: int, kept: Floats, at: int, pitch: int
) -> None:
    """Like `sum_two`, for any number of rows. Their shares are kept `pitch` apart."""
    top, total = rows[values * block :], rows[(values + 1) * block :]
    for j in range(u64(block)):
        top[j], total[j] = -np.inf, 0.0
    for x in range(values):
        row = rows[x * block :]
        for j in range(u64(block)):
            top[j] = row[j] if row[j] > top[j] else top[j]
    for x in range(values):
        row = rows[x * block :]
        for j in range(u64(block)):
            row[j] = _exp(row[j] - top[j])
            total[j] += row[j]
    for j in range(u64(block)):
        whole = total[j] if total[j] > 1.0 else 1.0  # less only where every value is forbidden
        data[u64(out) + j] += top[j] + _log(whole)
        total[j] = 1.0 / whole
    for x in range(values):
        row, shares = rows[x * block :], kept[at + x * pitch :]
        for j in range(u64(block)):
            shares[j] = row[j] * total[j]


@lean_inlined
def joint(
    rows: Floats, values: int, block: int, data: Floats, out: int, kept: Floats, at: int, pitch: int
) -> None:
    """The probability of each value together with each entry of the separator's block."""
    separators = data[out:]
    for x in range(values):
        row, shares = rows[x * block :], kept[at + x * pitch * (values != 2) :]
        for j in range(u64(block)):
            off, on = chances(shares[j])
            share = off if (values == 2) & (x == 0) else on
            row[j] = (separators[j] if separators[j] > NEGLIGIBLE else 0.0) * share


@partial(inlined, _nrt=False, fastmath={"reassoc"})
def add_up(row: Floats, sums: Floats, block: int) -> float:
    """Add a row to `sums`, and return its total."""
    total = 0.0
    for j in range(u64(block)):
        sums[j] += row[j]
        total += row[j]
    return total
