"""Data augmentation: random affine warps, mirroring, and oversampling of rare classes."""

import numpy as np
from numpy.typing import NDArray

from necker.pyramid.forward.batch import UNWARPED, Images, Views

OVERSAMPLING_POWER = 0.75  # 0 draws classes as often as they come; 1 draws all equally often
MOST_REPEATS = 100
FEWEST_FOR_MIRROR = 20  # held-out images
SHIFT, SHEAR = 0.045, 0.1  # the scale of a random warp; the shift is a share of the side


def oversampling(counts: NDArray) -> NDArray[np.float64]:
    """How often an epoch holds each image of a class, given the `counts` of the classes."""
    return np.minimum((counts.max() / np.maximum(counts, 1)) ** OVERSAMPLING_POWER, MOST_REPEATS)


def mirror_is_harmless(
    plain: NDArray, mirrored: NDArray, labels: NDArray, initial_loss: float
) -> bool:
    """Whether held-out images have much the same losses in a mirror, overall and in each class.

    `initial_loss` is the mean loss before any learning.
    """
    if len(labels) < FEWEST_FOR_MIRROR:
        return False
    rise = mirrored - plain
    by_class = np.bincount(labels, rise) / np.sqrt(np.maximum(np.bincount(labels), 1))
    allowed = 0.1 * min(plain.mean(), initial_loss - plain.mean())
    return bool(rise.mean() < allowed and by_class.max() <= 4 * rise.std())


class Augmenter:
    """An endless, shuffled stream of randomly warped views of the images in `training`."""

    def __init__(
        self,
        images: Images,
        labels: NDArray,
        training: NDArray,
        mirrored: bool,
        rng: np.random.Generator,
    ) -> None:
        self.mirrored = mirrored
        self._rng = rng
        pool = np.flatnonzero(training)
        copies = np.rint(oversampling(np.bincount(labels[pool])))[labels[pool]]
        self._epoch = np.repeat(pool, copies.astype(int))
        self._waiting = pool[:0]
        # The fewer the images, the more of them are warped, and the further.
        plenty = min(1.0, np.sqrt(len(pool) / 50_000))
        (height, width) = images.shape[1:3]
        self._share_moved = 1 - plenty / 2
        full = np.array([SHIFT * height, SHEAR, SHEAR, SHIFT * width, SHEAR, SHEAR], np.float32)
        self._reach = full * np.float32(1.65 - 1.15 * plenty)

    def draw(self, count: int) -> Views:
        """The next `count` views."""
        if len(self._waiting) < count:
            epochs = np.tile(self._epoch, (-(-count // len(self._epoch)), 1))
            self._waiting = np.append(self._waiting, self._rng.permuted(epochs, axis=1))
        rows, self._waiting = self._waiting[:count], self._waiting[count:]
        uniform = self._rng.random((count, 8), np.float32)
        moved = uniform[:, 6:7] < self._share_moved
        warps = UNWARPED + (2 * uniform[:, :6] - 1) * self._reach * moved
        if self.mirrored:
            warps[uniform[:, 7] < 0.5, 5] *= -1
        return Views(rows, warps)
