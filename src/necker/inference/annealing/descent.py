"""The threshold rule on one state, with the network's own unrounded weights."""

import numpy as np

from necker.compiling import lean_kernel
from necker.model.graph import Floats, Indices
from necker.model.network import Bits, Network

_PASSES_BETWEEN_SUMS = 20


def descend(network: Network, bits: Bits) -> tuple[float, Floats]:
    """Flip units of `bits`, in place, until no single flip lowers the energy.

    Returns the energy, and what flipping each unit would add to it. For a network without groups
    or tables.
    """
    costs, graph = np.empty(network.size), network.graph
    off = -1.0 if network.vartype == "spin" else 0.0
    terms = graph.starts, graph.neighbours, network.couplings, network.linear
    floors, stale = np.empty(network.size), np.ones(network.size, bool)
    return _descend(*terms, off, bits, costs, floors, stale) + network.offset, costs


@lean_kernel
def _descend(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    bits: Bits,
    costs: Floats,
    floors: Floats,
    stale: Bits,
) -> float:
    span, moved = 1.0 - off, True
    while moved:
        for i in range(len(bits)):
            if stale[i]:
                field, size = linear[i], abs(linear[i])
                for k in range(starts[i], starts[i + 1]):
                    term = couplings[k] * (off + span * bits[neighbours[k]])
                    field += term
                    size += abs(term)
                # A gain within rounding could be undone by the next flip, for ever.
                costs[i], floors[i], stale[i] = field, 1e-14 * size, False
        # Between fresh sums, fields follow the flips, and gather a little rounding.
        moved = False
        for _ in range(_PASSES_BETWEEN_SUMS):
            flips = 0
            for i in range(len(bits)):
                change = span * (1 - 2 * bits[i])
                if change * costs[i] < -span * floors[i]:
                    bits[i], moved = not bits[i], True
                    flips += 1
                    for k in range(starts[i], starts[i + 1]):
                        j = neighbours[k]
                        costs[j] += change * couplings[k]
                        floors[j] += 1e-14 * abs(couplings[k])
                        stale[j] = True
            if not flips:
                break
    energy = 0.0
    for i in range(len(bits)):
        energy += (off + span * bits[i]) * (costs[i] + linear[i]) / 2
        costs[i] *= -span if bits[i] else span
    return energy
