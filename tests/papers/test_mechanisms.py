"""Signals, one-way links and mean field, against exact answers."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, chisquare

from necker import Network
from necker.engine import signals
from necker.engine.one_way import OneWay
from necker.inference.mean_field import mean_field
from necker.papers.hinton_sejnowski.networks import pair, random_network, states_of, tally

GROUPED = Network.from_factors({("sky",): [1, 2, 3]})


def test_h1_signals_pass_on_in_one_step():
    a, b = signals.emit(np.full((2, 20_001), [[0.6], [0.3]]), rng=0)
    assert signals.copy(a).tolist() == [False, *a[:-1]]
    for output, rate in ((signals.either(a, b), 0.72), (signals.gate(a, rng=1), 0.3)):
        assert binomtest(output.sum(), 20_000, rate).pvalue > 1e-5
    assert binomtest(signals.either(a, a).sum(), 20_000, 0.84).pvalue < 1e-12  # not independent
    assert not (signals.gate(a, rng=1) & ~signals.copy(a)).any()


def test_h2_a_pool_counts_at_the_sum_of_its_rates():
    counts = signals.pool_counts(100, 0.1, units=4, trials=10_000, rng=0)
    assert abs(counts.mean() - 40) < 4.5 * np.sqrt(40 / 10_000)


@pytest.mark.parametrize("doubled", [False, True])
def test_h26_each_link_keeps_one_direction(doubled):
    net = random_network(40, np.random.default_rng(0))
    kept = OneWay(net, doubled, rng=0).weights.toarray()
    assert not (kept * kept.T).any()
    np.testing.assert_allclose(kept + kept.T, (1 + doubled) * net.weights.toarray())
    assert binomtest(np.count_nonzero(np.tril(kept)), 780).pvalue > 1e-5


def test_h26_sweeps_follow_the_one_way_chain_exactly():
    net, every, count = random_network(3, np.random.default_rng(1)), states_of(3), 40_000
    thinned = OneWay(net, rng=0)

    def after_two_sweeps(weights):
        shares = np.full(8, 1 / 8)
        for unit in [0, 1, 2] * 2:
            on = expit((every @ weights[unit] + net.biases[unit]) / 1.5)
            both = shares + shares[np.arange(8) ^ (4 >> unit)]
            shares = both * np.where(every[:, unit], on, 1 - on)
        return count * shares

    counts, weights = tally(thinned.run(count, 2, 1.5)), thinned.weights.toarray()
    assert chisquare(counts, after_two_sweeps(weights)).pvalue > 1e-5
    assert chisquare(counts, after_two_sweeps(weights.T)).pvalue < 1e-12
    np.testing.assert_allclose(thinned.gaps(every), every @ weights.T + net.biases)


def test_one_way_links_keep_the_networks_own_values():
    spins = Network.from_ising([-30, 30], {(0, 1): 1})
    assert OneWay(spins, rng=0).run(2, 1).tolist() == [[1, -1]] * 2


def test_h28_mean_field_ends_at_a_fixed_point():
    net = random_network(6, np.random.default_rng(2))
    values = mean_field(net, temperature=2)
    np.testing.assert_allclose(values, expit((net.weights @ values + net.biases) / 2))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: signals.emit([0.5, 2]), "from 0 to 1; got 2"),
        (lambda: signals.copy([0.5]), "0 or 1"),
        (lambda: signals.either([0, 1], [1]), "one shape"),
        (lambda: signals.pool_counts(-1, 1), "at least 0"),
        (lambda: OneWay(GROUPED), "links and biases"),
        (lambda: OneWay(pair()).run(1, 1, 0), "above zero"),
        (lambda: mean_field(GROUPED), "links and biases"),
        (lambda: mean_field(pair(), [0.5] * 3), "2 of them"),
    ],
)
def test_bad_input_is_refused(use, message):
    with pytest.raises(ValueError, match=message):
        use()
