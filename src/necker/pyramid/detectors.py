"""First-layer detectors: 3x3 windows of whole-number weights over the channels of a retina.

A retina has one channel, brightness from 0 to 255, or three: brightness, red against blue and
green against purple, the last two from -128 to 127.
"""

import numpy as np
from numpy.typing import NDArray

WINDOW = 3
FULL_STEP = 112  # what a detector's weights of one sign sum to; 128 would leave no room to round
_COMPASS = ("right", "lower right", "below", "lower left", "left", "upper left", "above")
EDGE_NAMES = tuple(f"edge, brighter {side}" for side in (*_COMPASS, "upper right"))


def edge_detectors() -> NDArray[np.float64]:
    """The eight 3x3 Sobel edges, in the order of `EDGE_NAMES`. Each gives 1 on a full step."""
    across = np.outer([1, 2, 1], [-1, 0, 1]) / 4
    angles = np.arange(4) * np.pi / 4
    half = np.array([np.cos(angle) * across + np.sin(angle) * across.T for angle in angles])
    return np.concatenate([half, -half])


def built_in(channels: int) -> dict[str, NDArray[np.float64]]:
    """The detectors that a pyramid starts with, by name, each of shape (channels, 3, 3)."""

    def placed(window: NDArray, channel: int = 0) -> NDArray[np.float64]:
        weights = np.zeros((channels, WINDOW, WINDOW))
        weights[channel] = window
        return weights

    edges = edge_detectors()
    dot = np.pad([[1.0]], 1)
    # Opposites lie side by side, so that one weighted sum serves both.
    found = {EDGE_NAMES[k]: placed(edges[k]) for k in (0, 4, 1, 5, 2, 6, 3, 7)}
    found |= {"bright spot": placed(9 * dot - 1), "dark spot": placed(1 - 9 * dot)}
    found["brightness"] = placed(dot)
    for channel, (more, less) in enumerate(
        [("orange", "blue"), ("green", "purple")][: channels - 1]
    ):
        found |= {more: placed(dot, channel + 1), less: placed(-dot, channel + 1)}
    return found


def whole_weights(windows: NDArray) -> NDArray[np.int16]:
    """Windows, none of them blank, as the largest whole numbers whose sums always fit 16 bits."""
    light = windows[:, 0].reshape(-1, WINDOW**2)
    colour = windows[:, 1:]
    one_sign = np.maximum(light.clip(min=0).sum(1), -light.clip(max=0).sum(1))
    reach = 255 * one_sign + 128 * abs(colour).sum((1, 2, 3))
    scaled = windows * (255 * FULL_STEP / reach)[:, None, None, None]
    whole = np.rint(scaled).astype(np.int16)
    # Rounding must not make a detector of contrast respond to flat grey.
    balanced = abs(light.sum(1)) < 1e-4 * abs(light).sum(1)
    flat = whole.reshape(-1, windows.shape[1] * WINDOW**2)
    surplus = np.where(balanced, flat[:, : WINDOW**2].sum(1), 0)
    flat[np.arange(len(flat)), abs(light).argmax(1)] -= surplus.astype(np.int16)
    return whole


def colours(windows: NDArray) -> NDArray[np.float64]:
    """Retina channels, along the last axis, as red, green and blue."""
    if windows.shape[-1] == 1:
        return np.repeat(windows, 3, axis=-1).astype(float)
    return windows @ np.array([[1, 1, 1], [1, 0, -1], [-1, 1, -1]], float)
