"""Let a machine settle with some values clamped: completions, draws, and annealed weights."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from necker.engine.coded import Batch, Layout, Singles, lanes, new_batch
from necker.engine.coded_sweeps import sweep
from necker.engine.noise import seed_streams
from necker.engine.simd.vectors import LANES
from necker.engine.words import ALL_LANES
from necker.learning.machine import BLANK, Anatomy, Machine, Values
from necker.learning.rows import fingerprints, in_proportion, page_slices
from necker.learning.rule import clamp
from necker.model.arrays import Floats, Integers
from necker.model.errors import NotMixedError
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_kernel

_NO_LAWS, _NO_HARMONIES = np.zeros((0, LANES), np.float32), np.zeros(0)
_ANNEALS = (100, 400, 1600, 6400)
# Standard deviations of the logarithms of importance weights.
_EVEN_WEIGHTS, _HOPELESS_WEIGHTS = 0.8, 3.0


def cooling(sweeps: int) -> Singles:
    """Coldness that rises from 0, where the variables are independent, to 1."""
    return (np.linspace(0, 1, sweeps) ** 0.75).astype(np.float32)


@lru_cache(8)
def _cooled(sweeps: int) -> Singles:
    return np.concatenate([cooling(sweeps // 2 + 1), np.ones(sweeps, np.float32)])


def blank_laws(
    machines: Sequence[Machine],
    rows: Values,
    sweeps: int,
    seed: int,
    budget: Budget,
    votes: Floats | None = None,
) -> Singles:
    """For each row and each value of a blank variable, its probability.

    Each machine cools for half as many sweeps as it then counts, and has a share of the `votes` on
    each variable. A row's noise comes from `seed` and its own content, so that its answer does not
    depend on the rows beside it.
    """
    anatomy, rng = machines[0].anatomy, np.random.default_rng(seed)
    batch, table = new_batch(anatomy.layout, rng, keyed=True), anatomy.padded(rows)
    keys, streams = (fingerprints(rows) >> 40).astype(np.int32), seed_streams(rng, len(machines))
    shares = np.ones((len(machines), len(anatomy.codes)))
    shares[:, : anatomy.visible] = 1 if votes is None else votes
    shares = np.repeat(shares / shares.sum(axis=0) / sweeps, anatomy.sizes, axis=1).astype("f")
    schedule = _cooled(sweeps)
    laws = np.empty((len(rows), len(anatomy.base)), np.float32)
    sums = lanes(shares.size).reshape(*shares.shape, LANES)
    for picks, count in _blocks(len(rows), budget):
        sums[:], batch.keys[:] = 0, keys[picks]
        clamp(anatomy.layout, table, picks, batch)
        for machine, seeds, own in zip(machines, streams, sums, strict=True):
            batch.seeds[:] = seeds
            if votes is not None:  # only the columns are asked about
                batch.free[anatomy.visible :] = ALL_LANES if machine.uses_hidden else 0
            _walk(*machine.wired, batch, schedule, sweeps, own, _NO_HARMONIES, _NO_HARMONIES)
        laws[picks[0] : picks[0] + count] = np.einsum("mvr,mv->vr", sums, shares).T[:count]
    return laws


def settle(
    machine: Machine, table: Values, schedule: Singles, rng: np.random.Generator, budget: Budget
) -> Values:
    """Rows over every variable, with their blanks drawn by a sweep at each coldness."""
    batch, settled = new_batch(machine.anatomy.layout, rng), np.empty_like(table)
    for picks, count in _blocks(len(table), budget):
        clamp(machine.anatomy.layout, table, picks, batch)
        _walk(*machine.wired, batch, schedule, 0, _NO_LAWS, _NO_HARMONIES, _NO_HARMONIES)
        settled[picks[:count]] = batch.values.T[:count]
    return settled


def annealed(
    machine: Machine, table: Values, schedule: Singles, rng: np.random.Generator, budget: Budget
) -> tuple[Values, Floats]:
    """Like `settle`, but also each row's annealed importance weight (Neal 2001), as a logarithm.

    If the blanks start at equilibrium for the first coldness, as they do for 0, the weight's mean
    is the ratio of the row's total weights at the last coldness and the first.
    """
    layout, pace = machine.anatomy.layout, Pace(budget, machine.anatomy.work)
    table = np.where(table < 0, -1 - settle(machine, table, schedule[:1], rng, budget), table)
    batch, settled, logs = new_batch(layout, rng), np.empty_like(table), np.empty(len(table))
    for picks, count in _blocks(len(table), budget):
        clamp(layout, table, picks, batch)
        harmonies, gains = machine.harmonies(batch.values.T), np.zeros(LANES)
        for part in pace.slices(len(schedule) - 1):
            stretch = schedule[part.start : part.stop + 1]
            _walk(*machine.wired, batch, stretch, 0, _NO_LAWS, harmonies, gains)
        settled[picks[:count]], logs[picks[:count]] = batch.values.T[:count], gains[:count]
    budget.raise_if_interrupted()
    return settled, logs


def draw(machine: Machine, count: int, rng: np.random.Generator, budget: Budget) -> Values:
    """New rows of visible values: annealed as slowly as their weights demand, then resampled."""
    anatomy = machine.anatomy
    for sweeps in _ANNEALS:
        spread = annealed(machine, unknown(anatomy, LANES), cooling(sweeps), rng, budget)[1].std()
        if spread < _EVEN_WEIGHTS:
            break
    if spread > _HOPELESS_WEIGHTS:
        raise NotMixedError(
            f"this machine's states lie in wells that {sweeps:,} sweeps of annealing cannot weigh "
            "against each other; fit it again with a larger penalty"
        )
    drawn = np.empty((count, anatomy.visible), np.int16)
    for part in page_slices(count, len(anatomy.codes)):
        size = part.stop - part.start
        states = fresh_states(machine, max(size, 4 * LANES), sweeps, rng, budget)[:size]
        apart = np.ones(sweeps // 4, np.float32)  # parts the copies that resampling made
        drawn[part] = settle(machine, -1 - states, apart, rng, budget)[:, : anatomy.visible]
    return drawn


def fresh_states(
    machine: Machine, count: int, sweeps: int, rng: np.random.Generator, budget: Budget
) -> Values:
    """Free states that are annealed from scratch, and kept in proportion to their weights."""
    states, logs = annealed(machine, unknown(machine.anatomy, count), cooling(sweeps), rng, budget)
    return states[in_proportion(np.exp(logs - logs.max()), count, 1, rng)]


def unknown(anatomy: Anatomy, count: int) -> Values:
    """Rows in which every variable is blank."""
    return np.full((count, len(anatomy.codes)), BLANK, np.int16)


def _blocks(rows: int, budget: Budget) -> Iterator[tuple[Integers, int]]:
    """64 rows at a time, the last one repeated to fill the lanes, and how many are new."""
    for begin in range(0, rows, LANES):
        budget.running()
        budget.raise_if_interrupted()
        yield np.minimum(np.arange(begin, begin + LANES), rows - 1), min(LANES, rows - begin)


@lean_kernel
def _walk(
    layout: Layout,
    weights: Singles,
    biases: Singles,
    batch: Batch,
    schedule: Singles,
    counted: int,
    laws: Singles,
    harmonies: Floats,
    gains: Floats,
) -> None:
    """Sweep at each coldness, adding to `laws` in the last `counted`.

    With `gains`, the first coldness is the one that the chains come from.
    """
    for step in range(1 if len(gains) else 0, len(schedule)):
        for lane in range(len(gains)):
            gains[lane] += (np.float64(schedule[step]) - schedule[step - 1]) * harmonies[lane]
        recorded = laws[: len(laws) if step >= len(schedule) - counted else 0]
        first, last = np.int64(0), len(batch.free)
        sweep(layout, weights, biases, batch, schedule[step], first, last, recorded, harmonies)
