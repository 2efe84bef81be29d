"""Turn windows of batches into beliefs with standard errors."""

import numpy as np
from numpy.typing import NDArray

from necker.inference.beliefs import UNSEEN, Beliefs, Curve, Mixing, Pairs
from necker.inference.parallel_tempering.batches import Batch
from necker.inference.parallel_tempering.runs import Run
from necker.inference.parallel_tempering.spacing import distances
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Floats

# Rungs further apart than this overlap too little for a bridge, and are integrated across.
_WIDEST_BRIDGE = 2.5
# A rung joins the curve if at least this share of its states meet the hard constraints.
_FEWEST_ALLOWED = 0.02


def standard_error(cells: NDArray) -> Floats:
    """The error of the mean over teams and batches, the first two axes.

    Teams are independent, but few. Batches are many, but would hide a slow drift. The larger of
    the two errors guards against both faults.
    """
    teams, batches = cells.shape[:2]
    by_batch = cells.var(axis=(0, 1), ddof=1) / (teams * batches)
    return np.sqrt(np.maximum(by_batch, cells.mean(axis=1).var(axis=0, ddof=1) / teams))


def ratio(cells: NDArray, weights: NDArray) -> tuple[Floats, Floats]:
    """The mean of `cells` over the mean of `weights`, and its standard error."""
    weight = np.maximum(weights.mean(axis=(0, 1)), 1e-300)
    value = cells.mean(axis=(0, 1), dtype=np.float64) / weight
    residuals = cells - value.astype(cells.dtype) * weights.astype(cells.dtype)
    return value, standard_error(residuals) / weight


def log_partition(window: Batch, betas: Floats) -> tuple[Floats, Floats]:
    """ln Z(beta) / Z(0) over the allowed states at each rung, and its standard error."""
    top = window.bridges.max(axis=(0, 1))
    weights = np.exp(window.bridges - top)
    means = weights.mean(axis=(0, 1))
    logs, weights = np.log(means) + top, weights / means
    steps = logs[1] - logs[0] + weights[:, :, 1] - weights[:, :, 0]
    wide, doubts = distances(window, betas) > _WIDEST_BRIDGE, np.zeros(len(betas) - 1)
    if wide.any():
        levels = window.levels
        spreads = window.spreads + (levels - levels.mean(axis=(0, 1))) ** 2
        steps = np.where(wide, _integrals(levels, spreads, betas), steps)
        # Twice the step has sixteen times the error.
        coarse = _integrals(levels[..., ::2], spreads[..., ::2], betas[::2]).mean(axis=(0, 1))
        fine = steps.mean(axis=(0, 1))[: 2 * len(coarse)].reshape(-1, 2).sum(axis=1)
        doubts[: 2 * len(coarse)] = np.repeat(coarse - fine, 2) / 16
    allowed = window.curve[:, :, 0]
    shares = np.maximum(allowed.mean(axis=(0, 1)), 1e-300)
    cells = _from_hot_end(steps) + np.log(shares) + (allowed / shares - 1)
    return cells.mean(axis=(0, 1)), np.hypot(standard_error(cells), _from_hot_end(doubts * wide))


def _integrals(levels: Floats, spreads: Floats, betas: Floats) -> Floats:
    """Minus the mean energy, integrated over beta by the cubic with the right slopes."""
    widths = -np.diff(betas)
    return (widths * np.diff(spreads) / 6 - levels[..., 1:] - levels[..., :-1]) * widths / 2


def _from_hot_end(steps: Floats) -> Floats:
    sums = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    sums[..., :-1] = np.cumsum(steps[..., ::-1], axis=-1)[..., ::-1]
    return sums


