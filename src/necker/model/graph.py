"""Which units are linked, kept apart from how strongly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.compiling import kernel

MAX_UNITS = 100_000_000
MAX_LINKS = 1_000_000_000

Indices = NDArray[np.uint32]
Floats = NDArray[np.float64]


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

    def owners(self) -> Indices:
        """The unit from which each entry of `neighbours` leads."""
        return np.repeat(np.arange(self.size, dtype=np.uint32), self.degrees)

    def totals(self, values: Floats) -> Floats:
        """Sum `values`, which are aligned with `neighbours`, at each unit."""
        totals = np.zeros(self.size)
        linked = self.degrees > 0
        totals[linked] = np.add.reduceat(values, self.starts[:-1][linked])
        return totals


def check_size(units: int, links: int = 0) -> None:
    """Refuse a network past the stated limits, before any memory is taken for it."""
    if units > MAX_UNITS:
        raise ValueError(f"{units:,} units are more than the limit of {MAX_UNITS:,}")
    if links > MAX_LINKS:
        raise ValueError(f"{links:,} links are more than the limit of {MAX_LINKS:,}")


def link_up(size: int, first: NDArray, second: NDArray, weights: NDArray) -> tuple[Graph, Floats]:
    """Build a graph and its aligned weights from a list of pairs, in linear time.

    Repeated pairs add up, in either direction. Pairs (i, i) and sums of zero are left out.
    The caller has checked that every index lies below `size`.
    """
    # Writable copies of one type, so that one compiled kernel serves every caller.
    first, second = (np.require(ends, np.uint32, ["C", "W"]) for ends in (first, second))
    weights = np.require(weights, np.float64, ["C", "W"])
    starts, cursor = np.zeros(size + 1, np.uint32), np.empty(size, np.uint32)
    listed, neighbours = np.empty(2 * len(first), np.uint32), np.empty(2 * len(first), np.uint32)
    aligned = np.empty(2 * len(first))
    count = _link_up(first, second, weights, starts, cursor, listed, neighbours, aligned)
    aligned = aligned[:count]
    aligned.flags.writeable = False
    return Graph(starts, neighbours[:count]), aligned


@kernel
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
    for pair in range(len(first)):
        for end in (first[pair], second[pair]):
            listed[cursor[end]] = pair
            cursor[end] += 1
    for i in range(size):
        cursor[i] = starts[i]
    # Dealing each unit's pairs out to their far ends sorts every list without comparing.
    for i in range(size):
        for k in range(starts[i], starts[i + 1]):
            pair = listed[k]
            j = np.uint32(first[pair] ^ second[pair] ^ i)
            place = cursor[j]
            if place > starts[j] and neighbours[place - 1] == i:
                aligned[place - 1] += weights[pair]
            elif j != i:
                neighbours[place], aligned[place] = i, weights[pair]
                cursor[j] += 1
    count = 0
    for i in range(size):
        begin, starts[i] = starts[i], count
        for k in range(begin, cursor[i]):
            if aligned[k] != 0:
                neighbours[count], aligned[count] = neighbours[k], aligned[k]
                count += 1
    starts[size] = count
    return count


@kernel
def _colour(starts: Indices, neighbours: Indices, colours: Indices, taken_by: NDArray) -> None:
    for i in range(len(colours)):
        for k in range(starts[i], starts[i + 1]):
            if neighbours[k] >= i:
                break
            taken_by[colours[neighbours[k]]] = i
        while taken_by[colours[i]] == i:
            colours[i] += 1
