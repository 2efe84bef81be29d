"""Exact Metropolis sweeps for sparse graphs, with the rough test of `sparse_sampling` in front.

They move up to three times as far as the logistic rule. Alone they need not reach every state, as
a unit with no gap flips without fail, so samplers put a logistic sweep between them.
"""

import numpy as np

from necker.compiling import lean_kernel
from necker.engine.gaps import flip_costs, gaps_of
from necker.engine.noise import (
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    leading_bits,
    open_stream,
)
from necker.engine.sparse_sampling import (
    ROUGH_ERROR,
    Singles,
    rough_costs,
    rough_odds,
    rough_scales,
)
from necker.engine.vectors import convert, high_product, load, reinterpret, where
from necker.engine.wiring import Wiring
from necker.engine.words import Words

# The logistic rule halves the effect of an error in large odds, and this rule does not.
_MORE_DOUBT = 40


@lean_kernel
def metropolis_sweeps(
    wirings: tuple[Wiring, Wiring], error: float, words: Words, seeds: Seeds, heats: Singles, n: int
) -> None:
    """`n` sweeps of every unit, at each lane's temperature in steps."""
    rough, precise = wirings
    stream, narrow, heat = open_stream(seeds), np.uint64(rough.tiers[0]), load(heats, 0)
    (whole, part, most), doubt, usable = rough_scales(heat, error)
    middle, downhill = np.uint64(rough.tiers[1] if usable else 0), np.int16(-np.ceil(error))
    for _ in range(n):
        for i in range(np.uint64(len(words))):
            on, flips, unsure = words[i], np.uint64(0), np.uint64(1)
            if i < middle:
                costs = rough_costs(rough, words, i, on, narrow)
                sure, sizes = costs <= downhill, reinterpret(costs, np.uint16)
                sizes = where(~(costs < 0), sizes, 0)
                scaled = where(sizes <= most, sizes * whole + high_product(sizes, part), 0xFFFF)
                odds, draws = rough_odds(scaled), leading_bits(stream)
                margin = high_product(odds, doubt + _MORE_DOUBT) + ROUGH_ERROR
                flips = (draws < odds) | sure
                unsure = (draws - odds + margin <= margin + margin) & ~sure
            if unsure:
                exact = flip_costs(gaps_of(precise, words, i, precise.weights), on)
                flips = convert(exact, heat) < fresh_noise(stream, True) * heat
            words[i] = on ^ flips
            stream = advance_stream(stream)
    close_stream(seeds, stream)
