"""Anneal a grid from coarse to fine.

Single pixels cannot carry a large area from one label to another, so merged pixels go first.
Where links differ, each node merges with the neighbour that holds it most firmly, which keeps
borders where they are cheap. Where all are alike, 2x2 blocks do as well and stay a grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.runtime.budget import Budget
from necker.runtime.threads import share_out, thread_count
from necker.vision.mrf.checkerboard import Lattice, Rule
from necker.vision.mrf.coarsening import Links, Regions, pool

Labels = NDArray[np.int16]

MOST_LABELS = 1024
HEAT = 0.85  # a level's first temperature, as a share of that at which its order would melt
CHILL = 0.15  # its last, as a share of the first
MOST_RIVALS = 25  # labels that count towards melting; the costs rule out the rest
REPEATS = 4  # sweeps of a band of pixels while it is in the cache
FEWEST_NODES = 16
REGION_SHARE = 1 / 8  # of the sweeps, as a region costs more than a pixel does
LEAST_BLOCKS = 64
MOST_BLOCK_SWEEPS = 400
PIXELS_FOR_A_THREAD = 50_000


@dataclass(frozen=True)
class Effort:
    """What a run may use."""

    rng: np.random.Generator
    threads: int
    budget: Budget

    @classmethod
    def of(cls, rng: Any, threads: int | None, seconds: float | None = None) -> "Effort":
        """From a caller's arguments."""
        return cls(np.random.default_rng(rng), thread_count(threads), Budget(seconds))

    def together(self, pixels: int, *tasks: Callable[[], Any]) -> list[Any]:
        """The results of `tasks`, which run side by side if their image has enough `pixels`."""
        threads = self.threads if pixels > PIXELS_FOR_A_THREAD else 1
        return share_out(lambda task: task(), tasks, threads, self.budget)


