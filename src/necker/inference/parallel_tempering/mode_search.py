"""Anneal beside the chains, and test whether they have missed a mode.

Near a first-order transition, chains mix well among the states of high entropy and never enter the
narrow mode that holds most of the probability. No diagnostic of the chains alone can see that.
"""

import numpy as np

from necker.engine.words import ALL_LANES
from necker.inference.beliefs import Beliefs
from necker.inference.parallel_tempering.runs import SUPERCHAINS, ChainRun, RunContext
from necker.inference.parallel_tempering.target import Target
from necker.optimise.job import anneal_for
from necker.runtime.budget import Budget
from necker.runtime.scheduler import ROUNDING, Find, Report, Share

# The search gets this share of the chains' work. While a hidden mode is plausible it gets the
# second, up to about the nominal seconds that `anneal` takes by default on a hard model.
_SHARE, _SUSPECT_SHARE, _SUSPECT_SECONDS = 1 / 16, 2.0, 2.0
# A hidden mode is plausible if it need lie only this share deeper than the best state known.
# benchmarks/planted.py gives the figure for planted and for ordinary models.
_SUSPECT_DEPTH = 0.2
# So many independent anneals that end in the best mode show that the landscape is simple. Two
# states lie in one mode if they differ in fewer units than this share of those that are on.
_CONFIRMATIONS, _SAME_MODE = 4, 0.1
# Energies closer than this, in units of the temperature, count as equal.
_TOLERANCE = 0.01
# An anneal's set-up takes about these nominal seconds, and as long as so many sweeps of sampling.
_SET_UP_SECONDS, _SET_UP_SWEEPS = 1e-3, 40
# In set-ups: the shortest slice, which has two anneals; the length past which there are more.
_SHORTEST, _AMPLE = 4, 30


class ModeSearch:
    """Independent anneals, as a method of the scheduler."""

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self._rng = np.random.default_rng(context.rng.integers(2**63))
        self._best, self._work = context.starts.best, context.starts.work
        self._confirmations = 0
        self._set_up = _SET_UP_SECONDS + _SET_UP_SWEEPS * context.target.cost

    def share(self, run: ChainRun, chain_work: float) -> Share:
        """What the search may have had, beside so much work of the chains."""
        total = _SHARE * chain_work
        if self._confirmations < _CONFIRMATIONS and self._depth_to_hide(run) < _SUSPECT_DEPTH:
            total = max(total, min(_SUSPECT_SHARE * chain_work, _SUSPECT_SECONDS))
        least = max(_SHORTEST * self._set_up, self._work / 4)
        return Share(self, total - self.context.starts.work, least)

    def _depth_to_hide(self, run: ChainRun) -> float:
        """How far below the best state the free energy lies, as a share of that state's depth.

        Depths are counted from the mean energy of all states. The free energy is the trapezoid
        rule's integral between that and the run's mean energy. Zeros, and tables over three
        variables, can hide a mode at any depth.
        """
        target = run.target
        if target.hard or target.network.factors.arities.max(initial=0) > 2:
            return 0.0
        hot, best = target.uniform_energy, self._best.energy / target.temperature
        free_energy = (hot + run.window.mean_energy + target.base) / 2 - target.log_states
        return (best - free_energy) / max(hot - best, 1e-9)

    def advance(self, work: float, budget: Budget) -> Report:
        """A few anneals, which at most double the work so far."""
        work = min(work, max(self._work, _SHORTEST * self._set_up))
        count = int(np.clip(work / (_AMPLE * self._set_up), 2, SUPERCHAINS))
        seeds = self._rng.integers(2**63, size=count).tolist()
        tasks = [(work / count - self._set_up, seed) for seed in seeds]
        self._work += work
        proven = False
        for report in self.context.workers.map(_anneal_once, tasks):
            if report and report.found:
                self._compare(report.found)
                proven |= report.proven
        return Report(work, self._best, proven, done=proven)

    def _compare(self, found: Find) -> None:
        """Count the anneals that end in the best mode, and keep the best state."""
        gain, rounding = self._best.energy - found.energy, ROUNDING * abs(found.energy)
        moved = (found.bits != self._best.bits).sum() > _SAME_MODE * found.bits.sum()
        if abs(gain) <= rounding or not moved:
            self._confirmations += 1
        elif gain > 0:
            self._confirmations = 1
        if gain > rounding:
            self._best = found


def _anneal_once(target: Target, task: tuple[float, int], budget: Budget) -> Report:
    work, seed = task
    return anneal_for(target.network, work, budget, seed, target.device)


def is_missed(state: Find, run: ChainRun) -> bool:
    """Whether chains that start from `state` stay below the energies that `run` visits.

    A mode that is too narrow to be entered, and yet matters, lies lower than the others. If chains
    leave it within a small part of the run then, by detailed balance, the run has entered it about
    as often as it should.
    """
    target, window = run.target, run.window
    variance = window.variances[..., 0].mean() + window.energies[..., 0].var()
    floor = (window.mean_energy - np.sqrt(variance) - _TOLERANCE) * target.temperature
    block = target.strategy.block(state.bits * ALL_LANES, run.context.rng)
    for _ in range(max(run.steps * target.sweeps_in_a_step(len(run.betas)) // 32, 4)):
        target.strategy.sample(block, np.full(4, target.temperature))
        if np.median(target.strategy.energies(block)) >= floor:
            return False
        run.context.budget.raise_if_interrupted()
    return True


def outweighs(state: Find, beliefs: Beliefs) -> bool:
    """Whether one state alone weighs more than an estimate gives to all states."""
    log_weight = -state.energy / beliefs.temperature
    margin = 4 * beliefs.log_z_error + _TOLERANCE + ROUNDING * abs(log_weight)
    return log_weight > beliefs.log_z + margin
