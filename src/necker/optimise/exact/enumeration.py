"""Weigh every state of a network so small that this is sooner done than any set-up."""

import numpy as np

from necker.model.arrays import Bits, Floats, Indices
from necker.model.errors import impossible
from necker.model.network import Network
from necker.model.states import all_states, as_states
from necker.optimise.constrained.structure import Structure
from necker.runtime.jit import lean_inlined, lean_kernel

MOST_UNITS = 20
# Groups, tables and declared constraints are checked state by state, which is far slower.
_MOST_RULED_UNITS = 14
# The states of this many units make a table that stays in the nearest cache.
_TABLE_UNITS = 9
_SECONDS_PER_STATE = 1e-6


def fits(network: Network, declared: bool = False) -> bool:
    """Whether a network is small enough."""
    if declared or not network.is_pairwise:
        return network.size <= min(MOST_UNITS, _MOST_RULED_UNITS)
    return network.size <= MOST_UNITS


def is_in_time(network: Network, count: int, seconds: float) -> bool:
    """Whether so many states can be listed in these seconds, or in too few to notice."""
    return _SECONDS_PER_STATE * min(count, 2 ** min(network.size, 62)) < max(seconds, 0.02)


def lowest_states(network: Network, count: int, declared: Structure | None = None) -> Bits:
    """The `count` best of the allowed states, the best first."""
    size = network.size
    if declared is not None or not network.is_pairwise:
        return _lowest_allowed(network, count, Structure() if declared is None else declared)
    tabled = size if count > 1 else min(size, _TABLE_UNITS)
    room = np.empty((2 * (size - tabled + 1), 1 << tabled))
    best = _weigh(*network.arrays, float(network.off), tabled, room)
    if count == 1:
        return as_states(np.array([best]), size).view(bool)
    picks = np.argpartition(room[0], min(count, room.shape[1]) - 1)[:count]
    return as_states(picks[np.lexsort((picks, room[0, picks]))], size).view(bool)


def _lowest_allowed(network: Network, count: int, declared: Structure) -> Bits:
    bits = all_states(network.size).view(bool)
    bits = bits[~bits[:, list(declared.barred)].any(axis=1)]
    for rule in declared.rules:
        bits = bits[rule.allows(bits[:, rule.units].sum(axis=1))]
    energies = network.energy(bits)
    if not (allowed := int(np.count_nonzero(energies < np.inf))):
        raise impossible(network.evidence)
    return bits[np.argsort(energies, kind="stable")[: min(count, allowed)]]


@lean_inlined
def _double(table: Floats, half: int, field: float, off: float) -> None:
    """Extend a table over the states of one more unit, which adds `field` times its value."""
    for state in range(np.uint64(half)):
        table[state + np.uint64(half)] = table[state] + field
        table[state] += off * field


@lean_kernel
def _weigh(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    linear: Floats,
    off: float,
    tabled: int,
    room: Floats,
) -> int:
    """The number of the best state. Nothing is ever subtracted, so a huge term hides no other.

    Row d of `room` holds the energies over the first `tabled` units once the d after them are set.
    Its later rows hold the input from those first units to each of the others.
    """
    rest, states = len(linear) - tabled, np.uint64(room.shape[1])
    room[0, 0] = 0
    for i in range(len(linear)):
        fields, k = room[rest + 1 + max(i - tabled + 1, 0)], np.int64(starts[i])
        fields[0] = linear[i]
        for j in range(min(i, tabled)):
            linked = k < starts[i + 1] and neighbours[k] == j
            _double(fields, 1 << j, couplings[k] if linked else 0.0, off)
            k += linked
        for state in range(np.uint64(1 << i if i < tabled else 0)):
            room[0, state + np.uint64(1 << i)] = room[0, state] + fields[state]
            room[0, state] += off * fields[state]
    best, lowest, changed = 0, np.inf, 0
    # The last unit changes fastest, so that most steps make only one row anew.
    for turn in range(1 << rest):
        for depth in range(changed, rest):
            i, field = tabled + depth, 0.0
            for link in range(starts[i], starts[i + 1]):
                if tabled <= neighbours[link] < i:
                    on = (turn >> (len(linear) - 1 - neighbours[link])) & 1
                    field += couplings[link] * (1.0 if on else off)
            value = 1.0 if (turn >> (rest - 1 - depth)) & 1 else off
            before, after, fields = room[depth], room[depth + 1], room[rest + 2 + depth]
            for state in range(states):
                after[state] = before[state] + value * (fields[state] + field)
        energies, lower = room[rest], 0
        for state in range(states):
            lower += energies[state] < lowest
        if lower:
            for place in range(len(energies)):
                if energies[place] < lowest:
                    best, lowest = place, energies[place]
            for depth in range(rest):
                best |= ((turn >> (rest - 1 - depth)) & 1) << (tabled + depth)
        changed = rest - 1
        while changed > 0 and (turn >> (rest - 1 - changed)) & 1:
            changed -= 1
        changed = max(changed, 0)
    return best
