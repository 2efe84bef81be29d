"""Draw thinned states from a run that has mixed."""

from math import ceil, log

import numpy as np
from numpy.typing import NDArray

from necker.compiling import lean_kernel
from necker.engine.factor_sweeps import link_energies
from necker.engine.vectors import LANES, load, splat, store, where
from necker.engine.wiring import Wiring
from necker.engine.words import Words
from necker.engine.workers import share_out
from necker.inference.tempering.runs import Run
from necker.inference.tempering.target import Target
from necker.model.graph import Floats

# The correlation to leave between a chain's draws, in the slowest thing watched.
_CORRELATION = 0.08
# Many draws are shared among more teams, each with at least this many nominal seconds of work.
_WORK_FOR_A_TEAM, _MOST_TEAMS = 0.02, 64


def thinning(run: Run) -> int:
    """The steps from one draw of a chain to the next."""
    memory = max(run.verdict.memory if run.verdict else 0, 1.01)
    steps = max(ceil(log(_CORRELATION) / log((memory - 1) / (memory + 1)) - 0.25), 1)
    # Swaps alternate between even and odd pairs, and must go on doing so from draw to draw.
    return steps + steps % 2 * (len(run.betas) > 1)


def collect(run: Run, n: int) -> tuple[NDArray[np.int8], Floats]:
    """`n` states and their energies. If time runs out: fewer, or else the chains as they stand."""
    setting, apart = run.setting, thinning(run)
    target, network = setting.target, setting.target.network
    # A copy must lose sight of its original first, which has to be a small part of its work.
    rows, work = n / run.chains * len(run.teams), n / run.chains * apart * run.cost
    wanted = min(work / _WORK_FOR_A_TEAM, rows / 64, _MOST_TEAMS)
    teams = list(run.teams) * max(int(wanted) // len(run.teams), 1)
    for k in range(len(run.teams), len(teams)):
        teams[k] = teams[k].copy(setting.rng)
    shares = np.diff(np.linspace(0, n, len(teams) + 1).round().astype(int)).tolist()
    firsts, seeds = np.cumsum([0, *shares]), setting.rng.integers(2**63, size=len(teams))
    states, energies = np.empty((n, network.size), np.int8), np.empty(n)

    def draw(k: int) -> int:
        if k >= len(run.teams):
            teams[k].draw(1, *run.cadence(2 * apart))
        words, count = teams[k].draw(shares[k], *run.cadence(apart))
        own = slice(firsts[k], firsts[k] + count)
        _write(target, words, np.random.default_rng(seeds[k]), states[own], energies[own])
        return count

    counts = share_out(draw, range(len(teams)), run.threads_for(work), setting.watch)
    if not sum(counts):
        states = network.from_bits(run.seen)
        return states, network.energy(states)
    if counts == shares:
        return states, energies
    made = np.concatenate([firsts[k] + np.arange(count) for k, count in enumerate(counts)])
    return states[made], energies[made]


def _write(
    target: Target, placed: Words, rng: np.random.Generator, states: NDArray, energies: Floats
) -> None:
    """Spell out rows of words, with each region that has no field flipped at random."""
    network, graph, regions = target.network, target.network.graph, target.probes.regions
    signs = rng.integers(0, 2**64, (len(placed), regions.max() + 1), np.uint64)
    signs[:, 0] = 0
    wiring = Wiring(
        graph.starts, graph.neighbours, network.link_weights, network.biases, np.zeros(2)
    )
    room = np.zeros(network.size, np.uint64), np.empty(LANES)
    order, off = target.strategy.layout.order, -1 if network.vartype == "spin" else 0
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
    room: tuple[Words, Floats],
    states: NDArray[np.int8],
    energies: Floats,
) -> None:
    (words, measured), size = room, len(order)
    whole = size - size % LANES
    for first in range(0, len(states), LANES):
        for i in range(size):
            words[order[i]] = placed[first // LANES, i] ^ signs[first // LANES, regions[i]]
        store(measured, 0, link_energies(wiring, words))
        for lane in range(min(LANES, len(states) - first)):
            state, bit = states[first + lane], np.uint64(1) << np.uint64(lane)
            for base in range(0, whole, LANES):
                on = splat(0, words) < (load(words, base) & bit)
                store(state, base, where(on, splat(1, state), off))
            for i in range(np.uint64(whole), np.uint64(size)):
                state[i] = 1 if words[i] & bit else off
            energies[first + lane] = measured[lane]
