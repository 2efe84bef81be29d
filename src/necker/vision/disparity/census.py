"""Evidence for stereo: how ill each pixel of one view matches the other at each disparity."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.tiles import bits_in_lanes, transpose, whole
from necker.engine.simd.vectors import (
    LANES,
    convert,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    where,
)
from necker.images.filters import looked_up
from necker.model.arrays import Bytes, Singles
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.vision.disparity.semi_global import Prices, Scanner, Strip, place

REACH = 2  # of the census
COLOURS, SLOPE, PLANES = 3, 6, 7  # where these planes begin in a view, after those of its census
# The most that each clue counts, so that no one of them can outvote the rest.
MOST_BITS, MOST_COLOUR, MOST_SLOPE = 14, 40, 20
UNSEEN = 88  # the cost of a match beyond the other view's border; the highest is 108
BLOCK = 8  # the bytes of a word, and the side of the squares that are sought beyond the range
AREA = 32  # the side of the squares in which a pattern is seen to repeat
TONE_ROWS = 32  # the rows that are matched roughly, to compare the two exposures
TONE_PRICES = 10, 30
WIDEST_STEP = 32  # between tones, that can be the banding of a ramp and not an edge
HEAVY_NOISE = 18  # a deviation above which a pixel counts half as much against its neighbours


class Pair(NamedTuple):
    """Two views. Label k matches (y, x) in `one` with (y, x - `way` * (`least` + k)) in `other`.

    A view is [plane, row, column], with a border of REACH. Its census says which of a pixel's 24
    neighbours are darker, whatever the exposure.
    """

    one: Bytes
    other: Bytes
    width: int
    least: int
    way: int = 1
    most_colour: int = MOST_COLOUR
    most_slope: int = MOST_SLOPE
    halvings: int = 2  # of the costs that a `Scanner` weighs against its prices

    @classmethod
    def of(cls, left: Bytes, right: Bytes, least: int, count: int) -> "Pair":
        """The views of two images, with the tones of the right brought to those of the left."""
        pair = cls(_view(left), _view(right), left.shape[1], least)
        for plane, tones in zip(pair.other[COLOURS:], pair._tones(count), strict=False):
            plane[:] = looked_up(tones, plane)
        _describe(pair.other, _grey(pair.other))
        return pair

    def under(self, noise: float) -> "Pair":
        """The pair as it is best compared under `noise`, which spoils slopes before colours."""
        if not noise:
            return self
        colour, halvings = MOST_COLOUR + 2 * MOST_SLOPE, 3 if noise > HEAVY_NOISE else 2
        return self._replace(most_colour=colour, most_slope=0, halvings=halvings)

    def swapped(self) -> "Pair":
        """The same pair, as the other view sees it."""
        return self._replace(one=self.other, other=self.one, way=-self.way)

    def fill(self, tiles: Bytes, strip: Strip) -> None:
        """Write the costs of a strip for a `Scanner`."""
        _compare(self, np.arange(LANES, dtype=np.int32), tiles, strip)

    def costs_around(self, labels: NDArray[np.int16], count: int) -> Singles:
        """Each pixel's cost at its label less one, at its own, at one more, and at any label."""
        padded = np.zeros((len(labels), whole(self.width)), np.int16)
        padded[:, : self.width] = labels
        found = np.empty((4, *padded.shape), np.float32)
        _around(self, np.arange(LANES, dtype=np.int32), padded, count, found)
        return found[..., : self.width]

    def best_outside(self, count: int) -> tuple[Singles, NDArray]:
        """For each BLOCK of pixels, its least mean cost beyond `count` labels, and which label.

        The labels tried lie a little below 0 and up to about thrice as far above, and are numbered
        in order.
        """
        rows = -(-(self.one.shape[1] - 2 * REACH) // BLOCK)
        labels = np.r_[
            -min(self.width // 16, count) : 0, count : min(self.width // 2, 3 * count + 64)
        ]
        found = np.empty((rows, whole(self.width)), np.uint8)
        _outside(self, np.arange(LANES, dtype=np.int32), labels, found)
        best = found.view(np.int64)[:, : -(-self.width // BLOCK)]
        return np.divide(best >> 32, 2 * BLOCK, dtype=np.float32), best & 0xFFFFFFFF

    def costs_in_areas(self, count: int) -> Singles:
        """Each label's mean cost in each square of AREA pixels, as [label, row, column]."""
        rows = -(-(self.one.shape[1] - 2 * REACH) // AREA)
        found = np.empty((count, rows, whole(self.width)), np.uint8)
        _in_areas(self, np.arange(LANES, dtype=np.int32), found)
        blocks = found.view(np.int64)
        sums = reduce(np.add, (blocks[..., k :: AREA // BLOCK] for k in range(AREA // BLOCK)))
        return np.divide(sums[..., : -(-self.width // AREA)], 2 * AREA, dtype=np.float32)

    def shared_detail(self, labels: NDArray[np.int16]) -> Singles:
        """For each BLOCK of pixels, how far the views bend alike at their `labels`, from -1 to 1.

        No shading or exposure makes a bend, beyond the steps between whole tones. Labels follow
        the noise of their own row, so each row is judged by those of another.
        """
        found = np.zeros([-(-side // BLOCK) for side in labels.shape], np.float32)
        some = self.one[COLOURS:SLOPE, :: len(labels) // 16 + 1]
        step = min(255 / max(int(np.count_nonzero(np.bincount(some.ravel()))) - 1, 1), WIDEST_STEP)
        _shared_bends(self, labels, int(3 * step + 3), found)
        return found

    def contrasts(self) -> tuple[Bytes, Bytes, float]:
        """The greatest change of a colour down each link and across it, and the mean of all.

        They are laid out as `Prices` are, with 255 where there is no link.
        """
        height, width = self.one.shape[1] - 2 * REACH, self.width
        found = np.zeros((2, whole(height + 1), whole(width + 1)), np.uint8)
        across = np.empty((whole(width + 1), whole(height)), np.uint8)
        _contrasts(self.one, height, found, across, np.empty(LANES**2, np.uint8))
        down = np.ascontiguousarray(found[0, : height + 1, : whole(width)])
        across = across[: width + 1]
        mean = found[:, : height : height // 64 + 1, :width].mean()
        down[0] = down[-1] = across[0] = across[-1] = 255
        return down, across, float(mean)

    def _tones(self, count: int) -> list[Bytes]:
        """For each colour, a table from the tones of the other view to those of this one.

        Only pixels that match by their census are compared, as each sees what the other cannot.
        """
        height = self.one.shape[1] - 2 * REACH
        rows = np.pad(np.arange(0, height, height // TONE_ROWS + 1) + REACH, REACH)
        one, other = self.one.take(rows, 1), self.other.take(rows, 1)
        height = len(rows) - 2 * REACH
        free, along = (
            np.zeros((2, height + 1, whole(self.width)), np.uint8),
            np.zeros((2, self.width + 1, LANES), np.uint8),
        )
        along[:, 1:-1] = np.reshape(TONE_PRICES, (2, 1, 1))
        labels = Scanner((height, self.width), count, 1, Budget()).settle(
            Pair(one, other, self.width, self.least, 1, 0, 0).fill,
            [Prices(*free), Prices(*along), Prices(*free)],
        )
        counts = np.zeros((2, 3, 256))
        _count_tones(one, other, labels, self.least, counts)
        shares, tones, tables = np.linspace(0.02, 0.98, 9), np.arange(256), []
        for ours, theirs in counts.cumsum(2).swapaxes(0, 1):
            wanted, found = (np.searchsorted(seen, shares * seen[-1]) for seen in (ours, theirs))
            tables.append(tones + np.interp(tones, found, wanted - found))
        return list(np.rint(tables).clip(0, 255).astype(np.uint8))


def _view(image: Bytes) -> Bytes:
    height, width = image.shape[:2]
    view = np.zeros((PLANES, height + 2 * REACH, whole(width) + LANES), np.uint8)
    colours = view[COLOURS:SLOPE]
    for channel, plane in enumerate(colours):
        plane[REACH:-REACH, REACH : REACH + width] = image[..., channel % image.shape[2]]
    colours[:, :, :REACH] = colours[:, :, REACH, None]
    colours[:, :, REACH + width :] = colours[:, :, REACH + width - 1, None]
    colours[:, :REACH], colours[:, -REACH:] = colours[:, REACH, None], colours[:, -REACH - 1, None]
    _describe(view, _grey(view))
    return view


def _grey(view: Bytes) -> NDArray[np.int16]:
    return view[COLOURS:SLOPE].sum(0, dtype=np.int16)


@lean_kernel
def _describe(view: Bytes, grey: NDArray[np.int16]) -> None:
    """Write a view's census and slope."""
    (rows, pitch), side = grey.shape, 2 * REACH + 1
    for y in range(REACH, rows - REACH):
        for here in range(y * pitch + REACH, (y + 1) * pitch - LANES, LANES):
            own = load(grey, here)
            for plane in range(COLOURS):
                bits = splat(0, view)
                for bit in range(8 * plane, 8 * plane + 8):
                    k = bit + (bit >= side**2 // 2)
                    near = load(grey, here + (k // side - REACH) * pitch + k % side - REACH)
                    bits = where(near < own, bits + bits + 1, bits + bits)
                store(view, plane * grey.size + here, bits)
            slope = load(grey, here + 1) - load(grey, here - 1) + 128
            store(view, SLOPE * grey.size + here, convert(minimum(maximum(slope, 0), 255), view))


@lean_inlined
def _gap(first: Any, second: Any, most: int) -> Any:
    return minimum(maximum(first, second) - minimum(first, second), most)


@lean_kernel
def _contrasts(view: Bytes, height: int, found: Bytes, across: Bytes, spare: Bytes) -> None:
    pitch, plane = view.shape[2], view[0].size
    for way, back in enumerate((pitch, 1)):
        for y in range(height + 1):
            for x in range(0, found.shape[2], LANES):
                most = splat(0, view)
                for colour in range(COLOURS, SLOPE):
                    here = colour * plane + (y + REACH) * pitch + x + REACH
                    most = maximum(most, _gap(load(view, here), load(view, here - back), 254))
                store(found[way], y * found.shape[2] + x, most)
    wide, tall = across.shape
    for y in range(0, tall, LANES):
        for x in range(0, wide, LANES):
            transpose(found[1], y * wide + x, wide, across, x * tall + y, tall, spare)


@lean_inlined
def _clues(view: Bytes, y: int, x: int) -> Any:
    """Every plane's 64 pixels from (y, x) on."""
    plane, at = view.shape[1] * view.shape[2], (y + REACH) * view.shape[2] + x + REACH
    census = load(view, at), load(view, at + plane), load(view, at + 2 * plane)
    at += COLOURS * plane
    colours = load(view, at), load(view, at + plane), load(view, at + 2 * plane)
    return census, colours, load(view, at + (SLOPE - COLOURS) * plane)


@lean_inlined
def _cost(pair: Pair, lanes: NDArray, own: Any, y: int, x: int, label: int) -> Any:
    """What `label` costs the pixels with these `own` clues. `lanes` counts from 0 to 63."""
    shift = pair.way * (pair.least + label)
    census, colours, slope = _clues(pair.other, y, x - shift)
    bits = colour = splat(0, slope)
    for k in range(3):
        bits += bits_in_lanes(own[0][k] ^ census[k])
        colour += _gap(own[1][k], colours[k], pair.most_colour)
    doubled = minimum(bits, MOST_BITS) + _gap(own[2], slope, pair.most_slope)
    cost = doubled + doubled + minimum(colour, pair.most_colour)
    if 0 <= x - shift <= pair.width - LANES:
        return cost
    columns, unseen = load(lanes, 0) + (x - shift), UNSEEN if pair.most_colour else MOST_BITS
    return where(~(columns < 0) & (columns < pair.width), cost, unseen)


@lean_kernel
def _compare(pair: Pair, lanes: NDArray, tiles: Bytes, strip: Strip) -> None:
    for y in range(strip.length):
        at, own = place(tiles, strip, y), _clues(pair.one, y, strip.start)
        for label in range(tiles.shape[2]):
            cost = _cost(pair, lanes, own, y, strip.start, label)
            store(tiles, at + label * LANES, cost >> pair.halvings)


@lean_inlined
def _equal(lanes: Any, value: int) -> Any:
    return (lanes <= value) & ~(lanes < value)


@lean_kernel
def _around(pair: Pair, lanes: NDArray, labels: NDArray, count: int, found: Singles) -> None:
    spacing = count // 8 + 1  # of the labels that stand for all
    for y in range(len(labels)):
        for x in range(0, labels.shape[1], LANES):
            here, clues = y * labels.shape[1] + x, _clues(pair.one, y, x)
            own, total = load(labels, here), splat(0, labels)
            below = at = above = splat(UNSEEN, pair.one)
            for label in range(0, count, spacing):
                total += convert(_cost(pair, lanes, clues, y, x, label), labels)
            for label in range(count):
                apart = own - label
                if (apart <= 1) & ~(apart < -1):
                    cost = _cost(pair, lanes, clues, y, x, label)
                    below = where(_equal(apart, 1), cost, below)
                    at = where(_equal(apart, 0), cost, at)
                    above = where(_equal(apart, -1), cost, above)
            for k, own_cost in enumerate((below, at, above)):
                store(found[k], here, convert(own_cost, found))
            store(found[3], here, convert(total, found) / len(range(0, count, spacing)))


@lean_inlined
def _block_sums(costs: Any) -> Any:
    """The sum of each 8 lanes, as a word."""
    sums, odd = reinterpret(costs, np.uint64), 0x00FF00FF00FF00FF
    sums = (sums & odd) + ((sums >> 8) & odd)
    sums += sums >> 16
    return (sums + (sums >> 32)) & 0xFFFF


@lean_kernel
def _outside(pair: Pair, lanes: NDArray, labels: NDArray, found: Bytes) -> None:
    """Two rows stand for a block. Each 8 bytes found hold a cost, above its place in `labels`."""
    last = pair.one.shape[1] - 2 * REACH - 1
    for row in range(len(found)):
        top, bottom = min(row * BLOCK + 1, last), min(row * BLOCK + 5, last)
        for x in range(0, found.shape[1], LANES):
            best = reinterpret(splat(127, found), np.uint64)
            upper, lower = _clues(pair.one, top, x), _clues(pair.one, bottom, x)
            for k, label in enumerate(labels):
                both = _cost(pair, lanes, upper, top, x, label)
                both += _cost(pair, lanes, lower, bottom, x, label)
                best = minimum(best, (_block_sums(both) << 32) | k)
            store(found, row * found.shape[1] + x, reinterpret(best, found))


@lean_kernel
def _in_areas(pair: Pair, lanes: NDArray, found: Bytes) -> None:
    """Two rows stand for an area. Each 8 bytes found hold the sum of their costs."""
    (count, rows, pitch), last = found.shape, pair.one.shape[1] - 2 * REACH - 1
    for row in range(rows):
        top, bottom = min(row * AREA + 7, last), min(row * AREA + 24, last)
        for x in range(0, pitch, LANES):
            upper, lower = _clues(pair.one, top, x), _clues(pair.one, bottom, x)
            for label in range(count):
                both = _cost(pair, lanes, upper, top, x, label)
                both += _cost(pair, lanes, lower, bottom, x, label)
                store(
                    found, (label * rows + row) * pitch + x, reinterpret(_block_sums(both), found)
                )


@lean_inlined
def _bend(slopes: Bytes, y: int, x: int, rounding: int) -> int:
    """The sign of the change of slope about (y, x), in three rows; 0 if `rounding` explains it."""
    bend = 0
    for row in range(y + REACH - 1, y + REACH + 2):
        bend += np.int64(slopes[row, np.uint64(x + 2 * REACH)]) - slopes[row, np.uint64(x)]
    return int(bend > 3 * rounding) - int(bend < -3 * rounding)


@lean_kernel
def _shared_bends(pair: Pair, labels: NDArray, rounding: int, found: Singles) -> None:
    (height, width), one, other = labels.shape, pair.one[SLOPE], pair.other[SLOPE]
    for row in range(len(found)):
        y = row * BLOCK
        lower = labels[min(y + BLOCK // 2, height - 1)]
        for x in range(REACH + 1, width - REACH - 1):
            there = x - pair.least - lower[x]
            if REACH < there < width - REACH - 1:
                alike = _bend(one, y, x, rounding) * _bend(other, y, there, rounding)
                found[row, x // BLOCK] += np.float32(alike / BLOCK)


@lean_kernel
def _count_tones(one: Bytes, other: Bytes, labels: NDArray, least: int, counts: NDArray) -> None:
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            there = x - least - labels[y, x]
            if 0 <= there < labels.shape[1]:
                for colour in range(3):
                    counts[0, colour, one[COLOURS + colour, y + REACH, x + REACH]] += 1
                    counts[1, colour, other[COLOURS + colour, y + REACH, there + REACH]] += 1
