"""Remove, exactly, the units whose best value is a simple function of their neighbours'.

A spin with inputs x costs -|sum of x| at its best. That is a sum of links between its neighbours
if it has at most three inputs, its field counting as one, or if one input outweighs the rest.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from necker.engine.row_sums import row_sums
from necker.model.arrays import Bits, Floats, Indices
from necker.model.network import Network
from necker.model.terms import Terms
from necker.model.variables import starts_of
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_kernel

# A round costs as much as some fifty sweeps, so it must remove at least this share of the units.
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class _Round:
    """Where the next network's units stand in this one, and the terms of the removed units."""

    size: int
    survivors: NDArray
    removed: NDArray[np.int64]
    starts: NDArray[np.int64]
    neighbours: Indices
    couplings: Floats
    fields: Floats

    @classmethod
    def of(cls, network: Network, kept: Bits, survivors: NDArray) -> Self:
        graph, removed = network.graph, np.flatnonzero(~kept)
        links = np.repeat(~kept, graph.degrees)
        terms = graph.neighbours[links], network.couplings[links], network.linear[removed]
        return cls(network.size, survivors, removed, starts_of(graph.degrees[removed]), *terms)

    def restore(self, bits: Bits) -> Bits:
        whole = np.zeros(self.size, bool)
        whole[self.survivors] = bits
        _restore(self.starts, self.neighbours, self.couplings, self.fields, self.removed, whole)
        return whole


@dataclass(frozen=True, eq=False)
class Reduction:
    """A smaller network, `core`, each of whose states stands for a whole one of equal energy."""

    core: Network
    rounds: tuple[_Round, ...] = ()

    def project(self, bits: Bits) -> Bits:
        """The core's part of whole states."""
        for step in self.rounds:
            bits = bits[..., step.survivors]
        return bits

    def restore(self, bits: Bits) -> Bits:
        """The best whole state with this core."""
        for step in reversed(self.rounds):
            bits = step.restore(bits)
        return bits


def spin_network(fields: Floats, links: tuple[NDArray, ...], count: int, offset: float) -> Network:
    """The spins with these fields and the first `count` of these (ends, ends, couplings)."""
    first, second, couplings = (part[:count] for part in links)
    terms = Terms(fields, first, second, couplings, range(len(fields)))
    return Network.from_terms(terms, "spin", offset)


def room_for_links(count: int) -> tuple[Indices, Indices, Floats]:
    """Arrays in which a kernel can list `count` links."""
    return np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count)


def as_spins(network: Network) -> Network:
    """The same energies over units of -1 and +1."""
    if network.vartype == "spin":
        return network
    pulls = network.graph.totals(network.couplings)
    offset = network.offset + network.linear.sum() / 2 + pulls.sum() / 8
    return Network.on_graph(
        network.graph, network.couplings / 4, network.linear / 2 + pulls / 4, "spin", offset
    )


def reduce(network: Network, budget: Budget) -> Reduction:
    """Reduce a network of spins, a set of unlinked units at a time, for as long as that pays.

    The core of a large network also comes in an order that suits the cache.
    """
    rounds: list[_Round] = []
    while network.size and budget.running():
        order = None if rounds else network.graph.nearby_order
        least = 0 if order is not None else _LEAST_SHARE * network.size
        if len(candidates := _candidates(network)) < least:
            break
        kept, leaders = np.ones(network.size, bool), np.empty(network.size, np.int64)
        if _choose(*network.arrays, candidates, kept, leaders) < least:
            break
        survivors = np.flatnonzero(kept).astype(np.uint32) if order is None else order[kept[order]]
        places = np.zeros(network.size, np.uint32)
        places[survivors] = np.arange(len(survivors), dtype=np.uint32)
        fields, links = network.linear[survivors], room_for_links(network.graph.links + 1)
        count, constant = _remove(*network.arrays, kept, leaders, places, fields, links)
        rounds.append(_Round.of(network, kept, survivors))
        offset = network.offset + constant
        del network, leaders, places, candidates  # the next network needs their memory
        network = spin_network(fields, links, count, offset)
        del links
    return Reduction(network, tuple(rounds))


def _candidates(network: Network) -> NDArray[np.int64]:
    """The units that `_choose` may be able to remove."""
    sums, fields = row_sums(network.graph, network.couplings), abs(network.linear)
    led = 2.000001 * np.maximum(sums.largest, fields) >= sums.spread + fields
    return (led | (network.graph.degrees <= 3)).nonzero()[0]


# In `leaders`, an entry is the link that outweighs the rest, or one of these.
_FIELD_LEADS, _NONE_LEADS = -1, -2


@lean_kernel
def _choose(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    candidates: NDArray[np.int64],
    kept: Bits,
    leaders: NDArray[np.int64],
) -> int:
    removed = 0
    for i in candidates:
        total = largest = abs(fields[i])
        leader, alone = _FIELD_LEADS, True
        for k in range(starts[i], starts[i + 1]):
            total += abs(couplings[k])
            alone &= kept[neighbours[k]]
            if abs(couplings[k]) > largest:
                largest, leader = abs(couplings[k]), int(k)
        led = 2 * largest >= total
        if alone and (led or starts[i + 1] - starts[i] + (fields[i] != 0) <= 3):
            kept[i], leaders[i] = False, leader if led else _NONE_LEADS
            removed += 1
    return removed


@lean_kernel
def _remove(
    starts: Indices,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    kept: Bits,
    leaders: NDArray[np.int64],
    places: Indices,
    new_fields: Floats,
    links: tuple[Indices, Indices, Floats],
) -> tuple[int, float]:
    first, second, values = links
    count, constant = 0, 0.0
    for i in range(len(fields)):
        begin, end = np.int64(starts[i]), np.int64(starts[i + 1])
        if kept[i]:
            for k in range(begin, end):
                first[count], second[count] = places[i], places[neighbours[k]]
                values[count] = couplings[k]
                count += kept[neighbours[k]] & (neighbours[k] < i)
            continue
        # The field is one more input, from an always-on unit, at the place before `begin`.
        if fields[i] != 0 or leaders[i] == _FIELD_LEADS:
            begin -= 1
        leader = begin if leaders[i] == _FIELD_LEADS else leaders[i]
        total = 0.0
        for k in range(begin, end):
            total += abs(fields[i] if k < starts[i] else couplings[k])
        constant -= total / 2 if leader == _NONE_LEADS else 0.0
        for turn in range(begin, end):
            a = turn if leader == _NONE_LEADS else leader
            b = (turn + 1 if turn + 1 < end else begin) if leader == _NONE_LEADS else turn
            x = fields[i] if a < starts[i] else couplings[a]
            y = fields[i] if b < starts[i] else couplings[b]
            size = abs(x) + abs(y) - total / 2 if leader == _NONE_LEADS else abs(y)
            value = -size if (x > 0) == (y > 0) else size
            if a == b:
                constant += value
            elif min(a, b) < starts[i]:
                new_fields[places[neighbours[max(a, b)]]] += value
            else:
                first[count], second[count] = places[neighbours[a]], places[neighbours[b]]
                values[count] = value
                count += 1
    return count, constant


@lean_kernel
def _restore(
    starts: NDArray,
    neighbours: Indices,
    couplings: Floats,
    fields: Floats,
    units: NDArray,
    bits: Bits,
) -> None:
    for row in range(len(units)):
        field = fields[row]
        for k in range(starts[row], starts[row + 1]):
            field += couplings[k] * (2 * bits[neighbours[k]] - 1)
        bits[units[row]] = field < 0
