"""The states one move away from others: a flip, an exchange within a rule, a swap in a grid."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.model.energies import sum_fields
from necker.model.network import Network
from necker.model.variables import ranks
from necker.optimise.constrained.places import Places, places_in
from necker.optimise.constrained.recognition import own_groups
from necker.optimise.constrained.structure import Structure

# No more moves of one kind are weighed at once.
_MOST_MOVES = 2**20
_MOST_FLIPS = 4

# The row of each move's state, and a row for each of the units that it flips.
Moves = tuple[Integers, Integers]


class Neighbours:
    """The moves of a network. None breaks a group, nor the rules of a `hard` structure."""

    def __init__(self, network: Network, structure: Structure | None, hard: bool) -> None:
        self.network, size = network, network.size
        binding = (
            structure if hard and structure is not None else Structure((*own_groups(network),))
        )
        structures = [binding] if hard or not structure else [binding, structure]
        self._layouts = [(each, places_in(each, size)) for each in structures]
        places = self._layouts[0][1]
        self._loose = places.movable[places.row[places.movable] < 0]
        moves = size + sum(len(r.units) * r.count for each in structures for r in each.rules)
        self.rows_at_once = max(_MOST_MOVES // 4 // (moves + len(network.factors.scopes) + 1), 1)

    def under(self, bits: Bits, energies: Floats, bar: float) -> tuple[Integers, Integers, Floats]:
        """The moves from these states that end at an energy under `bar`, the best first.

        Each has a row of `bits`, a row of units to flip that is filled up with -1, and that energy.
        """
        network = self.network
        values = network.from_bits(bits)
        steps = np.where(bits, network.off - 1.0, 1.0 - network.off)
        costs = steps * sum_fields(network.graph, network.couplings, network.linear, values)
        if network.factors:
            costs += self._table_costs(bits)
        found = []
        for rows, units in self._moves(bits, costs):
            after = costs[rows, units].sum(axis=0) + energies[rows]
            for one, other in combinations(units, 2):
                after += self._couplings(one, other) * steps[rows, one] * steps[rows, other]
            kept = np.flatnonzero(after < bar)
            flips = np.full((len(kept), _MOST_FLIPS), -1)
            flips[:, : len(units)] = units[:, kept].T
            found.append((rows[kept], flips, after[kept]))
        rows, flips, after = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(after, kind="stable")
        return rows[order], flips[order], after[order]

    def _moves(self, bits: Bits, costs: Floats) -> Iterator[Moves]:
        rows = np.repeat(np.arange(len(bits)), len(self._loose))
        yield rows, np.tile(self._loose, (1, len(bits)))
        for structure, places in self._layouts:
            if structure:
                rows, on = np.nonzero(bits & (places.row >= 0))
                # Should there be too many moves, those from the cheapest units are kept.
                order = np.argsort(costs[rows, on], kind="stable")
                yield _exchanges(places, bits, rows[order], on[order])
                if structure.grids:
                    yield _swaps(structure, places, bits, rows[order], on[order])

    @cached_property
    def _pairs(self) -> tuple[Integers, Floats]:
        graph = self.network.graph
        keys = graph.owners().astype(np.int64) * graph.size + graph.neighbours
        return np.append(keys, graph.size**2), np.append(self.network.couplings, 0)

    def _couplings(self, first: Integers, second: Integers) -> Floats:
        (keys, couplings), wanted = self._pairs, first * self.network.size + second
        places = keys.searchsorted(wanted)
        return np.where(keys[places] == wanted, couplings[places], 0)

    def _table_costs(self, bits: Bits) -> Floats:
        """What the tables add when a lone unit flips, or a member of a group takes its place."""
        variables, factors = self.network.variables, self.network.factors
        values, strides = variables.from_bits(bits), factors.strides(variables.sizes)
        entries = np.add.reduceat(values[:, factors.scopes] * strides, factors.scope_starts[:-1], 1)
        entries += factors.table_starts[:-1]
        sizes = variables.sizes[factors.scopes]
        mention, value = np.repeat(np.arange(len(sizes)), sizes), ranks(sizes)
        variable, now = factors.scopes[mention], entries[:, factors.owners()[mention]]
        then = now + (value - values[:, variable]) * strides[mention]
        changes = factors.energies[then] - factors.energies[now]
        # A lone unit's own value changes nothing, so both its values can go to its one unit.
        places = variables.starts[variable] + np.where(variables.lone[variable], 1, value)
        costs = np.zeros(bits.shape)
        np.add.at(costs.T, variables.units[places], changes.T)
        return costs


def _runs(firsts: Integers, sizes: Integers) -> tuple[Integers, Integers]:
    """For runs that begin at `firsts`: the run of each place in them, and the place."""
    sizes = sizes[: sizes.cumsum().searchsorted(_MOST_MOVES) + 1]
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, firsts[run] + ranks(sizes)


def _exchanges(places: Places, bits: Bits, rows: Integers, on: Integers) -> Moves:
    members = np.argsort(places.row, kind="stable")[-places.row_starts[-1] :]
    rule = places.row[on]
    run, seats = _runs(places.row_starts[rule], np.diff(places.row_starts)[rule])
    # The last column stands for none.
    free = np.tile(np.append(np.diff(places.slot_starts), len(on) + 1), (len(bits), 1))
    np.subtract.at(free, (rows, places.column[on]), 1)
    rows, old, new = rows[run], on[run], members[seats]
    allowed = ~bits[rows, new] & (free[rows, places.column[new]] > 0)
    return rows[allowed], np.array([old, new])[:, allowed]


def _swaps(structure: Structure, places: Places, bits: Bits, rows: Integers, on: Integers) -> Moves:
    rows, on = rows[places.column[on] >= 0], on[places.column[on] >= 0]
    widths = [len(grid.columns) for grid in structure.grids]
    keys = rows * len(widths) + np.repeat(np.arange(len(widths)), widths)[places.column[on]]
    order = np.argsort(keys, kind="stable")
    # Each unit meets the later ones of its own state and grid.
    firsts = np.argsort(order) + 1
    run, later = _runs(firsts, keys[order].searchsorted(keys, "right") - firsts)
    rows, old = rows[run], np.array([on[run], on[order[later]]])
    new = places.cells[places.cell_starts[places.row[old]] + places.column[old[::-1]]]
    allowed = ((new >= 0) & ~bits[rows, new]).all(axis=0)
    return rows[allowed], np.vstack([old, new])[:, allowed]
