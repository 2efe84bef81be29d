"""TabuCol (Hertz & de Werra 1987), for any one-of-k groups whose links are all costs.

Each step makes the best change to a group that pays something, and forbids its old value for a
while. That tenure, and the greedy partition crossover (GPX) of colourings, are Galinier & Hao's.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import next_below
from necker.engine.simd.vectors import LANES, load, lowest_bit
from necker.model.arrays import Bits, Indices, Integers
from necker.model.graph import Graph
from necker.model.variables import ranks, starts_of
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.tabu.memetic import Memetic
from necker.runtime.jit import kernel, lean_inlined

_TENURE, _TENURE_PER_CONFLICT = 10, 0.6
_STEPS_PER_GROUP = 8
# Costs are rounded to whole numbers, so that sums are exact. No unit's sum exceeds this.
_FULL_SCALE = 2**29
_STEP_VISITS, _GROUP_VISITS, _LINK_VISITS = 150, 25, 2


class Choices(NamedTuple):
    """Group g has the units from `firsts[g]` to `firsts[g + 1]`, each with a cost and links."""

    firsts: Integers
    groups: Integers
    costs: NDArray[np.int32]
    starts: Integers
    neighbours: Indices
    weights: NDArray[np.int32]


class TabuCol(Memetic):
    """For lone rules of one unit that cover the network. In a colouring, values are colours."""

    name = "TabuCol"
    floor = 0

    def __init__(self, annealer: ConstrainedAnnealer) -> None:
        exchanges, rules = annealer.exchanges, annealer.structure.lone
        first, second, weights = exchanges.links
        self.sizes = sizes = np.array([len(rule.units) for rule in rules])
        units, groups = np.concatenate([rule.units for rule in rules]), exchanges.places.row
        degrees = np.bincount(first, minlength=exchanges.size)
        parts = _components(Graph(starts_of(degrees).astype(np.uint32), second))
        units = units[np.lexsort((parts[units], groups[units]))]
        cells, firsts = np.full((len(sizes), sizes.max()), -1), starts_of(sizes)
        cells[groups[units], ranks(sizes)] = units
        super().__init__(annealer, cells, _STEPS_PER_GROUP * len(sizes))
        places = np.zeros(exchanges.size, np.uint32)
        places[units] = np.arange(len(units))
        value = places - firsts[groups]
        # Colours can be renamed if links join only equal values, and each value has as many.
        alike = cells.min() >= 0 and bool((degrees[cells] == degrees[cells[:, :1]]).all())
        self.is_colouring = alike and bool((value[first] == value[second]).all())
        costs = exchanges.linear[units]
        costs -= np.minimum.reduceat(costs, firsts[:-1])[groups[units]]
        scale = _FULL_SCALE / (np.bincount(first, weights).max() + costs.max())
        links = np.repeat(starts_of(degrees)[units], degrees[units]) + ranks(degrees[units])
        self.choices = Choices(
            firsts,
            groups[units],
            np.pad(np.rint(scale * costs), (0, LANES)).astype(np.int32),
            starts_of(degrees[units]),
            places[second[links]],
            np.rint(scale * weights[links]).astype(np.int32),
        )

    def random(self, rng: np.random.Generator) -> Integers:
        return rng.integers(self.sizes)

    def cross(self, one: Integers, other: Integers, rng: np.random.Generator) -> Integers:
        if not self.is_colouring:
            return np.where(rng.random(len(one)) < 0.5, one, other)
        child = self.random(rng)
        _partition_crossover(np.array([one, other]), rng.random(self.cells.shape[1]), child)
        return child

    def search(self, values: Integers, steps: int, visits: int, seed: int) -> tuple[float, int]:
        return _search(self.choices, values, steps, visits, np.uint64(seed))


def _components(graph: Graph) -> Integers:
    """A number for each unit's component. In a connected colouring, each colour is one."""
    visits, depths = graph.breadth_first(np.arange(graph.size))
    parts = np.empty(graph.size, np.int64)
    parts[visits] = np.cumsum(depths == 0)
    return parts


