"""Metropolis sweeps for search, with cached gaps, in a few long chains on a large sparse graph.

Lanes run along a span: up to 64 units of one colour, which share no link and so move together.
"""

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Layout, Wiring
from necker.engine.local_fields.cache import CachedFields, across
from necker.engine.multispin.gaps import flip_costs
from necker.engine.noise import SEARCH_NOISE, next_below, scale_noise
from necker.engine.quantisation import Quantiser
from necker.engine.simd.vectors import LANES, load, lowest_bit, store, where
from necker.engine.strategy import Block
from necker.engine.words import Words
from necker.model.arrays import Floats, Singles
from necker.runtime.jit import lean_inlined, lean_kernel


class SparseFields(CachedFields):
    """Search only, with a few chains. A sweep of one costs a sixth of a multi-spin sweep."""

    def __init__(self, quantiser: Quantiser, layout: Layout) -> None:
        super().__init__(quantiser, layout, spare=LANES)
        wiring = self.layout.wiring
        self.wiring = wiring._replace(weights=wiring.weights.astype(self.weight_type))
        self.spans = cut_into_spans(layout.colour_bounds(quantiser.graph))

    def _initialise(self, block: Block) -> None:
        super()._initialise(block)
        fill_gaps(self.wiring, block.words, block.gaps)

    def search(self, block: Block, temperatures: Floats) -> None:
        block.tables = block.tables or (
            np.empty(len(SEARCH_NOISE), self.biases.dtype),
            np.empty((block.lanes, len(self.spans[0])), np.uint64),
        )
        state = block.gaps, block.words, block.search_seed
        noise = self.in_steps(temperatures), SEARCH_NOISE, block.tables
        search_sweeps(self.wiring, self.spans, *state, *noise)

    def work(self, lanes: int) -> int:
        return lanes * super().work(lanes) // 6


def cut_into_spans(bounds: NDArray) -> tuple[Words, Words]:
    """The first place and the lanes of each run of at most 64 places between these `bounds`."""
    bases = np.union1d(np.arange(0, bounds[-1], LANES), bounds[:-1])
    lengths = np.diff(bases, append=bounds[-1]).astype(np.uint64)
    return bases.astype(np.uint64), ~np.uint64(0) >> (np.uint64(LANES) - lengths)


@lean_inlined
def _add_weights(wiring: Wiring, gaps: NDArray, i: int, sign: int) -> None:
    for k in range(wiring.starts[i], wiring.starts[i + np.uint64(1)]):
        gaps[wiring.neighbours[k]] += sign * wiring.weights[k]


@lean_kernel
def fill_gaps(wiring: Wiring, words: Words, gaps: NDArray) -> None:
    """Add to `gaps`, which hold the biases, the input from every unit that is on."""
    for chain in range(len(gaps)):
        for i in range(np.uint64(len(wiring.biases))):
            _add_weights(
                wiring, gaps[chain], i, np.int64((words[i] >> np.uint64(chain)) & np.uint64(1))
            )


@lean_kernel
def search_sweeps(
    wiring: Wiring,
    spans: tuple[Words, Words],
    every_gap: NDArray,
    words: Words,
    seeds: Words,
    temperatures: Singles,
    noise: Singles,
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
                    _add_weights(wiring, gaps, base + lane, 2 * np.int64((after >> lane) & one) - 1)
                    flips &= flips - one
                if sweep == len(temperatures) - 1:
                    old, bit = load(words, base), one << np.uint64(chain)
                    new = where(after, old | bit, old & ~bit)
                    store(words, base, where(members[span], new, old))
    seeds[0] = seed
