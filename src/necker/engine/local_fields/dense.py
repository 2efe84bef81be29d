"""Gibbs and Metropolis sweeps of a dense graph. A flip adds one matrix row to the cached gaps.

Lanes run along 64 consecutive units of one chain, and one comparison finds the next to flip.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Wiring
from necker.engine.local_fields.cache import CachedFields, across
from necker.engine.multispin.gaps import flip_costs
from necker.engine.noise import (
    SEARCH_NOISE,
    Rules,
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    is_metropolis,
    next_below,
    open_stream,
    scale_noise,
)
from necker.engine.quantisation import Quantiser
from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import (
    LANES,
    convert,
    load,
    lowest_bit,
    store,
)
from necker.engine.strategy import ONE_TEMPERATURE, Block
from necker.engine.words import Words
from necker.model.arrays import Floats, Singles
from necker.runtime.jit import lean_inlined, lean_kernel


class DenseFields(CachedFields):
    """Sequential sweeps in the network's own order, with the weights in a full matrix."""

    def __init__(self, quantiser: Quantiser, step: float) -> None:
        super().__init__(quantiser, quantiser.lay_out(step, in_order=True))
        self.matrix = aligned((self.room, self.room), self.weight_type)
        fill_matrix(self.layout.wiring, self.matrix)

    def _initialise(self, block: Block) -> None:
        super()._initialise(block)
        fill_gaps(self.matrix, block.words, block.gaps)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: Singles = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        state = block.gaps, block.words, block.free, block.seeds
        sample_sweeps(self.matrix, *state, self.in_steps(temperatures), lane_factors, metropolis)

    def search(self, block: Block, temperatures: Floats) -> None:
        block.tables = block.tables or (np.empty(len(SEARCH_NOISE), self.biases.dtype),)
        state = block.gaps, block.words, self.size, block.search_seed
        noise = self.in_steps(temperatures), SEARCH_NOISE, block.tables[0]
        search_sweeps(self.matrix, *state, *noise)

    def work(self, lanes: int) -> int:
        # About one update in ten is a flip.
        return int(lanes * self.size * (4 + self.room * self.biases.itemsize / 400))


@lean_inlined
def _add_row(matrix: NDArray, i: int, gaps: NDArray, chain: int, sign: Any) -> None:
    # Multiplying costs less than a branch on the sign, which could not be predicted.
    row, own = i * len(matrix), chain * len(matrix)
    for k in range(0, len(matrix), LANES):
        store(gaps, own + k, load(gaps, own + k) + convert(load(matrix, row + k), gaps) * sign)


@lean_inlined
def _update_span(
    matrix: NDArray, gaps: NDArray, words: Words, chain: int, base: int, waiting: Any, limits: Any
) -> None:
    """Update the `waiting` units from `base` on, in order. A cost under its limit flips."""
    # These gaps also stay in registers, so that the next choice need not wait for the whole row.
    on, here = across(words, base, chain), load(gaps, chain * len(matrix) + base)
    while True:
        flips = (convert(flip_costs(here, on), limits) < limits) & waiting
        if not flips:
            break
        i = base + lowest_bit(flips)
        turn = flips & (np.uint64(0) - flips)
        sign = 1 - 2 * np.int64((on & turn) != 0)
        here = here + convert(load(matrix, i * len(matrix) + base), gaps) * sign
        words[i] ^= np.uint64(1) << np.uint64(chain)
        _add_row(matrix, i, gaps, chain, sign)
        waiting &= ~(turn | (turn - np.uint64(1)))


@lean_kernel
def fill_matrix(wiring: Wiring, matrix: NDArray) -> None:
    """Write the weights into a matrix of zeros whose side is a multiple of 64."""
    for i in range(len(wiring.biases)):
        for k in range(wiring.starts[i], wiring.starts[i + 1]):
            matrix[i, wiring.neighbours[k]] = wiring.weights[k]


@lean_kernel
def fill_gaps(matrix: NDArray, words: Words, gaps: NDArray) -> None:
    """Add to `gaps`, which hold the biases, the input from every unit that is on."""
    for i in range(len(matrix)):
        for chain in range(len(gaps)):
            if (words[i] >> np.uint64(chain)) & np.uint64(1):
                _add_row(matrix, i, gaps, chain, 1)


@lean_kernel
def sample_sweeps(
    matrix: NDArray,
    gaps: NDArray,
    words: Words,
    free: Words,
    seeds: Seeds,
    temperatures: Singles,
    lane_factors: Singles,
    rules: Rules,
) -> None:
    """One exact sweep for each temperature, in steps, times each chain's factor."""
    stream = open_stream(seeds)
    for sweep in range(len(temperatures)):
        metropolis = is_metropolis(rules, sweep)
        for base in range(0, len(matrix), LANES):
            for chain in range(len(gaps)):
                heat = temperatures[sweep] * lane_factors[chain]
                limits = fresh_noise(stream, metropolis) * heat
                _update_span(matrix, gaps, words, chain, base, across(free, base, chain), limits)
                stream = advance_stream(stream)
    close_stream(seeds, stream)


@lean_kernel
def search_sweeps(
    matrix: NDArray,
    gaps: NDArray,
    words: Words,
    size: int,
    seeds: Words,
    temperatures: Singles,
    noise: Singles,
    table: NDArray,
) -> None:
    """One sweep of the first `size` units with tabulated noise for each temperature, in steps."""
    seed = seeds[0]
    for sweep in range(len(temperatures)):
        if sweep == 0 or temperatures[sweep] != temperatures[sweep - 1]:
            scale_noise(noise, temperatures[sweep], table)
        for base in range(0, size, LANES):
            real = ~np.uint64(0) >> np.uint64(max(base + LANES - size, 0))
            for chain in range(len(gaps)):
                offset, seed = next_below(seed, len(table) - LANES)
                _update_span(matrix, gaps, words, chain, base, real, load(table, offset))
    seeds[0] = seed
