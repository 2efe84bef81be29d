"""Draw thinned states from a run that has mixed."""

from math import ceil, log

import numpy as np
from numpy.typing import NDArray

from necker.engine.layout import Wiring
from necker.engine.multispin.gaps import link_energies
from necker.engine.simd.vectors import LANES, convert, load, splat, store, where
from necker.engine.words import Words
from necker.inference.parallel_tempering.focusing import (
    CORRELATION,
    focus,
    is_worth_focusing,
    unit_lags,
)
from necker.inference.parallel_tempering.ladders import Ladders
from necker.inference.parallel_tempering.runs import Run
from necker.inference.parallel_tempering.target import Target
from necker.model.arrays import Floats
from necker.runtime.budget import Budget
from necker.runtime.jit import lean_kernel
from necker.runtime.threads import share_out, thread_count

_TRIAL_ROWS = 16
# Many draws are shared among more parts, each with at least this many nominal seconds of work.
_WORK_FOR_A_PART, _MOST_PARTS = 0.02, 64
_VALUES_FOR_A_THREAD = 2**22


def thinning(run: Run, hopeful: bool = False) -> int:
    """The steps from one draw of a chain to the next, by the verdict's worst or its best guess."""
    verdict, memory = run.verdict, 1.01
    if verdict:
        memory = max(verdict.memory if hopeful else verdict.worst_memory, memory)
    steps = _steps_to_forget(1, (memory - 1) / (memory + 1))
    # Swaps alternate between even and odd pairs, and must go on doing so from draw to draw.
    return steps + steps % 2 * (len(run.betas) > 1)


def _steps_to_forget(steps: int, correlation: float) -> int:
    """Given the correlation across these steps. A count just above a whole one is rounded down."""
    return max(ceil(steps * log(CORRELATION) / log(correlation) - 0.25), 1)


def _tried_thinning(run: Run, n: int) -> int:
    """For many draws from whole blocks: a step made to measure, or else the hopeful thinning.

    That is tried first, and mended if a unit lags.
    """
    target, apart, safe = run.setting.target, thinning(run, hopeful=True), thinning(run)
    if is_worth_focusing(run, n / run.chains * apart):
        focus(run, safe)
    if run.apart:
        return run.apart
    if apart == safe or len(run.betas) > 1 or target.hard or n < 2 * _TRIAL_ROWS * run.chains:
        return safe
    words = np.stack([part.draw(_TRIAL_ROWS * LANES, apart)[0] for part in run.parts])
    lags, errors = unit_lags(words, target.probes.differ)
    lagging = lags - 3 * errors > CORRELATION
    return _steps_to_forget(apart, (lags - errors)[lagging].max()) if lagging.any() else apart


def collect(run: Run, n: int) -> tuple[NDArray[np.int8], Floats]:
    """`n` states and their energies. If time runs out: fewer."""
    setting, apart = run.setting, _tried_thinning(run, n)
    target, network = setting.target, setting.target.network
    # A copy must lose sight of its original first, which has to be a small part of its work.
    rows, work = n / run.chains * len(run.parts), n / run.chains * apart * run.cost
    wanted = min(work / _WORK_FOR_A_PART, rows / 64, _MOST_PARTS)
    parts = list(run.parts) * max(int(wanted) // len(run.parts), 1)
    for k in range(len(run.parts), len(parts)):
        parts[k] = parts[k].copy(setting.rng)
    shares = np.diff(np.linspace(0, n, len(parts) + 1).round().astype(int)).tolist()
    firsts, seeds = np.cumsum([0, *shares]), setting.rng.integers(2**63, size=len(parts))
    states, energies = np.empty((n, network.size), np.int8), np.empty(n)

    tasks = [(part, shares[k], apart, k >= len(run.parts)) for k, part in enumerate(parts)]
    drawn = run.share_out(_draw_from, tasks, work)
    counts = [result[1] if result else 0 for result in drawn]

    def write(k: int) -> None:
        own = slice(firsts[k], firsts[k] + counts[k])
        _write(target, drawn[k][0], np.random.default_rng(seeds[k]), states[own], energies[own])

    threads = min(
        setting.workers.width, thread_count(None), 1 + states.size // _VALUES_FOR_A_THREAD
    )
    share_out(write, np.flatnonzero(counts).tolist(), threads, setting.budget)
    if counts == shares:
        return states, energies
    made = np.concatenate([firsts[k] + np.arange(count) for k, count in enumerate(counts)])
    return states[made], energies[made]


def _draw_from(
    target: Target, task: tuple[Ladders, int, int, bool], budget: Budget
) -> tuple[Words, int]:
    part, count, apart, is_copy = task
    part.joining(target, budget)
    if is_copy:
        part.draw(1, 2 * apart)
    return part.draw(count, apart)


def _write(
    target: Target, placed: Words, rng: np.random.Generator, states: NDArray, energies: Floats
) -> None:
    """Spell out rows of words, with each region that has no field flipped at random."""
    network, graph, regions = target.network, target.network.graph, target.probes.regions
    signs = rng.integers(0, 2**64, (len(placed), regions.max() + 1), np.uint64)
    signs[:, 0] = 0
    terms = network.link_weights, network.biases
    wiring = Wiring(graph.starts, graph.neighbours, *terms, np.zeros(2, np.int64))
    padded = -(-network.size // LANES) * LANES
    room = np.zeros(padded, np.uint64), np.empty(padded, np.uint8), np.empty(LANES)
    order, off = target.strategy.layout.order, network.off
    _spell_out(wiring, placed, order, regions, signs, off, room, states, energies)
    energies += network.base_energy
    if network.factors:
        variables = network.variables
        energies += network.factors.total(variables.sizes, variables.from_bits(states > 0))


@lean_kernel
def _spell_out(
    wiring: Wiring,
    placed: Words,
    order: NDArray,
    regions: NDArray,
    signs: Words,
    off: int,
    room: tuple[Words, NDArray[np.uint8], Floats],
    states: NDArray[np.int8],
    energies: Floats,
) -> None:
    (words, octets, measured), size = room, len(order)
    whole = size - size % LANES
    for first in range(0, len(states), LANES):
        for i in range(size):
            words[order[i]] = placed[first // LANES, i] ^ signs[first // LANES, regions[i]]
        store(measured, 0, link_energies(wiring, words[:size]))
        for lane in range(min(LANES, len(states) - first)):
            # One byte of each word serves eight lanes, and is eight times as quick to test.
            for base in range(0, size if lane % 8 == 0 else 0, LANES):
                store(octets, base, convert(load(words, base) >> lane, octets))
            state, bit = states[first + lane], 1 << lane % 8
            for base in range(0, whole, LANES):
                on = splat(0, octets) < (load(octets, base) & bit)
                store(state, base, where(on, splat(1, state), off))
            for i in range(np.uint64(whole), np.uint64(size)):
                state[i] = 1 if octets[i] & bit else off
            energies[first + lane] = measured[lane]
