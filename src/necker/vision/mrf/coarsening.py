"""Merged pixels: the coarse levels of a grid, swept with the labels in the lanes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import next_below
from necker.engine.simd.vectors import LANES, load, lowest_bit, store
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.vision.mrf.checkerboard import GUMBEL, STEPS, Rule, ends

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]


class Links(NamedTuple):
    """Each link once: its two nodes and its weight."""

    first: Indices
    second: Indices
    weights: Floats

    @classmethod
    def of_grid(cls, shape: tuple[int, ...], links: Sequence[NDArray]) -> "Links":
        """The links of a grid whose pixels are numbered row by row."""
        pixels = np.arange(shape[0] * shape[1], dtype=np.int32).reshape(shape[:2])
        pairs = [ends(step) for step in STEPS[: len(links)]]
        first, second = (np.concatenate([pixels[p[k]] for p in pairs], None) for k in range(2))
        return cls(first, second, np.concatenate(links, None, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Regions:
    """A graph of merged nodes. `parents` gives the region of each node of the level beneath."""

    parents: Indices
    starts: NDArray[np.int64]
    neighbours: Indices
    weights: Floats

    @classmethod
    def joining(cls, size: int, links: Links, first: Indices, second: Indices) -> "Regions":
        """What is left of `size` nodes and their `links` when each first joins its second."""
        parents = np.arange(size, dtype=np.int32)
        count = _unite(first, second, parents)
        starts = np.zeros(count + 2, np.int64)
        _count_ends(links, parents, starts)
        np.cumsum(starts, out=starts)
        neighbours, weights = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
        kept = _contract(links, parents, starts, neighbours, weights, np.full(count, -1))
        return cls(parents, starts[:-1], neighbours[:kept].copy(), weights[:kept].copy())

    @classmethod
    def by_strength(cls, links: Links, sizes: Floats, rng: np.random.Generator) -> "Regions":
        """Each node joins the neighbour that holds it most firmly; a small one counts for more."""
        nodes = np.arange(len(sizes), dtype=np.int32)
        partners, appeal = nodes.copy(), 1 + 0.01 * rng.random(len(sizes), np.float32)
        _strongest(links, appeal / np.sqrt(np.sqrt(sizes)), np.zeros_like(sizes), partners)
        return cls.joining(len(sizes), links, nodes, partners)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def links(self) -> Links:
        """The links between regions."""
        owners = np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))
        once = np.flatnonzero(owners < self.neighbours)
        return Links(owners[once], self.neighbours[once], self.weights[once])

    def run(
        self,
        costs: Floats,
        rule: Rule,
        labels: NDArray[np.int16],
        temperatures: NDArray,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        """Sweep `labels` once at each temperature, with `costs` [region, label]."""
        count = len(rule.matrix)
        # A sweep reads whole lanes, and so past the end of the last row.
        costs = np.append(costs, np.zeros(LANES, np.float32))
        prices = np.zeros((count + 1, -(-count // LANES) * LANES), np.float32)
        # The last row shuts out the lanes past the last label.
        prices[:count, :count], prices[count, count:] = rule.matrix, np.inf
        graph, energies = (self.starts, self.neighbours, self.weights), np.empty_like(prices[0])
        seeds = rng.integers(2**63, size=len(temperatures), dtype=np.uint64)
        for part in Pace(budget, len(self.weights)).slices(len(temperatures)):
            _sweep(graph, costs, prices, labels, temperatures[part], seeds[part], GUMBEL, energies)


def pool(costs: NDArray, parents: Indices, count: int, ceiling: float) -> Floats:
    """Sum `costs` [node, label], above each node's least and up to `ceiling`, into parents."""
    pooled = np.zeros((count, costs.shape[1]), np.float32)
    _pool(costs, parents, np.float32(ceiling), pooled)
    return pooled


@lean_kernel
def _pool(costs: NDArray, parents: Indices, ceiling: float, pooled: Floats) -> None:
    for node in range(len(costs)):
        least, parent = costs[node, 0], np.uint32(parents[node])
        for label in range(costs.shape[1]):
            least = min(least, costs[node, label])
        for label in range(costs.shape[1]):
            pooled[parent, label] += min(np.float32(costs[node, label] - least), ceiling)


@lean_kernel
def _strongest(links: Links, appeal: Floats, best: Floats, partners: Indices) -> None:
    for k in range(len(links.first)):
        one, other = np.uint32(links.first[k]), np.uint32(links.second[k])
        for node, partner in ((one, other), (other, one)):
            hold = links.weights[k] * appeal[partner]
            partners[node] = partner if hold > best[node] else np.uint32(partners[node])
            best[node] = max(hold, best[node])


@lean_inlined
def _root(parents: Indices, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@lean_kernel
def _unite(first: Indices, second: Indices, parents: Indices) -> int:
    """Number the connected parts in `parents`, and count them."""
    for k in range(len(first)):
        one, other = _root(parents, first[k]), _root(parents, second[k])
        parents[max(one, other)] = min(one, other)
    count = 0
    for node in range(len(parents)):
        is_root = parents[node] == node
        parents[node] = count if is_root else parents[parents[node]]
        count += is_root
    return count


@lean_kernel
def _count_ends(links: Links, parents: Indices, starts: NDArray) -> None:
    for k in range(len(links.first)):
        one, other = parents[links.first[k]], parents[links.second[k]]
        starts[one + 2] += one != other
        starts[other + 2] += one != other


@lean_kernel
def _contract(
    links: Links,
    parents: Indices,
    starts: NDArray,
    neighbours: Indices,
    weights: Floats,
    places: NDArray,
) -> int:
    """Sort the links between regions by region, then add up those that join the same two."""
    for k in range(len(links.first)):
        one, other = parents[links.first[k]], parents[links.second[k]]
        if one != other:
            for region, neighbour in ((one, other), (other, one)):
                place = starts[region + 1]
                neighbours[place], weights[place] = neighbour, links.weights[k]
                starts[region + 1] += 1
    kept = begin = 0
    for region in range(len(places)):
        for k in range(begin, starts[region + 1]):
            neighbour, weight = neighbours[k], weights[k]
            if places[neighbour] >= starts[region]:
                weights[places[neighbour]] += weight
            else:
                places[neighbour], neighbours[kept], weights[kept] = kept, neighbour, weight
                kept += 1
        begin, starts[region + 1] = starts[region + 1], kept
    return kept


@lean_kernel
def _sweep(
    graph: Any,
    costs: Floats,
    prices: Floats,
    labels: NDArray,
    temperatures: NDArray,
    seeds: NDArray,
    gumbel: Floats,
    energies: Floats,
) -> None:
    (starts, neighbours, weights), count, width = graph, len(prices) - 1, prices.shape[1]
    for sweep in range(len(temperatures)):
        seed = seeds[sweep]
        for node in range(len(labels)):
            for first in range(0, count, LANES):
                place, seed = next_below(seed, len(gumbel) - LANES)
                energy = load(costs, node * count + first) + load(prices, count * width + first)
                energy = energy - load(gumbel, place) * temperatures[sweep]
                for k in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    row = labels[np.uint32(neighbours[k])] * width
                    energy += load(prices, row + first) * weights[k]
                store(energies, first, energy)
            best = np.int64(labels[node])
            for first in range(0, count, LANES):
                better = load(energies, first) < energies[best]
                while better:
                    best = first + lowest_bit(better)
                    better = load(energies, first) < energies[best]
            labels[node] = best
