"""The distribution to sample: a network at one temperature, laid out for rounds of tempering."""

from functools import cached_property
from typing import Any

import numpy as np

from necker.engine.choice import strategy_for
from necker.engine.factor_graph.strategy import BlockGibbs
from necker.engine.gpu import on_gpu
from necker.engine.layout import Wiring
from necker.engine.local_fields.dense import DenseFields
from necker.engine.multispin.strategy import MultiSpin, sweep_nanoseconds
from necker.engine.simd.vectors import LANES
from necker.engine.strategy import Block, Strategy
from necker.inference.parallel_tempering import rounds
from necker.inference.parallel_tempering.clusters import NO_CLUSTERS
from necker.inference.parallel_tempering.droplets import NO_DROPLETS, Droplets, find_knots
from necker.inference.parallel_tempering.gpu_rounds import GPU_STEP, gpu_rounds
from necker.inference.parallel_tempering.rota import even_rota
from necker.inference.parallel_tempering.symmetry import find_anchors, suits_clusters
from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.model.variables import starts_of

# Past this ratio of a gap to the temperature, the rounding of energies would decide the answer.
MOST_STIFFNESS = 1e12
_PLAIN_STEP, _TEMPERED_STEP = 4, 2
# Nanoseconds for the launches and copies of one round.
_TRIP_TO_GPU = 1_100_000


