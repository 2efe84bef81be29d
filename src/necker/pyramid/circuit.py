"""A pyramid laid out in memory, ready to turn images into votes and maps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import LANES
from necker.pyramid import forward
from necker.pyramid.blocks import Votes
from necker.pyramid.forward import BORDER, Scratch, Tables, run_blocks
from necker.pyramid.layers import ACROSS, DOWN, NEGATED, PARENT, REACH, THRESHOLD, Pyramid
from necker.pyramid.sharing import Workers

UNWARPED = np.array([0, 1, 0, 0, 0, 1], np.float32)
BLOCKS_PER_TASK = 4

Images = NDArray[np.uint8]  # [image, y, x, channel]: grey, or red, green and blue


@dataclass(frozen=True, eq=False)
class Views:
    """Rows of an array of images, each under a warp [row, 6], in whole blocks."""

    rows: NDArray[np.int64]
    warps: NDArray[np.float32]

    @classmethod
    def plain(cls, rows: NDArray) -> "Views":
        """These rows as they are, repeated to fill the last block."""
        filled = np.asarray(rows, np.int64).take(
            np.arange(len(rows) - len(rows) % -LANES), mode="wrap"
        )
        return cls(filled, UNWARPED[None].repeat(len(filled), axis=0))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: NDArray | slice) -> "Views":
        return Views(self.rows[chosen], self.warps[chosen])


def for_kernel(images: Images, pyramid: Pyramid) -> Images:
    """`images`, checked, as the kernels check no bounds."""
    if images.shape[1:] != pyramid.shape or not images.flags.c_contiguous:
        raise ValueError(f"images must be contiguous, of shape {pyramid.shape}")
    return read_only(images)


def read_only(array: NDArray) -> NDArray:
    """A view of one type for any array, as read-only ones would compile a second kernel."""
    frozen = array.view(np.ndarray)
    frozen.flags.writeable = False
    return frozen


def tents(cells: int, positions: int) -> NDArray[np.float64]:
    """For each cell, weights over positions that peak at its centre and sum to 1."""
    centres = (np.arange(cells)[:, None] + 0.5) / cells
    weights = (1 - cells * abs((np.arange(positions) + 0.5) / positions - centres)).clip(min=0)
    return weights / weights.sum(1, keepdims=True)


class Circuit:
    """Runs one pyramid, from any number of threads.

    Transforms that nothing reads share one map, which keeps the work inside the cache, unless
    `keep_maps` asks for all of them.
    """

    def __init__(self, pyramid: Pyramid, keep_maps: bool = False) -> None:
        self.pyramid = pyramid
        self.frames = [(h + h % 2 + 2 * REACH, w + w % 2 + 2 * REACH) for h, w in pyramid.sizes]
        height, width = pyramid.sizes[0]
        self._retina = (pyramid.shape[2], 2 * (height + BORDER), 2 * (width + BORDER), LANES)
        self._starts, transforms = self._place_maps(keep_maps)
        layers = np.c_[pyramid.sizes, [LANES * w for _, w in self.frames], pyramid.grids]
        gains = np.concatenate([layer.gains for layer in pyramid.layers], dtype=np.float32)
        winners = pyramid.counts[0] if pyramid.competition == "winner" else 0
        self.tables = Tables(layers, transforms, gains, *self._sums(), *self._tents(), winners)
        self._idle: list[Scratch] = []

    def __reduce__(self) -> tuple[type, tuple[Pyramid]]:
        return Circuit, (self.pyramid,)  # the scratch arrays hold the last images seen

    def _place_maps(self, keep_maps: bool) -> tuple[list[int], NDArray[np.int64]]:
        layers, starts = self.pyramid.layers, [0]
        tables: list[NDArray[np.int64]] = []
        for level, (layer, (height, width)) in enumerate(zip(layers, self.frames, strict=True)):
            own = np.full(len(layer), keep_maps or level == 0)
            if level + 1 < len(layers):
                own[layers[level + 1].links[:, :, PARENT]] = True
            slots = np.where(own, np.cumsum(own) - 1, own.sum())
            # An odd length spreads the same position of many maps over the sets of the cache.
            length = (height * width | 1) * LANES
            table = np.zeros((len(layer), 8), np.int64)
            table[:, forward.LEVEL] = level
            table[:, forward.MAP] = starts[-1] + slots * length + REACH * (width + 1) * LANES
            if level:
                links, line = layer.links.astype(np.int64), self.frames[level - 1][1]
                parents = tables[-1][:, forward.MAP][links[..., PARENT]]
                shifts = (links[..., DOWN] * line + links[..., ACROSS]) * LANES
                flips = 255 * links[..., NEGATED]
                table[:, forward.FIRST :] = np.c_[
                    parents + shifts, links[..., THRESHOLD] ^ flips, flips
                ]
            tables.append(table)
            starts.append(starts[-1] + (int(own.sum()) + 1) * length)
        return starts, np.concatenate(tables)

    def _sums(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int16]]:
        layer = self.pyramid.layers[0]
        windows, (_, height, width, _) = layer.links, self._retina
        owners, channels, ys, xs = np.nonzero(windows)
        offsets = ((channels * height + ys - BORDER) * width + xs - BORDER) * LANES
        ends = np.searchsorted(owners, np.arange(len(windows) + 1))
        opposed = (windows[1:] == -windows[:-1]).all((1, 2, 3)) & (np.diff(layer.gains) == 0)
        # Brightness and colour are levels, which contrast must not scale.
        divided = (np.diff(ends) > 1) & (self.pyramid.competition == "contrast")
        lengths = np.sqrt(np.square(windows, dtype=float).sum((1, 2, 3)))
        gates = (self.pyramid.grain * lengths * (np.diff(ends) > 1)).clip(max=2**14).astype(int)
        sums, k = [], 0
        while k < len(windows):
            paired = bool(k < len(opposed) and opposed[k])
            sums.append((ends[k], ends[k + 1], k, paired, divided[k], gates[k]))
            k += 1 + paired
        return np.array(sums, np.int64).reshape(-1, 6), offsets, windows[windows != 0]

    def _tents(self) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
        sizes, grids = self.pyramid.sizes, self.pyramid.grids
        weights = np.zeros((len(sizes), 2, np.max(grids), np.max(sizes)), np.uint16)
        for level, axis in np.ndindex(len(sizes), 2):
            # Rounding the running sum keeps the total exact, so that 16 bits never overflow.
            ends = tents(grids[level][axis], sizes[level][axis]).cumsum(1) * (256, 65535)[axis]
            weights[level, axis, : len(ends), : ends.shape[1]] = np.diff(np.rint(ends), prepend=0)
        used = weights > 0
        spans = np.stack([used.argmax(3), used.shape[3] - used[..., ::-1].argmax(3)], axis=3)
        return weights, spans

    def scratch(self) -> Scratch:
        """Arrays for one thread to work in."""
        try:
            return self._idle.pop()
        except IndexError:
            return Scratch(
                aligned(self._retina, np.int16),
                aligned((self._starts[-1],), np.uint8),
                aligned((self.pyramid.sizes[0][1] * LANES,), np.uint16),
                aligned((LANES,), np.int64),
            )

    def fill(self, images: Images, views: Views, votes: Votes) -> Scratch:
        """Write the votes of `views`. The scratch returned is valid until the next call."""
        frozen, scratch = for_kernel(images, self.pyramid), self.scratch()
        run_blocks(self.tables, scratch, frozen, views.rows, views.warps.T.copy(), votes)
        self._idle.append(scratch)
        return scratch

    def empty_votes(self, count: int) -> Votes:
        """Room for the votes of `count` views."""
        return aligned((count // LANES, self.pyramid.votes, LANES), np.uint8)

    def tasks(self, images: Images, views: Views, votes: Votes) -> list[Callable[[], object]]:
        """Tasks that together do what `fill` does."""
        step = BLOCKS_PER_TASK
        return [
            partial(self.fill, images, views[k * LANES : (k + step) * LANES], votes[k : k + step])
            for k in range(0, len(votes), step)
        ]

    def votes(self, images: Images, views: Views, workers: Workers) -> Votes:
        """The votes of `views`, in blocks."""
        votes = self.empty_votes(len(views))
        if workers.threads == 1:
            self.fill(images, views, votes)
        else:
            workers.run(self.tasks(images, views, votes))
        return votes

    def mean_votes(self, images: Images, rows: NDArray, looks: NDArray, workers: Workers) -> Votes:
        """The votes of some `rows`, averaged over the warps `looks`."""
        views = Views.plain(rows)
        views.warps[:] = looks[0]
        votes = self.votes(images, views, workers)
        if len(looks) > 1:
            total = votes + np.uint16(len(looks) // 2)
            for look in looks[1:]:
                views.warps[:] = look
                workers.run(self.tasks(images, views, votes))
                total += votes
            np.floor_divide(total, len(looks), out=votes, casting="unsafe")
        return votes

    def activity(self, images: Images, views: Views) -> tuple[NDArray[np.int16], list[NDArray]]:
        """For one block: the retina and each layer's maps, as [node, y, x, image] with borders.

        The circuit must keep its maps. The arrays are valid until its next call.
        """
        scratch = self.fill(images, views, self.empty_votes(LANES))
        maps = []
        for level, (count, frame) in enumerate(zip(self.pyramid.counts, self.frames, strict=True)):
            slots = scratch.maps[self._starts[level] : self._starts[level + 1]]
            area = frame[0] * frame[1] * LANES
            maps.append(slots.reshape(count + 1, -1)[:count, :area].reshape(count, *frame, LANES))
        return scratch.retina, maps
