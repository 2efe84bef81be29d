"""The stochastic rule, the equilibrium that it reaches, and what cooling buys."""

import numpy as np
from scipy.special import expit, logsumexp

from necker import Chains, Network, infer
from necker.engine.signals import emit
from necker.papers import checks
from necker.papers.context import ExperimentContext
from necker.papers.hinton_sejnowski.networks import (
    PAIR_WEIGHT,
    boltzmann,
    pair,
    random_network,
    states_of,
    tally,
)
from necker.report.findings import Chart, Check, Finding, Series, bar_chart


def decision_rule(context: ExperimentContext) -> Finding:
    count = context.size(10_000, 100_000)
    rng = context.rng("decision rule")
    gaps = np.arange(-12, 13) / 2
    fine = np.linspace(-6, 6, 241)
    units = Network({}, gaps)
    series = []
    found = []
    for colour, temperature in enumerate((1, 0.25)):
        on = Chains(units, count, rng=rng).advance(1, temperature).states
        series.append(Series("", fine, expit(fine / temperature), "line", colour))
        series.append(Series(f"T = {temperature}", gaps, on.mean(axis=0), "dots", colour))
    for before in (0, 1):
        on = Chains(units, count, rng=rng, start=[before] * len(gaps)).advance(1).states
        for gap in (0, 1):
            label = f"P(on) at gap {gap}, from state {before}"
            found.append(checks.rate(label, expit(gap), on[:, gaps == gap]))
    cold = Chains(units, count, rng=rng).advance(1, 0).states
    found.append(checks.close("At T = 0, choices uphill", 0, ((2 * cold - 1) * gaps < 0).sum(), 0))
    return Finding(
        "Figure 1: the decision rule",
        ("H6",),
        "A unit turns on with a probability that is a sigmoid of its energy gap, whatever its "
        "previous state (Eq 3). As the temperature falls to zero, the sigmoid becomes a step.",
        f"Unlinked units with these gaps decide once in each of {count:,} machines.",
        found,
        [Chart("Figure 1, redrawn: Eq 3 and counted decisions", "energy gap", "P(on)", series)],
    )


def equilibrium(context: ExperimentContext) -> Finding:
    count = context.size(20_000, 200_000)
    rng = context.rng("equilibrium")
    two = pair()
    in_turn = tally(Chains(two, count, rng=rng).advance(40).states)
    together = emit(np.full((count, 2), 0.5), rng)
    for _ in range(40):
        together = emit(expit(two.gaps(together)), rng)
    six = random_network(6, rng, 0.5)
    states = Chains(six, count, rng=rng).advance(100).states
    energies = six.energy(states_of(6))
    shares = boltzmann(six)
    # Quarters by energy, so that no expected count is too small for chi-squared.
    quarters = np.argsort(energies).reshape(4, -1)
    names = ["00", "01", "10", "11"]
    exact = boltzmann(two)
    bars = {"Eq 4": exact, "in turn": in_turn / count, "in lockstep": tally(together) / count}
    line = Series("Eq 4", np.sort(energies), np.sort(shares)[::-1])
    return Finding(
        "Thermal equilibrium",
        ("H7",),
        "At equilibrium, the odds between two states depend on their energies alone (Eq 4).",
        f"One state from each of {count:,} machines, against enumeration. The paper calls its rule "
        "parallel, but linked units must take turns: lockstep is the control.",
        [
            checks.fits("Two units, in turn", exact, in_turn),
            checks.fits("Two units, in lockstep", exact, tally(together), control=True),
            checks.fits(
                "Six units, by quarter of energy",
                shares[quarters].sum(axis=1),
                tally(states)[quarters].sum(axis=1),
            ),
        ],
        [
            bar_chart("Two units that like to agree", "state", "probability", names, bars),
            Chart(
                "The 64 states of a random network",
                "energy",
                "probability",
                [line, Series("counted", energies, tally(states) / count, "dots")],
                "y",
            ),
        ],
    )


