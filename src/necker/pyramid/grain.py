"""Decide whether the detectors should ignore noise.

Their square root magnifies it, and transforms are then grown from it. But a gate also shuts out
any signal that is fainter than the noise, so held-out images decide.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from necker.pyramid.circuit import Images
from necker.pyramid.growth import Growth
from necker.pyramid.layers import Pyramid

LEAST_GRAIN = 5.0  # less than this is not worth a trial
GATE = 1.25  # times the noise's standard deviation
SAMPLE = 64


def grain_of(images: Images) -> float:
    """The standard deviation of the noise that nearly all the images have in their brightness."""
    grey = images[:: len(images) // SAMPLE + 1].mean(3, np.float32)
    # Flat areas, slopes and straight edges leave nothing in the difference of differences.
    wrinkles = abs(np.diff(np.diff(grey, axis=1), axis=2)) / 2
    return float(np.quantile(np.median(wrinkles, (1, 2)), 0.1)) / 0.6745


def gated_if_better(seed: Pyramid, images: Images, start: Callable[[Pyramid], Growth]) -> Pyramid:
    """`seed`, with a gate against noise if that cuts the loss of what `start` makes of it."""
    grain = grain_of(images)
    spread = np.median(images[:: len(images) // SAMPLE + 1].std((1, 2, 3), np.float32))
    if grain < LEAST_GRAIN or spread < GATE * grain:  # a gate would leave nothing
        return seed

    def loss(pyramid: Pyramid) -> float:
        trial = start(pyramid)
        trial.reweight()
        trial.reweight()
        return trial.history[-1].loss

    return min(seed, replace(seed, grain=min(GATE * grain, 255.0)), key=loss)
