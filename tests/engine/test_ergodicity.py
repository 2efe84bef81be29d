"""Metropolis sweeps reach the Boltzmann distribution where flips that cost nothing abound.

Each chain gives one draw, so draws are independent. A true claim fails once in a million seeds.
"""

import itertools

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from necker import Chains, Network
from necker.engine.factor_graph.strategy import BlockGibbs
from necker.engine.local_fields.dense import DenseFields
from necker.engine.multispin.strategy import MultiSpin
from necker.engine.scalar import Scalar

COUNT = 4000


def ring(size, coupling=-1.0):
    return {(i, (i + 1) % size): coupling for i in range(size)}


# Couplings, the number of spins, and the temperature.
MODELS = {
    "ring of 3": (ring(3), 3, 1 / 0.3),
    "ring of 4": (ring(4), 4, 1 / 0.3),
    "frustrated ring of 5": (ring(5, 1.0), 5, 1 / 0.3),
    "nearly tied ring": (ring(4) | {(0, 1): -1.0001}, 4, 1 / 0.3),
    "free spins": ({}, 3, 1.0),
    "hot": ({(0, 1): 0.7, (1, 2): -0.3}, 3, 1e6),
    "infinitely hot": ({(0, 1): 0.7, (1, 2): -0.3}, 3, np.inf),
}


def fit(states, name, colder=1):
    couplings, size, temperature = MODELS[name]
    spins = np.array(list(itertools.product([-1, 1], repeat=size)))
    energies = np.zeros(len(spins))
    for (i, j), coupling in couplings.items():
        energies += coupling * spins[:, i] * spins[:, j]
    counts = np.bincount((states[:, :size] > 0) @ 2 ** np.arange(size)[::-1], minlength=2**size)
    return chisquare(counts, softmax(-colder * energies / temperature) * len(states)).pvalue


def network_of(name, padding=0):
    """The model, beside `padding` spins that are all linked to each other."""
    couplings, size, _ = MODELS[name]
    others = dict.fromkeys(itertools.combinations(range(size, size + padding), 2), -1.0)
    return Network.from_ising([0.0] * (size + padding), couplings | others)


def plain_metropolis(network, temperatures, count):
    """The textbook's sweeps in a fixed order, from all spins up."""
    rng, states = np.random.default_rng(0), np.ones((count, network.size), np.int8)
    for temperature, unit in itertools.product(temperatures, range(network.size)):
        flipped = states.copy()
        flipped[:, unit] *= -1
        costs = network.energy(flipped) - network.energy(states)
        taken = rng.random(count) < np.exp(-costs / temperature)
        states[taken] = flipped[taken]
    return states


@pytest.mark.parametrize("name", MODELS)
def test_the_control_sweeps_miss_the_distribution(name):
    states = plain_metropolis(network_of(name), [MODELS[name][2]] * 41, COUNT)
    assert fit(states, name) < 1e-12


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("order", "padding", "strategy"),
    [
        ("fastest", 0, MultiSpin),
        ("listed", 0, MultiSpin),
        ("random", 0, Scalar),
        ("listed", 130, DenseFields),
    ],
)
def test_a_constant_temperature_gives_the_joint_distribution(name, order, padding, strategy):
    network = network_of(name, padding)
    options = {"start": np.ones(network.size), "rule": "metropolis", "order": order}
    run = Chains(network, COUNT, rng=0, **options).advance(41, MODELS[name][2])
    assert type(run._strategy) is strategy
    assert fit(run.states, name) > 1e-6


@pytest.mark.parametrize("order", ["fastest", "listed", "random"])
def test_lone_units_beside_a_table(order):
    name, tables = "ring of 4", dict.fromkeys(ring(4), np.exp([[1, -1], [-1, 1]]))
    network = Network.from_factors(tables | {(4, 5, 6): np.arange(1, 9).reshape(2, 2, 2)})
    run = Chains(network, COUNT, rng=0, start=[1] * 7, rule="metropolis", order=order)
    states = run.advance(41, 1 / 0.3).states
    assert type(run._strategy) is BlockGibbs
    assert fit(states, name) > 1e-6
    assert fit(states, name, colder=1.5) < 1e-12


def test_a_few_chains_that_advance_one_sweep_at_a_time():
    run = Chains(network_of("ring of 4"), 4, rng=0, rule="metropolis", order="listed")
    states = np.vstack([run.advance(1, 1 / 0.3).states for _ in range(4000)][24::25])
    assert fit(states, "ring of 4") > 1e-6
    assert fit(states, "ring of 4", colder=2) < 1e-12


@pytest.mark.parametrize(
    "betas",
    [np.linspace(0.299, 0.3, 300), np.append(np.geomspace(0.01, 0.3, 50), [0.3] * 41)],
    ids=["nearly constant", "cooled and then held"],
)
def test_other_schedules_that_end_in_equilibrium(betas):
    network = network_of("ring of 4")
    run = Chains(network, COUNT, rng=0, rule="metropolis", order="listed")
    assert fit(run.advance(len(betas), 1 / betas).states, "ring of 4") > 1e-6
    assert fit(plain_metropolis(network, 1 / betas, COUNT), "ring of 4") < 1e-12


@pytest.mark.parametrize(("ratio", "first_logistic"), [(1, 4), (0.99, 32)])
def test_the_other_sweeps_flip_every_free_unit(ratio, first_logistic):
    run = Chains(network_of("free spins"), COUNT, rng=0, start=[1] * 3, rule="metropolis")
    for sweep in range(1, first_logistic):
        assert (run.advance(1, ratio**sweep).states == (-1) ** sweep).all()
    assert fit(run.advance(1, ratio**first_logistic).states, "free spins") > 1e-6
