"""Judge whether the superchains of one run have forgotten where they started."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.inference.parallel_tempering.diagnostics.batch_means import Batch, ratio
from necker.inference.parallel_tempering.diagnostics.r_hat import (
    RESOLUTION,
    between_halves,
    normal_quantiles,
    r_hat,
    rank_normalised,
    split_r_hat,
)
from necker.model.arrays import Floats

MOST_R_HAT = 1.05
# The largest of thousands of R-hats, one for each unit or rung, is raised by chance alone.
MOST_R_HAT_OF_MANY = 1.1
FEWEST_EFFECTIVE_DRAWS = 400
# The limit on a chain's mean normal score. A chain that is shut in a rare mode exceeds it.
MOST_MEAN_SCORE = 1.25
FEWEST_ROUND_TRIPS, ROUND_TRIPS_FOR_A_REPLICA = 100, 0.5
FALSE_ALARMS = 1e-3


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What a `window` of batches shows. The defaults are those of a run too short to judge.

    Attributes
    ----------
    failure : the first check that failed, or ""
    has_round_trips : whether enough replicas crossed the ladder
    tau : the integrated autocorrelation time, in steps, of the slowest quantity watched
    worst_tau : the same without allowing for the chance that makes one of many units look slowest
    figures : what users see as `Mixing.checks`
    """

    window: Any = None
    failure: str = "too few sweeps were done to judge"
    has_round_trips: bool = False
    tau: float = 0.0
    worst_tau: float = 0.0
    effective_draws: float = 0.0
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def is_judged(self) -> bool:
        """Whether the run was long enough for the checks."""
        return self.tau > 0

    @property
    def passed(self) -> bool:
        """Whether the superchains agree."""
        return not self.failure

    @property
    def has_mixed(self) -> bool:
        """For tempering: whether the superchains agree, after enough round trips."""
        return self.passed and self.has_round_trips

    @cached_property
    def frequencies(self) -> tuple[Floats, Floats]:
        """The mean of each indicator over the allowed states, and its standard error."""
        return ratio(self.window.frequencies, self.window.allowed[..., None])


