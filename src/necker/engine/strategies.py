"""Ways to advance a block of up to 64 chains: along the links, by a dense matrix, or one by one.

A strategy is built once for a network and shared between threads. A `Block` holds all that
changes, and belongs to one thread at a time.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from necker.engine import dense, long_search, solo, sparse_sampling, sparse_search
from necker.engine.gaps import lane_energies
from necker.engine.noise import SEARCH_NOISE, Seeds, seed_streams
from necker.engine.vectors import LANES
from necker.engine.wiring import LANE_LIMITS, Layout, Survey, Wiring
from necker.engine.words import ALL_LANES, Words, copy_lanes
from necker.model.graph import Floats, Graph

# Rounding may move a gap by this share of the temperature, and so a probability by a quarter of it.
_SAMPLING_PRECISION = 4e-5
# Up to this many chains advance sooner one by one than in the lanes of a word.
_FEW_CHAINS = 4
_ONE_TEMPERATURE = np.ones(LANES, np.float32)
_NO_SHUFFLE = np.empty(0, np.uint64)


@dataclass
class Block:
    """Up to 64 chains, in a strategy's own order of units. Only the bits set in `free` move."""

    words: Words
    free: Words
    lanes: int
    seeds: Seeds
    search_seed: Words
    gaps: NDArray | None = None
    tables: tuple[NDArray, ...] = field(default=(), repr=False)
    # How many threads may share the block's sweeps, where its strategy can use them.
    threads: int = 1
    # On a GPU, noise is a function of `search_seed` and of this count of sweeps.
    sweeps: int = 0


class Strategy:
    """What all strategies share: a layout, and the way in and out of its order of units."""

    # The most chains in a block.
    width = LANES

    def __init__(self, survey: Survey, layout: Layout) -> None:
        self.survey, self.layout = survey, layout
        self.size = self.room = survey.graph.size

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        """A block that starts from `words`, given in the network's order, with its own noise."""
        if free is None:
            free = np.zeros(self.room, np.uint64)
            free[: self.size] = ALL_LANES
        else:
            free = self._place(free)
        seed = rng.integers(0, 2**64, 1, np.uint64)
        return Block(self._place(words), free, lanes, seed_streams(rng, 1)[0], seed)

    def _place(self, words: Words) -> Words:
        placed = np.zeros(self.room, np.uint64)
        placed[: self.size] = words[self.layout.order]
        return placed

    def words(self, block: Block) -> Words:
        """A block's words in the network's order."""
        words = np.empty(self.size, np.uint64)
        words[self.layout.order] = block.words[: self.size]
        return words

    def on_host(self, block: Block) -> tuple[Words, Words]:
        """A block's words and `free`, in the strategy's order and in this process's memory."""
        return block.words, block.free

    def in_steps(self, temperatures: Floats) -> NDArray[np.float32]:
        """Temperatures as kernels take them. Those past float32's range act as 0 or infinity."""
        step = self.layout.step
        return (np.minimum(temperatures, 1e30 * step) / step).astype(np.float32)

    def work(self, lanes: int) -> int:
        """The cost of one sweep of search, in visits to a link: each about a third of 1 ns."""
        return 8 * self.size + 2 * self.survey.graph.links

    def copy(self, block: Block, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> None:
        """Overwrite each target chain with its source, which is no target itself."""
        copy_lanes(block.words, sources, targets)
        if block.gaps is not None:
            block.gaps[targets] = block.gaps[sources]

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = _ONE_TEMPERATURE,
        metropolis: bool = False,
    ) -> None:
        """One exact sweep for each temperature, times each lane's factor."""
        raise NotImplementedError

    def search(self, block: Block, temperatures: Floats) -> None:
        """One quick sweep for each temperature. Not for samples, and it ignores `free`."""
        raise NotImplementedError

    def energies(self, block: Block) -> Floats:
        """Each chain's energy above that of the state with all units off, by rounded weights."""
        raise NotImplementedError

    def broken(self, block: Block) -> NDArray[np.int64]:
        """The number of hard constraints that each chain breaks."""
        return np.zeros(block.lanes, np.int64)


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

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = _ONE_TEMPERATURE,
        metropolis: bool = False,
    ) -> None:
        state = block.words, block.free, block.seeds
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
        lane_factors: NDArray[np.float32] = _ONE_TEMPERATURE,
        metropolis: bool = False,
    ) -> None:
        state = block.gaps, block.words, block.free, block.seeds, np.empty(LANES, np.float32)
        heats = np.minimum(temperatures, 1e30 * self.layout.step) / self.layout.step
        shuffle = block.search_seed if self.shuffled else _NO_SHUFFLE
        solo.sample_sweeps(self.precise, *state, heats, lane_factors, metropolis, shuffle)

    def search(self, block: Block, temperatures: Floats) -> None:
        super().search(block, temperatures)
        solo.fill_gaps(self.precise, block.words, block.gaps)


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
        block.gaps = _aligned((lanes, self.room), self.biases.dtype)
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
        self.matrix = _aligned((self.room, self.room), self.weight_type)
        dense.fill_matrix(self.layout.wiring, self.matrix)

    def _fill_gaps(self, block: Block) -> None:
        dense.fill_gaps(self.matrix, block.words, block.gaps)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = _ONE_TEMPERATURE,
        metropolis: bool = False,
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


