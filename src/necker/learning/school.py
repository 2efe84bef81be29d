"""Train a table's panel: try several recipes on hidden cells, and weigh their votes by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from necker.engine.coded import Singles
from necker.learning import lessons
from necker.learning.columns import Column
from necker.learning.equations import Equation, solve
from necker.learning.machine import BLANK, Anatomy, Machine, Values, in_tiles
from necker.learning.panel import SWEEPS, Panel
from necker.learning.rows import Rows
from necker.learning.settling import blank_laws
from necker.learning.training import Recipe, Trainer, falling_rates
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget
from necker.runtime.threads import share_out

MOST_COLUMNS = 2000
_USUAL = Recipe(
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
# Tight laws between columns want the first, and noisy surveys the third. Only the last has hidden
# units, which catch what pairs of columns cannot but only add noise where there is no such thing.
RECIPES = (
    replace(_USUAL, l1=0.02, l2=0.25),
    _USUAL,
    replace(_USUAL, l1=1.0, l2=1.5),
    replace(_USUAL, l1=0.1, l2=0.6),
)
_USUAL_RECIPE, _WITH_HIDDEN = 1, 3
_ROOMY_UNITS = 1100
_TRIAL_SHARE, _TRIAL_ROWS = 0.12, (1024, 4096)
# More machines average out more of training's noise; a small table gets fewer, to stay instant.
_FINAL_MACHINES = 3, 6
_HEAVY_WORK = 3e8
# Past this work a trial takes ever less of a whole course, as large tables gain nothing from more.
_LIGHT_WORK = 1e7
# How far a column trusts its own hidden cells, and those of the other columns.
_OWN_TRUST, _SHARED_TRUST = 0.3, 0.1


@dataclass(frozen=True)
class Course:
    """The user's settings, and what a fit runs under."""

    hidden: int
    steps: int | None
    penalty: float
    generative: bool
    threads: int
    rng: np.random.Generator


