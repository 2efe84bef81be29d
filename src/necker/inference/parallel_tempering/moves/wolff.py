"""Wolff's (1989) cluster flip in 64 lanes at once, for networks without frustration.

Near and below a critical point, single flips move the walls between domains too slowly.
"""

from typing import Any, NamedTuple

import numpy as np

from necker.engine.layout import Wiring
from necker.engine.noise import (
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    next_below,
    open_stream,
)
from necker.engine.simd.vectors import convert, load, splat, where
from necker.engine.words import ALL_LANES, Words
from necker.model.arrays import Floats, Indices
from necker.runtime.jit import lean_inlined

_ONE = np.uint64(1)


class WolffBuffers(NamedTuple):
    """Room to grow clusters, which is empty if the move is not used.

    `links` numbers each entry of the wiring by its link, in the order of their later ends.
    `fields` is twice each unit's mean gap, or empty where there are no fields.
    """

    links: Indices
    fields: Floats
    bonds: Words
    inside: Words
    queue: Indices
    queued: Any


def wolff_buffers(size: int, links: Indices, fields: Floats) -> WolffBuffers:
    """What one thread needs to flip clusters in a network of this size."""
    bonds, inside = np.empty(len(links) // 2, np.uint64), np.zeros(size, np.uint64)
    return WolffBuffers(
        links, fields, bonds, inside, np.empty(size + 1, np.uint32), np.zeros(size, bool)
    )


NO_WOLFF = wolff_buffers(0, np.zeros(0, np.uint32), np.zeros(0))


def number_links(wiring: Wiring) -> Indices:
    """The `links` of `WolffBuffers`."""
    size = len(wiring.biases)
    owners, others = np.repeat(np.arange(size), np.diff(wiring.starts)), wiring.neighbours
    keys, later = np.maximum(owners, others) * size + np.minimum(owners, others), others < owners
    links = np.cumsum(later) - 1
    twins = np.argsort(keys, kind="stable").reshape(-1, 2)
    links[twins[:, 0]] = links[twins[:, 1]]
    return links.astype(np.uint32)


@lean_inlined
def _grow(wiring: Wiring, buffers: WolffBuffers, source: Any) -> None:
    """Spread from `source` along the bonds. A unit is visited again if it joins in more lanes."""
    inside, queue, queued = buffers.inside, buffers.queue, buffers.queued
    inside[source], queue[0] = ALL_LANES, source
    head, tail, length = np.uint64(0), _ONE, np.uint64(len(queue))
    while head != tail:
        i = np.uint64(queue[head])
        head = head + _ONE if head + _ONE < length else np.uint64(0)
        queued[i], lanes = False, inside[i]
        for k in range(wiring.starts[i], wiring.starts[i + _ONE]):
            j = wiring.neighbours[k]
            joining = lanes & buffers.bonds[buffers.links[k]] & ~inside[j]
            # No branch: whether a neighbour joins cannot be predicted.
            inside[j], queue[tail], due = inside[j] | joining, j, (joining != 0) & ~queued[j]
            queued[j], tail = queued[j] | due, tail + np.uint64(due)
            tail = tail if tail < length else np.uint64(0)


@lean_inlined
def flip_cluster(
    wiring: Wiring,
    half: Wiring,
    buffers: WolffBuffers,
    words: Words,
    seeds: Seeds,
    heats: Any,
    seed: Words,
) -> None:
    """Flip the cluster of one random unit in each lane. `half` lists each link once."""
    stream, heat, size = open_stream(seeds), load(heats, 0), np.uint64(len(words))
    # A satisfied link of weight w holds with probability 1 - exp(-|w| / 2T).
    for i in range(size):
        for k in range(half.starts[i], half.starts[i + _ONE]):
            differ, weight = words[i] ^ words[half.neighbours[k]], half.weights[k]
            holds = fresh_noise(stream, True) * heat < abs(weight) / 2
            buffers.bonds[k] = holds & (~differ if weight > 0 else differ)
            stream = advance_stream(stream)
    source, seed[0] = next_below(seed[0], size)
    _grow(wiring, buffers, source)
    flips = ALL_LANES
    if len(buffers.fields):
        cost = splat(0, buffers.fields)
        for i in range(size):
            gain = splat(buffers.fields[i] / 2, cost)
            cost = where(buffers.inside[i], where(words[i], cost + gain, cost - gain), cost)
        flips = convert(cost, heat) < fresh_noise(stream, False) * heat
        stream = advance_stream(stream)
    close_stream(seeds, stream)
    for i in range(size):
        words[i] ^= buffers.inside[i] & flips
        buffers.inside[i] = 0
