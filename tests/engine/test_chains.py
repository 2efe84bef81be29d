"""One contract for `Chains`, whatever the strategy, rule and order."""

import itertools
import signal
import threading

import numpy as np
import pytest
from engine_twins import random_network
from scipy.special import expit, softmax
from scipy.stats import binomtest, chisquare

from necker import Chains, Network
from necker.engine.local_fields.dense import DenseFields
from necker.engine.multispin.strategy import MultiSpin
from necker.engine.scalar import Scalar

OPTIONS = [
    pytest.param({"rule": rule, "order": order}, id=f"{rule}-{order}")
    for rule in ("gibbs", "metropolis")
    for order in ("fastest", "listed", "random")
]
every_option = pytest.mark.parametrize("options", OPTIONS)
every_shape = pytest.mark.parametrize("shape", ["sparse", "dense"])
every_count = pytest.mark.parametrize("chains", [1, 3, 63, 65, 130])
PAIR = Network([[0, 4], [4, 0]], [-2, -2])


@every_option
@every_count
def test_no_units(options, chains):
    run = Chains(Network({}), chains, **options).advance(3).advance(2, 0)
    assert run.states.shape == (chains, 0)
    assert run.energies.tolist() == [0] * chains


@every_option
@every_count
def test_one_unit(options, chains):
    run = Chains(Network.from_ising({"a": 2}, {}, 7), chains, rng=0, **options).advance(1, 0)
    assert (run.states.tolist(), run.energies.tolist()) == ([[-1]] * chains, [5] * chains)


@every_option
@every_shape
@every_count
def test_clamps_hold_and_starts_are_kept(options, shape, chains):
    network, rng = random_network(shape, "gaussian")[0], np.random.default_rng(0)
    states = rng.integers(0, 2, (chains, network.size))
    everything = Chains(network, chains, dict(enumerate(states.T)), **options)
    assert np.array_equal(everything.advance(2, np.inf).states, states)

    given = {0: 1, 64: states[:, 64], network.size - 1: 0}
    run = Chains(network, chains, given, 0, start=states, **options)
    states[:, 0], states[:, -1] = 1, 0
    assert np.array_equal(run.advance(0).states, states)
    for temperature in (np.inf, 1, 0):
        run.advance(3, temperature)
        assert np.array_equal(run.states[:, list(given)], states[:, list(given)])
    assert not np.array_equal(run.states, states)
    assert np.array_equal(run.energies, network.energy(run.states))


@every_option
@every_shape
@pytest.mark.parametrize("weights", ["signs", "tenths", "gaussian", "tiny", "huge"])
@pytest.mark.parametrize("chains", [2, 70])
def test_at_zero_temperature_energy_falls_to_a_local_minimum(options, shape, weights, chains):
    network, scale = random_network(shape, weights)
    run = Chains(network, chains, rng=0, **options)
    energies = [run.energies] + [run.advance(1, 0).energies for _ in range(5)]
    assert np.diff(energies, axis=0).max() <= 1e-9 * scale
    settled = run.advance(150, 0).states
    assert (network.gaps(settled) * (2 * settled - 1)).min() >= -1e-9 * scale
    assert np.array_equal(run.advance(1, 0).states, settled)


@every_option
@pytest.mark.parametrize("chains", [1, 64])
def test_a_tie_between_decimal_weights_is_a_tie(options, chains):
    network = Network({("x", "a"): 0.1, ("x", "b"): 0.2}, {"x": -0.3})
    for x in (0, 1):
        run = Chains(network, chains, {"a": 1, "b": 1}, start=[x, 1, 1], **options)
        assert (run.advance(9, 0).states[:, 0] == x).all()


@every_option
@every_shape
def test_at_infinite_temperature_weights_count_for_nothing(options, shape):
    network = random_network(shape, "huge")[0]
    run = Chains(network, 100, rng=0, start=np.ones(network.size), **options)
    on = run.advance(21, np.inf).states
    assert binomtest(on.sum(), on.size).pvalue > 1e-5


@every_option
@every_shape
def test_a_seed_fixes_the_result_for_any_threads_and_slices(options, shape):
    network, temperature = random_network(shape, "gaussian")
    schedule = temperature * np.geomspace(0.5, 2, 300 if shape == "sparse" else 20)

    def states(rng, threads, parts):
        run = Chains(network, 200, rng=rng, threads=threads, **options)
        for part in np.split(schedule, parts):
            run.advance(len(part), part)
        return run.states

    first = states(1, 1, 1)
    assert len(np.unique(first, axis=0)) == 200
    assert np.array_equal(first, states(1, 2, 1))
    assert np.array_equal(first, states(np.random.default_rng(1), 7, 2))
    assert not np.array_equal(first, states(2, 1, 1))


def fit(states, exact):
    counts = np.bincount(states @ 2 ** np.arange(4)[::-1], minlength=16)
    return chisquare(counts, exact * len(states)).pvalue


