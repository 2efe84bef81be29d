"""Small networks that several experiments use, and their answers by enumeration."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from necker import Network
from necker.model.arrays import Floats
from necker.model.states import all_states

PAIR_WEIGHT = 4


def pair() -> Network:
    """Two units that like to agree: the energies of 00, 01, 10 and 11 are 0, 2, 2 and 0."""
    return Network([[0, PAIR_WEIGHT], [PAIR_WEIGHT, 0]], [-PAIR_WEIGHT / 2] * 2)


def random_network(size: int, rng: np.random.Generator, spread: float = 1.0) -> Network:
    """Every pair of units linked, with normal weights and biases."""
    half = np.tril(rng.normal(0, spread, (size, size)), -1)
    return Network(half + half.T, rng.normal(0, spread, size))


def states_of(size: int) -> NDArray[np.int8]:
    """Every state, counting up in binary with the last unit fastest."""
    return all_states(size)[:, ::-1].copy()


def boltzmann(network: Network, temperature: float = 1.0) -> Floats:
    """The probability of each of `states_of`, by Eq 4."""
    return softmax(-network.energy(states_of(network.size)) / temperature)


def tally(states: NDArray) -> NDArray[np.intp]:
    """How often each of `states_of` occurs among the rows of `states`."""
    size = states.shape[1]
    return np.bincount(states @ 2 ** np.arange(size)[::-1], minlength=2**size)
