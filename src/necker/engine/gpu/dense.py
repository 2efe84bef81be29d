"""Sweeps of a dense graph on the GPU, with cached gaps and a group of threads for each chain.

The group updates a tile of units in order, a thread to a unit, and then adds the product of their
changes and their rows of the matrix to all gaps. Rows of units that did not flip are never read.

Gaps and weights are packed: an int64 holds the sum of `value << width * place` for up to four
units, so that one addition serves them all. `packing` is that width and log2 of that count.
"""

from typing import Any

import numpy as np
from numba import cuda, float32, float64, int32, int64, uint32

from necker.engine.gpu.blocks import BITS, Gpu, add_energy, bit, check_room, mask
from necker.engine.gpu.launching import GROUP, inlined, kernel, launch, launch_groups
from necker.engine.gpu.noise import next_noise, open_stream
from necker.engine.quantisation import LANE_LIMITS, Quantiser
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block
from necker.engine.words import Words
from necker.model.arrays import Integers

# In a sweep of few chains, at the temperatures of search, at which about one unit in ten flips.
NANOSECONDS_FOR_A_UNIT = 60
# A large card reads this many columns of the matrix in a nanosecond, and runs this many groups.
_COLUMNS_IN_A_NANOSECOND, _MOST_CHAINS = 400, 512
_MOST_BIDS, _NO_FLIP = GROUP + 1, 2 * GROUP


@inlined
def _column_of(unit: Any, packing: Any) -> Any:
    """The column that holds a unit, and its shift there."""
    width, log_count = packing
    return uint32(unit >> log_count), int32(width * (unit & ((1 << log_count) - 1)))


@inlined
def _unpack(packed: Any, shift: Any, width: Any) -> Any:
    # Rounding gives back what negative values in lower places have borrowed.
    upper = (int64(packed) + (int64(1) << shift >> 1)) >> shift
    return upper - ((upper + (int64(1) << (width - 1))) >> width << width)


@kernel
def _pack(wiring: Any, packing: Any, matrix: Any) -> None:
    """Fill a row of `matrix` for each unit, and a last one with the biases."""
    starts, neighbours, weights, biases = wiring
    i = cuda.grid(1)
    if i < len(matrix):
        for column in range(matrix.shape[1]):
            matrix[i, column] = 0
    if i < len(biases):
        for k in range(starts[i], starts[i + 1]):
            column, shift = _column_of(int64(neighbours[k]), packing)
            matrix[i, column] += int64(weights[k]) << shift
    elif i == len(biases):
        for j in range(len(biases)):
            column, shift = _column_of(j, packing)
            matrix[i, column] += int64(biases[j]) << shift


