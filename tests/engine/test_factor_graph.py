"""Sweeps over groups and tables, against enumeration."""

import numpy as np
import pytest
from factor_models import joint_weights, random_factors
from scipy.stats import chisquare

from necker import Chains, Network
from necker.engine.choice import strategy_for
from necker.engine.words import pack, random_words, unpack


def model(seed, zeros, large=False):
    rng = np.random.default_rng(seed)
    sizes, factors = random_factors(rng, count=5, zeros=zeros)
    if large:  # too many entries for patterns, so it is looked up
        sizes |= {5: 5, 6: 5, 7: 4}
        table = rng.lognormal(size=(5, 5, 4)) * (rng.random((5, 5, 4)) >= zeros)
        sizes, factors = {0: 5, 1: 5, 2: 4, 3: 2}, [((0, 1, 2), table), ((3, 1), table[:2, :, 0])]
    return Network.from_factors(factors, sizes), joint_weights(sizes, factors)


def p_value(network, states, weights):
    values = network.variables.from_bits(states > 0)
    counts = np.bincount(np.ravel_multi_index(values.T, weights.shape), minlength=weights.size)
    expected = weights.ravel() / weights.sum() * len(states)
    assert not counts[expected == 0].any()
    rare = expected < 8
    observed, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    return chisquare(observed[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize("order", ["fastest", "random"])
@pytest.mark.parametrize(
    ("seed", "zeros", "large"), [(0, 0, 0), (1, 0, 0), (2, 0.1, 0), (3, 0.1, 1)]
)
def test_chains_reach_the_product_of_the_tables(seed, zeros, large, order):
    network, weights = model(seed, zeros, large)
    states = Chains(network, 12_800, rng=seed, order=order).advance(60, 2.0).states
    assert p_value(network, states, weights**0.5) > 1e-5
    assert p_value(network, states, weights**0.7) < 1e-9  # control: another temperature


@pytest.mark.parametrize("coldest", [1.0, 1e-9])
@pytest.mark.parametrize("seed", range(12))
def test_energies_and_broken_tables_match_the_network(seed, coldest):
    network, _ = model(seed, 0.2, large=seed % 3 == 0)
    strategy, rng = strategy_for(network, coldest), np.random.default_rng(seed)
    block = strategy.block(random_words(rng, network.size), rng)
    bits = unpack(strategy.words(block))
    assert (network.variables.from_bits(bits) >= 0).all()
    truth, allowed = network.energy(bits), strategy.broken(block) == 0
    assert (allowed == np.isfinite(truth)).all()
    found = strategy.energies(block) + network.base_energy
    np.testing.assert_allclose(found[allowed], truth[allowed], atol=1e-5 * min(coldest * 1e3, 1))


@pytest.mark.parametrize("values", [12, 60])
def test_random_words_stay_inside_a_table_over_many_values(values):
    table = np.random.default_rng(values).uniform(0.5, 1, (values,) * 3)
    network = Network.from_factors({"a": np.ones(values), ("c", "b", "a"): table})
    energies = Chains(network, 640, rng=0).advance(1).energies
    assert np.isin(energies.round(9), (-np.log(table)).round(9)).all()


def test_chains_find_the_allowed_states_and_never_leave_them():
    ring = {(i, (i + 1) % 31): 1 - np.eye(3) for i in range(31)}
    chains = Chains(Network.from_factors(ring), 128, rng=0)
    allowed = np.isfinite(chains.energies)
    assert not allowed.all()
    for _ in range(20):
        now = np.isfinite(chains.advance(1, 100.0).energies)
        assert now[allowed].all()
        allowed = now
    assert allowed.all()


def test_clamps_on_members_and_on_whole_groups_hold_for_each_chain():
    network = Network.from_factors({("a", "b"): np.arange(1.0, 13).reshape(3, 4)})
    given = {"a": [0, 2] * 3200, ("b", 3): 0}
    states = Chains(network, 6400, given, rng=0).advance(2).states
    assert (states[:, :3] == [[1, 0, 0], [0, 0, 1]] * 3200).all()
    assert not states[:, 6].any()
    assert chisquare(states[::2, 3:6].sum(axis=0), np.array([1, 2, 3]) * 3200 / 6).pvalue > 1e-5
    with pytest.raises(ValueError, match="no value of 'a' fits"):
        Chains(network, given={("a", x): 0 for x in range(3)})


def test_each_lane_has_its_own_temperature():
    network = Network.from_factors({"a": [1, 4, 16]})
    strategy, rng = strategy_for(network, 0.5), np.random.default_rng(0)
    block, counts = strategy.block(random_words(rng, 3), rng), np.zeros((2, 3))
    for _ in range(100):
        strategy.sample(block, np.ones(1), np.repeat(np.float32([1, 2]), 32))
        counts += unpack(block.words).reshape(2, 32, 3).sum(axis=1)
    assert chisquare(counts[0], np.array([1, 4, 16]) * 3200 / 21).pvalue > 1e-5
    assert chisquare(counts[1], np.array([1, 2, 4]) * 3200 / 7).pvalue > 1e-5


def test_a_tie_at_zero_temperature_keeps_its_state():
    network = Network.from_factors({"a": [2, 2, 1]})
    start = [[1, 0, 0], [0, 1, 0]] * 32
    assert Chains(network, start=start, rng=0).advance(3, 0).states.tolist() == start


def test_search_crosses_constraints_that_sampling_cannot():
    same = {(0, 1): np.eye(3), (1, 2): np.eye(3), (0,): [1, 1, 50]}
    network, rng = Network.from_factors(same), np.random.default_rng(0)
    strategy = strategy_for(network, 0.1)
    block = strategy.block(pack(np.tile(np.array([1, 0, 0], bool), (64, 3))), rng)
    strategy.sample(block, np.geomspace(strategy.spans.max(), 0.1, 200))
    assert not unpack(block.words)[:, 2].any()
    strategy.search(block, np.geomspace(strategy.spans.max(), 0.1, 200))
    assert (unpack(block.words)[:, 2] & (strategy.broken(block) == 0)).mean() > 0.5


def test_each_chain_has_its_own_random_order():
    network = Network.from_factors({v: [1, 1, 9] for v in range(40)})
    start = dict.fromkeys(range(40), 0)
    moved = Chains(network, rng=0, start=start, order="random").advance(1, 0.0).states[:, 2::3]
    assert len(np.unique(moved, axis=0)) == 64
    assert abs(moved.mean() - (1 - (39 / 40) ** 40)) < 5 * 0.5 / np.sqrt(moved.size)
