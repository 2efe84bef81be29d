"""Solve the tables that favour an even or an odd sum, by Gaussian elimination modulo 2.

Such tables give no hint of the states that meet them until nearly all are met, so no sweep finds
those states in a large network.
"""

from collections.abc import Callable, Iterator

import numpy as np

from necker.model.arrays import Integers
from necker.model.network import Network

# Elimination ends after adding rows of this many bits in all, which takes about a second.
_MOST_WORK, _BITS_FOR_A_STEP = 2e10, 2000
# Keeping a row counts as so many additions, which bounds the memory too.
_KEEPING = 32


def meet_parities(
    network: Network, rng: np.random.Generator, running: Callable[[], bool]
) -> Integers | None:
    """Values that meet the parity tables, the firmest first; None if there is no such table."""
    equations = sorted(_equations(network), key=lambda equation: -equation[0])
    if not equations:
        return None
    # Bit 0 of a row is its sum, and bit v + 1 says that variable v takes part.
    rows: dict[int, int] = {}
    sizes, work = network.variables.sizes, 0
    involved = len({v for _, scope, _ in equations for v in scope})
    for _, scope, odd in equations:
        row = sum(2 << v for v in scope) | odd
        while (top := row.bit_length()) in rows:
            row, work = row ^ rows[top], work + top + _BITS_FOR_A_STEP
        if row > 1:
            rows[top] = row
        work += _KEEPING * top
        if len(rows) == involved or work > _MOST_WORK or not running():
            break
    values = rng.integers(sizes)
    state = int.from_bytes(np.packbits(np.append(1, values), bitorder="little"), "little")
    for top in sorted(rows):
        if (rows[top] & state).bit_count() % 2:
            state ^= 1 << top - 1
            values[top - 2] ^= 1
    return values


def _equations(network: Network) -> Iterator[tuple[float, list[int], int]]:
    """For each table in which all sums of one parity beat all others: margin, scope and parity."""
    factors, sizes = network.factors, network.variables.sizes
    binary = np.logical_and.reduceat(sizes[factors.scopes] == 2, factors.scope_starts[:-1])
    for arity in np.unique(factors.arities[binary]).tolist():
        chosen = factors.select(binary & (factors.arities == arity))
        tables, scopes = chosen.energies.reshape(-1, 2**arity), chosen.scopes.reshape(-1, arity)
        parities = np.bitwise_count(np.arange(2**arity)) % 2
        for odd in (0, 1) if arity > 1 else ():
            worst, other = tables[:, parities == odd].max(1), tables[:, parities != odd].min(1)
            for k in np.flatnonzero(worst < other):
                yield other[k] - worst[k], scopes[k].tolist(), odd