class Levels:
    """A grid's links and their merged forms, which serve any costs. See `Lattice` for `links`."""

    def __init__(
        self, shape: tuple[int, ...], links: Sequence[NDArray], rule: Rule, effort: Effort
    ) -> None:
        self.shape, self.links, self.rule, self.effort = shape[:2], links, rule, effort
        self.size = shape[0] * shape[1]
        present = [link for link in links if link.size]
        # Neighbours cannot make up for a cost above this.
        self._ceiling = 2.02 * rule.most * sum(float(link.max()) for link in present)
        self.hottest = 2 * self._heat(present, self.size)
        self._even = len(links) == 2 and all(link.min() == link.max() for link in present)

    def anneal(self, costs: NDArray, sweeps: int) -> Labels:
        """Labels of low energy, from `sweeps` of the pixels and more of each coarser level."""
        if not self.hottest:
            return costs.argmin(2).astype(np.int16)
        by_blocks = self._even and min(self.shape) > 1 and self.size >= LEAST_BLOCKS
        start = self._from_blocks(costs, sweeps) if by_blocks else self._from_regions(costs, sweeps)
        return self.refine(costs, start, sweeps)

    def merge(self) -> None:
        """Build the coarse levels now, which `anneal` would do when it first needs them."""
        if self.hottest and not self._even:
            _ = self._merged

    def refine(self, costs: NDArray, start: Labels, sweeps: int, heat: float = 1.0) -> Labels:
        """Anneal the pixels alone, from `start` and a share `heat` of the usual temperature."""
        effort = self.effort
        if not effort.budget.running():
            return start
        lattice = Lattice(costs, self.links, self.rule, self.hottest, effort.rng)
        lattice.labels = start
        temperatures = _cooling(heat * self.hottest, sweeps // REPEATS)
        lattice.run(temperatures, REPEATS, effort.threads, effort.budget)
        lattice.run(np.zeros(1), REPEATS, effort.threads, Budget())
        return lattice.labels

    def polish(self, costs: NDArray, labels: Labels) -> Labels:
        """Move whole patches of one label, then pixels, wherever that lowers the energy."""
        if not self.hottest:
            return labels
        links, flat, rng = self._pixel_links, labels.ravel(), self.effort.rng
        alike = (flat[links.first] == flat[links.second]) & (links.weights > 0)
        patches = Regions.joining(self.size, links, links.first[alike], links.second[alike])
        pooled = pool(costs.reshape(self.size, -1), patches.parents, len(patches), self._ceiling)
        chosen = np.empty(len(patches), np.int16)
        chosen[patches.parents] = flat
        patches.run(pooled, self.rule, chosen, np.zeros(3), rng, self.effort.budget)
        # Whole-number lanes are blind to costs that are tiny beside the strongest link.
        lattice = Lattice(costs, self.links, self.rule, 0.0, rng)
        lattice.labels = chosen[patches.parents].reshape(self.shape)
        lattice.run(np.zeros(1), REPEATS, self.effort.threads, Budget())
        return lattice.labels

    def _heat(self, weights: Sequence[NDArray], nodes: int) -> float:
        """From the critical temperature of a square Potts lattice with the same mean pull."""
        prices, link_ends = self.rule.matrix, sum(map(_usual_total, weights))
        nearest = np.where(prices > 0, prices, self.rule.most).min(1).mean()
        pull = np.sqrt(nearest * self.rule.most) * link_ends / (4 * nodes)
        return float(HEAT * pull / np.log1p(np.sqrt(min(len(prices), MOST_RIVALS))))

    @cached_property
    def _pixel_links(self) -> Links:
        return Links.of_grid(self.shape, self.links)

    @cached_property
    def _merged(self) -> list[Regions]:
        links, sizes = self._pixel_links, np.ones(self.size, np.float32)
        levels: list[Regions] = []
        while not levels or (len(sizes) > FEWEST_NODES and links.weights.any()):
            levels.append(Regions.by_strength(links, sizes, self.effort.rng))
            if len(levels[-1]) == len(sizes):  # the links left are too weak for float32 to rank
                break
            links = levels[-1].links
            sizes = np.bincount(levels[-1].parents, sizes).astype(np.float32)
        return levels

    def _from_regions(self, costs: NDArray, sweeps: int) -> Labels:
        pooled, ceiling = [costs.reshape(self.size, -1)], self._ceiling
        for level in self._merged:
            pooled.append(pool(pooled[-1], level.parents, len(level), ceiling))
            ceiling = np.inf
        labels = pooled[-1].argmin(1).astype(np.int16)
        for level in reversed(self._merged):
            hottest = self._heat([level.weights], len(level))
            steps = int(sweeps * REGION_SHARE * min(np.sqrt(self.size / len(level)), 32))
            temperatures = np.append(_cooling(hottest, steps), 0)
            effort = self.effort
            level.run(pooled.pop(), self.rule, labels, temperatures, effort.rng, effort.budget)
            labels = labels[level.parents]
        return labels.reshape(self.shape)

    def _from_blocks(self, costs: NDArray, sweeps: int) -> Labels:
        rows, columns = (np.arange(side, dtype=np.int32) // 2 for side in self.shape)
        height, width = int(rows[-1]) + 1, int(columns[-1]) + 1
        parents = rows[:, None] * width + columns
        pooled = pool(costs.reshape(self.size, -1), parents.ravel(), height * width, self._ceiling)
        across, down = (2 * float(link[0, 0]) for link in self.links)
        links = np.full((height, width - 1), across), np.full((height - 1, width), down)
        coarse = Levels((height, width), links, self.rule, self.effort)
        more = max(sweeps, min(3 * sweeps // 2, MOST_BLOCK_SWEEPS))
        return coarse.anneal(pooled.reshape(height, width, -1), more).ravel()[parents]


def _usual_total(weights: NDArray) -> float:
    """The sum of the weights, in which a few huge ones count as merely large."""
    some = weights.flat[:: weights.size // 2048 | 1]
    if not some.any():
        return float(weights.sum())
    positive = np.sort(some[some > 0])
    usual = np.minimum(positive, 8 * positive[len(positive) // 2])
    return float(usual.sum()) / len(some) * weights.size


def _cooling(hottest: float, steps: int) -> NDArray[np.float64]:
    return np.linspace(hottest, CHILL * hottest, steps)
