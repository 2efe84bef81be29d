"""Metropolis sweeps by ejection chains, with attempts in between to mend broken rows.

A chain starts with a step of one variable. While it costs too much, the row that it last made worse
is mended by the best of a few of its members. It is given up once the objective alone costs too
much: Lin & Kernighan's (1973) gain criterion, which some order of a good chain's moves meets.
"""

from math import inf
from typing import Any

import numpy as np

from necker.engine.noise import next_below
from necker.model.arrays import Floats, Singles
from necker.optimise.constraint_weighting.walk import (
    LONGEST_CHAIN,
    Walk,
    commit,
    keep_if_best,
    pair_cost,
    price_change,
    rows_cost,
    shift,
)
from necker.runtime.jit import lean_inlined, lean_kernel

_DECAY = 0.03
_IDLE_DECAY = 0.05
_FLOOR = 0.001
_URGENCY = 1.0
_MOST_URGENCY = 8.0
_LONG_SHOTS = 0.1
_DEPTH = 2.0
_TRIES = 4
_RISE = 0.05
_HASTE = 1.5
_POWER = 0.5


@lean_inlined
def _below(status: Any, bound: Any) -> Any:
    draw, status.seed = next_below(status.seed, bound)
    return np.int64(draw)


@lean_inlined
def _random_step(status: Any, variable: Any) -> float:
    """A bit's flip, or an integer's step of a length that is about uniform in its logarithm."""
    span = variable.upper - variable.lower
    if span <= 1:
        return variable.lower + variable.upper - 2 * variable.value
    length = np.floor(span ** ((_below(status, 1024) / 1023) ** 2))
    if variable.value == variable.upper or (variable.value > variable.lower and _below(status, 2)):
        return max(-length, variable.lower - variable.value)
    return min(length, variable.upper - variable.value)


@lean_inlined
def _best_mender(walk: Walk, row: Any, length: int, tries: int) -> tuple[int, float, float]:
    """Of a few steps towards a row's range, the cheapest: its variable or -1, size and cost."""
    status, rising = walk.status[0], row.activity < row.lower
    first, last = (row.split, row.loose) if rising else (row.first, row.split)
    steady = np.int64(last - first)
    count: Any = steady + np.int64(row.last - row.loose)
    best: Any = -1
    best_step, least = 0.0, inf
    place = _below(status, count)
    for _ in range(min(count, 4 * tries)):
        place = _below(status, count) if count > tries else (place + 1) * (place + 1 < count)
        member = first + place if place < steady else row.loose + place - steady
        entry = walk.entries[walk.members[member]]
        variable = walk.variables[entry.variable]
        if variable.held or entry.slope == 0:
            continue
        step = variable.lower + variable.upper - 2 * variable.value
        if not entry.steady:
            jump = np.ceil(row.excess / abs(entry.slope))
            if rising == (entry.slope > 0):
                step = min(jump, variable.upper - variable.value)
            else:
                step = max(-jump, variable.lower - variable.value)
            if step == 0:
                continue
        cost = pair_cost(walk, entry.variable, step, length) + step * variable.slope
        cost += rows_cost(walk, variable, step)
        status.work += 6 + length + variable.last - variable.first
        if cost < least:
            best, best_step, least = np.int64(entry.variable), step, cost
        if count > tries and _ >= tries - 1:
            break
    return best, best_step, least


