"""One state of a program, and the steps that keep its activities, slopes and lists up to date.

A step is first taken in the rows and terms alone, by `shift`, which can be undone. `commit` then
updates the fields and the lists.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats, Indices
from necker.optimise.constraint_weighting.layout import Links, ProgramLayout, record
from necker.runtime.jit import lean_inlined, lean_kernel

LONGEST_CHAIN = 32
_MOST_PENDING = 256

MOVE = record(f8="step", u4="variable")
# The best state has `fewest` broken rows and then the `lowest` energy, and was met at `found_at`
# degrees. `work` counts entries read. The rest belongs to `sweeps.py`.
STATUS = record(
    f8="energy lowest found_at urgency haste owed",
    i8="broken fewest noted pending work feasible sweeps",
    u8="seed",
)


class Walk(NamedTuple):
    """A `ProgramLayout` in some state.

    Attributes
    ----------
    movable : the variables that may change
    members, broken : the entries of each row, as in `ROW`; and the hard rows that do not hold
    chain, pending : the moves that are not yet committed, and the rows that they made worse
    best, journal : the best state so far, and the variables that have changed since
    """

    variables: NDArray
    fields: Floats
    entries: NDArray
    rows: NDArray
    terms: NDArray
    factors: NDArray
    occurrences: Indices
    links: Links
    scale: float
    movable: Indices
    members: Indices
    broken: Indices
    chain: NDArray
    pending: Indices
    best: Floats
    journal: Indices
    status: NDArray


def walk_from(layout: ProgramLayout, values: NDArray, movable: Indices, seed: int) -> Walk:
    """A walk that stands at `values`. Its energies leave out the program's offset."""
    # Copying records as bytes is many times quicker.
    parts = layout._asdict()
    for name in "variables", "fields", "entries", "rows", "terms", "factors":
        parts[name] = parts[name].view(np.uint8).copy().view(parts[name].dtype)
    walk = Walk(
        **parts,
        movable=movable,
        members=np.zeros(len(layout.entries), np.uint32),
        broken=np.zeros(len(layout.rows), np.uint32),
        chain=np.zeros(LONGEST_CHAIN, MOVE),
        pending=np.zeros(_MOST_PENDING, np.uint32),
        best=values.astype(float),
        journal=np.zeros(len(values), np.uint32),
        status=np.zeros(1, STATUS),
    )
    walk.status["seed"], walk.status["haste"] = seed, 1
    _enter(walk)
    return walk


@lean_inlined
def excess_of(row: Any, activity: float) -> float:
    return max(row.lower - activity, activity - row.upper, 0.0)


@lean_inlined
def price_change(row: Any, before: float, after: float) -> float:
    """What it costs to take a row from one excess to another."""
    return (after - before) * (row.weight + row.square * (after + before))


@lean_inlined
def rows_cost(walk: Walk, variable: Any, step: float) -> float:
    """What a step would cost in the rows; to first order if the variable is curved."""
    cost = 0.0
    for e in range(variable.first, variable.last):
        entry = walk.entries[e]
        row = walk.rows[entry.row]
        cost += price_change(row, row.excess, excess_of(row, row.activity + step * entry.slope))
    return cost


@lean_inlined
def pair_cost(walk: Walk, i: int, step: float, length: int) -> float:
    """What a step costs in the objective's degrees one and two, after `length` moves of a chain."""
    field, links = walk.fields[i] + step * walk.variables[i].square, walk.links
    if len(links.square):
        for k in range(length):
            field += walk.chain[k].step * links.square[walk.chain[k].variable, i]
    elif links.starts[i] < links.starts[i + 1]:
        for k in range(length):
            low, count = np.int64(links.starts[i]), np.int64(links.starts[i + 1] - links.starts[i])
            while count > 1:
                half = count >> 1
                low += half * (links.neighbours[low + half] <= walk.chain[k].variable)
                count -= half
            if links.neighbours[low] == walk.chain[k].variable:
                field += walk.chain[k].step * links.couplings[low]
    return step * field


@lean_inlined
def _shift_factor(walk: Walk, k: int, change: float) -> float:
    """Add to one factor, update the slopes of the others, and return the objective's change."""
    factor = walk.factors[k]
    term = walk.terms[factor.term]
    zeros = term.zeros - (factor.value == 0)
    factor.value += change
    term.zeros = zeros + (factor.value == 0)
    if zeros > 1:
        return 0.0
    product = term.coefficient * change
    for m in range(term.first, term.last):
        if m != k and walk.factors[m].value != 0:
            product *= walk.factors[m].value
    for m in range(term.first, term.last):
        other = walk.factors[m]
        if m != k and (other.value == 0 or not zeros):
            slope = other.sign * (product if zeros else product / other.value)
            if term.row < 0:
                walk.variables[other.slot].slope += slope
            else:
                walk.entries[other.slot].slope += slope
    if zeros:
        return 0.0
    if term.row < 0:
        return product
    walk.rows[term.row].activity += product
    return 0.0


