"""What the strategies with cached local fields share: the cache, and energies computed from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Layout
from necker.engine.quantisation import LANE_LIMITS, Quantiser
from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import LANES, convert, lane_sum, load, splat, where
from necker.engine.strategy import Block, Strategy
from necker.engine.words import Words
from necker.model.arrays import Floats
from necker.model.graph import Graph
from necker.runtime.jit import lean_inlined, lean_kernel


class CachedFields(Strategy):
    """Keep each chain's gaps, in whole steps, and add a unit's weights to them when it flips."""

    def __init__(self, quantiser: Quantiser, layout: Layout, spare: int = 0) -> None:
        super().__init__(quantiser, layout)
        wiring = self.layout.wiring
        self.room = -(-(self.size + spare) // LANES) * LANES
        kind = np.int16 if wiring.tiers[1] == self.size else wiring.weights.dtype
        largest = max(wiring.weights.max(initial=0), -wiring.weights.min(initial=0))
        self.weight_type = np.int8 if kind == np.int16 and largest <= LANE_LIMITS[0] else kind
        self.biases = np.zeros(self.room, kind)
        self.biases[: self.size] = wiring.biases

    def _initialise(self, block: Block) -> None:
        block.gaps = aligned((block.lanes, self.room), self.biases.dtype)
        block.gaps[:] = self.biases

    def energies(self, block: Block) -> Floats:
        energies = np.empty(block.lanes)
        chain_energies(self.biases, block.gaps, block.words, energies)
        return energies * self.layout.step


def is_dense(graph: Graph, degree: float) -> bool:
    """Whether units have more than `degree` links, and a fair share of all they could have."""
    return 2 * graph.links > graph.size * (degree + graph.size / 16)


@lean_inlined
def across(words: Words, base: int, chain: int) -> Any:
    """One chain's bits of the 64 units from `base` on."""
    return splat(0, words) < (load(words, base) & (np.uint64(1) << np.uint64(chain)))


@lean_kernel
def chain_energies(biases: NDArray, gaps: NDArray, words: Words, energies: Floats) -> None:
    """The energy of each chain, in steps, counted from the state with all units off."""
    for chain in range(len(gaps)):
        total = splat(0, energies)
        for base in range(0, len(biases), LANES):
            own = convert(load(gaps, chain * len(biases) + base), total)
            both = own + convert(load(biases, base), total)
            total = where(across(words, base, chain), total + both, total)
        energies[chain] = -0.5 * lane_sum(total)
