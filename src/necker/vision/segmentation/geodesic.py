"""Evidence from where the strokes are: a pixel tends to the class that it can reach most easily."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Singles
from necker.runtime.jit import lean_kernel
from necker.vision.mrf.checkerboard import STEPS, ends

PLAIN_STEP = 0.01  # the length of a step across which colour does not change
FAR = 1e6


def distances_from(strokes: NDArray, classes: int, contrasts: Sequence[Singles]) -> Singles:
    """The shortest paths [class, row, column] from `strokes`, which has classes from 1.

    A path is as long as the squared changes of colour along it, so one edge outweighs much grain.
    """
    lengths = np.full((len(STEPS), len(strokes) + 2, strokes.shape[1] + 2), FAR, np.float32)
    for length, step, contrast in zip(lengths, STEPS, contrasts, strict=True):
        length[1:-1, 1:-1][ends(step)[0]] = contrast + PLAIN_STEP * (1 + all(step))
    own = np.pad(strokes, 1) == np.arange(1, classes + 1)[:, None, None]
    distances = ~own * np.float32(FAR)
    for distance in distances:
        _spread(distance, lengths)
    return distances[:, 1:-1, 1:-1]


@lean_kernel
def _spread(distance: Singles, lengths: Singles) -> None:
    """Shorten paths by passes down and up the image, twice."""
    height, width = distance.shape[0] - 2, distance.shape[1] - 2
    across, down, right, left = lengths[0], lengths[1], lengths[2], lengths[3]
    for _ in range(2):
        for y in range(1, height + 1):
            row, last = distance[y], distance[y - 1]
            for x in range(width):
                slant = min(last[x] + right[y - 1, x], last[x + 2] + left[y - 1, x + 2])
                row[x + 1] = min(row[x + 1], last[x + 1] + down[y - 1, x + 1], slant)
            for x in range(width):
                row[x + 1] = min(row[x + 1], row[x] + across[y, x])
        for y in range(height, 0, -1):
            row, last = distance[y], distance[y + 1]
            for x in range(width):
                slant = min(last[x + 2] + right[y, x + 1], last[x] + left[y, x + 1])
                row[x + 1] = min(row[x + 1], last[x + 1] + down[y, x + 1], slant)
            for x in range(width, 0, -1):
                row[x] = min(row[x], row[x + 1] + across[y, x])
