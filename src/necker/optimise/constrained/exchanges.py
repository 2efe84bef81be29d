"""Kawasaki's exchange of a one and a zero within a rule, and the swap of two rows of a grid.

A chain keeps each unit's input, so a move is weighed in a few steps and only one that is taken
visits any links.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import SEARCH_NOISE, next_below
from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Indices, Integers
from necker.model.network import Network
from necker.model.variables import ranks, starts_of
from necker.optimise.constrained.places import Places, places_in
from necker.optimise.constrained.structure import Assignment, Structure, all_hold
from necker.runtime.jit import lean_inlined, lean_kernel

# From this share of all possible links on, a full matrix is quicker than lists of links.
_DENSE_SHARE = 0.15
# Changes under this share of the largest term are rounding.
_ROUNDING = 1e-12
# Noise is lowered by this much, so that a third of all ties are refused.
_RELUCTANCE = 0.4


class Costs(NamedTuple):
    """Terms over bits, less the links inside rules of one. With no `neighbours`, a full matrix.

    `least` and `most` bound each unit's links, so that most moves are refused unweighed.
    """

    starts: Indices
    neighbours: Indices
    weights: Floats
    least: Floats
    most: Floats
    rounding: float


class Chain(NamedTuple):
    """A state and its inputs. `energies` holds its energy and that of `best`, from its start."""

    bits: Bits
    inputs: Floats
    counts: Integers
    holders: Integers
    column_holders: Integers
    slot: Integers
    best: Bits
    energies: Floats
    seed: Words


class Exchanges:
    """The moves for any structure. One pass tries to switch on each unit in turn."""

    def __init__(self, network: Network, structure: Structure) -> None:
        self._optima: dict[Assignment, Integers | None] = {}
        self.structure, self.size, self.linear = structure, network.size, 0 - network.biases
        self.places = places = places_in(structure, self.size)
        first, second = network.graph.owners(), network.graph.neighbours
        kept = np.ones(len(first), bool)
        for homes, rules in ((places.row, structure.rows), (places.column, structure.columns)):
            single = np.array([*(rule.count == 1 for rule in rules), False])[homes]
            kept &= ~(single[first] & (homes[first] == homes[second]))
        movable = np.zeros(self.size, bool)
        movable[places.movable] = True
        kept &= movable[first] & movable[second]
        self.links = first[kept], second[kept], -network.link_weights[kept]
        self._drop_constants()
        self.costs = _costs(self.size, *self.links, abs(self.linear).max(initial=0))
        self.tries = max(len(places.movable), 1)
        dense = not len(self.costs.neighbours)
        update = self.size / 2 if dense else 3 * len(self.links[0]) / self.tries
        # In visits to a link. About one move in twenty is taken.
        self.work = self.tries * (25 + update * (4 if structure.grids else 2) / 20)
        self.span = abs(self.links[2]).max(initial=0) + np.ptp(np.append(self.linear, 0))

    def _drop_constants(self) -> None:
        """Take out what all the units of a lone rule share, which no move changes.

        Beside a huge penalty, the costs would otherwise pass for rounding.
        """
        rules, row, (first, second, weights) = self.structure.lone, self.places.row, self.links
        shared = self.linear[[rule.units[0] for rule in rules]]
        units = np.flatnonzero((row >= 0) & (row < len(rules)))
        self.linear[units] -= shared[row[units]]
        if self.places.linked.any():
            inner = np.flatnonzero((row[first] == row[second]) & (row[first] >= 0))
            homes, sizes = row[first[inner]], np.diff(self.places.row_starts)
            shared = np.zeros(len(sizes))
            shared[homes] = weights[inner]
            whole = np.bincount(homes, minlength=len(sizes)) == sizes * (sizes - 1)
            weights[inner] -= (shared * whole)[homes]

    def state_near(self, start: Bits | None, rng: np.random.Generator) -> Bits:
        """A state that meets the rules, with those parts of `start` that do, or else at random.

        A recognised count above one follows `start`, since a weak penalty may be best broken.
        """
        structure, row = self.structure, self.places.row
        bits = rng.random(self.size) < 0.5 if start is None else start.copy()
        bits[list(structure.barred)] = False
        if structure.lone:
            units = np.flatnonzero((row >= 0) & (row < len(structure.lone)))
            units = units[np.lexsort((rng.random(len(units)), ~bits[units], row[units]))]
            sizes = np.diff(self.places.row_starts)[: len(structure.lone)]
            counts = np.array([rule.count for rule in structure.lone])
            if start is not None:
                found = np.bincount(row[units], bits[units]).astype(np.int64)
                soft = np.array([not rule.declared for rule in structure.lone])
                counts = np.where(soft & (counts > 1) & (found > 0), found, counts)
            bits[units] = ranks(sizes) < np.repeat(counts, sizes)
        for grid in structure.grids:
            cells, chosen = grid.cells, None
            if start is not None and all_hold(grid.rows + grid.columns, bits):
                continue
            if not len(self.links[0]):
                if grid not in self._optima:
                    self._optima[grid] = grid.cheapest(self.linear[cells])
                chosen = self._optima[grid]
            elif cells.min() < 0:
                chosen = grid.cheapest(rng.random(cells.shape))
            if chosen is None:
                chosen = cells[np.arange(len(cells)), rng.permutation(grid.slots)[: len(cells)]]
            bits[cells[cells >= 0]] = False
            bits[chosen] = True
        return bits

    def chain(self, start: Bits | None, rng: np.random.Generator) -> Chain:
        """A chain at `state_near(start)`."""
        bits, places = self.state_near(start, rng), self.places
        holders, column_holders = (
            np.full(places.row_starts[-1], -1),
            np.full(places.slot_starts[-1], -1),
        )
        slot = np.full(self.size, -1)
        counts = _seat(bits, places.row, places.row_starts, holders)
        _seat(bits, places.column, places.slot_starts, column_holders)
        slot[column_holders[column_holders >= 0]] = np.flatnonzero(column_holders >= 0)
        inputs, seed = self.linear.copy(), rng.integers(0, 2**64, 1, np.uint64)
        _fill_inputs(self.costs, bits, inputs)
        return Chain(
            bits, inputs, counts, holders, column_holders, slot, bits.copy(), np.zeros(2), seed
        )

    def advance(self, chain: Any, temperatures: Floats) -> int:
        """One pass for each temperature. Returns how many moves went uphill."""
        return _passes(self.costs, self.places, chain, temperatures, SEARCH_NOISE)

    def best(self, chain: Any) -> Bits:
        """The best state in which a pass has ended."""
        return chain.best.copy()


def _costs(size: int, first: Indices, second: Indices, weights: Floats, field: float) -> Costs:
    least, most = np.zeros(size), np.zeros(size)
    np.minimum.at(least, first, weights)
    np.maximum.at(most, first, weights)
    rounding = _ROUNDING * float(max(field, most.max(initial=0), -least.min(initial=0)))
    starts = starts_of(np.bincount(first, minlength=size)).astype(np.uint32)
    if len(first) <= _DENSE_SHARE * size**2:
        # A last, unused entry keeps even an empty list from passing for a matrix.
        return Costs(starts, np.append(second, np.uint32(0)), weights, least, most, rounding)
    matrix = np.zeros((size, size))
    matrix[first, second] = weights
    return Costs(starts, np.zeros(0, np.uint32), matrix.ravel(), least, most, rounding)


def _seat(bits: Bits, homes: Integers, starts: Integers, seats: Integers) -> Integers:
    """List the units that are on from the start of each home, and return how many each has."""
    units = np.flatnonzero(bits & (homes >= 0))
    units = units[np.argsort(homes[units], kind="stable")]
    counts = np.bincount(homes[units], minlength=len(starts) - 1)
    seats[starts[homes[units]] + ranks(counts)] = units
    return counts


@lean_inlined
def _link(costs: Costs, i: int, j: int) -> float:
    if not len(costs.neighbours):
        return costs.weights[i * len(costs.least) + j]
    low, end = np.int64(costs.starts[i]), np.int64(costs.starts[i + 1])
    high = end
    while low < high:
        middle = (low + high) >> 1
        if costs.neighbours[middle] < j:
            low = middle + 1
        else:
            high = middle
    return costs.weights[low] if low < end and costs.neighbours[low] == j else 0.0


@lean_kernel
def _spread(costs: Costs, inputs: Floats, i: int, sign: float) -> None:
    if len(costs.neighbours):
        for k in range(costs.starts[i], costs.starts[i + 1]):
            inputs[costs.neighbours[k]] += sign * costs.weights[k]
    else:
        first = np.uint64(i * len(inputs))
        for j in range(np.uint64(len(inputs))):
            inputs[j] += sign * costs.weights[first + j]


@lean_kernel
def _fill_inputs(costs: Costs, bits: Bits, inputs: Floats) -> None:
    for i in range(len(bits)):
        if bits[i]:
            _spread(costs, inputs, i, 1.0)


@lean_kernel
def _passes(
    costs: Costs, places: Places, chain: Chain, temperatures: Floats, noise: NDArray[np.float32]
) -> int:
    bits, inputs, holders, column_holders = (
        chain.bits,
        chain.inputs,
        chain.holders,
        chain.column_holders,
    )
    seed, energy, climbs = chain.seed[0], chain.energies[0], 0
    for temperature in temperatures:
        for new in places.movable:
            row, column = places.row[new], places.column[new]
            if row >= 0 and bits[new]:
                continue
            draw, seed = next_below(seed, len(noise))
            # Taking every tie, in a fixed order, would always end on a rule's last unit.
            limit = temperature * (noise[draw] - _RELUCTANCE) - costs.rounding
            limit = max(limit, -costs.rounding)
            old = displaced = moved = seat = slot = -1
            if row < 0:
                change = -inputs[new] if bits[new] else inputs[new]
            else:
                seat, count = places.row_starts[row], chain.counts[row]
                if count > 1:
                    draw, seed = next_below(seed, count)
                    seat += np.int64(draw)
                old, width = holders[seat], 0
                change = inputs[new] - inputs[old]
                if column >= 0:
                    slot = places.slot_starts[column]
                    width = places.slot_starts[column + 1] - slot
                    if width > 1:
                        draw, seed = next_below(seed, width)
                        slot += np.int64(draw)
                    displaced = column_holders[slot]
                if displaced >= 0:
                    # The row that had the slot takes the column that this row leaves.
                    moved = places.cells[
                        places.cell_starts[places.row[displaced]] + places.column[old]
                    ]
                    if moved < 0:
                        continue
                    change += inputs[moved] - inputs[displaced]
                    if width > 1:
                        change -= _link(costs, new, displaced)
                    change -= _link(costs, old, moved) if _is_wide(places, old) else 0.0
                    if change + costs.least[old] + costs.least[new] >= limit:
                        continue
                    change += _link(costs, old, displaced) + _link(costs, new, moved)
                elif places.linked[row] and change - costs.most[new] < limit:
                    change -= _link(costs, new, old)
                elif places.linked[row]:
                    continue
            if change >= limit:
                continue
            energy += change
            climbs += change > costs.rounding
            for unit in (new, old, displaced, moved):
                if unit >= 0:
                    bits[unit] = not bits[unit]
                    _spread(costs, inputs, unit, 1.0 if bits[unit] else -1.0)
            if row >= 0:
                holders[seat] = new
            if column >= 0:
                column_holders[chain.slot[old]], column_holders[slot], chain.slot[new] = (
                    moved,
                    new,
                    slot,
                )
            if moved >= 0:
                holders[places.row_starts[places.row[displaced]]] = moved
                chain.slot[moved] = chain.slot[old]
        if energy < chain.energies[1] - costs.rounding:
            chain.energies[1] = energy
            for i in range(len(bits)):
                chain.best[i] = bits[i]
    chain.seed[0], chain.energies[0] = seed, energy
    return climbs


@lean_inlined
def _is_wide(places: Places, unit: int) -> bool:
    column = places.column[unit]
    return places.slot_starts[column + 1] - places.slot_starts[column] > 1
