"""What the results of all tasks share: a confidence for each pixel, and a one-line summary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.images.checks import size_of
from necker.model.arrays import Singles


def logistic(weights: tuple[float, ...], clues: list[NDArray]) -> Singles:
    """The probability whose log odds are the first weight plus the rest times the `clues`."""
    odds = np.full(clues[0].shape, weights[0], np.float32)
    for weight, clue in zip(weights[1:], clues, strict=True):
        odds += np.float32(weight) * clue
    return ((1 + np.tanh(odds / 2)) / 2).astype(np.float32, copy=False)


def summary(result: Any, details: str) -> str:
    """The `repr` of a result that has a `confidence` for each pixel."""
    sure = f"{result.confidence.mean():.1%} should be right"
    return f"<{type(result).__name__} of {size_of(result.confidence)} pixels: {details}; {sure}>"
