"""The k best distinct states among those that a search meets, and their near neighbours."""

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Bits, Floats
from necker.model.network import Network
from necker.optimise.k_best.neighbours import Neighbours
from necker.runtime.budget import Budget

# Neighbours are weighed this many values at a time, which bounds the memory and the time for them.
_BATCH = 2**20
_SPARE_VALUES = 2**13
# Returning a state takes about this long for each of its units and links, and finding it so many
# times as long.
_SECONDS_PER_TERM, _FIXED_TERMS, _FINDING = 5e-10, 1000, 40


class Archive:
    """The best distinct allowed states of those offered: `keep` of them, and a few to spare."""

    def __init__(self, network: Network, keep: int) -> None:
        # Spare places hold the higher states by way of which `explore` reaches other wells.
        self.network, self.keep = network, max(keep, _SPARE_VALUES // (network.size + 16))
        terms = _FIXED_TERMS + 8 * network.size + network.graph.links / 4
        self._seconds_each = _SECONDS_PER_TERM * terms
        self._packed = np.zeros((0, -(-network.size // 8)), np.uint8)
        self._energies, self._explored = np.zeros(0), np.zeros(0, bool)
        self._newcomers: list[tuple[NDArray[np.uint8], Floats]] = []
        self._unranked = 0
        self._admitted: set[bytes] = set()

    @property
    def seconds_to_explore(self) -> float:
        """About how long `explore` takes."""
        return _FINDING * self.keep * self._seconds_each

    def best(self, count: int) -> Bits:
        """Up to `count` states, the best first."""
        self._rank()
        return self._unpack(self._packed[:count])

    def offer(self, bits: Bits) -> None:
        """Take in the new rows that rank high enough."""
        packed = np.packbits(bits, axis=1)
        keys = dict(zip(map(bytes, packed), range(len(bits)), strict=True))
        rows = np.array([row for key, row in keys.items() if key not in self._admitted], int)
        energies = self.network.energy(bits[rows])
        ranks = energies < self._bar
        self._admitted.update(map(bytes, packed := packed[rows[ranks]]))
        self._newcomers.append((packed, energies[ranks]))
        self._unranked += len(packed)
        if 8 * self._unranked > len(self._energies):
            self._rank()

    def explore(self, neighbours: Neighbours, budget: Budget) -> None:
        """Add the neighbours of the states held, and of those added, until none ranks.

        It stops in time to return them, though places may then be left empty.
        """
        self._rank()
        while len(waiting := np.flatnonzero(~self._explored)):
            waiting = waiting[: max(len(self._explored) // 8, 16)]
            self._explored[waiting] = True
            packed, energies = self._packed[waiting], self._energies[waiting]
            for first in range(0, len(waiting), neighbours.rows_at_once):
                part = slice(first, first + neighbours.rows_at_once)
                if not self._add(neighbours, self._unpack(packed[part]), energies[part], budget):
                    return
            self._rank()

    def _add(self, neighbours: Neighbours, bits: Bits, energies: Floats, budget: Budget) -> bool:
        """Offer the neighbours of these states, best first, and say whether time is left."""
        batch = max(min(_BATCH // (self.network.size + 64), self.keep), 1)
        rows, flips, after = neighbours.under(bits, energies, self._clear_bar)
        for first in range(0, len(rows), batch):
            if after[first] >= self._clear_bar:
                break
            flipped, units = bits[rows[first : first + batch]], flips[first : first + batch]
            flipped[np.nonzero(units >= 0)[0], units[units >= 0]] ^= True
            self.offer(flipped)
            if not self._in_time(budget):
                return False
        return self._in_time(budget)

    def _in_time(self, budget: Budget) -> bool:
        budget.running()
        needed = (len(self._energies) + self._unranked) * self._seconds_each
        return budget.stopped != "interrupted" and budget.remaining > needed

    @property
    def _bar(self) -> float:
        """The energy that a newcomer must beat."""
        return self._energies[-1] if len(self._energies) == self.keep else np.inf

    @property
    def _clear_bar(self) -> float:
        """The same, by more than rounding."""
        bar = self._bar
        return bar - 1e-13 * abs(bar - self.network.offset) if bar < np.inf else bar

    def _rank(self) -> None:
        held = self._packed, self._energies
        packed, energies = map(np.concatenate, zip(held, *self._newcomers, strict=True))
        order = np.argsort(energies, kind="stable")[: self.keep]
        self._packed, self._energies = packed[order], energies[order]
        self._explored = np.append(self._explored, np.zeros(self._unranked, bool))[order]
        self._newcomers, self._unranked = [], 0

    def _unpack(self, packed: NDArray[np.uint8]) -> Bits:
        return np.unpackbits(packed, axis=1, count=self.network.size).view(bool)
