"""A network that keeps one direction of each link, as the paper's discussion suggests."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, triu

from necker.model.arrays import Floats
from necker.model.network import Network, check_network
from necker.runtime.jit import lean_kernel
from necker.runtime.threads import check_count


class OneWay:
    """`network` with one direction of each link removed at random.

    This is an approximation: there is no energy any more, and Eq 4 does not hold. It is close when
    units have many inputs of one sign. Thinning halves a unit's expected input, so the weights that
    remain are `doubled`, which the paper does not mention.

    Attributes
    ----------
    weights : a SciPy sparse array, whose entry (i, j) is the weight with which unit i hears unit j

    >>> float(OneWay(Network([[0, 4], [4, 0]]), rng=0).weights.max())
    8.0
    """

    def __init__(self, network: Network, doubled: bool = True, rng: Any = None) -> None:
        if check_network(network).groups or network.factors:
            raise ValueError(f"one-way links need a network of links and biases; got {network!r}")
        self.network, self._rng = network, np.random.default_rng(rng)
        links = triu(network.weights, format="coo")
        turned = self._rng.random(links.nnz) < 0.5
        ends = np.where(turned, links.col, links.row), np.where(turned, links.row, links.col)
        self.weights = csr_array((links.data * (2 if doubled else 1), ends), shape=links.shape)

    def gaps(self, states: ArrayLike) -> Floats:
        """Each unit's estimate of its gap (Eq 2), for one state or for rows of states."""
        return (self.weights @ self.network.to_bits(states).T).T + self.network.biases

    def run(self, chains: int, sweeps: int, temperature: float = 1.0) -> NDArray[np.int8]:
        """States (chains, units) after units decide in turn by Eq 3, from random starts."""
        if not 0 < temperature < np.inf:
            raise ValueError(f"temperature must be finite and above zero; got {temperature!r}")
        shape = self.network.size, check_count(chains, "chains")
        states = self._rng.integers(2, size=shape).astype(float)
        starts, heard = self.weights.indptr.astype(np.int64), self.weights.indices.astype(np.int64)
        for _ in range(check_count(sweeps, "sweeps", least=0)):
            totals = self._rng.logistic(self.network.biases[:, None], temperature, shape)
            _sweep(starts, heard, self.weights.data, totals, states)
        return self.network.from_bits(states.T > 0)


@lean_kernel
def _sweep(
    starts: NDArray[np.int64],
    heard: NDArray[np.int64],
    weights: Floats,
    totals: Floats,
    states: Floats,
) -> None:
    """`totals` [unit, chain] come holding each bias with logistic noise."""
    for unit in range(len(states)):
        for link in range(starts[unit], starts[unit + 1]):
            weight, other = weights[link], heard[link]
            for chain in range(states.shape[1]):
                totals[unit, chain] += weight * states[other, chain]
        for chain in range(states.shape[1]):
            states[unit, chain] = totals[unit, chain] > 0