def cooling(context: ExperimentContext) -> Finding:
    count = context.size(20_000, 200_000)
    rng = context.rng("cooling")
    sweeps = np.arange(1, 31)
    found, series, low = [], [], []
    temperatures = np.array([2, 1, 0.5])
    for colour, temperature in enumerate(temperatures.tolist()):
        run = Chains(pair(), count, rng=rng, start=[0, 0], order="listed")
        last = np.array([run.advance(1, temperature).states[:, 1] for _ in sweeps])
        memory = np.tanh(PAIR_WEIGHT / 4 / temperature) ** 2
        agreed = run.advance(200, temperature).energies == 0
        at = f"T = {temperature:g}"
        exact = boltzmann(pair(), temperature)[[0, 3]].sum()
        found.append(checks.rate(f"{at}: P(lowest energy)", exact, agreed))
        found.append(checks.mean(f"{at}: memory kept in a sweep", memory, 1 - 2 * last[0]))
        series.append(Series("", sweeps, memory**sweeps, "line", colour))
        series.append(Series(at, sweeps, 1 - 2 * last.mean(axis=1), "dots", colour))
        low.append(agreed.mean())
    bars = Series("", [f"{temperature:g}" for temperature in temperatures], low, "bars")
    return Finding(
        "The price of cooling",
        ("H8",),
        "A low temperature favours low energy more strongly, but equilibrium takes longer.",
        f"{count:,} pairs of units start at 00. Each sweep should keep the share tanh²(w/4T) of "
        "their memory of that start.",
        found,
        [
            Chart("Colder is better", "temperature", "P(lowest energy)", [bars]),
            Chart("Colder is slower", "sweeps", "memory of the start", series),
        ],
    )


def annealing(context: ExperimentContext) -> Finding:
    networks = context.size(10, 40)
    starts = 512
    size = 14
    rng = context.rng("annealing")
    lengths = (3, 10, 30, 100, 1000)
    every = states_of(size)
    hits = np.empty((1 + len(lengths), networks, starts), bool)
    for k in range(networks):
        network = Network.from_ising(np.zeros(size), np.triu(rng.normal(size=(size, size)), 1))
        energies = network.energy(2 * every - 1)
        start = rng.choice([-1, 1], (starts, size))
        for row, length in enumerate((0, *lengths)):
            run = Chains(network, starts, rng=rng, start=start)
            run.advance(length, np.geomspace(4, 0.3, length)).advance(size, 0)
            hits[row, k] = run.energies < energies.min() + checks.ROUNDING
    shares = hits.mean(axis=(1, 2))
    warm = infer(network).log_z
    cold = infer(network, 0.5).log_z
    squared = 2 * (-energies - warm)
    gap = abs(np.exp(-2 * energies - cold) - np.exp(squared - logsumexp(squared))).max()

    def beats(row: int, rival: str) -> Check:
        label = f"Best found: {lengths[-1]:,} sweeps, {rival}"
        return checks.beats(label, "more often", shares[[-1, row]].tolist(), hits[-1], hits[row])

    return Finding(
        "Escaping local minima",
        ("H9",),
        "Noise frees a network from the local minima that trap the threshold rule, and a colder, "
        "longer run picks the best state more often.",
        f"{networks} random networks of {size} units, whose best states are enumerated, each from "
        f"the same {starts} starts. The paper gives no schedule; ours cools from 4 to 0.3.",
        [
            checks.close("P at T = 0.5 against P² at T = 1, largest gap", 0, gap),
            beats(0, "threshold rule"),
            beats(2, f"{lengths[1]} sweeps"),
        ],
        [
            Chart(
                "Finding the best state",
                "sweeps of cooling",
                "share of starts",
                [
                    Series("with noise", lengths, shares[1:], "joined"),
                    Series("threshold rule", lengths, [shares[0]] * len(lengths), "dashed"),
                ],
                "x",
            )
        ],
    )
