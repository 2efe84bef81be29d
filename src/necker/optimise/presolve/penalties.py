"""Huge penalties on bits. They vanish from a good state's energy, but not from its spin form.

Over spins a penalty joins the fields of its units, where rounding wipes out the ordinary terms.
"""

import numpy as np

from necker.model.network import Network

# Penalties are left alone up to this many times the strongest reward.
_HUGE = 1e4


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
