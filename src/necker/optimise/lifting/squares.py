"""Squared linear forms, and what is left of a network's terms without them."""

from typing import Any, NamedTuple

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.graph import Graph
from necker.model.network import Network
from necker.model.variables import starts_of

# A difference under this share of its terms is rounding.
ROUNDING = 1e-13


class Squares(NamedTuple):
    """Terms P (a'x)^2 over bits. Each takes its `lengths` of `members` and whole `coefficients`."""

    lengths: Integers
    members: Integers
    coefficients: Floats
    penalties: Floats

    @property
    def homes(self) -> Integers:
        """The square to which each member belongs."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def matrix(self, size: int) -> Any:
        """The vectors a, as the rows of a SciPy sparse array."""
        from scipy.sparse import csr_array

        parts = self.coefficients, self.members, starts_of(self.lengths)
        return csr_array(parts, (len(self.lengths), size), copy=True)

    def only(self, kept: Any) -> "Squares":
        """Those for which `kept` is true."""
        entries = np.repeat(kept, self.lengths)
        listed = self.members[entries], self.coefficients[entries]
        return Squares(self.lengths[kept], *listed, self.penalties[kept])


def joined(parts: list[Squares]) -> Squares:
    """All the squares of a list, which may be empty."""
    none = Squares(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    return Squares(*map(np.concatenate, zip(none, *parts, strict=True)))


def over_bits(network: Network) -> Network:
    """The same energy, for units of 0 or 1."""
    terms = -network.link_weights, -network.biases
    return Network.on_graph(network.graph, *terms, "binary", network.base_energy)


def without(qubo: Network, squares: Squares) -> Network:
    """The energy of `qubo` less the squares. Links that cancel, but for rounding, are dropped."""
    if not len(squares.lengths):
        return qubo
    from scipy.sparse import csr_array, diags_array

    size, rows = qubo.size, squares.matrix(qubo.size)
    gram = csr_array(rows.T @ (diags_array(2 * squares.penalties) @ rows))
    diagonal = gram.diagonal()
    left = csr_array(-qubo.weights - gram)
    left.sort_indices()
    owners = np.repeat(np.arange(size), np.diff(left.indptr))
    # By Cauchy-Schwarz, this bounds the sum of the terms that went into a link.
    sizes = np.sqrt(diagonal)
    kept = abs(left.data) > ROUNDING * (sizes[owners] * sizes[left.indices])
    kept &= owners != left.indices
    starts = starts_of(np.bincount(owners[kept], minlength=size))
    graph = Graph(starts.astype(np.uint32), left.indices[kept].astype(np.uint32))
    linear = qubo.linear - diagonal / 2
    return Network.on_graph(graph, left.data[kept], linear, "binary", qubo.offset)
