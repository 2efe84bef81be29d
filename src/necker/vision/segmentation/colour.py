"""Each class's colours, as a histogram smoothed by a mixture of Gaussian kernels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Bytes, Singles

BINS = 32  # for each channel
BLURS = ((0.7, 1.0), (2.0, 0.3), (6.0, 0.09))  # widths in bins, and their shares
MOST_COST = 4.0  # the highest cost that colour, or texture, can give a class
HALF_FAMILIAR = 0.3  # a density, as a share of that of colours drawn at random


def colour_bins(image: Bytes) -> NDArray[np.uint16]:
    """Each pixel's place in a histogram."""
    bins = np.zeros(image.shape[:2], np.uint16)
    for channel in range(image.shape[2]):
        bins = bins * BINS + image[..., channel] // (256 // BINS)
    return bins


class ColourModel(NamedTuple):
    """For each [class, bin]: the `costs` of a colour, and how `familiar` it is.

    That is 255 d / (d + HALF_FAMILIAR), for a density d as a share of the uniform one.
    """

    costs: Singles
    familiar: Bytes


def fit_colours(bins: NDArray, labels: NDArray, classes: int, channels: int) -> ColourModel:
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
    return ColourModel(truncated_costs(np.log(density)), familiar.astype(np.uint8))


def truncated_costs(scores: Singles) -> Singles:
    """Log likelihoods [class, ...] as costs above the best class's, up to MOST_COST."""
    return np.minimum(scores.max(0) - scores, np.float32(MOST_COST))
