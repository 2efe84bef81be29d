"""The strategy for networks with groups or tables."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from necker.engine import factor_sweeps
from necker.engine.noise import Rules
from necker.engine.patterns import finite_range, weave
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import NO_SHUFFLE, ONE_TEMPERATURE, SAMPLING_PRECISION, Block, Strategy
from necker.engine.wiring import Layout, Survey
from necker.engine.words import Words
from necker.model.arrays import Floats
from necker.model.errors import ImpossibleError
from necker.model.network import Network


class Factored(Strategy):
    """Sweep over variables: flip a lone unit, and draw a group as one. Units keep their order.

    `block` takes any words, random ones too: a group without exactly one unit on is given a value
    at random, among those that `free` leaves open. From then on every group is valid.

    Hard constraints, the infinite entries of tables, are met in two ways. `sample` never breaks
    one, and a chain that starts with some broken wanders until they are mended. `search` may break
    them at the price of `penalty` each, so that a hot chain can cross between allowed states, and
    `energies` includes that price. `broken` counts them.

    To anneal, `search` from about `spans.max()` down, and finish with `sample` at temperature 0,
    which mends what it can. Keep only the chains in which `broken` is zero. If few are, start again
    with `with_penalty(2 * penalty)`; if all are, a smaller one may search better. Recombine or
    flip whole variables, never single members of a group.

    Attributes
    ----------
    spans : for each variable, the most that changing its value can cost, penalties apart
    """

    def __init__(self, network: Network, coldest: float, shuffled: bool = False) -> None:
        self.survey = survey = Survey(network.graph, network.link_weights, network.biases)
        self.size = self.room = network.size
        self.network, self.shuffled = network, shuffled
        variables, factors = network.variables, network.factors
        lowest, highest = finite_range(factors)
        self.spans = np.zeros(len(variables))
        np.maximum.at(self.spans, variables.of_unit, _unit_reach(network))
        self.spans *= np.where(variables.lone, 1, 2)
        self.spans += np.bincount(
            factors.scopes, (highest - lowest)[factors.owners()], len(variables)
        )
        widest = self.spans.max(initial=0)
        self.penalty = float(widest or 1.0)
        # A power of two, so that whole weights stay exact and their ties stay ties.
        step = 2.0 ** np.frexp(self.penalty)[1]
        single = widest * 2.0**-24 <= SAMPLING_PRECISION * coldest
        order, tiers = np.arange(self.size, dtype=np.uint32), np.zeros(2, np.int64)
        wiring, errors = survey.wire(order, step, np.float32 if single else np.float64, tiers)
        self.layout = Layout(wiring, step, order, errors)
        self.fabric, self.constant = weave(wiring, variables, factors, step)

    def with_penalty(self, penalty: float) -> Self:
        """This strategy with another price, above zero, for a broken table. Blocks suit both."""
        strategy = copy(self)
        strategy.penalty = float(penalty)
        return strategy

    def work(self, lanes: int) -> int:
        fabric, sizes = self.fabric, self.network.variables.sizes
        patterns = sum(2 * len(x.amounts) + len(x.literals) for x in (fabric.soft, fabric.hard))
        look_ups = 40 * sizes[fabric.look_ups.scopes].sum()
        units = 20 * len(sizes) + 15 * self.size + 3 * self.network.graph.links
        return int(2 * (units + patterns + look_ups))

    def block(
        self, words: Words, rng: np.random.Generator, lanes: int = LANES, free: Words | None = None
    ) -> Block:
        block = super().block(words, rng, lanes, free)
        room = LANES * self.network.variables.sizes.max(initial=2)
        block.tables = tuple(np.empty((2, room), self.layout.wiring.weights.dtype))
        unsettled = np.empty_like(block.words)
        factor_sweeps.unsettled_lanes(self.fabric, block.words, unsettled)
        if unsettled.any():
            self._sweep(block, self.penalty, block.free & unsettled, np.full(1, np.inf))
            factor_sweeps.unsettled_lanes(self.fabric, block.words, unsettled)
            for unit in np.flatnonzero(unsettled & np.uint64(2**lanes - 1))[:1]:
                name = list(self.network.domains)[self.network.variables.of_unit[unit]]
                raise ImpossibleError(f"the evidence is impossible: no value of {name!r} fits")
        return block

    def _sweep(
        self,
        block: Block,
        penalty: float,
        free: Words,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = ONE_TEMPERATURE,
        metropolis: Rules = False,
        shuffle: Words = NO_SHUFFLE,
    ) -> None:
        state = block.words, free, block.seeds, block.tables
        rule = self.in_steps(temperatures), lane_factors, metropolis, shuffle
        factor_sweeps.sample_sweeps(self.fabric, penalty / self.layout.step, *state, *rule)

    def sample(
        self,
        block: Block,
        temperatures: Floats,
        lane_factors: NDArray[np.float32] = ONE_TEMPERATURE,
        metropolis: Rules = False,
    ) -> None:
        if not self.shuffled:
            self._sweep(block, np.inf, block.free, temperatures, lane_factors, metropolis)
            return
        # Chains that shared one random order would not be independent, so they take turns.
        for lane in range(block.lanes):
            free = block.free & np.uint64(1 << lane)
            rule = temperatures, lane_factors, metropolis, block.search_seed
            self._sweep(block, np.inf, free, *rule)

    def search(self, block: Block, temperatures: Floats) -> None:
        self._sweep(block, self.penalty, block.free, temperatures, metropolis=True)

    def _measure(self, block: Block) -> Floats:
        measures = np.empty((2, LANES))
        factor_sweeps.lane_energies(self.fabric, block.words, *measures)
        return measures[:, : block.lanes]

    def energies(self, block: Block) -> Floats:
        """Each chain's energy less `network.base_energy`, plus `penalty` for each broken table."""
        energies, broken = self._measure(block)
        return energies * self.layout.step + self.constant + self.penalty * broken

    def broken(self, block: Block) -> NDArray[np.int64]:
        return self._measure(block)[1].astype(np.int64)


def _unit_reach(network: Network) -> Floats:
    """The greatest size of each unit's gap, given that only one unit of a group is on."""
    graph, weights = network.graph, network.link_weights
    owners, count = graph.owners().astype(np.int64), len(network.variables)
    keys = owners * count + network.variables.of_unit[graph.neighbours]
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    ends = (
        np.bincount(owners[starts], pick(pick.reduceat(weights[order], starts), 0), graph.size)
        for pick in (np.minimum, np.maximum)
    )
    return np.maximum(*(abs(network.biases + end) for end in ends))
