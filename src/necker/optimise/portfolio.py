"""Share the work between searches of one problem. The one that gained last gets most of it."""

from dataclasses import dataclass
from math import inf

from necker.optimise.simulated_annealing.search import Search
from necker.runtime.executors import Workers

# The others get this share of the leader's work, and at least this many rounds.
_SHARE, _LEAST_ROUNDS = 0.15, 2


@dataclass(frozen=True, eq=False)
class Entrant:
    """A search and its workers."""

    search: Search
    workers: Workers

    @property
    def work(self) -> float:
        """Visits to links so far. Counts, not clocks, steer the turns, so that runs repeat."""
        return self.search.planner.done * self.search.planner.work


class Rivalry:
    """Whose turn it is. The first entrant leads until another beats it."""

    def __init__(self, entrants: list[Entrant]) -> None:
        self.entrants, self.leader, self.energy = entrants, entrants[0], inf

    def next(self) -> Entrant | None:
        """The entrant to run, or None once each has made all its sweeps."""
        able = [e for e in self.entrants if e.search.planner.spent < e.search.planner.sweeps]
        behind = [entrant for entrant in able if entrant.work < _SHARE * self.leader.work]
        return next(iter(behind or [self.leader] * (self.leader in able) or able), None)

    def record(self, entrant: Entrant) -> bool:
        """Note an entrant's round, and say whether it beat every round before."""
        search = entrant.search
        scale = abs(search.energy) + abs(search.annealer.network.offset)
        won = search.energy + 1e-12 * scale < self.energy
        if won:
            self.leader, self.energy = entrant, search.energy
        return won

    @property
    def all_heard(self) -> bool:
        """Whether each entrant has had a fair try."""
        return all(len(entrant.search.planner.trail) >= _LEAST_ROUNDS for entrant in self.entrants)
