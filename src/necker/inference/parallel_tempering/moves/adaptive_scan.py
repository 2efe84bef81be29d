"""Fit a scan to the units' measured autocorrelations, for adaptive Gibbs sampling.

Most units of an irregular network decorrelate in a few sweeps, and a few take ten times as long.
Giving those few more turns costs as little as half of thinning whole sweeps for the slowest unit.
The scan is fitted in trials whose states are not used, and is then fixed.
"""

from collections.abc import Callable

import numpy as np

from necker.engine.layout import Wiring
from necker.inference.parallel_tempering.diagnostics.autocorrelation import CORRELATION, LagOne
from necker.inference.parallel_tempering.moves.joint_flips import FlipSets
from necker.inference.parallel_tempering.moves.scan import Scan, uneven_scan
from necker.model.arrays import Floats

_MOST_TRIALS = 7
# A unit's turns in one step, and the most by which one trial may multiply them.
_FEWEST_TURNS, _MOST_TURNS, _MOST_GROWTH = 3, 160, 4


def fit_scan(
    wiring: Wiring, step: float, sets: FlipSets, trial: Callable[[Scan], LagOne], most_sweeps: float
) -> tuple[Scan, int] | None:
    """A scan and its steps between draws, or None if that is no cheaper than `most_sweeps`.

    `step` is the wiring's unit of energy over the temperature. Each multiple of the `errors` below
    is the evidence that a decision needs, given that thousands of units are tested at once.
    """
    size = len(wiring.biases)
    owners = np.repeat(np.arange(size), np.diff(wiring.starts))
    # A unit cannot decorrelate before its neighbours do, so they share in its turns.
    shares = np.tanh(abs(wiring.weights) * (step / 4))

    def turns_for(needs: Floats) -> np.ndarray:
        turns = needs.copy()
        np.maximum.at(turns, wiring.neighbours, needs[owners] * shares)
        return np.ceil(np.minimum(turns, _MOST_TURNS) - 0.1).astype(np.int64)

    needs = np.full(size, float(_FEWEST_TURNS))
    for _ in range(_MOST_TRIALS):
        turns = turns_for(needs)
        scan = uneven_scan(turns, sets)
        lags, errors, totals = trial(scan)
        longer = max(_lengthening(totals), _lengthening((lags - 4.5 * errors).max()) - 0.1)
        steps = int(np.ceil(longer))
        if steps == 1 or scan.sweeps(size) > most_sweeps:
            break
        # A unit that lags for certain needs more than its share, as its neighbours hold it back.
        factors = _lengthening(lags - 1.5 * errors) ** (1 + (lags - 4 * errors > CORRELATION))
        needs = np.where(factors > 1, turns * np.minimum(factors, _MOST_GROWTH), needs)
        needs = np.maximum(needs, np.ceil(turns.min() * _lengthening(totals)))
    if steps > 1 and (steps >= _MOST_GROWTH or steps * scan.sweeps(size) >= most_sweeps):
        return None
    # The few units that may still lag get more turns without another trial.
    needs = np.where(lags - 2.5 * errors > CORRELATION, turns * _lengthening(lags) ** 2, needs)
    return uneven_scan(turns_for(needs), sets), steps


def _lengthening(lags: Floats | float) -> Floats:
    """The factor on a step's length that would bring these correlations down to the aim."""
    return np.minimum(np.log(CORRELATION) / np.log(np.maximum(lags, CORRELATION)), _MOST_GROWTH)
