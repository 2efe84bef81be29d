"""Semi-global matching (Hirschmüller 2008): dynamic programming along columns and rows.

On one line of pixels, a min-sum pass each way gives every label its min-marginal: the least energy
of any labelling of the line that holds it. The paper adds up independent directions; here the
min-marginals of one, halved, are the costs of the next. All is in bytes, with 64 lines in the
lanes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from necker.engine.simd.alignment import aligned
from necker.engine.simd.tiles import transpose, whole
from necker.engine.simd.vectors import LANES, load, minimum, splat, store, where
from necker.model.arrays import Bytes
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.runtime.threads import share_out
from necker.vision.mrf.prior import Labels

_WORK_FOR_A_THREAD = 2**22  # pixels times labels; a thread takes longer to start than less does


class Penalties(NamedTuple):
    """Neighbours whose labels differ by 1 or 2 pay so many `steps`, and never more than `caps`.

    Both are [link, line], with `whole` lines. Link k comes before pixel k of its line; the first
    and the last lead nowhere, and their caps must be 0. With penalties up to 63 and costs up to
    127, no sum overflows.
    """

    steps: Bytes
    caps: Bytes


class Strip(NamedTuple):
    """64 lines of `length` pixels from line `start` on, in every `stride`th tile from `first`."""

    start: int
    length: int
    first: int
    stride: int


class SemiGlobalMatcher:
    """Buffers to solve grids of `shape` with `count` labels, of which there are at least two."""

    def __init__(self, shape: tuple[int, ...], count: int, budget: Budget) -> None:
        (height, width), self._budget = shape, budget
        down, across = whole(height) // LANES, whole(width) // LANES
        self._tiles = aligned((down * across, LANES, count, LANES), np.uint8)
        self._columns = [Strip(k * LANES, height, k, across) for k in range(across)]
        self._rows = [Strip(k * LANES, width, k * across, 1) for k in range(down)]
        threads = max(1, min(budget.workers, self._tiles.size // _WORK_FOR_A_THREAD))
        kept = ((max(height, width) + 1) * count + LANES) * LANES
        self._kept = [aligned((kept,), np.uint8) for _ in range(threads)]

    def solve(self, fill: Callable[[Bytes, Strip], None], passes: Sequence[Penalties]) -> Labels:
        """Each pixel's label.

        `fill(tiles, strip)` writes the costs of a strip of columns, as `place` lays them out. The
        `passes`, an odd number, go down the columns, along the rows, down the columns and so on.
        """
        labels = np.zeros((self._columns[0].length, len(self._columns) * LANES), np.int16)

        def aggregate(number: int, strip: Strip) -> None:
            if not self._budget.running():
                return
            kept, last = self._kept.pop(), number == len(passes) - 1
            if not number:
                fill(self._tiles, strip)
            _scan(self._tiles, strip, passes[number], kept, not last)
            if last:
                _winner_takes_all(self._tiles, strip, labels)
            self._kept.append(kept)

        for number in range(len(passes)):
            strips = self._rows if number % 2 else self._columns
            share_out(partial(aggregate, number), strips, len(self._kept), self._budget)
        return np.ascontiguousarray(labels[:, : self._rows[0].length])


@lean_inlined
def place(tiles: Bytes, strip: Strip, pixel: int) -> int:
    """Where label 0 of the lines' `pixel` lies in `tiles`. Each further label is 64 bytes on."""
    tile = strip.first + pixel // LANES * strip.stride
    return (tile * LANES + pixel % LANES) * tiles.shape[2] * LANES


@lean_inlined
def _advance(
    tiles: Bytes, at: int, kept: Bytes, rows: Any, least: Any, step: Any, cap: Any, other: Any
) -> Any:
    """From one pixel's energies in `kept`, whose `least` is known, to the next pixel's.

    With the place of its energies from the `other` end of the line, also write its min-marginals.
    """
    (source, target), count, lowest = rows, tiles.shape[2], splat(255, tiles)
    far = near = cap
    own = minimum(load(kept, source) - least, cap)
    ahead = minimum(load(kept, source + LANES) - least, cap)
    for label in range(count):
        here, beyond = label * LANES, cap
        if label + 2 < count:
            beyond = minimum(load(kept, source + here + 2 * LANES) - least, cap)
        message = minimum(own, minimum(minimum(near, ahead), minimum(far, beyond) + step) + step)
        energy = load(tiles, at + here) + message
        store(kept, target + here, energy)
        if other is not None:
            store(tiles, at + here, (load(kept, other + here) + message) >> 1)
        far, near, own, ahead, lowest = near, own, ahead, beyond, minimum(lowest, energy)
    return lowest


@lean_kernel
def _scan(tiles: Bytes, strip: Strip, penalties: Penalties, kept: Bytes, transposed: bool) -> None:
    """Replace a strip's costs by its min-marginals, in tiles that may then be `transposed`."""
    line, pitch, least = tiles.shape[2] * LANES, penalties.steps.shape[1], splat(0, tiles)
    for pixel in range(strip.length):
        link, rows = pixel * pitch + strip.start, (pixel * line, (pixel + 1) * line)
        step, cap = load(penalties.steps, link), load(penalties.caps, link)
        least = _advance(tiles, place(tiles, strip, pixel), kept, rows, least, step, cap, None)
    for pixel in range(strip.length - 1, -1, -1):
        link, at = (pixel + 1) * pitch + strip.start, place(tiles, strip, pixel)
        step, cap = load(penalties.steps, link), load(penalties.caps, link)
        least = _advance(tiles, at, kept, (0, 0), least, step, cap, (pixel + 1) * line)
        if transposed and pixel % LANES == 0:  # the rows that this tile kept are free again
            for first in range(at, at + line, LANES):
                transpose(tiles, first, line, tiles, first, line, kept[(pixel + 1) * line :])


@lean_kernel
def _winner_takes_all(tiles: Bytes, strip: Strip, labels: Labels) -> None:
    for pixel in range(strip.length):
        at, best, least = place(tiles, strip, pixel), splat(0, labels), splat(255, tiles)
        for label in range(tiles.shape[2]):
            energy = load(tiles, at + label * LANES)
            best, least = where(energy < least, splat(label, labels), best), minimum(least, energy)
        store(labels, pixel * labels.shape[1] + strip.start, best)
