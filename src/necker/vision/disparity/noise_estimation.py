"""The noise in a stereo pair, and its removal.

The estimate is Immerkær's (1996), with a median for the mean. Fine texture passes for noise there,
so it is capped by what is left after the two views are matched.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from necker.images.filters import blur, enlarge, shrink
from necker.model.arrays import Bytes

SLIGHT = 9.0  # a deviation, of 255, that matching can ignore
CELL, BROAD = 8, 6  # shading is the mean within BROAD cells of CELL pixels a side
ROWS, RUN = 12, 32  # the rows that are sampled, and the pixels of one that are matched together


def noise_in(left: Bytes, right: Bytes, most: int) -> float:
    """The deviation of the noise in a pair with disparities up to `most`; 0 if it is SLIGHT."""
    height, width = left.shape[:2]
    if height < 3 or width < RUN:
        return 0.0
    rows = np.arange(1, height - 1, height // ROWS + 1)
    variances = [_laplacian_deviation(view, rows) ** 2 for view in (left, right)]
    noise = float(np.sqrt(sum(variances) / 2))
    if noise > SLIGHT:
        green = left.shape[2] // 2
        noise = min(noise, _residual_deviation(left[rows, :, green], right[rows, :, green], most))
    return noise if noise > SLIGHT else 0.0


def smoothed(view: Bytes) -> Bytes:
    """Means of 3x3 pixels, less the broad shading, so that colours compare under any light."""
    planes = blur(np.moveaxis(view, 2, 0), 1)
    light = blur(np.array([shrink(plane, CELL) for plane in planes]), BROAD)
    planes -= enlarge(light - 128.5, CELL, view.shape[:2])
    return np.moveaxis(planes.clip(0, 255).astype(np.uint8), 0, 2)


def _laplacian_deviation(view: Bytes, rows: NDArray) -> float:
    """From second differences both ways, which cancel shading and straight edges."""
    bends = view[rows - 1].astype(np.int16) + view[rows + 1] - 2 * view[rows].astype(np.int16)
    sizes = abs(np.diff(bends, 2, 1)).ravel()
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) / (6 * 0.6745)


def _residual_deviation(left: Bytes, right: Bytes, most: int) -> float:
    """The usual deviation that is left in a run of pixels by its best match, at any exposure."""
    ours, theirs = (sliding_window_view(rows, RUN, 1) for rows in (left, right))
    starts = np.linspace(min(most, ours.shape[1] - 1), ours.shape[1] - 1, 8).astype(int)
    places = (starts[:, None] - np.arange(most + 1)).clip(min=0)
    one, other = (
        runs - runs.mean(-1, np.float32, keepdims=True)
        for runs in (ours[:, starts], theirs[:, places])
    )
    shared = np.einsum("rsx,rsdx->rsd", one, other).clip(min=0)
    explained = (shared**2 / np.square(other).sum(3).clip(min=1)).max(2)
    return float(np.sqrt(np.median(np.square(one).sum(2) - explained).clip(min=0) / RUN))
