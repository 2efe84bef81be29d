"""The greatest common divisor of floating-point weights, by Euclid's algorithm."""

import numpy as np

from necker.model.arrays import Floats
from necker.runtime.jit import lean_kernel

# So many weights and biases nearly always have the same common divisor as all of them.
_SAMPLE = 256
_ROUNDING = 4e-15


def common_divisor(weights: Floats, biases: Floats, largest: float) -> float:
    """The greatest number of which all are whole multiples, to the rounding of `largest`, or 0."""
    for count in (_SAMPLE, None):
        gcd = _euclid(weights[:count], biases[:count], largest)
        # Errors that passed one at a time must not have added up.
        if gcd and _are_multiples(weights, biases, gcd, largest):
            return gcd
        if not gcd and len(weights):
            break
    return 0.0


@lean_kernel
def _euclid(weights: Floats, biases: Floats, largest: float) -> float:
    gcd, rounding = 0.0, _ROUNDING * largest
    for k in range(len(weights) + len(biases)):
        value = abs(weights[k] if k < len(weights) else biases[k - len(weights)])
        if value == gcd or value == 0:
            continue
        if gcd > 0 and abs(value - gcd * np.rint(value / gcd)) <= rounding:
            continue
        # Each step magnifies rounding, so the result is read off `value`.
        divisor, rest = value, gcd
        while rest > 1e-10 * largest:
            divisor, rest = rest, abs(divisor - rest * np.rint(divisor / rest))
        divisor = value / max(np.rint(value / divisor), 1.0)
        if divisor <= 1e-10 * largest:
            return 0.0
        if abs(gcd - divisor * np.rint(gcd / divisor)) > rounding:
            return 0.0
        gcd = divisor
    return gcd


@lean_kernel
def _are_multiples(weights: Floats, biases: Floats, gcd: float, largest: float) -> bool:
    misfits = 0
    # Only what is left of a bias after cancellation may pass for zero. Any other term that is
    # dwarfed by the gcd still decides something once the huge terms are out of play.
    for values, least in ((weights, gcd / 2), (biases, gcd * 2.0**-56)):
        for k in range(np.uint64(len(values))):
            size = abs(values[k])
            rest = abs(size - gcd * np.rint(size / gcd))
            misfits += (rest > _ROUNDING * largest) | ((size > 0) & (size < least))
    return not misfits
