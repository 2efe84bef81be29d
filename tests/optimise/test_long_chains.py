"""The strategy that runs a few long chains, against gaps and energies worked out plainly."""

import numpy as np
import pytest
from annealing_models import flip_costs, random_spins

from necker.engine.local_fields.sparse import SparseFields
from necker.engine.noise import SEARCH_NOISE
from necker.engine.quantisation import Quantiser
from necker.engine.words import random_words, unpack


def started(network, lanes):
    quantiser, rng = (
        Quantiser(network.graph, network.link_weights, network.biases),
        np.random.default_rng(0),
    )
    strategy = SparseFields(quantiser, quantiser.lay_out(quantiser.gcd))
    return strategy, strategy.block(random_words(rng, network.size), rng, lanes)


def plain_sweeps(network, strategy, block, temperatures):
    """Metropolis moves, one unit at a time, that read the noise table as the kernel does."""
    bits, seed = unpack(strategy.words(block), block.lanes).copy(), int(block.search_seed[0])
    order, step = strategy.layout.order, strategy.layout.step
    for temperature in temperatures:
        for state in bits:
            for base, members in zip(*(part.tolist() for part in strategy.spans), strict=True):
                seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
                offset = (seed >> 32) * (len(SEARCH_NOISE) - 64) >> 32
                for lane in range(members.bit_count()):
                    unit = order[base + lane]
                    cost = network.gaps(state)[unit] * (1 if state[unit] else -1)
                    state[unit] ^= cost <= step * int(
                        SEARCH_NOISE[offset + lane] * temperature / step
                    )
    return bits


def test_sweeps_match_a_plain_loop():
    network, temperatures = random_spins(150, 5, 0, "signs"), np.array([4.0, 2.0, 2.0])
    strategy, block = started(network, 2)
    expected = plain_sweeps(network, strategy, block, temperatures)
    strategy.search(block, temperatures)
    assert (unpack(strategy.words(block), 2) == expected).all()


@pytest.mark.parametrize("size", [1, 63, 64, 65, 700])
def test_kept_gaps_stay_right_through_sweeps_and_copies(size):
    network = random_spins(size, 6, size, "signs")
    strategy, block = started(network, 3)
    strategy.search(block, np.linspace(4, 1, 30))
    strategy.copy(block, np.array([0]), np.array([2]))
    strategy.search(block, np.zeros(200))
    states = unpack(strategy.words(block), 3)
    assert strategy.energies(block) + network.base_energy == pytest.approx(network.energy(states))
    assert np.mean([flip_costs(network, state) < 0 for state in states]) < 0.01
