"""Draw by enumerating all states, where that is quicker than setting up an elimination."""

import numpy as np

from necker.inference.beliefs import Draws
from necker.inference.request import Request
from necker.model.errors import impossible
from necker.model.network import Network
from necker.model.states import all_states

_MOST_UNITS = 11
# Up to this ratio of the terms' sizes to the temperature, rounding leaves each chance nine digits.
_MOST_STIFFNESS = 1e6


def is_enumerable(network: Network, temperature: float) -> bool:
    """Whether the states are few, and their energies can simply be added up."""
    if network.groups or not 0 < network.size <= _MOST_UNITS or temperature == np.inf:
        return False
    terms = abs(np.concatenate([network.linear, network.couplings, network.factors.energies]))
    return abs(network.offset) + terms[terms < np.inf].sum() < _MOST_STIFFNESS * temperature


def draw_enumerated(network: Network, request: Request, n: int) -> Draws:
    """`n` exact and independent draws."""
    states = network.from_bits(all_states(network.size) > 0)
    energies = network.energy(states)
    if (lowest := energies.min()) == np.inf:
        raise impossible(network.evidence)
    ends = np.exp((lowest - energies) / request.temperature).cumsum()
    picks = (ends / ends[-1]).searchsorted(request.rng.random(n), side="right")
    return Draws(network, "exact", request.temperature, states.take(picks, 0), energies[picks])
