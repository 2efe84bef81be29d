"""Feature visualisation, and class activation maps (Zhou et al., 2016) that sum to the score."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.vectors import LANES
from necker.pyramid.blocks import to_rows
from necker.pyramid.detectors import built_in, colours
from necker.pyramid.forward.batch import ForwardPass, Images, Views, tents
from necker.pyramid.layers import REACH, Pyramid
from necker.pyramid.model import PyramidModel
from necker.runtime.budget import Budget

TYPICAL_OF = 24  # the strongest matches, whose mean is a transform's typical patch
MOST_EXAMPLES = 512
_BASELINE = 4  # added to activity, so that a vote for an absent feature can be located


@dataclass(frozen=True, eq=False)
class Link:
    """A link to `parent`, `down` and `across` positions of the layer beneath from the centre.

    It passes the parent's activity (0 to 255) above `threshold` or, if `negated`, below it.
    """

    parent: "Transform"
    down: int
    across: int
    threshold: int
    negated: bool


@dataclass(frozen=True, eq=False)
class Transform:
    """Transform `number` of `layer`, which is 1 just above the retina.

    It was grown in round `born`, or built in if that is 0. `worth` is its share of the variance
    of the scores. `links` is empty in layer 1. `pattern` is what excites it, on the pixels that
    it can see, as signed red, green and blue; `absent` marks what its negated links forbid.
    `typical` is the mean of its best matches among the examples, if any were given.
    """

    layer: int
    number: int
    name: str
    born: int
    worth: float
    links: tuple[Link, ...] = field(repr=False)
    pattern: NDArray[np.float32] = field(repr=False)
    absent: NDArray[np.float32] = field(repr=False)
    typical: NDArray[np.uint8] | None = field(repr=False)

    @cached_property
    def picture(self) -> NDArray[np.uint8]:
        """The pattern on grey, as (side, side, 3). What must be absent is tinted orange."""
        wanted, absent = (x / max(abs(x).max(), 1e-6) for x in (self.pattern, self.absent))
        tint = 0.35 * absent + abs(absent).max(2, keepdims=True) * np.array([0.7, 0.1, -0.6])
        return (128 + 127 * (wanted + tint)).clip(0, 255).astype(np.uint8)

    def tree(self, indent: str = "") -> str:
        """The transform and all that it is built from, a line for each."""
        lines = [self.name]
        for link in self.links:
            place = f"{'not ' * link.negated}at ({link.down:+d}, {link.across:+d})"
            lines.append(f"{indent}  {place}: {link.parent.tree(indent + '  ')}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Reasons:
    """Why one image gets the `score` that it does for the class `label`.

    `votes` has the image's height and width, and sums to `score`; the class's `bias` is spread
    evenly over it. `by_transform` sums to `score` less `bias`.
    """

    label: object
    score: float
    probability: float
    bias: float
    votes: NDArray[np.float64] = field(repr=False)
    by_transform: NDArray[np.float64] = field(repr=False)
    transforms: tuple[Transform, ...] = field(repr=False)


def describe(model: PyramidModel, examples: Images | None = None) -> tuple[Transform, ...]:
    """Every transform of a model, layer after layer."""
    pyramid = model.pyramid
    names = list(built_in(model.pyramid.shape[2]))
    worths = iter(model.weights.worth / max(model.weights.worth.sum(), 1e-30))
    typical = [] if examples is None else _typical_patches(pyramid, examples)
    layers: list[list[Transform]] = []
    for level, layer in enumerate(pyramid.layers):
        layers.append([])
        for k, (wiring, born) in enumerate(zip(layer.links, layer.born.tolist(), strict=True)):
            name = f"{level + 1}.{k}"
            links: tuple[Link, ...] = ()
            if level == 0:
                pattern = colours(wiring.transpose(1, 2, 0)) * (-1 if model.retina.inverted else 1)
                # The 2x2 average reads the window at four places.
                margins = [[(y, 1 - y), (x, 1 - x), (0, 0)] for y, x in np.ndindex(2, 2)]
                pattern = np.sum([np.pad(pattern, margin) for margin in margins], axis=0)
                parts = np.stack([pattern / max(abs(pattern).max(), 1), 0 * pattern])
                name += "" if born else f" {_as_seen(names, k, model.retina.inverted)}"
            else:
                rows = wiring.tolist()[: 2 if born else 1]  # a relay's two links are the same
                links = tuple(Link(layers[-2][p], y, x, t, bool(no)) for p, y, x, t, no in rows)
                parts = _overlaid(links, pyramid.field(level), 2**level)
                name += "" if born else " relay"
            patch = model.retina.shown(typical[level][k]) if typical else None
            wanted, absent = parts.astype(np.float32)
            worth = float(next(worths))
            layers[-1].append(
                Transform(level + 1, k, name, born, worth, links, wanted, absent, patch)
            )
    return tuple(transform for layer in layers for transform in layer)


def _as_seen(names: list[str], k: int, inverted: bool) -> str:
    """The name of a built-in detector, which on inverted images sees its opposite."""
    lone = names.index("brightness")
    if not inverted:
        return names[k]
    return "darkness" if k == lone else names[k ^ 1 if k < lone else ((k - 1) ^ 1) + 1]


def _overlaid(links: tuple[Link, ...], side: int, stride: int) -> NDArray[np.float64]:
    """The parents' patterns, wanted and absent, each at its link's offset."""
    parts = np.zeros((2, side, side, 3))
    for link in links:
        own = np.stack([link.parent.pattern, link.parent.absent])
        y, x = ((side - own.shape[1]) // 2 + stride * shift for shift in (link.down, link.across))
        parts[:, y : y + own.shape[1], x : x + own.shape[1]] += own[::-1] if link.negated else own
    return parts


def _inner(maps: NDArray, size: tuple[int, int]) -> NDArray:
    return maps[:, REACH : REACH + size[0], REACH : REACH + size[1]]


def _typical_patches(pyramid: Pyramid, images: Images) -> list[NDArray[np.uint8]]:
    """For each layer, [transform, y, x, channel]: the mean patch where a transform fires most."""
    forward = ForwardPass(pyramid, keep_maps=True)
    views = Views.plain(np.arange(len(images)))
    peaks: list[list[NDArray]] = [[] for _ in pyramid.layers]
    for first in range(0, len(views), LANES):
        _, maps = forward.activity(images, views[first : first + LANES])
        for found, layer, (h, w) in zip(peaks, maps, pyramid.sizes, strict=True):
            flat = _inner(layer, (h, w)).reshape(len(layer), h * w, LANES)
            found.append(np.stack([flat.max(1), flat.argmax(1)]))
    patches = []
    for level, found in enumerate(peaks):
        strengths, places = np.concatenate(found, axis=2)[..., : len(images)]
        best = np.argsort(-strengths, axis=1)[:, : min(TYPICAL_OF, len(images) // 8 + 1)]
        cells = np.divmod(np.take_along_axis(places, best, 1), pyramid.sizes[level][1])
        side = pyramid.field(level)
        stride = 2 ** (level + 1)
        offsets = np.arange(side) - (side - stride) // 2
        ys, xs = (
            (stride * cell[..., None] + offsets).clip(0, size - 1)
            for cell, size in zip(cells, images.shape[1:3], strict=True)
        )
        means = [
            images[rows[:, None, None], y[:, :, None], x[:, None]].mean(0)
            for rows, y, x in zip(best, ys, xs, strict=True)
        ]
        patches.append(np.array(means, np.uint8))
    return patches


def locate_votes(
    model: PyramidModel, image: Images, column: int, size: tuple[int, int]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One class's score for one image, less the bias: by pixel of `size`, and by transform.

    A vote is shared among the positions that it averages, by how much each gave.
    """
    pyramid, weights, test_warps = model.pyramid, model.weights, model.test_warps
    votes = to_rows(model.forward.mean_votes(image, np.zeros(1), test_warps, Budget()), 1)[0]
    amounts = weights.weights[column].astype(float) * (votes.astype(float) - weights.means)
    views = Views(np.zeros(LANES, np.int64), np.resize(test_warps, (LANES, 6)))
    _, maps = ForwardPass(pyramid, keep_maps=True).activity(image, views)
    ends = np.cumsum(
        [n * rows * cols for n, (rows, cols) in zip(pyramid.counts, pyramid.grids, strict=True)]
    )
    located = np.zeros(size)
    by_transform = []
    for level, share in enumerate(np.split(amounts, ends[:-1])):
        (h, w), grid = pyramid.sizes[level], pyramid.grids[level]
        share = share.reshape(-1, *grid)
        down = tents(grid[0], h)
        across = tents(grid[1], w)
        activity = _inner(maps[level], (h, w))[..., : len(test_warps)] + float(_BASELINE)
        rates = share / (down @ activity.mean(3) @ across.T)
        by_warp = np.einsum("kyx,kyxi->iyx", down.T @ rates @ across, activity) / len(test_warps)
        stride = 2 ** (level + 1)
        rows, columns = (
            _spread(*a, stride) for a in zip(size, pyramid.shape, (h, w), strict=False)
        )
        mirrored = test_warps[:, 5] < 0
        located += rows @ by_warp[~mirrored].sum(0) @ columns.T
        located += rows @ by_warp[mirrored].sum(0) @ columns[::-1].T
        by_transform.append(share.sum((1, 2)))
    return located, np.concatenate(by_transform)


def _spread(pixels: int, retina: int, positions: int, stride: int) -> NDArray[np.float64]:
    """[pixel, position]: a Gaussian over the pixels beneath each position, which sums to 1."""
    centres = (np.arange(positions) + 0.5) * stride
    distances = np.square(((np.arange(pixels)[:, None] + 0.5) * retina / pixels - centres) / stride)
    bells = np.exp(-2 * (distances - distances.min(0)))
    return bells / bells.sum(0)