@every_option
@pytest.mark.parametrize(("shape", "chains"), [("sparse", 9000), ("dense", 9000), ("sparse", 3)])
def test_free_units_follow_the_conditional_distribution(options, shape, chains):
    rest, rng = random_network(shape, "gaussian")[0], np.random.default_rng(0)
    matrix = rest.weights.toarray() / 8
    matrix[:4, :4] = [[0, 1.3, -0.7, 0], [1.3, 0, 0.9, -1], [-0.7, 0.9, 0, 0.4], [0, -1, 0.4, 0]]
    network = Network(matrix, rest.biases / 4)
    clamped = rng.integers(0, 2, network.size - 4)
    energies = network.energy([[*s, *clamped] for s in itertools.product([0, 1], repeat=4)])
    run = Chains(network, chains, dict(enumerate(clamped, 4)), rng, **options)
    states = np.vstack([run.advance(25, 1.5).states[:, :4] for _ in range(max(1, 3000 // chains))])
    expected = DenseFields if shape == "dense" else MultiSpin
    assert type(run._strategy) is (
        Scalar if options["order"] == "random" or chains < 4 else expected
    )
    assert fit(states, softmax(-energies / 1.5)) > 1e-5
    assert fit(states, softmax(-energies / 2.5)) < 1e-9


def test_in_random_order_each_chain_picks_its_own_units():
    # Whichever unit is picked first gives way to the other.
    states = Chains(PAIR, 64, rng=0, start=[0, 1], order="random").advance(1, 0).states
    assert np.array_equal(states[:, 0], states[:, 1])
    assert binomtest(states[:, 0].sum(), 64).pvalue > 1e-5


@pytest.mark.parametrize("chains", [1, 64])
def test_random_order_may_pick_a_unit_twice_and_miss_another(chains):
    network = Network({}, np.ones(5000))
    run = Chains(network, chains, rng=0, start=np.zeros(5000), order="random").advance(1, 0)
    # The count of units picked varies less than a binomial does.
    assert binomtest(run.states.sum(), 5000 * chains, 1 - np.exp(-1)).pvalue > 1e-5


def test_cooling_by_hand_keeps_the_chains():
    network = random_network("dense", "gaussian")[0]
    run = Chains(network, 70, rng=0).advance(5, 100.0)
    before = run.states
    assert np.array_equal(run.advance(0, 1e-6).states, before)
    assert np.array_equal(run.states, before)


def test_states_are_the_callers_to_change():
    run = Chains(PAIR, 3, start=[1, 1])
    run.states[:] = 0
    assert run.states.all()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_run_and_leaves_the_chains_usable(threads, monkeypatch):
    honest, calls = MultiSpin.sample, itertools.count()

    def sample(*args, **options):
        if next(calls) == 1:
            signal.raise_signal(signal.SIGINT)
        honest(*args, **options)

    monkeypatch.setattr(MultiSpin, "sample", sample)
    run, before = Chains(PAIR, 256, rng=0, threads=threads), threading.active_count()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run.advance(10**12)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert threading.active_count() == before
    assert not run.advance(1, 0).energies.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chains": 0}, "chains must be a whole number of at least 1; got 0"),
        ({"chains": 2.5}, "chains must be a whole number"),
        ({"chains": 10**9}, "more than the limit"),
        ({"threads": 0}, "threads must be a whole number"),
        ({"rule": "heat bath"}, "rule must be"),
        ({"order": "backwards"}, "order must be"),
        ({"start": [0, 10]}, "sets unit 1 to 10"),
        ({"start": [[0, 1]] * 3}, "one state or 64"),
        ({"given": {2: 1}}, "no unit 2"),
        ({"given": {0: -1}}, "its values are 0 and 1"),
        ({"given": {0: [0, 1]}}, "one for each of the 64 chains"),
        ({"given": {0: [0, 2]}, "chains": 2}, "its values are 0 and 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Chains(PAIR, **options)


@pytest.mark.parametrize(
    ("sweeps", "temperature", "message"),
    [
        (-1, 1, "sweeps must be"),
        (1, -1, "zero or above"),
        (2, [1, np.nan], "zero or above"),
        (3, [1, 2], "one for each of the 3 sweeps"),
    ],
)
def test_bad_schedules_are_named(sweeps, temperature, message):
    with pytest.raises(ValueError, match=message):
        Chains(PAIR).advance(sweeps, temperature)


def test_the_temperatures_of_a_schedule_are_taken_in_turn():
    unit = Network({}, [1.0])
    on = Chains(unit, 4000, rng=0).advance(3, [0, 100, 0.5]).states
    assert binomtest(on.sum(), 4000, expit(2)).pvalue > 1e-5
    assert Chains(unit, 4000, rng=0).advance(3, [0.5, 100, 0]).states.all()
