"""Huge penalties on bits. They vanish from a good state's energy, but not from its spin form.

Over spins a penalty joins the fields of its units, where rounding wipes out the ordinary terms.
"""

import numpy as np

from necker.model.network import Network

# Penalties are left alone up to this many times the strongest reward.
_HUGE = 1e4
# A term this many times a state's energy leaves its spin form about seven digits.
_BLURRING = 1e9


def cap_penalties(network: Network) -> Network:
    """A network with the same local minima at the same energies, and no needlessly huge penalty.

    A unit that pays more than all its rewards together is better off, however much more it pays.
    """
    if network.vartype == "spin":
        return network
    graph, couplings, linear = network.graph, network.couplings, network.linear
    reward = -min(couplings.min(initial=0), linear.min(initial=0))
    if not 0 < _HUGE * reward < max(couplings.max(initial=0), linear.max(initial=0)):
        return network
    cap = -2 * (graph.totals(np.minimum(couplings, 0)) + np.minimum(linear, 0)).min()
    capped = np.minimum(couplings, cap), np.minimum(linear, cap)
    return Network.on_graph(graph, *capped, "binary", network.offset)


def is_blurred(network: Network, energy: float) -> bool:
    """Whether the spin form is too coarse to prove that no state has a lower energy than this."""
    if network.vartype == "spin":
        return False
    terms = network.linear, network.couplings
    blur = max(max(part.max(initial=0), -part.min(initial=0)) for part in terms) / _BLURRING
    if blur <= abs(energy - network.offset):
        return False
    least = min(abs(part).min(initial=np.inf, where=part != 0) for part in terms)
    return bool(blur > least)
