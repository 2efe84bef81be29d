"""Chromatic sweeps of a sparse graph on the GPU, with a thread for a unit in 32 chains.

Neighbouring threads take neighbouring words of one unit, so a warp reads memory in one piece and
never diverges. One launch makes many sweeps, and all its threads meet after each colour.
"""

from typing import Any

import numpy as np
from numba import cuda, float32, float64, uint32, uint64

from necker.engine.gpu.blocks import BITS, Gpu, add_energy, bit, mask
from necker.engine.gpu.launching import inlined, kernel, launch, resident_threads
from necker.engine.gpu.noise import next_noise, open_stream
from necker.engine.layout import Layout
from necker.engine.quantisation import Quantiser
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block
from necker.model.graph import Graph

# So many updates in each colour fill a large card. More chains would only shorten the anneal.
_FULL_CARD, _MOST_CHAINS = 2**20, 2048
# Summing energies takes this many threads, and at most the second number add to one total.
_ENERGY_THREADS, _MOST_PARTS = 2**16, 2**13


@inlined
def _sum_gaps(wiring: Any, words: Any, i: Any, w: Any, gaps: Any) -> None:
    starts, neighbours, weights, biases = wiring
    for c in range(BITS):
        gaps[c] = biases[i]
    for k in range(starts[i], starts[i + uint32(1)]):
        word, weight = words[neighbours[k], w], weights[k]
        for c in range(BITS):
            if bit(word, c):
                gaps[c] += weight


@kernel
def _sweeps(wiring: Any, bounds: Any, words: Any, free: Any, rule: Any) -> None:
    heats, factors, logistic, before, key = rule
    grid, gaps = cuda.cg.this_grid(), cuda.local.array(BITS, wiring[2].dtype)
    columns, threads = uint32(words.shape[1]), uint32(cuda.gridsize(1))
    span, period = min(columns, threads), uint32(factors // BITS)
    rows, (row, column) = uint32(threads // span), divmod(uint32(cuda.grid(1)), span)
    for sweep in range(len(heats) - factors):
        temperature = heats[factors + sweep]
        for colour in range(len(bounds) - 1):
            end = bounds[colour + 1] if row < rows else uint32(0)
            i, w = uint32(bounds[colour] + row), uint32(column)
            while i < end:
                _sum_gaps(wiring, words, i, w, gaps)
                own, flips = words[i, w], uint32(0)
                stream = open_stream(i, w, before + sweep, key)
                first = uint64(uint32(w % period)) * uint64(BITS)
                for c in range(BITS):
                    noise, stream = next_noise(stream, logistic)
                    cost = float32(gaps[c] if bit(own, c) else -gaps[c])
                    if cost < noise * temperature * heats[first + uint64(c)]:
                        flips = uint32(flips | mask(c))
                words[i, w] = own ^ (flips & free[i, w & uint32(1)])
                w = uint32(w + span)
                if w >= columns:
                    i, w = uint32(i + rows), uint32(column)
            grid.sync()


@kernel
def _sum_energies(wiring: Any, words: Any, parts: Any, totals: Any, scale: Any) -> None:
    part, w = divmod(uint64(cuda.grid(1)), uint64(words.shape[1]))
    if part < uint64(parts):
        gaps, twice = cuda.local.array(BITS, wiring[2].dtype), cuda.local.array(BITS, float64)
        for c in range(BITS):
            twice[c] = 0
        for i in range(part, uint64(words.shape[0]), uint64(parts)):
            _sum_gaps(wiring, words, i, w, gaps)
            for c in range(BITS):
                if bit(words[i, w], c):
                    twice[c] += float64(gaps[c]) + float64(wiring[3][i])
        for c in range(BITS):
            add_energy(totals, uint64(BITS) * w + uint64(c), twice[c], scale)


def least_time(graph: Graph) -> float:
    """Nanoseconds for a sweep of few chains: each colour waits for memory, link after link."""
    return (int(graph.colours.max(initial=0)) + 1) * (4500 + 600 * graph.links / max(graph.size, 1))


class SparseGpu(Gpu):
    """Sums each gap along the links, in float32 if that is within `tolerance`."""

    def __init__(self, quantiser: Quantiser, tolerance: float) -> None:
        graph, step = quantiser.graph, quantiser.step(np.inf, narrowest=1)
        order = np.arange(graph.size) if graph.nearby_order is None else graph.nearby_order
        order = order[np.argsort(graph.colours[order], kind="stable")].astype(np.uint32)
        wiring, errors = quantiser.wire_precisely(order, step, tolerance)
        super().__init__(quantiser, Layout(wiring, step, order, errors))
        bounds = self.layout.colour_bounds(graph)
        self._bounds = cuda.to_device(bounds.astype(np.uint32))
        self._least_time, self._largest_colour = least_time(graph), int(np.diff(bounds).max())
        chains = min(_FULL_CARD * (len(bounds) - 1) // max(self.size, 1), _MOST_CHAINS)
        self.width, self._threads = LANES * max(chains // LANES, 1), 0

    def work(self, lanes: int) -> int:
        updating = lanes * (self.size + self.quantiser.graph.links / 4) / 900
        return int(3 * np.hypot(self._least_time, updating))

    def _sweep(self, block: Block, rule: tuple) -> None:
        state = self.wiring, self._bounds, block.words, block.free
        if not self._threads:
            # A launch with no sweeps compiles the kernel, whose registers set the limit.
            launch(_sweeps, 1, *state, (rule[0], len(rule[0]), *rule[2:]))
            self._threads = resident_threads(_sweeps)
        launch(
            _sweeps, min(self._largest_colour * block.words.shape[1], self._threads), *state, rule
        )

    def _sum_energies(self, block: Block, totals: Any, scale: float) -> None:
        columns = block.words.shape[1]
        parts = min(-(-_ENERGY_THREADS // columns), _MOST_PARTS, self.size)
        launch(_sum_energies, parts * columns, self.wiring, block.words, parts, totals, scale)
