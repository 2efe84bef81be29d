"""Geodesic distance from strokes, by raster scans (Toivanen 1996; Criminisi et al. 2008)."""

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Singles
from necker.runtime.jit import lean_kernel
from necker.vision.mrf.prior import ENDS, STEPS, LinkWeights

PLAIN_STEP = 0.01  # the length of a step across which colour does not change
FAR = 1e6


def geodesic_distances(strokes: NDArray, classes: int, contrasts: LinkWeights) -> Singles:
    """The shortest paths [class, row, column] from `strokes`, which has classes from 1.

    A path is as long as the squared changes of colour along it, so one edge outweighs much grain.
    """
    lengths = np.full((len(STEPS), len(strokes) + 2, strokes.shape[1] + 2), FAR, np.float32)
    for length, step, (first, _), contrast in zip(lengths, STEPS, ENDS, contrasts, strict=True):
        length[1:-1, 1:-1][first] = contrast + PLAIN_STEP * (1 + all(step))
    own = np.pad(strokes, 1) == np.arange(1, classes + 1)[:, None, None]
    distances = ~own * np.float32(FAR)
    for distance in distances:
        for way in 1, -1, 1, -1:
            _raster_scan(distance, lengths, way)
    return distances[:, 1:-1, 1:-1]


@lean_kernel
def _raster_scan(distance: Singles, lengths: Singles, way: int) -> None:
    """Shorten paths in reading order or, if `way` is -1, in reverse. The border is left out."""
    (height, width), back = distance.shape, int(way > 0)  # a link is kept at its first pixel
    for y in range(1, height - 1) if back else range(height - 2, 0, -1):
        row = distance[y, 1:-1]
        for k in range(1, len(STEPS)):
            shift = way * STEPS[k][1]
            last, links = distance[y - way, 1 - shift :], lengths[k, y - back, 1 - back * shift :]
            for x in range(width - 2):
                row[x] = min(row[x], last[x] + links[x])
        shortest = np.float32(FAR)
        for x in range(1, width - 1) if back else range(width - 2, 0, -1):
            shortest = distance[y, x] = min(distance[y, x], shortest + lengths[0, y, x - back])
