"""Draws from a list of all states, against elimination."""

import numpy as np
import pytest
from scipy.stats import chisquare

import necker
from necker import Network
from necker.inference.enumeration import is_enumerable

RNG = np.random.default_rng(0)
CASES = {
    "spins": Network.from_ising(RNG.normal(size=6) / 2, np.triu(RNG.normal(size=(6, 6)), 1) / 3),
    "zeros": Network.from_factors(
        {(0, 1, 2): np.arange(8).reshape(2, 2, 2), (2, 3): 1 + np.eye(2)}
    ),
}


@pytest.mark.parametrize("given", [None, {1: 1}])
@pytest.mark.parametrize("case", CASES)
def test_draws_follow_the_joint_distribution(case, given):
    network, n = CASES[case], 50_000
    assert is_enumerable(network, 1.5)
    draws = necker.sample(network, n, 1.5, given=given, rng=0)
    np.testing.assert_allclose(draws.energies, network.energy(draws.states))
    states, counts = np.unique(draws.states, axis=0, return_counts=True)

    def fit(temperature):
        log_z = necker.infer(network, temperature, given=given).log_z
        return chisquare(counts, n * np.exp(-network.energy(states) / temperature - log_z)).pvalue

    assert fit(1.5) > 1e-5 and fit(1.2) < 1e-9


def test_what_rounding_would_hide_is_left_to_elimination():
    network = Network.from_qubo([[-5.0]], offset=1e20)
    assert necker.sample(network, 1000, rng=0).states.mean() > 0.95
    assert not is_enumerable(CASES["spins"], 0.0)


def test_no_allowed_state_is_called_impossible():
    odd_ring = Network.from_factors({(i, (i + 1) % 5): 1 - np.eye(2) for i in range(5)})
    with pytest.raises(ValueError, match=r"impossible|no state"):
        necker.sample(odd_ring, 1)
