"""Reach, common gcd and rounding against plain versions."""

import math

import numpy as np
import pytest
from engine_twins import SHAPES, WEIGHTS, quantiser_of, random_network
from hypothesis import given, settings
from hypothesis import strategies as st

from necker import Network


def path(values):
    """A network whose terms are `values`: the last is a bias, and the others lie along a path."""
    *weights, bias = values
    return Network({(i, i + 1): w for i, w in enumerate(weights)}, [bias] + [0] * len(weights))


def extreme_gaps(weights, biases):
    return biases + np.minimum(weights, 0).sum(axis=1), biases + np.maximum(weights, 0).sum(axis=1)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.lists(st.integers(-2000, 2000), min_size=1, max_size=12),
    st.sampled_from([1, 0.25, 0.1, 0.01, 1 / 3, math.pi, 1e-120, 7e120]),
)
def test_the_gcd_is_the_greatest_common_divisor(multiples, unit):
    gcd = quantiser_of(path([multiple * unit for multiple in multiples])).gcd
    assert gcd == pytest.approx(math.gcd(*multiples) * unit, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "values", [[1, math.sqrt(2), math.pi], [1, 2, 1 + 1e-12], [1e20, 0, 1, 0], [1, 0, 1e20, 0]]
)
def test_terms_without_a_usable_gcd(values):
    assert quantiser_of(path(values)).gcd == 0


def test_decimal_spins_keep_their_gcd_through_the_change_to_bits():
    rng = np.random.default_rng(0)
    couplings = np.triu(rng.integers(-99, 100, (200, 200)) * (rng.random((200, 200)) < 0.1), 1)
    network = Network.from_ising(rng.integers(-99, 100, 200) / 100, couplings / 100)
    assert quantiser_of(network).gcd == pytest.approx(0.02)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("share", [0, 1e-6, 1e-2, np.inf])
@pytest.mark.parametrize("in_order", [False, True])
def test_a_layout_is_the_network_to_within_its_stated_errors(shape, weights, share, in_order):
    network, temperature = random_network(shape, weights)
    quantiser, matrix = quantiser_of(network), network.weights.toarray()
    reach = abs(np.array(extreme_gaps(matrix, network.biases))).max(axis=0)
    np.testing.assert_allclose(quantiser.gap_bounds, reach, rtol=1e-12)

    step = quantiser.step(temperature * share)
    assert step <= max(temperature * share, quantiser.gcd, reach.max() * 2.0**-60)
    layout = quantiser.lay_out(step, in_order)
    wiring, order = layout.wiring, layout.order
    assert sorted(order) == list(range(network.size))
    rounded = np.zeros(matrix.shape)
    owners = np.repeat(np.arange(network.size), np.diff(wiring.starts))
    rounded[owners, wiring.neighbours] = wiring.weights
    assert np.array_equal(rounded, rounded.T)

    lost = matrix[order][:, order] / step - rounded, network.biases[order] / step - wiring.biases
    worst = abs(np.array(extreme_gaps(*lost))).max(axis=0)
    assert (abs(worst - layout.errors) <= 1e-15 * reach[order] / step + 1e-12).all()

    tiers = np.searchsorted(wiring.tiers, np.arange(network.size), "right")
    limits = np.array([127, 32767, np.iinfo(wiring.weights.dtype).max])[tiers]
    assert (abs(np.array(extreme_gaps(rounded, wiring.biases))) <= limits).all()


def test_one_hub_does_not_widen_the_other_lanes():
    quantiser = quantiser_of(Network({(0, leaf): 1 for leaf in range(1, 500)}))
    layout = quantiser.lay_out(quantiser.step(np.inf))
    assert (layout.step, layout.wiring.tiers.tolist(), layout.order[-1]) == (1, [499, 500], 0)
