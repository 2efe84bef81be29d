"""The stratified split of images into training and validation folds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MOST_HELD_OUT = 2048
ENOUGH_HELD_OUT = 1000  # over all folds
MOST_FOLDS = 4
PLENTY = 20_000  # from so many images up, the final weights also leave a fold out
NEVER = -1  # the fold of an image that is always trained on
NO_FOLD = -2  # what a set of weights leaves out if it trains on everything


@dataclass(frozen=True, eq=False)
class Folds:
    """Cross-validation of the read-out: one set of class weights is learned for each of `left_out`.

    A set is validated on the fold that it leaves out. The last set gives the model's answers; with
    fewer than `PLENTY` images, it leaves nothing out.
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

    def assign(self, labels: NDArray, rng: np.random.Generator) -> NDArray[np.int8]:
        """The fold of each image, or `NEVER`. A class's only image is never held out."""
        order = rng.permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        folds = np.empty(len(labels), np.int8)
        turn = (np.arange(len(labels)) + rng.integers(2**20)) % round(1 / self.share)
        folds[order] = np.where(turn <= max(self.left_out), turn, NEVER)
        folds[np.bincount(labels)[labels] < 2] = NEVER
        return folds

    def training_masks(self, folds: NDArray) -> NDArray[np.bool_]:
        """[set, image]: whether a set of weights may learn from an image in that fold."""
        return np.array(self.left_out)[:, None] != folds