def curve_of(run: Run) -> Curve:
    """Means at each rung of finite temperature that has enough allowed states."""
    target, window, betas = run.setting.target, run.window, run.window_betas
    log_z, log_z_errors = log_partition(window, betas)
    log_z += target.log_states - betas * target.base
    means, errors = ratio(window.curve[:, :, 1:], window.curve[:, :, :1])
    if target.symmetric:
        means[1] = errors[1] = 0
    if target.network.vartype != "spin":
        means[1], errors[1] = (means[1] + 1) / 2, errors[1] / 2
    kept = (window.curve[:, :, 0].mean(axis=(0, 1)) >= _FEWEST_ALLOWED) & (betas > 0)
    kept[0] = True
    unseen = _unseen(run)
    return Curve(
        target.temperature / betas[kept],
        log_z[kept],
        np.hypot(log_z_errors, unseen)[kept],
        target.energies(means[0])[kept],
        target.temperature * np.hypot(errors[0], unseen)[kept],
        means[1, kept],
        errors[1, kept],
        means[2, kept],
        errors[2, kept],
    )


def _unseen(run: Run) -> float:
    return UNSEEN / (run.verdict.effective_draws if run.verdict else run.chains)


def mixing_of(run: Run, ladder: Run | None = None) -> Mixing:
    """The checks and the energy traces of `run`, with the figures that only a `ladder` has."""
    figures: dict[str, float] = {}
    for source in (ladder, run):
        figures |= source.verdict.figures if source and source.verdict else {}
    traces = run.window.traces[:, :, 0, 0].reshape(len(run.window.traces), -1)
    steps = np.linspace(run.window_end - run.window_steps, run.window_end, traces.shape[1] + 1)
    target = run.setting.target
    sweeps = steps[1:] * target.sweeps_in_a_step(len(run.betas))
    return Mixing(figures, sweeps, target.energies(traces))


def beliefs_of(run: Run, ladder: Run, with_pairs: bool) -> Beliefs:
    """Means at the target from `run`, and log Z and the curve from `ladder`, which may be `run`."""
    target, window = run.setting.target, run.window
    network, size = target.network, target.network.size
    shares, errors = (x[target.probed] for x in ratio(window.probes, window.allowed[..., None]))
    shares, errors = np.clip(shares, 0, 1), np.hypot(errors, _unseen(run))
    mirrored = target.anchors >= 0
    marginals, unit_errors = np.where(mirrored, 0.5, shares[:size]), errors[:size] * ~mirrored
    pairs = _pairs(target, marginals, unit_errors, shares[size:], errors[size:])
    on = window.probes[:, :, target.probed[:size][~mirrored]].sum(axis=2, dtype=np.float64)
    span = 2 if network.vartype == "spin" else 1
    energy, energy_error = ratio(window.curve[:, :, 1, 0], window.curve[:, :, 0, 0])
    curve = curve_of(ladder)
    return Beliefs(
        network,
        "sampling",
        target.temperature,
        marginals,
        unit_errors,
        log_z=float(curve.log_z[0]),
        log_z_error=float(curve.log_z_errors[0]),
        energy=float(target.energies(energy)),
        energy_error=float(target.temperature * np.hypot(energy_error, _unseen(run))),
        magnetisation=float(span * marginals.mean() + 1 - span),
        magnetisation_error=float(span * ratio(on, window.allowed)[1] / size),
        pairs=pairs if with_pairs else None,
        curve=curve,
        mixing=mixing_of(run, ladder),
    )


def _pairs(
    target: Target, marginals: Floats, unit_errors: Floats, shares: Floats, errors: Floats
) -> Pairs:
    """In a region that flips whole, `shares` say how often two units differ."""
    pairs, anchors = target.pairs, target.anchors[target.pairs]
    cases = [anchors.max(axis=1) < 0, anchors[:, 0] == anchors[:, 1]]
    both_on = np.select(cases, [shares, (1 - shares) / 2], marginals[pairs].prod(axis=1))
    errors = np.select(cases, [errors, errors / 2], unit_errors[pairs].sum(axis=1) / 2)
    return Pairs(pairs, both_on, errors)
