"""A pyramid as a value: its layers of transforms, and their geometry.

The retina is layer 0 in the paper's count; `layers[0]` here is the first layer above it. Each
layer has half the height and width of the one beneath. A transform is copied to every position
of its layer, so it is stored once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.pyramid.detectors import WINDOW, built_in, whole_weights
from necker.pyramid.records import ArrayRecord

# The columns of a link of a higher transform. It passes what its parent gives beyond the
# threshold or, if negated, what its parent falls short of it. The transform passes the lesser.
PARENT, DOWN, ACROSS, THRESHOLD, NEGATED = range(5)
REACH = 1  # a link reads a position at most this far from its own
COMPETITIONS = ("contrast", "winner", "none")
TOP_SIDE = 4  # the most positions along a side of the top layer
GRIDS = (5, 3, 2)  # cells along each side through which a transform votes, by layer
EDGE_GAIN = 14.0  # brings the root of a full step of 255 near the top of a byte

Masks = Sequence[NDArray[np.bool_]]


@dataclass(frozen=True, eq=False)
class TransformLayer(ArrayRecord):
    """Transforms: their `links`, output `gains`, and the round in which each was `born`.

    In the first layer `links` has shape (transforms, channels, 3, 3); above it, (transforms, 2, 5).
    Those born in round 0 are built in.
    """

    links: NDArray[np.int16]
    gains: NDArray[np.float32]
    born: NDArray[np.int16]

    @classmethod
    def of(cls, links: NDArray, gain: float = 1.0, born: int = 0) -> "TransformLayer":
        """Transforms that share a gain and a round of birth."""
        count = len(links)
        gains, rounds = np.full(count, gain, np.float32), np.full(count, born, np.int16)
        return cls(np.asarray(links, np.int16), gains, rounds)


def relays(count: int) -> NDArray[np.int16]:
    """The links of `count` transforms, each of which passes one parent on unchanged."""
    links = np.zeros((count, 2, 5), np.int16)
    links[:, :, PARENT] = np.arange(count)[:, None]
    return links


def check_links(links: NDArray, parents: int, reach: int) -> None:
    """Refuse links of higher transforms that lead outside the maps: kernels check no bounds."""
    fits = links.dtype == np.int16 and links.shape[1:] == (2, 5)
    least, most = [0, -reach, -reach, 0, 0], [parents - 1, reach, reach, 255, 1]
    if not fits or (links < least).any() or (links > most).any():
        raise ValueError("a transform's link leads nowhere")


def map_sizes(height: int, width: int) -> list[tuple[int, int]]:
    """The positions of each layer: halved until at most 4 a side, in at least two layers."""
    sizes: list[tuple[int, int]] = []
    while len(sizes) < 2 or max(height, width) > TOP_SIDE:
        height, width = (height + 1) // 2, (width + 1) // 2
        sizes.append((height, width))
    return sizes


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Layers above a retina of `shape` (height, width, channels).

    `competition` is that among the detectors at one position: "contrast" divides them by the
    local contrast, "winner" silences all but the strongest, and "none" leaves them alone.
    Responses are soft-thresholded at what noise of standard deviation `noise_gate` would cause.
    """

    shape: tuple[int, int, int]
    layers: tuple[TransformLayer, ...]
    competition: str = "contrast"
    noise_gate: float = 0.0

    def __repr__(self) -> str:
        return f"<Pyramid with {self.counts} transforms, on a retina of shape {self.shape}>"

    @classmethod
    def seed(
        cls, shape: tuple[int, int, int], edges: bool = True, competition: str = "contrast"
    ) -> "Pyramid":
        """A pyramid that has grown nothing: with `edges`, it has the built-in detectors."""
        windows = whole_weights(np.array(list(built_in(shape[2]).values())))
        windows = windows if edges else windows[:0]
        # The second layer relays each detector, so that the third can join it to a grown one.
        second = TransformLayer.of(relays(len(windows)))
        empty = [second[:0] for _ in map_sizes(*shape[:2])[2:]]
        return cls(shape, (TransformLayer.of(windows, EDGE_GAIN), second, *empty), competition)

    @cached_property
    def sizes(self) -> list[tuple[int, int]]:
        """The height and width of each layer."""
        return map_sizes(*self.shape[:2])

    @cached_property
    def grids(self) -> list[tuple[int, int]]:
        """The rows and columns of the cells through which each layer's transforms vote."""
        sides = (GRIDS[min(level, len(GRIDS) - 1)] for level in range(len(self.sizes)))
        return [(min(g, h), min(g, w)) for g, (h, w) in zip(sides, self.sizes, strict=True)]

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of transforms in each layer."""
        return tuple(map(len, self.layers))

    @cached_property
    def cells(self) -> NDArray[np.int64]:
        """The number of votes of each transform, layer after layer."""
        return np.repeat([rows * columns for rows, columns in self.grids], self.counts)

    @property
    def votes(self) -> int:
        """The number of votes that an image yields."""
        return int(self.cells.sum())

    @property
    def links(self) -> int:
        """Links in all copies of all transforms. A copy lies at each position beneath."""
        fans = [int(np.count_nonzero(self.layers[0].links)), *(2 * n for n in self.counts[1:])]
        return sum(4 * h * w * fan for fan, (h, w) in zip(fans, self.sizes, strict=True))

    def field(self, level: int) -> int:
        """The side, in pixels, of the square that one position of `layers[level]` can see."""
        return WINDOW + 1 + (2 * REACH + 1) * (2 ** (level + 1) - 2)

    def extended(self, new: Sequence[TransformLayer]) -> "tuple[Pyramid, NDArray[np.bool_]]":
        """With `new` transforms at the end of each layer, and which of its votes are old."""
        pairs = list(zip(self.layers, new, strict=True))
        grown = replace(self, layers=tuple(old + more for old, more in pairs))
        old = np.concatenate([np.arange(len(old) + len(more)) < len(old) for old, more in pairs])
        return grown, np.repeat(old, grown.cells)

    def with_parents(self, wanted: Masks) -> list[NDArray[np.bool_]]:
        """The `wanted` transforms of each layer, and all that they are built from."""
        needed = [np.array(mask, bool) for mask in wanted]
        for level in range(len(needed) - 1, 0, -1):
            needed[level - 1][self.layers[level].links[needed[level], :, PARENT]] = True
        return needed

    def reduced(self, wanted: Masks) -> "tuple[Pyramid, NDArray[np.bool_]]":
        """Only the `wanted` transforms and their parents, and which of the votes remain."""
        kept = self.with_parents(wanted)
        layers = [layer[mask] for layer, mask in zip(self.layers, kept, strict=True)]
        for layer, beneath in zip(layers[1:], kept, strict=False):
            layer.links[:, :, PARENT] = (np.cumsum(beneath) - 1)[layer.links[:, :, PARENT]]
        return replace(self, layers=tuple(layers)), np.repeat(np.concatenate(kept), self.cells)

    def check(self) -> None:
        """Refuse a pyramid whose links lead outside it, since the kernels check no bounds."""
        if self.competition not in COMPETITIONS:
            raise ValueError(f"competition must be one of {COMPETITIONS}; got {self.competition!r}")
        if not 0 <= self.noise_gate <= 255:
            raise ValueError(f"there can be no noise of {self.noise_gate}")
        for level, layer in enumerate(self.layers):
            form = (2, 5) if level else (self.shape[2], WINDOW, WINDOW)
            whole = layer.links.shape[1:] == form and layer.links.dtype == np.int16
            if not whole or not layer.gains.shape == layer.born.shape == (len(layer),):
                raise ValueError(f"layer {level + 1} has arrays of the wrong shape")
            if level:
                check_links(layer.links, self.counts[level - 1], REACH)
