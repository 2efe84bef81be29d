"""Exact maximum likelihood on networks small enough to enumerate (Hinton & Sejnowski 1983).

The paper's G is the Kullback-Leibler divergence from the data to the visible units' distribution.
The first units of a network are visible, one for each column of the rows; the rest are hidden.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from necker.learning.binary import binary_values, link_ends
from necker.learning.minibatches import checked_weights, dense
from necker.model.arrays import Floats
from necker.model.network import Network
from necker.model.states import all_states
from necker.model.terms import Terms, numbers

MOST_UNITS = 20
# The standard deviation at which noise and its pull towards zero balance.
_WANDER = 3.0


@dataclass(frozen=True, eq=False)
class Misfit:
    """G of Eq 7, and the rates at which pairs of units are both on, `clamped` and `free`.

    The diagonals hold the rates of single units, so the gradient's diagonal is for the biases.
    """

    value: float
    clamped: Floats = field(repr=False)
    free: Floats = field(repr=False)
    temperature: float

    @property
    def gradient(self) -> Floats:
        """The derivative of G by each weight, w_ij and w_ji being one."""
        return (self.free - self.clamped) / self.temperature


def misfit(
    network: Network, rows: ArrayLike, weights: ArrayLike | None = None, temperature: float = 1.0
) -> Misfit:
    """How far the network, running free, is from `rows` that occur in proportion to `weights`.

    Rows may have blanks (NaN). Those with the same blanks are then compared as a set of their own.

    >>> round(misfit(Network(np.zeros((2, 2))), [[0, 0], [1, 1]]).value, 4)  # ln 2
    0.6931
    """
    return _Environment(network, rows, weights, temperature).misfit(_matrix(network))


def descend(
    network: Network,
    rows: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    links: Any = "all",
    steps: int = 1000,
    rate: float = 1.0,
    noise: float = 0.0,
    temperature: float = 1.0,
    rng: Any = None,
) -> Network:
    """The network after `steps` changes of `rate` times the exact p_ij - p'_ij.

    `links` are those that may change, named as for `BoltzmannMachine`. `noise` is the standard
    deviation of a random addition to each change; it fades in the third quarter of the steps.
    """
    world, matrix = _Environment(network, rows, weights, temperature), _matrix(network)
    ends = _with_biases(world.visible, network.size - world.visible, links)
    rng = np.random.default_rng(rng)
    for step in range(steps):
        rates = world.misfit(matrix)
        matrix[ends] += rate * (rates.clamped - rates.free)[ends]
        spread = noise * min(max(3 - 4 * step / steps, 0), 1)
        # Without a pull back, weights that G hardly feels would wander off and freeze their units.
        matrix[ends] *= np.exp(-((spread / _WANDER) ** 2) / 2)
        matrix[ends] += rng.normal(0, spread, len(ends[0]))
    return _network(matrix, network.names)


def from_ratios(
    states: ArrayLike, others: ArrayLike, ratios: ArrayLike, *, links: Any = "all"
) -> Network:
    """The network with the least weights in which P(states[k]) / P(others[k]) is `ratios[k]`.

    The logarithm of a ratio is linear in the weights and biases, so this holds for any number of
    units. Raises ValueError if no weights on `links` give these ratios.

    >>> from_ratios([[1, 0], [0, 1], [1, 1]], [[0, 0]] * 3, [1, 1, 6]).weights[0, 1].round(4)
    np.float64(1.7918)
    """
    tops, bottoms = (dense(binary_values(np.atleast_2d(part))) for part in (states, others))
    wanted = numbers(ratios, "ratios")
    if tops.shape != bottoms.shape or wanted.shape != (len(tops),) or (tops | bottoms).min() < 0:
        raise ValueError("each ratio needs two whole states of the same units")
    if not (np.isfinite(wanted) & (wanted > 0)).all():
        raise ValueError("ratios must be finite and above zero")
    first, second = ends = _with_biases(tops.shape[1], 0, links)
    gains = (tops[:, first] * tops[:, second] - bottoms[:, first] * bottoms[:, second]) * 1.0
    matrix = np.zeros((tops.shape[1], tops.shape[1]))
    matrix[ends] = np.linalg.lstsq(gains, np.log(wanted))[0]
    misses = gains @ matrix[ends] - np.log(wanted)
    if abs(misses[worst := abs(misses).argmax()]) > 1e-6:
        raise ValueError(
            f"no weights give all these ratios: the nearest fit makes ratio {worst} "
            f"{wanted[worst] * np.exp(misses[worst]):.6g}, not {wanted[worst]:.6g}"
        )
    return _network(matrix, range(len(matrix)))


class _Environment:
    """For each pattern of known columns, the probability of each visible state that it shows."""

    def __init__(self, network: Network, rows: Any, weights: Any, temperature: float) -> None:
        values = dense(binary_values(np.atleast_2d(rows)))
        self.visible, self.temperature = values.shape[1], temperature
        if network.groups or network.factors or not self.visible <= network.size <= MOST_UNITS:
            raise ValueError(
                f"exact learning needs a plain network with a unit for each of the {self.visible} "
                f"columns, and at most {MOST_UNITS} units; got {network!r}"
            )
        if not 0 < temperature < np.inf:
            raise ValueError(f"temperature must be finite and above zero; got {temperature!r}")
        shares = checked_weights(weights, len(values))
        shares = shares / shares.sum()
        masks, shown = np.array([values >= 0, values == 1]) @ (1 << np.arange(self.visible))
        self.states = all_states(network.size).astype(float)
        self.patterns = []
        for mask in np.unique(masks[shares > 0]):
            seen = np.bincount(shown[masks == mask], shares[masks == mask], 1 << self.visible)
            self.patterns.append((np.arange(len(self.states)) & mask, seen))

    def misfit(self, matrix: Floats) -> Misfit:
        """`matrix` has the weights beneath its diagonal, and the biases on it."""
        logs = ((self.states @ matrix) * self.states).sum(axis=1) / self.temperature
        logs -= np.logaddexp.reduce(logs)
        value, clamped = 0.0, np.zeros(len(logs))
        for shown, seen in self.patterns:
            modelled = np.full(len(seen), -np.inf)
            np.logaddexp.at(modelled, shown, logs)
            value += xlogy(seen, seen / seen.sum()).sum() - seen[seen > 0] @ modelled[seen > 0]
            clamped += seen[shown] * np.exp(logs - modelled[shown])
        clamped, free = ((self.states.T * p) @ self.states for p in (clamped, np.exp(logs)))
        return Misfit(max(float(value), 0.0), clamped, free, self.temperature)


def _with_biases(visible: int, hidden: int, links: Any) -> tuple[Any, Any]:
    first, second = link_ends(visible, [hidden], links)
    return np.append(first, range(visible + hidden)), np.append(second, range(visible + hidden))


def _matrix(network: Network) -> Floats:
    return np.tril(network.weights.toarray()) + np.diag(network.biases)


def _network(matrix: Floats, names: Any) -> Network:
    first, second = np.tril_indices(len(matrix), -1)
    terms = Terms(-np.diag(matrix), first, second, -matrix[first, second], names)
    return Network.from_terms(terms, "binary")
