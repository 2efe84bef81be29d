"""The threshold rule on one state, with the network's own unrounded weights."""

import numpy as np

from necker.compiling import lean_kernel
from necker.model.graph import Floats, Indices
from necker.model.network import Bits, Network


def descend(network: Network, bits: Bits) -> tuple[float, Floats]:
    """Flip units of `bits`, in place, until no single flip lowers the energy.

    Returns the energy, and what flipping each unit would add to it. For a network without groups
    or tables.
    """
    costs, graph = np.empty(network.size), network.graph
    off = -1.0 if network.vartype == "spin" else 0.0
    terms = graph.starts, graph.neighbours, network.couplings, network.linear
    stale = np.ones(network.size, bool)
    return _descend(*terms, off, bits, costs, stale) + network.offset, costs


@lean_kernel
def _descend(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    bits: Bits,
    costs: Floats,
    stale: Bits,
) -> float:
    span, moved = 1.0 - off, True
    while moved:
        moved = False
        for i in range(len(bits)):
            if not stale[i]:
                continue
            field, size = linear[i], abs(linear[i])
            for k in range(starts[i], starts[i + 1]):
                term = couplings[k] * (off + span * bits[neighbours[k]])
                field += term
                size += abs(term)
            costs[i], stale[i] = field, False
            # A gain within rounding could be undone by the next flip, for ever.
            if (field if bits[i] else -field) > 1e-14 * size:
                bits[i], moved = not bits[i], True
                for k in range(starts[i], starts[i + 1]):
                    stale[neighbours[k]] = True
    energy = 0.0
    for i in range(len(bits)):
        energy += (off + span * bits[i]) * (costs[i] + linear[i]) / 2
        costs[i] *= -span if bits[i] else span
    return energy