@lean_inlined
def shift(walk: Walk, variable: Any, step: float) -> tuple[float, float]:
    """Take a step, and return its cost in the objective's terms and in the rows."""
    status, in_terms, in_rows = walk.status[0], 0.0, 0.0
    variable.value += step
    for use in range(variable.first_use, variable.last_use):
        k = walk.occurrences[use]
        in_terms += _shift_factor(walk, k, walk.factors[k].sign * step)
    pending = status.pending
    for e in range(variable.first, variable.last):
        entry = walk.entries[e]
        row = walk.rows[entry.row]
        row.activity += step * entry.linear
        excess = excess_of(row, row.activity)
        in_rows += price_change(row, row.excess, excess)
        walk.pending[pending] = entry.row
        pending = min(pending + (excess > row.excess), _MOST_PENDING - 1)
        row.excess = excess
    status.pending = pending
    status.work += 8 + variable.last - variable.first + 3 * (variable.last_use - variable.first_use)
    return in_terms, in_rows


@lean_inlined
def _settle(walk: Walk, c: int) -> None:
    """Bring the energy and the list of broken rows up to date with one row."""
    status, row = walk.status[0], walk.rows[c]
    if not row.hard:
        status.energy += price_change(row, row.settled, row.excess)
    elif row.settled == 0 and row.excess > 0:
        row.place = status.broken
        walk.broken[row.place] = c
        status.broken += 1
    elif row.settled > 0 and row.excess == 0:
        status.broken -= 1
        walk.broken[row.place] = walk.broken[status.broken]
        walk.rows[walk.broken[row.place]].place = row.place
    row.settled = row.excess


@lean_inlined
def _update_fields(walk: Walk, i: int, step: float) -> None:
    status, links, fields = walk.status[0], walk.links, walk.fields
    status.energy += pair_cost(walk, i, step, 0)
    fields[i] += 2 * step * walk.variables[i].square
    if len(links.couplings):
        for k in range(links.starts[i], links.starts[i + 1]):
            fields[links.neighbours[k]] += step * links.couplings[k]
        status.work += (links.starts[i + 1] - links.starts[i]) // 2
    else:
        for j in range(len(links.square)):
            fields[j] += step * links.square[i, j]
        status.work += len(links.square) // 12


@lean_inlined
def commit(walk: Walk, i: int, step: float) -> None:
    """Make final a step that has been shifted."""
    status, variable = walk.status[0], walk.variables[i]
    _update_fields(walk, i, step)
    for e in range(variable.first, variable.last):
        entry = walk.entries[e]
        row = walk.rows[entry.row]
        if row.excess != row.settled:
            _settle(walk, entry.row)
        if entry.steady:  # it changes sides, by trading places with the member at the border
            lowered = entry.place < row.split
            border = row.split - lowered
            row.split = border + (not lowered)
            other = walk.members[border]
            walk.members[entry.place], walk.entries[other].place = other, entry.place
            walk.members[border], entry.place = e, border
    if not variable.noted:
        variable.noted = True
        walk.journal[status.noted] = i
        status.noted += 1


@lean_inlined
def keep_if_best(walk: Walk, temperature: float) -> None:
    status = walk.status[0]
    lower = status.energy < status.lowest - 1e-12 * abs(status.lowest)
    if status.broken < status.fewest or (status.broken == status.fewest and lower):
        status.fewest, status.lowest, status.found_at = status.broken, status.energy, temperature
        for k in range(status.noted):
            variable = walk.variables[walk.journal[k]]
            walk.best[walk.journal[k]], variable.noted = variable.value, False
        status.noted = 0


@lean_kernel
def _enter(walk: Walk) -> None:
    """Move from zero to the state in `best`, and list the movable members of each row."""
    status = walk.status[0]
    for k in range(len(walk.factors)):
        if walk.factors[k].sign < 0:
            status.energy += _shift_factor(walk, k, 1.0)
    for i in range(len(walk.best)):
        if walk.best[i]:
            status.energy += shift(walk, walk.variables[i], walk.best[i])[0]
            _update_fields(walk, i, walk.best[i])
    for c in range(len(walk.rows)):
        row = walk.rows[c]
        row.excess = excess_of(row, row.activity)
        row.split = row.loose = row.last = row.first
        _settle(walk, c)
    status.fewest, status.lowest = status.broken, status.energy
    for side in range(3):
        for i in walk.movable:
            variable = walk.variables[i]
            for e in range(variable.first, variable.last):
                entry = walk.entries[e]
                raises = (entry.linear > 0) == (variable.value == variable.lower)
                if side == (int(raises) if entry.steady else 2):
                    row = walk.rows[entry.row]
                    walk.members[row.last], entry.place = e, row.last
                    row.split += side < 1
                    row.loose += side < 2
                    row.last += 1
