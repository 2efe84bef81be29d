"""The sizes of each unit's weights, in one pass. Long rows are summed 64 weights at a time."""

from typing import NamedTuple

import numpy as np

from necker.engine.simd.vectors import LANES, lane_sum, load, lowest_bit, maximum, splat
from necker.model.arrays import Floats, Indices
from necker.model.graph import Graph
from necker.runtime.jit import lean_kernel


class RowSums(NamedTuple):
    """For each unit: the sum of its weights, of their sizes and of their squares; the top size."""

    total: Floats
    spread: Floats
    squares: Floats
    largest: Floats


def row_sums(graph: Graph, weights: Floats) -> RowSums:
    """Of read-only `weights` that are aligned with the graph's neighbours."""
    sums = np.empty((4, graph.size))
    _sum_rows(graph.starts, weights, sums)
    return RowSums(sums[0], sums[1], sums[2], sums[3])


@lean_kernel
def _sum_rows(starts: Indices, weights: Floats, sums: Floats) -> None:
    for i in range(len(starts) - 1):
        begin, end = np.int64(starts[i]), np.int64(starts[i + 1])
        total = spread = squares = largest = 0.0
        if end - begin >= LANES:
            totals = spreads = squared = zeros = splat(0, weights)
            while end - begin >= LANES:
                part = load(weights, begin)
                sizes = maximum(part, zeros - part)
                totals, spreads, squared = totals + part, spreads + sizes, squared + part * part
                larger = np.uint64(1)
                while larger:
                    largest = max(largest, abs(weights[begin + lowest_bit(larger)]))
                    larger = splat(largest, weights) < sizes
                begin += LANES
            total, spread, squares = lane_sum(totals), lane_sum(spreads), lane_sum(squared)
        for k in range(np.uint64(begin), np.uint64(end)):
            total += weights[k]
            spread += abs(weights[k])
            squares += weights[k] * weights[k]
            largest = max(largest, abs(weights[k]))
        sums[0, i], sums[1, i], sums[2, i], sums[3, i] = total, spread, squares, largest