@kernel
def _fill_gaps(matrix: Any, words: Any, gaps: Any) -> None:
    chain, column = divmod(cuda.grid(1), gaps.shape[1])
    if chain < gaps.shape[0]:
        total = matrix[len(words), column]
        for i in range(len(words)):
            total += matrix[i, column] * int64(bit(words[i, chain // BITS], chain % BITS))
        gaps[chain, column] = total


@kernel
def _copy_gaps(gaps: Any, pairs: Any) -> None:
    pair, column = divmod(cuda.grid(1), gaps.shape[1])
    if pair < pairs.shape[1]:
        gaps[pairs[1, pair], column] = gaps[pairs[0, pair], column]


@inlined
def _after(packed: Any, matrix: Any, base: Any, flip: Any, column: Any) -> Any:
    """Packed gaps after a flip: twice the unit's place in the tile, and 1 if it was on."""
    weights = matrix[uint32(base + (flip >> 1)), column]
    return packed - weights if flip & 1 else packed + weights


@kernel
def _sweeps(matrix: Any, packing: Any, gaps: Any, words: Any, free: Any, rule: Any) -> None:
    heats, factors, logistic, before, key = rule
    chain, own, tile = uint32(cuda.blockIdx.x), int32(cuda.threadIdx.x), int32(cuda.blockDim.x)
    w, c, size = uint32(chain // BITS), uint32(chain % BITS), len(words)
    # Each unit that would flip bids its place, and the lowest bid is the tile's next flip.
    flips = cuda.shared.array(_MOST_BIDS, int32)
    for sweep in range(len(heats) - factors):
        heat = heats[factors + sweep] * heats[chain % factors]
        stream = open_stream(own, chain, before + sweep, key)
        for base in range(0, size, tile):
            flips[own] = flips[tile] = _NO_FLIP
            cuda.syncthreads()
            i = min(base + own, size - 1)
            column, shift = _column_of(i, packing)
            packed, on = gaps[chain, column], bit(words[i, w], c)
            waiting = base + own < size and bit(free[i, w & 1], c)
            noise, stream = next_noise(stream, logistic)
            count, bid = uint32(0), int32(2 * own + on)
            while True:
                if waiting:
                    gap = float32(_unpack(packed, shift, packing[0]))
                    if (gap if on else -gap) < noise * heat:
                        cuda.atomic.min(flips, count, bid)
                cuda.syncthreads()
                flip = flips[count]
                if flip == _NO_FLIP:
                    break
                if flip == bid:
                    cuda.atomic.xor(words, (i, w), mask(c))
                count, waiting = uint32(count + 1), waiting and flip < bid
                if waiting:
                    packed = _after(packed, matrix, base, flip, column)
            column = uint32(own)
            while count and column < gaps.shape[1]:
                packed = gaps[chain, column]
                for k in range(count):
                    packed = _after(packed, matrix, base, flips[k], column)
                gaps[chain, column], column = packed, uint32(column + tile)
            cuda.syncthreads()


@kernel
def _sum_energies(
    biases: Any, packing: Any, gaps: Any, words: Any, totals: Any, scale: Any
) -> None:
    chain, twice = cuda.blockIdx.x, float64(0)
    for i in range(cuda.threadIdx.x, len(words), cuda.blockDim.x):
        if bit(words[i, chain // BITS], chain % BITS):
            column, shift = _column_of(i, packing)
            twice += float64(_unpack(gaps[chain, column], shift, packing[0])) + float64(biases[i])
    add_energy(totals, chain, twice, scale)


class DenseGpu(Gpu):
    """Keeps each chain's gaps as whole numbers of `step`, in as few bits as they need."""

    def __init__(self, quantiser: Quantiser, step: float) -> None:
        super().__init__(quantiser, quantiser.lay_out(step, in_order=True))
        wiring = self.layout.wiring
        narrow = (
            wiring.tiers[1] == self.size and abs(wiring.weights).max(initial=0) <= LANE_LIMITS[1]
        )
        self._packing = (16, 2) if narrow else (32, 1) if wiring.weights.itemsize == 4 else (63, 0)
        self._columns = -(-self.size >> self._packing[1])
        # Past this many chains, they would wait for each other's reading.
        chains = 10 * NANOSECONDS_FOR_A_UNIT * _COLUMNS_IN_A_NANOSECOND // max(self._columns, 1)
        self.width = min(LANES * max(round(chains / LANES), 1), _MOST_CHAINS)
        self.bytes_per_chain_unit += 8 >> self._packing[1]
        check_room(8 * (self.size + 1) * self._columns, "this network's matrix")
        self.matrix = cuda.device_array((self.size + 1, self._columns), np.int64)
        launch(_pack, self.size + 1, self.wiring, self._packing, self.matrix)

    def upload(self, words: Words, free: Words, lanes: int, key: Words) -> Block:
        block = super().upload(words, free, lanes, key)
        block.gaps = gaps = cuda.device_array((lanes, self._columns), np.int64)
        launch(_fill_gaps, gaps.size, self.matrix, block.words, gaps)
        return block

    def work(self, lanes: int) -> int:
        reading = lanes * self._columns / _COLUMNS_IN_A_NANOSECOND / 10
        return int(3 * self.size * max(NANOSECONDS_FOR_A_UNIT, reading))

    def copy(self, block: Block, sources: Integers, targets: Integers) -> None:
        super().copy(block, sources, targets)
        pairs = cuda.to_device(np.array([sources, targets], np.int64))
        launch(_copy_gaps, len(sources) * self._columns, block.gaps, pairs)

    def _sweep(self, block: Block, rule: tuple) -> None:
        state = self.matrix, self._packing, block.gaps, block.words, block.free
        launch_groups(_sweeps, block.lanes, self.size, *state, rule)

    def _sum_energies(self, block: Block, totals: Any, scale: float) -> None:
        state = self.wiring[3], self._packing, block.gaps, block.words
        launch_groups(_sum_energies, block.lanes, self.size, *state, totals, scale)
