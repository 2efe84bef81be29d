"""Each strategy's sweeps, energies and copies against slow twins."""

import numpy as np
import pytest
from engine_twins import (
    SHAPES,
    WEIGHTS,
    bits_of,
    check_energies,
    check_exact_sweeps,
    check_search_sweeps,
    costs_met,
    quantiser_of,
    random_network,
    words_of,
)
from scipy.special import expit
from scipy.stats import binomtest

from necker import Network
from necker.engine.choice import sampler_for, searcher_for
from necker.engine.local_fields.dense import DenseFields

every_shape = pytest.mark.parametrize("shape", SHAPES)
every_weight = pytest.mark.parametrize("weights", WEIGHTS)


@every_shape
@every_weight
@pytest.mark.parametrize("metropolis", [False, True])
def test_exact_sweeps_make_the_twins_decisions(shape, weights, metropolis):
    network, temperature = random_network(shape, weights)
    strategy, block = check_exact_sweeps(network, temperature, metropolis, lanes=37)
    assert isinstance(strategy, DenseFields) == (shape == "dense")
    check_energies(network, strategy, block)


@every_shape
@pytest.mark.parametrize("weights", ["tenths", "gaussian", "heavy tails"])
@pytest.mark.parametrize("factor", [0, 1e-3, 0.1, 1e4])
def test_exact_sweeps_from_frozen_to_hot(shape, weights, factor):
    network, temperature = random_network(shape, weights)
    check_exact_sweeps(network, temperature * factor)


@every_shape
@every_weight
@pytest.mark.parametrize("lanes", [1, 2, 64])
def test_listed_order_is_the_networks_own(shape, weights, lanes):
    network, temperature = random_network(shape, weights)
    strategy, block = check_exact_sweeps(
        network, temperature, lanes=lanes, in_order=True, chains=lanes
    )
    assert strategy.layout.order.tolist() == list(range(network.size))
    check_energies(network, strategy, block)


def test_the_twin_notices_a_temperature_that_is_off(monkeypatch):
    network, temperature = random_network("dense", "gaussian")
    honest = DenseFields.in_steps
    monkeypatch.setattr(DenseFields, "in_steps", lambda self, values: honest(self, values * 1.01))
    with pytest.raises(AssertionError, match="are wrong"):
        check_exact_sweeps(network, temperature)


@every_shape
@every_weight
def test_search_follows_metropolis(shape, weights):
    network, temperature = random_network(shape, weights)
    strategy, _, _, room = check_search_sweeps(network, temperature)
    assert isinstance(strategy, DenseFields) == (shape == "dense")
    assert room < 0.1  # the logistic rule would be about a third short


@every_shape
@pytest.mark.parametrize("weights", ["signs", "tenths", "hundreds", "millions"])
def test_search_at_zero_temperature_never_climbs(shape, weights):
    network, rng = random_network(shape, weights)[0], np.random.default_rng(0)
    strategy = searcher_for(quantiser_of(network), 0.0)
    before = rng.random((50, network.size)) < 0.5
    block = strategy.block(words_of(before), rng, 50)
    strategy.search(block, np.zeros(1))
    after = bits_of(strategy.words(block), 50)
    costs = costs_met(network, strategy.layout.order, before, after)
    assert (before != after)[costs < -1e-9].all()
    assert (before == after)[costs > 1e-9].all()


