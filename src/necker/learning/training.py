"""Train a machine by the clamped-minus-free rule, in steps of 64 rows and 64 free chains."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from necker.engine.coded import Batch, Layout, Singles, new_batch
from necker.engine.coded_sweeps import show_codes, sweep
from necker.engine.simd.vectors import LANES
from necker.engine.words import ALL_LANES, Words
from necker.learning import rule
from necker.learning.machine import Anatomy, Machine, Values
from necker.learning.rows import PAGE_CELLS, Rows
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_kernel

# Rows are drawn for this many steps at once. It is fixed, so that a seed repeats a fit.
_ROUND = 256
_NOISY_ROUND = 8
# Clamped sweeps for blanks, and for linked hidden units, that start from a poor guess.
_BLANK_SWEEPS, _HIDDEN_SWEEPS = 3, 5
# An L1 penalty that no gradient outweighs.
_HOLDING = 4.0


@dataclass(frozen=True)
class Recipe:
    """How to train. Penalties are those for one row of data: L1 fades as 1/sqrt(n), L2 as 1/n.

    `restart` is the chance that a free chain moves to a clamped state before its `sweeps`: 0 keeps
    the chains at equilibrium as the paper asks, and 1 is contrastive divergence. `noise` is the
    spread of random weight changes, as a multiple of the rate.

    Links among the columns learn sooner than hidden units, and would leave them nothing to learn
    from, so they stay at zero for `links_wait` steps.
    """

    rate: float
    sweeps: int
    restart: float
    l1: float
    l1_hidden: float
    l2: float
    l2_hidden: float
    l2_biases: float = 0.0
    blocks: int = 1
    noise: float = 0.0
    spread: float = 0.05
    links_wait: int = 0

    def penalised(self, factor: float) -> Self:
        """This recipe with every penalty multiplied by `factor`."""
        names = "l1", "l1_hidden", "l2", "l2_hidden", "l2_biases"
        return replace(self, **{name: factor * getattr(self, name) for name in names})


class Trainer:
    """One machine in training. `ordered` are the variables whose values lie along a scale."""

    def __init__(
        self,
        anatomy: Anatomy,
        recipe: Recipe,
        rng: np.random.Generator,
        start: Machine | None = None,
        ordered: tuple[int, ...] = (),
    ) -> None:
        self.anatomy, self.recipe, self.rng, self.age = anatomy, recipe, rng, 0
        self.stuck, self._started, self._penalised = False, False, (0.0, False)
        self.plan = rule.Plan(_runs(anatomy), *_shapes(anatomy, ordered))
        links, values = len(anatomy.first), len(anatomy.base)
        self.climb = rule.Climb(*np.zeros((6, links + values + len(self.plan.shapes)), np.float32))
        self._to_hidden = anatomy.owners[anatomy.first] >= anatomy.visible
        if start is None:  # hidden units that start alike would stay alike
            self.climb.parameters[:links] = self._to_hidden * rng.normal(0, recipe.spread, links)
        else:
            self.climb.parameters[: links + values] = np.concatenate([start.links, start.biases])
        self.weights = np.zeros(anatomy.layout.panel_places[-1], np.float32)
        self.biases, self._counts = np.zeros((2, values + LANES), np.float32)
        self.clamped, self.free = new_batch(anatomy.layout, rng), new_batch(anatomy.layout, rng)
        self.free.free[:] = ALL_LANES
        self._install()

    @property
    def machine(self) -> Machine:
        """The machine as it stands."""
        links = self.climb.parameters[: len(self.anatomy.first)]
        return Machine(self.anatomy, links.astype(float), self.biases[:-LANES].astype(float))

    @property
    def chains(self) -> Values:
        """The states of the free chains, one to a row."""
        return self.free.values.T.astype(np.int16, order="C")

    @chains.setter
    def chains(self, states: Values) -> None:
        self.free.values[:] = states.T
        show_codes(self.anatomy.layout, self.free, 0)

    def inherit(self, parameters: Singles) -> None:
        """Go on from the `climb.parameters` of a trainer of the same anatomy."""
        self.climb.parameters[:] = parameters
        self._install()

    def penalise(self, count: float) -> None:
        """Set the penalties for `count` rows of data."""
        anatomy, recipe, links = self.anatomy, self.recipe, len(self.anatomy.first)
        waiting = self.age < recipe.links_wait and bool(self._to_hidden.any())
        if self._penalised[1] == waiting and abs(self._penalised[0] / count - 1) < 0.02:
            return
        spreads = anatomy.spreads[anatomy.first] * anatomy.spreads[anatomy.second]
        l1 = np.where(self._to_hidden, recipe.l1_hidden, recipe.l1) / np.sqrt(count)
        self.climb.l1[:links] = np.where(waiting & ~self._to_hidden, _HOLDING, l1) * spreads
        self.climb.l2[:links] = np.where(self._to_hidden, recipe.l2_hidden, recipe.l2) / count
        self.climb.l2[links : links + len(anatomy.base)] = recipe.l2_biases / count
        self._penalised = count, waiting

    def run(self, rows: Rows, rates: Floats, budget: Budget, every: int = _ROUND) -> Iterator[int]:
        """Take a step at each rate; yield the number taken, at least once in `every` steps."""
        anatomy, recipe, rates = self.anatomy, self.recipe, rates.astype(np.float32)
        pace = Pace(budget, 10 * anatomy.work * recipe.blocks)
        room = max(PAGE_CELLS // (len(anatomy.codes) * recipe.blocks * LANES), 1)
        length = min(every, room, _NOISY_ROUND if recipe.noise else _ROUND)
        pages = rows.pages(anatomy, length * recipe.blocks, self.rng)
        for begin in range(0, len(rates), length):
            table, picks, settled = next(pages)
            picks, now = picks.reshape(length, recipe.blocks, LANES), rates[begin : begin + length]
            chances = self.rng.random(picks.shape, np.float32) < recipe.restart
            chances[0] |= not self._started
            self._started = True
            self.penalise(rows.count)
            restarts = np.packbits(chances, axis=-1).view(np.uint64)[..., 0]
            linked = anatomy.unlinked_from > anatomy.visible
            settling = _HIDDEN_SWEEPS if linked else 1 if settled else _BLANK_SWEEPS
            counts = anatomy.visible, anatomy.unlinked_from, settling
            for part in pace.slices(len(now)):
                _train(
                    (anatomy.layout, self.weights, self.biases),
                    (self.plan, self.climb, self._counts),
                    (self.clamped, self.free),
                    (table, picks[part], restarts[part], now[part]),
                    (*counts, recipe.sweeps, self.age),
                    (np.zeros((0, LANES), np.float32), np.zeros(0)),
                )
                self.age += part.stop - part.start
            budget.raise_if_interrupted()
            if recipe.noise:
                spread = recipe.noise * np.sqrt(now @ now)
                self.climb.parameters[:] += self.rng.normal(0, spread, len(self.climb.parameters))
                self._install()
            yield begin + len(now)

    def _install(self) -> None:
        layout = self.anatomy.layout
        rule.install(layout, self.plan, self.climb.parameters, self.weights, self.biases)


def falling_rates(steps: int, rate: float, level: float = 0.0) -> Floats:
    """`rate` for the share `level` of the steps, and then a straight fall towards zero."""
    return rate * np.minimum((1 - np.arange(steps) / max(steps, 1)) / (1 - level), 1)


def _runs(anatomy: Anatomy) -> Integers:
    first, second = anatomy.first.astype(np.int64), anatomy.second.astype(np.int64)
    breaks = (np.diff(first, prepend=-1) != 0) | (np.diff(second, prepend=-2) != 1)
    starts = np.flatnonzero(breaks)
    lengths = np.diff(starts, append=len(first))
    return np.column_stack([first[starts], second[starts], second[starts] + lengths])


def _shapes(anatomy: Anatomy, ordered: tuple[int, ...]) -> tuple[Singles, Integers]:
    """A scale's code units, and their products: the links inside it, seen as biases."""
    shapes, starts = [np.zeros((0, LANES))], []
    for j in ordered:
        code = anatomy.codes[j].T
        upper, lower = np.tril_indices(len(code))
        patterns = np.vstack([code, code[upper] * code[lower] / (1 + (upper == lower))[:, None]])
        shapes.append(np.zeros((len(patterns), LANES)))
        shapes[-1][:, : code.shape[1]] = patterns
        starts += [anatomy.layout.value_starts[j]] * len(patterns)
    return np.concatenate(shapes, dtype=np.float32), np.array(starts, np.int64)


