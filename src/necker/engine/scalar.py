"""Gibbs and Metropolis sweeps of one chain at a time, in float64.

They serve a few chains, for which lanes would be wasted, and a random scan, in which each chain
picks its own units.
"""

from typing import Any

import numpy as np

from necker.engine.layout import Wiring
from necker.engine.multispin.strategy import MultiSpin
from necker.engine.noise import (
    Rules,
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    is_metropolis,
    next_below,
    open_stream,
)
from necker.engine.simd.vectors import LANES, store
from necker.engine.strategy import NO_SHUFFLE, ONE_TEMPERATURE, Block
from necker.engine.words import Words
from necker.model.arrays import Floats, Singles
from necker.runtime.jit import lean_inlined, lean_kernel


class Scalar(MultiSpin):
    """Sample one chain at a time, in the network's order or, if `shuffled`, in one of its own."""

    # Set by `sampler_for`. Cached gaps save work, but their rounding errors add up.
    shuffled: bool
    keeps_gaps: bool

    def _initialise(self, block: Block) -> None:
        block.gaps = np.empty((block.lanes, self.size * self.keeps_gaps))
        fill_gaps(self.precise, block.words, block.gaps)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: Singles = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        state = block.gaps, block.words, block.free, block.seeds, np.empty(LANES, np.float32)
        heats = np.minimum(temperatures, 1e30 * self.layout.step) / self.layout.step
        shuffle = block.search_seed if self.shuffled else NO_SHUFFLE
        sample_sweeps(self.precise, *state, heats, lane_factors, metropolis, shuffle)

    def search(self, block: Block, temperatures: Floats) -> None:
        super().search(block, temperatures)
        fill_gaps(self.precise, block.words, block.gaps)


@lean_inlined
def _gap(wiring: Wiring, words: Words, i: Any, chain: Any) -> float:
    gap = wiring.biases[i]
    for k in range(wiring.starts[i], wiring.starts[i + np.uint64(1)]):
        gap += wiring.weights[k] * np.int64((words[wiring.neighbours[k]] >> chain) & np.uint64(1))
    return gap


@lean_kernel
def fill_gaps(wiring: Wiring, words: Words, gaps: Floats) -> None:
    """Write each chain's gaps into its row."""
    for chain in range(np.uint64(len(gaps))):
        for i in range(np.uint64(gaps.shape[1])):
            gaps[chain, i] = _gap(wiring, words, i, chain)


@lean_kernel
def sample_sweeps(
    wiring: Wiring,
    gaps: Floats,
    words: Words,
    free: Words,
    seeds: Seeds,
    noise: Singles,
    temperatures: Floats,
    lane_factors: Singles,
    rules: Rules,
    shuffle: Words,
) -> None:
    """One sweep for each temperature, in steps, times each chain's factor.

    `gaps` has a row for each chain. If the rows are empty, each gap is summed afresh instead.
    If `shuffle` holds a seed, each update picks its unit at random. `noise` is room for 64 draws.
    """
    stream, size, one = open_stream(seeds), np.uint64(len(words)), np.uint64(1)
    kept, seed = gaps.shape[1] > 0, shuffle[0] if len(shuffle) else one
    for sweep in range(len(temperatures)):
        metropolis = is_metropolis(rules, sweep)
        used = np.uint64(LANES)
        for chain in range(np.uint64(len(gaps))):
            heat, own = temperatures[sweep] * lane_factors[chain], gaps[chain]
            for turn in range(size):
                if used == LANES:
                    store(noise, 0, fresh_noise(stream, metropolis))
                    stream, used = advance_stream(stream), np.uint64(0)
                i, limit = turn, noise[used] * heat
                used += one
                if len(shuffle):
                    i, seed = next_below(seed, size)
                sign = np.float64(2 * np.int64((words[i] >> chain) & one) - 1)
                gap = own[i] if kept else _gap(wiring, words, i, chain)
                if gap * sign < limit and (free[i] >> chain) & one:
                    words[i] ^= one << chain
                    if kept:
                        for k in range(wiring.starts[i], wiring.starts[i + one]):
                            own[wiring.neighbours[k]] -= sign * wiring.weights[k]
    if len(shuffle):
        shuffle[0] = seed
    close_stream(seeds, stream)
