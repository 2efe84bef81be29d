"""CUDA kernels. Bit c of `words[i, w]` is unit i in chain 32 w + c.

Neighbouring threads take neighbouring words of one unit, so a warp reads memory in one piece and
never diverges. Integers are cut to 32 bits by hand, as Numba would widen them.
"""

import math
from functools import cache
from types import SimpleNamespace
from typing import Any

from numba import cuda, float32, int32, uint32, uint64

BITS = 32
# A thread of the matrix product, and of the energies, takes this many units.
ROWS, CHUNK = 8, 64
_LOW = 0xFFFFFFFF

_device = cuda.jit(device=True, fastmath=True)
_kernel = cuda.jit(fastmath=True)


@_device
def philox(a: Any, b: Any, c: Any, d: Any, key: Any) -> Any:
    """Philox4x32-10 (Salmon et al. 2011): 128 random bits for each counter and 64-bit key."""
    low, high = uint32(key & uint64(_LOW)), uint32(key >> uint64(32))
    a, b, c, d = uint32(a), uint32(b), uint32(c), uint32(d)
    for _ in range(10):
        p, q = uint64(0xD2511F53) * uint64(a), uint64(0xCD9E8D57) * uint64(c)
        a, c = uint32(q >> uint64(32)) ^ b ^ low, uint32(p >> uint64(32)) ^ d ^ high
        a, b, c, d = uint32(a), uint32(q & uint64(_LOW)), uint32(c), uint32(p & uint64(_LOW))
        low, high = _add(low, 0x9E3779B9), _add(high, 0xBB67AE85)
    return a, b, c, d


@_device
def _add(a: Any, b: Any) -> Any:
    return uint32((uint64(a) + uint64(b)) & uint64(_LOW))


@_device
def _shift(a: Any, count: int) -> Any:
    return uint32((uint64(a) << uint64(count)) & uint64(_LOW))


@_device
def _bit(word: Any, place: Any) -> Any:
    return (word & _shift(1, place)) != 0


@_device
def _stream(unit: Any, column: Any, sweep: Any, key: Any) -> Any:
    return philox(unit, column, uint64(sweep) & uint64(_LOW), uint64(sweep) >> uint64(32), key)


@_device
def _noise(stream: Any, metropolis: bool) -> Any:
    """Exponential or logistic noise, and the advanced stream (xoshiro128+)."""
    a, b, c, d = stream
    u = float32(int32((_add(a, d) >> uint32(8)) | uint32(1))) * float32(2.0**-24)
    top = float32(1) if metropolis else float32(1) - u
    c, d = uint32(c ^ a), uint32(d ^ b)
    turned = uint32(_shift(d, 11) | (d >> uint32(21)))
    return math.log(top / u), (uint32(a ^ d), uint32(b ^ c), uint32(c ^ _shift(b, 9)), turned)


