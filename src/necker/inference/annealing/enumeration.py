"""Weigh every state of a network so small that this is sooner done than any set-up."""

import numpy as np

from necker.compiling import lean_kernel
from necker.model.conditioning import impossible
from necker.model.graph import Floats, Indices
from necker.model.network import Bits, Network

MOST_UNITS = 14


def lowest_states(network: Network, count: int) -> Bits:
    """The `count` best of the allowed states, the best first."""
    if network.groups or network.factors:
        bits = (np.arange(2**network.size)[:, None] >> np.arange(network.size)) & 1 == 1
        energies = network.energy(bits)
        if not (allowed := np.count_nonzero(energies < np.inf)):
            raise impossible(network.evidence)
        return bits[np.argsort(energies, kind="stable")[: min(count, int(allowed))]]
    energies, graph = np.zeros(2**network.size), network.graph
    off = -1.0 if network.vartype == "spin" else 0.0
    _weigh(graph.starts, graph.neighbours, network.couplings, network.linear, off, energies)
    best = np.argsort(energies, kind="stable")[:count] if count > 1 else [energies.argmin()]
    return (np.array(best)[:, None] >> np.arange(network.size)) & 1 == 1


@lean_kernel
def _weigh(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    energies: Floats,
) -> None:
    """Each unit in turn doubles the table of the states of the units before it."""
    for i in range(len(linear)):
        for state in range(1 << i):
            field = linear[i]
            for k in range(starts[i], starts[i + 1]):
                if neighbours[k] > i:
                    break
                field += couplings[k] * (off + (1 - off) * ((state >> neighbours[k]) & 1))
            energies[state + (1 << i)] = energies[state] + field
            energies[state] += off * field
