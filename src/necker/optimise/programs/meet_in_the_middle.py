"""List the solutions of a few integer equalities in 2^(n/2) steps (Horowitz & Sahni 1974).

Each half's sums are made from two quarters, one range of sums at a time, so that memory stays near
2^(n/4), as in Schroeppel & Shamir (1981). Ours: all rows are hashed into one sum, and inequalities
count as equalities where the objective is the price of their slack.
"""

from math import pi, prod
from typing import Self

import numpy as np

from necker.model.arrays import Floats, Integers
from necker.model.errors import ImpossibleError
from necker.model.program import Program
from necker.model.variables import ranks
from necker.optimise.programs.enumeration import CONTRADICTION, energies_of
from necker.runtime.budget import Budget
from necker.runtime.scheduler import ROUNDING, Find, Report

# The most variables, their most bits in all, and the most rows.
_MOST_VARIABLES, _MOST_BITS, _MOST_ROWS = 64, 64, 200
_MODULUS = 2**61
# A range holds about this many sums of each half, and is given up if it holds many times more.
_BATCH, _CROWDED = 2**15, 64
# Rows that have more solutions than this are easy to meet, and slow to list.
_MOST_SOLUTIONS = 2**14
_SECONDS_PER_SUM = 3e-8


class MeetInTheMiddle:
    """Weighs every state with `matrix @ state == sides`. `work` is what that takes in all.

    If `necessary`, every feasible state is one of those. If `sufficient`, any of them that breaks
    no row is a best state. The program has no spins.
    """

    name = "meet in the middle"

    def __init__(
        self, program: Program, matrix: Floats, sides: Floats, necessary: bool, sufficient: bool
    ) -> None:
        self.program, self.matrix, self.sides = program, matrix, sides
        self.necessary, self.sufficient = necessary, sufficient
        self.counts = counts = (program.upper - program.lower + 1).tolist()
        self.quarters: list[list[int]] = [[], [], [], []]
        for variable in np.argsort(counts)[::-1].tolist():
            min(self.quarters, key=self._states).append(variable)
        self.quarters.sort(key=self._states)
        sizes = [self._states(quarter) for quarter in self.quarters]
        sums = sizes[0] * sizes[3] + sizes[1] * sizes[2]
        self.ranges = -(-sums // (2 * max(_BATCH, sizes[3])))
        self.work = _SECONDS_PER_SUM * sums
        self._sums: list[tuple[Integers, Integers]] = []
        self._done, self._best = 0, Find(np.inf, program.lower)

    @classmethod
    def of(cls, program: Program) -> Self | None:
        """The method, for a small program whose whole-numbered linear rows have few solutions."""
        rows, size, counts = program.constraints, program.size, program.upper - program.lower + 1.0
        small = 0 < size <= _MOST_VARIABLES and np.log2(counts).sum() <= _MOST_BITS
        if not (small and 0 < len(rows.lower) <= _MOST_ROWS and counts.max() <= _BATCH):
            return None
        matrix = rows.matrix[:, :size].toarray()
        whole = (matrix % 1 == 0).all(axis=1) & (abs(rows.matrix[:, size:]).sum(axis=1) == 0)
        whole &= abs(matrix) @ np.maximum(abs(program.lower), abs(program.upper)) < 2**52
        equal, hard = whole & (rows.lower == rows.upper), whole & rows.hard
        # If the costs are a weighted sum of hard rows, none is less than with each at one end.
        prices, costs = np.zeros(len(matrix)), program.costs[:size]
        prices[hard] = np.linalg.lstsq(matrix[hard].T, costs, rcond=None)[0]
        rounding = ROUNDING * abs(costs).max()
        prices[abs(prices) * abs(matrix).max(axis=1) <= rounding] = 0
        sides = np.where(prices < 0, rows.upper, rows.lower)
        explained = abs(prices @ matrix - costs).max() <= rounding
        priced = np.isfinite(sides[prices != 0]).all() and not program.costs[size:].any()
        sufficient = bool(explained and priced)
        aimed = equal | (prices != 0) if sufficient else equal & hard
        matrix, sides = matrix[aimed], sides[aimed]
        if not aimed.any() or (sides % 1).any() or _solutions(matrix, counts) > _MOST_SOLUTIONS:
            return None
        return cls(program, matrix, sides, bool((equal & hard)[aimed].all()), sufficient)

    def advance(self, work: float, budget: Budget) -> Report:
        """One range of sums."""
        work, program = self.work / self.ranges, self.program
        states = self._states_in(self._done)
        if states is None:
            return Report(work, done=True)
        self._done += 1
        energies, proven = energies_of(program, states), False
        if energies.min(initial=np.inf) < self._best.energy:
            self._best = Find(float(energies.min()), states[energies.argmin()])
            proven = self.sufficient and not program.violations(self._best.bits).any()
        done, found = self._done == self.ranges, self._best if self._best.energy < np.inf else None
        if done and self.necessary and found is None:
            raise ImpossibleError(CONTRADICTION)
        proven |= done and self.necessary
        return Report(work, found, proven, done, [states[energies < np.inf]])

    def _states(self, quarter: list[int]) -> int:
        return prod(self.counts[variable] for variable in quarter)

    def _hash(self) -> None:
        """Sort each quarter's sums. Those of the right half are taken from the sides."""
        factors = np.random.default_rng(0).integers(_MODULUS, size=len(self.sides))
        # Products wrap around at 2^64, which is a multiple of the modulus.
        terms = factors @ self.matrix.astype(np.int64)
        side = factors @ (self.sides - self.matrix @ self.program.lower).astype(np.int64)
        signs, firsts = (1, -1, -1, 1), (0, side, 0, 0)
        for quarter, sign, first in zip(self.quarters, signs, firsts, strict=True):
            sums = np.array([first], np.int64)
            for variable in quarter:
                sums = np.add.outer(sums, sign * np.arange(self.counts[variable]) * terms[variable])
            sums = sums.ravel() % _MODULUS
            self._sums.append((np.sort(sums), sums.argsort()))

    def _states_in(self, place: int) -> Integers | None:
        """The solutions whose halves' sums lie in one range, or None if there are too many."""
        if not self._sums:
            self._hash()
        ends = np.array([place, place + 1], object) * _MODULUS // self.ranges
        halves = []
        for (near, _), (far, _) in (self._sums[::3], self._sums[1:3]):
            # Listed twice, sums that wrap around are in order too.
            twice, low = np.append(far, far + _MODULUS), (ends[0] - near) % _MODULUS
            if (pairs := _between(twice, low, low + (ends[1] - ends[0]))) is None:
                return None
            halves.append((twice[pairs[1]] - low[pairs[0]], pairs[0], pairs[1] % len(far)))
        (left, first, fourth), (right, second, third) = halves
        # Sorting the bare sums is several times quicker, and nearly always shows no match.
        both = np.sort(np.append(2 * left, 2 * right + 1))
        shared = both[1:][both[1:] ^ both[:-1] == 1] // 2
        lefts, rights = (np.flatnonzero(np.isin(sums, shared)) for sums in (left, right))
        rights = rights[right[rights].argsort()]
        if (matches := _between(right[rights], left[lefts], left[lefts] + 1)) is None:
            return None
        lefts, rights = lefts[matches[0]], rights[matches[1]]
        states = np.tile(self.program.lower, (len(lefts), 1))
        picks = first[lefts], second[rights], third[rights], fourth[lefts]
        for quarter, (_, order), pick in zip(self.quarters, self._sums, picks, strict=True):
            numbers = order[pick]
            for variable in quarter[::-1]:
                numbers, digits = np.divmod(numbers, self.counts[variable])
                states[:, variable] += digits
        return states[(states @ self.matrix.T == self.sides).all(axis=1)]


def _between(ordered: Integers, low: Integers, high: Integers) -> tuple[Integers, Integers] | None:
    """Every i and j with `low[i] <= ordered[j] < high[i]`, or None if there are too many."""
    firsts = ordered.searchsorted(low)
    counts = ordered.searchsorted(high) - firsts
    if counts.sum() > _CROWDED * _BATCH:
        return None
    return np.repeat(np.arange(len(low)), counts), np.repeat(firsts, counts) + ranks(counts)


def _solutions(matrix: Floats, counts: Floats) -> float:
    """About how many states share the commonest sums, if those are normally distributed."""
    matrix = matrix / np.maximum(np.gcd.reduce(matrix.astype(np.int64), axis=1), 1)[:, None]
    spreads = np.linalg.svd(matrix * np.sqrt((counts**2 - 1) / 12), compute_uv=False)
    return float(counts.prod() / np.maximum(np.sqrt(2 * pi) * spreads, 1).prod())
