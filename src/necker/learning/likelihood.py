"""Probabilities of rows under a machine of true-or-false units: exact wherever that is cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from necker.elimination.ordering import find_order
from necker.engine.simd.vectors import LANES
from necker.inference.probabilities import infer, sample
from necker.learning.binary import plain_biases
from necker.learning.machine import BLANK, Machine, Values
from necker.learning.rows import crisp, page_slices
from necker.learning.settling import (
    annealed,
    blank_laws,
    cooling,
    draw,
    fresh_states,
    settle,
    unknown,
)
from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.runtime.budget import Budget

_MOST_COUNTED, _WIDEST, _MOST_ENTRIES = 20, 24, 2.0**28
# A row's unknown units are enumerated if its states, times the units, come to no more than this.
_MOST_CELLS = 1 << 17
_ROW_SWEEPS, _ROW_RUNS = 128, 8
# Arrays of this many cells stay in the processor's cache.
CACHED_CELLS = 1 << 16
# Annealing for log Z lengthens until the bracket is this narrow, or the work this great.
_NARROW, _MOST_WORK, _MOST_SWEEPS = 0.06, 2e9, 64_000


@dataclass(frozen=True)
class LogZ:
    """log Z of a machine's network: `value` is exact, or the more cautious of two estimates.

    Annealing from independent units errs low, and annealing back errs high. `low` and `high`
    take in both, each with two standard errors to spare. If `exact`, all three are the same.
    """

    value: float
    low: float
    high: float
    exact: bool


def is_narrow(network: Network) -> bool:
    """Whether exact elimination takes about a second or less."""
    if network.graph.links > _WIDEST * network.size:
        return False
    order = find_order(network.graph, network.variables.sizes, _MOST_ENTRIES, most_effort=1e7)
    return order is not None and order.entries <= _MOST_ENTRIES


def log_z(
    reader: "Reader",
    network: Network,
    chains: Values | None,
    rng: np.random.Generator,
    budget: Budget,
) -> LogZ:
    """log Z of a machine's `network`. `chains`, if any, are 64 states near its equilibrium."""
    machine, census = reader.machine, reader.census
    if census is not None or is_narrow(network):
        value = infer(network, method="exact").log_z if census is None else float(logsumexp(census))
        return LogZ(value, value, value, True)
    chains = fresh_states(machine, LANES, 1000, rng, budget) if chains is None else chains
    constant, sweeps = plain_biases(machine)[1], 1000
    while True:
        schedule = cooling(sweeps)
        chains = settle(machine, -1 - chains, np.ones(sweeps // 4, np.float32), rng, budget)
        up = annealed(machine, unknown(machine.anatomy, LANES), schedule, rng, budget)[1]
        down = annealed(machine, -1 - chains, schedule[::-1].copy(), rng, budget)[1]
        values = np.array([_log_mean(up), -_log_mean(down)]) - constant
        spare = 2 * np.array([up.std(), down.std()]) / np.sqrt(LANES)
        low, high, sweeps = float(min(values - spare)), float(max(values + spare)), 4 * sweeps
        spent = sweeps > _MOST_SWEEPS or sweeps * machine.anatomy.work > _MOST_WORK
        if high - low < _NARROW or spent:
            return LogZ(float(max(values)), low, high, False)


class Reader:
    """Answers questions about rows, with the hidden units that share no link summed out.

    A grey value enters as a mean where units are enumerated, and is drawn where they are sampled.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine, summed = machine, machine.anatomy.summable
        self._kept, self._summed = np.flatnonzero(~summed), np.flatnonzero(summed)
        (biases, self._constant), matrix = plain_biases(machine), machine.matrix[self._kept]
        self._half, across = matrix[:, self._kept] / 2, matrix[:, self._summed]
        self._across = {dtype: across.astype(dtype) for dtype in (np.float32, np.float64)}
        self._biases, self._summed_biases = biases[self._kept], biases[self._summed]

    @cached_property
    def census(self) -> Floats | None:
        """The log weight of each state of the units that are not summed, if they are few."""
        if (count := len(self._kept)) > _MOST_COUNTED:
            return None
        logs = np.empty(1 << count)
        for part in page_slices(len(logs), count + len(self._summed), CACHED_CELLS):
            states = as_states(np.arange(part.start, part.stop), count).astype(float)
            logs[part] = self._logs(states, self._gaps(states))
        return logs

    def log_weights(self, rows: NDArray, rng: np.random.Generator, budget: Budget) -> Floats:
        """For each row, the log of the total weight of the network's states that agree with it.

        A row with too many unknown units to enumerate is annealed, which errs low if at all.
        """
        anatomy, totals = self.machine.anatomy, np.full(len(rows), np.nan)
        for chosen, states in self._enumerated(rows):
            totals[chosen] = np.logaddexp.reduce(self._logs(states, self._gaps(states)), axis=1)
        bases = anatomy.base.reshape(-1, 2)
        for row in np.flatnonzero(np.isnan(totals)):
            table, known = crisp(rows[[row] * LANES], rng), np.flatnonzero(rows[row] >= 0)
            logs = annealed(self.machine, anatomy.padded(table), cooling(_ROW_SWEEPS), rng, budget)[
                1
            ]
            logs += bases[known, table[:, known]].sum(axis=1) - self._constant
            totals[row] = _log_mean(logs) if (table == table[0]).all() else logs.mean()
        return totals

    def features(self, rows: NDArray, dtype: type, seed: int, budget: Budget) -> NDArray:
        """For each row and each hidden unit, the probability that it is on."""
        if len(self._kept) == rows.shape[1] and rows.min() >= 0:
            return _logistic(self._gaps(rows.astype(dtype)))
        return self.posteriors(rows, seed, budget)[:, rows.shape[1] :].astype(dtype)

    def posteriors(self, rows: NDArray, seed: int, budget: Budget) -> Floats:
        """For each row and each unit, hidden ones too, the probability that it is on."""
        chances = np.full((len(rows), len(self.machine.anatomy.codes)), np.nan)
        for chosen, states in self._enumerated(rows):
            gaps = self._gaps(states)
            shares = softmax(self._logs(states, gaps), axis=1)[:, None]
            chances[chosen[:, None], self._kept] = (shares @ states)[:, 0]
            chances[chosen[:, None], self._summed] = (shares @ _logistic(gaps))[:, 0]
        if (rest := np.isnan(chances[:, 0])).any():
            rng, chances[rest] = np.random.default_rng(seed), 0
            for run in range(_ROW_RUNS):
                drawn = crisp(rows[rest], rng, alike=True)
                laws = blank_laws([self.machine], drawn, _ROW_SWEEPS // 2, seed + run, budget)
                chances[rest] += laws[:, 1::2] / _ROW_RUNS
        np.copyto(chances[:, : rows.shape[1]], rows, where=rows >= 0)
        return np.clip(chances, 0, 1)

    def _enumerated(self, rows: NDArray) -> Iterator[tuple[Integers, Floats]]:
        """Some rows' places, and for each row every way to set its units that are not summed."""
        table = np.full((len(rows), len(self._kept)), BLANK, rows.dtype)
        table[:, : rows.shape[1]] = rows
        counts, size = np.count_nonzero(table < 0, axis=1), len(self._kept) + len(self._summed)
        for count in np.unique(counts).tolist():
            if count and size << count > _MOST_CELLS:
                return
            alike = np.flatnonzero(counts == count)
            for part in page_slices(len(alike), size << count, CACHED_CELLS):
                known = table[alike[part]]
                states = np.repeat(known[:, None, :].astype(float), 1 << count, axis=1)
                if count:
                    places = np.nonzero(known < 0)[1].reshape(len(known), 1, count)
                    np.put_along_axis(states, places, all_states(count)[None], axis=2)
                yield alike[part], states

    def _gaps(self, states: Floats) -> Floats:
        gaps = states.reshape(-1, states.shape[-1]) @ self._across[states.dtype.type]
        gaps += self._summed_biases.astype(states.dtype)
        return gaps.reshape(*states.shape[:-1], len(self._summed))

    def _logs(self, states: Floats, gaps: Floats) -> Floats:
        inputs = (states.reshape(-1, states.shape[-1]) @ self._half).reshape(states.shape)
        # The same as logaddexp(0, gaps), which NumPy does not vectorise.
        summed = np.maximum(gaps, 0) + np.log(1 + np.exp(-abs(gaps)))
        return np.vecdot(inputs + self._biases, states) + summed.sum(axis=-1)


def _logistic(gaps: Floats) -> Floats:
    """SciPy's expit, in place and several times quicker."""
    np.exp(np.minimum(np.negative(gaps, out=gaps), 80, out=gaps), out=gaps)
    gaps += 1
    return np.reciprocal(gaps, out=gaps)


def new_rows(
    reader: Reader, network: Network, count: int, rng: np.random.Generator, budget: Budget
) -> NDArray[np.int8]:
    """Draws of the visible units: exact where that is cheap, and otherwise annealed."""
    visible = reader.machine.anatomy.visible
    if reader.census is not None:
        return as_states(rng.choice(len(reader.census), count, p=softmax(reader.census)), visible)
    if is_narrow(network):
        return sample(network, count, method="exact", rng=rng).states[:, :visible]
    return draw(reader.machine, count, rng, budget).astype(np.int8)


def as_states(numbers: Integers, count: int) -> NDArray[np.int8]:
    """For each number, the state of `count` units in which unit i is its bit i."""
    return (numbers[:, None] >> np.arange(count) & 1).astype(np.int8)


def all_states(count: int) -> NDArray[np.float64]:
    """Every state of `count` units, one to a row."""
    return as_states(np.arange(1 << count), count).astype(float)


def _log_mean(logs: Floats) -> float:
    return float(logsumexp(logs) - np.log(len(logs)))
