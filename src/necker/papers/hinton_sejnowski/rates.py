"""Representing probabilities: passing one on is quick, and reading one out is slow."""

import numpy as np

from necker.engine import signals
from necker.papers import checks
from necker.papers.context import ExperimentContext
from necker.report.findings import Chart, Finding, Series


def passing(context: ExperimentContext) -> Finding:
    machines = context.size(20_000, 200_000)
    rng = context.rng("passing")
    steps = np.arange(10)
    jump = 4
    low = 0.2
    high = 0.8
    other = 0.3
    chances = np.where(steps < jump, low, high)
    a = signals.emit(np.repeat(chances[:, None], machines, axis=1), rng)
    outputs = {
        "copy of A": signals.copy(a),
        "A or B": signals.either(a, signals.emit(np.full(a.shape, other), rng)),
        "A through a gate of 1/2": signals.gate(a, 0.5, rng),
    }
    copied, joined, gated = outputs.values()
    drawn = [Series(name, steps[1:], on[1:].mean(axis=1), "joined") for name, on in outputs.items()]
    return Finding(
        "Passing a probability on",
        ("H1",),
        "A unit can hold a probability as how often it is on. Copying, OR and a random gate pass "
        "it on after the transmission delay alone, though no unit could print it out.",
        f"In {machines:,} machines, P(A) jumps from {low} to {high}; B is on with chance {other}.",
        [
            checks.rate("Copy, as A jumps", low, copied[jump]),
            checks.rate("Copy, one step later", high, copied[jump + 1]),
            checks.rate("OR, one step later", 1 - (1 - high) * (1 - other), joined[jump + 1]),
            checks.rate("Gate, one step later", high / 2, gated[jump + 1]),
        ],
        [
            Chart(
                "Each output follows in one step",
                "step",
                "share of machines with the unit on",
                [*drawn, Series("A", steps, a.mean(axis=1), "dashed", 7)],
            )
        ],
    )


def pools(context: ExperimentContext) -> Finding:
    trials = context.size(4_000, 40_000)
    rng = context.rng("pools")
    fast = 100
    slow = 90
    delay = (fast + slow) / (fast - slow) ** 2

    def lead(seconds: float, units: int) -> np.ndarray:
        counts = [signals.pool_counts(rate, seconds, units, trials, rng) for rate in (fast, slow)]
        return counts[0] - counts[1]

    found = [checks.mean("Difference in counts over 0.1 s", 1, lead(0.1, 1))]
    times = np.geomspace(0.005, 5, 10)
    series = []
    for colour, units in enumerate((1, 4, 16)):
        leads = lead(delay / units, units)
        at = f"Pool of {units}, after {delay / units:.3g} s"
        # The difference is as large as its standard deviation when both are sqrt(variance).
        size = (fast - slow) * delay
        found.append(checks.mean(f"{at}: difference", size, leads))
        found.append(checks.mean(f"{at}: its variance", size**2, (leads - size) ** 2))
        ratios = [(counts := lead(seconds, units)).mean() / counts.std() for seconds in times]
        series.append(Series("", times, np.sqrt(times * units / delay), "dashed", colour))
        series.append(Series(f"pool of {units}", times, ratios, "dots", colour))
    return Finding(
        "Reading a rate out",
        ("H2",),
        f"Telling {fast} events a second from {slow} is slow: a tenth of a second gives a "
        "difference of 1. A pool of N units is N times faster.",
        f"Poisson counts in {trials:,} trials. The difference should equal its standard deviation "
        f"after {delay}/N seconds.",
        found,
        [Chart("Counted, and in theory", "seconds", "difference / its deviation", series, "x")],
    )
