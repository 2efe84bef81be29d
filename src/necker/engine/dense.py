"""Sweeps for dense graphs. Each chain keeps its gaps, and a flip adds one row of weights to them.

Here lanes run along 64 units of one chain. Gaps are whole numbers, so they never drift.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.gaps import flip_costs
from necker.engine.noise import (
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
from necker.engine.simd.vectors import (
    LANES,
    convert,
    lane_sum,
    load,
    lowest_bit,
    splat,
    store,
    where,
)
from necker.engine.wiring import Wiring
from necker.engine.words import Words
from necker.model.arrays import Floats
from necker.runtime.jit import lean_inlined, lean_kernel


@lean_inlined
def across(words: Words, base: int, chain: int) -> Any:
    """One chain's bits of the 64 units from `base` on."""
    return splat(0, words) < (load(words, base) & (np.uint64(1) << np.uint64(chain)))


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
    temperatures: NDArray[np.float32],
    lane_factors: NDArray[np.float32],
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
    temperatures: NDArray[np.float32],
    noise: NDArray[np.float32],
    table: NDArray,
) -> None:
    """One sweep of the first `size` units with tabled noise for each temperature, in steps."""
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
