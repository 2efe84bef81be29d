"""Model selection by held-out cells: train candidates, weigh them, and train the best on all.

The weights are a softmax of held-out log-likelihoods (pseudo-Bayesian model averaging), in which a
column's own score is pooled with that of all columns. The constants were set by hand, on held-out
error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from necker.imputation.column_types import Column
from necker.imputation.embedding import embedded
from necker.imputation.ensemble import SWEEPS, Ensemble
from necker.learning.contrastive_divergence import Hyperparameters, Trainer
from necker.learning.layout import BLANK, Values
from necker.learning.machine import Architecture, Machine, in_tiles
from necker.learning.minibatches import TrainingSet
from necker.learning.sampling import conditional_marginals
from necker.learning.training import linear_decay, reweigh_modes, train
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget
from necker.runtime.fitting import StageProgress
from necker.runtime.threads import share_out

MOST_COLUMNS = 2000
_USUAL = Hyperparameters(
    rate=0.04,
    sweeps=1,
    restart=1,
    l1=0.3,
    l1_hidden=0,
    l2=1,
    l2_hidden=0.5,
    l2_biases=1,
    spread=0.8,
)
# Tight relations between columns want the first, and noisy surveys the third. Only the last has
# hidden units, which catch what pairs of columns cannot, and otherwise only add noise.
_CANDIDATES = (
    replace(_USUAL, l1=0.02, l2=0.25),
    _USUAL,
    replace(_USUAL, l1=1.0, l2=1.5),
    replace(_USUAL, l1=0.1, l2=0.6),
)
_WITH_CURVE, _WITH_HIDDEN = 1, 3
# Codes are shortened until all columns together have no more units than this.
_MOST_UNITS = 1100
# A column with more categories than the first gets a code of at most the second many units.
_MANY_CATEGORIES, _EMBEDDING_UNITS = 64, 16
_HELD_OUT_SHARE, _HELD_OUT_ROWS = 0.12, (1024, 4096)
# More machines average out more of training's noise; a small table gets fewer, to stay instant.
_FINAL_MACHINES = 3, 6
# In vector operations for all the steps. Past the first, candidates take a falling share of the
# steps; past the second, there are only two final machines.
_LIGHT_WORK, _HEAVY_WORK = 1e7, 3e8
# A small table gets more chains for each row, within this work for a sweep of all its rows.
_CHAIN_WORK, _MOST_CHAINS = 2e7, 4
# The factors on a column's own held-out log-likelihood, and at most on that of all columns.
_OWN_FACTOR, _POOLED_FACTOR = 0.3, 0.1


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The `masked` cells of some `rows`, and an `ensemble` that never saw them."""

    rows: Integers
    masked: NDArray[np.bool_]
    ensemble: Ensemble


