"""Jobs that fill a card, which would take the simulator days."""

import os

import numpy as np
import pytest
from annealing_models import every_state, plain_energies, random_spins
from scipy.special import softmax
from scipy.stats import chisquare

from necker import Chains, anneal, infer, sample
from necker.engine import choice, gpu
from necker.engine.words import random_words, unpack

pytest.importorskip("numba_cuda")
pytestmark = pytest.mark.skipif(os.environ.get("NUMBA_ENABLE_CUDASIM") == "1", reason="no GPU")


@pytest.fixture(autouse=True, params=[False, True], ids=["sparse", "dense"])
def strategy(request, monkeypatch):
    monkeypatch.setattr(gpu, "_suits_matrix", lambda *_: request.param)
    monkeypatch.setattr(gpu, "_LEAST_SWEEP_NANOSECONDS", 0)


def p_value(network, states, temperature):
    exact = softmax(-plain_energies(network, every_state(network.size)) / temperature)
    places = 2 ** np.arange(network.size)
    counts = np.bincount((states > 0) @ places, minlength=len(exact))
    return chisquare(counts[(every_state(network.size) > 0) @ places], exact * len(states)).pvalue


@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_millions_of_chains_tell_two_percent_of_a_temperature(rule):
    network = random_spins(6, 5, 0, "normal")
    states = Chains(network, 5_000_000, rng=0, rule=rule, device="cuda").advance(60, 3.0).states
    assert p_value(network, states, 3.0) > 1e-4
    assert p_value(network, states, 3.06) < 1e-12  # control


@pytest.mark.parametrize("kind", ["signs", "normal"])
def test_a_full_card_keeps_its_energies_and_repeats(kind):
    network = random_spins(3000, 12, 0, kind)
    strategy = choice.strategy_for(network, 1.0, device="cuda")

    def run(*cuts):
        rng = np.random.default_rng(0)
        block = strategy.block(random_words(rng, 3000, 4000), rng, 4000)
        for cut in cuts:
            strategy.sample(block, np.full(cut, 2.0))
        strategy.copy(block, np.arange(500), 3999 - np.arange(500))
        return unpack(strategy.words(block), 4000), strategy.energies(block)

    (states, energies), again = run(30), run(1, 9, 20)
    assert (states == again[0]).all() and (energies == again[1]).all()
    assert (states[:500] == states[:-501:-1]).all()
    rounding = strategy.layout.errors.sum() * strategy.layout.step + 1e-2
    assert energies + network.base_energy == pytest.approx(network.energy(states), abs=rounding)


def test_many_units_settle_at_the_energy_that_the_cpu_finds():
    network = random_spins(3000, 12, 0, "normal")
    cpu, cuda, warmer = (
        Chains(network, 512, rng=0, device=device).advance(100, temperature).energies
        for device, temperature in (("cpu", 5.0), ("cuda", 5.0), ("cuda", 5.1))
    )
    tolerance = 4 * cpu.std() * np.sqrt(2 / 512)
    assert abs(cuda.mean() - cpu.mean()) < tolerance
    assert abs(warmer.mean() - cpu.mean()) > tolerance  # control


def test_whole_calls_agree_with_exact_answers():
    network = random_spins(6, 5, 0, "normal")
    exact, beliefs = (
        infer(network, 2.0),
        infer(network, 2.0, method="sampling", rng=0, device="cuda"),
    )
    assert (abs(beliefs.marginals - exact.marginals) <= 6 * beliefs.errors).all()
    assert abs(beliefs.log_z - exact.log_z) < 6 * beliefs.log_z_error
    states = sample(network, 20_000, 3.0, method="sampling", rng=0, device="cuda").states
    assert p_value(network, states, 3.0) > 1e-5
    assert p_value(network, states, 4.0) < 1e-12  # control


def test_anneal_does_as_well_as_the_cpu_and_repeats():
    network = random_spins(400, 12, 0, "signs")
    first, second = (anneal(network, sweeps=3000, rng=0, device="cuda") for _ in range(2))
    assert first.energy <= anneal(network, sweeps=3000, rng=0).energy
    assert (first.state == second.state).all()