@kernel
def _partition_crossover(parents: Integers, ties: NDArray, child: Integers) -> None:
    """The parents take turns to hand on their largest class of the groups that are left."""
    left = np.ones(len(child), np.bool_)
    for colour in range(len(ties)):
        parent, sizes = parents[colour % 2], ties.copy()
        for group in range(len(child)):
            sizes[parent[group]] += left[group]
        largest = sizes.argmax()
        for group in range(len(child)):
            if left[group] and parent[group] == largest:
                child[group], left[group] = colour, False


@lean_inlined
def _list(paying: Integers, seats: Integers, count: int, group: int, pays: bool) -> int:
    """Put a group on the list of those that pay, or take it off. Returns the list's length."""
    if pays and seats[group] < 0:
        paying[count], seats[group] = group, count
        return count + 1
    if not pays and seats[group] >= 0:
        last = paying[count - 1]
        paying[seats[group]], seats[last] = last, seats[group]
        seats[group] = -1
        return count - 1
    return count


@lean_inlined
def _spread(
    choices: Choices,
    inputs: NDArray,
    on: Bits,
    paying: Integers,
    seats: Integers,
    count: int,
    unit: int,
) -> int:
    """Flip a unit. Returns the new length of `paying`."""
    on[unit] = not on[unit]
    sign = 1 if on[unit] else -1
    for k in range(np.uint64(choices.starts[unit]), np.uint64(choices.starts[unit + 1])):
        other = choices.neighbours[k]
        inputs[other] += sign * choices.weights[k]
        if on[other]:
            count = _list(paying, seats, count, choices.groups[other], inputs[other] > 0)
    return _list(paying, seats, count, choices.groups[unit], on[unit] and inputs[unit] > 0)


@kernel
def _search(
    choices: Choices, values: Integers, steps: int, visits: int, seed: np.uint64
) -> tuple[int, int]:
    firsts, inputs, held = choices.firsts, choices.costs.copy(), choices.firsts[:-1] + values
    on, tabu = np.zeros(len(inputs), np.bool_), np.zeros(len(inputs), np.int64)
    paying, seats, ties = np.empty_like(held), np.full(len(held), -1), np.empty_like(tabu)
    move_visits = 2 * _LINK_VISITS * len(choices.weights) // firsts[-1]
    cost, count, done = 0, 0, len(held) * move_visits // 2
    for unit in held:
        cost += inputs[unit]
        count = _spread(choices, inputs, on, paying, seats, count, unit)
    lowest = cost
    for step in range(steps):
        if not count or done > visits:
            break
        least, tied = _FULL_SCALE + 1, 0
        for seat in range(count):
            group = paying[seat]
            old, end = held[group], firsts[group + 1]
            for first in range(firsts[group], end, LANES):
                word = load(inputs, first) <= inputs[old] + least
                word &= ~np.uint64(0) >> np.uint64(max(first + LANES - end, 0))
                while word:
                    unit = first + lowest_bit(word)
                    word &= word - np.uint64(1)
                    change = inputs[unit] - inputs[old]
                    allowed = tabu[unit] <= step or cost + change < lowest
                    if allowed and unit != old and change <= least:
                        tied *= change == least
                        ties[tied], least = unit, change
                        tied += 1
        done += _STEP_VISITS + _GROUP_VISITS * count + move_visits
        if not tied:
            continue
        draw, seed = next_below(seed, tied)
        new = ties[draw]
        old, held[choices.groups[new]] = held[choices.groups[new]], new
        for unit in (old, new):
            count = _spread(choices, inputs, on, paying, seats, count, unit)
        draw, seed = next_below(seed, _TENURE)
        tabu[old] = step + 1 + np.int64(draw) + int(_TENURE_PER_CONFLICT * count)
        cost += least
        # The last of equals is kept, so that a population drifts across level ground.
        if cost <= lowest:
            lowest = cost
            for group in range(len(held)):
                values[group] = held[group] - firsts[group]
    return lowest, done