@dataclass
class ModelSelection:
    """Trains machines on one table, whose `values` are those of its modelled `columns`.

    `numbers` are its cells before binning. `hidden`, `asked_steps` and `penalty` are the settings
    of `BoltzmannImputer`.
    """

    columns: Sequence[Column]
    values: Values
    numbers: Floats
    hidden: int
    asked_steps: int | None
    penalty: float
    threads: int
    rng: np.random.Generator
    budget: Budget
    progress: StageProgress

    def __post_init__(self) -> None:
        self._rows, self._masked = self._held_out()
        self._shown = self.values.copy()
        self._shown[self._rows] = np.where(self._masked, BLANK, self.values[self._rows])
        self.pairwise, self.with_hidden = _architectures(
            self.columns, self.values, self._shown, self.hidden
        )
        # About 30 passes, within limits on the work.
        most = min(12_000, max(2e9 // self.pairwise.work, 700), 200 + 8 * len(self.values))
        usual = int(min(max(len(self.values) // 2, 800), most))
        self.steps = usual if self.asked_steps is None else self.asked_steps
        self._parameters: dict[int, NDArray] = {}

    def _held_out(self) -> tuple[Integers, NDArray]:
        """Some rows, and an equal share of each column's known cells in them, outliers apart."""
        units = min(sum(min(each.width(8), 64) for each in self.columns), _MOST_UNITS)
        count = np.clip(10**9 // units**2, *_HELD_OUT_ROWS)
        rows = self.rng.permutation(len(self.values))[:count]
        lows, highs = np.transpose([column.extremes for column in self.columns])
        known = (lows <= self.numbers[rows]) & (self.numbers[rows] <= highs)
        masked = np.zeros_like(known)
        for j, places in enumerate(map(np.flatnonzero, known.T)):
            masked[self.rng.permutation(places)[: round(_HELD_OUT_SHARE * len(places))], j] = True
        return rows, masked

    def select(self) -> tuple[Ensemble, HeldOut]:
        """Score each candidate on held-out cells, then train the best on all cells.

        Sets `curve`, and `shares`, which is each candidate's mean weight.
        """
        candidates = np.arange(_WITH_HIDDEN + (self.hidden > 1))
        work = max(self.pairwise.work * self.steps, 1)
        heavy, share = work > _HEAVY_WORK, np.clip((_LIGHT_WORK / work) ** 0.4, 0.15, 0.8)
        machines = self._train_all(self._shown, candidates, share)
        weights = self._validate(machines)
        held = HeldOut(self._rows, self._masked, self._ensemble(machines, candidates, weights.T))
        self.shares = weights.sum(axis=0) / weights.sum()

        count = 2 if heavy else np.clip(self.values.size // 800, *_FINAL_MACHINES)
        finals = np.searchsorted(np.cumsum(self.shares), (np.arange(count) + 0.5) / count)
        machines += self._train_all(self.values, finals, max(0.7 * share, 0.3))
        # A candidate's weight is split among its machines. The one that lacked the held-out cells
        # gets less, and next to nothing where running it is costly.
        split = np.append(np.full(len(candidates), 0.01 if heavy else 0.5), np.ones(count))
        candidates = np.append(candidates, finals)
        weights = (
            weights.T[candidates] * (split / np.bincount(candidates, split)[candidates])[:, None]
        )
        return self._ensemble(machines, candidates, weights), held

    def _ensemble(
        self, machines: Sequence[Machine], candidates: Integers, weights: Floats
    ) -> Ensemble:
        """Those of the machines, each one of the `candidates`, that have weight in some column."""
        kept = np.flatnonzero(weights.max(axis=1) > 0.05).tolist()
        chains = int(
            np.clip(_CHAIN_WORK / (self.pairwise.work * len(self.values)), 1, _MOST_CHAINS)
        )
        architecture = self.with_hidden if _WITH_HIDDEN in candidates[kept] else self.pairwise
        return Ensemble([widened(machines[k], architecture) for k in kept], weights[kept], chains)

    def bootstrapped(self) -> Machine:
        """A machine fitted to a Bayesian bootstrap of the rows."""
        rows = replace(_all_rows(self.values), weights=self.rng.exponential(size=len(self.values)))
        trainer = self._trainer(self.rng.choice(len(self.shares), p=self.shares), self.rng)
        train(trainer, rows, linear_decay(self.steps, trainer.settings.rate, 0.4), self.budget)
        return trainer.machine

    def generator(self, architecture: Architecture) -> Machine:
        """The best candidate, trained with persistent chains so that it is right unclamped too."""
        trainer = self._trainer(int(self.shares.argmax()), self.rng)
        trainer.settings = replace(trainer.settings, restart=0.01, sweeps=2)
        rows, rates = (
            _all_rows(self.values),
            linear_decay(8 * self.steps, trainer.settings.rate / 4),
        )
        train(trainer, rows, rates, self.budget, self.progress)
        reweigh_modes(trainer, rows, len(rates), self.budget, self.progress)
        return widened(trainer.machine, architecture)

    def _validate(self, machines: Sequence[Machine]) -> Floats:
        """Each column's weight for each machine."""
        starts, rows = self.pairwise.layout.value_starts, self._shown[self._rows]
        scores = np.empty((len(self.columns), len(machines)))
        predictions: list[list[NDArray]] = [[] for _ in self.columns]
        for machine in machines:
            marginals = conditional_marginals([machine], rows, SWEEPS, 0, self.budget)
            for j, masked in enumerate(self._masked.T):
                predictions[j].append(marginals[masked, starts[j] : starts[j + 1]])
        for j, masked in enumerate(self._masked.T):
            right = self.numbers[self._rows[masked], j]
            scores[j] = _log_likelihoods(self.columns[j], np.stack(predictions[j]), right)
        pooled = scores.sum(axis=0) * min(_POOLED_FACTOR, 1 / len(scores))
        return softmax(_OWN_FACTOR * scores + pooled, axis=1) + 1e-9

    def _trainer(
        self, number: int, rng: np.random.Generator, start: NDArray | None = None
    ) -> Trainer:
        architecture = self.with_hidden if number == _WITH_HIDDEN else self.pairwise
        settings, units = _CANDIDATES[number], len(self.pairwise.owners)
        # Each weight's noise adds to every field, so a wide table takes smaller steps.
        rate = settings.rate * min(np.sqrt(100 / units), 1)
        spread = settings.spread * min(np.sqrt(30 / units), 1)
        settings = replace(settings, rate=rate, spread=spread, penalty=self.penalty)
        ordinal = [j for j, each in enumerate(self.columns) if each.bins and each.size > 2]
        return Trainer(architecture, settings, rng, start, ordinal)

    def _train_all(self, values: Values, candidates: Integers, share: float) -> list[Machine]:
        """Train each candidate for a `share` of the steps. A second call goes on from the first."""
        done, seeds = np.zeros(len(candidates)), self.rng.integers(2**63, size=len(candidates))
        first = not self._parameters

        def train_one(k: int) -> Machine:
            def report(_: str, part: float) -> None:
                done[k] = part
                self.progress("trying" if first else "learning", done.mean())

            start = self._parameters.get(candidates[k])
            trainer = self._trainer(candidates[k], np.random.default_rng(seeds[k]), start)
            rates = linear_decay(int(share * self.steps), trainer.settings.rate, 0.4)
            followed = first and k == _WITH_CURVE
            curve = train(trainer, _all_rows(values), rates, self.budget, report, followed)
            if followed:
                self.curve = curve
            if first:
                self._parameters[k] = trainer.adam.parameters
            return trainer.machine

        return share_out(train_one, range(len(candidates)), self.threads, self.budget)


def widened(machine: Machine, architecture: Architecture) -> Machine:
    """The same model in `architecture`, which may add hidden variables; their weights are zero."""
    if machine.architecture is architecture:
        return machine
    links, spare = np.zeros(len(architecture.first)), len(architecture.base) - len(machine.biases)
    links[~architecture.to_hidden] = machine.links
    return Machine(architecture, links, np.append(machine.biases, np.zeros(spare)))


def _all_rows(values: Values) -> TrainingSet:
    return TrainingSet(values, np.arange(len(values)), np.ones(len(values)), len(values))


def _architectures(
    columns: Sequence[Column], values: Values, shown: Values, hidden: int
) -> tuple[Architecture, Architecture]:
    """Links between all columns; and the same with a hidden categorical variable as well.

    Codes are learned from the `shown` values alone, which lack those that are held out.
    """
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"{len(columns):,} columns are more than the limit of {MOST_COLUMNS:,}")
    # A wide table gets shorter codes.
    many = [len(column.labels) > _MANY_CATEGORIES for column in columns]

    def widths(detail: int) -> list[int]:
        return [
            min(column.width(detail), _EMBEDDING_UNITS) if short else column.width(detail)
            for column, short in zip(columns, many, strict=True)
        ]

    detail = next((d for d in range(8, 1, -1) if sum(widths(d)) <= _MOST_UNITS), 1)
    shares = []
    for column, cells in zip(columns, values.T, strict=True):
        counts = np.bincount(cells[cells >= 0], minlength=column.size) + 0.1
        shares.append(counts / counts.sum())
    codes = [
        embedded(columns, shown, shares, j, width)
        if many[j]
        else columns[j].code(shares[j], detail)
        for j, width in enumerate(widths(detail))
    ]

    def linked(codes: list[Floats], shares: list[Floats]) -> Architecture:
        owners = np.repeat(np.arange(len(codes)), [code.shape[1] for code in codes])
        ends = in_tiles(*np.nonzero(owners[:, None] > owners))
        return Architecture(codes, np.log(np.concatenate(shares)), *ends, len(columns))

    even = np.ones(max(hidden, 1)) / max(hidden, 1)
    code = (np.eye(len(even)) - even)[:, : 1 if hidden == 2 else None]
    return linked(codes, shares), linked([*codes, code], [*shares, even])


def _log_likelihoods(column: Column, marginals: NDArray, right: NDArray) -> Floats:
    """Each machine's score on the `right` values; for numbers, that of Gaussian errors."""
    if column.bins is None:
        return np.log(marginals[:, np.arange(len(right)), right.astype(int)] + 0.01).sum(axis=1)
    if not len(right):
        return np.zeros(len(marginals))
    errors = [np.sqrt(np.mean((column.estimate(each) - right) ** 2)) for each in marginals]
    return -len(right) * np.log(np.add(errors, 1e-300))
