"""Probabilities held as how often a unit is on, and passed on without being read out.

A signal is an array of true-or-false states whose first axis is time. Each link takes one step,
so every output is off at the first.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.model.terms import numbers
from necker.runtime.threads import check_count

Signal = NDArray[np.bool_]


def emit(probabilities: ArrayLike, rng: Any = None) -> Signal:
    """States that are on with these probabilities, each independently."""
    chances = numbers(probabilities, "probabilities")
    for bad in chances[~((chances >= 0) & (chances <= 1))][:1]:
        raise ValueError(f"a probability must lie from 0 to 1; got {bad}")
    return np.random.default_rng(rng).random(chances.shape) < chances


def copy(signal: ArrayLike) -> Signal:
    """A unit that adopts the state of another, and so its probability.

    >>> copy([1, 0, 1, 1]).astype(int).tolist()
    [0, 1, 0, 1]
    """
    states = np.asarray(signal)
    if not states.ndim or not ((states == 0) | (states == 1)).all():
        raise ValueError("a signal must be a sequence of states, each 0 or 1")
    later = np.zeros(states.shape, bool)
    later[1:] = states[:-1]
    return later


def either(first: ArrayLike, second: ArrayLike) -> Signal:
    """A unit that is on if either input was: 1 - (1 - a)(1 - b), for independent inputs."""
    one, other = copy(first), copy(second)
    if one.shape != other.shape:
        raise ValueError(f"the signals must have one shape; got {one.shape} and {other.shape}")
    return one | other


def gate(signal: ArrayLike, share: float = 0.5, rng: Any = None) -> Signal:
    """A unit that follows an input that is on with probability `share`, scaling its probability."""
    states = copy(signal)
    return states & emit(np.full(states.shape, share), rng)


def pool_counts(
    rate: float, seconds: float, units: int = 1, trials: int = 1, rng: Any = None
) -> NDArray[np.int64]:
    """For each trial, how often a pool of Poisson units fires, each at `rate` times a second."""
    if not (0 <= rate < np.inf and 0 <= seconds < np.inf):
        raise ValueError(f"rate and seconds must be finite and at least 0; got {rate}, {seconds}")
    shape = check_count(trials, "trials"), check_count(units, "units")
    return np.random.default_rng(rng).poisson(rate * seconds, shape).sum(axis=1)
