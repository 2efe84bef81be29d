"""Ejection chains: moves of several variables, each of which mends a row that the last one hurt.

While a chain costs too much, the row that it last made worse is mended by the best of a few of its
members. It is given up once the objective alone costs too much. That is the gain criterion of Lin &
Kernighan (1973), which a good exchange meets in some order of its moves.
"""

from math import inf
from typing import Any

import numpy as np

from necker.engine.noise import next_below
from necker.optimise.constraint_weighting.walk import Walk, commit, pair_cost, rows_cost, shift
from necker.runtime.jit import lean_inlined


@lean_inlined
def below(status: Any, bound: Any) -> Any:
    """A random whole number from 0 to `bound` - 1."""
    draw, status.seed = next_below(status.seed, bound)
    return np.int64(draw)


@lean_inlined
def random_step(status: Any, variable: Any) -> float:
    """A bit's flip, or an integer's step of a length that is about uniform in its logarithm."""
    span = variable.upper - variable.lower
    if span <= 1:
        return variable.lower + variable.upper - 2 * variable.value
    length = np.floor(span ** ((below(status, 1024) / 1023) ** 2))
    if variable.value == variable.upper or (variable.value > variable.lower and below(status, 2)):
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
    place = below(status, count)
    for draw in range(min(count, 4 * tries)):
        place = below(status, count) if count > tries else (place + 1) * (place + 1 < count)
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
        if count > tries and draw >= tries - 1:
            break
    return best, best_step, least


@lean_inlined
def try_chain(
    walk: Walk,
    i: int,
    step: float,
    allowed: float,
    credit: float,
    depth: int,
    tries: int,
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
            top, other = status.pending - 1, before + below(status, status.pending - before)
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
    return kept
