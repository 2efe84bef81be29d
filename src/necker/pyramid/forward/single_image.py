"""The single-image forward pass, whose votes are exactly those of a block.

A block has images in its lanes. Here the lanes hold positions while links are matched, and
transforms while maps are pooled; tiles are transposed in between.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.alignment import aligned
from necker.engine.simd.tiles import transpose, whole
from necker.engine.simd.vectors import LANES, load, minimum, store
from necker.model.arrays import Bytes
from necker.pyramid.forward.batch import ForwardPass, Images, for_kernel
from necker.pyramid.forward.kernels import (
    GAIN_BITS,
    HEIGHT,
    MAP,
    STRIDE,
    WIDTH,
    FlatPyramid,
    PassBuffers,
    detect,
    match,
    pooled,
    vote,
    warp_retina,
)
from necker.pyramid.layers import ACROSS, DOWN, NEGATED, PARENT, REACH, THRESHOLD
from necker.runtime.jit import lean_inlined, lean_kernel

# The columns of `SingleImageLayout.levels`. A layer's maps have AREA positions, border included.
# They lie [transform, position] from WIDE on, and [position, 64 transforms] from DEEP on.
COUNT, AREA, WIDE, DEEP = range(4)


class SingleImageLayout(NamedTuple):
    """A pyramid as flat arrays, with each layer's transforms padded to whole groups of 64."""

    levels: NDArray[np.int64]
    links: NDArray[np.int64]  # [transform, link, (place, threshold, flip)]
    gains: NDArray[np.uint16]
    warps: NDArray[np.float32]  # [warp, 6, position]: each position as a small image of its own
    inside: Bytes  # 255 at the first layer's positions, and 0 in its border
    order: NDArray[np.uint32]  # the place of each of the pyramid's votes in `cast`


class SingleImageBuffers(NamedTuple):
    """The further arrays that one thread works in."""

    matched: Bytes  # [transform, position], and then [position, lane]
    spare: Bytes
    cast: Bytes  # the votes, with transforms in the lanes
    totals: NDArray[np.uint32]


