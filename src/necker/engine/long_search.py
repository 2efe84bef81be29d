"""Search sweeps for a few long chains on a large sparse graph.

Lanes run along up to 64 unlinked units of one chain. Gaps are kept, so only a flip touches links.
"""

import numpy as np
from numpy.typing import NDArray

from necker.engine.dense import across
from necker.engine.gaps import flip_costs
from necker.engine.noise import next_below, scale_noise
from necker.engine.simd.vectors import LANES, load, lowest_bit, store, where
from necker.engine.wiring import Wiring
from necker.engine.words import Words
from necker.runtime.jit import lean_inlined, lean_kernel


def cut_into_spans(bounds: NDArray) -> tuple[Words, Words]:
    """The first place and the lanes of each run of at most 64 places between these `bounds`."""
    bases = np.union1d(np.arange(0, bounds[-1], LANES), bounds[:-1])
    lengths = np.diff(bases, append=bounds[-1]).astype(np.uint64)
    return bases.astype(np.uint64), ~np.uint64(0) >> (np.uint64(LANES) - lengths)


@lean_inlined
def _spread(wiring: Wiring, gaps: NDArray, i: int, sign: int) -> None:
    for k in range(wiring.starts[i], wiring.starts[i + np.uint64(1)]):
        gaps[wiring.neighbours[k]] += sign * wiring.weights[k]


@lean_kernel
def fill_gaps(wiring: Wiring, words: Words, gaps: NDArray) -> None:
    """Add to `gaps`, which hold the biases, the input from every unit that is on."""
    for chain in range(len(gaps)):
        for i in range(np.uint64(len(wiring.biases))):
            _spread(wiring, gaps[chain], i, np.int64((words[i] >> np.uint64(chain)) & np.uint64(1)))


@lean_kernel
def search_sweeps(
    wiring: Wiring,
    spans: tuple[Words, Words],
    every_gap: NDArray,
    words: Words,
    seeds: Words,
    temperatures: NDArray[np.float32],
    noise: NDArray[np.float32],
    room: tuple[NDArray, Words],
) -> None:
    """One sweep for each temperature, in steps. `room` holds the noise and a word to a span."""
    bases, members = spans
    table, on = room
    seed, one = seeds[0], np.uint64(1)
    for sweep in range(len(temperatures)):
        if sweep == 0 or temperatures[sweep] != temperatures[sweep - 1]:
            scale_noise(noise, temperatures[sweep], table)
        for chain in range(len(every_gap)):
            gaps, own = every_gap[chain], on[chain]
            for span in range(len(bases)):
                base = bases[span]
                if sweep == 0:
                    own[span] = across(words, base, chain)
                offset, seed = next_below(seed, len(table) - LANES)
                costs = flip_costs(load(gaps, base), own[span])
                flips = (costs < load(table, offset)) & members[span]
                after = own[span] = own[span] ^ flips
                while flips:
                    lane = np.uint64(lowest_bit(flips))
                    _spread(wiring, gaps, base + lane, 2 * np.int64((after >> lane) & one) - 1)
                    flips &= flips - one
                if sweep == len(temperatures) - 1:
                    old, bit = load(words, base), one << np.uint64(chain)
                    new = where(after, old | bit, old & ~bit)
                    store(words, base, where(members[span], new, old))
    seeds[0] = seed
