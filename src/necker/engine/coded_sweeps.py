"""Gibbs sweeps over coded variables; coded.py states the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.coded import PANEL, Batch, Layout, Singles
from necker.engine.noise import UNIFORM_SPAN, advance_stream, close_stream, open_stream, uniform
from necker.engine.simd.vectors import (
    LANES,
    convert,
    gather,
    lane_sum,
    load,
    reinterpret,
    splat,
    store,
    where,
)
from necker.model.arrays import Floats
from necker.runtime.jit import lean_inlined, lean_kernel


@lean_inlined
def _exp(x: Any) -> Any:
    """e^x to 3 parts in a million, for x held between -41 and 41."""
    power = x * np.log2(np.e)
    power = where(power < 60.0, power, 60.0)
    power = where(power < -60.0, splat(-60.0, power), power)
    exponent = convert(power + 127.5, np.int32)
    r = (power - (convert(exponent, np.float32) - 127.0)) * np.log(2.0)
    series = ((((r * (1 / 120) + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1.0) * r + 1.0
    return series * reinterpret(exponent << 23, np.float32)


@lean_inlined
def _fractions(stream: Any, keys: NDArray[np.int32]) -> Any:
    """Uniform numbers between 0 and 1. With keys, they are the first lane's, scrambled by each."""
    draws = uniform(stream)
    if len(keys):
        shared = np.int32(lane_sum(where(np.uint64(1), draws, 0.0)))
        draws = convert((load(keys, 0) & 0xFFFFFE) ^ shared, np.float32)
    return draws * (1 / UNIFORM_SPAN)


@lean_inlined
def _four_sums(
    matrix: Singles, place: int, stride: int, rows: Singles, low: int, high: int, out: Any, at: int
) -> None:
    """out[at + r] = the sum over k of matrix[place + k * stride + r] * rows[k], for r below 4."""
    a = b = c = d = splat(0, rows)
    for k in range(low, high):
        row, here = load(rows, k * LANES), place + k * stride
        a, b = a + row * matrix[np.uint64(here)], b + row * matrix[np.uint64(here + 1)]
        c, d = c + row * matrix[np.uint64(here + 2)], d + row * matrix[np.uint64(here + 3)]
    store(out, at * LANES, a)
    store(out, (at + 1) * LANES, b)
    store(out, (at + 2) * LANES, c)
    store(out, (at + 3) * LANES, d)


@lean_inlined
def _fill_fields(layout: Layout, weights: Singles, batch: Batch, panel: int) -> None:
    """The input to each unit of a panel."""
    place, low = layout.panel_places[panel], layout.panel_lows[panel]
    high = layout.panel_highs[panel]
    _four_sums(weights, place, PANEL, batch.units, low, high, batch.fields, PANEL * panel)


@lean_inlined
def _choose(shares: Singles, count: int, fractions: Any) -> Any:
    """Turn logarithmic weights into weights; return one choice for each lane, and the total."""
    top, total = load(shares, 0), splat(0, shares)
    for k in range(1, count):
        share = load(shares, k * LANES)
        top = where(top < share, share, top)
    for k in range(count):
        share = _exp(load(shares, k * LANES) - top)
        store(shares, k * LANES, share)
        total = total + share
    goal, passed, chosen = fractions * total, splat(0, shares), splat(0, np.int32)
    for k in range(count - 1):
        passed = passed + load(shares, k * LANES)
        chosen = where(passed < goal, chosen + 1, chosen)
    return chosen, total


@lean_inlined
def _is_on(batch: Batch, j: int) -> Any:
    return splat(0, batch.values) < load(batch.values, j * LANES)


@lean_inlined
def _switch(layout: Layout, batch: Batch, j: int, on: Any) -> None:
    """Set a two-valued variable, and its unit."""
    place = layout.code_starts[j]
    store(batch.values, j * LANES, where(on, splat(1, batch.values), 0))
    code = where(on, splat(layout.codes[place + 1], batch.units), layout.codes[place])
    store(batch.units, layout.unit_starts[j] * LANES, code)


@lean_inlined
def _gaps(layout: Layout, biases: Singles, batch: Batch, j: int, coldness: Any) -> Any:
    """What a two-valued variable adds by being on: to the harmony, and to the log weight."""
    value, place = layout.value_starts[j], layout.code_starts[j]
    field = load(batch.fields, layout.unit_starts[j] * LANES)
    gap = field * (layout.codes[place + 1] - layout.codes[place])
    gap = gap + (biases[value + 1] - biases[value])
    return gap, gap * coldness + (layout.base[value + 1] - layout.base[value])


@lean_kernel
def show_codes(layout: Layout, batch: Batch, first: int) -> None:
    """Bring the units of the variables from `first` on into line with their values."""
    for j in range(first, len(batch.free)):
        size = layout.value_starts[j + 1] - layout.value_starts[j]
        if size == 2:
            _switch(layout, batch, j, _is_on(batch, j))
            continue
        places = load(batch.values, j * LANES) + layout.code_starts[j]
        for unit in range(layout.unit_starts[j], layout.unit_starts[j + 1]):
            store(batch.units, unit * LANES, gather(layout.codes, places))
            places = places + size


