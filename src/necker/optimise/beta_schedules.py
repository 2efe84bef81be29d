"""Schedules as dwave-samplers spells them: a range, a type, or a list of inverse temperatures."""

from typing import Any

import numpy as np

from necker.model.arrays import Floats
from necker.model.network import Network

SCHEDULE_TYPES = ("linear", "geometric", "custom")
DEFAULT_SWEEPS = 1000


def default_range(network: Network) -> list[float]:
    """dwave-samplers' range: from where every flip is likely, to where 1% of sweeps climb."""
    graph, sizes, fields = network.graph, abs(network.couplings), abs(network.linear)
    strongest = (graph.totals(sizes) + fields).max(initial=0)
    if strongest == 0:
        return [0.1, 1]
    weakest, linked = np.where(fields > 0, fields, np.inf), graph.degrees > 0
    links = np.minimum.reduceat(sizes, graph.starts[:-1][linked])
    weakest[linked] = np.minimum(weakest[linked], links)
    least = weakest.min()
    return [np.log(2) / (2 * strongest), np.log(100 * (weakest == least).sum()) / (2 * least)]


def betas_of(kind: str, ends: Any, listed: Any, sweeps: int | None, repeats: int) -> Floats:
    """The beta of each sweep."""
    if kind not in SCHEDULE_TYPES:
        raise ValueError(f"'beta_schedule_type' must be one of {SCHEDULE_TYPES}; got {kind!r}")
    if (listed is not None) != (kind == "custom"):
        raise ValueError("'beta_schedule' and beta_schedule_type='custom' must be given together")
    if kind == "custom":
        betas = _numbers(listed, "beta_schedule")
        if sweeps not in (None, len(betas) * repeats):
            raise ValueError(f"'num_sweeps' must be None or {len(betas) * repeats}; got {sweeps}")
        if ends is not None and (ends[0] != betas[0] or ends[-1] != betas[-1]):
            raise ValueError(f"'beta_range' must be None or the ends of the schedule; got {ends}")
    else:
        count, rest = divmod(DEFAULT_SWEEPS if sweeps is None else sweeps, repeats)
        if rest:
            raise ValueError(f"'num_sweeps' must be a multiple of 'num_sweeps_per_beta', {repeats}")
        betas = _numbers(ends, "beta_range")
        if len(betas) != 2 or (count > 1 and betas.max() == np.inf):
            raise ValueError(f"'beta_range' must be two finite numbers; got {ends!r}")
        if count == 1:
            betas = betas[1:]
        elif kind == "geometric" and not betas.all():
            raise ValueError(f"a geometric 'beta_range' cannot include zero; got {ends!r}")
        else:
            shares, (first, last) = np.arange(count) / max(count - 1, 1), betas
            if kind == "linear":
                betas = first * (1 - shares) + last * shares
            else:
                betas = np.exp(np.log(first) * (1 - shares) + np.log(last) * shares)
    return np.repeat(betas, repeats)


def _numbers(values: Any, label: str) -> Floats:
    message = f"'{label}' must be a sequence of numbers, none of them negative"
    try:
        betas = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(message) from None
    if betas.ndim != 1 or not len(betas) or not betas.min() >= 0:
        raise ValueError(message)
    return abs(betas)  # minus zero would give a temperature of minus infinity
