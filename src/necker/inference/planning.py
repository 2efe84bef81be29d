"""How long each round of a search is, where it starts, and when more rounds stop paying."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import inf

from necker.engine.pacing import Watch
from necker.inference.cooling import Cooling

# One visit to a link on a current core. Only ratios of such estimates steer a repeatable search.
SECONDS_PER_VISIT = 3.3e-10
_PILOT_SWEEPS, _SHORTEST = 64, 16
# A chain that restarts from the best state skips this share of the schedule.
_REHEAT = 0.35
# After a round that gains nothing, lengths follow this pattern, as shares of the longest so far.
_RESTARTS = (1 / 4, 1 / 4, 1 / 2, 1 / 4, 1 / 4, 1 / 2, 1, 2)


@dataclass
class Planner:
    """Plans the rounds for a network of `size` units in which one sweep takes `work` visits.

    `sweeps` is the limit for each chain, and `hurried` says that the search may end before any
    limit, so that short rounds should come first. `piecewise` is set where good states differ in
    many separate regions, as on a plane: there, varied chains are worth more than selected ones.
    """

    size: int
    work: int
    watch: Watch
    sweeps: float
    hurried: bool
    piecewise: bool = False
    done: int = 0
    rounds: int = 0
    longest: float = 0
    barren: int = 0
    trail: list[tuple[int, float]] = field(default_factory=list)
    sweeping_seconds: float = 0.0

    @property
    def budget(self) -> float:
        """The sweeps for which there is still room."""
        guess = self.work * SECONDS_PER_VISIT
        each = min(self.sweeping_seconds / self.done, 2 * guess) if self.rounds == 1 else guess
        each = self.sweeping_seconds / self.done if self.rounds > 1 else each
        return min(self.sweeps - self.done, self.watch.remaining / each)

    def next(self, resume: bool) -> Cooling:
        """The next round. One with `begin` above zero starts from the best state.

        `resume` says that the caller brought states to start from.
        """
        budget = self.budget
        if not self.rounds:
            sweeps = min(_PILOT_SWEEPS, max(budget // 10, _SHORTEST), budget)
            sweeps = budget if budget < 3 * _SHORTEST else sweeps
            return self._fit(sweeps, budget, _REHEAT * resume, selection=0.0)
        if self.rounds == 1:
            self.longest = self._first_length(budget)
        if self.barren:
            sweeps = self.longest * _RESTARTS[(self.barren - 1) % len(_RESTARTS)]
        else:
            sweeps = self.longest * (1 if self.rounds == 1 else GROW)
        self.longest = max(self.longest, sweeps)
        if self.piecewise:
            # Recombining takes about as long again, and a short last round would add little.
            return self._fit(min(sweeps, max(budget / 3, _SHORTEST)), budget, 0.0, selection=0.0)
        reheat = self.rounds % 2 != resume ^ 1 or budget < sweeps / 2
        if reheat:
            return self._fit(sweeps * RLEN, budget, _REHEAT, selection=0.3)
        return self._fit(sweeps, budget, 0.0, selection=1.0)

    def _first_length(self, budget: float) -> float:
        if self.piecewise:
            return 3 * _PILOT_SWEEPS
        if self.hurried:
            return FIRST
        # Past a few sweeps for each unit, several anneals do better than one.
        return max(min(0.7 * budget, 2 * self.size), 2 * _PILOT_SWEEPS)

    def _fit(self, sweeps: float, budget: float, begin: float, selection: float) -> Cooling:
        """A round that takes up the rest of the budget if it would leave only a scrap."""
        sweeps = max(sweeps, _SHORTEST)
        if sweeps > 0.8 * budget:
            sweeps = budget
        ends_at = inf
        if sweeps > budget / 4 and budget < self.sweeps - self.done:
            # The clock steers a round that matters, and leaves time to gather its chains.
            ends_at = self.watch.elapsed + 0.94 * self.watch.remaining * sweeps / budget
        return Cooling(max(int(sweeps), 1), ends_at, begin, selection)

    def record(self, sweeps: int, seconds: float, energy: float, gained: bool) -> None:
        """Note a finished round, and the best energy so far."""
        self.done += sweeps
        self.rounds += 1
        self.sweeping_seconds += seconds
        self.barren = 0 if gained else self.barren + 1
        self.trail.append((self.done, energy))

    def settled(self, depth: float) -> bool:
        """Whether the last three quarters of the work gained under 0.05% of `depth` a second."""
        seconds = self.done * self.work * SECONDS_PER_VISIT
        if self.rounds < 4 or (self.done < 40 * self.size and seconds < 0.5):
            return False
        earlier = max(bisect_right(self.trail, (self.done // 4, inf)) - 1, 0)
        return self.trail[earlier][1] - self.trail[-1][1] <= 5e-4 * seconds * depth


GROW, RLEN, FIRST = 2, 0.5, 200
