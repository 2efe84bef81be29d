"""From scores to probabilities, and to the doubt beyond which the answer is "unknown"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

UNCHECKED_SHARPNESS = 3.0
CONFIDENCE = 0.9


def probabilities(scores: NDArray) -> NDArray[np.float64]:
    """The softmax of each row."""
    odds = np.exp(scores - scores.max(1, keepdims=True), dtype=float)
    return odds / odds.sum(1, keepdims=True)


def doubts(scores: NDArray) -> NDArray[np.float64]:
    """The chance that each row's best class is wrong, without the rounding of 1 - p."""
    return np.sort(probabilities(scores), axis=1)[:, :-1].sum(1)


def fit_sharpness(scores: NDArray, labels: NDArray) -> float:
    """The factor on held-out `scores` [image, class] under which `labels` are likeliest."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    if not len(labels):
        return UNCHECKED_SHARPNESS
    # As in Platt's scaling, one imagined error keeps a clean sheet from meaning certainty.
    slip = 1 / (len(labels) + 2)

    def surprise(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * scores.astype(float), axis=1)
        return -float((1 - slip) * logs[np.arange(len(labels)), labels].mean() + slip * logs.mean())

    best = minimize_scalar(surprise, bounds=(-3, 5), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


@dataclass(frozen=True, eq=False)
class Record:
    """How the model fared on held-out images: its `doubts`, rising, and which were `wrong`."""

    doubts: NDArray[np.float32]
    wrong: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: NDArray, labels: NDArray) -> "Record":
        """The record of calibrated, held-out `scores`."""
        doubt = doubts(scores).astype(np.float32)
        order = np.argsort(doubt)
        return cls(doubt[order], (scores.argmax(1) != labels)[order])

    @property
    def accuracy(self) -> float:
        """The share judged rightly, or NaN if nothing was held out."""
        return 1 - float(self.wrong.mean()) if len(self.wrong) else float("nan")

    def most_doubt(self, error_rate: float) -> float:
        """The greatest doubt up to which answers were wrong less often than `error_rate`.

        It goes by the upper 90% Clopper-Pearson bound, and is negative if no doubt is low enough.
        """
        if not 0 < error_rate < 1:
            raise ValueError(f"error_rate must lie between 0 and 1, as in 0.01; got {error_rate!r}")
        safe = self._bounds <= error_rate
        return float(self.doubts[safe][-1]) * (1 + 1e-6) if safe.any() else -1.0

    @cached_property
    def _bounds(self) -> NDArray[np.float64]:
        from scipy.special import betaincinv

        errors = np.cumsum(self.wrong)
        right = np.arange(1, len(errors) + 1) - errors
        # Answers of equal doubt stand or fall together.
        last = (right > 0) & (np.diff(self.doubts, append=np.inf) > 0)
        return np.where(last, betaincinv(errors + 1, np.maximum(right, 1), CONFIDENCE), 1)
