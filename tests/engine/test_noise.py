"""Random numbers against plain versions."""

import numpy as np
import pytest
from engine_twins import noise_of, uniforms, xoshiro
from scipy.stats import chisquare

from necker.engine.noise import (
    SEARCH_NOISE,
    UNIFORM_SPAN,
    advance_stream,
    close_stream,
    fresh_noise,
    log_ratio,
    next_below,
    open_stream,
    scale_noise,
    seed_streams,
    uniform,
)
from necker.engine.simd.vectors import load, store
from necker.runtime.jit import lean_kernel


@lean_kernel
def _draw(seeds, draws, logistic, exponential):
    stream = open_stream(seeds)
    for base in range(0, draws.size, 64):
        store(draws, base, uniform(stream))
        store(logistic, base, fresh_noise(stream, False))
        store(exponential, base, fresh_noise(stream, True))
        stream = advance_stream(stream)
    close_stream(seeds, stream)


def draw(seeds, count):
    rows = np.empty((3, count, 64), np.float32)
    _draw(seeds, *rows)
    return rows[0].astype(float) / UNIFORM_SPAN, rows[1], rows[2]


def test_the_plain_generator_is_xoshiro256_plus():
    # By hand from the definition: 1 + 4, then 7 + (6 rotated left by 45).
    first, state = xoshiro(np.array([[1], [2], [3], [4]], np.uint64))
    assert (first[0], xoshiro(state)[0][0]) == (5, 7 + (6 << 45))


def test_streams_match_the_plain_generator_across_calls():
    seeds = seed_streams(np.random.default_rng(0), 1)[0]
    expected = uniforms(seeds, 300)
    draws, logistic, exponential = np.hstack([draw(seeds, 100), draw(seeds, 200)])
    assert np.array_equal(draws, expected)
    np.testing.assert_allclose(logistic, noise_of(expected, False), rtol=0, atol=3e-6)
    np.testing.assert_allclose(exponential, noise_of(expected, True), rtol=0, atol=3e-6)


def pair_p_value(first, second):
    cells = (first * 8).astype(int) * 8 + (second * 8).astype(int)
    return chisquare(np.bincount(cells.ravel(), minlength=64)).pvalue


def test_lanes_and_steps_are_independent():
    draws = draw(seed_streams(np.random.default_rng(0), 1)[0], 20_000)[0]
    values = [pair_p_value(draws[:, 0], draws[:, lane]) for lane in range(1, 64)]
    values += [pair_p_value(draws[::2, lane], draws[1::2, lane]) for lane in range(64)]
    values += [pair_p_value(draws, draws * 65536 % 1)]
    assert min(values) > 1e-4 / len(values)
    assert pair_p_value(draws[:, 0], (draws[:, 0] + draws[:, 1] * 0.9) % 1) < 1e-12


@lean_kernel
def _log_ratios(top, bottom, logs):
    for base in range(0, len(logs), 64):
        store(logs, base, log_ratio(load(top, base), load(bottom, base)))


@pytest.mark.parametrize("metropolis", [False, True])
def test_noise_is_accurate_for_every_possible_draw(metropolis):
    draws = np.arange(1, UNIFORM_SPAN, 2, dtype=np.float32)
    top = np.full_like(draws, UNIFORM_SPAN) - draws * (not metropolis)
    logs = np.empty_like(draws)
    _log_ratios(top, draws, logs)
    exact = np.log(top / draws.astype(float))
    assert abs(logs - exact).max() < 2e-6
    # A noise of the wrong sign would refuse a move downhill, however cold the run.
    assert np.array_equal(np.sign(logs), np.sign(exact))


@lean_kernel
def _pick(seed, bound, picks):
    for k in range(len(picks)):
        picks[k], seed = next_below(seed, bound)


@pytest.mark.parametrize("bound", [1, 3, 8128, 100_000_000])
def test_picks_match_plain_arithmetic(bound):
    picks, seed, expected = np.empty(200, np.int64), 2**63 + 12345, []
    _pick(np.uint64(seed), bound, picks)
    for _ in picks:
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        expected.append(seed // 2**32 * bound // 2**32)
    assert picks.tolist() == expected


@lean_kernel
def _scale(noise, temperature, table):
    scale_noise(noise, temperature, table)


@pytest.mark.parametrize("kind", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("temperature", [0, 0.3, 20, 5e3, 1e9, 1e30])
def test_tabled_noise_saturates_instead_of_wrapping(kind, temperature):
    table = np.empty(len(SEARCH_NOISE), kind)
    _scale(SEARCH_NOISE, np.float32(temperature), table)
    limits = np.minimum(SEARCH_NOISE.astype(float) * temperature + 1, float(np.iinfo(kind).max))
    assert (np.floor(limits * (1 - 1e-6)) <= table).all()
    assert (table <= limits * (1 + 1e-6)).all()
    assert table.min() >= 1