def _aligned(shape: tuple[int, int], kind: np.typing.DTypeLike) -> NDArray:
    """Zeros that start on a cache line: a vector that straddles two is stored at half speed."""
    length = shape[0] * shape[1] * np.dtype(kind).itemsize
    room = np.zeros(length + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + length].view(kind).reshape(shape)


def is_dense(graph: Graph, degree: float) -> bool:
    """Whether units have more than `degree` links, and a fair share of all they could have."""
    return 2 * graph.links > graph.size * (degree + graph.size / 16)


def sampler_for(
    survey: Survey,
    coldest: float,
    in_order: bool = False,
    shuffled: bool = False,
    chains: int = LANES,
) -> Strategy:
    """The quicker strategy that is precise enough to sample at `coldest` and above.

    `in_order` updates units in the network's own order, and `shuffled` picks each at random.
    """
    tolerance = _SAMPLING_PRECISION * coldest / np.sqrt(survey.graph.degrees.max(initial=1))
    if is_dense(survey.graph, 100) and not shuffled:
        step = survey.step(tolerance * 4, narrowest=1, share=1)
        # Beside a huge term, even the finest step may be too coarse for the others.
        if (
            step <= tolerance * 4
            or survey.is_exact(step, tolerance)
            or step < survey.smallest / 1e6
        ):
            return Dense(survey, step)
    step, reach = survey.step(np.inf, narrowest=1, share=0.98), survey.reach.max(initial=0)
    exact = survey.is_exact(step, tolerance)
    past_float32 = coldest < step * 1e-30 and survey.smallest < step * 1e-30
    strategy: Sparse
    kind: type = np.float64
    if shuffled or chains <= _FEW_CHAINS or past_float32:
        strategy = Solo(survey, survey.lay_out(step, in_order=True))
        strategy.shuffled, strategy.keeps_gaps = shuffled, exact or reach * 2.0**-46 <= tolerance
    else:
        strategy = Sparse(survey, survey.lay_out(step, in_order))
        if reach * 2.0**-24 <= tolerance or (exact and reach < step * 2**23):
            kind = np.float32
    precise = survey.wire(strategy.layout.order, step, kind, np.zeros(2, np.int64))[0]
    if exact:
        # A measure such as 0.1 divides with rounding, which would break ties at zero temperature.
        np.rint(precise.weights, out=precise.weights), np.rint(precise.biases, out=precise.biases)
    strategy.precise = precise._replace(neighbours=strategy.layout.wiring.neighbours)
    return strategy