def star(reach, size, crowd):
    """A hub whose gap runs from -reach to +reach, beside a crowd with weights of 1 or none."""
    matrix = np.zeros((size, size))
    matrix[3:, 3:] = crowd * (1 - np.eye(size - 3))
    # One weight is nearly twice the reach, so it may not fit the lanes that hold the gap.
    matrix[0, 1:3] = matrix[1:3, 0] = 2 * reach - 1, 1
    return Network(matrix, [-reach, 1 - reach, 0] + [-crowd * (size // 2 - 2)] * (size - 3))


@pytest.mark.parametrize("crowd", [0, 1])
@pytest.mark.parametrize(
    "reach", [2**bits + past for bits in (7, 15, 30, 31) for past in (-2, -1, 0, 1)]
)
def test_gaps_at_the_edge_of_a_lane_do_not_overflow(reach, crowd):
    network = star(reach, 130, crowd)
    for temperature in (1.0, reach / 2):
        check_energies(network, *check_exact_sweeps(network, temperature))
    strategy, block, _, _ = check_search_sweeps(network, 1.0, sweeps=2)
    assert isinstance(strategy, DenseFields) == crowd
    states = bits_of(strategy.words(block))
    assert strategy.energies(block).tolist() == network.energy(states).tolist()


@pytest.mark.parametrize("degree", [127, 128, 255, 256, 40_000, 70_000])
def test_a_hub_with_every_neighbour_on(degree):
    network = Network({(0, leaf): 1 for leaf in range(1, degree + 1)}, [-1] + [3] * degree)
    quantiser, rng = quantiser_of(network), np.random.default_rng(0)
    start = words_of(np.arange(degree + 1)[None] > 0)
    for strategy, move in (
        (sampler_for(quantiser, 0.1), "sample"),
        (searcher_for(quantiser, 0), "search"),
    ):
        block = strategy.block(start, rng, 1)
        getattr(strategy, move)(block, np.full(2, 0.1))
        assert bits_of(strategy.words(block), 1).all()
        assert strategy.energies(block).tolist() == [1 - 4 * degree]


@pytest.mark.parametrize("shape", ["sparse", "dense"])
@pytest.mark.parametrize("weights", ["signs", "gaussian"])
@pytest.mark.parametrize("penalty", [1e6, 1e12, 1e15, 1e17, 1e30, 1e100])
@pytest.mark.parametrize("lanes", [1, 64])
def test_a_huge_term_does_not_drown_the_others(shape, weights, penalty, lanes):
    rest, temperature = random_network(shape, weights)
    matrix = np.pad(rest.weights.toarray(), (2, 0))
    matrix[0, 1] = matrix[1, 0] = -penalty
    network = Network(matrix, [penalty, -penalty, *rest.biases])
    check_exact_sweeps(network, temperature, lanes=lanes, chains=lanes)


@pytest.mark.parametrize("shape", ["sparse", "dense"])
@pytest.mark.parametrize("penalty", [1e9, 1e15, 1e16, 1e20, 1e100])
@pytest.mark.parametrize("lanes", [1, 64])
def test_ordinary_biases_count_when_every_link_is_a_huge_penalty(shape, penalty, lanes):
    links = random_network(shape, "signs")[0].weights.toarray() != 0
    network = Network(-penalty * links, np.full(len(links), -3.0))
    rng = np.random.default_rng(0)
    strategy = sampler_for(quantiser_of(network), 1.0, chains=lanes)
    block = strategy.block(words_of(np.ones((lanes, network.size), bool)), rng, lanes)
    before, chances, count = np.ones((lanes, network.size), bool), 0, 0
    for _ in range(-(-200 // lanes)):
        strategy.sample(block, np.ones(1))
        after = bits_of(strategy.words(block), lanes)
        unopposed = abs(costs_met(network, strategy.layout.order, before, after)) == 3
        assert not after[~unopposed].any()
        before, chances, count = after, chances + unopposed.sum(), count + after.sum()
    assert binomtest(count, chances, expit(-3)).pvalue > 1e-5
    assert binomtest(count, chances, 0.5).pvalue < 1e-12


@every_shape
@pytest.mark.parametrize("move", ["sample", "search"])
def test_how_sweeps_are_sliced_changes_nothing(shape, move):
    network, temperature = random_network(shape, "gaussian")
    quantiser, schedule = quantiser_of(network), temperature * np.array([3, 2, 2, 2, 1, 1, 1.5])
    strategy = (
        sampler_for(quantiser, temperature) if move == "sample" else searcher_for(quantiser, 0.01)
    )
    ends = []
    for cuts in ([], [2, 3, 6]):
        block = strategy.block(np.zeros(network.size, np.uint64), np.random.default_rng(0))
        for part in np.split(schedule, cuts):
            getattr(strategy, move)(block, part)
        ends.append(strategy.words(block).tolist())
    assert ends[0] == ends[1]


@every_shape
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_copied_chain_takes_its_state_and_energy_along(shape, shuffled):
    network, temperature = random_network(shape, "hundreds")
    rng = np.random.default_rng(0)
    strategy = sampler_for(quantiser_of(network), temperature, shuffled=shuffled)
    states = rng.random((64, network.size)) < 0.5
    block = strategy.block(words_of(states), rng)
    sources, targets = np.array([63, 63, 1, 31]), np.array([0, 32, 62, 5])
    strategy.copy(block, sources, targets)
    states[targets] = states[sources]
    assert np.array_equal(bits_of(strategy.words(block)), states)
    strategy.sample(block, np.array([temperature]))
    check_energies(network, strategy, block)
