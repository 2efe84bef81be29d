"""Which images teach and which are held out, and the jittered copies in which they are shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.pyramid.circuit import UNWARPED, Images, Views

MOST_HELD_OUT = 2048
ENOUGH_HELD_OUT = 1000
MOST_FOLDS = 4
EVENNESS = 0.75  # 0 shows classes as often as they come; 1 shows all equally often
MOST_REPEATS = 100
FEWEST_FOR_MIRROR = 20
PLENTY = 20_000  # with so many images, those held out are not missed
NEVER, NO_FOLD = -1, -2
SHIFT, SHEAR = 0.045, 0.1  # the reach of a full jitter; the shift is a share of the side


@dataclass(frozen=True, eq=False)
class Folds:
    """How images are held out. One set of class weights is learned for each of `left_out`.

    A set never sees the fold that it leaves out, so its scores there are honest. The last set
    gives the model's answers; unless images are plentiful, it leaves nothing out.
    """

    share: float  # of each class, in each fold
    left_out: tuple[int, ...]

    @classmethod
    def for_count(cls, images: int) -> "Folds":
        """The folds for so many images."""
        if images >= PLENTY:
            return cls(MOST_HELD_OUT / images, (0,))
        share = min(1 / MOST_FOLDS, ENOUGH_HELD_OUT / images)
        count = min(MOST_FOLDS, max(1, round(ENOUGH_HELD_OUT / (share * images))))
        return cls(share, (*range(count), NO_FOLD))

    def deal(self, labels: NDArray, rng: np.random.Generator) -> NDArray[np.int8]:
        """The fold of each image, or `NEVER`. A class's only image is never held out."""
        order = rng.permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        folds = np.empty(len(labels), np.int8)
        turn = (np.arange(len(labels)) + rng.integers(2**20)) % round(1 / self.share)
        folds[order] = np.where(turn <= max(self.left_out), turn, NEVER)
        folds[np.bincount(labels)[labels] < 2] = NEVER
        return folds

    def taking_part(self, folds: NDArray) -> NDArray[np.bool_]:
        """[set, image]: whether a set of weights may learn from an image in that fold."""
        return np.array(self.left_out)[:, None] != folds


def repeats(counts: NDArray) -> NDArray[np.float64]:
    """How often to show an image of each class: more often where the class is rare."""
    return np.minimum((counts.max() / np.maximum(counts, 1)) ** EVENNESS, MOST_REPEATS)


def mirror_is_harmless(plain: NDArray, mirrored: NDArray, labels: NDArray, blind: float) -> bool:
    """Whether held-out images have much the same losses in a mirror, overall and in each class.

    `blind` is the mean loss before any learning.
    """
    if len(labels) < FEWEST_FOR_MIRROR:
        return False
    rise = mirrored - plain
    by_class = np.bincount(labels, rise) / np.sqrt(np.maximum(np.bincount(labels), 1))
    allowed = 0.1 * min(plain.mean(), blind - plain.mean())
    return bool(rise.mean() < allowed and by_class.max() <= 4 * rise.std())


class Lessons:
    """An endless, shuffled stream of jittered views of the images that are `taught`."""

    def __init__(
        self,
        images: Images,
        labels: NDArray,
        taught: NDArray,
        mirrored: bool,
        rng: np.random.Generator,
    ) -> None:
        self.mirrored, self._rng, pool = mirrored, rng, np.flatnonzero(taught)
        copies = np.rint(repeats(np.bincount(labels[pool])))[labels[pool]]
        self._deck, self._waiting = np.repeat(pool, copies.astype(int)), pool[:0]
        # The fewer the images, the more often and the further a model needs to see them moved.
        plenty, (height, width) = min(1.0, np.sqrt(len(pool) / 50_000)), images.shape[1:3]
        self._share_moved = 1 - plenty / 2
        full = np.array([SHIFT * height, SHEAR, SHEAR, SHIFT * width, SHEAR, SHEAR], np.float32)
        self._reach = full * np.float32(1.65 - 1.15 * plenty)

    def draw(self, count: int) -> Views:
        """The next `count` views."""
        if len(self._waiting) < count:
            decks = np.tile(self._deck, (-(-count // len(self._deck)), 1))
            self._waiting = np.append(self._waiting, self._rng.permuted(decks, axis=1))
        rows, self._waiting = self._waiting[:count], self._waiting[count:]
        dice = self._rng.random((count, 8), np.float32)
        warps = UNWARPED + (2 * dice[:, :6] - 1) * self._reach * (dice[:, 6:7] < self._share_moved)
        if self.mirrored:
            warps[dice[:, 7] < 0.5, 5] *= -1
        return Views(rows, warps)
