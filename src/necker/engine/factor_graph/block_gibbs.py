"""Gibbs sweeps over the variables of a factor graph, in 64 replicas at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.factor_graph.tables import Conjunctions, FactorLayout
from necker.engine.multispin.gaps import flip_costs, gaps_of, link_energies
from necker.engine.noise import (
    UNIFORM_SPAN,
    Rules,
    Seeds,
    advance_stream,
    close_stream,
    fresh_noise,
    is_metropolis,
    next_below,
    open_stream,
    uniform,
)
from necker.engine.simd.vectors import (
    LANES,
    convert,
    gather,
    load,
    reinterpret,
    splat,
    store,
    where,
)
from necker.engine.words import ALL_LANES, Words
from necker.model.arrays import Floats, Singles
from necker.runtime.jit import lean_inlined, lean_kernel

_ONE, _WIDTH = np.uint64(1), np.uint64(LANES)
# A variable that cannot satisfy all its tables weighs each broken one by exp(-1 / this).
_REPAIR_HEAT = 0.4


@lean_inlined
def decay(x: Any) -> Any:
    """exp(-x) of float32 lanes from 0 up, to float32 rounding; exactly 0 from 80 on, or for NaN."""
    near = x < 80.0
    x = where(near, x, 0)
    octaves = convert(x * (1 / np.log(2.0)) + 0.5, np.int32)
    r = convert(octaves, x) * np.log(2.0) - x
    series = (((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5
    bits = reinterpret((series * r + 1.0) * r + 1.0, np.int32) - (octaves << 23)
    return where(near, reinterpret(bits, np.float32), 0)


@lean_inlined
def _holds(words: Words, literal: Any) -> Any:
    return words[np.uint64(literal) >> _ONE] ^ (np.uint64(0) - (np.uint64(literal) & _ONE))


@lean_inlined
def _add_conjunctions(terms: Conjunctions, run: Any, words: Words, total: Any) -> Any:
    for p in range(np.uint64(terms.starts[run]), np.uint64(terms.starts[run + _ONE])):
        met = ALL_LANES
        for k in range(terms.literal_starts[p], terms.literal_starts[p + _ONE]):
            met &= _holds(words, terms.literals[k])
        total = where(met, total + np.float64(terms.amounts[p]), total)
    return total


@lean_inlined
def _entries(factor_layout: FactorLayout, table: int, words: Words, skipped: int) -> Any:
    """Where each lane stands in a large table, with the variable `skipped` at its first value.

    A group with several units on takes the last, and one with none its first value, so that any
    words give a place inside the table.
    """
    look_ups = factor_layout.look_ups
    entries = splat(look_ups.table_starts[table], np.int32)
    for k in range(look_ups.scope_starts[table], look_ups.scope_starts[table + 1]):
        variable = look_ups.scopes[k]
        if variable != skipped:
            first, before = np.int64(factor_layout.starts[variable]), entries
            for x in range(1, factor_layout.starts[variable + 1] - first):
                holds = _holds(words, factor_layout.literals[first + x])
                entries = where(holds, before + x * look_ups.strides[k], entries)
    return entries


@lean_inlined
def _value_costs(
    factor_layout: FactorLayout, v: Any, words: Words, costs: NDArray, broken: NDArray
) -> None:
    """Fill a row of `costs` and of `broken` for each value of the variable `v`."""
    first, look_ups, zero = (
        np.uint64(factor_layout.starts[v]),
        factor_layout.look_ups,
        splat(0, costs),
    )
    count = np.uint64(factor_layout.starts[v + _ONE]) - first
    for x in range(count):
        literal, cost = np.uint64(factor_layout.literals[first + x]), zero
        if not literal & _ONE:
            cost = zero - gaps_of(factor_layout.wiring, words, literal >> _ONE, costs)
        store(costs, x * _WIDTH, _add_conjunctions(factor_layout.soft, first + x, words, cost))
        store(broken, x * _WIDTH, _add_conjunctions(factor_layout.hard, first + x, words, zero))
    for k in range(look_ups.starts[v], look_ups.starts[v + _ONE]):
        table = look_ups.tables[k]
        entries = _entries(factor_layout, table, words, np.int64(v))
        for row in range(0, np.int64(count) * LANES, LANES):
            found = gather(look_ups.energies, entries)
            allowed, others = found < np.inf, load(broken, row)
            store(costs, row, load(costs, row) + where(allowed, found, look_ups.ceilings[table]))
            store(broken, row, where(allowed, others, others + 1))
            entries = entries + look_ups.own_strides[k]


@lean_inlined
def _penalise(costs: NDArray, broken: NDArray, rows: int, penalty: float, heat: Any) -> Any:
    """Fold the broken tables into the costs. Returns the heat at which to choose."""
    if penalty < np.inf:
        for row in range(0, rows, LANES):
            store(costs, row, load(broken, row) * penalty + load(costs, row))
        return heat
    satisfiable = np.uint64(0)
    for row in range(0, rows, LANES):
        satisfiable |= load(broken, row) < 0.5
    for row in range(0, rows, LANES):
        count = load(broken, row)
        store(costs, row, where(satisfiable, where(count < 0.5, load(costs, row), np.inf), count))
    return where(satisfiable, heat, _REPAIR_HEAT)


@lean_inlined
def _exclude_clamped(literals: Any, words: Words, free: Words, broken: NDArray) -> None:
    """Mark the values of a group that clamps rule out, as breaking more than any table can."""
    pinned = np.uint64(0)
    for x in range(len(literals)):
        pinned |= words[literals[x] >> 1] & ~free[literals[x] >> 1]
    for x in range(len(literals)):
        unit = literals[x] >> 1
        open_ = (free[unit] & ~pinned) | (words[unit] & ~free[unit])
        if open_ != ALL_LANES:
            store(broken, x * LANES, where(open_, load(broken, x * LANES), np.inf))


@lean_inlined
def _draw_value(
    literals: Any, words: Words, free: Words, costs: NDArray, heat: Any, draws: Any
) -> None:
    """Switch on one member of a group, by inverse transform sampling."""
    least = load(costs, 0)
    for row in range(LANES, len(literals) * LANES, LANES):
        cost = load(costs, row)
        least = where(cost < least, cost, least)
    warm, total = splat(1e-30, heat) < heat, splat(0, heat)
    beta, moving = splat(1, heat) / where(warm, heat, 1e-30), ALL_LANES
    for x in range(len(literals)):
        cost = load(costs, x * LANES)
        # At zero temperature a tie keeps its state, as a lone unit's does.
        moving &= warm | ~(words[literals[x] >> 1] & (cost <= least))
        total = total + decay(convert(cost - least, heat) * beta)
        store(costs, x * LANES, convert(total, costs))
    target, taken = convert(total * (draws * (1 / UNIFORM_SPAN)), costs), np.uint64(0)
    for x in range(len(literals)):
        unit, reached = literals[x] >> 1, target <= load(costs, x * LANES)
        words[unit] ^= (words[unit] ^ (reached & ~taken)) & moving & free[unit]
        taken |= reached


@lean_kernel
def sample_sweeps(
    factor_layout: FactorLayout,
    penalty: float,
    words: Words,
    free: Words,
    seeds: Seeds,
    scratch: tuple[NDArray, NDArray],
    temperatures: Singles,
    lane_factors: Singles,
    rules: Rules,
    shuffle: Words,
) -> None:
    """One sweep for each temperature, in steps, times each lane's factor.

    A broken table costs `penalty`, which is above zero. If that is infinite, a variable breaks no
    table unless it must, and then favours values that break fewer. `scratch` has 64 numbers for
    each value of the largest group. If `shuffle` holds a seed, the scan is random.
    """
    stream, (costs, broken), count = open_stream(seeds), scratch, len(factor_layout.starts) - 1
    for sweep in range(len(temperatures)):
        metropolis = is_metropolis(rules, sweep)
        lane_heat = load(lane_factors, 0) * temperatures[sweep]
        for turn in range(np.uint64(count)):
            v = turn
            if len(shuffle):
                v, shuffle[0] = next_below(shuffle[0], count)
            literals = factor_layout.literals[
                factor_layout.starts[v] : factor_layout.starts[v + _ONE]
            ]
            lone = literals[0] & 1
            _value_costs(factor_layout, v, words, costs, broken)
            if not lone:
                _exclude_clamped(literals, words, free, broken)
            heat = _penalise(costs, broken, len(literals) * LANES, penalty, lane_heat)
            if lone:
                unit = literals[0] >> 1
                rises = flip_costs(load(costs, 0) - load(costs, LANES), words[unit])
                flips = convert(rises, heat) < fresh_noise(stream, metropolis) * heat
                words[unit] ^= flips & free[unit]
            else:
                _draw_value(literals, words, free, costs, heat, uniform(stream))
            stream = advance_stream(stream)
    close_stream(seeds, stream)


@lean_kernel
def lane_energies(
    factor_layout: FactorLayout, words: Words, energies: Floats, broken: Floats
) -> None:
    """Each chain's energy in steps, without penalties, and the number of tables that it breaks."""
    look_ups, zero = factor_layout.look_ups, splat(0, energies)
    total = link_energies(factor_layout.wiring, words)
    total = _add_conjunctions(
        factor_layout.soft, np.uint64(len(factor_layout.literals)), words, total
    )
    count = _add_conjunctions(
        factor_layout.hard, np.uint64(len(factor_layout.literals)), words, zero
    )
    for table in range(len(look_ups.ceilings)):
        found = gather(look_ups.energies, _entries(factor_layout, table, words, -1))
        allowed = found < np.inf
        total = total + convert(where(allowed, found, look_ups.ceilings[table]), energies)
        count = where(allowed, count, count + 1)
    store(energies, 0, total)
    store(broken, 0, count)


@lean_kernel
def invalid_lanes(factor_layout: FactorLayout, words: Words, invalid: Words) -> None:
    """For each unit, the lanes in which its group has not exactly one unit on."""
    for v in range(len(factor_layout.starts) - 1):
        some = several = np.uint64(0)
        for x in range(factor_layout.starts[v], factor_layout.starts[v + 1]):
            holds = _holds(words, factor_layout.literals[x])
            some, several = some | holds, several | (some & holds)
        for x in range(factor_layout.starts[v], factor_layout.starts[v + 1]):
            invalid[factor_layout.literals[x] >> 1] = several | ~some
