"""R-hat (Gelman & Rubin 1992): split, rank-normalised and folded as in Vehtari et al. (2021)."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats

# Differences smaller than this, in probability or in units of the temperature, are ignored.
RESOLUTION = 1e-4
_SHARES = (np.arange(2048) + 0.5) / 2048
_QUANTILES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])


def split_r_hat(chains: Floats) -> float:
    """The root of the ratio of all variance to that within the halves of each row."""
    half = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :half], chains[:, -half:]])
    within = halves.var(axis=1, ddof=1).mean() + RESOLUTION
    return r_hat(between_halves(chains) / within, half)


def r_hat(variance_ratio: float, length: float) -> float:
    """R-hat from the variance of the means of half-chains of this length, over that within them."""
    return float(np.sqrt(1 + max(variance_ratio - 1 / length, 0)))


def between_halves(cells: NDArray) -> NDArray:
    """The variance between the means of the first and second halves of all rows."""
    half = cells.shape[1] // 2
    halves = np.concatenate([cells[:, :half].mean(axis=1), cells[:, -half:].mean(axis=1)])
    return halves.var(axis=0, ddof=1)


def rank_normalised(values: Floats) -> Floats:
    """Each value replaced by the normal quantile of its mean rank."""
    _, which, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / values.size
    return normal_quantiles(shares)[which].reshape(values.shape)


def normal_quantiles(shares: Floats) -> Floats:
    """The inverse of the standard normal distribution function, from a table."""
    return np.interp(shares, _SHARES, _QUANTILES)
