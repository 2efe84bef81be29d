"""Extraction (Honavar & Uhr, 1989): candidate transforms, each from one place in one image."""

import numpy as np
from numpy.typing import NDArray

from necker.pyramid.detectors import WINDOW, whole_weights
from necker.pyramid.layers import REACH

WINDOWS_DRAWN = 8  # windows compared for each one extracted
NODES_DRAWN = 12  # nodes among which each link is drawn
NEGATED_SHARE = 0.3  # of the second links
FIRING = 16  # the activity above which a node has fired


def extract_windows(
    retina: NDArray[np.int16], count: int, rng: np.random.Generator
) -> NDArray[np.int16]:
    """Up to `count` detectors from high-variance windows of `retina` [channel, y, x, image].

    Each is a window less its mean brightness. A blank image yields nothing.
    """
    _, height, width, images = retina.shape
    ends = (height - WINDOW + 1, width - WINDOW + 1, images)
    y, x, image = rng.integers(0, ends, (count * WINDOWS_DRAWN, 3)).T
    windows = np.lib.stride_tricks.sliding_window_view(retina, (WINDOW, WINDOW), (1, 2))
    patches = windows[:, y, x, image].swapaxes(0, 1).astype(float)
    patches[:, :1] -= patches[:, :1].mean((2, 3), keepdims=True)
    priorities = np.sqrt(patches.std((1, 2, 3))) * rng.random(len(patches))
    best = priorities.reshape(count, -1).argmax(1) + WINDOWS_DRAWN * np.arange(count)
    return whole_weights(patches[best][priorities[best] > 0])


def extract_pairs(
    maps: NDArray[np.uint8], count: int, tolerance: float, rng: np.random.Generator
) -> NDArray[np.int16]:
    """Up to `count` transforms, each joining two neighbours in `maps` [node, y, x, image].

    The first link goes to a node that fired. So does the second, or else it is negated and goes
    to a node that was quiet. Where nothing fires, nothing is yielded.
    """
    nodes, height, width, images = maps.shape
    tries = 3 * count
    ends = (height - 2 * REACH, width - 2 * REACH, images)
    y, x, image = rng.integers(0, ends, (tries, 3)).T[..., None, None]
    parent = rng.integers(0, nodes, (tries, 2, NODES_DRAWN))
    down, across = rng.integers(-REACH, REACH + 1, (2, tries, 2, NODES_DRAWN))
    activity = maps[parent, y + down + REACH, x + across + REACH, image].astype(np.float32)
    negated = rng.random((tries, 2)) < [0, NEGATED_SHARE]
    odds = np.where(negated[..., None], np.square(np.square(260 - activity)), activity)
    won = (odds / rng.standard_exponential(odds.shape)).argmax(2)[..., None]
    parent, down, across, seen = (
        np.take_along_axis(drawn, won, 2)[..., 0] for drawn in (parent, down, across, activity)
    )
    weakest = np.where(negated, 255, seen).min(1, keepdims=True)
    thresholds = np.where(negated, np.ceil(seen + tolerance * weakest), (1 - tolerance) * seen)
    links = np.stack([parent, down, across, thresholds.clip(0, 255), negated], 2).astype(np.int16)
    distinct = (links[:, 0, :3] != links[:, 1, :3]).any(1)
    quiet = ~negated[:, 1] | (seen[:, 1] < 255 - FIRING)
    return links[(weakest[:, 0] > FIRING) & quiet & distinct][:count]
