"""Which units are linked, in compressed sparse row (CSR) form, apart from the weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Indices, Integers
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.runtime.memory import check_memory

MAX_UNITS = 100_000_000
MAX_LINKS = 1_000_000_000
# For each unit and each link, at the peak of building a network.
_BYTES_TO_BUILD = 30, 80
_UNCHECKED_BYTES = 2**16
# The states of fewer units than this stay in the cache, in whatever order they come.
_CACHED_UNITS = 200_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Unit i is linked to `neighbours[starts[i]:starts[i + 1]]`, in ascending order.

    Each link stands twice, once from each end. Weights are arrays aligned with `neighbours`.
    """

    starts: Indices
    neighbours: Indices

    def __post_init__(self) -> None:
        self.starts.flags.writeable = self.neighbours.flags.writeable = False

    @property
    def size(self) -> int:
        """The number of units."""
        return len(self.starts) - 1

    @property
    def links(self) -> int:
        """The number of links."""
        return len(self.neighbours) // 2

    @cached_property
    def degrees(self) -> Indices:
        """The number of links at each unit."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def colours(self) -> Indices:
        """A greedy colouring: units of one colour share no link."""
        colours = np.zeros(self.size, np.uint32)
        _colour(self.starts, self.neighbours, colours, np.full(self.size + 1, -1))
        return colours

    @cached_property
    def is_scattered(self) -> bool:
        """Whether the units are many, and their own order keeps linked ones far apart."""
        if self.size < _CACHED_UNITS or not self.links:
            return False
        sample = np.linspace(0, len(self.neighbours) - 1, 1001).astype(np.uint32)
        owners = np.searchsorted(self.starts, sample, side="right") - 1
        return bool(np.quantile(abs(owners - self.neighbours[sample]), 0.9) >= _CACHED_UNITS / 10)

    @cached_property
    def nearby_order(self) -> Indices | None:
        """A breadth-first order of the units, or None if their own order suits the cache."""
        return self.breadth_first(np.arange(self.size))[0] if self.is_scattered else None

    def breadth_first(self, roots: Integers, enough: int | None = None) -> tuple[Indices, Indices]:
        """The units in the order of a breadth-first search, and the depth of each visit.

        Each root not yet seen starts a component at depth 0. The search ends with the level that
        brings it to `enough` units.
        """
        visits, depths = np.empty((2, self.size + 1), np.uint32)
        room = visits, depths, np.zeros(self.size, bool)
        found = _breadth_first(self.starts, self.neighbours, roots, enough or self.size, *room)
        return visits[:found], depths[:found]

    def owners(self) -> Indices:
        """The unit from which each entry of `neighbours` leads."""
        return np.repeat(np.arange(self.size, dtype=np.uint32), self.degrees)

    def totals(self, values: Floats) -> Floats:
        """Sum `values`, which are aligned with `neighbours`, at each unit."""
        linked = self.degrees > 0
        if len(values) and linked.all():
            return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)
        totals = np.zeros(self.size)
        totals[linked] = np.add.reduceat(values, self.starts[:-1][linked])
        return totals


def check_size(units: int, links: int = 0) -> None:
    """Refuse a network past the stated limits, before any memory is taken for it."""
    if units > MAX_UNITS:
        raise ValueError(f"{units:,} units are more than the limit of {MAX_UNITS:,}")
    if links > MAX_LINKS:
        raise ValueError(f"{links:,} links are more than the limit of {MAX_LINKS:,}")
    if (needed := _BYTES_TO_BUILD[0] * units + _BYTES_TO_BUILD[1] * links) > _UNCHECKED_BYTES:
        check_memory(needed, f"a network of {units:,} units and {links:,} links")


def kernel_form(array: NDArray, kind: type) -> NDArray:
    """`array`, or a copy, as contiguous and writable, so that one kernel serves every caller."""
    array = np.ascontiguousarray(array, kind)
    return array if array.flags.writeable else array.copy()


def link_up(size: int, first: NDArray, second: NDArray, weights: NDArray) -> tuple[Graph, Floats]:
    """Build a graph and its aligned weights from a list of pairs, in linear time.

    Repeated pairs add up, in either direction. Pairs (i, i) and sums of zero are left out.
    The caller has checked that every index lies below `size`.
    """
    first, second = kernel_form(first, np.uint32), kernel_form(second, np.uint32)
    weights = kernel_form(weights, np.float64)
    starts, cursor = np.zeros(size + 1, np.uint32), np.empty(size, np.uint32)
    listed, neighbours = np.empty(2 * len(first), np.uint32), np.empty(2 * len(first), np.uint32)
    aligned = np.empty(2 * len(first))
    count = _link_up(first, second, weights, starts, cursor, listed, neighbours, aligned)
    aligned = aligned[:count]
    aligned.flags.writeable = False
    return Graph(starts, neighbours[:count]), aligned


@lean_kernel
def _link_up(
    first: Indices,
    second: Indices,
    weights: Floats,
    starts: Indices,
    cursor: Indices,
    listed: Indices,
    neighbours: Indices,
    aligned: Floats,
) -> int:
    size = len(cursor)
    for pair in range(len(first)):
        starts[first[pair] + 1] += 1
        starts[second[pair] + 1] += 1
    for i in range(size):
        starts[i + 1] += starts[i]
        cursor[i] = starts[i]
    # Pairs often come in an order that leaves each unit's list ascending: try that first.
    ordered = True
    for pair in range(len(first)):
        if first[pair] != second[pair]:
            for near, far in ((first[pair], second[pair]), (second[pair], first[pair])):
                place = cursor[near]
                ordered &= place == starts[near] or neighbours[place - 1] < far
                neighbours[place], aligned[place] = far, weights[pair]
                cursor[near] += 1
        if not ordered:
            _counting_sort(first, second, weights, starts, cursor, listed, neighbours, aligned)
            break
    count = 0
    for i in range(size):
        begin, starts[i] = starts[i], count
        for k in range(begin, cursor[i]):
            if aligned[k] != 0:
                neighbours[count], aligned[count] = neighbours[k], aligned[k]
                count += 1
    starts[size] = count
    return count


@lean_inlined
def _counting_sort(
    first: Indices,
    second: Indices,
    weights: Floats,
    starts: Indices,
    cursor: Indices,
    listed: Indices,
    neighbours: Indices,
    aligned: Floats,
) -> None:
    """Group the pairs by one end, then append them to the other end's list, which so ascends."""
    for i in range(len(cursor)):
        cursor[i] = starts[i]
    for pair in range(len(first)):
        for end in (first[pair], second[pair]):
            listed[cursor[end]] = pair
            cursor[end] += 1
    for i in range(len(cursor)):
        cursor[i] = starts[i]
    for i in range(len(cursor)):
        for k in range(starts[i], starts[i + 1]):
            pair = listed[k]
            j = np.uint32(first[pair] ^ second[pair] ^ i)
            place = cursor[j]
            if place > starts[j] and neighbours[place - 1] == i:
                aligned[place - 1] += weights[pair]
            elif j != i:
                neighbours[place], aligned[place] = i, weights[pair]
                cursor[j] += 1


@lean_kernel
def _colour(starts: Indices, neighbours: Indices, colours: Indices, taken_by: NDArray) -> None:
    for i in range(len(colours)):
        for k in range(starts[i], starts[i + 1]):
            if neighbours[k] >= i:
                break
            taken_by[colours[neighbours[k]]] = i
        while taken_by[colours[i]] == i:
            colours[i] += 1


@lean_kernel
def _breadth_first(
    starts: Indices,
    neighbours: Indices,
    roots: Integers,
    enough: int,
    visits: Indices,
    depths: Indices,
    seen: NDArray,
) -> int:
    done = found = 0
    for root in roots:
        visits[found], depths[found] = root, 0
        found += not seen[root]
        seen[root] = True
        while done < found < len(seen):
            if found >= enough and depths[done] == depths[found - 1]:
                return found
            for k in range(starts[visits[done]], starts[visits[done] + 1]):
                # No branch here: none could be predicted.
                visits[found], depths[found] = neighbours[k], depths[done] + 1
                found += not seen[neighbours[k]]
                seen[neighbours[k]] = True
            done += 1
    return found
