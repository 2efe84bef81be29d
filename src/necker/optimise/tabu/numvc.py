"""NuMVC (Cai, Su, Luo & Sattar 2013), stated for an independent set and not for its cover.

The set is kept heavier than the best independent one. Each step lets the cheapest unit in, puts an
end of a random conflict out, and raises the charge on every conflict that is left. Units are
compared by charge for each unit of reward, as in Li, Hu, Zhang & Yin (2016).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import next_below
from necker.engine.simd.vectors import LANES, convert, load, lowest_bit, minimum, splat, store
from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Indices, Integers, Singles
from necker.model.network import Network
from necker.optimise.descent import descend
from necker.optimise.tabu.walker import TabuMemory, Walker
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.runtime.scheduler import Find

# The paper's: once the mean charge is this share of the units, charges shrink to the second share.
_FORGET_AT, _REMEMBERED = 0.5, 0.3
_LEG_VISITS = 2_000_000
_STEP_VISITS, _LINK_VISITS = 300, 2
# The running total of rewards gathers rounding, and a gain must exceed this share of it.
_ROUNDING = 1e-10


class Conflicts(NamedTuple):
    """A graph with rewards. `twins[k]` is link k from its other end; `scales` is 1 / `rewards`."""

    starts: Indices
    neighbours: NDArray[np.uint16]
    twins: Indices
    rewards: Floats
    scales: Singles


class CandidateSet(NamedTuple):
    """A set of units, which may hold conflicts.

    Attributes
    ----------
    inside, best : the set, and the heaviest independent one so far
    charges, loads : each link's charge, and 1 more than their sum from each unit into the set
    scales : as in `Conflicts`, but infinite for a unit that may not enter
    moved, may_leave : the step of each unit's last move, and whether a neighbour has moved since
    broken : the links within the set
    counts : the number of those, the steps, the sum of all charges, and the last unit to leave
    totals : the rewards of `inside` and of `best`
    """

    inside: Bits
    best: Bits
    charges: NDArray[np.int32]
    loads: NDArray[np.int32]
    scales: Singles
    moved: Integers
    may_leave: Bits
    broken: Indices
    counts: Integers
    totals: Floats
    seed: Words


class NuMVC(Walker):
    """For a network of under 65,536 units whose links only forbid pairs."""

    name = "NuMVC"

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        neighbours, rewards = network.graph.neighbours.astype(np.uint16), network.biases
        twins = np.argsort(neighbours, kind="stable").astype(np.uint32)
        rewards = rewards / rewards.max()
        scales = np.full(-(-network.size // LANES) * LANES, np.inf, np.float32)
        paying = np.flatnonzero(rewards > _ROUNDING)
        scales[paying] = 1 / rewards[paying]
        self.conflicts = Conflicts(network.graph.starts, neighbours, twins, rewards, scales)

    def begin(self, start: Bits | None, rng: np.random.Generator) -> CandidateSet:
        size, links, scales = self.network.size, self.network.graph.links, self.conflicts.scales
        candidate = CandidateSet(
            inside=np.zeros(size, bool),
            best=np.zeros(size, bool),
            charges=np.ones(2 * links, np.int32),
            loads=np.ones(len(scales), np.int32),
            scales=scales.copy(),
            moved=-rng.permutation(size),
            may_leave=np.zeros(size, bool),
            broken=np.zeros(links, np.uint32),
            counts=np.array([0, 0, links, -1]),
            totals=np.zeros(2),
            seed=rng.integers(0, 2**64, 1, np.uint64),
        )
        if start is not None:
            _fill(self.conflicts, candidate, self.settle(start, rng).bits)
        return candidate

    def leg(self, walk: TabuMemory, rng: np.random.Generator) -> int:
        candidate = walk.state
        visits = _walk(self.conflicts, candidate, _LEG_VISITS, np.empty(LANES, np.float32))
        if -candidate.totals[1] < walk.cost:
            walk.improve(-candidate.totals[1], candidate.best.copy())
        return visits

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        bits = bits.copy()
        return Find(descend(self.network, bits)[0], bits)

    def shallow_states(self, best: Bits, rng: np.random.Generator, budget: Budget) -> Bits:
        """The local minima beneath `best` with one more unit on, and its rivals off."""
        graph, rows = self.network.graph, np.tile(best, (LANES, 1))
        for row, unit in zip(rows, rng.integers(len(best), size=LANES), strict=True):
            row[graph.neighbours[graph.starts[unit] : graph.starts[unit + 1]]] = False
            row[unit] = True
        return rows


@lean_kernel
def _fill(graph: Conflicts, state: CandidateSet, bits: Bits) -> None:
    for unit in range(len(bits)):
        if bits[unit] and state.loads[unit] == 1 and state.scales[unit] < np.inf:
            _enter(graph, state, unit)
            state.best[unit], state.totals[1] = True, state.totals[0]


@lean_inlined
def _enter(graph: Conflicts, state: CandidateSet, unit: int) -> None:
    for k in range(graph.starts[unit], graph.starts[unit + 1]):
        other = graph.neighbours[k]
        state.loads[other] += state.charges[k]
        if state.inside[other]:
            state.may_leave[other] = True
            state.broken[state.counts[0]] = k
            state.counts[0] += 1
    state.inside[unit], state.may_leave[unit] = True, False
    state.scales[unit], state.moved[unit] = np.inf, state.counts[1]
    state.totals[0] += graph.rewards[unit]


@lean_inlined
def _leave(graph: Conflicts, state: CandidateSet, unit: int) -> None:
    for k in range(graph.starts[unit], graph.starts[unit + 1]):
        state.loads[graph.neighbours[k]] -= state.charges[k]
    kept = 0
    for place in range(state.counts[0]):
        link = state.broken[place]
        one, other = _ends(graph, link)
        if one == unit or other == unit:
            state.may_leave[one] = state.may_leave[other] = True
        else:
            state.broken[kept] = link
            kept += 1
    state.inside[unit], state.moved[unit], state.counts[0] = False, state.counts[1], kept
    state.totals[0] -= graph.rewards[unit]


@lean_inlined
def _ends(graph: Conflicts, link: int) -> tuple[Any, Any]:
    return np.int64(graph.neighbours[link]), np.int64(graph.neighbours[graph.twins[link]])


@lean_inlined
def _cheapest(state: CandidateSet, room: Singles) -> int:
    """The unit outside with the least load for its reward, the oldest of equals; or -1."""
    lows = splat(np.inf, room)
    for first in range(0, len(state.loads), LANES):
        lows = minimum(convert(load(state.loads, first), room) * load(state.scales, first), lows)
    store(room, 0, lows)
    # Positive floats have the order of their bits, whose minimum the compiler can vectorise.
    least, chosen, oldest = np.float32(np.inf).view(np.int32), -1, np.iinfo(np.int64).max
    for lane in range(LANES):
        least = min(least, np.float32(room[lane]).view(np.int32))
    low = np.int32(least).view(np.float32)
    for first in range(0, len(state.loads) if low < np.inf else 0, LANES):
        word = convert(load(state.loads, first), room) * load(state.scales, first) <= low
        while word:
            unit = first + lowest_bit(word)
            word &= word - np.uint64(1)
            if state.moved[unit] < oldest:
                chosen, oldest = unit, state.moved[unit]
    return chosen


@lean_inlined
def _dearer_end(graph: Conflicts, state: CandidateSet, link: int) -> int:
    one, other = _ends(graph, link)
    if state.may_leave[one] != state.may_leave[other]:
        return one if state.may_leave[one] else other
    excess = state.loads[one] * graph.rewards[other] - state.loads[other] * graph.rewards[one]
    if excess == 0:
        return one if state.moved[one] < state.moved[other] else other
    return one if excess > 0 else other


@lean_inlined
def _raise_charges(graph: Conflicts, state: CandidateSet) -> None:
    for place in range(state.counts[0]):
        link = state.broken[place]
        for k in (link, graph.twins[link]):
            state.charges[k] += 1
            state.loads[graph.neighbours[k]] += 1
    state.counts[2] += state.counts[0]
    if state.counts[2] > (1 + _FORGET_AT * len(state.inside)) * len(state.broken):
        total = 0
        for unit in range(len(state.inside)):
            state.loads[unit] = 1
            for k in range(graph.starts[unit], graph.starts[unit + 1]):
                state.charges[k] = max(int(_REMEMBERED * state.charges[k]), 1)
                state.loads[unit] += state.charges[k] * state.inside[graph.neighbours[k]]
                total += state.charges[k]
        state.counts[2] = total // 2


@lean_kernel
def _walk(graph: Conflicts, state: CandidateSet, visits: int, room: Singles) -> int:
    counts, totals, seed, done = state.counts, state.totals, state.seed[0], 0
    while done < visits:
        counts[1] += 1
        unit = _cheapest(state, room)
        if counts[3] >= 0:
            state.scales[counts[3]], counts[3] = graph.scales[counts[3]], -1
        if unit >= 0:
            _enter(graph, state, unit)
            done += 2 * _LINK_VISITS * int(graph.starts[unit + 1] - graph.starts[unit])
        while counts[0]:
            draw, seed = next_below(seed, counts[0])
            unit = _dearer_end(graph, state, state.broken[draw])
            if totals[0] - graph.rewards[unit] <= totals[1] * (1 + _ROUNDING):
                break
            _leave(graph, state, unit)
            # Only the last to leave is tabu, and for one step.
            if counts[3] >= 0:
                state.scales[counts[3]] = graph.scales[counts[3]]
            counts[3] = unit
        if not counts[0] and totals[0] > totals[1]:
            totals[1] = totals[0]
            for unit in range(len(state.inside)):
                state.best[unit] = state.inside[unit]
        _raise_charges(graph, state)
        done += _STEP_VISITS + len(state.loads) // 4 + 10 * counts[0]
    state.seed[0] = seed
    return done
