"""Robust tabu search (Taillard 1991) for quadratic assignment, with a table of every swap's change.

The links are first factored into flows between rows times distances between columns, the form of
Koopmans & Beckmann (1957), so that a step costs n^2 and touches nothing of size n^4.
"""

from typing import NamedTuple, Self

import numpy as np

from necker.engine.noise import next_below
from necker.engine.simd.vectors import LANES, load, lowest_bit, splat, store
from necker.model.arrays import Bits, Floats, Integers
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.tabu.memetic import Memetic
from necker.runtime.jit import kernel, lean_inlined

# Flows and distances that both lack symmetry need two terms, and a constant needs another.
_MOST_TERMS = 3
_ROUNDING = 1e-9
_STEPS_PER_ROW = 4
# No one tenure suits all problems, so each search draws its longest from these, for each row.
_TENURES = (0.5, 1, 2, 4)
_STEP_VISITS, _ROW_VISITS = 300, 60


class FlowsAndDistances(NamedTuple):
    """Row i pays `costs[i, k]` in column k, and `flows[:, j, i] @ distances[:, l, k]` with j in l.

    Rows from `rows` on stand for empty columns. The last axes are padded to whole lanes.
    """

    rows: int
    costs: Floats
    flows: Floats
    distances: Floats


class RobustTabu(Memetic):
    """For one whole grid with at most one unit on in each column."""

    name = "robust tabu search"

    def __init__(self, annealer: ConstrainedAnnealer, factors: FlowsAndDistances) -> None:
        cells = annealer.structure.grids[0].cells
        super().__init__(annealer, cells, _STEPS_PER_ROW * len(cells))
        self.factors = factors

    @classmethod
    def of(cls, annealer: ConstrainedAnnealer) -> Self | None:
        """The search, if the links have few factors."""
        exchanges, cells = annealer.exchanges, annealer.structure.grids[0].cells
        (first, second, weights), (rows, size) = exchanges.links, cells.shape
        row, column = np.zeros((2, exchanges.size), np.int32)
        row[cells], column[cells] = np.indices(cells.shape)
        between_rows, between_columns = (at[second] * size + at[first] for at in (row, column))
        terms = _cross_approximation(between_rows, between_columns, weights, size**2)
        if terms is None:
            return None
        tables = np.zeros((2, len(terms[0]), size, -(-size // LANES) * LANES))
        tables[..., :size] = np.reshape(terms, (2, -1, size, size))
        costs = np.zeros(tables.shape[2:])
        costs[:rows, :size] = exchanges.linear[cells] - exchanges.linear[cells[:, :1]]
        return cls(annealer, FlowsAndDistances(rows, costs, *tables))

    def values_of(self, bits: Bits) -> Integers:
        taken = super().values_of(bits)
        return np.append(taken, np.setdiff1d(np.arange(self.cells.shape[1]), taken))

    def random(self, rng: np.random.Generator) -> Integers:
        return rng.permutation(self.cells.shape[1])

    def cross(self, one: Integers, other: Integers, rng: np.random.Generator) -> Integers:
        """Uniform crossover. Rows whose column is taken share the rest at random."""
        child, free = np.where(rng.random(len(one)) < 0.5, one, -1), np.ones(len(one), bool)
        free[child[child >= 0]] = False
        second = (child < 0) & free[other]
        child[second], free[other[second]] = other[second], False
        child[child < 0] = rng.permutation(np.flatnonzero(free))
        return child

    def search(self, values: Integers, steps: int, visits: int, seed: int) -> tuple[float, int]:
        each = _STEP_VISITS + _ROW_VISITS * self.factors.flows.size // LANES
        steps = min(steps, visits // each)
        tenure = int(_TENURES[seed % len(_TENURES)] * len(values)) + 1
        cost = _search(self.factors, values, steps, tenure, np.uint64(seed))
        return cost, (steps + len(values) // 2) * each


def _cross_approximation(
    rows: Integers, columns: Integers, entries: Floats, size: int
) -> tuple[Floats, Floats] | None:
    """L and R of few rows such that L'R is a sparse square matrix, by Gaussian elimination."""
    left, right = np.zeros((2, 0, size))
    scale = abs(entries[_largest(entries)])
    rest = entries = entries / scale
    while abs(rest[pivot := _largest(rest)]) > _ROUNDING:
        if len(left) == _MOST_TERMS:
            return None
        down, across = -right[:, columns[pivot]] @ left, -left[:, rows[pivot]] @ right
        for line, along, fixed in ((down, rows, columns), (across, columns, rows)):
            met = np.flatnonzero(fixed == fixed[pivot])
            line[along[met]] += entries[met]
        left, right = np.vstack([left, down]), np.vstack([right, across / rest[pivot]])
        rest = rest - left[-1].take(rows) * right[-1].take(columns)
    # The product must also vanish where there is no entry.
    if ((left @ left.T) * (right @ right.T)).sum() > (1 + _ROUNDING) * (entries @ entries):
        return None
    return scale * left, right


def _largest(values: Floats) -> int:
    """The place of the largest magnitude."""
    return int(max(values.argmax(), values.argmin(), key=lambda place: abs(values[place])))


@lean_inlined
def _change(factors: FlowsAndDistances, inputs: Floats, held: Integers, i: int, j: int) -> float:
    """What swapping the columns of two rows adds to the cost."""
    here, there = held[i], held[j]
    change = inputs[i, there] + inputs[j, here] - inputs[i, here] - inputs[j, there]
    for term in range(len(factors.flows)):
        both_ways = factors.distances[term, here, there] + factors.distances[term, there, here]
        change += factors.flows[term, i, j] * both_ways
    return change


@lean_inlined
def _add_product(table: Floats, down: Floats, across: Floats) -> None:
    width = table.shape[1]
    for first in range(0, width, LANES):
        lanes = load(across, first)
        for i in range(len(table)):
            if down[i]:
                store(table, i * width + first, load(table, i * width + first) + lanes * down[i])


@lean_inlined
def _add_differences(changes: Floats, flow: Floats, distance: Floats) -> None:
    """Taillard's update, for the swaps that share no row with the last."""
    width = changes.shape[1]
    for first in range(0, width, LANES):
        flows, distances = load(flow, first), load(distance, first)
        for i in range(min(len(changes), first + LANES)):
            product = (splat(flow[i], flow) - flows) * (distances - distance[i])
            store(changes, i * width + first, load(changes, i * width + first) + product)


@kernel
def _search(
    factors: FlowsAndDistances, values: Integers, steps: int, tenure: int, seed: np.uint64
) -> float:
    (size, width), held, inputs = factors.costs.shape, values.copy(), factors.costs.copy()
    flows, distances, rows = factors.flows, factors.distances, factors.rows
    for term in range(len(flows)):
        for j in range(rows):
            _add_product(inputs, flows[term, j], distances[term, held[j]])
    changes, tabu, cost = np.full((rows, width), np.inf), np.zeros((size, size), np.int32), 0.0
    for i in range(rows):
        cost += (inputs[i, held[i]] + factors.costs[i, held[i]]) / 2
        for j in range(i + 1, size):
            changes[i, j] = _change(factors, inputs, held, i, j)
    flow, by_column, by_row, lowest = np.zeros(width), np.zeros(width), np.zeros(width), cost
    for step in range(steps):
        least, one, other = np.inf, -1, -1
        for i in range(rows):
            for first in range(i // LANES * LANES, width, LANES):
                word = load(changes, i * width + first) < least
                while word:
                    j = first + lowest_bit(word)
                    word &= word - np.uint64(1)
                    allowed = min(tabu[i, held[j]], tabu[j, held[i]]) <= step
                    # Coming back to the best state must not pass for a gain, by rounding.
                    gains = cost + changes[i, j] < lowest - _ROUNDING * abs(lowest)
                    if changes[i, j] < least and (allowed or gains):
                        least, one, other = changes[i, j], i, j
        if one < 0:
            continue
        for term in range(len(flows)):
            for k in range(width):
                flow[k] = flows[term, one, k] - flows[term, other, k]
                by_column[k] = distances[term, held[other], k] - distances[term, held[one], k]
            for j in range(size):
                by_row[j] = by_column[held[j]]
            _add_product(inputs, flow, by_column)
            _add_differences(changes, flow, by_row)
        for i in (one, other):
            draw, seed = next_below(seed, tenure)
            tabu[i, held[i]] = step + 2 + np.int64(draw)
        held[one], held[other] = held[other], held[one]
        for i in (one, other):
            for j in range(size):
                if i != j and min(i, j) < rows:
                    changes[min(i, j), max(i, j)] = _change(factors, inputs, held, i, j)
        cost += least
        if cost < lowest:
            lowest = cost
            for i in range(size):
                values[i] = held[i]
    return lowest
