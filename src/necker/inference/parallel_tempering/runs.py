"""Runs: independent teams of chains, advanced in batches that double in length."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from necker.engine.multispin.strategy import MultiSpin
from necker.engine.simd.vectors import LANES
from necker.inference.parallel_tempering import spacing
from necker.inference.parallel_tempering.batches import Batch
from necker.inference.parallel_tempering.checks import Verdict, judge
from necker.inference.parallel_tempering.ladders import Ladders
from necker.inference.parallel_tempering.starts import Wells
from necker.inference.parallel_tempering.states import States
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Floats
from necker.runtime.budget import Budget
from necker.runtime.executors import Work, Workers

TEAMS = 8
_FIRST_VERDICT, _MOST_BATCHES = 5, 8
_FEWEST_ROWS, _MOST_ROWS = 128, 8192
# Nominal seconds: recording a round takes a tenth of the first, starting threads of the second.
_BETWEEN_RECORDS, _WORTH_A_THREAD = 4e-5, 2e-3
# Droplets are worth their cost once chains remember this many steps, and batches are this long.
SLOW_MEMORY, _LEARNING_LENGTH = 15, 64
_SLOW_PLAIN_MEMORY = 5
# The lanes of all teams' ladders may take this many bytes.
_MOST_BYTES = 2**30
# The penalty for a broken constraint starts here, and rises until this share of states break none.
_FIRST_PENALTY, _ALLOWED_SHARE = 3.0, 0.4


@dataclass(frozen=True, eq=False)
class Setting:
    """What all runs for one question share. `finely` records every round that it can."""

    target: Target
    wells: Wells
    rng: np.random.Generator
    budget: Budget
    workers: Workers
    finely: bool


class Run:
    """Teams with the same rungs, in `parts` that one thread each advances.

    After enough batches there is a `verdict` on the `window` of later ones.
    `work` counts the nominal seconds spent, `steps` those of each chain, and `length` those of a
    batch.
    """

    betas: Floats
    parts: list[Ladders]
    window: Batch
    verdict: Verdict | None = None
    penalty = 0.0
    # The steps between draws after `focus`, which is 0 if it found no better step.
    apart: int | None = None
    _flipping = clustering = False

    def __init__(self, setting: Setting, length: int) -> None:
        self.setting, self.length = setting, length
        self.batches: list[Batch] = []
        self.work, self.steps, self.window_steps = 0.0, 0, 0

    @property
    def cost(self) -> float:
        """Nominal seconds for one step of every chain."""
        return sum(part.cost for part in self.parts) * (1.5 if self._flipping else 1)

    @property
    def chains(self) -> int:
        """The number of chains at the target."""
        return sum(len(part.replicas.lane_at) for part in self.parts) // len(self.betas)

    @property
    def agrees(self) -> bool:
        """Whether the teams have forgotten where they started."""
        return self.verdict is not None and not self.verdict.complaint

    @property
    def energy(self) -> tuple[float, float]:
        """The mean and standard deviation of the energy at the target, over the temperature."""
        allowed, total = self.window.curve[:, :, :2, 0].mean(axis=(0, 1))
        variance = self.window.spreads[..., 0].mean() + self.window.levels[..., 0].var()
        return total / max(allowed, 1e-300) + self.setting.target.base, np.sqrt(variance)

    @property
    def seen(self) -> States:
        """The present states at the target."""
        return States.join([part.states[:: len(self.betas)] for part in self.parts])

    @property
    def next_work(self) -> float:
        """Nominal seconds for the next batch."""
        return self.cost * self.length * (2 if len(self.batches) == _MOST_BATCHES else 1)

    def _form(self, starts: list[States], teams: int) -> None:
        setting = self.setting
        self.parts = [
            Ladders(setting.target, self.betas, self.penalty, x, teams, setting.rng, setting.budget)
            for x in starts
        ]
        self.batches = []
        if self.clustering:
            for part in self.parts:
                part.take_up_clusters()

    def share_out(self, function: Work, tasks: list[tuple], work: float) -> list[Any]:
        """The results of tasks that each hold a part, for this many nominal seconds in all."""
        return self.setting.workers.map(function, tasks, brief=work < _WORTH_A_THREAD)

    def _measure(self) -> Batch | None:
        setting, work = self.setting, self.cost * self.length
        apart = 1 if setting.finely else int(_BETWEEN_RECORDS / self.cost * len(self.parts)) or 1
        rows = self.length >> (apart.bit_length() - 1)
        rows = min(max(rows, _FEWEST_ROWS), _MOST_ROWS, self.length)
        tasks = [(part, rows, self.length // rows, self._flipping) for part in self.parts]
        batches = []
        for k, result in enumerate(self.share_out(_measure_part, tasks, work)):
            part, batch = result or (self.parts[k], None)
            self.parts[k] = part.joining(setting.target, setting.budget)
            batches.append(batch)
        self.work, self.steps = self.work + work, self.steps + self.length
        whole = [batch for batch in batches if batch]
        return Batch.join(whole) if len(whole) == len(batches) else None

    def _keep(self, batches: list[Batch]) -> None:
        """Make these batches the window, with the ladder and the moment that they belong to."""
        self.window, self.window_betas = Batch.stack(batches), self.betas
        self.window_steps, self.window_end = self.length * len(batches), self.steps

    @property
    def _wants_clusters(self) -> bool:
        if self.clustering or self.verdict is None or self.agrees:
            return False
        # A ladder's memory is partly that of its swaps.
        slow = SLOW_MEMORY if len(self.betas) > 1 else _SLOW_PLAIN_MEMORY
        return self.verdict.memory > slow and self.setting.target.suits_clusters

    def _add_batch(self) -> bool:
        if len(self.batches) == _MOST_BATCHES:
            pairs = zip(self.batches[::2], self.batches[1::2], strict=True)
            self.batches, self.length = [a.followed_by(b) for a, b in pairs], 2 * self.length
        if batch := self._measure():
            self.batches.append(batch)
        return batch is not None

    def hurry(self, work: float) -> None:
        """Run batches for at most so many nominal seconds, without the cost of judging them."""
        goal = self.work + work
        while self.work + self.next_work <= goal and self._add_batch():
            pass

    def advance(self) -> None:
        """Run one more batch, unless the budget stops."""
        if self._wants_clusters:
            self.clustering = True
            self._form([part.states for part in self.parts], self.parts[0].teams)
        if not self._add_batch():
            return
        if len(self.batches) >= _FIRST_VERDICT:
            self._keep(self.batches[1 if len(self.batches) == _FIRST_VERDICT else 2 :])
            self.verdict = judge(self.window, self.window_steps)
        elif self.verdict is None:
            self._keep(self.batches[-2:])


class Plain(Run):
    """Plain sweeps at the target in every lane. One team starts from the states `seen` there."""

    def __init__(self, setting: Setting, blocks: int, penalty: float, seen: States | None) -> None:
        super().__init__(setting, _first_length(setting.target))
        self.betas, self.penalty, teams = np.ones(1), penalty, max(TEAMS // blocks, 1)
        starts = [
            setting.wells.starts(k, LANES // teams, setting.rng) for k in range(blocks * teams)
        ]
        if seen is not None:
            half = len(starts[2]) // 2
            picks = setting.rng.integers(len(seen), size=half)
            starts[2] = States.join([starts[2][:half], seen[picks]])
        self._form([States.join(starts[k * teams :][:teams]) for k in range(blocks)], teams)


class Tempered(Run):
    """Ladders from the target to infinite temperature, tuned until the teams agree."""

    def __init__(self, setting: Setting, teams: int) -> None:
        target = setting.target
        super().__init__(setting, _first_length(target))
        self.penalty = _FIRST_PENALTY * target.hard
        self.betas = spacing.first_ladder(self._stiffness, LANES)
        self._form([setting.wells.starts(k, LANES, setting.rng) for k in range(teams)], 1)
        self._tunings = 2
        # Without the need for round trips, a block of rungs is enough to integrate along.
        self.needs_trips = True

    @property
    def _stiffness(self) -> float:
        return self.setting.target.gaps.max() + self.penalty

    def advance(self) -> None:
        if self.batches and self._tunings:
            self._tunings -= 1
            self._tune(eagerly=True)
        elif len(self.batches) == _MOST_BATCHES and not self._settled:
            self._tune(eagerly=False)
        slow = self.verdict is not None and self.verdict.memory > SLOW_MEMORY
        if slow and self.length >= _LEARNING_LENGTH and not self.setting.target.suits_clusters:
            self._flipping = isinstance(self.setting.target.strategy, MultiSpin)
        if self._flipping and not self.needs_trips:
            self._flipping = False
            for part in self.parts:
                part.forget_droplets()
        super().advance()

    @property
    def _settled(self) -> bool:
        verdict = self.verdict
        return verdict is not None and self.agrees and (verdict.travelled or not self.needs_trips)

    def _tune(self, eagerly: bool) -> None:
        """Change the ladder or the penalty if that is worth losing the batches so far."""
        target, rungs = self.setting.target, len(self.betas)
        window = Batch.stack(self.batches[len(self.batches) // 4 :])
        lengths = spacing.distances(window, self.betas)
        # A ladder is of no use until replicas have had the time to cross it.
        affordable = _MOST_BYTES // (len(self.parts) * target.network.size)
        most = max(min(self.steps // 8, affordable) * self.needs_trips, LANES)
        wanted = spacing.rungs_for(lengths.sum(), most)
        # The best team speaks for equilibrium: others may simply not have found a way in yet.
        share = window.allowed.mean(axis=1).max()
        lax = share < _ALLOWED_SHARE and self.penalty < 100 * (target.gaps.sum() + 1)
        even = lengths.max() < max(1.5 * spacing.SPACING, 1.5 * lengths.sum() / (wanted - 1))
        if not (eagerly or lax) and even and wanted >= rungs / 2:
            return
        if lax:
            self.penalty *= 1.3 if share else 1.8
            self._tunings = max(self._tunings, 2)
        old, self.betas = self.betas, spacing.respace(self.betas, lengths, self._stiffness, wanted)
        # Each new ladder takes the states of an old one, from about the same temperatures.
        ladders = np.arange(max(LANES // wanted, 1))[:, None]
        count = max(LANES // rungs, 1)
        nearest = np.rint(np.interp(-self.betas, -old, np.arange(rungs))).astype(int)
        sources = ladders % count * rungs + np.minimum(nearest + ladders // count, rungs - 1)
        self._form([part.states[sources.ravel()] for part in self.parts], 1)


def _measure_part(
    target: Target, task: tuple[Ladders, int, int, bool], budget: Budget
) -> tuple[Ladders, Batch | None]:
    part, rows, stride, flipping = task
    part.joining(target, budget)
    if flipping and budget.running():
        part.learn_droplets()
    return part, part.measure(rows, stride)


def _first_length(target: Target) -> int:
    """A power of two, so large that a batch repays its own bookkeeping."""
    return 2 ** int(np.clip(np.log2(1e-4 / target.cost), 1, 6))
