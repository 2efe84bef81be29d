"""Anneal beside a run of chains, and notice a mode that the run does not visit.

Near a first-order transition, chains mix well among the states of high entropy and never enter the
narrow mode that holds most of the probability. No check on the chains alone can see that.
"""

from dataclasses import replace

import numpy as np

from necker.engine.words import ALL_LANES
from necker.inference.beliefs import Beliefs
from necker.inference.parallel_tempering.runs import TEAMS, Run, Setting
from necker.inference.parallel_tempering.states import States
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Bits
from necker.optimise.job import anneal_for
from necker.runtime.budget import Budget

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
_ROUNDING = 0.01
# An anneal's set-up takes about these nominal seconds, and as long as so many sweeps of sampling.
_SET_UP_SECONDS, _SET_UP_SWEEPS = 1e-3, 40
# An anneal is at least this many times as long as its set-up, and is split only past the second.
_SHORTEST, _AMPLE = 2, 30


class ModeSearch:
    """Independent anneals, whose `work` keeps up with that of the chains.

    `best` is the lowest state known, and `energy` its energy in units of the temperature.
    """

    def __init__(self, setting: Setting) -> None:
        self.setting, target = setting, setting.target
        self.rng = np.random.default_rng(setting.rng.integers(2**63))
        self.best, self.work = setting.wells.best.bits()[0], setting.wells.work
        self.energy = self._weighed = target.network.energy(self.best) / target.temperature
        self._confirmations, self._proven = 0, False
        self._set_up = _SET_UP_SECONDS + _SET_UP_SWEEPS * target.cost

    def keep_up(self, run: Run, work: float) -> None:
        """Search until it has had its share of the chains' `work`."""
        least = 2 * _SHORTEST * self._set_up
        while not self._proven and self.setting.budget.running():
            due = self._allowance(run, work) - self.work
            if due < max(least, self.work / 4):
                return
            self._anneal(min(due, max(self.work, least)))

    def _allowance(self, run: Run, work: float) -> float:
        if self._confirmations < _CONFIRMATIONS and self.depth_to_hide(run) < _SUSPECT_DEPTH:
            return max(_SHARE * work, min(_SUSPECT_SHARE * work, _SUSPECT_SECONDS))
        return _SHARE * work

    def depth_to_hide(self, run: Run) -> float:
        """How far below the best state the free energy lies, as a share of that state's depth.

        Depths are counted from the mean energy of all states. The free energy is the trapezoid
        rule's integral between that and the run's mean energy. Zeros, and tables over three
        variables, can hide a mode at any depth.
        """
        target = self.setting.target
        if target.hard or target.network.factors.arities.max(initial=0) > 2:
            return 0.0
        hot = target.uniform_energy
        free_energy = (hot + run.energy[0]) / 2 - target.log_states
        return (self.energy - free_energy) / max(hot - self.energy, 1e-9)

    def _anneal(self, work: float) -> None:
        count = int(np.clip(work / (_AMPLE * self._set_up), 2, TEAMS))
        seeds = self.rng.integers(2**63, size=count).tolist()
        tasks = [(work / count - self._set_up, seed) for seed in seeds]
        self.work += work
        for bits, energy, proven in filter(None, self.setting.workers.map(_anneal_once, tasks)):
            rounding = 1e-12 * abs(energy)
            moved = np.count_nonzero(bits != self.best) > _SAME_MODE * np.count_nonzero(bits)
            if abs(energy - self.energy) <= rounding or not moved:
                self._confirmations += 1
            elif energy < self.energy:
                self._confirmations = 1
            if energy < self.energy - rounding:
                self.best, self.energy = bits, energy
            self._proven |= proven

    def is_missed_by(self, run: Run) -> bool:
        """Whether the best state is new, and chains from it stay below the energies of `run`.

        A mode that is too narrow to be entered, and yet matters, lies lower than the others. If
        chains leave it within a small part of the run then, by detailed balance, the run has
        entered it about as often as it should.
        """
        if self.energy >= self._weighed:
            return False
        self._weighed, target = self.energy, self.setting.target
        mean, deviation = run.energy
        floor = (mean - deviation - _ROUNDING - target.base) * target.temperature
        block = target.strategy.block(self.best * ALL_LANES, self.rng)
        for _ in range(max(run.steps * target.sweeps_in_a_step(len(run.betas)) // 32, 4)):
            target.strategy.sample(block, np.full(4, target.temperature))
            if np.median(target.strategy.energies(block)) >= floor:
                return False
            self.setting.budget.raise_if_interrupted()
        return True

    def outweighs(self, beliefs: Beliefs) -> bool:
        """Whether the best state alone weighs more than the estimate gives to all states."""
        margin = 4 * beliefs.log_z_error + _ROUNDING + 1e-12 * abs(self.energy)
        return -self.energy > beliefs.log_z + margin

    def including_best(self) -> Setting:
        """The setting for new runs, in which a team starts in the best state."""
        best = States.of(self.best * ALL_LANES)[:1]
        return replace(self.setting, wells=replace(self.setting.wells, best=best))


def _anneal_once(
    target: Target, task: tuple[float, int], budget: Budget
) -> tuple[Bits, float, bool] | None:
    """A state, its energy in units of the temperature, and whether it is proven best."""
    report = anneal_for(target.network, task[0], budget, task[1], target.device)
    if report.found is None:
        return None
    return report.found.bits, report.found.energy / target.temperature, report.proven
