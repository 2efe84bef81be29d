"""Anneal one chain at a time by moves that keep the rules, on temperatures found by trial."""

from functools import partial
from typing import Any

import numpy as np

from necker.engine.words import pack
from necker.model.arrays import Bits
from necker.model.network import Network
from necker.optimise.constrained.exchanges import Exchanges
from necker.optimise.constrained.structure import Structure, all_hold
from necker.optimise.constrained.tours import Tours
from necker.optimise.descent import descend
from necker.optimise.simulated_annealing.annealer import Annealer, Outcome
from necker.optimise.simulated_annealing.cooling import Cooling, cool
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget, Pace
from necker.runtime.scheduler import Find

# One chain makes this many passes in about the time of one sweep of a whole block.
PASSES = 4
_STAGES, _LEVELS = 8, 256
# A walk for runners-up has this many passes, and goes back to the best state this often.
_WALK_PASSES, _WALK = 256, 16
# Annealing starts where this many moves of a pass go uphill, within these shares of its tries,
# and ends at the last share.
_HOT_CLIMBS, _HOT_SHARES, _COLD_SHARE = 8, (0.015, 0.06), 0.0005
# Most choices are made within this factor of the start, so any lower range gets little time.
_MAIN_RANGE = 5
_TRIAL_STEP, _MOST_TRIAL_STEPS, _TRIAL_TRIES = 0.7, 100, 4000


class ConstrainedAnnealer(Annealer):
    """For a network with a structure. If it is `soft`, a last descent may break its rules."""

    name = "simulated annealing"
    is_scalar = keeps_rules = True

    def __init__(
        self,
        network: Network,
        structure: Structure,
        soft: bool,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        super().__init__(network)
        self.structure, self.soft = structure, soft
        self.exchanges = Exchanges(network, structure)
        self.moves = Tours.of(self.exchanges) or self.exchanges
        self.schedule = self._try_temperatures(rng, budget)

    @property
    def lanes(self) -> int:
        return 1

    def work(self, lanes: int) -> int:
        return int(PASSES * self.moves.work)

    def _try_temperatures(self, rng: np.random.Generator, budget: Budget) -> Schedule:
        """Cool one chain quickly, and note where it starts to order and where it freezes."""
        moves, chain = self.moves, self.moves.chain(None, rng)
        passes = 2 + _TRIAL_TRIES // moves.tries
        hot_share, frozen = np.clip(_HOT_CLIMBS / moves.tries, *_HOT_SHARES), 0
        hot = cold = temperature = 2 * moves.span or 1.0
        for _ in range(_MOST_TRIAL_STEPS):
            share = moves.advance(chain, np.full(passes, temperature)) / (passes * moves.tries)
            if share > hot_share:
                hot = temperature * _TRIAL_STEP**0.5
            frozen = 0 if share > _COLD_SHARE else frozen + 1
            if not frozen:
                cold = temperature * _TRIAL_STEP
            if frozen == 3 or not budget.running():
                break
            temperature *= _TRIAL_STEP**2 if share > 6 * hot_share else _TRIAL_STEP
        cold = min(cold, hot / 2)
        knee = max(cold, hot / _MAIN_RANGE)
        tail = np.geomspace(knee, cold, min(int(4 * np.log(knee / cold)), 24))
        return Schedule(np.append(np.geomspace(hot, knee, 32), tail), 0.0)

    def run(
        self,
        plan: Cooling,
        start: Bits | None,
        lanes: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Outcome:
        moves = self.moves
        chain = moves.chain(None if start is None else start[rng.integers(len(start))], rng)
        stages = 1 if plan.seconds == np.inf else _STAGES
        plan, pace = plan._replace(sweeps=PASSES * plan.sweeps), Pace(budget, moves.work / 10)
        sweep = partial(moves.advance, chain)
        done = cool(sweep, self.schedule, plan, pace, stages, _LEVELS // stages)
        moves.advance(chain, np.zeros(3))
        find = self.settle(moves.best(chain), rng)
        return Outcome(find, pack(find.bits[None]), np.zeros(1, np.int64), -(-done // PASSES))

    def reads(
        self,
        plan: Cooling,
        starts: Bits | None,
        count: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Bits:
        """The state that one chain ends in."""
        return self.run(plan, starts, count, rng, budget).find.bits

    def settle(self, bits: Bits, rng: np.random.Generator) -> Find:
        if self.soft:
            bits = bits.copy()
            return Find(descend(self.network, bits)[0], bits)
        chain, before = self.exchanges.chain(bits, rng), np.inf
        while chain.energies[1] < before:
            before = chain.energies[1]
            self.exchanges.advance(chain, np.zeros(2))
        return Find(self.network.energy(chain.best), chain.best)

    def shallow_states(self, best: Bits, rng: np.random.Generator, budget: Budget) -> Bits:
        """The states of a walk, ever warmer, that keeps going back to `best`."""
        moves, met = self.moves, [best]
        chain: Any = None
        for turn in range(_WALK_PASSES):
            if not budget.running():
                break
            if turn % _WALK == 0:
                chain = moves.chain(best, rng)
            chain.energies[1] = np.inf
            moves.advance(chain, self.schedule.at(np.array([1 - turn / _WALK_PASSES])))
            met.append(moves.best(chain))
        return np.array(met)

    def proves(self, bits: Bits) -> bool:
        """Whether a state pays for no link and takes each group's best reward, so none is better.

        That is so for a proper colouring.
        """
        network, rules, row = self.network, self.structure.lone, self.exchanges.places.row
        first, second, weights = self.exchanges.links
        if self.structure.grids or self.structure.barred or weights.min(initial=0) < 0:
            return False
        if (bits[first] & bits[second]).any() or any(rule.count > 1 for rule in rules):
            return False
        rewards, graph = network.biases, network.graph
        hard = np.array([*(rule.declared for rule in rules), True])
        top = np.where(hard, -np.inf, 0.0)
        np.maximum.at(top, row, rewards)
        content = np.where(row < 0, (rewards > 0) == bits, ~bits | (rewards >= top[row]))
        # A second unit in a group must never pay.
        owners = graph.owners()
        inner = (row[owners] == row[graph.neighbours]) & ~hard[row[owners]]
        walled = (-network.link_weights[inner] >= rewards[owners[inner]]).all()
        return bool(walled and content.all() and all_hold(rules, bits))
