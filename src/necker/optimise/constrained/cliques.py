"""Sets of units that all repel each other about equally, as those of one penalty do."""

from dataclasses import dataclass

import numpy as np

from necker.model.arrays import Bits, Floats, Indices, Integers
from necker.model.graph import Graph
from necker.runtime.jit import lean_kernel

# Costs on top of a penalty may leave a clique's weakest link at this share of a typical one.
_EVENNESS = 0.5
# A unit's third and later cliques must have this share of its strongest link.
_LATE_SHARE = 0.45


@dataclass(frozen=True, eq=False)
class CliqueSearch:
    """How to look: each unit starts up to `rounds` cliques, from its links of highest `appeal`.

    A clique stops growing where its weakest link would fall to under `drop` times what it was.
    If `level`, a link stronger than the first counts as weaker by the same factor.
    """

    appeal: Floats
    rounds: int
    drop: float
    level: bool


def cliques(graph: Graph, weights: Floats, recipe: CliqueSearch) -> tuple[Integers, Integers]:
    """Cliques of three or more units that share no link: their members, and where each starts."""
    room = (recipe.rounds + 2) * graph.size
    members, bounds = np.empty(room, np.int64), np.zeros(room // 3 + 2, np.int64)
    count = _cover(
        graph.starts,
        graph.neighbours,
        np.array(weights),
        np.array(recipe.appeal),
        (recipe.rounds, recipe.drop, recipe.level),
        (members, bounds),
        np.zeros((2, graph.size), np.int64),
        np.empty((2, graph.size)),
        np.zeros(graph.size, bool),
    )
    return members[: bounds[count]], bounds[: count + 1]


@lean_kernel
def _cover(
    starts: Indices,
    neighbours: Indices,
    weights: Floats,
    appeal: Floats,
    recipe: tuple[int, float, bool],
    found: tuple[Integers, Integers],
    whole_room: Integers,
    real_room: Floats,
    inside: Bits,
) -> int:
    """Add to each clique the unit whose weakest link to it is strongest. Used links become 0."""
    (rounds, drop, level), (members, bounds), size, count = recipe, found, len(inside), 0
    memberships, candidates = whole_room[0], whole_room[1]
    ties, joined_at = real_room[0], real_room[1]
    for turn in range(rounds):
        for i in range(size):
            begin = bounds[count]
            if memberships[i] > turn or begin + size > len(members):
                continue
            seed, waiting = -1, 0
            for k in range(np.int64(starts[i]), np.int64(starts[i + 1])):
                if weights[k] > 0:
                    candidates[waiting], ties[waiting] = neighbours[k], np.inf
                    waiting += 1
                    if seed < 0 or appeal[k] > appeal[seed]:
                        seed = int(k)
            if seed < 0:
                continue
            first, top = weights[seed], 0.0
            for k in range(starts[i], starts[i + 1]):
                top = max(top, appeal[k])
            if turn >= 2 and appeal[seed] < _LATE_SHARE * top:
                continue
            newest, length, strength = np.int64(i), 0, first
            while True:
                members[begin + length], joined_at[length] = newest, strength
                length += 1
                at, end = np.int64(starts[newest]), np.int64(starts[newest + 1])
                kept, best = 0, 0
                for place in range(waiting):
                    j = candidates[place]
                    while at < end and neighbours[at] < j:
                        at += 1
                    if at < end and neighbours[at] == j and weights[at] > 0:
                        tie = weights[at]
                        if level and tie > first:
                            tie = first * (first / tie)
                        candidates[kept], ties[kept] = j, min(ties[place], tie)
                        if ties[kept] > ties[best]:
                            best = kept
                        kept += 1
                waiting = kept
                if length == 1:
                    newest = np.int64(neighbours[seed])
                    continue
                # The first link may be the strongest only by its costs.
                lenient = length == 2 and not level
                if not kept or ties[best] < strength * (drop / 2 if lenient else drop):
                    break
                newest, strength = candidates[best], ties[best]
            for place in range(begin, begin + length):
                inside[members[place]] = True
            counts = length > 2 and strength >= _EVENNESS * joined_at[length // 2]
            for place in range(begin, begin + length):
                j = members[place]
                memberships[j] += counts
                for link in range(starts[j], starts[j + 1]):
                    if inside[neighbours[link]]:
                        weights[link] = 0
            for place in range(begin, begin + length):
                inside[members[place]] = False
            if counts:
                count += 1
                bounds[count] = begin + length
    return count
