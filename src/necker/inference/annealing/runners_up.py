"""The k best distinct states among those that a search meets, and their near neighbours."""

import numpy as np

from necker.engine.pacing import Watch
from necker.model.graph import Floats
from necker.model.network import Bits, Network

# Neighbours are weighed this many at a time, which bounds the memory for them.
_BATCH = 2**22
_SPARE_VALUES = 2**13


class RunnersUp:
    """The best distinct allowed states of those offered, in order: `keep` of them or more."""

    def __init__(self, network: Network, keep: int) -> None:
        # Spare places hold the higher states by way of which `explore` reaches other wells.
        self.network, self.keep = network, max(keep, _SPARE_VALUES // (network.size + 16))
        self.bits, self.energies = np.zeros((0, network.size), bool), np.zeros(0)
        self._keys: list[bytes] = []

    @property
    def bar(self) -> float:
        """The energy that a newcomer must beat."""
        return self.energies[-1] if len(self.energies) == self.keep else np.inf

    def offer(self, bits: Bits, energies: Floats | None = None) -> Bits:
        """Take in the rows that rank high enough, and return those that were new."""
        energies = self.network.energy(bits) if energies is None else energies
        rows = np.flatnonzero(energies < self.bar)
        packed = np.packbits(bits[rows], axis=1)
        fresh = dict(zip((row.tobytes() for row in packed), rows.tolist(), strict=True))
        for key in self._keys:
            fresh.pop(key, None)
        rows, keys = np.array(list(fresh.values()), int), [*self._keys, *fresh]
        energies = np.concatenate([self.energies, energies[rows]])
        order = np.argsort(energies, kind="stable")[: self.keep]
        new = order >= len(self._keys)
        self.bits, self.energies = np.concatenate([self.bits, bits[rows]])[order], energies[order]
        self._keys = [keys[k] for k in order]
        return self.bits[new]

    def explore(self, watch: Watch) -> None:
        """Add single flips of the states held, and of those added, until none ranks.

        Once time is up, this goes on only while places are empty. For plain networks only.
        """
        network, waiting = self.network, self.bits
        rows = max(_BATCH // max(network.size, 1), 1)
        while len(waiting) and network.size:
            if self.bar < np.inf and (watch.remaining <= 0 or watch.stopped == "interrupted"):
                break
            bits, waiting = waiting[:rows], waiting[rows:]
            gaps = network.gaps(bits)
            energies = (np.where(bits, gaps, -gaps) + network.energy(bits)[:, None]).ravel()
            # A flip may lead to a state that is held, or that another flip leads to.
            hasty = watch.remaining <= 0 and network.size > 4 * self.keep
            count = min((1 if hasty else 4) * self.keep, len(energies))
            picks = np.argpartition(energies, count - 1)[:count]
            row, unit = np.divmod(picks[energies[picks] < self.bar], network.size)
            flipped = bits[row]
            flipped[np.arange(len(row)), unit] ^= True
            waiting = np.concatenate([waiting, self.offer(flipped)])
