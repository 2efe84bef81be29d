"""Small scenes whose answers are known because they are drawn."""

import numpy as np
from scipy import ndimage


def blobs(count=2, side=160, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), 12)
    return np.digitize(field, np.quantile(field, np.arange(1, count) / count))


def pair(seed=0, height=80, width=140):
    """Two views of a square at disparity 12 before a wall at 4, the truth, and what is hidden."""
    rng = np.random.default_rng(seed)
    wall, square = ndimage.gaussian_filter(rng.random((2, height, width + 20, 3)), (0, 1, 1, 0))
    wall, square = (wall - 0.5) * 500 + 100, (square - 0.5) * 500 + 150
    left, right = wall[:, :width].copy(), wall[:, 4 : width + 4].copy()
    left[20:60, 60:100] = right[20:60, 48:88] = square[20:60, 60:100]
    truth, hidden = np.full((height, width), 4), np.zeros((height, width), bool)
    truth[20:60, 60:100], hidden[20:60, 52:60], hidden[:, :4] = 12, True, True
    return left.clip(0, 255).astype(np.uint8), right.clip(0, 255).astype(np.uint8), truth, hidden


def stroked(truth):
    """Short dashes well inside each class, which counts from 1."""
    inside = ndimage.maximum_filter(truth, 11) == ndimage.minimum_filter(truth, 11)
    y, x = np.indices(truth.shape)
    return (truth * (inside & (y % 40 // 5 == 3) & (x % 50 < 35))).astype(np.uint8)


def coloured(seed=0, count=3, side=160):
    truth = blobs(count, side, seed)
    colours = np.array([[170, 110, 90], [100, 150, 100], [100, 110, 170]])
    noise = np.random.default_rng(seed).normal(0, 18, (side, side, 3))
    return (colours[truth] + noise).clip(0, 255).astype(np.uint8), truth + 1


def woven(seed=0, side=200):
    """Two textures with the same greys: one streaked across, and one down."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((side, side))
    truth = np.hypot(y - rng.integers(80, 120), x - rng.integers(80, 120)) < 60
    streaks = ndimage.gaussian_filter(rng.normal(size=(side, side)), (0.5, 2))
    image = 128 + 35 * np.where(truth, streaks, streaks.T) / streaks.std()
    return image.clip(0, 255).astype(np.uint8), truth + 1


def calibration_error(confidence, right):
    bins = np.minimum(confidence * 15, 14).astype(int).ravel()
    return abs(np.bincount(bins, (confidence - right).ravel())).sum() / bins.size
