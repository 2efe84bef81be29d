"""log Z along a ladder, by bridge sampling and thermodynamic integration.

Neighbouring rungs are joined by the geometric bridge of Meng & Wong (1996). Where they overlap too
little for that, the mean energy is integrated over beta, with the correction for its slope of
Friel, Hurn & Wyse (2014).
"""

import numpy as np

from necker.inference.parallel_tempering.diagnostics.batch_means import Batch, standard_error
from necker.inference.parallel_tempering.ladder_spacing import distances
from necker.model.arrays import Floats

# Rungs further apart than this overlap too little for a bridge.
_WIDEST_BRIDGE = 2.5


def log_partition(window: Batch, betas: Floats) -> tuple[Floats, Floats]:
    """ln Z(beta) / Z(0) over the allowed states at each rung, and its standard error."""
    wide = distances(window, betas) > _WIDEST_BRIDGE
    steps, biases = window.log_ratios, np.zeros(len(wide))
    if wide.any():
        energies = window.energies
        variances = window.variances + (energies - energies.mean(axis=(0, 1))) ** 2
        steps = np.where(wide, _integrals(energies, variances, betas), steps)
        # Twice the step has sixteen times the error.
        coarse = _integrals(energies[..., ::2], variances[..., ::2], betas[::2]).mean(axis=(0, 1))
        fine = steps.mean(axis=(0, 1))[: 2 * len(coarse)].reshape(-1, 2).sum(axis=1)
        biases[: 2 * len(coarse)] = np.repeat(coarse - fine, 2) / 16
    allowed = window.curve[:, :, 0]
    shares = np.maximum(allowed.mean(axis=(0, 1)), 1e-300)
    cells = _from_hot_end(steps) + np.log(shares) + (allowed / shares - 1)
    return cells.mean(axis=(0, 1)), np.hypot(standard_error(cells), _from_hot_end(biases * wide))


def _integrals(energies: Floats, variances: Floats, betas: Floats) -> Floats:
    """Minus the mean energy, integrated between rungs by the cubic with the right slopes."""
    widths = -np.diff(betas)
    return (widths * np.diff(variances) / 6 - energies[..., 1:] - energies[..., :-1]) * widths / 2


def _from_hot_end(steps: Floats) -> Floats:
    """For each rung, the sum of the steps between it and the hottest."""
    sums = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    sums[..., :-1] = np.cumsum(steps[..., ::-1], axis=-1)[..., ::-1]
    return sums
