"""Counter-based noise on the GPU: Philox seeds a short stream for each key, sweep and place.

Integers are cut to 32 bits by hand, as Numba would widen them.
"""

import math
from typing import Any

from numba import float32, int32, uint32, uint64

from necker.engine.gpu.launching import inlined

# Noise comes in bits, which the hardware's logarithm gives.
NATS_PER_BIT = math.log(2)


@inlined
def _low(wide: Any) -> Any:
    return uint32(wide & uint64(0xFFFFFFFF))


@inlined
def _high(wide: Any) -> Any:
    return uint32(wide >> uint64(32))


@inlined
def philox(a: Any, b: Any, c: Any, d: Any, key: Any) -> Any:
    """Philox4x32-10 (Salmon et al. 2011): 128 random bits for each counter and 64-bit key."""
    low, high = _low(key), _high(key)
    a, b, c, d = uint32(a), uint32(b), uint32(c), uint32(d)
    for _ in range(10):
        p, q = uint64(0xD2511F53) * uint64(a), uint64(0xCD9E8D57) * uint64(c)
        a, b, c, d = uint32(_high(q) ^ b ^ low), _low(q), uint32(_high(p) ^ d ^ high), _low(p)
        low, high = _low(uint64(low) + uint64(0x9E3779B9)), _low(uint64(high) + uint64(0xBB67AE85))
    return a, b, c, d


@inlined
def open_stream(row: Any, column: Any, sweep: Any, key: Any) -> Any:
    """The start of a short stream. Its carry is odd and below the multiplier, so never stuck."""
    a, b, _, _ = philox(row, column, _low(uint64(sweep)), _high(uint64(sweep)), key)
    return a, uint32((b >> uint32(1)) | uint32(1))


@inlined
def next_noise(stream: Any, logistic: Any) -> Any:
    """Logistic noise if `logistic` is 1, exponential if it is 0, and the advanced stream.

    The stream is Thomas's MWC64X, which costs one multiplication.
    """
    value, carry = stream
    u = float32(int32(uint32(value ^ carry) >> uint32(9))) * float32(2.0**-23) + float32(2.0**-24)
    product = uint64(value) * uint64(4294883355) + uint64(carry)
    noise = math.log2(float32(1) - logistic * u) - math.log2(u)
    return float32(noise), (_low(product), _high(product))
