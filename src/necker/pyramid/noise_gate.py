"""Choose, by validation loss, whether the detectors' responses are soft-thresholded.

Their square root magnifies noise, and transforms are then grown from it. But a threshold also
removes any signal that is fainter than the noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from necker.pyramid.forward.batch import Images
from necker.pyramid.growth import Growth
from necker.pyramid.layers import Pyramid

LEAST_NOISE = 5.0  # grey levels; with less, no threshold is tried
GATE = 1.25  # times the noise's standard deviation
SAMPLE = 64


def noise_level(images: Images) -> float:
    """A low quantile over images of the noise's standard deviation in their brightness.

    Each image's is the median absolute diagonal Haar detail over 0.6745 (Donoho & Johnstone, 1994).
    """
    grey = images[:: len(images) // SAMPLE + 1].mean(3, np.float32)
    # Flat areas, slopes and straight edges leave nothing in the difference of differences.
    details = abs(np.diff(np.diff(grey, axis=1), axis=2)) / 2
    return float(np.quantile(np.median(details, (1, 2)), 0.1)) / 0.6745


def gated_if_better(seed: Pyramid, images: Images, start: Callable[[Pyramid], Growth]) -> Pyramid:
    """`seed`, with a gate against noise if that cuts the loss of what `start` makes of it."""
    noise = noise_level(images)
    spread = np.median(images[:: len(images) // SAMPLE + 1].std((1, 2, 3), np.float32))
    if noise < LEAST_NOISE or spread < GATE * noise:  # a gate would leave nothing
        return seed

    def loss(pyramid: Pyramid) -> float:
        trial = start(pyramid)
        trial.reweight()
        trial.reweight()
        return trial.history[-1].loss

    return min(seed, replace(seed, noise_gate=min(GATE * noise, 255.0)), key=loss)