class School:
    """Trains machines on one table, whose `values` are those of its modelled `columns`."""

    def __init__(self, columns: Sequence[Column], values: Values, course: Course) -> None:
        self.columns, self.values, self.course = columns, values, course
        self.plain, self.rich = _anatomies(columns, values, course.hidden)
        # About 30 passes, within limits on the work; more rows go into each step, not more steps.
        most = min(12_000, max(2e9 // self.plain.work, 700), 200 + 8 * len(values))
        batches = int(min(max(len(values) // 2, 800), most))
        self.blocks = max(round(np.sqrt(batches / 1000)), 1)
        self.steps = batches // self.blocks if course.steps is None else course.steps
        self.liking = np.full(_WITH_HIDDEN + (course.hidden > 1), 1.0)
        self.curve = np.zeros((0, 2))
        self._tried: dict[int, Singles] = {}

    def panel(
        self,
        numbers: Floats,
        equations: Sequence[Equation],
        budget: Budget,
        progress: lessons.Progress,
    ) -> tuple[Panel, Floats]:
        """Try each recipe on cells hidden for the purpose, then train on all with the best.

        `numbers` has the cells of the columns that have a scale. Returns the panel and,
        for each column, the number of cells tried, the error on them, and that of mean or mode.
        """
        rng, values, recipes = self.course.rng, self.values.copy(), np.arange(len(self.liking))
        tried = rng.permutation(len(values))[: np.clip(10**9 // self.plain.work, *_TRIAL_ROWS)]
        masked = (rng.random(values[tried].shape) < _TRIAL_SHARE) & (values[tried] >= 0)
        values[tried] = np.where(masked, BLANK, values[tried])
        work = max(self.plain.work * self.steps * self.blocks, 1)
        heavy, share = work > _HEAVY_WORK, np.clip((_LIGHT_WORK / work) ** 0.4, 0.15, 0.8)
        trying, learning = int(share * self.steps), int(max(0.7 * share, 0.3) * self.steps)
        machines = self._teach_all(values, recipes, trying, budget, progress)
        truth = np.where(np.isnan(numbers[tried]), self.values[tried], numbers[tried])
        settled = np.where(masked, np.nan, numbers[tried])
        solve(equations, settled)
        trust, marks = self._judge(machines, values[tried], masked, truth, settled, budget)
        self.liking = trust.mean(axis=0) / trust.mean(axis=0).sum()

        count = 2 if heavy else int(np.clip(self.values.size // 800, *_FINAL_MACHINES))
        finals = np.searchsorted(np.cumsum(self.liking), (np.arange(count) + 0.5) / count)
        machines += self._teach_all(self.values, finals, learning, budget, progress)
        # Machines that missed the hidden cells say less, and nothing where asking them is dear.
        say = np.append(np.full(len(recipes), 0.01 if heavy else 0.5), np.ones(count))
        recipes = np.append(recipes, finals)
        votes = trust.T[recipes] * (say / np.bincount(recipes, say)[recipes])[:, None]
        heard = np.flatnonzero(votes.max(axis=1) > 0.05)
        machines = [machines[k] for k in heard]
        if _WITH_HIDDEN in recipes[heard]:
            machines = [widened(machine, self.rich) for machine in machines]
        return Panel(machines, votes[heard]), marks

    def resampled(self, budget: Budget) -> Machine:
        """A machine for a Bayesian bootstrap of the rows, so that it shares their uncertainty."""
        rng = self.course.rng
        rows = replace(_all_rows(self.values), weights=rng.exponential(size=len(self.values)))
        trainer = self._trainer(rng.choice(len(self.liking), p=self.liking), rng)
        lessons.teach(trainer, rows, _rates(trainer, self.steps), budget, lambda *_: None, False)
        return trainer.machine

    def generator(self, anatomy: Anatomy, budget: Budget, progress: lessons.Progress) -> Machine:
        """A machine whose free chains persist, so that it is right with nothing clamped too."""
        trainer = self._trainer(int(self.liking.argmax()), self.course.rng)
        trainer.recipe = replace(trainer.recipe, restart=0.01, sweeps=2)
        rows, rates = _all_rows(self.values), falling_rates(8 * self.steps, trainer.recipe.rate / 4)
        lessons.teach(trainer, rows, rates, budget, progress, False)
        lessons.repair(trainer, rows, len(rates), budget, progress)
        return widened(trainer.machine, anatomy)

    def _judge(
        self,
        machines: Sequence[Machine],
        rows: Values,
        masked: NDArray[np.bool_],
        truth: Floats,
        settled: Floats,
        budget: Budget,
    ) -> tuple[Floats, Floats]:
        """Each column's trust in each machine, and its marks, which count `settled` numbers."""
        starts = self.plain.layout.value_starts
        trials: list[list[NDArray]] = [[] for _ in self.columns]
        for machine in machines:
            laws = blank_laws([machine], rows, SWEEPS, 0, budget)
            for j, cells in enumerate(masked.T):
                trials[j].append(laws[cells, starts[j] : starts[j + 1]])
        answers = [cells[rows] for cells, rows in zip(truth.T, masked.T, strict=True)]
        tests = list(zip(self.columns, map(np.stack, trials), answers, strict=True))
        merits = np.array([_merits(*test) for test in tests])
        shared = merits.sum(axis=0) * min(_SHARED_TRUST, 1 / len(merits))
        trust, marks = softmax(_OWN_TRUST * merits + shared, axis=1) + 1e-9, []
        for j, (column, laws, right) in enumerate(tests):
            usual = np.tile(np.exp(self.plain.base[starts[j] : starts[j + 1]]), (len(right), 1))
            voted, sure = column.guess(np.tensordot(trust[j], laws, 1)), settled[masked[:, j], j]
            guesses = np.where(np.isnan(sure), voted, sure), column.guess(usual)
            marks.append((len(right), *(_error(column, each, right) for each in guesses)))
        return trust, np.array(marks)

    def _trainer(self, number: int, rng: np.random.Generator) -> Trainer:
        anatomy = self.rich if number == _WITH_HIDDEN else self.plain
        recipe, units = RECIPES[number].penalised(self.course.penalty), len(self.plain.owners)
        # Each weight's jitter adds to every input, so a wide table takes smaller steps.
        rate, spread = recipe.rate * min(np.sqrt(100 / units), 1), min(np.sqrt(30 / units), 1)
        recipe = replace(recipe, rate=rate, spread=spread * recipe.spread, blocks=self.blocks)
        ordered = tuple(j for j, each in enumerate(self.columns) if each.scale and each.size > 2)
        return Trainer(anatomy, recipe, rng, ordered=ordered)

    def _teach_all(
        self,
        values: Values,
        recipes: Integers,
        steps: int,
        budget: Budget,
        progress: lessons.Progress,
    ) -> list[Machine]:
        """A machine for each recipe: from scratch at the first call, and then from its trial."""
        done, seeds = np.zeros(len(recipes)), self.course.rng.integers(2**63, size=len(recipes))
        rows, final = _all_rows(values), bool(self._tried)

        def teach(k: int) -> Machine:
            def report(_: str, share: float) -> None:
                done[k] = share
                progress("learning" if final else "trying", done.mean())

            trainer = self._trainer(recipes[k], np.random.default_rng(seeds[k]))
            if final:
                trainer.inherit(self._tried[recipes[k]])
            followed = not final and k == _USUAL_RECIPE
            curve = lessons.teach(trainer, rows, _rates(trainer, steps), budget, report, followed)
            if followed:
                self.curve = curve
            if not final:
                self._tried[k] = trainer.climb.parameters.copy()
            return trainer.machine

        return share_out(teach, range(len(recipes)), self.course.threads, budget)


def _rates(trainer: Trainer, steps: int) -> Floats:
    return falling_rates(steps, trainer.recipe.rate, level=0.4)


def widened(machine: Machine, anatomy: Anatomy) -> Machine:
    """The same model in `anatomy`, which may add hidden variables; their weights are zero."""
    if machine.anatomy is anatomy:
        return machine
    links, spare = np.zeros(len(anatomy.first)), len(anatomy.base) - len(machine.biases)
    links[anatomy.owners[anatomy.first] < anatomy.visible] = machine.links
    return Machine(anatomy, links, np.append(machine.biases, np.zeros(spare)))


def _all_rows(values: Values) -> Rows:
    return Rows(values, np.arange(len(values)), np.ones(len(values)), len(values))


def _anatomies(columns: Sequence[Column], values: Values, hidden: int) -> tuple[Anatomy, Anatomy]:
    """Links between all columns; and those with a one-of-k group of hidden units as well."""
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"{len(columns):,} columns are more than the limit of {MOST_COLUMNS:,}")
    # A wide table gets shorter codes.
    fitting = (d for d in range(8, 1, -1) if sum(c.width(d) for c in columns) <= _ROOMY_UNITS)
    detail, codes, shares = next(fitting, 1), [], []
    for column, cells in zip(columns, values.T, strict=True):
        counts = np.bincount(cells[cells >= 0], minlength=column.size) + 0.1
        shares.append(counts / counts.sum())
        codes.append(column.code(shares[-1], detail))

    def linked(codes: list[Floats], shares: list[Floats]) -> Anatomy:
        owners = np.repeat(np.arange(len(codes)), [code.shape[1] for code in codes])
        ends = in_tiles(*np.nonzero(owners[:, None] > owners))
        return Anatomy(codes, np.log(np.concatenate(shares)), *ends, len(columns))

    even = np.ones(max(hidden, 1)) / max(hidden, 1)
    code = (np.eye(len(even)) - even)[:, : 1 if hidden == 2 else None]
    return linked(codes, shares), linked([*codes, code], [*shares, even])


def _merits(column: Column, laws: NDArray, right: NDArray) -> Floats:
    """For each machine's laws, the log-likelihood of the right answers, up to a constant."""
    if column.scale is None:
        return np.log(laws[:, np.arange(len(right)), right.astype(int)] + 0.01).sum(axis=1)
    if not len(right):
        return np.zeros(len(laws))
    return -len(right) * np.log([_error(column, column.guess(law), right) + 1e-300 for law in laws])


def _error(column: Column, guesses: NDArray, right: NDArray) -> float:
    """The root mean square error of numbers, or the share of categories that are wrong."""
    if not len(right):
        return np.nan
    return float(
        np.sqrt(np.mean((guesses - right) ** 2)) if column.scale else np.mean(guesses != right)
    )
