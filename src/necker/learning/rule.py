"""The learning rule's kernels: co-occurrence when clamped, less co-occurrence when free.

Parameters lie in one vector: a weight for each link, a bias for each value, and a factor for each
shape, which is a smooth pattern of biases across one variable's values.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.coded import PANEL, Batch, Layout, Singles
from necker.engine.coded_sweeps import show_codes
from necker.engine.simd.vectors import LANES, lane_sum, load, splat, store, where
from necker.learning.machine import Values
from necker.model.arrays import Integers
from necker.runtime.jit import lean_inlined, lean_kernel

# Adam's memories, in steps, of the gradient and of its square (Kingma & Ba 2015).
GRADIENT_MEMORY, SQUARE_MEMORY = 10, 100
_LEAST_SPREAD = 1e-4
# The L1 penalty is rounded off below this weight, so that small weights rest instead of rattling.
_ROUNDED_BELOW = 0.005


class Plan(NamedTuple):
    """Where parameters belong. A run (i, low, high) is the links from i to each unit in between."""

    runs: Integers
    shapes: Singles
    shape_starts: Integers


class Climb(NamedTuple):
    """The parameters, the sum of their gradients, Adam's running means, and the penalties."""

    parameters: Singles
    gradient: Singles
    drift: Singles
    squares: Singles
    l1: Singles
    l2: Singles


@lean_inlined
def _place(layout: Layout, near: int, far: int) -> np.uint64:
    return np.uint64(layout.panel_places[near // PANEL] + PANEL * far + near % PANEL)


@lean_kernel
def install(
    layout: Layout, plan: Plan, parameters: Singles, weights: Singles, biases: Singles
) -> None:
    """Write the parameters where sweeps read them. `biases` has 64 spare places at its end."""
    k = 0
    for run in range(len(plan.runs)):
        i = plan.runs[run, 0]
        for other in range(plan.runs[run, 1], plan.runs[run, 2]):
            weight = parameters[np.uint64(k)]
            weights[_place(layout, i, other)] = weights[_place(layout, other, i)] = weight
            k += 1
    for value in range(len(layout.base)):
        biases[value] = parameters[k + value]
    k += len(layout.base)
    for shape, start in enumerate(plan.shape_starts):
        added = load(plan.shapes, shape * LANES) * parameters[k + shape]
        store(biases, start, load(biases, start) + added)


@lean_kernel
def compare(
    layout: Layout, plan: Plan, clamped: Batch, free: Batch, counts: Singles, gradient: Singles
) -> None:
    """Add to `gradient` the products of linked units and the counts of values, clamped less free.

    This is the paper's p_ij - p'_ij, summed over 64 chains.
    """
    k = 0
    for run in range(len(plan.runs)):
        i = plan.runs[run, 0] * LANES
        held, loose = load(clamped.units, i), load(free.units, i)
        for other in range(plan.runs[run, 1] * LANES, plan.runs[run, 2] * LANES, LANES):
            products = held * load(clamped.units, other) - loose * load(free.units, other)
            gradient[np.uint64(k)] += lane_sum(products)
            k += 1
    for value in range(len(counts)):
        counts[value] = 0
    for j in range(len(free.free)):
        value, code = layout.value_starts[j], layout.code_starts[j]
        if layout.value_starts[j + 1] == value + 2:  # read from the unit, which may show a mean
            unit = layout.unit_starts[j] * LANES
            more = lane_sum(load(clamped.units, unit) - load(free.units, unit))
            counts[value + 1] = more / (layout.codes[code + 1] - layout.codes[code])
            counts[value] = -counts[value + 1]
            continue
        for lane in range(LANES):
            counts[np.uint64(value + clamped.values[j, lane])] += np.float32(1)
            counts[np.uint64(value + free.values[j, lane])] -= np.float32(1)
    for value in range(len(layout.base)):
        gradient[k + value] += counts[value]
    k += len(layout.base)
    for shape, start in enumerate(plan.shape_starts):
        gradient[k + shape] += lane_sum(load(plan.shapes, shape * LANES) * load(counts, start))


@lean_kernel
def ascend(climb: Climb, share: np.float32, rate: np.float32, age: int) -> None:
    """One step of Adam up `share` times the gradient, less the penalties; clears the gradient."""
    one, parameters, gradient = np.float32(1), climb.parameters, climb.gradient
    drifts, squares, l1, l2 = climb.drift, climb.squares, climb.l1, climb.l2
    unbiased = np.float32(1 / (1 - (1 - 1 / SQUARE_MEMORY) ** (age + 1)))
    for k in range(len(parameters)):
        x = parameters[k]
        sign = min(max(x * np.float32(1 / _ROUNDED_BELOW), -one), one)
        slope = gradient[k] * share - l2[k] * x - l1[k] * sign
        slope += np.float32(1e-15)  # subnormal numbers are slow
        drift = drifts[k] + (slope - drifts[k]) * np.float32(1 / GRADIENT_MEMORY)
        square = squares[k] + (slope * slope - squares[k]) * np.float32(1 / SQUARE_MEMORY)
        drifts[k], squares[k], gradient[k] = drift, square, 0
        parameters[k] = x + rate * drift / (np.sqrt(square * unbiased) + np.float32(_LEAST_SPREAD))


@lean_kernel
def clamp(layout: Layout, table: Values, picks: Integers, batch: Batch) -> None:
    """Set each chain to the row that it picks, with only the blanks free."""
    for lane in range(LANES):
        row = table[picks[lane]]
        for j in range(len(row)):
            batch.values[j, lane] = row[j]
    for j in range(len(batch.free)):
        values = load(batch.values, j * LANES)
        batch.free[j] = values < 0
        store(batch.values, j * LANES, where(values < 0, splat(-1, values) - values, values))
    show_codes(layout, batch, 0)


@lean_inlined
def remember(table: Values, picks: Integers, batch: Batch, count: int) -> None:
    """Keep the chains' guesses at the first `count` variables for the next visit to their rows."""
    for j in range(count):
        for lane in range(LANES if batch.free[j] else 0):
            if table[picks[lane], j] < 0:
                table[picks[lane], j] = -1 - batch.values[j, lane]


@lean_inlined
def restart(source: Batch, target: Batch, chosen: np.uint64) -> None:
    """Move the `chosen` chains of `target` to the states of `source`."""
    _copy(source.values, target.values, chosen)
    _copy(source.units, target.units, chosen)


@lean_inlined
def _copy(source: NDArray, target: NDArray, chosen: np.uint64) -> None:
    for place in range(0, source.size if chosen else 0, LANES):
        store(target, place, where(chosen, load(source, place), load(target, place)))
