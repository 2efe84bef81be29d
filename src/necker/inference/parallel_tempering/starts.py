"""Scout for deep wells, so that half the chains can start inside them.

Random starts fall into wells by the width of their mouths. A chain that starts in a well which
matters leaves it no more readily than the others find it, so the two kinds of start agree only
once the well has its true share.
"""

from dataclasses import dataclass

import numpy as np

from necker.engine.factor_graph.strategy import BlockGibbs
from necker.engine.factor_graph.tables import finite_range
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block, Strategy
from necker.engine.words import Words, random_words
from necker.inference.parallel_tempering.parities import meet_parities
from necker.inference.parallel_tempering.states import States
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.runtime.budget import Budget, Pace

_QUENCH_SWEEPS, _FEWEST_SWEEPS, _SPAN_OF_SWEEPS = 6, 24, 40
# Groups and tables can make a well with a far narrower mouth than links alone usually do.
_SECONDS_AMONG_TABLES, _FEWEST_AMONG_TABLES = 0.25, 100
_ALIKE_STARTS, _TABLE_STARTS = 16, 32
# Chains begin to freeze where they keep this correlation across this many sweeps. They fall into
# narrow wells most readily from there down to this share of that temperature.
_MEMORY, _MEMORY_SWEEPS, _FROZEN = 0.35, 4, 0.72


@dataclass(frozen=True, eq=False)
class Wells:
    """The lowest state of all, then annealed and quenched ones, lowest first.

    `work` is the nominal seconds that finding them took.
    """

    best: States
    annealed: States
    quenched: States
    work: float = 0.0

    def starts(self, team: int, count: int, rng: np.random.Generator) -> States:
        """Up to 64 states for a team. Odd teams start at random, and even ones in the wells."""
        if team % 2:
            return States.of(random_words(rng, self.best.words.shape[1]))[:count]
        pool = self.best, self.annealed, self.quenched[::2], self.quenched[1::2]
        states = pool[team // 2 % len(pool)]
        return states[np.arange(count) % len(states)]


def scout(target: Target, rng: np.random.Generator, budget: Budget, seconds: float) -> Wells:
    """Anneal and quench 64 chains each, for about this many nominal seconds."""
    strategy, network, temperature = target.strategy, target.network, target.temperature
    fewest = _FEWEST_SWEEPS
    if isinstance(strategy, BlockGibbs):
        seconds, fewest = max(seconds, _SECONDS_AMONG_TABLES), _FEWEST_AMONG_TABLES
        strategy = strategy.with_penalty(2 * strategy.penalty + 8 * temperature)
    gaps = target.gaps[target.gaps > 0] if target.gaps.any() else np.ones(1)
    hot = temperature * max(np.quantile(gaps, 0.9) / 2, 2.0 * target.hard)
    cold = temperature * min(1.0, np.median(gaps) / 12)
    sweeps = int(np.clip(seconds / target.cost, fewest, _SPAN_OF_SWEEPS * fewest))

    def cool(block: Block, temperatures: Floats) -> tuple[States, Floats]:
        # Only tables need `search`, to cross constraints; `sample` is compiled in any case.
        sweep = strategy.search if isinstance(strategy, BlockGibbs) else strategy.sample
        for part in Pace(budget, 2e9 * target.cost).slices(len(temperatures)):
            sweep(block, temperatures[part])
        energies = strategy.energies(block)
        order = np.lexsort((energies, strategy.broken(block)))
        return States.of(strategy.words(block))[order], energies[order]

    block = strategy.block(random_words(rng, network.size), rng)
    schedule = np.geomspace(hot, cold, sweeps)
    if isinstance(strategy, BlockGibbs):
        freezing = _freezing_point(strategy, block, schedule[:: max(sweeps // 24, 12)], budget)
        lingering = np.geomspace(freezing, _FROZEN * freezing, sweeps // 2)
        schedule = -np.sort(-np.append(schedule[1::2], lingering))
    annealed, low = cool(block, schedule)
    words, held = _promising(network, rng, budget)
    block = strategy.block(words, rng, free=~held)
    quench = np.full(_QUENCH_SWEEPS, cold)
    if held.any():
        cool(block, np.geomspace(hot, cold, sweeps // 4))
        block = strategy.block(strategy.words(block), rng)
    quenched, lower = cool(block, quench)
    # Plain sweeps have room for few starts, which should not go to copies of one well.
    distinct = np.sort(np.unique(lower, return_index=True)[1])
    best = quenched[:1] if lower[0] < low[0] else annealed[:1]
    quenched = quenched[np.resize(distinct, max(len(distinct), 2))]
    return Wells(best, annealed, quenched, sweeps * target.cost)


def _freezing_point(strategy: Strategy, block: Block, levels: Floats, budget: Budget) -> float:
    """Where among these falling temperatures chains begin to remember their states."""
    memories = [0.0]
    while len(memories) <= len(levels) and memories[-1] < _MEMORY and budget.running():
        before = strategy.words(block).copy()
        strategy.search(block, np.full(_MEMORY_SWEEPS, levels[len(memories) - 1]))
        after = strategy.words(block)
        first, second = np.bitwise_count([before, after]) / LANES
        by_chance = (first + second - 2 * first * second).sum()
        memories.append(1 - np.bitwise_count(before ^ after).sum() / LANES / max(by_chance, 1e-9))
    tried = np.append(levels[0], levels)[: len(memories)]
    frozen = memories[-1] > _MEMORY
    return float(np.interp(_MEMORY, memories[-2:], tried[-2:]) if frozen else tried[-1])


def _promising(network: Network, rng: np.random.Generator, budget: Budget) -> tuple[Words, Words]:
    """64 states near which narrow wells tend to lie, and the units to hold at first.

    Some give every variable the same value, some hold a table at its best entry, one meets any
    parity checks, and the rest are random.
    """
    variables, factors = network.variables, network.factors
    words, held = random_words(rng, network.size), np.zeros(network.size, np.uint64)

    def put(lane: int, values: Integers) -> Words:
        chosen = (values[variables.of_unit] >= 0) * np.uint64(1 << lane)
        words[:] = (words & ~chosen) | (chosen * variables.to_bits(values))
        return chosen

    whole = np.uint64(0)
    for value in range(min(variables.sizes.max(), _ALIKE_STARTS)):
        whole |= put(value, value % variables.sizes)[0]
    if factors and (solved := meet_parities(network, rng, budget.running)) is not None:
        whole |= put(LANES - 1, solved)[0]
    for lane, table in enumerate(_deepest_tables(network), _ALIKE_STARTS):
        scope = factors.scopes[factors.scope_starts[table] : factors.scope_starts[table + 1]]
        entries = factors.energies[factors.table_starts[table] : factors.table_starts[table + 1]]
        values = np.full(len(variables), -1)
        values[scope] = np.unravel_index(entries.argmin(), variables.sizes[scope])
        held |= put(lane, values)
    # Whole states must not melt while the other lanes cool around their tables.
    return words, held | whole if held.any() else held


def _deepest_tables(network: Network) -> Integers:
    factors = network.factors
    lowest, highest = finite_range(factors)
    energies = np.minimum(factors.energies, np.repeat(highest, factors.lengths))
    depths = np.add.reduceat(energies, factors.table_starts[:-1]) / factors.lengths - lowest
    return np.argsort(-depths, kind="stable")[: min(_TABLE_STARTS, np.count_nonzero(depths > 0))]
