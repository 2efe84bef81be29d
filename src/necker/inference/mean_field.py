"""Naive mean field: the relaxation that Hinton & Sejnowski (1983) reject, for comparison."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from necker.model.arrays import Floats
from necker.model.network import Network, check_network
from necker.model.terms import numbers
from necker.runtime.threads import check_count


def mean_field(
    network: Network, start: ArrayLike = 0.5, sweeps: int = 100, temperature: float = 1.0
) -> Floats:
    """Each unit's value once units have in turn taken the probability of Eq 3 as their state.

    >>> mean_field(Network([[0, 8], [8, 0]], [-4, -4]), [0.5, 0.51]).round(2).tolist()
    [0.98, 0.98]
    """
    if check_network(network).groups or network.factors:
        raise ValueError(f"mean field needs a network of links and biases; got {network!r}")
    if not 0 < temperature < np.inf:
        raise ValueError(f"temperature must be finite and above zero; got {temperature!r}")
    given = numbers(start, "start")
    if given.shape not in ((), (network.size,)) or not ((given >= 0) & (given <= 1)).all():
        raise ValueError(f"start must be one value from 0 to 1, or {network.size} of them")
    values, graph = np.full(network.size, given), network.graph
    for _ in range(check_count(sweeps, "sweeps", least=0)):
        for unit, bias in enumerate(network.biases):
            links = slice(graph.starts[unit], graph.starts[unit + 1])
            gap = bias + network.link_weights[links] @ values[graph.neighbours[links]]
            values[unit] = expit(gap / temperature)
    return values
