"""Flip droplets: connected sets of units on which two low states differ, or agree.

Strong links hold such a set together, so single flips hardly ever turn it over, although turning
it whole may cost little. Flipping a set that was chosen beforehand, by the logistic rule on its
cost, keeps the distribution whatever the set; good sets only make it quicker. Each team learns
from its own states, so that teams stay independent.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from necker.engine.words import Words
from necker.model.arrays import Floats, Indices, Integers
from necker.model.variables import ranks, starts_of
from necker.runtime.jit import lean_inlined, lean_kernel

_ONE = np.uint64(1)
# Trying a droplet costs as much as this many of its units and border links.
_OVERHEAD = 16
# A team keeps as many droplets as it tries in this many rounds, within a limit on memory.
_ROUNDS_FOR_ALL, _MOST_TERMS = 32, 2**21
# A link is strong if its weight between 0/1 units is this many temperatures, and it
# makes up this share of the squared weights at one end.
_STRONG_LINK, _RULING_SHARE = 2.5, 0.3


class Droplets(NamedTuple):
    """Droplet d has the `units` from `starts[d, 0]` on, and the `border` from `starts[d, 1]` on.

    Flipping it costs `constants[d]`, plus `pulls` for each of its units that is on, less `weights`
    for each border link whose ends differ. Each turn of a step makes `tries` at random.
    """

    starts: Indices
    units: Indices
    border: Indices
    weights: Floats
    constants: Floats
    pulls: Floats
    tries: int


def _room(count: int, terms: int, pulls: Floats) -> Droplets:
    starts, border = np.zeros((count + 1, 2), np.uint32), np.empty((terms, 2), np.uint32)
    units, weights = np.empty(terms, np.uint32), np.empty(terms)
    return Droplets(starts, units, border, weights, np.empty(count), pulls, 0)


NO_DROPLETS = _room(0, 0, np.zeros(0))


def find_knots(wiring: Wiring, pulls: Floats, temperature: float) -> Droplets:
    """The ends of each strong link, and stars of such links: otherwise the slowest units."""
    degrees, weights = np.diff(wiring.starts).astype(np.int64), wiring.weights.astype(np.float64)
    strong = np.flatnonzero(abs(weights) > _STRONG_LINK * temperature)
    if not len(strong):
        return NO_DROPLETS
    owners = np.repeat(np.arange(len(degrees)), degrees)
    squares = np.bincount(owners, weights**2, len(degrees))
    ends = np.stack([owners[strong], wiring.neighbours[strong]], axis=1)
    ruling = weights[strong] ** 2 >= _RULING_SHARE * squares[ends].min(axis=1)
    # A hub would be listed once for each of its leaves, with all its links.
    modest = degrees[ends].max(axis=1) <= 4 * degrees.mean() + 4
    ends = ends[ruling & modest]
    pairs, ties = ends[ends[:, 0] < ends[:, 1]], np.bincount(ends[:, 0], minlength=len(degrees))
    centres, rays = np.flatnonzero(ties > 1), ends[ties[ends[:, 0]] > 1]
    stars = len(pairs) + np.searchsorted(centres, np.append(centres, rays[:, 0]))
    sets = np.append(np.arange(pairs.size) // 2, stars)
    members = np.sort(sets * len(degrees) + np.concatenate([pairs.ravel(), centres, rays[:, 1]]))
    (sets, units), count = np.divmod(members, len(degrees)), len(pairs) + len(centres)
    links = np.repeat(wiring.starts[units], degrees[units]) + ranks(degrees[units])
    homes = np.repeat(sets, degrees[units])
    outward = ~np.isin(homes * len(degrees) + wiring.neighbours[links], members)
    links, homes = links[outward], homes[outward]
    starts = [starts_of(np.bincount(x, minlength=count)) for x in (sets, homes)]
    return Droplets(
        np.stack(starts, axis=1).astype(np.uint32),
        units.astype(np.uint32),
        np.stack([owners[links], wiring.neighbours[links]], axis=1).astype(np.uint32),
        weights[links],
        (np.bincount(homes, weights[links], count) - np.bincount(sets, pulls[units], count)) / 2,
        pulls,
        0,
    )


def find_droplets(
    wiring: Wiring, pulls: Floats, words: Words, pairs: Integers, rng: np.random.Generator
) -> Droplets:
    """The droplets between these pairs of lanes, the first pairs first, for as long as they fit.

    `pulls` is twice each unit's mean gap. A step spends about as long on them as on a sweep.
    """
    size = len(words)
    budget = 3 * size + len(wiring.neighbours) // 2
    terms = max(min(_ROUNDS_FOR_ALL * budget, _MOST_TERMS), size + len(wiring.neighbours))
    found = _room(terms // _OVERHEAD, terms, pulls)
    # A droplet is known by the sum of its units' keys. One in a taken slot counts as a repeat.
    keys = rng.integers(0, 2**64, size, np.uint64)
    count = _collect(wiring, words, pairs, keys, np.zeros(terms, bool), np.empty(size, bool), found)
    cost = found.starts[count].sum() / max(count, 1) + _OVERHEAD
    tries = int(np.ceil(min(count, budget / cost) / 2))
    return found._replace(constants=found.constants[:count], tries=tries)


@lean_kernel
def _collect(
    wiring: Wiring,
    words: Words,
    pairs: Integers,
    keys: Words,
    taken: NDArray[np.bool_],
    seen: NDArray[np.bool_],
    found: Droplets,
) -> int:
    count = 0
    for pair in range(len(pairs)):
        first, second = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
        for i in range(len(words)):
            seen[i] = False
        for source in range(len(words)):
            if seen[source]:
                continue
            head, links = np.int64(found.starts[count, 0]), np.int64(found.starts[count, 1])
            if count == len(found.constants) or head == len(found.units):
                return count
            tail, key, constant = head + 1, np.uint64(0), 0.0
            found.units[head], seen[source] = source, True
            side = (words[source] >> first) ^ (words[source] >> second)
            while head < tail:
                i = found.units[head]
                head, key, constant = head + 1, key + keys[i], constant - found.pulls[i] / 2
                for k in range(wiring.starts[i], wiring.starts[i + 1]):
                    j = wiring.neighbours[k]
                    if max(tail, links) == len(found.units):
                        return count
                    if (side ^ (words[j] >> first) ^ (words[j] >> second)) & _ONE:
                        found.border[links, 0], found.border[links, 1] = i, j
                        found.weights[links] = wiring.weights[k]
                        links, constant = links + 1, constant + wiring.weights[k] / 2
                    elif not seen[j]:
                        found.units[tail], seen[j] = j, True
                        tail += 1
            slot = key % np.uint64(len(taken))
            if tail - found.starts[count, 0] > 1 and not taken[slot]:
                taken[slot], found.constants[count] = True, constant
                count += 1
                found.starts[count, 0], found.starts[count, 1] = tail, links
    return count


@lean_inlined
def flip_droplets(
    droplets: Droplets, listed: Indices, words: Words, seeds: Seeds, heats: Any, seed: Words
) -> None:
    """Offer each lane, at its own heat, the droplets `listed`, and `tries` more at random."""
    stream, heat = open_stream(seeds), load(heats, 0)
    for turn in range(len(listed) + droplets.tries):
        if turn < len(listed):
            d = np.uint64(listed[turn])
        else:
            d, seed[0] = next_below(seed[0], len(droplets.constants))
        begin, end = droplets.starts[d, 0], droplets.starts[d + _ONE, 0]
        cost = splat(droplets.constants[d], droplets.weights)
        for k in range(begin, end):
            i = droplets.units[k]
            cost = where(words[i], cost + droplets.pulls[i], cost)
        for k in range(droplets.starts[d, 1], droplets.starts[d + _ONE, 1]):
            differ = words[droplets.border[k, 0]] ^ words[droplets.border[k, 1]]
            cost = where(differ, cost - droplets.weights[k], cost)
        flips = convert(cost, heat) < fresh_noise(stream, False) * heat
        stream = advance_stream(stream)
        for k in range(begin, end):
            words[droplets.units[k]] ^= flips
    close_stream(seeds, stream)
