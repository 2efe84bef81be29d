"""A contrast-sensitive Potts model of one image, annealed at a working size and then in full."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur, enlarge, shrink
from necker.model.arrays import Bytes, Singles
from necker.runtime.budget import Budget
from necker.vision.mrf.multiscale import Multiscale
from necker.vision.mrf.prior import ENDS, STEPS, Labels, PairPrices
from necker.vision.segmentation.colour import colour_bins, truncated_costs
from necker.vision.segmentation.texture import CELL, TextureClassifier, TextureFeatures
from necker.vision.tasks import boundaries, logistic

WORKING_PIXELS = 400_000  # a larger image is halved until it has no more
LINK, LEAST_LINK = 12.0, 0.05  # a link weighs LINK * (LEAST_LINK + exp(-contrast))
SWEEPS = 24
FULL_SIZE_SWEEPS = 64
# A logistic regression for a label being right: a constant, then a weight for each feature.
CALIBRATION = (1.65, -0.56, -5.52, 0.37, -1.21, 0.53, 0.68)


class StrokeEvidence(NamedTuple):
    """The evidence from before self-training, against which confidence is measured.

    `costs` and `remoteness` from the strokes are [class, row, column]; `familiar` is as in a
    `ColourModel`.
    """

    costs: Singles
    familiar: Bytes
    remoteness: Singles | np.float32


def contrasts(image: Bytes, directions: int) -> list[Singles]:
    """The squared change of colour along each link, over twice its mean in the whole image."""
    planes = [image[..., channel].astype(np.float32) for channel in range(image.shape[2])]
    changes: list[Any] = [
        sum(np.square(plane[one] - plane[other]) for plane in planes)
        for one, other in ENDS[:directions]
    ]
    mean = sum(float(change.sum()) for change in changes) / max(sum(map(np.size, changes)), 1)
    return [change * np.float32(0.5 / max(mean, 1)) for change in changes]


def halvings_for(image: NDArray) -> int:
    """How many times an image is halved to reach its working size."""
    return max(0, int(np.ceil(np.log2(image.shape[0] * image.shape[1] / WORKING_PIXELS) / 2)))


class ImageCrf:
    """An `image` of bytes, with texture measured `halvings` octaves down. Labels count from 0."""

    def __init__(
        self, image: Bytes, classes: int, halvings: int, rng: np.random.Generator, budget: Budget
    ):
        self.image, self.classes, self._rng, self._budget = image, classes, rng, budget
        self.factor, self._cell = 2 ** halvings_for(image), CELL << halvings
        small = image
        if self.factor > 1:
            small = np.rint(np.stack([shrink(p, self.factor) for p in image.transpose(2, 0, 1)], 2))
        self.shape, self.bins = small.shape[:2], colour_bins(small.astype(np.uint8))
        self.texture = TextureFeatures(image, halvings)
        self.contrasts = contrasts(small, len(STEPS))
        self.annealer = self._annealer(self.shape, self.contrasts)

    def cells_of(self, y: NDArray, x: NDArray) -> NDArray:
        """The cells of texture that hold these pixels of the full image."""
        return y // self._cell * self.texture.shape[1] + x // self._cell

    def texture_costs(self, classifier: TextureClassifier) -> Singles:
        """Costs [class, row, column] at the working size."""
        scores = classifier.scores(self.texture.features).reshape(-1, *self.texture.shape)
        return truncated_costs(enlarge(scores, self._cell / self.factor, self.shape))

    def minimise(self, costs: Singles, strokes: NDArray | None) -> Labels:
        """The labels at the working size, for `costs` [class, row, column]."""
        return self.annealer.anneal(_clamped(np.stack([*costs], 2), strokes), SWEEPS)

    def finish(
        self,
        labels: Labels,
        evidence: StrokeEvidence,
        colours: Singles,
        others: Singles,
        strokes: NDArray | None,
    ) -> tuple[Labels, Singles]:
        """Labels and confidence at full size, where borders move to the exact edges of colour."""
        shape, factor = self.image.shape[:2], self.factor
        confidence = self.confidence(labels, evidence, colours.take(self.bins, 1) + others)
        if factor > 1:
            confidence = enlarge(confidence[None], factor, shape)[0]
            rows, columns = (np.arange(side) // factor for side in shape)
            bins, costs = colour_bins(self.image), np.empty((*shape, self.classes), np.float32)
            for label, (colour, other) in enumerate(zip(colours, others, strict=True)):
                # Far from a border, the choice made at the working size stands.
                other = np.where(blur(labels == label, 2) > 0, other, np.inf)
                costs[..., label] = colour[bins] + other[rows][:, columns]
            annealer = self._annealer(shape, contrasts(self.image, 2))
            labels = annealer.refine(
                _clamped(costs, strokes), labels[rows][:, columns], FULL_SIZE_SWEEPS
            )
        if strokes is not None:
            confidence[strokes > 0] = 1
        return labels, confidence

    def confidence(self, labels: Labels, evidence: StrokeEvidence, costs: Singles) -> Singles:
        """The probability that each label is right, where the final `costs` chose them."""
        own = labels == np.arange(self.classes)[:, None, None]

        def margin(costs: Singles) -> Singles:
            return (costs + own * np.float32(100)).min(0) - (costs * own).sum(0)

        borders = boundaries(labels)
        close, near = np.sqrt(blur(borders, 2)), np.sqrt(blur(borders, 12))
        size = evidence.familiar.shape[1]
        known = blur(evidence.familiar.take(labels * np.intp(size) + self.bins), 4) / 255
        remote, backing = (
            (evidence.remoteness * own).sum(0),
            known * blur(margin(evidence.costs), 12),
        )
        chances = logistic(CALIBRATION, [remote, near, near * margin(costs), close, known, backing])
        # A colour that its class has never shown was given to it by a guess.
        return np.minimum(chances, 1 / self.classes + 3 * known)

    def _annealer(self, shape: tuple[int, ...], changes: list[Singles]) -> Multiscale:
        links = [
            LINK / (2**0.5 if all(step) else 1) * (LEAST_LINK + np.exp(-contrast.clip(max=20)))
            for step, contrast in zip(STEPS, changes, strict=False)
        ]
        return Multiscale(shape, links, PairPrices.linear(self.classes), self._rng, self._budget)


def _clamped(costs: Singles, strokes: NDArray | None) -> Singles:
    if strokes is not None:
        y, x = np.nonzero(strokes)
        costs[y, x] = np.inf
        costs[y, x, strokes[y, x] - 1] = 0
    return costs
