"""What the tasks share: their budget and threads, and the making and printing of confidence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.images.checks import size_of
from necker.model.arrays import Singles
from necker.runtime.budget import Budget
from necker.runtime.threads import share_out, thread_count

PIXELS_FOR_A_THREAD = 50_000  # a thread takes longer to start than a filter takes on fewer


@contextmanager
def interruptible(threads: int | None, seconds: float | None = None) -> Iterator[Budget]:
    """A task's budget. After Ctrl-C the block ends early, and `KeyboardInterrupt` follows it."""
    with Budget(seconds, workers=thread_count(threads)) as budget:
        yield budget
    budget.raise_if_interrupted()


def concurrently(budget: Budget, pixels: int, *steps: Callable[[], Any]) -> list[Any]:
    """The results of `steps`, which run in threads if their image has enough `pixels`."""
    threads = budget.workers if pixels > PIXELS_FOR_A_THREAD else 1
    return share_out(lambda step: step(), steps, threads, budget)


def boundaries(labels: NDArray, tolerance: int = 0) -> NDArray[np.bool_]:
    """Where a label differs by more than `tolerance` from the one above it or to its left."""
    found = np.zeros(labels.shape, bool)
    found[1:] = abs(np.diff(labels, axis=0)) > tolerance
    found[:, 1:] |= abs(np.diff(labels, axis=1)) > tolerance
    return found


def logistic(weights: tuple[float, ...], features: list[NDArray]) -> Singles:
    """The probability whose log odds are the first weight plus the rest times the `features`."""
    odds = np.full(features[0].shape, weights[0], np.float32)
    for weight, feature in zip(weights[1:], features, strict=True):
        odds += np.float32(weight) * feature
    return ((1 + np.tanh(odds / 2)) / 2).astype(np.float32, copy=False)


def summary(result: Any, details: str) -> str:
    """The `repr` of a result that has a `confidence` for each pixel."""
    sure = f"{result.confidence.mean():.1%} should be right"
    return f"<{type(result).__name__} of {size_of(result.confidence)} pixels: {details}; {sure}>"