@lean_kernel
def _train(
    wired: tuple[Layout, Singles, Singles],
    learning: tuple[rule.Plan, rule.Climb, Singles],
    batches: tuple[Batch, Batch],
    steps: tuple[Values, Integers, Words, Singles],
    counts: tuple[int, int, int, int, int],
    unrecorded: tuple[NDArray, Any],
) -> None:
    layout, weights, biases = wired
    plan, climb, tallies = learning
    clamped, free = batches
    table, picks, restarts, rates = steps
    visible, averaged, settling, sweeps, age = counts
    laws, harmonies = unrecorded
    everything, one, blocks = len(free.free), np.float32(1), picks.shape[1]
    for step in range(len(rates)):
        for block in range(blocks):
            rule.clamp(layout, table, picks[step, block], clamped)
            unsure = averaged > visible
            for j in range(visible):
                unsure |= clamped.free[j] != 0
            # The hidden variables go first, as a row does not remember them.
            last = settling if unsure else 0
            for k in range(last + 1):
                first, means = 0 if k else visible, averaged if k == last else everything
                sweep(layout, weights, biases, clamped, one, first, means, laws, harmonies)
            rule.remember(table, picks[step, block], clamped, visible)

            rule.restart(clamped, free, restarts[step, block])
            show_codes(layout, free, averaged)
            for k in range(sweeps):
                means = averaged if k == sweeps - 1 else everything
                sweep(layout, weights, biases, free, one, np.int64(0), means, laws, harmonies)
            rule.compare(layout, plan, clamped, free, tallies, climb.gradient)
        rule.ascend(climb, np.float32(1 / (LANES * blocks)), rates[step], age + step)
        rule.install(layout, plan, climb.parameters, weights, biases)
