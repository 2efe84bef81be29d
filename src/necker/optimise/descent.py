"""Descent to a local minimum by single flips (the threshold rule), with unrounded weights."""

import numpy as np

from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.runtime.jit import lean_kernel

_PASSES_BETWEEN_SUMS = 20
# A gain under this share of the terms that went into it could be undone by the next flip, for ever.
_ROUNDING = 1e-14
# A field of this share of those terms is right to several digits.
_SAFE = 1e-11


def descend(network: Network, bits: Bits, rough: bool = False) -> tuple[float, Floats]:
    """Flip units of one state or of rows of them, in place, until no flip lowers the energy.

    Returns the last state's energy, and what flipping each unit would add to it. If `rough`, both
    may be out in their last digits, which saves a pass. For a network without groups or tables.
    """
    room = np.empty((3, network.size))
    rows = bits if bits.ndim == 2 else bits[None]
    energy = _descend(*network.arrays, float(network.off), _SAFE if rough else np.inf, rows, room)
    return energy + network.offset, room[0]


@lean_kernel
def _descend(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    safe: float,
    rows: Bits,
    room: Floats,
) -> float:
    # `sizes` adds up all that went into each field; `summed` is what it was after a fresh sum.
    fields, sizes, summed, span, energy = room[0], room[1], room[2], 1.0 - off, 0.0
    for row in range(len(rows)):
        bits, moved, fresh = rows[row], True, True
        while moved:
            for i in range(len(bits)):
                if fresh or (sizes[i] != summed[i] and abs(fields[i]) < safe * sizes[i]):
                    field, size = linear[i], abs(linear[i])
                    for k in range(starts[i], starts[i + 1]):
                        term = couplings[k] * (off + span * bits[neighbours[k]])
                        field += term
                        size += abs(term)
                    fields[i], sizes[i], summed[i] = field, size, size
            # Between fresh sums, fields follow the flips, and gather a little rounding.
            moved = fresh = False
            for _ in range(_PASSES_BETWEEN_SUMS):
                flips = 0
                for i in range(len(bits)):
                    sign = 1 - 2 * bits[i]
                    if sign * fields[i] < -_ROUNDING * sizes[i]:
                        bits[i], moved = not bits[i], True
                        flips += 1
                        for k in range(starts[i], starts[i + 1]):
                            j, coupling = neighbours[k], couplings[k]
                            fields[j] += span * sign * coupling
                            sizes[j] += abs(coupling)
                if not flips:
                    break
        energy = 0.0
        for i in range(len(bits)):
            energy += (off + span * bits[i]) * (fields[i] + linear[i]) / 2
            fields[i] *= -span if bits[i] else span
    return energy
