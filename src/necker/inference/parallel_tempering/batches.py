"""A stretch of rounds, boiled down to the means that checks and estimates need."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from necker.inference.parallel_tempering.rounds import Log
from necker.model.arrays import Floats

# Points of each batch's traces, over all the chains of a team.
_TRACE_POINTS = 64


@dataclass(frozen=True, eq=False)
class Batch:
    """Each array has a row for each team. `stack` adds an axis for batches behind that one.

    Attributes
    ----------
    probes : the share of all states at the target that were allowed and met each probe
    allowed : the share of the states at the target that were allowed
    levels, spreads : the mean and variance at each rung of the energy, with penalties
    curve : at each rung, the means of 1, energy, magnetisation and its size, or 0 if not allowed
    bridges : for each pair of rungs, the log mean weight of the halfway point from either side
    acceptances : for each pair of rungs, the chance that a swap is accepted
    trips : how often a replica came from the hot end to the target
    chain_means, chain_spreads : for each chain at the target, of energy and magnetisation
    traces : the same two at a few moments
    """

    probes: NDArray[np.float32]
    allowed: Floats
    levels: Floats
    spreads: Floats
    curve: Floats
    bridges: Floats
    acceptances: Floats
    trips: Floats
    chain_means: Floats
    chain_spreads: Floats
    traces: Floats

    @classmethod
    def of(cls, log: Log, betas: Floats, step: float, size: int, symmetric: bool) -> Self:
        """From one log. Symmetry leaves only the size of the magnetisation to watch."""
        teams, rows = len(log.counts), log.records.shape[1]
        energies, broken, on = log.records.reshape(3, rows, teams, -1, len(betas))
        energies, spins, chains = energies * step, on * (2 / size) - 1, energies.shape[2]
        sizes = abs(spins)

        def mean(values: NDArray) -> Floats:
            return values.sum(axis=0).sum(axis=1) / (rows * chains)

        levels = mean(energies)
        spreads = mean(np.square(energies - levels[:, None]))
        if broken.any():
            allowed = broken == 0
            curve = [mean(allowed), *(mean(allowed * x) for x in (energies, spins, sizes))]
        else:
            curve = [np.ones_like(levels), levels, mean(spins), mean(sizes)]
        coolings = -np.diff(betas)
        cold, hot = energies[..., :-1] * (coolings / 2), energies[..., 1:] * (-coolings / 2)
        bridges = []
        for exponents in (cold, hot):
            top = exponents.max(axis=0).max(axis=1)
            bridges.append(np.log(mean(np.exp(exponents - top[:, None]))) + top)
        watched = np.stack([energies[..., 0], (sizes if symmetric else spins)[..., 0]], axis=2)
        states = rows * log.stride * chains
        every = max(rows // max(_TRACE_POINTS >> (chains.bit_length() - 1), 8), 1)
        return cls(
            np.multiply(log.counts[:, :-1], 1 / states, dtype=np.float32),
            log.counts[:, -1] / states,
            levels,
            spreads,
            np.stack(curve, axis=1),
            np.stack(bridges, axis=1),
            mean(np.exp(np.minimum(2 * (cold + hot), 0))),
            np.full(teams, log.tallies[1] / teams),
            watched.mean(axis=0),
            watched.var(axis=0),
            np.moveaxis(watched[every - 1 :: every], 0, -1).copy(),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The teams of several parts, over the same rounds."""
        return cls(*(np.concatenate([vars(x)[f.name] for x in parts]) for f in fields(cls)))

    @classmethod
    def stack(cls, batches: Sequence[Self]) -> Self:
        """Successive batches, along a second axis. Traces are thinned to the sparsest."""
        points = min(batch.traces.shape[-1] for batch in batches)
        traces = [x.traces[..., :: x.traces.shape[-1] // points] for x in batches]
        others = ([vars(x)[f.name] for x in batches] for f in fields(cls) if f.name != "traces")
        return cls(*(np.stack(parts, axis=1) for parts in (*others, traces)))

    def followed_by(self, later: Self) -> Self:
        """One batch from two of equal length."""
        both = self.stack([self, later])
        merged = {name: values.mean(axis=1) for name, values in vars(both).items()}
        merged["spreads"] += both.levels.var(axis=1)
        merged["chain_spreads"] += both.chain_means.var(axis=1)
        merged["bridges"] = np.logaddexp(self.bridges, later.bridges) - np.log(2)
        merged["trips"] *= 2
        traces = np.concatenate(np.moveaxis(both.traces, 1, 0), axis=-1)
        merged["traces"] = traces[..., 1::2] if traces.shape[-1] > _TRACE_POINTS else traces
        return type(self)(**merged)
