"""Draw from a list of all states, where that is sooner made than an elimination is set up."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from necker.inference.beliefs import Draws
from necker.inference.request import Request
from necker.model.errors import impossible
from necker.model.network import Network

_MOST_UNITS = 11
# Up to this ratio of the terms' sizes to the temperature, rounding leaves each chance nine digits.
_MOST_STIFFNESS = 1e6


def is_listable(network: Network, temperature: float) -> bool:
    """Whether the states are few, and their energies can simply be added up."""
    if network.groups or not 0 < network.size <= _MOST_UNITS or temperature == np.inf:
        return False
    terms = abs(np.concatenate([network.linear, network.couplings, network.factors.energies]))
    return abs(network.offset) + terms[terms < np.inf].sum() < _MOST_STIFFNESS * temperature


def draw_listed(network: Network, request: Request, n: int) -> Draws:
    """`n` exact and independent draws."""
    states = _every_state(network.size, network.off)
    energies = network.energy(states)
    if (lowest := energies.min()) == np.inf:
        raise impossible(network.evidence)
    ends = np.exp((lowest - energies) / request.temperature).cumsum()
    picks = (ends / ends[-1]).searchsorted(request.rng.random(n), side="right")
    return Draws(network, "exact", request.temperature, states.take(picks, 0), energies[picks])


@cache
def _every_state(size: int, off: int) -> NDArray[np.int8]:
    return np.where(np.arange(2**size)[:, None] >> np.arange(size) & 1, 1, off).astype(np.int8)