@cache
def for_type(kind: Any) -> SimpleNamespace:
    """The kernels that keep gaps of this type in registers."""

    @_device
    def sum_gaps(wiring: Any, words: Any, i: Any, w: Any, gaps: Any) -> None:
        starts, neighbours, weights, biases = wiring
        for c in range(BITS):
            gaps[c] = biases[i]
        for k in range(starts[i], starts[i + 1]):
            word, weight = words[neighbours[k], w], weights[k]
            for c in range(BITS):
                if _bit(word, c):
                    gaps[c] += weight

    @_kernel
    def update_colour(
        wiring: Any, words: Any, free: Any, factors: Any, begin: int, end: int, rule: Any
    ) -> None:
        """Update the unlinked units from `begin` to `end`. `factors[c, w]` scales the heat."""
        temperature, metropolis, sweep, key = rule
        thread, columns = uint32(cuda.grid(1)), uint32(words.shape[1])
        i, w = begin + int32(thread // columns), int32(thread % columns)
        if i >= end:
            return
        gaps = cuda.local.array(BITS, kind)
        sum_gaps(wiring, words, i, w, gaps)
        own, flips, stream = words[i, w], uint32(0), _stream(i, w, sweep, key)
        for c in range(BITS):
            noise, stream = _noise(stream, metropolis)
            if float32(gaps[c] if _bit(own, c) else -gaps[c]) < noise * temperature * factors[c, w]:
                flips = uint32(flips | _shift(1, c))
        words[i, w] = own ^ (flips & free[i, w])

    @_kernel
    def weigh(wiring: Any, words: Any, parts: Any) -> None:
        """`parts[p, chain]`: the share of the energy from every `len(parts)`-th unit."""
        part, w = divmod(cuda.grid(1), words.shape[1])
        if part >= parts.shape[0]:
            return
        gaps, totals = cuda.local.array(BITS, kind), cuda.local.array(BITS, parts.dtype)
        for c in range(BITS):
            totals[c] = 0
        for i in range(part, words.shape[0], parts.shape[0]):
            sum_gaps(wiring, words, i, w, gaps)
            for c in range(BITS):
                if _bit(words[i, w], c):
                    totals[c] -= 0.5 * gaps[c] + 0.5 * wiring[3][i]
        for c in range(BITS):
            parts[part, BITS * w + c] = totals[c]

    @_kernel
    def fill_gaps(wiring: Any, words: Any, every_gap: Any) -> None:
        """`every_gap[i, chain]`, summed afresh."""
        i, w = divmod(cuda.grid(1), words.shape[1])
        if i >= words.shape[0]:
            return
        gaps = cuda.local.array(BITS, kind)
        sum_gaps(wiring, words, i, w, gaps)
        for c in range(BITS):
            every_gap[i, BITS * w + c] = gaps[c]

    @_kernel
    def update_tile(
        matrix: Any, every_gap: Any, state: Any, factors: Any, base: int, changes: Any, rule: Any
    ) -> None:
        """Update 32 units from `base` on, in order, a chain to a thread, and note each change."""
        words, free = state
        temperature, metropolis, sweep, key = rule
        chain = cuda.grid(1)
        if chain >= changes.shape[1]:
            return
        w, c = divmod(chain, BITS)
        moves, stream = cuda.local.array(BITS, kind), _stream(base, chain, sweep, key)
        for t in range(BITS):
            i, moves[t] = base + t, 0
            if i < words.shape[0] and _bit(free[i, w], c):
                noise, stream = _noise(stream, metropolis)
                gap, on = every_gap[i, chain], _bit(words[i, w], c)
                for earlier in range(t):
                    gap += matrix[i, base + earlier] * moves[earlier]
                if float32(gap if on else -gap) < noise * temperature * factors[c, w]:
                    moves[t] = -1 if on else 1
                    cuda.atomic.xor(words, (i, w), _shift(1, c))
            changes[t, chain] = moves[t]

    @_kernel
    def add_product(matrix: Any, every_gap: Any, base: int, changes: Any) -> None:
        """`every_gap += matrix[:, base : base + 32] @ changes`, in whole numbers."""
        rows, chain = divmod(cuda.grid(1), changes.shape[1])
        if ROWS * rows >= every_gap.shape[0]:
            return
        moves, moved = cuda.local.array(BITS, kind), False
        for t in range(BITS):
            moves[t] = changes[t, chain]
            moved |= moves[t] != 0
        if not moved:
            return
        for i in range(ROWS * rows, min(ROWS * rows + ROWS, every_gap.shape[0])):
            total = every_gap[i, chain]
            for t in range(BITS):
                total = kind(total + matrix[i, base + t] * moves[t])
            every_gap[i, chain] = total

    return SimpleNamespace(
        update_colour=update_colour,
        weigh=weigh,
        fill_gaps=fill_gaps,
        update_tile=update_tile,
        add_product=add_product,
    )


@_kernel
def take_chains(words: Any, sources: Any, taken: Any) -> None:
    """Chain c of `taken` becomes chain `sources[c]` of `words`."""
    i, w = divmod(cuda.grid(1), words.shape[1])
    if i >= words.shape[0]:
        return
    word = uint32(0)
    for c in range(BITS):
        source = sources[BITS * w + c]
        if _bit(words[i, source >> 5], source & 31):
            word = uint32(word | _shift(1, c))
    taken[i, w] = word
