"""A whole course of training: its length, its learning curve, and the repair of stuck chains."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from necker.engine.simd.vectors import LANES
from necker.learning.machine import BLANK, Machine
from necker.learning.rows import Rows, crisp, dense, in_proportion
from necker.learning.settling import blank_laws, fresh_states, settle
from necker.learning.training import Trainer, falling_rates
from necker.model.arrays import Floats
from necker.runtime.budget import Budget

Progress = Callable[[str, float], None]

CURVE_POINTS = 10
# Chains are stuck if so many sweeps move them less than this share of the way to a stranger.
_TRIAL_SWEEPS, _STUCK_BELOW = 100, 0.75
_REPAIR_SWEEPS, _STEPS_PER_ANNEAL = 500, 8
# Divided by the units' total variance, as each weight's change adds to that of a well.
_REPAIR_RATE = 0.015
_MOST_REPAIR_STEPS = 1600
# For a stream: the passes over new rows, the steps between tests for stuck chains, and the steps
# after which the rate has halved.
_PASSES, _CHECK_EVERY, _HALVED_AFTER = 4, 128, 400


class Quiz:
    """A few training rows with a tenth of their cells masked, to follow the progress of a fit."""

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        picks = rows.places[in_proportion(rows.weights, 2 * LANES, 1, rng)]
        truth = crisp(dense(rows.values[picks]), rng)
        masked = (rng.random(truth.shape) < 0.1) & (truth >= 0)
        self._rows, self._cells = np.where(masked, BLANK, truth), np.nonzero(masked)
        self._answers = truth[masked]

    def score(self, machine: Machine, budget: Budget) -> float:
        """The mean log probability of a masked cell's true value."""
        laws, (rows, columns) = blank_laws([machine], self._rows, 8, 0, budget), self._cells
        right = laws[rows, machine.anatomy.layout.value_starts[columns] + self._answers]
        return float(np.log(right).sum() / max(len(right), 1))


def teach(
    trainer: Trainer, rows: Rows, rates: Floats, budget: Budget, progress: Progress, curve: bool
) -> Floats:
    """Train at `rates`. With `curve`, return rows of (steps taken, the score of a `Quiz`)."""
    quiz = Quiz(rows, trainer.rng) if curve else None
    points = [(0, quiz.score(trainer.machine, budget))] if quiz else []
    every = len(rates) // (CURVE_POINTS if quiz else 1) + 1
    for done in trainer.run(rows, rates, budget, every):
        progress("learning", done / len(rates))
        if quiz and (done * CURVE_POINTS >= len(points) * len(rates) or done == len(rates)):
            points.append((done, quiz.score(trainer.machine, budget)))
    return np.array(points, float).reshape(-1, 2)


def are_stuck(trainer: Trainer, budget: Budget) -> bool:
    """Whether the free chains keep to their own wells."""
    before, visible = trainer.chains, trainer.anatomy.visible
    after = settle(trainer.machine, -1 - before, np.ones(_TRIAL_SWEEPS, "f"), trainer.rng, budget)
    before, after = before[:, :visible], after[:, :visible]
    apart = np.mean([before != np.roll(after, shift, axis=0) for shift in range(1, 9)])
    return bool(np.mean(before != after) < _STUCK_BELOW * apart)


def repair(trainer: Trainer, rows: Rows, steps: int, budget: Budget, progress: Progress) -> None:
    """If the chains are stuck, follow `steps` of training with some that weigh the wells."""
    if steps and are_stuck(trainer, budget):
        rates = falling_rates(min(steps // 6, _MOST_REPAIR_STEPS), _repair_rate(trainer))
        _weigh_wells(trainer, rows, rates, budget, progress)


def teach_more(
    trainer: Trainer, rows: Rows, seen: float, budget: Budget, progress: Progress
) -> None:
    """Learn from the latest rows of a stream, which has brought `seen` before them.

    A stream may end at any call, so stuck chains are looked for and replaced all along.
    """
    steps = int(np.ceil(_PASSES * min(rows.count, 16 * len(rows.places)) / LANES))
    ages = trainer.age + np.arange(steps)
    rates = trainer.recipe.rate / (1 + ages / _HALVED_AFTER)
    rows = replace(rows, count=seen + rows.count)
    for part in np.split(rates, np.flatnonzero(ages[1:] % _CHECK_EVERY == 0) + 1):
        progress("learning", (trainer.age - ages[0]) / steps)
        if trainer.age and not trainer.age % _CHECK_EVERY:
            trainer.stuck = are_stuck(trainer, budget)
        if trainer.stuck:
            gentle = part * _repair_rate(trainer) / max(_repair_rate(trainer), part[0])
            _weigh_wells(trainer, rows, gentle, budget, lambda *_: None)
        else:
            for _ in trainer.run(rows, part, budget, len(part)):
                pass


def _repair_rate(trainer: Trainer) -> float:
    return _REPAIR_RATE / max((trainer.anatomy.spreads**2).sum(), 5)


def _weigh_wells(
    trainer: Trainer, rows: Rows, rates: Floats, budget: Budget, progress: Progress
) -> None:
    """Steps for which free states are annealed afresh.

    The rule needs the free rates at equilibrium. Chains that cannot leave their wells show the
    shape of each well but not its weight, so the weights of wells drift unseen, and further the
    longer training lasts. Annealing with importance weights does see them.
    """
    recipe, age = trainer.recipe, trainer.age
    trainer.recipe = replace(recipe, restart=0.0, noise=0.0)
    try:
        for done in trainer.run(rows, rates, budget, _STEPS_PER_ANNEAL):
            progress("weighing wells", done / len(rates))
            if trainer.age // _STEPS_PER_ANNEAL > age // _STEPS_PER_ANNEAL:
                machine, age = trainer.machine, trainer.age
                trainer.chains = fresh_states(machine, LANES, _REPAIR_SWEEPS, trainer.rng, budget)
    finally:
        trainer.recipe = recipe
