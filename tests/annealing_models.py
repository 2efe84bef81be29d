"""Small networks for the annealing tests, and their exact answers by plain enumeration."""

import itertools

import numpy as np
from scipy import sparse

from necker import Network


def random_spins(size, degree, seed, kind="normal", fields=True, scale=1.0):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(0, size, (2, size * degree // 2))
    draws = {
        "normal": lambda count: rng.normal(size=count),
        "signs": lambda count: rng.choice([-1.0, 1.0], count),
        "cauchy": lambda count: rng.standard_cauchy(count) ** 3,
    }[kind]
    matrix = sparse.coo_array((scale * draws(len(first)), (first, second)), shape=(size, size))
    return Network.from_ising(scale * draws(size) * fields, matrix)


def torus_links(side, dimensions=2):
    units = np.arange(side**dimensions).reshape((side,) * dimensions)
    ends = [np.roll(units, 1, axis).ravel() for axis in range(dimensions)]
    return np.tile(units.ravel(), dimensions), np.concatenate(ends)


def planted(size, first, second, sizes, seed=0):
    """A hidden state that satisfies every link, so that its energy is the lowest there can be."""
    hidden = np.random.default_rng(seed).choice([-1, 1], size)
    couplings = -sizes * hidden[first] * hidden[second]
    matrix = sparse.coo_array((couplings, (first, second)), shape=(size, size))
    return Network.from_ising(None, matrix), -float(np.sum(sizes))


def every_state(size):
    return np.array(list(itertools.product([False, True], repeat=size))).reshape(2**size, size)


def plain_energies(network, bits):
    """The energy from its definition, with a dense matrix."""
    values = network.from_bits(bits).astype(float)
    matrix = np.zeros((network.size, network.size))
    matrix[network.graph.owners(), network.graph.neighbours] = network.couplings
    return network.offset + values @ network.linear + ((values @ matrix) * values).sum(-1) / 2


def flip_costs(network, state):
    bits = network.to_bits(state)
    return network.energy(bits ^ np.eye(network.size, dtype=bool)) - network.energy(bits)
