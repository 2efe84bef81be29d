"""Houdayer's (2001) clusters: connected sets on which two replicas differ, or agree.

Strong links hold such a set together, so single flips hardly ever turn it over, although turning it
whole may cost little. Houdayer flips a cluster in both replicas at once. Here the clusters of
earlier states become joint flips, which are offered to all 64 lanes at their own temperatures.
Each superchain finds its own, so that superchains stay independent.
"""

import numpy as np

from necker.engine.layout import Wiring
from necker.engine.words import Words
from necker.inference.parallel_tempering.moves.joint_flips import FlipSets, empty_sets
from necker.model.arrays import Bits, Floats, Integers
from necker.runtime.jit import lean_kernel

# Trying a cluster costs as much as this many of its units and border links.
_OVERHEAD = 16
# A superchain keeps as many clusters as it tries in this many rounds, within a limit on memory.
_ROUNDS_FOR_ALL, _MOST_TERMS = 32, 2**21


def find_clusters(
    wiring: Wiring, fields: Floats, words: Words, pairs: Integers, rng: np.random.Generator
) -> FlipSets:
    """The clusters between these pairs of lanes, the first pairs first, for as long as they fit.

    `fields` is twice each unit's mean gap. A step spends about as long on them as on a sweep.
    """
    size = len(words)
    sweep = 3 * size + len(wiring.neighbours) // 2
    terms = max(min(_ROUNDS_FOR_ALL * sweep, _MOST_TERMS), size + len(wiring.neighbours))
    found = empty_sets(terms // _OVERHEAD, terms, fields)
    # A cluster is known by the sum of its units' keys. One in a taken slot counts as a repeat.
    keys = rng.integers(0, 2**64, size, np.uint64)
    count = _collect(wiring, words, pairs, keys, np.zeros(terms, bool), np.empty(size, bool), found)
    cost = found.starts[count].sum() / max(count, 1) + _OVERHEAD
    tries = int(np.ceil(min(count, sweep / cost) / 2))
    return found._replace(constants=found.constants[:count], tries=tries)


@lean_kernel
def _collect(
    wiring: Wiring,
    words: Words,
    pairs: Integers,
    keys: Words,
    taken: Bits,
    seen: Bits,
    found: FlipSets,
) -> int:
    """List the clusters of two or more units in `found`, breadth first. Returns their number."""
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
                head, key, constant = head + 1, key + keys[i], constant - found.fields[i] / 2
                for k in range(wiring.starts[i], wiring.starts[i + 1]):
                    j = wiring.neighbours[k]
                    if max(tail, links) == len(found.units):
                        return count
                    if (side ^ (words[j] >> first) ^ (words[j] >> second)) & np.uint64(1):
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
