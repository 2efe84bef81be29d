"""Strategies that sum gaps along the links: for 64 chains at once, or one by one."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine import solo, sparse_sampling, sparse_search
from necker.engine.gaps import lane_energies
from necker.engine.noise import SEARCH_NOISE, Rules
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import NO_SHUFFLE, ONE_TEMPERATURE, Block, Strategy
from necker.engine.wiring import Wiring
from necker.engine.words import Words
from necker.model.arrays import Floats
from necker.model.graph import Graph


def sweep_nanoseconds(graph: Graph) -> int:
    """The nominal time of one exact sweep of a block, on one core."""
    return 12 * graph.size + 2 * graph.links


class Sparse(Strategy):
    """Sum each gap afresh along the links, for all 64 chains at once."""

    # Set by `sampler_for`: the network in floating point.
    precise: Wiring

    @cached_property
    def error(self) -> float:
        """The most that a gap in 8 or 16 bits is off, in steps, with room for float32's share."""
        error = self.layout.errors[: self.layout.wiring.tiers[1]].max(initial=0)
        return error if self.layout.step == self.survey.measure else error + 0.05

    @cached_property
    def wirings(self) -> tuple[Wiring, Wiring]:
        """The rounded and the precise network, as `sample_sweeps` takes them."""
        wiring = self.layout.wiring
        # Only the narrow tiers are read, and their sums may wrap around.
        narrow = {part: getattr(wiring, part).astype(np.int16) for part in ("weights", "biases")}
        return wiring._replace(**narrow), self.precise

    @cached_property
    def _places(self) -> NDArray[np.uint32]:
        return np.arange(self.size, dtype=np.uint32)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        state = self._places, block.words, block.free, block.seeds
        sparse_sampling.sample_sweeps(
            self.wirings, self.error, *state, self.in_steps(temperatures), lane_factors, metropolis
        )

    def noise_tables(self, block: Block) -> tuple[NDArray, ...]:
        """The block's room for search noise, in the type of each tier."""
        if not block.tables:
            kinds = np.int8, np.int16, self.layout.wiring.weights.dtype
            block.tables = tuple(np.empty(len(SEARCH_NOISE), kind) for kind in kinds)
        return block.tables

    def search(self, block: Block, temperatures: Floats) -> None:
        noise = self.in_steps(temperatures), SEARCH_NOISE, self.noise_tables(block)
        sparse_search.search_sweeps(self.layout.wiring, block.words, block.search_seed, *noise)

    def energies(self, block: Block) -> Floats:
        energies = np.empty(LANES)
        lane_energies(self.layout.wiring, block.words, energies)
        return energies[: block.lanes] * self.layout.step


class Solo(Sparse):
    """Sample one chain at a time, in the network's order or, if `shuffled`, in one of its own."""

    # Set by `sampler_for`. Gaps kept from flip to flip save work, but their rounding stays.
    shuffled: bool
    keeps_gaps: bool

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        block = super().block(words, rng, lanes, free)
        block.gaps = np.empty((lanes, self.size * self.keeps_gaps))
        solo.fill_gaps(self.precise, block.words, block.gaps)
        return block

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        state = block.gaps, block.words, block.free, block.seeds, np.empty(LANES, np.float32)
        heats = np.minimum(temperatures, 1e30 * self.layout.step) / self.layout.step
        shuffle = block.search_seed if self.shuffled else NO_SHUFFLE
        solo.sample_sweeps(self.precise, *state, heats, lane_factors, metropolis, shuffle)

    def search(self, block: Block, temperatures: Floats) -> None:
        super().search(block, temperatures)
        solo.fill_gaps(self.precise, block.words, block.gaps)
