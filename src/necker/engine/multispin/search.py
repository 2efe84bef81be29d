"""Metropolis sweeps for search: 64 replicas at once, in whole numbers, with tabulated noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Wiring
from necker.engine.multispin.gaps import flip_costs, gaps_of
from necker.engine.noise import next_below, scale_noise
from necker.engine.simd.vectors import LANES, load
from necker.engine.words import Words
from necker.runtime.jit import lean_inlined, lean_kernel


@lean_inlined
def search_tier(wiring: Wiring, words: Words, begin: int, end: int, table: Any, seed: Any) -> Any:
    """Update the places from `begin` to `end`, in lanes of `table`'s type. Returns the seed."""
    for i in range(np.uint64(begin), np.uint64(end)):
        offset, seed = next_below(seed, len(table) - LANES)
        costs = flip_costs(gaps_of(wiring, words, i, table), words[i])
        words[i] ^= costs < load(table, offset)
    return seed


@lean_kernel
def search_sweeps(
    wiring: Wiring, words: Words, seeds: Words, temperatures: Any, noise: NDArray, tables: Any
) -> None:
    """One sweep for each temperature, in steps. `tables` is room for each tier's noise."""
    seed, narrow, middle, size = seeds[0], wiring.tiers[0], wiring.tiers[1], len(words)
    for sweep in range(len(temperatures)):
        temperature = temperatures[sweep]
        if sweep == 0 or temperature != temperatures[sweep - 1]:
            if narrow > 0:
                scale_noise(noise, temperature, tables[0])
            if middle > narrow:
                scale_noise(noise, temperature, tables[1])
            if size > middle:
                scale_noise(noise, temperature, tables[2])
        seed = search_tier(wiring, words, 0, narrow, tables[0], seed)
        seed = search_tier(wiring, words, narrow, middle, tables[1], seed)
        seed = search_tier(wiring, words, middle, size, tables[2], seed)
    seeds[0] = seed
