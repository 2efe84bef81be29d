"""The arrays behind networks whose weights change at every step, as they do in learning.

A variable takes one of k values, and each value shows a vector of numbers, its code, on the
variable's units. Links join the units of different variables. A true-or-false unit is the case of
two values and one unit. With z for the units, a state has the logarithmic weight

    sum over variables of base[value]  +  coldness * harmony,
    harmony = sum over variables of biases[value]  +  z'Wz / 2.

So at coldness 0 the variables are independent, and at coldness 1 they follow the model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import Seeds, seed_streams
from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import LANES
from necker.engine.words import Words
from necker.model.arrays import Integers
from necker.model.variables import starts_of

Singles = NDArray[np.float32]

# Rows of W lie interleaved in panels of this many, so that one pass over the units feeds them all.
PANEL = 4


class Layout(NamedTuple):
    """All that stays fixed while weights change. Each `*_starts` has an entry for each variable.

    `codes` holds a (unit, value) matrix for each variable. W[i, k] lies at
    `panel_places[i // 4] + 4 * k + i % 4`, for k from `panel_lows` up to `panel_highs`.
    `rivals`, cut at `rival_starts`, are sets of two-valued variables that are seldom on together.
    """

    value_starts: Integers
    unit_starts: Integers
    code_starts: Integers
    codes: Singles
    base: Singles
    panel_places: Integers
    panel_lows: Integers
    panel_highs: Integers
    rival_starts: Integers
    rivals: Integers


class Batch(NamedTuple):
    """64 chains. Bit c of `free[j]` says whether variable j may change in chain c.

    If `keys` is not empty, a chain's noise depends on its key and not on its lane.
    """

    values: NDArray[np.int32]
    units: Singles
    free: Words
    seeds: Seeds
    keys: NDArray[np.int32]
    fields: Singles
    shares: Singles


def lay_out(
    codes: Sequence[NDArray],
    base: NDArray,
    first: NDArray,
    second: NDArray,
    rivals: Sequence[Sequence[int]] = (),
) -> Layout:
    """Lay out variables with these (value, unit) `codes`, and links between these units."""
    sizes, widths = np.array([code.shape for code in codes], np.int64).T
    panels = -(-widths.sum() // PANEL)
    lows, highs = np.full(panels, widths.sum()), np.zeros(panels, np.int64)
    for near, far in ((first, second), (second, first)):
        np.minimum.at(lows, near // PANEL, far.astype(np.int64))
        np.maximum.at(highs, near // PANEL, far.astype(np.int64) + 1)
    lows = np.minimum(lows, highs)
    return Layout(
        starts_of(sizes),
        starts_of(widths),
        starts_of(sizes * widths),
        np.concatenate([*(code.T.ravel() for code in codes), np.zeros(PANEL)], dtype=np.float32),
        base.astype(np.float32),
        PANEL * (starts_of(highs - lows) - np.append(lows, 0)),
        lows,
        highs,
        starts_of(np.array([len(members) for members in rivals], np.int64)),
        np.array([member for members in rivals for member in members], np.int64),
    )


def lanes(rows: int) -> Singles:
    """Zeros, 64 to a row."""
    return aligned((rows, LANES), np.float32)


def new_batch(layout: Layout, rng: np.random.Generator, keyed: bool = False) -> Batch:
    """Room for 64 chains, with every variable fixed at its first value and no codes shown yet."""
    count, units = len(layout.value_starts) - 1, PANEL * len(layout.panel_lows)
    choices = max(np.diff(layout.value_starts).max(), np.diff(layout.rival_starts).max(initial=0))
    return Batch(
        aligned((count, LANES), np.int32),
        lanes(units),
        np.zeros(count, np.uint64),
        seed_streams(rng, 1)[0],
        np.zeros(LANES * keyed, np.int32),
        lanes(units),
        lanes(choices + PANEL),
    )
