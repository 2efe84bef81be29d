"""Gibbs and Metropolis sweeps of 64 replicas at once, with a squeeze test.

As in rejection sampling (Marsaglia 1977), a cheap bound settles most draws. Each update is first
decided in 16-bit fixed point, whose error is bounded. About one word in thirty has a lane within
that error, and is decided again in floating point from the same random bits. So the squeeze
changes the speed and never the outcome.
"""

from typing import Any

import numpy as np

from necker.engine.layout import Wiring
from necker.engine.multispin.gaps import flip_costs, gaps_of
from necker.engine.noise import (
    Rules,
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    is_metropolis,
    leading_bits,
    open_stream,
)
from necker.engine.simd.vectors import convert, high_product, load, reinterpret, splat, where
from necker.engine.words import ALL_LANES, Words
from necker.model.arrays import Indices, Singles
from necker.runtime.jit import lean_inlined, lean_kernel

# In the squeeze, 65536 stands for a probability of 1, and for a cost of 11 temperatures.
_ONE = 65536.0
SQUEEZE_RANGE = 11.0
# Rounding moves the test by at most this much, out of 65536, plus this share of the odds.
SQUEEZE_ERROR, SQUEEZE_SHARE = 12, 5e-4
# The logistic rule halves the effect of an error in large odds, and Metropolis's does not.
_METROPOLIS_MARGIN = 40
# With gaps off by more than this share of the temperature, most words would be worked twice.
_WORST_ERROR = 0.03


@lean_inlined
def _squeeze_odds(sizes: Any, scales: Any) -> Any:
    """exp(-sizes / heat) as uint16 fractions: a quadratic, squared four times."""
    whole, part, most = scales
    costs = where(sizes <= most, sizes * whole + high_product(sizes, part), 0xFFFF)
    odds = high_product(splat(44920, costs) - high_product(costs, 14040), costs) ^ 0xFFFF
    odds = high_product(odds, odds)
    odds = high_product(odds, odds)
    odds = high_product(odds, odds)
    return high_product(odds, odds)


@lean_inlined
def squeeze_scales(heat: Any, error: float) -> Any:
    """The squeeze's constants for each lane's temperature `heat`.

    Returns the scales (the factor from steps to 16-bit costs, as a whole part and a fraction, and
    the cost that saturates), the relative error of the odds, and whether that is small enough.
    """
    ratio = splat(_ONE / SQUEEZE_RANGE, heat) / heat
    ratio = where(ratio < _ONE - 1, ratio, _ONE - 1)
    whole = convert(ratio, np.int32)
    part = convert((ratio - convert(whole, heat)) * _ONE, np.int32)
    most = splat(_ONE - 1, heat) / ratio
    most = convert(where(most < _ONE - 1, most, _ONE - 1), np.int32)
    errors = splat(error, heat) / heat
    usable = errors < _WORST_ERROR
    relative_error = convert(where(usable, (errors * 1.02 + SQUEEZE_SHARE) * _ONE + 1, 0), np.int32)
    narrow = np.uint16
    scales = convert(whole, narrow), convert(part, narrow), convert(most, narrow)
    return scales, convert(relative_error, narrow), usable == ALL_LANES


@lean_inlined
def _rounded_costs(rounded: Wiring, words: Words, i: Any, on: Any, narrow: Any) -> Any:
    """The cost of flipping place `i`, in int16 lanes. Places before `narrow` are summed in int8."""
    if i < narrow:
        return convert(flip_costs(gaps_of(rounded, words, i, np.int8), on), np.int16)
    return flip_costs(gaps_of(rounded, words, i, np.int16), on)


@lean_inlined
def _squeeze_gibbs(costs: Any, draws: Any, scales: Any, relative_error: Any) -> Any:
    """The lanes that flip by the logistic rule, and the lanes too close to call."""
    downhill = costs < 0
    sizes = reinterpret(where(downhill, splat(0, costs) - costs, costs), np.uint16)
    odds = _squeeze_odds(sizes, scales)
    draws = where(downhill, draws ^ 0xFFFF, draws)
    # u < odds / (1 + odds), without the division.
    bound = high_product(odds, draws ^ 0xFFFF)
    margin = high_product(odds, relative_error) + SQUEEZE_ERROR
    return (draws < bound) ^ downhill, draws - bound + margin <= margin + margin


@lean_inlined
def _squeeze_metropolis(
    costs: Any, draws: Any, scales: Any, relative_error: Any, downhill: Any
) -> Any:
    """The same for Metropolis's rule. A cost up to `downhill` is surely none."""
    sure, sizes = costs <= downhill, where(~(costs < 0), reinterpret(costs, np.uint16), 0)
    odds = _squeeze_odds(sizes, scales)
    margin = high_product(odds, relative_error + _METROPOLIS_MARGIN) + SQUEEZE_ERROR
    return (draws < odds) | sure, (draws - odds + margin <= margin + margin) & ~sure


@lean_kernel
def sample_sweeps(
    wirings: tuple[Wiring, Wiring],
    error: float,
    places: Indices,
    words: Words,
    free: Words,
    seeds: Seeds,
    temperatures: Singles,
    lane_factors: Singles,
    rules: Rules,
) -> None:
    """One sweep of `places` for each temperature, in steps, times each lane's factor.

    `wirings` holds the rounded network, whose gaps are off by at most `error`, and the precise
    one. Only the bits set in `free` move.
    """
    (rounded, precise), downhill = wirings, np.int16(-np.ceil(error))
    stream, narrow = open_stream(seeds), np.uint64(rounded.tiers[0])
    for sweep in range(len(temperatures)):
        metropolis = is_metropolis(rules, sweep)
        heat = load(lane_factors, 0) * temperatures[sweep]
        scales, relative_error, usable = squeeze_scales(heat, error)
        middle = np.uint64(rounded.tiers[1] if usable else 0)
        for turn in range(np.uint64(len(places))):
            i = np.uint64(places[turn])
            on, flips, unsure = words[i], np.uint64(0), np.uint64(1)
            if i < middle:
                costs, draws = _rounded_costs(rounded, words, i, on, narrow), leading_bits(stream)
                if metropolis:
                    flips, unsure = _squeeze_metropolis(
                        costs, draws, scales, relative_error, downhill
                    )
                else:
                    flips, unsure = _squeeze_gibbs(costs, draws, scales, relative_error)
            if unsure:
                exact = flip_costs(gaps_of(precise, words, i, precise.weights), on)
                flips = convert(exact, heat) < fresh_noise(stream, metropolis) * heat
            words[i] = on ^ (flips & free[i])
            stream = advance_stream(stream)
    close_stream(seeds, stream)
