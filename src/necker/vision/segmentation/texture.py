"""Evidence for segmentation: what each class looks like, in colour and in texture."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur, shrink
from necker.model.arrays import Singles
from necker.pyramid import maps
from necker.pyramid.maps import Transforms

BINS = 32  # for each channel
BLURS = ((0.7, 1.0), (2.0, 0.3), (6.0, 0.09))  # widths in bins, and their shares
FLOOR = 4.0  # the most that colour, or texture, can say against a class
HALF_FAMILIAR = 0.3  # a density, as a share of that of colours drawn at random
CELL = 4  # pixels along the side of a cell of texture, at the working size
OCTAVES = 3  # from the working size down
CANDIDATES, WINNERS, GROWTH_ROUNDS = 64, 16, 2
DECAY = 0.01
STEPS = 30


def colour_bins(image: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """Each pixel's place in a histogram."""
    bins = np.zeros(image.shape[:2], np.uint16)
    for channel in range(image.shape[2]):
        bins = bins * BINS + image[..., channel] // (256 // BINS)
    return bins


class Palette(NamedTuple):
    """For each [class, bin]: the `costs` of a colour, and how `familiar` it is, from 0 to 255."""

    costs: Singles
    familiar: NDArray[np.uint8]


def palette(bins: NDArray, labels: NDArray, classes: int, channels: int) -> Palette:
    """From blurred histograms of pixels whose `labels` are known."""
    size = BINS**channels
    found = np.bincount((labels.astype(np.intp) * size + bins).ravel(), minlength=classes * size)
    counts = found.reshape(classes, size).astype(np.float32)
    counts /= counts.sum(1, keepdims=True).clip(min=1)
    density, places = np.full_like(counts, 1e-12), np.arange(BINS, dtype=np.float32)
    for width, share in BLURS:
        # The bound keeps products clear of denormal numbers, which are slow.
        spread = np.exp(-(np.square((places[:, None] - places) / width) / 2).clip(max=20))
        blurred, spread = counts, spread / spread.sum(1, keepdims=True)
        for _ in range(channels):  # blur the first axis and make it the last
            blurred = blurred.reshape(classes, BINS, -1).swapaxes(1, 2) @ spread
        density += share * blurred.reshape(classes, size)
    familiar = 255 * density / (density + np.float32(HALF_FAMILIAR / size))
    return Palette(floored(np.log(density)), familiar.astype(np.uint8))


def floored(scores: Singles) -> Singles:
    """Costs from log likelihoods [class, ...]."""
    return np.minimum(scores.max(0) - scores, np.float32(FLOOR))


class Texture:
    """An image's `features` [feature, cell]: each detector at each octave, then grown `transforms`.

    The transforms read the image at its working size, which is `halvings` octaves down.
    """

    def __init__(self, image: NDArray[np.uint8], halvings: int) -> None:
        grey = sum(image[..., c].astype(np.float32) for c in range(image.shape[2])) / image.shape[2]
        parts = []
        for octave in range(halvings + OCTAVES):
            detected = maps.detect(grey)
            parts.append(maps.cell_means(detected, maps.relays(), CELL << halvings >> octave))
            if octave == halvings:
                self._maps = detected
            grey = shrink(grey, 2)
        self.shape = parts[0].shape[1:]
        self.features, self.transforms = self._smooth(np.concatenate(parts)), maps.relays()[:0]

    def add(self, transforms: Transforms, features: Singles | None = None) -> None:
        """Take on more transforms, whose `features` may be known already."""
        features = self._outputs(transforms) if features is None else features
        self.features = np.concatenate([self.features, features])
        self.transforms = np.concatenate([self.transforms, transforms])

    def grow(self, cells: NDArray, labels: NDArray, classes: int, rng: np.random.Generator) -> None:
        """Lift transforms from the worst-fitted `cells`, and keep those that explain the errors."""
        for _ in range(GROWTH_ROUNDS):
            known = self.features[:, cells]
            scores = Readout.fit(self.features, cells, labels, classes).scores(known)
            errors = (labels == np.arange(classes)[:, None]) - _softmax(scores)
            hard = cells[np.argsort(-abs(errors).sum(0))[: len(cells) // 10 + 1]]
            places = np.array(np.divmod(rng.choice(hard, 512), self.shape[1])) * CELL
            last = np.array(self._maps.shape[1:])[:, None] - 2 * maps.MARGIN - 1
            y, x = np.minimum(places + rng.integers(CELL, size=places.shape), last)
            candidates = maps.extract(self._maps, y, x, CANDIDATES, rng)
            if not len(candidates):  # nothing fires in a flat area
                return
            outputs = self._outputs(candidates)
            old, new = _standard(known)[0], _standard(outputs[:, cells])[0]
            gram = old @ old.T + DECAY * len(cells) * np.eye(len(old), dtype=np.float32)
            new -= np.linalg.solve(gram, old @ new.T).T @ old
            worth = np.square(new @ errors.T).sum(1) / (np.square(new).sum(1) + DECAY * len(cells))
            best = np.argsort(-worth)[:WINNERS]
            self.add(candidates[best], outputs[best])

    def _outputs(self, transforms: Transforms) -> Singles:
        return np.sqrt(self._smooth(maps.cell_means(self._maps, transforms, CELL)))

    def _smooth(self, means: Singles) -> Singles:
        return blur(blur(means, 1), 1).reshape(len(means), self.shape[0] * self.shape[1])


@dataclass(frozen=True, eq=False)
class Readout:
    """A softmax over classes: `weights` [class, feature] and `biases` [class, 1]."""

    weights: Singles
    biases: Singles

    @classmethod
    def fit(cls, features: Singles, cells: NDArray, labels: NDArray, classes: int) -> "Readout":
        """Learn the `labels` of some `cells`, among which every class counts alike.

        Steps use a fixed bound on the curvature, with momentum.
        """
        sizes = np.bincount(labels, minlength=classes)
        distinct, repeats = np.unique(cells * classes + labels, return_counts=True)
        cells, labels = np.divmod(distinct, classes)
        standard, mean, scale = _standard(features[:, cells])
        inputs = np.vstack([standard, np.ones_like(standard[:1])])
        goals = (labels == np.arange(classes)[:, None]).astype(np.float32)
        shared = inputs * (repeats / (classes * sizes[labels])).astype(np.float32)
        curvature = shared @ inputs.T / 3 + DECAY * np.eye(len(inputs))
        inverse = np.linalg.inv(curvature).astype(np.float32)
        weights = ahead = np.zeros((classes, len(inputs)), np.float32)
        for step in range(STEPS):
            slope = (goals - _softmax(ahead @ inputs)) @ shared.T - DECAY * ahead
            weights, last = ahead + slope @ inverse, weights
            ahead = weights + step / (step + 3) * (weights - last)
        plain = weights[:, :-1] / scale.T
        return cls(plain, weights[:, -1:] - plain @ mean)

    def scores(self, features: Singles) -> Singles:
        """Log likelihoods [class, cell], up to a constant for each cell."""
        return self.weights @ features + self.biases


def _standard(features: Singles) -> tuple[Singles, Singles, Singles]:
    # What hardly varies is mostly rounding, so it is not magnified in full.
    mean, scale = features.mean(1, keepdims=True), features.std(1, keepdims=True) + 0.1
    return (features - mean) / scale, mean, scale


def _softmax(scores: Singles) -> Singles:
    odds = np.exp((scores - scores.max(0)).clip(min=-30))
    return odds / odds.sum(0)
