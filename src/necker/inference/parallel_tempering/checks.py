"""Decide whether the teams of a run have forgotten where they started."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from necker.inference.parallel_tempering.batches import Batch
from necker.model.arrays import Floats

MOST_R_HAT = 1.05
# The largest of thousands of R-hats, one for each unit or rung, is raised by chance alone.
MOST_R_HAT_OF_MANY = 1.1
FEWEST_EFFECTIVE_DRAWS = 400
# A chain's mean normal score may stray this far. One that is shut in a rare well strays further.
MOST_STRAY = 1.25
FEWEST_TRIPS, TRIPS_FOR_A_REPLICA = 100, 0.5
FALSE_ALARMS = 1e-3
# Differences smaller than this, in probability or in units of the temperature, are ignored.
_RESOLUTION = 1e-4
# So many things are checked at a time, to stay within the cache.
_PIECE = 2048
_SHARES = (np.arange(2048) + 0.5) / 2048
_SCORES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])


@dataclass(frozen=True)
class Verdict:
    """`complaint` is empty if the teams agree. `travelled` says that replicas crossed the ladder.

    `memory` is the integrated autocorrelation time, in steps, of the slowest thing watched.
    It allows for the luck that picks out one of many units as the slowest; `worst_memory` does not.
    """

    complaint: str
    travelled: bool
    memory: float
    worst_memory: float
    effective_draws: float
    figures: dict[str, float]


def judge(window: Batch, steps: int) -> Verdict:
    """The verdict on a stack of at least four batches, which cover this many steps."""
    teams, batches, rungs = window.levels.shape
    ladders = window.traces.shape[3]
    half, chains = steps * (batches // 2) / batches, teams * ladders
    # Ranks leave a count of ones as it is. The mean of a team varies less than a chain's does.
    shares = window.probes.mean(axis=(0, 1))
    units = ladders * _between(window.probes) / (shares * (1 - shares) + _RESOLUTION)
    levels = ladders * _between(window.levels) / (window.spreads.mean(axis=(0, 1)) + _RESOLUTION)
    r_hat_of_units = np.sqrt(1 + max(units.max() - 1 / half, 0))
    r_hat_of_rungs = np.sqrt(1 + max(levels.max() - 1 / half, 0))

    means = np.moveaxis(window.chain_means, 3, 1).reshape(chains, batches, 2)
    spreads = window.chain_spreads.mean(axis=(0, 1, 3)) + means.var(axis=(0, 1))
    slowest = (_between(means) / (spreads + _RESOLUTION**2)).max()
    effective = min(2 * chains / max(float(units.max()), slowest, 1e-300), steps * chains)
    memory = max(half * max(slowest, _without_luck(units, 2 * teams - 1)), 1.0)

    # The costly checks can wait until the units agree.
    r_hat = stray = bias = most_bias = 0.0
    if not r_hat_of_units > MOST_R_HAT_OF_MANY:
        (r_hat, stray), (bias, most_bias) = _check_traces(window, chains), _check_starts(window)
    trips = window.trips.sum(axis=1)
    wanted = max(FEWEST_TRIPS, TRIPS_FOR_A_REPLICA * chains * rungs)

    complaints = {
        "too few states met the hard constraints": window.allowed.mean(axis=1).min() < 0.02,
        f"independent chains disagree on some units (R-hat {r_hat_of_units:.3g})": (
            r_hat_of_units > MOST_R_HAT_OF_MANY
        ),
        f"independent chains disagree on energy or magnetisation (R-hat {r_hat:.3g})": (
            r_hat > MOST_R_HAT or stray > MOST_STRAY
        ),
        f"ladders disagree on the energy at some temperature (R-hat {r_hat_of_rungs:.3g})": (
            r_hat_of_rungs > MOST_R_HAT_OF_MANY
        ),
        f"the result still depends on the start (by {bias:.1f} standard errors)": bias > most_bias,
        f"the run is worth only {effective:.0f} independent draws": (
            effective < FEWEST_EFFECTIVE_DRAWS
        ),
    }
    figures = {"R-hat": max(r_hat, r_hat_of_units), "effective draws": round(effective)}
    if rungs > 1:
        figures |= {"rungs": rungs, "round trips": trips.sum()}
    return Verdict(
        next((complaint for complaint, holds in complaints.items() if holds), ""),
        bool(trips.sum() >= wanted and trips.min() >= wanted / teams / 4),
        float(memory),
        float(max(half * units.max(), memory)),
        float(effective),
        {name: float(value) for name, value in figures.items()},
    )


def _check_traces(window: Batch, chains: int) -> tuple[float, float]:
    """The worst R-hat of energy and magnetisation, and how far any chain strays."""
    traces = np.moveaxis(window.traces, (2, 3), (0, 2)).reshape(2, chains, -1)
    scores = [_normal_scores(x) for trace in traces for x in (trace, abs(trace - np.median(trace)))]
    return max(map(split_r_hat, scores)), max(abs(x.mean(axis=1)).max() for x in scores)


def _check_starts(window: Batch) -> tuple[float, float]:
    """The largest effect of the start, in standard errors, and the most that chance explains."""
    watched: list[NDArray] = [window.probes, window.levels, window.curve[:, :, 3]]
    watched += [log_z_terms(window)[..., None], window.chain_means.mean(axis=3)]
    pieces = (x[..., k : k + _PIECE] for x in watched for k in range(0, x.shape[2], _PIECE))
    most = NormalDist().inv_cdf(1 - FALSE_ALARMS / 4 / sum(x.shape[2] for x in watched))
    return max(map(_start_bias, pieces)), most


def log_z_terms(window: Batch) -> Floats:
    """How far each batch of each team pulls the estimate of log Z, to first order."""
    weights = np.exp(window.bridges - window.bridges.max(axis=(0, 1)))
    weights /= weights.mean(axis=(0, 1))
    return (weights[:, :, 1] - weights[:, :, 0]).sum(axis=2)


def split_r_hat(chains: Floats) -> float:
    """Gelman and Rubin's ratio of all variance to that within the halves of each row."""
    half = chains.shape[1] // 2
    halves = np.concatenate([chains[:, :half], chains[:, -half:]])
    within = halves.var(axis=1, ddof=1).mean() + _RESOLUTION
    return float(np.sqrt(1 - 1 / half + halves.mean(axis=1).var(ddof=1) / within))


