"""The ladders that one thread advances together: those of one team, or of a few small ones."""

from typing import Any, Self

import numpy as np

from necker.engine.multispin.strategy import MultiSpin
from necker.engine.noise import seed_streams
from necker.engine.simd.vectors import LANES
from necker.engine.words import Words
from necker.inference.parallel_tempering.batches import Batch
from necker.inference.parallel_tempering.clusters import room_for_clusters
from necker.inference.parallel_tempering.droplets import NO_DROPLETS, find_droplets
from necker.inference.parallel_tempering.rota import Rota
from necker.inference.parallel_tempering.rounds import Log, Replicas
from necker.inference.parallel_tempering.states import States
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Floats
from necker.runtime.budget import Budget, Pace

# Droplets come from this many pairs among the colder replicas, after a few cold sweeps.
_PAIRS, _COLDER_SHARE, _QUENCH_SWEEPS = 256, 0.7, 3
# A cluster flip costs about as much as this many sweeps.
_CLUSTER_SWEEPS = 3


class Ladders:
    """Ladders of `betas`, falling from 1, that start from `states`: one for each position.

    The ladders are split evenly into `teams`, whose results are kept apart. A broken constraint
    costs `penalty`. `cost` is the nominal seconds for one step.
    """

    def __init__(
        self,
        target: Target,
        betas: Floats,
        penalty: float,
        states: States,
        teams: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self.target, self.betas, self.teams = target, betas, teams
        self._rng, self._learnt = np.random.default_rng(rng.integers(2**63)), NO_DROPLETS
        strategy, positions = target.strategy, len(states)
        rows = enumerate(states.packed())
        blocks = [strategy.block(x, rng, min(positions - k * LANES, LANES)) for k, x in rows]
        self._model = target.own_model(blocks, len(betas))
        self.cost = target.cost * target.sweeps_in_a_step(len(betas)) * len(blocks)
        self._pace, lanes = Pace(budget, 2e9 * self.cost), LANES * len(blocks)
        with np.errstate(divide="ignore", over="ignore"):
            rung_heats = strategy.in_steps(target.temperature / betas)
        placed = [strategy.on_host(block) for block in blocks]
        self.replicas = Replicas(
            np.stack([words for words, _ in placed]),
            placed[0][1],
            np.stack([block.seeds for block in blocks]),
            np.resize(rung_heats, lanes),
            np.zeros(lanes),
            np.zeros(lanes),
            np.arange(positions, dtype=np.uint32),
            np.zeros(lanes, bool),
            rung_heats,
            -np.diff(betas) * target.step,
            penalty / target.step,
            seed_streams(rng, 1)[0],
            np.empty(lanes, np.float32),
            blocks[0].search_seed,
        )

    def __getstate__(self) -> dict[str, Any]:
        """Ladders travel without their target and clock; `joining` gives them those again."""
        return vars(self) | {"target": None, "_pace": None}

    def joining(self, target: Target, budget: Budget) -> Self:
        """These ladders, with the target and the clock of the process that they are in."""
        if self._pace is None:
            self.target, self._pace = target, Pace(budget, 2e9 * self.cost)
        return self

    @property
    def states(self) -> States:
        """The state at each position, in the network's order."""
        order = self.target.strategy.layout.order
        words = np.empty((len(self.replicas.words), len(order)), np.uint64)
        words[:, order] = self.replicas.words[:, : len(order)]
        return States(words, self.replicas.lane_at.astype(np.int64))

    def copy(self, rng: np.random.Generator) -> "Ladders":
        """Ladders that go on from the same states, with the same moves but their own noise."""
        penalty, budget = self.replicas.penalty * self.target.step, self._pace.budget
        twin = Ladders(self.target, self.betas, penalty, self.states, self.teams, rng, budget)
        if isinstance(self.target.strategy, MultiSpin):
            twin._model = *twin._model[:-1], self._model[-1]
            twin.follow(self._model[0])
            if len(self._model[-2].links):
                twin.take_up_clusters()
        return twin

    def follow(self, rota: Rota | None) -> None:
        """Make this rota the step from now on; None is the usual one. Call before any clusters."""
        rota = rota or self.target.own_model([], len(self.betas))[0]
        self._model = rota, *self._model[1:]
        self.cost = self.target.cost * rota.sweeps(self.target.network.size)
        self.cost *= len(self.replicas.words)

    def take_up_clusters(self) -> None:
        """Flip a cluster in every step from now on."""
        target = self.target
        assert isinstance(target.strategy, MultiSpin)
        pulls = np.zeros(0) if target.symmetric else target.pulls
        clusters = room_for_clusters(target.strategy.precise, pulls)
        self._model = *self._model[:-2], clusters, self._model[-1]
        self.cost += _CLUSTER_SWEEPS * target.cost * len(self.replicas.words)

    def learn_droplets(self) -> None:
        """Find droplets among the present states, and take up those found the time before.

        Moves chosen by the very state that they act on would bias it; hence the delay.
        """
        strategy, rng, rungs = self.target.strategy, self._rng, len(self.betas)
        assert isinstance(strategy, MultiSpin)
        coldest_first = np.argsort(np.arange(len(self.replicas.lane_at)) % rungs, kind="stable")
        picks = np.linspace(0, len(coldest_first) * _COLDER_SHARE, LANES).astype(int)
        block = strategy.block(self.states[coldest_first[picks]].packed()[0], rng)
        strategy.sample(block, np.full(_QUENCH_SWEEPS, self.target.temperature / 2))
        pairs = rng.integers(LANES, size=(_PAIRS, 2))
        self._model = *self._model[:-1], self._learnt
        self._learnt = find_droplets(strategy.precise, self.target.pulls, block.words, pairs, rng)

    def forget_droplets(self) -> None:
        """Go back to single flips alone."""
        self._model, self._learnt = (*self._model[:-1], NO_DROPLETS), NO_DROPLETS

    def measure(self, rows: int, stride: int) -> Batch | None:
        """Run `rows * stride` rounds of one step. None if the budget stopped first."""
        target = self.target
        counts = np.zeros((self.teams, len(target.probed) + 1), np.int64)
        records = np.empty((3, rows, len(self.replicas.lane_at)))
        log = self._log(stride)._replace(counts=counts, records=records)
        if not self._run(log, rows * stride, 1):
            return None
        return Batch.of(log, self.betas, target.step, target.network.size, target.symmetric)

    def draw(self, count: int, apart: int) -> tuple[Words, int]:
        """States at the target `apart` steps apart, 64 to a row in the strategy's order.

        Also returns how many there are, which is below `count` if the budget stopped.
        """
        stride, steps = (apart, 1) if len(self.betas) > 1 else (1, apart)
        draws = np.zeros((-(-count // LANES), self.target.network.size), np.uint64)
        log = self._log(stride)._replace(draws=draws)
        ladders = len(self.replicas.lane_at) // len(self.betas)
        while (missing := count - log.tallies[0]) > 0:
            if not self._run(log, -(-missing // ladders) * stride, steps):
                break
        return draws, min(int(log.tallies[0]), count)

    def trace(self, rows: int) -> tuple[Words, Floats]:
        """For plain sweeps without constraints: the words and the records after each step."""
        draws = np.zeros((rows, self.target.network.size), np.uint64)
        log = self._log(1)._replace(draws=draws, records=np.zeros((3, rows, LANES)))
        self._run(log, rows, 1)
        return draws, log.records

    def _log(self, stride: int) -> Log:
        return Log(
            stride,
            np.zeros((0, 0), np.int64),
            np.zeros((0, 0, 0)),
            np.zeros((0, 0), np.uint64),
            np.zeros(2, np.int64),
            np.zeros(self.target.probes.regions.max() + 1, np.uint64),
            np.empty(len(self.replicas.heats), np.int32),
        )

    def _run(self, log: Log, rounds: int, steps: int) -> bool:
        state, done = (self.replicas, self.target.probes, log, np.ones(steps, np.float32)), 0
        kernel, shared = self.target.kernel_for(len(self.betas))
        self._pace.steps = max(1, min(self._pace.steps, int(0.02 / self.cost / steps)))
        for part in self._pace.slices(rounds):
            kernel(shared + self._model, *state, part.start, done := part.stop)
        return done == rounds
