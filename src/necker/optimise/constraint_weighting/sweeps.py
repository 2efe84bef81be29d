"""Metropolis sweeps by ejection chains, with attempts in between to mend broken rows."""

from typing import Any, NamedTuple

import numpy as np

from necker.model.arrays import Floats, Singles
from necker.optimise.constraint_weighting.ejection_chains import below, random_step, try_chain
from necker.optimise.constraint_weighting.walk import (
    LONGEST_CHAIN,
    Walk,
    keep_if_best,
    pair_cost,
    price_change,
    rows_cost,
)
from necker.runtime.jit import lean_inlined, lean_kernel

# Links or freed room can make a chain pay though its first move does not: one in so many is tried.
_LONG_SHOT = 24
# A mean entry's price stays above the first share of a typical step's cost. Past the second, it
# rises by equal amounts and no longer by equal shares.
_LIGHTEST, _HEAVY = 5e-3, 1e3
# Each sweep that meets no feasible state multiplies the attempts to mend, and the weights' rise.
_URGENCY_GROWTH, _MOST_URGENCY = 1.5, 8.0
_HASTE_GROWTH, _MOST_HASTE, _MOST_HASTE_BY_SHARE = 1.3, 100.0, 4.0


class Style(NamedTuple):
    """How chains grow and weights change; `benchmarks/weighting_styles.py` varies the defaults.

    Attributes
    ----------
    depth, tries : half of the chains may be twice as long; the members compared for each move
    urgency : the least attempts to mend, for each hard row in a sweep that is never feasible
    rise, push : a row that resists mending gains this share of its weight, and so many temperatures
        for a mean entry
    decay, fall : what every hard row loses in a feasible sweep, in the same units
    """

    depth: int = 2
    tries: int = 5
    urgency: float = 0.1
    rise: float = 0.04
    push: float = 0.3
    decay: float = 0.02
    fall: float = 0.02


@lean_inlined
def _raise_weight(walk: Walk, row: Any, temperature: float, style: Style) -> None:
    haste = walk.status[0].haste
    share = style.rise * min(haste, _MOST_HASTE_BY_SHARE)
    row.weight += share * min(row.weight, _HEAVY * walk.scale / row.size)
    row.weight += haste * style.push * temperature / row.size


@lean_inlined
def _end_sweep(walk: Walk, temperature: float, leniency: float, style: Style) -> None:
    """Lower the weights by the share of the sweep that was feasible, plus `leniency`."""
    status, size, hard = walk.status[0], len(walk.movable), 0
    share = status.feasible / size + leniency
    kept, lost = 1 - share * style.decay, share * style.fall * temperature
    for c in range(len(walk.rows)):
        row = walk.rows[c]
        if row.hard:
            row.weight = max(kept * row.weight * row.size - lost, _LIGHTEST * walk.scale) / row.size
            hard += 1
    least = style.urgency * min(hard / size, 1.0)
    if status.feasible:
        status.urgency, status.haste = least, 1.0
    else:
        status.urgency = min(max(_URGENCY_GROWTH * status.urgency, least), _MOST_URGENCY)
        status.haste = min(_HASTE_GROWTH * status.haste, _MOST_HASTE)
    status.feasible = 0
    status.sweeps += 1
    status.work += len(walk.rows) + 2 * size


@lean_kernel
def visit(
    walk: Walk,
    temperatures: Floats,
    leniencies: Floats,
    first: int,
    last: int,
    style: Style,
    soft: bool,
    enough: float,
    noise: Singles,
) -> None:
    """Make visits `first:last` of some sweeps, or fewer if a feasible state is low `enough`.

    `soft` says whether any row is.
    """
    status, size = walk.status[0], len(walk.movable)
    sweep, place = divmod(first, size)
    left = last - first
    i: Any
    while left and (status.fewest or status.lowest > enough):
        temperature, credit = temperatures[sweep], 0.0
        allowed = temperature * noise[below(status, len(noise))]
        mending = status.owed >= 1 and status.broken > 0
        status.pending = 0
        if mending:
            status.owed -= 1
            c = walk.broken[below(status, status.broken)]
            walk.pending[0], status.pending = c, 1
            i, step, credit = -1, 0.0, price_change(walk.rows[c], 0.0, walk.rows[c].excess)
        else:
            i = np.int64(walk.movable[place])
            left -= 1
            place += 1
            if status.broken:
                status.owed += status.urgency
            else:
                status.feasible += 1
            if place == size:
                _end_sweep(walk, temperature, leniencies[sweep], style)
                sweep, place = sweep + 1, 0
            variable = walk.variables[i]
            step = random_step(status, variable)
            cost = pair_cost(walk, i, step, 0) + step * variable.slope
            if cost >= allowed and not variable.curved:
                if variable.first == variable.last:
                    continue
                if not below(status, _LONG_SHOT):
                    credit = cost
                elif not (soft or status.broken):
                    continue
                else:
                    status.work += variable.last - variable.first
                    if cost + rows_cost(walk, variable, step) >= allowed:
                        continue
        # Each doubling of the length gets about the same work.
        depth = min(1024 * style.depth // (1 + below(status, 1024)), LONGEST_CHAIN)
        if try_chain(walk, i, step, allowed, credit, depth, style.tries):
            keep_if_best(walk, temperature)
        elif mending:
            _raise_weight(walk, walk.rows[c], temperature, style)
