"""Novelty detection: shrink the scores of images whose statistics lie outside the training range.

Class scores are sums of votes, so they can be large for a blank, inverted or random image.
"""

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Singles
from necker.pyramid.forward.batch import Images, read_only
from necker.runtime.jit import lean_kernel

# An image's statistics are its mean byte, that of its top and bottom rows, its log contrast, and
# its disorder: how neighbours differ, over how distant pixels do, which is 1 for mere noise.
# Shrinkage begins this far outside the training range, and is greatest twice as far out.
MARGINS = 48.0, 48.0, 1.1, 0.1
USUAL_DISORDER = 0.65  # less disorder than this is never novel
LEAST_FACTOR = 0.01  # of the scores; they keep their order
# The least and the greatest of each statistic, where nothing is known of them.
ANYTHING = np.array([[0, 0, -9, 0], [255, 255, 9, 1e9]], np.float32)


def range_of(images: Images) -> Singles:
    """The least and the greatest of each statistic, as [end, statistic]."""
    statistics = _measured(images, ANYTHING)[:, :-1]
    ends = np.array([statistics.min(0), statistics.max(0)])
    ends[:, -1] = 0, max(ends[1, -1], USUAL_DISORDER)
    return ends


def widened(known: Singles, images: Images) -> Singles:
    """A `known` range that also covers more `images`."""
    return np.sort(np.vstack([known, range_of(images)]), 0)[[0, -1]]


def shrinkage(images: Images, known: Singles) -> Singles:
    """The factor on each image's scores, as [image, 1], given the `known` range."""
    return _measured(images, known)[:, -1:]


def _measured(images: Images, known: Singles) -> Singles:
    found = np.empty((len(images), len(MARGINS) + 1), np.float32)
    rows = read_only(images.reshape(len(images), -1))
    _measure(rows, images.shape[2] * images.shape[3], images.shape[3], read_only(known), found)
    return found


@lean_kernel
def _measure(images: NDArray, line: int, channels: int, known: Singles, found: Singles) -> None:
    """Write each flat image's statistics, and then the factor on its scores."""
    size = images.shape[1]
    away = size // line // 2 * line + line // channels // 3 * channels
    for number in range(len(images)):
        image = images[number]
        total = border = down = across = distant = np.int64(0)
        below, beside, bottom = image[line:], image[channels:], image[size - line :]
        for k in range(size - line):
            own = np.int32(image[k])
            total += own
            down += abs(own - np.int32(below[k]))
            across += abs(own - np.int32(beside[k]))
        for one, other in (image, image[away:]), (image, image[size - away :]):
            for k in range(len(other)):
                distant += abs(np.int32(one[k]) - np.int32(other[k]))
        for k in range(line):
            border += np.int32(image[k]) + np.int32(bottom[k])
        found[number, 0], found[number, 1] = total / (size - line), border / (2 * line)
        found[number, 2] = np.log((down + across) / size + 0.25)
        excess = 1.0
        found[number, 3] = min(down, across) / (size - line) / (distant / size + 0.25)
        for k in range(len(MARGINS)):
            outside = max(known[0, k] - found[number, k], found[number, k] - known[1, k])
            excess = max(excess, outside / MARGINS[k])
        found[number, -1] = LEAST_FACTOR ** min(excess - 1, 1)