def diagnose(window: Batch, steps: int) -> Diagnosis:
    """Check a stack of at least four batches, which cover this many steps."""
    superchains, batches, rungs = window.energies.shape
    ladders = window.traces.shape[3]
    half, chains = steps * (batches // 2) / batches, superchains * ladders
    # Ranks leave an indicator as it is. The mean of a superchain varies less than a chain's does.
    shares, variances = window.frequencies.mean(axis=(0, 1)), window.variances.mean(axis=(0, 1))
    units = ladders * between_halves(window.frequencies) / (shares * (1 - shares) + RESOLUTION)
    energies = ladders * between_halves(window.energies) / (variances + RESOLUTION)
    r_hat_of_units, r_hat_of_rungs = r_hat(units.max(), half), r_hat(energies.max(), half)

    means = np.moveaxis(window.chain_means, 3, 1).reshape(chains, batches, 2)
    variances = window.chain_variances.mean(axis=(0, 1, 3)) + means.var(axis=(0, 1))
    slowest = float((between_halves(means) / (variances + RESOLUTION**2)).max())
    worst = max(float(units.max()), slowest, 1e-300)
    effective = min(2 * chains / worst, steps * chains)
    tau = max(half * max(slowest, _corrected_maximum(units, 2 * superchains - 1)), 1.0)

    # The costly checks can wait until the units agree.
    r_hat_of_traces = score = bias = most_bias = 0.0
    if not r_hat_of_units > MOST_R_HAT_OF_MANY:
        r_hat_of_traces, score = _check_traces(window, chains)
        bias, most_bias = _check_starts(window)

    checks = {
        "too few states met the hard constraints": window.allowed.mean(axis=1).min() < 0.02,
        f"independent chains disagree on some units (R-hat {r_hat_of_units:.3g})": (
            r_hat_of_units > MOST_R_HAT_OF_MANY
        ),
        f"independent chains disagree on energy or magnetisation (R-hat {r_hat_of_traces:.3g})": (
            r_hat_of_traces > MOST_R_HAT or score > MOST_MEAN_SCORE
        ),
        f"ladders disagree on the energy at some temperature (R-hat {r_hat_of_rungs:.3g})": (
            r_hat_of_rungs > MOST_R_HAT_OF_MANY
        ),
        f"the result still depends on the start (by {bias:.1f} standard errors)": bias > most_bias,
        f"the run is worth only {effective:.0f} independent draws": (
            effective < FEWEST_EFFECTIVE_DRAWS
        ),
    }
    trips = window.round_trips.sum(axis=1)
    wanted = max(FEWEST_ROUND_TRIPS, ROUND_TRIPS_FOR_A_REPLICA * chains * rungs)
    figures = {"R-hat": max(r_hat_of_traces, r_hat_of_units), "effective draws": round(effective)}
    if rungs > 1:
        figures |= {"rungs": rungs, "round trips": trips.sum()}
    return Diagnosis(
        window,
        next((failure for failure, holds in checks.items() if holds), ""),
        trips.sum() >= wanted and trips.min() >= wanted / superchains / 4,
        tau,
        max(half * worst, tau),
        effective,
        {name: float(value) for name, value in figures.items()},
    )


def _check_traces(window: Batch, chains: int) -> tuple[float, float]:
    """The worst R-hat of energy and magnetisation, and the largest mean score of any chain."""
    traces = np.moveaxis(window.traces, (2, 3), (0, 2)).reshape(2, chains, -1)
    scores = [rank_normalised(y) for x in traces for y in (x, abs(x - np.median(x)))]
    return max(map(split_r_hat, scores)), max(abs(x.mean(axis=1)).max() for x in scores)


def _check_starts(window: Batch) -> tuple[float, float]:
    """The largest effect of the start, in standard errors, and the most that chance explains."""
    watched: list[NDArray] = [window.frequencies, window.energies, window.curve[:, :, 3]]
    watched += [window.log_ratios.sum(axis=2, keepdims=True), window.chain_means.mean(axis=3)]
    most = NormalDist().inv_cdf(1 - FALSE_ALARMS / 4 / sum(x.shape[2] for x in watched))
    return max(map(_start_bias, watched)), most


def _corrected_maximum(variances: NDArray, freedom: int) -> float:
    """The largest of many estimates of variance, less what being the largest adds to it."""
    ranked, spread = np.sort(variances)[::-1], 2 / (9 * freedom)
    # The k-th largest of equal variances would lie at this quantile (Wilson & Hilferty 1931).
    quantiles = normal_quantiles(1 - (np.arange(len(ranked)) + 0.5) / len(ranked))
    return float((ranked / (1 - spread + np.maximum(quantiles, 0) * np.sqrt(spread)) ** 3).max())


def _start_bias(cells: NDArray) -> float:
    """The largest normal deviate between the two kinds of start, or early and late batches.

    This is a two-way analysis of variance, over superchains and batches.
    """
    count, batches = cells.shape[:2]
    cells = cells - cells[0, 0]
    by_start, by_batch = cells.mean(axis=1), cells.mean(axis=0)
    residuals = cells - by_start[:, None] - (by_batch - by_batch.mean(axis=0))
    freedom, half = (count - 1) * (batches - 1), batches // 2
    noise = np.einsum("ijk,ijk->k", residuals, residuals) / freedom + RESOLUTION**2
    start = (by_start[::2].mean(axis=0) - by_start[1::2].mean(axis=0)) ** 2 * batches / 4
    drift = (by_batch[:half].mean(axis=0) - by_batch[-half:].mean(axis=0)) ** 2 * half / 2
    squared = count * (np.maximum(start, drift) / noise).max()
    # Student's t as a normal deviate.
    return float(np.sqrt((freedom - 0.5) * np.log1p(squared / freedom)))
