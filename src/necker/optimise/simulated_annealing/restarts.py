"""The restart strategy: how long each round of anneals is, and whether it reheats the best.

While rounds gain, each is longer than the last. Otherwise their lengths follow the universal
sequence of Luby, Sinclair & Zuckerman (1993), which gives short and long anneals equal work.
"""

from dataclasses import dataclass, field
from math import ceil, inf

from necker.optimise.simulated_annealing.cooling import Cooling

_SHORTEST, _PILOT_SWEEPS, _FIRST_SWEEPS = 16, 64, 160
# A pilot on a larger network shows as much in fewer sweeps.
_PILOT_UNITS = 5000
# Shares of the schedule that a start from the best state skips. With the first, a run of rounds
# ends about as low as one anneal of their total length; the second stays close to where it began.
_REHEAT, _TOUCH_UP = 0.03, 0.4


@dataclass
class Restarts:
    """Plans the rounds for a network of `size` units in which a sweep costs `sweep_work`.

    `sweeps` is the limit for each chain, and `hurried` says that the search may end before any
    limit, so that short rounds should come first. `piecewise` holds where good states may differ in
    many separate regions, as on a plane: there, varied chains are worth more than selected ones.
    """

    size: int
    sweep_work: float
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
    # The rounds since the last gain, and the shortest of their lengths.
    barren: int = 0
    unit: float = _FIRST_SWEEPS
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

    def next(self, seconds: float, resume: bool) -> Cooling:
        """The next round, with `seconds` left. If `begin` is above zero it reheats the best state.

        `resume` says that the caller brought states to start from.
        """
        # A pilot's time is mostly overhead.
        timed = len(self.trail) > 1
        each = self.seconds_per_sweep if timed else 1.5 * self.sweep_work * self.turns
        left = self.sweeps - self.spent
        room = min(left, seconds / each)
        sweeps, begin, selection = self._choose(room, resume)
        sweeps = max(sweeps, _SHORTEST)
        if sweeps > 0.8 * room:  # what was left over would be of no use
            sweeps = max(room, 1)
        if not (sweeps > room / 4 > 0 and room < left):
            return Cooling(int(sweeps), inf, begin, selection)
        # The clock steers a round that matters, and leaves time to gather its chains.
        share = 0.94 * min(sweeps / room, 1) / self.turns
        return Cooling(int(sweeps), share * seconds, begin, selection)

    def _choose(self, room: float, resume: bool) -> tuple[float, float, float]:
        """The sweeps, the share of the schedule to skip, and the strength of selection."""
        rounds = len(self.trail)
        # Varied chains are worth nothing without the sweeps to pay for merging them.
        piecewise = self.piecewise and self.sweeps - self.spent > 1.5 * self.price
        if not rounds:
            pilot = min(_PILOT_SWEEPS * min(_PILOT_UNITS / self.size, 1), room / 10)
            if room < 3 * _SHORTEST:
                return room, _TOUCH_UP * resume, 1.0
            return pilot, _TOUCH_UP * resume, float(not piecewise)
        if piecewise:
            # Recombining takes about as long again, so the last round must start early.
            return min(max(self._wish(), _FIRST_SWEEPS), room / 3), 0.0, 0.0
        if rounds == 1 and not self.hurried:
            # Past a few sweeps for each unit, several anneals do better than one.
            sweeps = min(0.7 * room, 2 * self.size)
            return max(sweeps, _FIRST_SWEEPS), _REHEAT * resume, 1.0
        sweeps = self._wish()
        if room < self.longest / 5:
            return room, _TOUCH_UP, 0.4
        return sweeps, 0.0 if self.barren % 3 else _REHEAT, 1.0

    def _wish(self) -> float:
        if self.barren:
            return self.unit * luby(self.barren)
        return min(2 * self.last, 1.5 * self.done)

    def record(
        self, sweeps: int, seconds: float, energy: float, gained: bool, repeats: int
    ) -> None:
        """Note a finished round, the best energy so far, and how many anneals found it again."""
        self.repeats = 0 if gained else self.repeats + repeats
        self.done += sweeps
        self.last, self.longest = sweeps, max(self.longest, sweeps)
        if 4 * sweeps >= self.longest or len(self.trail) < 2:
            self.seconds_per_sweep = max(seconds, 1e-9) / max(sweeps, 1)
        self.barren = 0 if gained else self.barren + 1
        if gained:
            self.gained_at, self.unit = self.done, max(self.longest / 4, _FIRST_SWEEPS)
        self.trail.append((self.done, energy))


def luby(index: int) -> int:
    """The sequence 1, 1, 2, 1, 1, 2, 4, 1, ..., counted from 1."""
    half = 1 << index.bit_length() - 1
    return half if index == 2 * half - 1 else luby(index - half + 1)
