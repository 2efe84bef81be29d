"""One image being segmented: its evidence, settled at a working size and then at its own."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur, enlarge, shrink
from necker.model.arrays import Singles
from necker.vision.mrf.checkerboard import STEPS, Rule, ends
from necker.vision.mrf.multiscale import Effort, Labels, Levels
from necker.vision.results import logistic
from necker.vision.segmentation.texture import CELL, Readout, Texture, colour_bins, floored

WORKING_PIXELS = 400_000  # a larger image is halved until it has no more
LINK, LEAST_LINK = 12.0, 0.05
SWEEPS = 24
FULL_SIZE_SWEEPS = 64
# The log odds that a label is right: a constant, then a weight for each of the clues.
CALIBRATION = (1.65, -0.56, -5.52, 0.37, -1.21, 0.53, 0.68)


class Support(NamedTuple):
    """What was known before an image taught itself, and so can judge the outcome.

    `costs` and `remoteness` from the strokes are [class, row, column]; `familiar` is a palette's.
    """

    costs: Singles
    familiar: NDArray[np.uint8]
    remoteness: Singles | np.float32


def contrasts(image: NDArray[np.uint8], directions: int) -> list[Singles]:
    """The squared change of colour along each link, over twice its mean in the whole image."""
    planes = [image[..., channel].astype(np.float32) for channel in range(image.shape[2])]
    changes: list[Any] = [
        sum(np.square(plane[one] - plane[other]) for plane in planes)
        for one, other in map(ends, STEPS[:directions])
    ]
    mean = sum(float(change.sum()) for change in changes) / max(sum(map(np.size, changes)), 1)
    return [change * np.float32(0.5 / max(mean, 1)) for change in changes]


def halvings_for(image: NDArray) -> int:
    """How many times an image is halved to reach its working size."""
    return max(0, int(np.ceil(np.log2(image.shape[0] * image.shape[1] / WORKING_PIXELS) / 2)))


class Canvas:
    """An `image` of bytes, with texture measured `halvings` octaves down. Labels count from 0."""

    def __init__(self, image: NDArray[np.uint8], classes: int, halvings: int, effort: Effort):
        self.image, self.classes, self.effort = image, classes, effort
        self.factor, self._cell = 2 ** halvings_for(image), CELL << halvings
        small = image
        if self.factor > 1:
            small = np.rint(np.stack([shrink(p, self.factor) for p in image.transpose(2, 0, 1)], 2))
        self.shape, self.bins = small.shape[:2], colour_bins(small.astype(np.uint8))
        self.texture = Texture(image, halvings)
        self.contrasts = contrasts(small, len(STEPS))
        self.levels = self._grid(self.shape, self.contrasts)

    def cells_of(self, y: NDArray, x: NDArray) -> NDArray:
        """The cells of texture that hold these pixels of the full image."""
        return y // self._cell * self.texture.shape[1] + x // self._cell

    def texture_costs(self, readout: Readout) -> Singles:
        """Costs [class, row, column] at the working size."""
        scores = readout.scores(self.texture.features).reshape(-1, *self.texture.shape)
        return floored(enlarge(scores, self._cell / self.factor, self.shape))

    def settle(self, costs: Singles, strokes: NDArray | None) -> Labels:
        """The labels at the working size, for `costs` [class, row, column]."""
        return self.levels.anneal(_clamped(np.stack([*costs], 2), strokes), SWEEPS)

    def finish(
        self,
        labels: Labels,
        support: Support,
        colours: Singles,
        others: Singles,
        strokes: NDArray | None,
    ) -> tuple[Labels, Singles]:
        """Labels and confidence at full size, where borders move to the exact edges of colour."""
        shape, factor = self.image.shape[:2], self.factor
        confidence = self.confidence(labels, support, colours.take(self.bins, 1) + others)
        if factor > 1:
            confidence = enlarge(confidence[None], factor, shape)[0]
            rows, columns = (np.arange(side) // factor for side in shape)
            bins, costs = colour_bins(self.image), np.empty((*shape, self.classes), np.float32)
            for label, (colour, other) in enumerate(zip(colours, others, strict=True)):
                # Far from a border, the choice made at the working size stands.
                other = np.where(blur(labels == label, 2) > 0, other, np.inf)
                costs[..., label] = colour[bins] + other[rows][:, columns]
            levels = self._grid(shape, contrasts(self.image, 2))
            labels = levels.refine(
                _clamped(costs, strokes), labels[rows][:, columns], FULL_SIZE_SWEEPS
            )
        if strokes is not None:
            confidence[strokes > 0] = 1
        return labels, confidence

    def confidence(self, labels: Labels, support: Support, costs: Singles) -> Singles:
        """The probability that each label is right, where the final `costs` chose them."""
        own = labels == np.arange(self.classes)[:, None, None]

        def lead(costs: Singles) -> Singles:
            return (costs + own * np.float32(100)).min(0) - (costs * own).sum(0)

        borders = np.zeros(self.shape, bool)
        borders[1:] = labels[1:] != labels[:-1]
        borders[:, 1:] |= labels[:, 1:] != labels[:, :-1]
        close, near = np.sqrt(blur(borders, 2)), np.sqrt(blur(borders, 12))
        size = support.familiar.shape[1]
        known = blur(support.familiar.take(labels * np.intp(size) + self.bins), 4) / 255
        remote, backing = (support.remoteness * own).sum(0), known * blur(lead(support.costs), 12)
        chances = logistic(CALIBRATION, [remote, near, near * lead(costs), close, known, backing])
        # A colour that its class has never shown was given to it by a guess.
        return np.minimum(chances, 1 / self.classes + 3 * known)

    def _grid(self, shape: tuple[int, ...], changes: list[Singles]) -> Levels:
        links = [
            LINK / (2**0.5 if all(step) else 1) * (LEAST_LINK + np.exp(-contrast.clip(max=20)))
            for step, contrast in zip(STEPS, changes, strict=False)
        ]
        return Levels(shape, links, Rule.linear(self.classes), self.effort)


def _clamped(costs: Singles, strokes: NDArray | None) -> Singles:
    if strokes is not None:
        y, x = np.nonzero(strokes)
        costs[y, x] = np.inf
        costs[y, x, strokes[y, x] - 1] = 0
    return costs