class Target:
    """Energies outside the kernels are in units of the temperature, so the target has beta = 1.

    Attributes
    ----------
    gaps : for each variable, the most that changing its value can cost
    cost : nominal seconds for one sweep of one block. Plans count in these, never by the clock.
    probed : for each unit and then each pair, the column of the counts that belongs to it
    """

    def __init__(
        self,
        network: Network,
        temperature: float,
        pairs: Integers | None,
        device: str | None = None,
    ) -> None:
        self.network, self.temperature, self.device = network, temperature, device
        strategy = self.strategy
        spans = (
            strategy.spans if isinstance(strategy, BlockGibbs) else strategy.quantiser.gap_bounds
        )
        if spans.max() > MOST_STIFFNESS * temperature:
            raise ValueError(
                f"temperature {temperature:g} is too low to sample beside energy gaps of "
                f"{spans.max():g}; use anneal to find the best state"
            )
        self.gaps = spans / temperature
        self.step = strategy.layout.step / temperature
        self.hard = bool(np.isinf(network.factors.energies).any())
        constant = strategy.constant if isinstance(strategy, BlockGibbs) else 0.0
        self.base = (network.base_energy + constant) / temperature
        self.anchors = find_anchors(network, temperature)
        self.pairs = np.zeros((0, 2), np.int64) if pairs is None else pairs
        self.probes, self.probed = self._probes()
        self.cost = 1e-9 * self._nanoseconds()
        if isinstance(strategy, MultiSpin):
            self._half = _earlier_links(strategy.precise)
            pulls = 2 * network.biases + network.graph.totals(network.link_weights)
            self.pulls = pulls[strategy.layout.order] / strategy.layout.step

    @cached_property
    def strategy(self) -> Strategy:
        """The way in which chains are swept. A worker builds its own."""
        return strategy_for(self.network, self.temperature, device=self.device, hot=True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "strategy"}

    @property
    def symmetric(self) -> bool:
        """Whether every unit lies in a region that can be flipped whole."""
        return bool((self.anchors >= 0).all())

    @cached_property
    def log_states(self) -> float:
        """The logarithm of the number of states."""
        return float(np.log(self.network.variables.sizes).sum())

    @cached_property
    def uniform_energy(self) -> float:
        """The mean energy of all states, in units of the temperature."""
        network, factors = self.network, self.network.factors
        on = 1 / network.variables.sizes[network.variables.of_unit]
        inputs = network.graph.totals(network.link_weights * on[network.graph.neighbours])
        tables = (factors.energies / np.repeat(factors.lengths, factors.lengths)).sum()
        return (
            network.base_energy + tables - on @ (network.biases + inputs / 2)
        ) / self.temperature

    @cached_property
    def suits_clusters(self) -> bool:
        """Whether cluster flips are the cure for slow mixing here."""
        return isinstance(self.strategy, MultiSpin) and suits_clusters(
            self.network, self.temperature
        )

    @cached_property
    def knots(self) -> Droplets:
        """The pairs and stars of strongly linked units, which plain sweeps also flip as one."""
        assert isinstance(self.strategy, MultiSpin)
        return find_knots(self.strategy.precise, self.pulls, 1 / self.step)

    def _probes(self) -> tuple[rounds.Probes, Integers]:
        anchors, order = self.anchors, self.strategy.layout.order
        units = np.arange(len(anchors))
        own = np.stack([units, np.where(anchors < 0, units, anchors)], axis=1)
        ends = np.concatenate([own, self.pairs])
        mirrored = (anchors[ends[:, 0]] >= 0) & (anchors[ends[:, 0]] == anchors[ends[:, 1]])
        places = np.empty(len(order), np.uint32)
        places[order] = units
        regions = np.where(anchors < 0, 0, np.cumsum(anchors == units)[anchors])[order]
        listed = places[ends[mirrored]], places[ends[~mirrored]], regions.astype(np.uint32)
        columns = np.empty(len(ends), np.int64)
        columns[np.argsort(~mirrored, kind="stable")] = np.arange(len(ends))
        return rounds.Probes(*listed), columns

    def _nanoseconds(self) -> float:
        strategy, size = self.strategy, self.network.size
        counting = 300 + len(self.probed)
        if on_gpu(self.device):
            return (_TRIP_TO_GPU + counting + size) / GPU_STEP + strategy.work(LANES) / 3
        if isinstance(strategy, DenseFields):
            return counting + strategy.room * (40 + strategy.matrix[0].nbytes / 3)
        if not isinstance(strategy, BlockGibbs):
            return counting + sweep_nanoseconds(self.network.graph)
        return counting + strategy.work(LANES) / 2

    def sweeps_in_a_step(self, rungs: int) -> int:
        """The sweeps that a run with this many rungs makes before it looks at its chains."""
        if not isinstance(self.strategy, MultiSpin):
            return GPU_STEP if on_gpu(self.device) else 1
        return _PLAIN_STEP if rungs == 1 else _TEMPERED_STEP

    def kernel_for(self, rungs: int) -> tuple[Any, tuple]:
        """The kernel that runs rounds, and the part of its model that all ladders share."""
        strategy = self.strategy
        if isinstance(strategy, MultiSpin):
            return rounds.sparse_rounds, (strategy.wirings, float(strategy.error), self._half)
        if isinstance(strategy, DenseFields):
            return rounds.dense_rounds, (strategy.matrix, strategy.biases)
        if isinstance(strategy, BlockGibbs):
            return rounds.factored_rounds, (strategy.factor_layout,)
        return gpu_rounds, (strategy,)

    def own_model(self, blocks: list[Block], rungs: int) -> tuple:
        """The rest of the kernel's model, which belongs to the ladders in these blocks."""
        if isinstance(self.strategy, MultiSpin):
            knots = self.knots if rungs == 1 else NO_DROPLETS
            rota = even_rota(self.network.size, self.sweeps_in_a_step(rungs), len(knots.constants))
            return rota, NO_CLUSTERS, knots
        if isinstance(self.strategy, DenseFields):
            gaps = [block.gaps for block in blocks]
            return (gaps[0] if len(gaps) == 1 else np.concatenate(gaps),)  # type: ignore[arg-type]
        if isinstance(self.strategy, BlockGibbs):
            return blocks[0].tables, np.empty(0, np.uint64)
        return (np.append(blocks[0].search_seed, np.uint64(0)),)

    def energies(self, reduced: Floats) -> Floats:
        """Energies in the network's own terms, from those that rounds record."""
        return (reduced + self.base) * self.temperature


def _earlier_links(wiring: Wiring) -> Wiring:
    """Each link once, from its later end."""
    owners = np.repeat(np.arange(len(wiring.biases), dtype=np.uint32), np.diff(wiring.starts))
    kept = wiring.neighbours < owners
    starts = starts_of(kept)[wiring.starts].astype(np.uint32)
    return wiring._replace(
        starts=starts, neighbours=wiring.neighbours[kept], weights=wiring.weights[kept]
    )
