"""2-opt and the exchange of two segments, for a permutation that is a tour or a path.

If the same table of costs links each row to the next, either move changes at most three steps.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import SEARCH_NOISE, next_below
from necker.engine.words import Words
from necker.model.arrays import Bits, Floats, Integers
from necker.optimise.constrained.exchanges import Exchanges
from necker.runtime.jit import lean_inlined, lean_kernel

_FEWEST_STOPS = 5
_SHORT_RUN = 3


class Route(NamedTuple):
    """Stops in order, with home at both ends. `energies` is as in a `Chain`."""

    stops: Integers
    best: Integers
    energies: Floats
    seed: Words


@dataclass(frozen=True, eq=False)
class Tours:
    """`cells[t, c]` puts stop c at step t, and `distances[a, b]` is paid where b follows a.

    A round trip starts at the stop `home`. Otherwise `home` is one past the last stop, and its
    distances are the costs of standing first and last.
    """

    exchanges: Exchanges
    cells: Integers
    distances: Floats
    home: int
    symmetric: bool
    # Whether a round trip costs the same from every start.
    turns: bool = False

    @classmethod
    def of(cls, exchanges: Exchanges) -> Self | None:
        """The moves, if the whole problem is one such permutation."""
        structure = exchanges.structure
        if structure.lone or len(structure.grids) != 1:
            return None
        grid = structure.grids[0]
        count = len(grid.rows)
        square = len(grid.columns) == len(grid.slots) == count >= _FEWEST_STOPS
        if not square or grid.cells.min() < 0 or count**2 != exchanges.tries:
            return None
        return cls._along(exchanges, grid.cells) or cls._along(exchanges, grid.cells.T)

    @classmethod
    def _along(cls, exchanges: Exchanges, cells: Integers) -> Self | None:
        (first, second, weights), count = exchanges.links, len(cells)
        step, stop = np.zeros((2, exchanges.size), np.int64)
        step[cells], stop[cells] = np.indices(cells.shape)
        touching = np.zeros((count, count), bool)
        touching[step[first], step[second]] = True
        if (order := _line_up(touching)) is None:
            return None
        closed, cells = touching[order[-1], order[0]], cells[order]
        step[cells] = np.arange(count)[:, None]
        onward = (step[first] + 1) % count == step[second]
        tables = np.zeros((count, count, count))
        tables[step[first[onward]], stop[first[onward]], stop[second[onward]]] = weights[onward]
        table, rounding = tables[0], 100 * exchanges.costs.rounding
        if abs(tables[: count - 1 + closed] - table).max() > rounding:
            return None
        # A cost that goes with a whole row or column is the same in every permutation.
        own = exchanges.linear[cells] - exchanges.linear[cells[:, :1]]
        own -= np.median(own, axis=0)
        special = np.flatnonzero(abs(own).max(axis=1) > rounding)
        symmetric = bool(abs(table - table.T).max() <= rounding)
        if closed and len(special) <= 1:
            # Any round trip can be turned until the stop that suits this row stands in it.
            row = int(special.sum())
            turned = np.roll(cells, -row, axis=0)
            home = int(own[row].argmin())
            return cls(exchanges, turned, table.copy(), home, symmetric, not len(special))
        if closed or not set(special.tolist()) <= {0, count - 1}:
            return None
        distances = np.pad(table, (0, 1))
        distances[count, :count], distances[:count, count] = own[0], own[-1]
        return cls(exchanges, cells, distances, count, symmetric)

    @property
    def tries(self) -> int:
        """The moves tried in one pass."""
        return self.cells.size

    @property
    def work(self) -> float:
        """The cost of one pass, in visits to a link."""
        return 40.0 * self.tries

    @property
    def span(self) -> float:
        """The size of the largest costs."""
        return float(np.ptp(self.distances))

    def chain(self, start: Bits | None, rng: np.random.Generator) -> Route:
        """A route as near to `start` as the rules allow."""
        stops = self.exchanges.state_near(start, rng)[self.cells].argmax(axis=1)
        if self.home < len(stops):
            stops = np.roll(stops, -int((stops == self.home).argmax()))[1:]
        stops = np.concatenate([[self.home], stops, [self.home]])
        return Route(stops, stops.copy(), np.zeros(2), rng.integers(0, 2**64, 1, np.uint64))

    def advance(self, chain: Any, temperatures: Floats) -> int:
        """One pass for each temperature. Returns how many moves went uphill."""
        rounding = self.exchanges.costs.rounding
        return _passes(self.distances, self.symmetric, rounding, chain, temperatures, SEARCH_NOISE)

    def best(self, chain: Any) -> Bits:
        """The best state in which a pass has ended."""
        bits, count = np.zeros(self.exchanges.size, bool), len(self.cells)
        stops = np.roll(chain.best[-1 - count : -1], self.turns * (int(chain.seed[0]) >> 40))
        bits[self.cells[np.arange(count), stops]] = True
        return bits


def _line_up(touching: Bits) -> list[int] | None:
    """The rows in order, if each touches only the one before and the one after."""
    degrees = touching.sum(axis=1)
    if degrees.max() != 2:
        return None
    order = [int(degrees.argmin())]
    while onward := [row for row in np.flatnonzero(touching[order[-1]]) if row not in order]:
        order.append(int(onward[0]))
    return order if len(order) == len(touching) else None


@lean_inlined
def _reverse(stops: Integers, low: int, high: int) -> None:
    while low < high:
        stops[low], stops[high] = stops[high], stops[low]
        low, high = low + 1, high - 1


@lean_kernel
def _passes(
    distances: Floats,
    symmetric: bool,
    rounding: float,
    route: Route,
    temperatures: Floats,
    noise: NDArray[np.float32],
) -> int:
    stops, seed, energy, climbs = route.stops, route.seed[0], route.energies[0], 0
    steps = len(stops) - 1
    for temperature in temperatures:
        for turn in range(len(distances) ** 2):
            # The route is cut after each of the places p, q and, to swap two runs, r.
            one, seed = next_below(seed, steps)
            two, seed = next_below(seed, steps)
            draw, seed = next_below(seed, len(noise))
            p, q, r = np.int64(one), np.int64(two), np.int64(two)
            reverses = symmetric and turn % 2 == 0
            if not reverses:
                three, seed = next_below(seed, _SHORT_RUN if turn % 4 else steps - 1)
                r += 1 + np.int64(three)
                r -= steps * (r >= steps)
            low, high = min(p, q, r), max(p, q, r)
            p, q, r = low, p + q + r - low - high, high
            a, b, e, f = stops[p], stops[p + 1], stops[r], stops[r + 1]
            change = -distances[a, b] - distances[e, f]
            if reverses:
                if r - p < 2:
                    continue
                change += distances[a, e] + distances[b, f]
            else:
                if p == q or q == r:
                    continue
                c, d = stops[q], stops[q + 1]
                change += distances[a, d] + distances[e, b] + distances[c, f] - distances[c, d]
            if change < temperature * noise[draw] - rounding:
                energy += change
                climbs += change > rounding
                if not reverses:
                    _reverse(stops, p + 1, q)
                    _reverse(stops, q + 1, r)
                _reverse(stops, p + 1, r)
        if energy < route.energies[1] - rounding:
            route.energies[1] = energy
            for i in range(len(stops)):
                route.best[i] = stops[i]
    route.seed[0], route.energies[0] = seed, energy
    return climbs
