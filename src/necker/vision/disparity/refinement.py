"""Disparity refinement: the left-right check, a sub-pixel fit, and the filling of occlusions."""

import numpy as np
from numpy.typing import NDArray

from necker.engine.simd.tiles import whole
from necker.engine.simd.vectors import LANES, load, splat, store, where
from necker.model.arrays import Singles
from necker.runtime.jit import lean_kernel

SUPPORT = 2  # the reach of the windows in which a fractional disparity is fitted
SAME_SURFACE = 1.25  # disparities that differ by less
UNCONFIRMED = 2


def left_right_errors(left: NDArray, right: NDArray, least: int) -> NDArray[np.uint8]:
    """How far the right view's label is from each left one, up to UNCONFIRMED. 0 is `least`."""
    found = np.empty(left.shape, np.uint8)
    _left_right_errors(left, right, least, found)
    return found


def filled(disparities: Singles, unknown: NDArray[np.bool_]) -> Singles:
    """Each `unknown` pixel takes the lesser, so farther, of the nearest known values in its row."""
    found = disparities.copy()
    _fill(found, unknown)
    return found


def subpixel(
    labels: NDArray, occluded: NDArray, below: Singles, at: Singles, above: Singles
) -> Singles:
    """Fractional disparities, from the costs `at` the `labels` and one `below` and `above`."""
    # Costs rise about linearly on both sides of the true disparity, so a V is fitted to them.
    shift = ((below - above) / (2 * np.maximum(np.maximum(below, above) - at, 1))).clip(-0.5, 0.5)
    return sigma_filter(filled(sigma_filter(labels) + shift, occluded))


def sigma_filter(disparities: NDArray) -> Singles:
    """A sigma filter (Lee 1983): the mean of the nearby disparities that are about the same."""
    height, width = disparities.shape
    padded = np.full((height + 2 * SUPPORT, whole(width) + 2 * SUPPORT), np.inf, np.float32)
    padded[SUPPORT:-SUPPORT, SUPPORT : SUPPORT + width] = disparities
    means = np.empty((height, whole(width)), np.float32)
    _sigma_filter(padded, means)
    return means[:, :width]


@lean_kernel
def _left_right_errors(left: NDArray, right: NDArray, least: int, found: NDArray) -> None:
    height, width = left.shape
    for y in range(height):
        for x in range(width):
            there = np.uint64(x - least - left[y, x])
            gap = abs(right[y, there] - left[y, x]) if there < np.uint64(width) else UNCONFIRMED
            found[y, x] = min(gap, UNCONFIRMED)


@lean_kernel
def _fill(disparities: Singles, unknown: NDArray) -> None:
    height, width = unknown.shape
    for y in range(height):
        row, first = disparities[y], 0
        for x in range(width + 1):
            if x < width and unknown[y, np.uint64(x)]:
                continue
            if 0 < x - first < width:
                before = first - 1 if first else x
                after = x if x < width else before
                row[first:x] = min(row[before], row[after])
            first = x + 1


@lean_kernel
def _sigma_filter(padded: Singles, means: Singles) -> None:
    (height, width), pitch = means.shape, padded.shape[1]
    for y in range(height):
        for x in range(0, width, LANES):
            own = load(padded, (y + SUPPORT) * pitch + x + SUPPORT)
            total = size = splat(0, means)
            for v in range(2 * SUPPORT + 1):
                for u in range(2 * SUPPORT + 1):
                    near = load(padded, (y + v) * pitch + x + u)
                    alike = (near - own) * (near - own) < SAME_SURFACE**2
                    total, size = where(alike, total + near, total), where(alike, size + 1, size)
            store(means, y * width + x, total / size)
