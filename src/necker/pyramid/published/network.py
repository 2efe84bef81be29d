"""One network with the five settings of the paper's Figure 1."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.model.arrays import Floats, Singles
from necker.model.terms import numbers
from necker.pyramid.detectors import edge_detectors
from necker.pyramid.published.extraction import Candidate, extract
from necker.pyramid.published.layers import (
    ABSENT,
    DEPTH,
    SIDE,
    Layer,
    empty_layer,
    fixed_layer,
    side,
    window_sources,
)
from necker.runtime.threads import check_count

VARIANTS = ("LGE", "LG-", "L-E", "L--", "R--")  # in the paper's order, the best first
INK = 1 / 3  # of full brightness, above which a pixel is on
# The largest random class weight. Larger ones would outweigh a step of learning.
FIRST_VOTES = 0.0002
_BATCH = 64


def retina(images: ArrayLike) -> Singles:
    """Images of 32x32, light on dark, from 0 to 255 or from 0 to 1, as rows of 0 and 1."""
    pixels = numbers(images, "images")
    if pixels.shape[-2:] != (SIDE, SIDE) or pixels.ndim > 3:
        raise ValueError(f"images must have the shape (n, {SIDE}, {SIDE}); got {pixels.shape}")
    if not ((pixels >= 0) & (pixels <= 255)).all():
        raise ValueError("pixels must lie from 0 to 255, or from 0 to 1")
    full = 255 if pixels.max(initial=0) > 1 else 1
    return (pixels.reshape(-1, SIDE**2) > INK * full).astype(np.float32)


class PublishedPyramid:
    """A converging pyramid of threshold nodes, as Honavar and Uhr (1989) describe it.

    It is for studying the paper; `PyramidClassifier` is the one to classify with. Classes are
    numbered from 0, and `Training` teaches it. The choices that the paper leaves open are ours, and
    the same in every variant.

    Parameters
    ----------
    variant : R or L for random or local fields, G for generation, E for built-in edge detectors
    kept : the share of its possible links that a fixed network has above layer 1
    voters : "all" links every node to every class. With "top", a fixed network's classes read its
        apex alone; a growing one has no apex to start with, and is the same either way
    rate, margin : an error takes rate * (lead + margin) from the wrong class. The paper's margin
        is 0, with which a lead shrinks for ever and never turns
    tolerance : the share of a perfect match that an edge detector or new transform may miss

    >>> PublishedPyramid("L-E", classes=3).inner_links
    16384
    """

    def __init__(
        self,
        variant: str = "LGE",
        classes: int = 2,
        *,
        kept: float = 1.0,
        voters: Literal["all", "top"] = "all",
        rate: float = 0.25,
        margin: float = 1.0,
        tolerance: float = 0.4,
        rng: Any = None,
    ) -> None:
        if variant not in VARIANTS:
            raise ValueError(f"variant must be one of {', '.join(VARIANTS)}; got {variant!r}")
        if voters not in ("all", "top"):
            raise ValueError(f"voters must be 'all' or 'top'; got {voters!r}")
        for name, share in (("kept", kept), ("tolerance", tolerance)):
            if not 0 < share <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1; got {share!r}")
        if not (0 < rate < np.inf and 0 <= margin < np.inf):
            raise ValueError(f"rate must be above 0 and margin at least 0; got {rate}, {margin}")
        self.variant = variant
        self.classes = check_count(classes, "classes", least=2)
        self.rate, self.margin, self.tolerance = rate, margin, tolerance
        self.grows = "G" in variant
        self.generated = 0
        self.rng = np.random.default_rng(rng)
        if self.grows and kept != 1:
            raise ValueError(f"kept is for the fixed variants; {variant} grows its own links")

        levels = range(1, DEPTH + 1)
        local = "L" in variant
        layers = [
            empty_layer(level) if self.grows else fixed_layer(level, local, kept, self.rng)
            for level in levels
        ]
        if "E" in variant:
            edges = edge_detectors()
            sources = np.tile(window_sources(), (len(edges), 1, 1))
            layers[0] = Layer.of(sources, edges, 1 - tolerance, plastic=False)
        self.layers = [
            self._with_votes(layer) if self.grows or voters == "all" or level == DEPTH else layer
            for level, layer in zip(levels, layers, strict=True)
        ]

    def _with_votes(self, layer: Layer) -> Layer:
        shape = (*layer.sources.shape[:2], self.classes)
        votes = self.rng.uniform(-FIRST_VOTES, FIRST_VOTES, shape)
        return replace(layer, votes=votes.astype(np.float32))

    @property
    def transforms(self) -> tuple[int, ...]:
        """The number of transforms in each layer, which is the size of its clusters."""
        return tuple(map(len, self.layers))

    @property
    def inner_links(self) -> int:
        """The links between layers 1 to 5. For a fixed network this is the paper's count."""
        return sum(int((layer.sources != ABSENT).sum()) for layer in self.layers[1:])

    @property
    def links(self) -> int:
        """Every link of every copy: from the retina, between layers, and to the classes."""
        to_classes = sum(layer.votes.size for layer in self.layers)
        return self.layers[0].sources.size + self.inner_links + to_classes

    @property
    def parameters(self) -> int:
        """The weights that can change. Copies share theirs, apart from those to the classes."""
        return sum(layer.weights[layer.plastic].size + layer.votes.size for layer in self.layers)

    def activity(self, rows: Singles) -> list[Singles]:
        """Outputs [image, node] of the retina and of each layer, for `rows` made by `retina`."""
        outputs = [rows]
        for layer in self.layers:
            outputs.append(layer.fire(outputs[-1]))
        return outputs

    def tally(self, activity: list[Singles]) -> Singles:
        """The class nodes' sums [image, class]."""
        scores = np.zeros((len(activity[0]), self.classes), np.float32)
        for layer, outputs in zip(self.layers, activity[1:], strict=True):
            if layer.votes.size:
                scores += outputs @ layer.votes.reshape(-1, self.classes)
        return scores

    def scores(self, images: ArrayLike) -> Singles:
        """The weight with which each image implies each class."""
        rows = retina(images)
        batches = np.array_split(rows, 1 + len(rows) // _BATCH)
        return np.concatenate([self.tally(self.activity(batch)) for batch in batches])

    def predict(self, images: ArrayLike) -> NDArray[np.intp]:
        """The class of each image."""
        return self.scores(images).argmax(axis=1)

    def reweight(self, activity: list[Singles], label: int) -> bool:
        """Judge one image's `activity`, and reweight if it is misjudged or tied; say if it was.

        The wrong class's loss is shared equally among the links that fire into it. Each share is
        also the error of the node it came from, reversed if that node favours the right class.
        """
        scores = self.tally(activity)[0]
        right = float(scores[label])
        scores[label] = -np.inf
        wrong = int(scores.argmax())
        if right > scores[wrong]:
            return False
        outputs = [nodes[0] for nodes in activity]
        voting = zip(self.layers, outputs[1:], strict=True)
        firing = sum(nodes.sum() for layer, nodes in voting if layer.votes.size)
        share = np.float32(self.rate * (scores[wrong] - right + self.margin) / max(firing, 1))
        errors = np.zeros_like(outputs[DEPTH])
        for level in range(DEPTH, 0, -1):
            layer = self.layers[level - 1]
            if layer.votes.size:
                votes = layer.votes.reshape(-1, self.classes)
                shares = share * outputs[level]
                errors += shares * np.sign(votes[:, wrong] - votes[:, label])
                votes[:, wrong] -= shares
            errors = layer.reweight(errors, outputs[level - 1])
        return True

    def candidate(self, activity: list[Singles]) -> Candidate | None:
        """A transform from one image's `activity`, in a layer drawn among those that offer one."""
        for level in (1 + self.rng.permutation(DEPTH)).tolist():
            if found := extract(level, activity[level - 1][0], self.tolerance, self.rng):
                return found
        return None

    def add(self, candidate: Candidate) -> None:
        """Copy a transform to every place in its layer, and link each copy to the classes."""
        if not self.grows:
            raise ValueError(f"{self.variant} is a fixed network, which takes no new transforms")
        self.generated += 1
        born = replace(candidate.transform, born=np.array([self.generated]))
        self.layers[candidate.level - 1] += self._with_votes(born)

    def worth(self, rows: Singles) -> list[Floats]:
        """For each layer's transforms, how much their votes between classes vary over `rows`."""
        worth = []
        for layer, outputs in zip(self.layers, self.activity(rows)[1:], strict=True):
            maps = outputs.reshape(len(rows), *layer.sources.shape[:2]).swapaxes(0, 1)
            votes = (maps @ layer.votes).astype(float)
            votes -= votes.sum(axis=2, keepdims=True) / self.classes
            worth.append(votes.var(axis=1).sum(axis=1))
        return worth

    def discard(self, rows: Singles) -> int | None:
        """Drop the generated transform of least worth that no other reads; return its `born`."""
        spare = []
        for level, worth in enumerate(self.worth(rows), 1):
            read = self.layers[level].parents[:, 0] if level < DEPTH else np.zeros(0)
            leaves = np.setdiff1d(np.flatnonzero(self.layers[level - 1].born), read)
            spare += [(worth[index], level, index) for index in leaves]
        if not spare:
            return None
        _, level, index = min(spare)
        layer = self.layers[level - 1]
        self.layers[level - 1] = layer[np.arange(len(layer)) != index]
        if level < DEPTH:
            above = self.layers[level]
            above.sources[above.parents > index] -= side(level) ** 2
        return int(layer.born[index])

    def picture(self, level: int, index: int) -> Floats:
        """The weights that a transform's central copy puts on the retina, along all its paths."""
        if not (1 <= level <= DEPTH and 0 <= index < len(self.layers[level - 1])):
            sizes = f"layers 1 to {DEPTH} hold {self.transforms}"
            raise ValueError(f"there is no transform {index} in layer {level}; {sizes}")
        wide = side(level)
        nodes = np.array([(index * wide + wide // 2) * wide + wide // 2])
        strengths = np.ones(1)
        for layer in self.layers[level - 1 :: -1]:
            transform, place = np.divmod(nodes, layer.sources.shape[1])
            sources = layer.sources[transform, place]
            linked = sources != ABSENT
            nodes = sources[linked]
            strengths = (strengths[:, None] * layer.weights[transform])[linked]
        return np.bincount(nodes, strengths, SIDE**2).reshape(SIDE, SIDE).astype(float)

    def __repr__(self) -> str:
        return f"<CP.{self.variant}: transforms {self.transforms}, {self.links:,} links>"
