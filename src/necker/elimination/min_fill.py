"""The min-fill order: greedily eliminate the vertex whose neighbours need the fewest new links.

A bias for each vertex turns the same kernel into a randomised min-fill, or a frontal order.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.runtime.clock import working_time
from necker.runtime.jit import lean_inlined, lean_kernel

# Places in the array of counters that lets the kernel pause and go on.
PAIRS, JOINED, ARCS, STEP, LISTED, EFFORT, ENTRIES = range(7)
PAUSED, DONE, TOO_WIDE, FULL = range(4)
SLICE = 2_000_000
# What one attempt costs before it looks at any link, in units of effort (about 10 ns each).
FIXED_EFFORT = 4_000


@dataclass(frozen=True, eq=False)
class Order:
    """Step t eliminates `variables[t]`, whose neighbours by then are `separators[starts[t]:...]`.

    `entries` is the total size of the tables over each variable and its neighbours.
    """

    variables: Integers
    starts: Integers
    separators: Integers
    entries: float


class FillScore(NamedTuple):
    """A vertex scores its fill + `bias` + `weight` * log2(table size); the lowest goes next.

    Vertices whose fill is at most `eager` go before all others.
    """

    bias: Floats
    weight: float
    eager: int


def eliminate_greedily(
    first: Integers,
    second: Integers,
    sizes: Integers,
    score: FillScore,
    most_entries: float,
    most_effort: float,
    deadline: float,
) -> tuple[Order | None, float]:
    """An order for the distinct links (`first`, `second`), or None past a limit; and the effort."""
    count, links = len(sizes), len(first)
    bits = np.log2(np.maximum(sizes, 2))
    widest = np.log2(most_entries) + 1e-6
    room, effort = 2 * links + 1024, float(FIXED_EFFORT)
    while True:
        pairs = np.empty((links + int(widest) ** 2, 2), np.int64)
        pairs[:links, 0], pairs[:links, 1] = first, second
        counters = np.array([links, 0, 0, 0, 0, 0, 0], np.float64)
        order, starts = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
        separators = np.empty(room, np.int64)
        state = (
            np.full(2 << room.bit_length(), -1),
            np.full(count, -1),
            np.empty((2 * room, 2), np.int64),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            bits.copy(),
            np.full(2 << count.bit_length(), np.inf),
            np.arange(count),
            np.ones(count, np.int64),
        )
        outcome = PAUSED
        while outcome == PAUSED:
            if effort + counters[EFFORT] > most_effort or working_time() > deadline:
                return None, effort + counters[EFFORT]
            pause = min(counters[EFFORT] + SLICE, most_effort)
            limits = widest, float(most_entries), float(pause)
            outcome = _eliminate(
                bits, *score, *limits, pairs, *state, counters, order, starts, separators
            )
        effort += counters[EFFORT]
        if outcome == DONE:
            return Order(order, starts, separators[: starts[-1]], counters[ENTRIES]), effort
        if outcome == TOO_WIDE:
            return None, effort
        room *= 3


@lean_inlined
def _slot(linked: Integers, a: int, b: int) -> int:
    """Where the link between a and b stands in the hash set, or the empty place that awaits it."""
    key = min(a, b) << 32 | max(a, b)
    mask = len(linked) - 1
    slot = (key * 0x2545F4914F6CDD1D >> 33) & mask
    while linked[slot] != key and linked[slot] >= 0:
        slot = (slot + 1) & mask
    return slot


@lean_kernel
def _eliminate(
    bits: Floats,
    bias: Floats,
    weight: float,
    eager: int,
    widest: float,
    most_entries: float,
    pause: float,
    pairs: Integers,
    linked: Integers,
    heads: Integers,
    arcs: Integers,
    degrees: Integers,
    triangles: Integers,
    table_bits: Floats,
    scores: Floats,
    stale: Integers,
    flags: Integers,
    counters: Floats,
    order: Integers,
    starts: Integers,
    separators: Integers,
) -> int:
    """Eliminate until the effort reaches `pause`.

    A vertex's fill follows from its degree and the triangles through it, both kept current as
    links come and go. `arcs` holds linked lists of (neighbour, next arc), `scores` a tournament
    tree, and `flags` 1 for a vertex that waits in `stale` to be scored and -1 for one that is gone.
    """
    count, leaves = len(bits), len(scores) // 2
    pending, joined = int(counters[PAIRS]), int(counters[JOINED])
    used, step, listed = int(counters[ARCS]), int(counters[STEP]), int(counters[LISTED])
    effort, entries = counters[EFFORT], counters[ENTRIES]
    if step == 0:
        listed = count
    while step < count and effort <= pause:
        if joined < pending:
            a, b = pairs[joined, 0], pairs[joined, 1]
            joined += 1
            effort += 1
            slot = _slot(linked, a, b)
            if linked[slot] >= 0:
                continue
            if used == len(arcs):
                counters[EFFORT] = effort
                return FULL
            linked[slot] = min(a, b) << 32 | max(a, b)
            if degrees[a] > degrees[b]:
                a, b = b, a
            arc, previous = heads[a], -1
            while arc >= 0:
                other, following = arcs[arc, 0], arcs[arc, 1]
                effort += 1
                if flags[other] < 0 and previous >= 0:
                    arcs[previous, 1] = following
                else:
                    previous = arc
                if flags[other] >= 0 and linked[_slot(linked, other, b)] >= 0:
                    triangles[a] += 1
                    triangles[b] += 1
                    triangles[other] += 1
                    if flags[other] == 0:
                        flags[other], stale[listed] = 1, other
                        listed += 1
                arc = following
            for _ in range(2):
                arcs[used, 0], arcs[used, 1], heads[a] = b, heads[a], used
                degrees[a] += 1
                table_bits[a] += bits[b]
                used += 1
                a, b = b, a
            continue

        for k in range(listed):
            v = stale[k]
            fill = degrees[v] * (degrees[v] - 1) // 2 - triangles[v]
            score = fill - 2.0 if fill <= eager else fill + bias[v] + weight * table_bits[v]
            if flags[v] < 0 or table_bits[v] > widest:
                score = np.inf
            flags[v] = min(flags[v], 0)
            node = leaves + v
            while node and scores[node] != score:
                scores[node] = score
                score = min(score, scores[node ^ 1])
                node >>= 1
        effort += 3 * listed
        # The links that are left must all fall into separators, at best evenly.
        spread = (used // 2 - starts[step]) / (count - step)
        if scores[1] == np.inf or entries + (count - step) * 2.0 ** (spread + 1) > most_entries:
            counters[EFFORT] = effort
            return TOO_WIDE
        node = 1
        while node < leaves:
            node = 2 * node + (scores[2 * node + 1] < scores[2 * node])
        v = node - leaves
        order[step], flags[v], stale[0] = v, -1, v
        entries += 2.0 ** table_bits[v]
        listed, pending, joined = 1, 0, 0
        begin = end = starts[step]
        arc = heads[v]
        while arc >= 0:
            other, arc = arcs[arc, 0], arcs[arc, 1]
            if flags[other] < 0:
                continue
            degrees[other] -= 1
            table_bits[other] -= bits[v]
            flags[other], stale[listed] = 1, other
            listed += 1
            for k in range(begin, end):
                if linked[_slot(linked, other, separators[k])] >= 0:
                    triangles[other] -= 1
                    triangles[separators[k]] -= 1
                else:
                    pairs[pending, 0], pairs[pending, 1] = other, separators[k]
                    pending += 1
            effort += end - begin
            separators[end] = other
            end += 1
        step += 1
        starts[step] = end
    counters[PAIRS], counters[JOINED], counters[ARCS] = pending, joined, used
    counters[STEP], counters[LISTED] = step, listed
    counters[EFFORT], counters[ENTRIES] = effort, entries
    return DONE if step == count else PAUSED
