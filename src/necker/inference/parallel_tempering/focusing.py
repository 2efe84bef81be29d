"""Measure what each unit remembers from step to step, and fit a rota to that."""

import numpy as np

from necker.engine.multispin.strategy import MultiSpin
from necker.engine.simd.vectors import LANES
from necker.engine.words import Words
from necker.inference.parallel_tempering.rota import rota_for
from necker.inference.parallel_tempering.runs import SLOW_MEMORY, Run
from necker.model.arrays import Floats, Indices

# The correlation to leave from one draw of a chain to its next, in the slowest thing watched.
CORRELATION = 0.08
# A trial's steps over all blocks, and its nominal seconds of bookkeeping.
_TRIAL_ROWS, _TRIAL_SECONDS = 32, 1e-3
_USUAL_TRIALS, _MOST_TRIALS = 3, 7
_FEWEST_TURNS, _MOST_TURNS, _MOST_GROWTH = 3, 160, 4


def is_worth_focusing(run: Run, steps: float) -> bool:
    """Whether `focus` is likely to repay itself, where so many more steps are needed."""
    if run.apart is not None or run.clustering or len(run.betas) > 1:
        return False
    if not isinstance(run.setting.target.strategy, MultiSpin):
        return False
    trials = _USUAL_TRIALS * (_TRIAL_ROWS * run.parts[0].cost + _TRIAL_SECONDS)
    quick = run.verdict is not None and run.verdict.memory < SLOW_MEMORY
    return quick and steps * run.cost > 2 * trials


def focus(run: Run, apart: int) -> None:
    """Look for a cheaper way to forget a state than `apart` even steps, and set `run.apart`."""
    target, even_cost = run.setting.target, apart * run.cost
    assert isinstance(target.strategy, MultiSpin)
    wiring, rows = target.strategy.precise, max(_TRIAL_ROWS // len(run.parts), 8)
    owners = np.repeat(np.arange(len(wiring.biases)), np.diff(wiring.starts))
    # A unit cannot forget while its neighbours remember, so they share in its turns.
    shares = np.tanh(abs(wiring.weights) * (target.step / 4))
    needs = np.full(len(wiring.biases), float(_FEWEST_TURNS))

    def follow(needs: Floats) -> Floats:
        turns = needs.copy()
        np.maximum.at(turns, wiring.neighbours, needs[owners] * shares)
        turns = np.ceil(np.minimum(turns, _MOST_TURNS) - 0.1)
        rota = rota_for(turns.astype(np.int64), target.knots)
        for part in run.parts:
            part.follow(rota)
        return turns

    for _ in range(_MOST_TRIALS):
        turns = follow(needs)
        traces = [part.trace(rows) for part in run.parts]
        words, records = (np.stack(x) for x in zip(*traces, strict=True))
        run.work += run.cost * rows
        lags, errors = unit_lags(words, target.probes.differ)
        spins = 2 * records[:, 2] - len(turns)
        sums = max(_sum_lag(records[:, 0]), _sum_lag(abs(spins) if target.symmetric else spins))
        sums -= 2 / np.sqrt(spins.size)
        longer = max(_lengthening(sums), _lengthening((lags - 4.5 * errors).max()) - 0.1)
        steps = int(np.ceil(longer))
        if steps == 1 or run.cost > even_cost:
            break
        # A unit that lags for certain needs more than its share, as its neighbours hold it back.
        factors = _lengthening(lags - 1.5 * errors) ** (1 + (lags - 4 * errors > CORRELATION))
        fewest = np.ceil(turns.min() * _lengthening(sums))
        needs = np.maximum(
            np.where(factors > 1, turns * np.minimum(factors, _MOST_GROWTH), needs), fewest
        )
    if steps == 1 or (steps < _MOST_GROWTH and steps * run.cost < even_cost):
        # The few units that may still lag get the benefit of the doubt.
        doubtful = lags - 2.5 * errors > CORRELATION
        follow(np.where(doubtful, turns * _lengthening(lags) ** 2, needs))
        run.apart, run.batches = steps, []
        return
    run.apart = 0
    for part in run.parts:
        part.follow(None)


def unit_lags(words: Words, differ: Indices) -> tuple[Floats, Floats]:
    """Each place's correlation from one row of words to the next, and its standard error.

    `words` has the axes block, row and place. The first of each pair in `differ` is taken
    relative to the second.
    """
    words[..., differ[:, 0]] ^= words[..., differ[:, 1]]
    on, changes = (
        np.bitwise_count(x).mean(axis=(0, 1)) / LANES for x in (words, words[:, 1:] ^ words[:, :-1])
    )
    spread = np.maximum(on * (1 - on), 1e-9)
    lags = np.clip(1 - changes / (2 * spread), 0, 0.9) * (on > 0) * (on < 1)
    return lags, np.sqrt((1 + lags * (1 / spread - 4)) / (words[..., 0].size * LANES))


def _sum_lag(values: Floats) -> float:
    """The correlation from row to row of `values`, whose axes are block, row and chain."""
    changes = np.square(np.diff(values, axis=1)).mean()
    return float(min(1 - changes / (2 * values.var()), 0.9)) if changes > 1e-18 else 0.0


def _lengthening(lags: Floats | float) -> Floats:
    """The factor on a step's length that would bring these correlations down to the aim."""
    return np.minimum(np.log(CORRELATION) / np.log(np.maximum(lags, CORRELATION)), _MOST_GROWTH)
