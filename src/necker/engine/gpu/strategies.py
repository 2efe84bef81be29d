"""Strategies whose blocks hold thousands of chains and live on the GPU."""

import warnings
from typing import Any

import numpy as np
from numba import cuda, from_dtype
from numpy.typing import NDArray

from necker.engine import dense
from necker.engine.gpu import kernels
from necker.engine.gpu.kernels import BITS, CHUNK, ROWS
from necker.engine.noise import seed_streams
from necker.engine.strategy import Block, Strategy
from necker.engine.vectors import LANES
from necker.engine.wiring import Layout, Survey
from necker.engine.words import ALL_LANES, Words
from necker.model.graph import Floats
from necker.model.memory import check_memory

_GROUP = 256
# A block is this many units times chains wide, within the limits on its chains: enough to fill a
# large card.
_FULL_CARD, _MOST_CHAINS = 2**26, 8192
_MOST_PARTS = 1024


def _launch(kernel: Any, threads: int, *arguments: Any) -> None:
    if threads:
        with warnings.catch_warnings():
            # A colour with few units cannot fill the card, and the user can do nothing about it.
            # Where colorama is installed, the message starts with an escape code.
            warnings.filterwarnings("ignore", ".*Grid size")
            kernel[-(-threads // _GROUP), min(threads, _GROUP)](*arguments)


def _fetch_words(columns: Any) -> Words:
    return columns.copy_to_host().view(np.uint64)


def _check_room(needed: int, job: str) -> None:
    check_memory(needed, job, cuda.current_context().get_memory_info().free, "GPU")


class Gpu(Strategy):
    """What the two strategies share. A search sweep is Metropolis's rule with fresh noise."""

    bytes_per_chain_unit = 3 / 8

    def __init__(self, survey: Survey, layout: Layout) -> None:
        super().__init__(survey, layout)
        self.width = LANES * max(min(_FULL_CARD // max(self.size, 1), _MOST_CHAINS) // LANES, 1)
        parts = layout.wiring[:4]
        _check_room(sum(part.nbytes for part in parts), "this network")
        self.wiring = tuple(cuda.to_device(part) for part in parts)
        self.kind = layout.wiring.weights.dtype
        self.kernels = kernels.for_type(from_dtype(self.kind))

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        """`words` has a column for each 64 chains; one column stands for all.

        The block's own words and `free` are on the GPU, 32 chains to a column.
        """
        shape = self.size, -(-lanes // LANES)
        _check_room(int(self.size * lanes * self.bytes_per_chain_unit), f"{lanes:,} chains")

        def place(columns: Words) -> Any:
            columns = np.broadcast_to(columns if columns.ndim == 2 else columns[:, None], shape)
            return cuda.to_device(np.ascontiguousarray(columns[self.layout.order]).view(np.uint32))

        free = np.full(self.size, ALL_LANES) if free is None else free
        key = rng.integers(0, 2**64, 1, np.uint64)
        block = Block(place(words), place(free), lanes, seed_streams(rng, 1)[0], key)
        self._refresh(block)
        return block

    def _refresh(self, block: Block) -> None:
        """Bring what is kept beside the words up to date."""

    def words(self, block: Block) -> Words:
        placed = _fetch_words(block.words)
        words = np.empty_like(placed)
        words[self.layout.order] = placed
        return words if block.lanes > LANES else words[:, 0]

    def on_host(self, block: Block) -> tuple[Words, Words]:
        words, free = (_fetch_words(x)[:, 0] for x in (block.words, block.free))
        return words, free

    def work(self, lanes: int) -> int:
        # An estimate: some ten microseconds a launch, and a hundred times one core's pace.
        return 60_000 * self._launches() + super().work(lanes) * lanes // (100 * LANES)

    def copy(self, block: Block, sources: NDArray[np.int64], targets: NDArray[np.int64]) -> None:
        origins = np.arange(BITS * block.words.shape[1], dtype=np.int32)
        origins[targets] = sources
        taken = cuda.device_array_like(block.words)
        _launch(kernels.take_chains, taken.size, block.words, cuda.to_device(origins), taken)
        block.words = taken
        self._refresh(block)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] | None = None,
        metropolis: bool = False,
    ) -> None:
        factors = np.ones(BITS * block.words.shape[1], np.float32)
        if lane_factors is not None:
            factors[: block.lanes] = lane_factors[: block.lanes]
        by_bit = cuda.to_device(np.ascontiguousarray(factors.reshape(-1, BITS).T))
        for temperature in self.in_steps(temperatures):
            self._sweep(
                block, by_bit, (temperature, metropolis, block.sweeps, block.search_seed[0])
            )
            block.sweeps += 1
        # Launches return at once, and the time loop must see the true pace.
        cuda.synchronize()

    def search(self, block: Block, temperatures: Floats) -> None:
        self.sample(block, temperatures, metropolis=True)

    def energies(self, block: Block) -> Floats:
        count, columns = min(-(-self.size // CHUNK), _MOST_PARTS), block.words.shape[1]
        parts = cuda.device_array((count, BITS * columns), np.float64)
        _launch(self.kernels.weigh, count * columns, self.wiring, block.words, parts)
        return parts.copy_to_host().sum(axis=0)[: block.lanes] * self.layout.step

    def _sweep(self, block: Block, factors: Any, rule: tuple) -> None:
        raise NotImplementedError

    def _launches(self) -> int:
        raise NotImplementedError


class SparseGpu(Gpu):
    """One launch for each colour, with a thread for each unit and 32 chains."""

    def __init__(self, survey: Survey, tolerance: float) -> None:
        step = survey.step(np.inf, narrowest=1)
        order = np.argsort(survey.graph.colours, kind="stable").astype(np.uint32)
        wiring, errors = survey.wire_precisely(order, step, tolerance)
        super().__init__(survey, Layout(wiring, step, order, errors))
        self.bounds = self.layout.colour_bounds(survey.graph).tolist()

    def _sweep(self, block: Block, factors: Any, rule: tuple) -> None:
        state = self.wiring, block.words, block.free, factors
        for begin, end in zip(self.bounds, self.bounds[1:], strict=False):
            threads = (end - begin) * block.words.shape[1]
            _launch(self.kernels.update_colour, threads, *state, begin, end, rule)

    def _launches(self) -> int:
        return len(self.bounds) - 1


class DenseGpu(Gpu):
    """Update 32 units in order, then add their changes to all gaps by one matrix product."""

    bytes_per_chain_unit = 8.5

    def __init__(self, survey: Survey, step: float) -> None:
        super().__init__(survey, survey.lay_out(step, in_order=True))
        side = -(-self.size // BITS) * BITS
        _check_room(side * side * self.kind.itemsize, "this network's matrix")
        matrix = np.zeros((side, side), self.kind)
        dense.fill_matrix(self.layout.wiring, matrix)
        self.matrix = cuda.to_device(matrix)

    def _refresh(self, block: Block) -> None:
        if block.gaps is None:
            chains = BITS * block.words.shape[1]
            block.gaps = cuda.device_array((self.size, chains), self.kind)
            block.tables = (cuda.device_array((BITS, chains), self.kind),)
        _launch(self.kernels.fill_gaps, block.words.size, self.wiring, block.words, block.gaps)

    def _sweep(self, block: Block, factors: Any, rule: tuple) -> None:
        kept, (changes,) = (self.matrix, block.gaps), block.tables
        chains, state = changes.shape[1], (block.words, block.free)
        for base in range(0, self.size, BITS):
            _launch(self.kernels.update_tile, chains, *kept, state, factors, base, changes, rule)
            _launch(self.kernels.add_product, -(-self.size // ROWS) * chains, *kept, base, changes)

    def _launches(self) -> int:
        return 2 * -(-self.size // BITS)