@lean_inlined
def _move_rivals(
    layout: Layout, weights: Singles, biases: Singles, batch: Batch, members: Any, draw: Any
) -> Any:
    """Where at most one of `members` is on, choose afresh which, if any; return the harmony gained.

    Single flips could pass from one member to another only through a state of low probability.
    """
    coldness, fractions = draw
    seen, able, before = np.uint64(0), ~np.uint64(0), splat(-1, batch.values)
    for j in members:
        able &= batch.free[j] & ~(seen & _is_on(batch, j))
        seen |= _is_on(batch, j)
    gained, panel = splat(0, weights), -1
    if not able:
        return gained
    for j in members:
        before = where(_is_on(batch, j), splat(j, before), before)
        _switch(layout, batch, j, _is_on(batch, j) & ~able)
    store(batch.shares, 0, splat(0, weights))
    for k, j in enumerate(members):
        if panel != layout.unit_starts[j] // PANEL:
            panel = layout.unit_starts[j] // PANEL
            _fill_fields(layout, weights, batch, panel)
        store(batch.shares, (k + 1) * LANES, _gaps(layout, biases, batch, j, coldness)[1])
    chosen = _choose(batch.shares, len(members) + 1, fractions)[0]
    for k, j in enumerate(members):
        gap, on = _gaps(layout, biases, batch, j, coldness)[0], (chosen <= k + 1) & ~(chosen <= k)
        was = (before <= j) & ~(before < j)
        gained = gained + where(able & on, gap, 0.0) - where(able & was, gap, 0.0)
        _switch(layout, batch, j, _is_on(batch, j) | (able & on))
    return gained


@lean_inlined
def _pass_on(
    layout: Layout, weights: Singles, batch: Batch, unit: int, ahead: Any, by: Any
) -> None:
    """Tell the units `ahead`, whose inputs are already summed, that `unit` has changed."""
    begin, end = ahead
    panel = end // PANEL - 1
    if layout.panel_lows[panel] <= unit < layout.panel_highs[panel]:
        for other in range(begin, end):
            weight = weights[layout.panel_places[panel] + PANEL * unit + other % PANEL]
            store(batch.fields, other * LANES, load(batch.fields, other * LANES) + by * weight)


@lean_kernel
def sweep(
    layout: Layout,
    weights: Singles,
    biases: Singles,
    batch: Batch,
    coldness: np.float32,
    first: int,
    averaged: int,
    laws: Singles,
    harmonies: Floats,
) -> None:
    """Redraw each free variable from `first` on, given the others.

    Two-valued variables from `averaged` on, which must share no link, show their mean code.
    Unless they are empty, `laws` gains each value's probability and `harmonies` each chain's gain.
    """
    stream, gained, ready = open_stream(batch.seeds), splat(0, weights), 0
    for group in range(0 if first else len(layout.rival_starts) - 1):
        members = layout.rivals[layout.rival_starts[group] : layout.rival_starts[group + 1]]
        draw = coldness, _fractions(stream, batch.keys)
        gained = gained + _move_rivals(layout, weights, biases, batch, members, draw)
        stream = advance_stream(stream)
    for j in range(first, len(batch.free)):
        stream, free = advance_stream(stream), batch.free[j]
        if not free:
            continue
        low, high, code = layout.unit_starts[j], layout.unit_starts[j + 1], layout.code_starts[j]
        value, size = layout.value_starts[j], layout.value_starts[j + 1] - layout.value_starts[j]
        ready = max(ready, low - low % PANEL)
        while ready < high:
            _fill_fields(layout, weights, batch, ready // PANEL)
            ready += PANEL
        fractions = _fractions(stream, batch.keys)

        if size == 2:
            gap, odds = _gaps(layout, biases, batch, j, coldness)
            odds, was, shown = _exp(odds), _is_on(batch, j), load(batch.units, low * LANES)
            chance = odds / (odds + 1.0)
            on = ((fractions < chance) & free) | (was & ~free)
            _switch(layout, batch, j, on)
            gained = gained + where(on & ~was, gap, 0.0) - where(was & ~on, gap, 0.0)
            if len(laws):
                store(laws, value * LANES, load(laws, value * LANES) + chance / odds)
                store(laws, (value + 1) * LANES, load(laws, (value + 1) * LANES) + chance)
            now = load(batch.units, low * LANES)
            if j >= averaged:
                mean = chance * (layout.codes[code + 1] - layout.codes[code]) + layout.codes[code]
                store(batch.units, low * LANES, where(free, mean, now))
            else:
                _pass_on(layout, weights, batch, low, (high, ready), now - shown)
            continue

        for k in range(0, size, PANEL):
            place = code + k - low * size
            _four_sums(layout.codes, place, size, batch.fields, low, high, batch.shares, k)
        for k in range(size):
            share = (load(batch.shares, k * LANES) + biases[value + k]) * coldness
            store(batch.shares, k * LANES, share + layout.base[value + k])
        before = load(batch.values, j * LANES)
        chosen, total = _choose(batch.shares, size, fractions)
        chosen, scale = where(free, chosen, before), splat(1, total) / total
        store(batch.values, j * LANES, chosen)
        for k in range(size if len(laws) else 0):
            place = (value + k) * LANES
            store(laws, place, load(laws, place) + load(batch.shares, k * LANES) * scale)
        if len(harmonies):
            gained = gained + gather(biases, chosen + value) - gather(biases, before + value)
        for unit in range(low, high):
            now = gather(layout.codes, chosen + (code + (unit - low) * size))
            change = now - load(batch.units, unit * LANES)
            store(batch.units, unit * LANES, now)
            gained = gained + change * load(batch.fields, unit * LANES)
            _pass_on(layout, weights, batch, unit, (high, ready), change)
    close_stream(batch.seeds, advance_stream(stream))
    if len(harmonies):
        store(harmonies, 0, load(harmonies, 0) + convert(gained, harmonies))
