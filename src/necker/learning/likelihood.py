"""Probabilities of rows under a machine of true-or-false units: exact wherever that is cheap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax

from necker.engine.pacing import Watch
from necker.engine.vectors import LANES
from necker.inference.ordering import find_order
from necker.inference.probabilities import infer
from necker.learning.binary import plain_biases
from necker.learning.machine import Machine, Values
from necker.learning.rows import page_slices
from necker.learning.settling import annealed, blank_laws, cooling, settle, unknown
from necker.model.graph import Floats
from necker.model.network import Network
from necker.model.variables import Integers

_WIDEST, _MOST_ENTRIES = 24, 2.0**28
# A row's unknown units are enumerated if its states, times the units, come to no more than this.
_MOST_CELLS = 1 << 17
_ROW_SWEEPS = 128
# Annealing for log Z lengthens until the bracket is this narrow, or the work this great.
_NARROW, _MOST_WORK, _MOST_SWEEPS = 0.06, 2e9, 64_000


@dataclass(frozen=True)
class LogZ:
    """log Z of a machine's network: `value` is exact, or the more cautious of two estimates.

    Annealing from independent units errs low, and annealing back errs high. `low` and `high`
    take in both, each with two standard errors to spare.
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
    machine: Machine, network: Network, chains: Values, rng: np.random.Generator, watch: Watch
) -> LogZ:
    """log Z of the machine's `network`. `chains` are 64 states near its equilibrium."""
    if is_narrow(network):
        value = infer(network, method="exact").log_z
        return LogZ(value, value, value, True)
    constant, sweeps = plain_biases(machine)[1], 1000
    while True:
        schedule = cooling(sweeps)
        chains = settle(machine, -1 - chains, np.ones(sweeps // 4, np.float32), rng, watch)
        up = annealed(machine, unknown(machine.anatomy, LANES), schedule, rng, watch)[1]
        down = annealed(machine, -1 - chains, schedule[::-1].copy(), rng, watch)[1]
        values = np.array([_log_mean(up), -_log_mean(down)]) - constant
        spare = 2 * np.array([up.std(), down.std()]) / np.sqrt(LANES)
        low, high, sweeps = float(min(values - spare)), float(max(values + spare)), 4 * sweeps
        spent = sweeps > _MOST_SWEEPS or sweeps * machine.anatomy.work > _MOST_WORK
        if high - low < _NARROW or spent:
            return LogZ(float(max(values)), low, high, False)


def log_weights(machine: Machine, rows: Values, rng: np.random.Generator, watch: Watch) -> Floats:
    """For each row, the log of the total weight of the network's states that agree with it.

    A row with too many unknown units to enumerate is annealed, which errs low if at all.
    """
    anatomy, totals = machine.anatomy, np.full(len(rows), np.nan)
    for chosen, logs, _, _ in _enumerated(machine, rows):
        totals[chosen] = logsumexp(logs, axis=1)
    constant, bases = plain_biases(machine)[1], anatomy.base.reshape(-1, 2)
    for row in np.flatnonzero(np.isnan(totals)):
        table, known = anatomy.padded(rows[[row] * LANES]), np.flatnonzero(rows[row] >= 0)
        logs = annealed(machine, table, cooling(_ROW_SWEEPS), rng, watch)[1]
        totals[row] = _log_mean(logs) + bases[known, rows[row, known]].sum() - constant
    return totals


def posteriors(machine: Machine, rows: Values, seed: int, watch: Watch) -> Floats:
    """For each row and each unit, hidden ones too, the probability that it is on."""
    anatomy = machine.anatomy
    chances = np.full((len(rows), len(anatomy.codes)), np.nan)
    for chosen, logs, states, gaps in _enumerated(machine, rows):
        states[..., anatomy.summable] = expit(gaps)
        chances[chosen] = np.einsum("rs,rsu->ru", softmax(logs, axis=1), states)
    if (rest := np.isnan(chances[:, 0])).any():
        chances[rest] = blank_laws([machine] * 8, rows[rest], _ROW_SWEEPS // 2, seed, watch)[
            :, 1::2
        ]
    np.copyto(chances[:, : anatomy.visible], rows, where=rows >= 0)
    return np.clip(chances, 0, 1)


def _enumerated(
    machine: Machine, rows: Values
) -> Iterator[tuple[Integers, Floats, Floats, Floats]]:
    """Some rows' places; for each way to set their unknown units, the log weight and the state;
    and the gaps of the units that are summed out, which the state leaves off."""
    anatomy, biases = machine.anatomy, plain_biases(machine)[0]
    table, size = anatomy.padded(rows), len(biases)
    table[:, anatomy.summable] = 0
    counts = (table < 0).sum(axis=1)
    for count in np.unique(counts).tolist():
        if count and size << count > _MOST_CELLS:
            return
        alike = np.flatnonzero(counts == count)
        for part in page_slices(len(alike), 4 * size << count):
            known = table[alike[part]]
            states = np.repeat(known[:, None, :], 1 << count, axis=1).astype(float)
            places = np.nonzero(known < 0)[1].reshape(len(known), 1, count)
            np.put_along_axis(states, places, all_states(count)[None], axis=2)
            inputs = (states.reshape(-1, size) @ machine.matrix).reshape(states.shape)
            gaps = inputs[..., anatomy.summable] + biases[anatomy.summable]
            logs = ((inputs / 2 + biases) * states).sum(axis=2) + np.logaddexp(0, gaps).sum(axis=2)
            yield alike[part], logs, states, gaps


def all_states(count: int) -> NDArray[np.float64]:
    """Every state of `count` units, one to a row; unit i is bit i of the row's number."""
    return (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(float)


def _log_mean(logs: Floats) -> float:
    return float(logsumexp(logs) - np.log(len(logs)))
