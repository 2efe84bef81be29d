"""What Hinton & Sejnowski (1983) say of the update rules, against answers worked by hand.

Each chain gives one draw, so draws are independent. A true claim fails once in 100,000 seeds.
"""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, chisquare

from necker import Chains, Network

PAIR = Network([[0, 4], [4, 0]], [-2, -2])
COUNT = 40_000


def rate_p_value(events, rate):
    return binomtest(int(np.sum(events)), len(events), rate).pvalue


def test_the_threshold_rule_is_trapped_in_the_worse_of_two_minima():
    network = Network([[0, 4], [4, 0]], [-1, -1])
    run = Chains(network, 2, rng=0, start=[[0, 0], [1, 1]]).advance(100, 0)
    assert run.energies.tolist() == [0, -2]
    assert (Chains(network, 8, rng=0, start=[0, 0]).advance(100, 1).energies < 0).any()


@pytest.mark.parametrize("before", [0, 1])
def test_the_stochastic_rule_ignores_the_previous_state(before):
    network = Network({}, [0, 1, -1, 6, 1e30, -1e30])
    on = Chains(network, COUNT, rng=0, start=[before] * 6).advance(1).states
    for unit, rate in enumerate([0.5, 0.7311, 0.2689, 0.99753]):
        assert rate_p_value(on[:, unit], rate) > 1e-5
    assert on[:, 4].all() and not on[:, 5].any()

    other_rule = Chains(network, COUNT, rng=0, start=[before] * 6, rule="metropolis").advance(1)
    assert rate_p_value(other_rule.states[:, 1], 0.7311) < 1e-12


def test_the_stochastic_rule_becomes_a_step_as_it_cools():
    network = Network({}, [0.01, -0.01])
    assert (Chains(network, COUNT, rng=0).advance(1, 1e-4).states == [1, 0]).all()


def pair_p_value(states):
    exact = np.array([1, np.exp(-2), np.exp(-2), 1]) / (2 + 2 * np.exp(-2))
    return chisquare(np.bincount(states @ [2, 1], minlength=4), exact * len(states)).pvalue


def test_asynchronous_updates_reach_equilibrium_and_lockstep_does_not():
    assert pair_p_value(Chains(PAIR, COUNT, rng=0).advance(40).states) > 1e-5
    rng, states = np.random.default_rng(0), np.zeros((COUNT, 2), bool)
    for _ in range(40):
        states = rng.random(states.shape) < expit(PAIR.gaps(states))
    assert rate_p_value(states[:, 0], 0.5) > 1e-5  # its marginals are right
    assert pair_p_value(states) < 1e-12


@pytest.mark.parametrize(("temperature", "rate"), [(2, 0.7311), (1, 0.8808), (0.5, 0.9820)])
def test_cooling_favours_low_energy_but_slows_mixing(temperature, rate):
    run = Chains(PAIR, COUNT, rng=0, start=[0, 0], order="listed").advance(3, temperature)
    # The unit updated last forgets its start by this factor in each sweep.
    memory = np.tanh(1 / temperature) ** 2
    assert rate_p_value(run.states[:, 1], (1 - memory**3) / 2) > 1e-5
    assert rate_p_value(run.states[:, 1], (1 - memory**1.5) / 2) < 1e-12
    assert rate_p_value(run.advance(200, temperature).energies == 0, rate) > 1e-5


def test_biases_can_be_links_from_a_unit_that_is_always_on():
    enlarged = Network([[0, 4, -2], [4, 0, -2], [-2, -2, 0]])
    run = Chains(enlarged, COUNT, {2: 1}, 0).advance(40)
    assert np.array_equal(run.energies, PAIR.energy(run.states[:, :2]))
    assert pair_p_value(run.states[:, :2]) > 1e-5
    assert pair_p_value(Chains(enlarged, COUNT, rng=0).advance(40).states[:, :2]) < 1e-12


def test_an_average_over_machines_before_equilibrium():
    run = Chains(PAIR, COUNT, rng=0, start=[0, 0], order="listed")
    for rate in (0.1192, 0.2791, 0.3719):
        first = run.advance(1).states[:, 0]
        assert rate_p_value(first, rate) > 1e-5
        assert rate_p_value(first, 0.5) < 1e-12


@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_the_mean_energy_of_a_ring(rule):
    ring = Network.from_ising({}, {(i, (i + 1) % 4): -1 for i in range(4)})
    energies = Chains(ring, COUNT, rng=0, rule=rule).advance(30, 1 / 0.3).energies
    error = energies.std() / np.sqrt(COUNT)
    assert abs(energies.mean() + 1.255) < 4.5 * error
    assert abs(energies.mean() + 0.850) > 20 * error


def test_evidence_spreads_along_a_chain_of_spins():
    chain = Network.from_ising({}, {("a", "b"): -1, ("b", "c"): -1})
    signs = np.tile([1, -1], COUNT // 2)
    agree = Chains(chain, COUNT, {"a": signs}, 0).advance(30).states == signs[:, None]
    assert agree[:, 0].all()
    assert rate_p_value(agree[:, 1], 0.8808) > 1e-5
    assert rate_p_value(agree[:, 2], 0.7900) > 1e-5
    assert rate_p_value(agree[:, 2], 0.8808) < 1e-12