def _normal_scores(values: Floats) -> Floats:
    """Replace each value by the normal quantile of its mean rank (Vehtari et al. 2021)."""
    _, which, counts = np.unique(values.round(9), return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / values.size
    return np.interp(shares, _SHARES, _SCORES)[which].reshape(values.shape)


def _between(cells: NDArray) -> NDArray:
    """The variance between the means of the first and second halves of all rows."""
    half = cells.shape[1] // 2
    halves = np.concatenate([cells[:, :half].mean(axis=1), cells[:, -half:].mean(axis=1)])
    return halves.var(axis=0, ddof=1)


def _without_luck(variances: NDArray, freedom: int) -> float:
    """The largest of many estimates of variance, less what being the largest adds to it."""
    ranked, spread = np.sort(variances)[::-1], 2 / (9 * freedom)
    # The k-th largest of equal variances would lie at this quantile (Wilson and Hilferty).
    shares = 1 - (np.arange(len(ranked)) + 0.5) / len(ranked)
    luck = (1 - spread + np.maximum(np.interp(shares, _SHARES, _SCORES), 0) * np.sqrt(spread)) ** 3
    return float((ranked / luck).max())


def _start_bias(cells: NDArray) -> float:
    """The largest normal deviate between cold and hot teams, or between early and late batches."""
    teams, batches = cells.shape[:2]
    cells = cells - cells[0, 0]
    by_team, by_batch = cells.mean(axis=1), cells.mean(axis=0)
    residuals = cells - by_team[:, None] - (by_batch - by_batch.mean(axis=0))
    freedom, half = (teams - 1) * (batches - 1), batches // 2
    noise = np.einsum("ijk,ijk->k", residuals, residuals) / freedom + _RESOLUTION**2
    start = (by_team[::2].mean(axis=0) - by_team[1::2].mean(axis=0)) ** 2 * batches / 4
    drift = (by_batch[:half].mean(axis=0) - by_batch[-half:].mean(axis=0)) ** 2 * half / 2
    squared = teams * (np.maximum(start, drift) / noise).max()
    # Student's t as a normal deviate.
    return float(np.sqrt((freedom - 0.5) * np.log1p(squared / freedom)))
