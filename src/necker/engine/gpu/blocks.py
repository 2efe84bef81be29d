"""Blocks that hold thousands of chains and live on the GPU.

Bit c of `words[i, w]` is unit i in chain 32 w + c.
"""

from typing import Any

import numpy as np
from numba import cuda, int64, uint32, uint64

from necker.engine.gpu.launching import inlined, kernel, launch
from necker.engine.gpu.noise import NATS_PER_BIT
from necker.engine.layout import Layout
from necker.engine.noise import Rules, seed_streams
from necker.engine.quantisation import Quantiser
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import ONE_TEMPERATURE, Block, Strategy
from necker.engine.words import ALL_LANES, Words
from necker.model.arrays import Floats, Integers, Singles
from necker.runtime.memory import check_memory

BITS = 32


@inlined
def mask(place: Any) -> Any:
    return uint32(uint64(1) << uint64(place))


@inlined
def bit(word: Any, place: Any) -> Any:
    return (word & mask(place)) != 0


@inlined
def add_energy(totals: Any, chain: Any, twice: Any, scale: Any) -> None:
    """Whole numbers give the same sum in whatever order the threads arrive."""
    cuda.atomic.add(totals, chain, int64(twice * scale))


@kernel
def _take_chains(words: Any, sources: Any, taken: Any) -> None:
    """Chain 32 w + c of `taken` becomes chain `sources[c, w]` of `words`."""
    i, w = divmod(cuda.grid(1), words.shape[1])
    if i < words.shape[0]:
        word = uint32(0)
        for c in range(BITS):
            source = sources[c, w]
            if bit(words[i, source >> uint32(5)], source & uint32(31)):
                word = uint32(word | mask(c))
        taken[i, w] = word


def check_room(needed: float, job: str) -> None:
    """Refuse a job that needs more bytes than the card has free."""
    check_memory(int(needed), job, cuda.current_context().get_memory_info().free, "GPU")


class Gpu(Strategy):
    """What the GPU's strategies share. A search sweep is Metropolis's rule with fresh noise."""

    bytes_per_chain_unit = 2 / 8
    overhead = 6_000_000

    def __init__(self, quantiser: Quantiser, layout: Layout) -> None:
        super().__init__(quantiser, layout)
        parts = layout.wiring[:4]
        check_room(sum(part.nbytes for part in parts), "this network")
        self.wiring = tuple(cuda.to_device(part) for part in parts)
        # A power of two that makes the most of 63 bits for twice an energy.
        self._scale = 2.0 ** (
            60 - np.frexp(quantiser.gap_bounds.sum() / layout.step + self.size)[1]
        )

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        """`words` has a column for each 64 chains; one column stands for all."""
        order, key = self.layout.order, rng.integers(0, 2**64, 1, np.uint64)
        free = np.full(self.size, ALL_LANES) if free is None else free[order]
        block = self.upload(words[order], free, lanes, key)
        block.seeds = seed_streams(rng, 1)[0]
        return block

    def upload(self, words: Words, free: Words, lanes: int, key: Words) -> Block:
        """A block on the GPU, from words that are in the strategy's order already."""
        check_room(self.size * lanes * self.bytes_per_chain_unit, f"{lanes:,} chains")

        def place(words: Words, columns: int) -> Any:
            wide = np.empty((self.size, columns), np.uint64)
            wide[:] = words if words.ndim == 2 else words[:, None]
            return cuda.to_device(wide.view(np.uint32))

        no_streams = np.empty(0, np.uint16)
        return Block(place(words, -(-lanes // LANES)), place(free, 1), lanes, no_streams, key)

    def fetch(self, words: Any) -> Words:
        """Words from the GPU in the strategy's order, with a column for each 64 chains."""
        return words.copy_to_host().view(np.uint64)

    def words(self, block: Block) -> Words:
        placed = self.fetch(block.words)
        words = np.empty_like(placed)
        words[self.layout.order] = placed
        return words if block.lanes > LANES else words[:, 0]

    def on_host(self, block: Block) -> tuple[Words, Words]:
        return self.fetch(block.words)[:, 0], self.fetch(block.free)[:, 0]

    def copy(self, block: Block, sources: Integers, targets: Integers) -> None:
        origins = np.arange(BITS * block.words.shape[1], dtype=np.uint32)
        origins[targets] = sources
        by_bit = cuda.to_device(origins.reshape(-1, BITS).T.copy())
        taken = cuda.device_array_like(block.words)
        launch(_take_chains, taken.size, block.words, by_bit, taken)
        block.words = taken

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: Singles = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        """`lane_factors` has a multiple of 64 entries, and repeats along the chains."""
        rules = np.full(len(temperatures), metropolis)
        changes, key = np.flatnonzero(np.diff(rules)) + 1, block.search_seed[0]
        # One launch has one rule.
        for run in np.split(np.arange(len(rules)), changes):
            heats = np.concatenate([lane_factors, self.in_steps(temperatures[run]) * NATS_PER_BIT])
            noise = np.float32(not rules[run].any()), block.sweeps, key
            self._sweep(block, (cuda.to_device(heats), len(lane_factors), *noise))
            block.sweeps += len(run)
        # Launches return at once, and the time loop must see the true pace.
        cuda.synchronize()

    def search(self, block: Block, temperatures: Floats) -> None:
        self.sample(block, temperatures, metropolis=True)

    def energies(self, block: Block) -> Floats:
        totals = cuda.to_device(np.zeros(BITS * block.words.shape[1], np.int64))
        self._sum_energies(block, totals, self._scale)
        return totals.copy_to_host()[: block.lanes] / (-2 * self._scale) * self.layout.step

    def _sweep(self, block: Block, rule: tuple) -> None:
        """`rule`: factors and temperatures in one array, how many factors, and the noise."""
        raise NotImplementedError

    def _sum_energies(self, block: Block, totals: Any, scale: float) -> None:
        """Add `scale` times the gap and bias of each unit that is on to its chain's total."""
        raise NotImplementedError