class SingleImagePass:
    """Runs the pyramid of `forward` under each of `test_warps`, from any thread."""

    def __init__(self, forward: ForwardPass, test_warps: NDArray[np.float32]) -> None:
        self._forward, self._test_warps, pyramid = forward, test_warps, forward.pyramid
        first, second = pyramid.layers[:2]
        self._patch = ForwardPass(
            replace(pyramid, shape=(2, 2, pyramid.shape[2]), layers=(first, second[:0]))
        )
        counts, frames = np.array(pyramid.counts), np.array(forward.frames)
        areas, padded = whole(frames.prod(1)), whole(counts)
        # Links read a little before and after a map, so there is a margin at each end.
        margin = whole(frames[0, 1] + REACH)
        starts = margin + np.cumsum([0, *(padded * areas), *(LANES * areas)])
        levels = np.c_[counts, areas, starts[:-1].reshape(2, -1).T]
        self._size = int(starts[-1])

        links, gains, order, cast = [], [], [], 0
        for level, layer in enumerate(pyramid.layers):
            cells = int(np.prod(pyramid.grids[level]))
            own = np.arange(len(layer))[:, None]
            order.append(cast + (own // LANES * cells + np.arange(cells)) * LANES + own % LANES)
            cast += padded[level] * cells
            if level:
                part = np.pad(
                    layer.links.astype(int), ((0, padded[level] - len(layer)), (0, 0), (0, 0))
                )
                places = starts[level - 1] + part[..., PARENT] * areas[level - 1]
                places += part[..., DOWN] * frames[level - 1, 1] + part[..., ACROSS]
                flips = 255 * part[..., NEGATED]
                links.append(np.stack([places, part[..., THRESHOLD] ^ flips, flips], 2))
                gains.append(np.resize(layer.gains * (1 << GAIN_BITS), padded[level]).astype(int))
        y, x = np.subtract(np.divmod(np.arange(areas[0]), frames[0, 1]), REACH)
        warps = test_warps[:, :, None].repeat(areas[0], 2)
        warps[:, ::3] += 2 * (warps[:, 1::3] * y + warps[:, 2::3] * x)
        inside = (y >= 0) & (y < pyramid.sizes[0][0]) & (x >= 0) & (x < pyramid.sizes[0][1])
        self._layout = SingleImageLayout(
            levels,
            np.concatenate(links),
            np.concatenate(gains).astype(np.uint16),
            warps,
            inside * np.uint8(255),
            np.concatenate(order, None).astype(np.uint32),
        )
        self._extra_sizes = 2 * LANES * int(areas[0]), LANES**2, int(cast)
        self._idle: list[tuple[PassBuffers, PassBuffers, SingleImageBuffers]] = []

    def __reduce__(self) -> tuple:
        # The buffers are left out, as they hold the last image.
        return SingleImagePass, (self._forward, self._test_warps)

    def votes(self, images: Images) -> Bytes:
        """The votes [image, vote], averaged over the warps."""
        try:
            arrays = self._idle.pop()
        except IndexError:
            patch = self._patch.buffers()
            row = aligned((self._forward.pyramid.sizes[0][1] * LANES,), np.uint16)
            buffers = patch._replace(maps=aligned((self._size,), np.uint8), row=row)
            totals = np.empty(len(self._layout.order), np.uint32)
            matched, spare, cast = (aligned((size,), np.uint8) for size in self._extra_sizes)
            arrays = patch, buffers, SingleImageBuffers(matched, spare, cast, totals)
        frozen = for_kernel(images, self._forward.pyramid)
        votes = np.empty((len(images), len(self._layout.order)), np.uint8)
        _run(self._forward.tables, self._patch.tables, self._layout, *arrays, frozen, votes)
        self._idle.append(arrays)
        return votes


@lean_inlined
def _first_layer(
    tables: FlatPyramid,
    layout: SingleImageLayout,
    patch: PassBuffers,
    maps: Bytes,
    image: Images,
    warps: NDArray,
) -> None:
    """The first layer's maps, from the block kernels with one 2x2 patch of `image` to a lane."""
    count, area, wide, _ = layout.levels[0]
    for first in range(0, area, LANES):
        warp_retina(image, patch.origins, warps, first, patch.retina)
        detect(tables, patch.retina, patch.maps)
        for k in range(count):
            found = minimum(load(patch.maps, tables.transforms[k, MAP]), load(layout.inside, first))
            store(maps, wide + k * area + first, found)


@lean_inlined
def _join(
    tables: FlatPyramid,
    layout: SingleImageLayout,
    level: int,
    group: int,
    maps: Bytes,
    extra: SingleImageBuffers,
) -> None:
    """The maps of the 64 higher transforms from `group` on."""
    area, matched = layout.levels[level - 1, AREA], extra.matched
    for lane in range(LANES):
        links = layout.links[group + lane]
        one = (links[0, 0], links[0, 1], links[0, 2])
        other = (links[1, 0], links[1, 1], links[1, 2])
        for first in range(0, area, LANES):
            store(matched, lane * area + first, match(maps, first, one, other))
    for first in range(0, area, LANES):
        transpose(matched, first, area, matched, (area + first) * LANES, LANES, extra.spare)
    line, stride = tables.layers[level - 1, STRIDE], tables.layers[level, STRIDE]
    source = area * LANES + REACH * (line + LANES)
    target = layout.levels[level, DEEP] + REACH * (stride + LANES)
    for y in range(tables.layers[level, HEIGHT]):
        for x in range(tables.layers[level, WIDTH]):
            high = source + 2 * (y * line + x * LANES)
            upper = load(matched, high), load(matched, high + LANES)
            lower = load(matched, high + line), load(matched, high + line + LANES)
            mean = pooled(upper, lower, load(layout.gains, group))
            store(maps, target + y * stride + x * LANES, mean)


@lean_inlined
def _pool_and_vote(
    tables: FlatPyramid, layout: SingleImageLayout, buffers: PassBuffers, extra: SingleImageBuffers
) -> None:
    """From the first layer's maps to every vote."""
    maps, place, group = buffers.maps, 0, 0
    for level in range(len(layout.levels)):
        count, area, wide, deep = layout.levels[level]
        for start in range(wide, wide + count * area, LANES * area):
            if level:
                _join(tables, layout, level, group, maps, extra)
                group += LANES
            for first in range(0, area, LANES):
                across = (start + first, area)
                down = (deep + first * LANES, np.int64(LANES))
                (here, step), (there, stride) = (down, across) if level else (across, down)
                transpose(maps, here, step, maps, there, stride, extra.spare)
            source = deep + REACH * (tables.layers[level, STRIDE] + LANES)
            place = vote(tables, np.uint64(level), source, buffers, extra.cast, place)


@lean_kernel
def _run(
    tables: FlatPyramid,
    patch_tables: FlatPyramid,
    layout: SingleImageLayout,
    patch: PassBuffers,
    buffers: PassBuffers,
    extra: SingleImageBuffers,
    images: Images,
    votes: Bytes,
) -> None:
    count = len(layout.warps)
    totals = extra.totals
    for number in range(len(images)):
        image = images[number : number + 1]
        for k in range(len(totals)):
            totals[k] = count // 2
        for turn in range(count):
            _first_layer(patch_tables, layout, patch, buffers.maps, image, layout.warps[turn])
            _pool_and_vote(tables, layout, buffers, extra)
            for k in range(len(totals)):
                totals[k] += extra.cast[layout.order[k]]
        for k in range(len(totals)):
            votes[number, k] = np.int32(np.float32(totals[k]) / np.float32(count))
