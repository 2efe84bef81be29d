"""`Chains`: independent Gibbs or Metropolis chains, with no test of convergence."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.engine.choice import strategy_for
from necker.engine.gpu import on_gpu
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block, Strategy
from necker.engine.words import ALL_LANES, Words, pack, random_words, unpack
from necker.model.arrays import Floats
from necker.model.network import Network
from necker.runtime.budget import Budget, Pace
from necker.runtime.memory import check_memory
from necker.runtime.threads import check_count, share_out, thread_count

MAX_CHAINS = 10_000_000
# Less work than this, in visits to a unit or a link, does not repay starting a thread.
_WORK_FOR_A_THREAD = 500_000
# Among Metropolis sweeps, one in so many is logistic: at a steady temperature, and at any other.
_STEADY_PERIOD, _MOVING_PERIOD = 4, 32
# Temperatures that differ by less than this share, as a computed schedule's may, are equal.
_ROUNDING = 1e-9
# The sweeps whose rules are worked out at once, to bound memory.
_SWEEPS_AT_ONCE = 2**20


class Chains:
    """Independent copies of a network whose units decide one at a time, by Eq 3 of the paper.

    This is the process itself, with no verdict on whether it has mixed: `sample` and `infer` give
    one. Chains start at random, or from `start`, which is one state or one for each chain.
    `given` fixes units, to one value or to a sequence with a value for each chain.

    `rule` is "gibbs", the paper's logistic rule, or "metropolis". At temperature 0 both are the
    threshold rule, and a unit with no gap keeps its state. `order` is that of a sweep: "fastest",
    "listed" for the network's own, or "random" for a fresh pick at each update. `device`
    is "cpu" or "cuda".

    Metropolis's rule always takes a flip that costs nothing, so its sweeps alone can cycle and
    never reach some states. Every 4th sweep at a steady temperature, and every 32nd at a changing
    one, therefore follows the logistic rule. Both rules keep the Boltzmann distribution.

    A group is drawn as one, whatever the rule. A chain never breaks a hard constraint once it meets
    them all; until then its energy is infinite, and it wanders towards states that do.

    >>> pair = Network([[0, 4], [4, 0]], [-2, -2])
    >>> Chains(pair, chains=2, given={0: [0, 1]}, rng=0).advance(1, temperature=0).states.tolist()
    [[0, 0], [1, 1]]
    """

    def __init__(
        self,
        network: Network,
        chains: int = 64,
        given: Mapping[Hashable, Any] | None = None,
        rng: Any = None,
        *,
        start: Any = None,
        threads: int | None = None,
        rule: Literal["gibbs", "metropolis"] = "gibbs",
        order: Literal["fastest", "listed", "random"] = "fastest",
        device: str | None = None,
    ) -> None:
        self.network, self.chains = network, check_count(chains, "chains")
        if self.chains > MAX_CHAINS:
            raise ValueError(f"{self.chains:,} chains are more than the limit of {MAX_CHAINS:,}")
        if rule not in ("gibbs", "metropolis"):
            raise ValueError(f"rule must be 'gibbs' or 'metropolis'; got {rule!r}")
        if order not in ("fastest", "listed", "random"):
            raise ValueError(f"order must be 'fastest', 'listed' or 'random'; got {order!r}")
        self._rule, self._order, self._threads = rule, order, thread_count(threads)
        self._rng = np.random.default_rng(rng)
        self._strategy: Strategy | None = None
        self._coldest = np.inf
        self._blocks: list[Block] = []
        self._sweeps = 0
        self._last_temperatures = np.full(_STEADY_PERIOD - 1, np.nan)

        # A GPU takes all the chains as one block.
        self._device, width = device, self.chains if on_gpu(device) else LANES
        check_memory(
            network.size * (self.chains / 2 + 150) + 50 * network.graph.links,
            f"{self.chains:,} chains of this network",
        )
        self._rows = [slice(c, min(c + width, self.chains)) for c in range(0, self.chains, width)]
        self._starts = self._starting_words(start)
        self._free = np.full(network.size, ALL_LANES)
        units, on = self._clamps(given)
        self._free[units] = 0
        for words, rows in zip(self._starts, self._rows, strict=True):
            words[units] = pack(on[rows])
        if network.groups:
            self._prepare(np.inf)  # gives each group a value

    def _starting_words(self, start: Any) -> list[Words]:
        if start is None:
            size = self.network.size
            return [random_words(self._rng, size, rows.stop - rows.start) for rows in self._rows]
        bits = np.atleast_2d(self.network.to_bits(start, "start"))
        if bits.ndim != 2 or len(bits) not in (1, self.chains):
            raise ValueError(f"start must be one state or {self.chains}; got shape {bits.shape}")
        if self.network.groups and (self.network.variables.from_bits(bits) < 0).any():
            raise ValueError("start must have exactly one unit on in each group")
        bits = np.broadcast_to(bits, (self.chains, self.network.size))
        return [pack(bits[rows]) for rows in self._rows]

    def _clamps(self, given: Any) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The fixed units, and for each chain a row that says which of them are on."""
        if not isinstance(given, Mapping) or not any(np.ndim(value) for value in given.values()):
            units, on = self.network.clamps(given)
            return units, np.broadcast_to(on, (self.chains, len(units)))
        for name, value in given.items():
            if np.shape(value) not in ((), (self.chains,)):
                count = f"one value, or one for each of the {self.chains} chains"
                raise ValueError(f"given must set {name!r} to {count}; got {np.shape(value)}")
        columns = [np.broadcast_to(value, self.chains).tolist() for value in given.values()]
        rows = list(zip(*columns, strict=True))
        clamps = {row: self.network.clamps(dict(zip(given, row, strict=True))) for row in set(rows)}
        return clamps[rows[0]][0], np.array([clamps[row][1] for row in rows])

    def advance(self, sweeps: int, temperature: ArrayLike = 1.0) -> Self:
        """Update every free unit `sweeps` times, at one temperature or at one for each sweep."""
        sweeps = check_count(sweeps, "sweeps", least=0)
        temperatures = np.asarray(temperature, np.float64)
        if temperatures.shape not in ((), (sweeps,)):
            count = f"one number, or one for each of the {sweeps} sweeps"
            raise ValueError(f"temperature must be {count}; got shape {temperatures.shape}")
        coldest = temperatures.min(initial=np.inf)
        if not coldest >= 0:
            raise ValueError(f"temperature must be zero or above; got {coldest}")
        strategy, temperatures = self._prepare(coldest), np.broadcast_to(temperatures, sweeps)
        for done in range(0, sweeps, _SWEEPS_AT_ONCE):
            self._sweep(strategy, temperatures[done : done + _SWEEPS_AT_ONCE])
        return self

    def _sweep(self, strategy: Strategy, temperatures: Floats) -> None:
        network, sweeps = self.network, len(temperatures)
        metropolis = self._rules(temperatures) if self._rule == "metropolis" else None
        work = network.size + 2 * network.graph.links + 16 * len(network.factors.scopes)

        def run(block: Block) -> None:
            for part in Pace(budget, work).slices(sweeps):
                rules = False if metropolis is None else metropolis[part]
                strategy.sample(block, temperatures[part], metropolis=rules)

        threads = min(self._threads, 1 + work * sweeps * len(self._blocks) // _WORK_FOR_A_THREAD)
        with Budget() as budget:
            share_out(run, self._blocks, threads, budget)
        budget.raise_if_interrupted()

    def _rules(self, temperatures: Floats) -> NDArray[np.bool_]:
        """Whether each of the next sweeps follows Metropolis's rule.

        Sweeps are counted across calls, so that it does not matter how a schedule is cut up.
        """
        count = len(temperatures)
        history = np.concatenate([self._last_temperatures, temperatures])
        earlier = history[:count]
        low, high = np.minimum(earlier, temperatures), np.maximum(earlier, temperatures)
        steady = low >= high * (1 - _ROUNDING)
        numbers = self._sweeps + np.arange(1, count + 1)
        self._sweeps += count
        self._last_temperatures = history[count:].copy()
        return numbers % np.where(steady, _STEADY_PERIOD, _MOVING_PERIOD) != 0

    def _prepare(self, coldest: float) -> Strategy:
        """A strategy that is precise enough for `coldest`, with the chains moved into it."""
        if self._strategy is None or coldest < self._coldest:
            # Some room below, so that cooling by hand seldom lays the network out again.
            starts, self._coldest = self._words(), coldest / 2
            in_order, shuffled = self._order == "listed", self._order == "random"
            self._strategy = strategy_for(
                self.network,
                self._coldest,
                in_order=in_order,
                shuffled=shuffled,
                chains=self.chains,
                device=self._device,
            )
            self._starts = []
            self._blocks = [
                self._strategy.block(words, self._rng, rows.stop - rows.start, self._free)
                for words, rows in zip(starts, self._rows, strict=True)
            ]
        return self._strategy

    def _words(self) -> list[Words]:
        if self._strategy is None:
            return self._starts
        return [self._strategy.words(block) for block in self._blocks]

    @property
    def states(self) -> NDArray[np.int8]:
        """The present states, of shape (chains, units), in the network's own values."""
        bits = np.empty((self.chains, self.network.size), bool)
        for words, rows in zip(self._words(), self._rows, strict=True):
            bits[rows] = unpack(words, rows.stop - rows.start)
        return self.network.from_bits(bits)

    @property
    def energies(self) -> Floats:
        """The energy of each chain's present state."""
        return self.network.energy(self.states)

    def __repr__(self) -> str:
        return f"<{self.chains:,} chains of {self.network!r}>"
