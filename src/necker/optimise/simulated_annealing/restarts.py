"""How long each round of a search is, where it starts, and when more rounds stop paying."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import ceil, inf

from necker.optimise.simulated_annealing.cooling import Cooling
from necker.runtime.budget import Budget

# One visit to a link on a current core. A repeatable search is steered by this, not by a clock.
SECONDS_PER_VISIT = 3.3e-10
_SHORTEST, _PILOT_SWEEPS, _FIRST_SWEEPS = 16, 64, 160
# A pilot on a larger network shows as much in fewer sweeps.
_PILOT_UNITS = 5000
# Shares of the schedule that a start from the best state skips. With the first, a run of rounds
# ends about as low as one anneal of their total length; the second stays close to where it began.
_REHEAT, _TOUCH_UP = 0.03, 0.4
# While rounds gain nothing, their lengths follow this pattern, as shares of the longest so far.
# On some networks many short anneals hit sooner than a long one, so those keep a share of the work.
_RESTARTS = (1 / 4, 1 / 4, 1 / 2, 1 / 4, 1 / 4, 1 / 2, 1, 2, *[1 / 16] * 24)


@dataclass
class Planner:
    """Plans the rounds for a network of `size` units in which one sweep takes `work` visits.

    `sweeps` is the limit for each chain, and `hurried` says that the search may end before any
    limit, so that short rounds should come first. `piecewise` holds where good states may differ in
    many separate regions, as on a plane: there, varied chains are worth more than selected ones.
    """

    size: int
    work: int
    budget: Budget
    sweeps: float
    hurried: bool
    piecewise: bool
    # How many blocks each worker anneals, one after another, in a round.
    turns: int = 1
    # What one merge of states costs, and what all have cost so far, in sweeps.
    price: float = 0.0
    charged: float = 0.0
    done: int = 0
    longest: float = 0
    last: float = 0
    barren: int = 0
    # How often an anneal from random states has found the best energy again.
    repeats: int = 0
    gained_at: int = 0
    seconds_per_sweep: float = 0.0
    # The sweeps done and the best energy after each round.
    trail: list[tuple[int, float]] = field(default_factory=list)

    @property
    def spent(self) -> float:
        """The part of `sweeps` that is used up."""
        return min(self.done + ceil(self.charged), self.sweeps)

    @property
    def room(self) -> float:
        """The sweeps for which there is still room."""
        guess = self.work * SECONDS_PER_VISIT
        # A pilot's time is mostly overhead.
        each = self.seconds_per_sweep if len(self.trail) > 1 else 1.5 * guess * self.turns
        return min(self.sweeps - self.spent, self.budget.remaining / each)

    def next(self, resume: bool) -> Cooling:
        """The next round. One with `begin` above zero starts from the best state.

        `resume` says that the caller brought states to start from.
        """
        budget, rounds = self.room, len(self.trail)
        # Varied chains are worth nothing without the sweeps to pay for merging them.
        piecewise = self.piecewise and self.sweeps - self.spent > 1.5 * self.price
        if not rounds:
            pilot = min(_PILOT_SWEEPS * min(_PILOT_UNITS / self.size, 1), budget / 10)
            sweeps = budget if budget < 3 * _SHORTEST else pilot
            return self._fit(sweeps, budget, _TOUCH_UP * resume, float(not piecewise))
        if piecewise:
            # Recombining takes about as long again, so the last round must start early.
            return self._fit(min(max(self._wish(), _FIRST_SWEEPS), budget / 3), budget, 0.0, 0.0)
        if rounds == 1 and not self.hurried:
            # Past a few sweeps for each unit, several anneals do better than one.
            sweeps = min(0.7 * budget, 2 * self.size)
            return self._fit(max(sweeps, _FIRST_SWEEPS), budget, _REHEAT * resume, 1.0)
        sweeps = self._wish()
        if budget < self.longest / 5:
            return self._fit(budget, budget, _TOUCH_UP, 0.4)
        return self._fit(sweeps, budget, 0.0 if self.barren % 3 else _REHEAT, 1.0)

    def _wish(self) -> float:
        if self.barren:
            return (
                max(self.longest, 4 * _FIRST_SWEEPS) * _RESTARTS[(self.barren - 1) % len(_RESTARTS)]
            )
        return min(2 * self.last, 1.5 * self.done)

    def _fit(self, sweeps: float, budget: float, begin: float, selection: float) -> Cooling:
        """A round that takes up the rest of the budget if it would leave only a scrap."""
        sweeps = max(sweeps, _SHORTEST)
        if sweeps > 0.8 * budget:
            sweeps = max(budget, 1)
        ends_at = inf
        if sweeps > budget / 4 > 0 and budget < self.sweeps - self.spent:
            # The clock steers a round that matters, and leaves time to gather its chains.
            ends_at = self.budget.elapsed + 0.94 * self.budget.remaining * min(sweeps / budget, 1)
        return Cooling(int(sweeps), ends_at, begin, selection)

    def record(self, sweeps: int, seconds: float, energy: float, gained: bool) -> None:
        """Note a finished round, and the best energy so far."""
        self.done += sweeps
        self.last, self.longest = sweeps, max(self.longest, sweeps)
        if 4 * sweeps >= self.longest or len(self.trail) < 2:
            self.seconds_per_sweep = max(seconds, 1e-9) / max(sweeps, 1)
        self.barren = 0 if gained else self.barren + 1
        self.gained_at = self.done if gained else self.gained_at
        self.trail.append((self.done, energy))

    def settled(self, depth: float) -> bool:
        """Whether the last three quarters of the work gained under 0.05% of `depth` a second.

        In the first half second, the best energy must also have been found again: three times
        in a long search, or five times in one many times longer than it took to find it.
        """
        seconds = self.done * self.work * SECONDS_PER_VISIT
        # The larger a network, the likelier that short anneals all miss the same deep well.
        plainly = self.repeats >= 5 and self.done >= max(8 * self.gained_at, self.size**2 / 50)
        confirmed = plainly or (self.repeats >= 3 and self.done >= 20 * self.size)
        if len(self.trail) < 4 or not (confirmed or seconds > 0.5):
            return False
        earlier = max(bisect_right(self.trail, (self.done // 4, inf)) - 1, 0)
        return self.trail[earlier][1] - self.trail[-1][1] <= 5e-4 * seconds * depth