@lean_inlined
def _try_chain(
    walk: Walk,
    i: int,
    step: float,
    allowed: float,
    credit: float,
    depth: int,
    tries: int,
    temperature: float,
) -> bool:
    """Grow a chain from a step of variable `i`, or from the pending row if that is -1.

    It is kept as soon as it costs less than `allowed`. `credit` loosens the gain criterion.
    """
    status, length = walk.status[0], 0
    in_objective = in_terms = in_rows = 0.0
    kept = False
    while True:
        if i < 0:
            while status.pending:
                row = walk.rows[walk.pending[status.pending - 1]]
                if row.excess > row.settled or not length:
                    break
                status.pending -= 1
            if not status.pending:
                break
            row = walk.rows[walk.pending[status.pending - 1]]
            i, step, cost = _best_mender(walk, row, length, tries)
            if i < 0:
                break
            if in_objective + in_rows + cost >= allowed and not walk.variables[i].curved:
                ahead = pair_cost(walk, i, step, length) + step * walk.variables[i].slope
                if length + 1 == depth or in_objective + ahead >= allowed + credit:
                    break
        variable, before = walk.variables[i], status.pending
        terms, rows = shift(walk, variable, step)
        in_objective += pair_cost(walk, i, step, length) + terms
        in_terms += terms
        in_rows += rows
        walk.chain[length].variable, walk.chain[length].step, variable.held = i, step, True
        length += 1
        kept = in_objective + in_rows < allowed
        if kept or length == depth:
            break
        if status.pending > before + 1:
            top, other = status.pending - 1, before + _below(status, status.pending - before)
            walk.pending[top], walk.pending[other] = walk.pending[other], walk.pending[top]
        i = -1
    for k in range(length):
        move = walk.chain[k]
        walk.variables[move.variable].held = False
        if kept:
            commit(walk, move.variable, move.step)
        else:
            shift(walk, walk.variables[move.variable], -move.step)
    if kept:
        status.energy += in_terms
        keep_if_best(walk, temperature)
    return kept


@lean_inlined
def _relax(walk: Walk) -> None:
    """After a sweep, lower the weights by how often it was feasible, or else mend more keenly."""
    status, size = walk.status[0], len(walk.movable)
    decay = 1 - _DECAY * (status.feasible / size + _IDLE_DECAY)
    hard = 0
    for c in range(len(walk.rows)):
        row = walk.rows[c]
        if row.hard:
            row.weight = max(row.weight * decay, _FLOOR * row.unit)
            hard += 1
    least = _URGENCY * min(hard / size, 1.0)
    status.urgency = (
        least if status.feasible else min(max(_HASTE * status.urgency, least), _MOST_URGENCY)
    )
    status.feasible = 0
    status.work += len(walk.rows) + 2 * size


@lean_kernel
def visit(
    walk: Walk,
    temperatures: Floats,
    noise: Singles,
    first: int,
    last: int,
    soft: bool,
    enough: float,
) -> None:
    """Make visits `first:last` of the sweeps at `temperatures`, or fewer if `enough` is reached."""
    status, size = walk.status[0], len(walk.movable)
    sweep, place = divmod(first, size)
    left = last - first
    i: Any
    while left and (status.fewest or status.lowest > enough):
        temperature, credit = temperatures[sweep], 0.0
        allowed = temperature * noise[_below(status, len(noise))]
        mending = status.owed >= 1 and status.broken > 0
        status.pending = 0
        if mending:
            status.owed -= 1
            c = walk.broken[_below(status, status.broken)]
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
                _relax(walk)
                sweep, place = sweep + 1, 0
            variable = walk.variables[i]
            step = _random_step(status, variable)
            cost = pair_cost(walk, i, step, 0) + step * variable.slope
            if cost >= allowed and not variable.curved:
                if variable.first == variable.last:
                    continue
                # Links and freed room can make a chain pay although none of its first moves does.
                if _below(status, 1024) < _LONG_SHOTS * 1024:
                    credit = cost
                elif not (soft or status.broken):
                    continue
                else:
                    status.work += variable.last - variable.first
                    if cost + rows_cost(walk, variable, step) >= allowed:
                        continue
        # Each doubling of the length gets about the same work.
        depth = min(int(_DEPTH * 1024) // (1 + _below(status, 1024)), LONGEST_CHAIN)
        kept = _try_chain(walk, i, step, allowed, credit, depth, _TRIES, temperature)
        if mending and not kept:
            row = walk.rows[c]
            row.weight += _RISE * min(row.weight, row.unit * (row.weight / row.unit) ** _POWER)
