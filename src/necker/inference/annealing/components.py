"""Anneal unlinked parts apart. Together, a chain that is good in one is judged by all the rest."""

import numpy as np

from necker.engine.pacing import Watch
from necker.engine.words import pack
from necker.inference.annealing.annealer import Harvest
from necker.inference.annealing.cooling import Cooling
from necker.inference.annealing.spins import SpinAnnealer
from necker.model.graph import Graph
from necker.model.network import Bits, Network
from necker.model.variables import Integers, ranks, starts_of

# A smaller part does not repay its share of Python. Recombination deals with those.
_LEAST_UNITS, _MOST_PARTS, _MOST_UNITS = 200, 32, 50_000
# A graph with paths longer than this is like a lattice, on which crossing does the same job.
_DEEPEST = 12


def large_parts(graph: Graph) -> list[Integers]:
    """The units of each component, if there are a few and all are large; otherwise nothing."""
    if not 2 * _LEAST_UNITS <= graph.size <= _MOST_UNITS:
        return []
    seen = np.zeros(graph.size, bool)
    parts: list[Integers] = []
    while not seen.all():
        before, layer, depth = seen.copy(), np.array([seen.argmin()]), 0
        while len(layer):
            seen[layer], depth = True, depth + 1
            if depth > _DEEPEST or (not parts and 4 * np.count_nonzero(seen) > 3 * graph.size):
                return []
            fresh = np.zeros(graph.size, bool)
            fresh[graph.neighbours[_links_of(graph, layer)]] = True
            layer = np.flatnonzero(fresh & ~seen)
        parts.append(np.flatnonzero(seen & ~before))
        if len(parts[-1]) < _LEAST_UNITS or len(parts) > _MOST_PARTS:
            return []
    return parts


def _links_of(graph: Graph, units: Integers) -> Integers:
    sizes = graph.degrees[units].astype(np.int64)
    return np.repeat(graph.starts[units], sizes) + ranks(sizes)


def _part(network: Network, units: Integers) -> Network:
    graph, links = network.graph, _links_of(network.graph, units)
    neighbours = units.searchsorted(graph.neighbours[links]).astype(np.uint32)
    own = Graph(starts_of(graph.degrees[units]).astype(np.uint32), neighbours)
    return Network.on_graph(own, network.couplings[links], network.linear[units], "spin")


class PartsAnnealer(SpinAnnealer):
    """Each part gets its own schedule and its own selection. A harvest holds one state."""

    def __init__(
        self, network: Network, parts: list[Integers], watch: Watch, rng: np.random.Generator
    ) -> None:
        super().__init__(network, watch, rng)
        self.parts = [(units, SpinAnnealer(_part(network, units), watch, rng)) for units in parts]

    def work(self, lanes: int) -> int:
        return sum(part.work(min(lanes, part.lanes)) for _, part in self.parts)

    def run(
        self, plan: Cooling, start: Bits | None, lanes: int, rng: np.random.Generator
    ) -> Harvest:
        bits, sweeps, left = np.empty(self.network.size, bool), [], self.work(lanes)
        for units, part in self.parts:
            width, now = min(lanes, part.lanes), self.watch.elapsed
            ends_at = now + (plan.ends_at - now) * part.work(width) / left
            own = plan._replace(ends_at=ends_at, enough=-np.inf, selection=1.0)
            rows = None if start is None else np.ascontiguousarray(start[:, units])
            harvest = part.timed_by(self.watch).run(own, rows, width, rng)
            bits[units], left = harvest.find.bits, left - part.work(width)
            sweeps.append(harvest.sweeps)
        find = self.settle(bits, rng)
        return Harvest(find, pack(find.bits[None]), np.zeros(1, np.int64), max(sweeps))
