"""Strategies in which each chain keeps its gaps, so that only a flip costs work."""

import numpy as np
from numpy.typing import NDArray

from necker.engine import dense, long_search
from necker.engine.noise import SEARCH_NOISE, Rules
from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import ONE_TEMPERATURE, Block, Strategy
from necker.engine.wiring import LANE_LIMITS, Layout, Survey
from necker.engine.words import Words
from necker.model.arrays import Floats
from necker.model.graph import Graph


class Cached(Strategy):
    """Keep each chain's gaps, in whole steps, and add a unit's weights to them when it flips."""

    def __init__(self, survey: Survey, layout: Layout, spare: int = 0) -> None:
        super().__init__(survey, layout)
        wiring = self.layout.wiring
        self.room = -(-(self.size + spare) // LANES) * LANES
        kind = np.int16 if wiring.tiers[1] == self.size else wiring.weights.dtype
        largest = max(wiring.weights.max(initial=0), -wiring.weights.min(initial=0))
        self.weight_type = np.int8 if kind == np.int16 and largest <= LANE_LIMITS[0] else kind
        self.biases = np.zeros(self.room, kind)
        self.biases[: self.size] = wiring.biases

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        block = super().block(words, rng, lanes, free)
        block.gaps = aligned((lanes, self.room), self.biases.dtype)
        block.gaps[:] = self.biases
        self._fill_gaps(block)
        return block

    def _fill_gaps(self, block: Block) -> None:
        raise NotImplementedError

    def energies(self, block: Block) -> Floats:
        energies = np.empty(block.lanes)
        dense.chain_energies(self.biases, block.gaps, block.words, energies)
        return energies * self.layout.step


class Long(Cached):
    """Search with a few chains on a large sparse graph, each far quicker than one of 64 lanes."""

    def __init__(self, survey: Survey, layout: Layout) -> None:
        super().__init__(survey, layout, spare=LANES)
        wiring = self.layout.wiring
        self.wiring = wiring._replace(weights=wiring.weights.astype(self.weight_type))
        self.spans = long_search.cut_into_spans(layout.colour_bounds(survey.graph))

    def _fill_gaps(self, block: Block) -> None:
        long_search.fill_gaps(self.wiring, block.words, block.gaps)

    def search(self, block: Block, temperatures: Floats) -> None:
        block.tables = block.tables or (
            np.empty(len(SEARCH_NOISE), self.biases.dtype),
            np.empty((block.lanes, len(self.spans[0])), np.uint64),
        )
        state = block.gaps, block.words, block.search_seed
        noise = self.in_steps(temperatures), SEARCH_NOISE, block.tables
        long_search.search_sweeps(self.wiring, self.spans, *state, *noise)

    def work(self, lanes: int) -> int:
        return lanes * super().work(lanes) // 6


class Dense(Cached):
    """A flip adds one row of a matrix."""

    def __init__(self, survey: Survey, step: float) -> None:
        super().__init__(survey, survey.lay_out(step, in_order=True))
        self.matrix = aligned((self.room, self.room), self.weight_type)
        dense.fill_matrix(self.layout.wiring, self.matrix)

    def _fill_gaps(self, block: Block) -> None:
        dense.fill_gaps(self.matrix, block.words, block.gaps)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        state = block.gaps, block.words, block.free, block.seeds
        dense.sample_sweeps(
            self.matrix, *state, self.in_steps(temperatures), lane_factors, metropolis
        )

    def search(self, block: Block, temperatures: Floats) -> None:
        block.tables = block.tables or (np.empty(len(SEARCH_NOISE), self.biases.dtype),)
        state = block.gaps, block.words, self.size, block.search_seed
        noise = self.in_steps(temperatures), SEARCH_NOISE, block.tables[0]
        dense.search_sweeps(self.matrix, *state, *noise)

    def work(self, lanes: int) -> int:
        # About one update in ten is a flip.
        return int(lanes * self.size * (4 + self.room * self.biases.itemsize / 400))


def is_dense(graph: Graph, degree: float) -> bool:
    """Whether units have more than `degree` links, and a fair share of all they could have."""
    return 2 * graph.links > graph.size * (degree + graph.size / 16)
