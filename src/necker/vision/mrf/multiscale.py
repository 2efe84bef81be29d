"""Coarse-to-fine simulated annealing of a grid.

Single pixels cannot carry a large area from one label to another, so merged pixels are annealed
first, and each level starts the next. Unequal links are coarsened along the heaviest. Where all
are equal, 2x2 blocks do as well and stay a grid, which is quicker to sweep.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.runtime.budget import Budget
from necker.vision.mrf.checkerboard import REPEATS, Checkerboard
from necker.vision.mrf.coarsening import EdgeList, RegionGraph, pool
from necker.vision.mrf.prior import Labels, LinkWeights, PairPrices

FIRST_TEMPERATURE = 0.85  # of a level, as a share of its critical temperature
LAST_TEMPERATURE = 0.15  # as a share of the first
MOST_COMPETING = 25  # labels that count towards the critical temperature; costs rule out the rest
FEWEST_NODES = 16  # at which coarsening stops
REGION_SHARE = 1 / 8  # of the sweeps, as a region costs more than a pixel does
LEAST_BLOCKS = 64  # pixels in a grid that is still halved
MOST_BLOCK_SWEEPS = 400


class Multiscale:
    """A grid's links and their coarse levels, which serve any costs [row, column, label]."""

    def __init__(
        self,
        shape: tuple[int, ...],
        links: LinkWeights,
        prices: PairPrices,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self.shape, self.size = shape[:2], shape[0] * shape[1]
        self.links, self.prices, self.rng, self.budget = links, prices, rng, budget
        self.hottest = 2 * self._temperature(links, self.size)
        self._ceiling = prices.bound(links)  # neighbours cannot make up for a cost above this

    def anneal(self, costs: NDArray, sweeps: int) -> Labels:
        """Labels of low energy, from `sweeps` of the pixels and more of each coarser level."""
        if not self.hottest:
            return costs.argmin(2).astype(np.int16)
        halvable = len(self.links) == 2 and min(self.shape) > 1 and self.size >= LEAST_BLOCKS
        if halvable and not any(map(np.ptp, self.links)):
            return self.refine(costs, self._from_blocks(costs, sweeps), sweeps)
        return self.refine(costs, self._from_regions(costs, sweeps), sweeps)

    def refine(self, costs: NDArray, start: Labels, sweeps: int) -> Labels:
        """Anneal the pixels alone, from `start`."""
        if not self.budget.running():
            return start
        return self._cool_pixels(costs, start, self.hottest, sweeps)

    def polish(self, costs: NDArray, labels: Labels) -> Labels:
        """Iterated conditional modes (Besag 1986) on patches of one label, then on pixels."""
        edges, flat = self._edges, labels.ravel()
        alike = (flat[edges.first] == flat[edges.second]) & (edges.weights > 0)
        patches = RegionGraph(self.size, edges, edges.first[alike], edges.second[alike])
        pooled = pool(costs.reshape(self.size, -1), patches.parents, patches.size, self._ceiling)
        chosen = np.empty(patches.size, np.int16)
        chosen[patches.parents] = flat
        patches.run(pooled, self.prices, chosen, np.zeros(3), self.rng, self.budget)
        # At zero temperature the sweep is in float32, which sees costs that int16 rounds away.
        return self._cool_pixels(costs, chosen[patches.parents].reshape(self.shape), 0.0, 0)

    @cached_property
    def levels(self) -> list[RegionGraph]:
        """Ever coarser graphs of regions, until few are left or none merge."""
        edges = self._edges
        sizes: NDArray = np.ones(self.size)
        levels: list[RegionGraph] = []
        while not levels or FEWEST_NODES < len(sizes) < len(levels[-1].parents):
            levels.append(RegionGraph.by_heavy_edges(edges, sizes, self.rng))
            edges, sizes = levels[-1].edges, np.bincount(levels[-1].parents, sizes)
        return levels

    @cached_property
    def _edges(self) -> EdgeList:
        return EdgeList.of_grid(self.shape, self.links)

    def _temperature(self, weights: LinkWeights, nodes: int) -> float:
        """A level's first, from the critical J / ln(1 + √q) of a square Potts lattice."""
        matrix, most = self.prices.matrix, self.prices.most
        nearest = np.where(matrix > 0, matrix, most).min(1).mean()
        coupling = np.sqrt(nearest * most) * sum(map(_winsorised_sum, weights)) / (4 * nodes)
        critical = coupling / np.log1p(np.sqrt(min(len(matrix), MOST_COMPETING)))
        return float(FIRST_TEMPERATURE * critical)

    def _cool_pixels(self, costs: NDArray, start: Labels, hottest: float, sweeps: int) -> Labels:
        chain = Checkerboard(costs, self.links, self.prices, hottest, self.rng)
        chain.labels = start
        chain.run(_schedule(hottest, sweeps // REPEATS), self.budget)
        chain.run(np.zeros(1), Budget(workers=self.budget.workers))  # even if time has run out
        return chain.labels

    def _from_regions(self, costs: NDArray, sweeps: int) -> Labels:
        pooled, ceiling = [costs.reshape(self.size, -1)], self._ceiling
        for level in self.levels:
            pooled.append(pool(pooled[-1], level.parents, level.size, ceiling))
            ceiling = np.inf
        labels = pooled[-1].argmin(1).astype(np.int16)
        for level in reversed(self.levels):
            hottest = self._temperature([level.weights], level.size)
            steps = int(sweeps * REGION_SHARE * min(np.sqrt(self.size / level.size), 32))
            temperatures = np.append(_schedule(hottest, steps), 0)
            level.run(pooled.pop(), self.prices, labels, temperatures, self.rng, self.budget)
            labels = labels[level.parents]
        return labels.reshape(self.shape)

    def _from_blocks(self, costs: NDArray, sweeps: int) -> Labels:
        rows, columns = (np.arange(side, dtype=np.uint32) // 2 for side in self.shape)
        height, width = int(rows[-1]) + 1, int(columns[-1]) + 1
        parents = rows[:, None] * width + columns
        pooled = pool(costs.reshape(self.size, -1), parents.ravel(), height * width, self._ceiling)
        across, down = (2 * float(link[0, 0]) for link in self.links)
        links = np.full((height, width - 1), across), np.full((height - 1, width), down)
        coarse = Multiscale((height, width), links, self.prices, self.rng, self.budget)
        more = max(sweeps, min(3 * sweeps // 2, MOST_BLOCK_SWEEPS))
        return coarse.anneal(pooled.reshape(height, width, -1), more).take(parents)


def _winsorised_sum(weights: NDArray) -> float:
    """The sum of the weights, from a sample in which none counts for over 8 times the median."""
    some = weights.flat[:: weights.size // 2048 | 1]
    if not some.any():
        return float(weights.sum())
    positive = np.sort(some[some > 0])
    return (
        float(positive.clip(max=8 * positive[len(positive) // 2]).sum()) / len(some) * weights.size
    )


def _schedule(hottest: float, steps: int) -> NDArray:
    return np.linspace(hottest, LAST_TEMPERATURE * hottest, steps)
