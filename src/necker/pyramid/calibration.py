"""Temperature scaling of class scores, and selective classification at a given error rate.

Guo, Pleiss, Sun & Weinberger (2017), "On calibration of modern neural networks"; Geifman & El-Yaniv
(2017), "Selective classification for deep neural networks".
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

DEFAULT_INVERSE_TEMPERATURE = 3.0  # used when no image is held out
CONFIDENCE = 0.9


def probabilities(scores: NDArray) -> NDArray[np.float64]:
    """The softmax of each row."""
    odds = np.exp(scores - scores.max(1, keepdims=True), dtype=float)
    return odds / odds.sum(1, keepdims=True)


def risks(scores: NDArray) -> NDArray[np.float64]:
    """The probability that each row's best class is wrong, without the rounding of 1 - p."""
    return np.sort(probabilities(scores), axis=1)[:, :-1].sum(1)


def fit_inverse_temperature(scores: NDArray, labels: NDArray) -> float:
    """The factor on held-out `scores` [image, class] that minimises the cross-entropy."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    if not len(labels):
        return DEFAULT_INVERSE_TEMPERATURE
    # As in Platt's scaling, smoothed labels keep the factor finite when no answer is wrong.
    smoothing = 1 / (len(labels) + 2)

    def cross_entropy(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * scores.astype(float), axis=1)
        return -float(
            (1 - smoothing) * logs[np.arange(len(labels)), labels].mean() + smoothing * logs.mean()
        )

    best = minimize_scalar(cross_entropy, bounds=(-3, 5), method="bounded", options={"xatol": 1e-3})
    return float(np.exp(best.x))


@dataclass(frozen=True, eq=False)
class HeldOutRecord:
    """The `risks` of the held-out images, in rising order, and which answers were `wrong`."""

    risks: NDArray[np.float32]
    wrong: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: NDArray, labels: NDArray) -> "HeldOutRecord":
        """The record of calibrated, held-out `scores`."""
        risk = risks(scores).astype(np.float32)
        order = np.argsort(risk)
        return cls(risk[order], (scores.argmax(1) != labels)[order])

    @property
    def accuracy(self) -> float:
        """The share classified correctly, or NaN if nothing was held out."""
        return 1 - float(self.wrong.mean()) if len(self.wrong) else float("nan")

    def rejection_threshold(self, error_rate: float) -> float:
        """The greatest risk up to which answers were wrong less often than `error_rate`.

        It goes by the upper 90% Clopper-Pearson bound, and is negative if no risk is low enough.
        """
        if not 0 < error_rate < 1:
            raise ValueError(f"error_rate must lie between 0 and 1, as in 0.01; got {error_rate!r}")
        safe = self._bounds <= error_rate
        return float(self.risks[safe][-1]) * (1 + 1e-6) if safe.any() else -1.0

    @cached_property
    def _bounds(self) -> NDArray[np.float64]:
        from scipy.special import betaincinv

        errors = np.cumsum(self.wrong)
        right = np.arange(1, len(errors) + 1) - errors
        # A threshold cannot part answers of equal risk.
        last = (right > 0) & (np.diff(self.risks, append=np.inf) > 0)
        return np.where(last, betaincinv(errors + 1, np.maximum(right, 1), CONFIDENCE), 1)
