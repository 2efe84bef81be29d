"""Learning by descent in G (Eq 7), on networks small enough for exact rates."""

from itertools import pairwise
from typing import Any

import numpy as np

from necker import Network, infer, sample
from necker.learning.exact import descend, from_ratios, misfit
from necker.model.arrays import Floats
from necker.papers import checks
from necker.papers.context import ExperimentContext
from necker.papers.hinton_sejnowski.networks import boltzmann, random_network, states_of
from necker.report.findings import Chart, Check, Finding, Series


def _parameters(network: Network) -> Floats:
    """The weights and biases, as the lower triangle of one matrix."""
    return (network.weights.toarray() + np.diag(network.biases))[np.tril_indices(network.size)]


def _with_parameters(values: Floats, size: int) -> Network:
    matrix = np.zeros((size, size))
    matrix[np.tril_indices(size)] = values
    return Network(np.tril(matrix, -1) + np.tril(matrix, -1).T, np.diag(matrix))


def _descent(net: Network, world: Any, steps: int, rate: float) -> tuple[Network, Any, Floats]:
    """The network after `steps`, with some numbers of steps and G after each."""
    marks = np.unique(np.geomspace(1, steps, 16).round().astype(int))
    values = []
    for done, mark in pairwise([0, *marks]):
        net = descend(net, *world, steps=mark - done, rate=rate)
        values.append(misfit(net, *world).value)
    return net, marks, np.array(values)


def ratios(context: ExperimentContext) -> Finding:
    rng = context.rng("ratios")
    size = 12
    pairs = 200
    true = random_network(size, rng)
    states, others = rng.integers(2, size=(2, pairs, size))
    wanted = true.energy(others) - true.energy(states)
    fitted = from_ratios(states, others, np.exp(wanted))
    got = fitted.energy(others) - fitted.energy(states)
    original, learnt = map(_parameters, (true, fitted))
    return Finding(
        "Learning from ratios",
        ("H15",),
        "Given the desired ratios between the probabilities of pairs of states, an earlier rule "
        "finds weights that give them, if any exist.",
        f"{pairs} ratios come from a random network of {size} units. The paper does not state that "
        "rule; log ratios are linear in the weights, so we solve for them.",
        [
            checks.close("Largest error in a log ratio", 0, abs(got - wanted).max()),
            checks.close("Largest error in a weight", 0, abs(learnt - original).max()),
        ],
        [Chart("Weights and biases", "true", "learnt", [Series("", original, learnt, "dots")])],
    )


def convexity(context: ExperimentContext) -> Finding:
    rng = context.rng("convexity")
    size = 4
    starts = context.size(4, 12)
    steps = 3000
    true = random_network(size, rng, 0.5)
    rows = states_of(size)
    ends = np.tril_indices(size)
    world = (rows, boltzmann(true))
    series = []
    errors = []
    finals = []
    for _ in range(starts):
        net, marks, values = _descent(random_network(size, rng, 2), world, steps, 1.5)
        series.append(Series("", marks, np.maximum(values, 1e-12), "line", 0))
        errors.append(abs(_parameters(net) - _parameters(true)).max())
        finals.append(values[-1])
    somewhere = random_network(size, rng)
    nudge = 1e-5

    def slope(change: Floats) -> Floats:
        moved = _with_parameters(_parameters(somewhere) + change, size)
        return misfit(moved, *world).gradient[ends]

    hessian = np.array([slope(step) - slope(-step) for step in nudge * np.eye(len(ends[0]))])
    hessian /= 2 * nudge
    statistics = rows[:, ends[0]] * rows[:, ends[1]]
    covariance = np.cov(statistics.T, aweights=boltzmann(somewhere), ddof=0)
    least = float(np.linalg.eigvalsh(hessian).min())
    return Finding(
        "One minimum without hidden units",
        ("H19",),
        "With no hidden units, descent finds the global minimum of G. The paper says that G is "
        "concave; it is convex.",
        f"{starts} random starts take {steps:,} exact steps towards a network of {size} units.",
        [
            checks.close("Hessian against covariance", 0, abs(hessian - covariance).max(), 1e-8),
            Check("Its least eigenvalue", "at least 0", least, "a bound", least >= 0),
            checks.close("Final G, worst start", 0, max(finals), 1e-6),
            checks.close("Largest error in a weight", 0, max(errors), 0.01),
        ],
        [Chart("Every start reaches the same end", "steps", "G", series, "xy")],
    )


def parity(context: ExperimentContext) -> Finding:
    rng = context.rng("parity")
    count = context.size(4000, 40_000)
    every = states_of(3)
    even = every[every.sum(axis=1) % 2 == 0]
    series = []
    nets = []
    for label, size, steps, rate in (("no", 3, 1000, 1), ("one", 4, 90_000, 1.5)):
        net, marks, values = _descent(random_network(size, rng), (even,), steps, rate)
        series.append(Series(f"{label} hidden unit", marks, values))
        nets.append(net)
    found = [
        checks.close("G with no hidden unit", np.log(2), misfit(nets[0], even).value, 1e-6),
        checks.below("G with one", 0.001, misfit(net, even).value),
    ]
    joint = boltzmann(net).reshape(2, 2, 2, 2).sum(axis=3)
    answers = []
    for a, b, xor in even.tolist():
        answers.append(infer(net, given={0: a, 1: b})[2])
        found.append(checks.close(f"P(third bit) given {a}{b}: their XOR", xor, answers[-1], 0.01))
    rest = sample(net, count, given={0: 1}, rng=rng).states[:, 1:3]
    for b, c in even[even[:, 0] == 1, 1:].tolist():
        label = f"Draws given one bit: 1 completed as 1{b}{c}"
        exact = joint[1, b, c] / joint[1].sum()
        found.append(checks.rate(label, exact, (rest == [b, c]).all(axis=1)))
    bars = Series("", ["00", "01", "10", "11"], answers, "bars")
    return Finding(
        "Hidden units and completion",
        ("H20", "H22"),
        "Weights between visible units cannot fit every distribution, but hidden units capture "
        "higher-order structure. Once trained, a network completes a partial pattern.",
        "The environment shows the four 3-bit patterns of even parity, in which every pair of "
        "bits is independent. Then two bits are clamped.",
        found,
        [
            Chart("Learning parity", "steps", "G", series, "xy"),
            Chart("Completion is XOR", "the two bits given", "P(third bit on)", [bars]),
        ],
    )


def local_minima(context: ExperimentContext) -> Finding:
    rng = context.rng("local minima")
    starts = context.size(12, 20)
    rows = states_of(6)
    rates = np.array([0.9, 0.8])
    noise = 0.3
    even = rows.reshape(-1, 2, 3).sum(axis=2) % 2 == 0
    world = rows, np.where(even, rates, 1 - rates).prod(axis=1)
    # The hidden unit can model one group; G is then what the other's parity is worth.
    worse, better = np.log(2) + rates * np.log(rates) + (1 - rates) * np.log(1 - rates)
    runs = [_descent(random_network(7, rng), world, 2000, 1.5) for _ in range(starts)]
    ends = np.array([values[-1] for _, _, values in runs])
    middle = (worse + better) / 2
    trapped = runs[abs(ends - worse).argmin()][0]

    def carry_on(noise: float) -> float:
        net = descend(trapped, *world, steps=3000, noise=noise, rng=rng)
        return misfit(net, *world).value

    quiet = carry_on(0)
    noisy = np.array([carry_on(noise) for _ in range(starts)])
    escapes = int((noisy < middle).sum())
    levels = [Series("", [1, starts], [level] * 2, "dashed", 7) for level in (worse, better)]
    return Finding(
        "Local minima of G",
        ("H21",),
        "Hidden units bring minima that are not global. Noisy weight changes can leave them.",
        f"Two groups of three bits have even parity {rates[0]:.0%} and {rates[1]:.0%} of the "
        f"time, and one hidden unit can serve only one. Descent runs from {starts} starts; a "
        f"trapped network then goes on, without noise and {starts} times with it.",
        [
            checks.close("The better minimum", better, ends.min(), 0.01),
            checks.close("The worse minimum", worse, misfit(trapped, *world).value, 0.01),
            checks.close("G after more exact descent", worse, quiet, 0.01),
            Check("Escapes with noise", "some", escapes, f"one or more of {starts}", escapes > 0),
        ],
        [
            Chart(
                f"Descent: {(ends < middle).sum()} of {starts} starts reach the better minimum",
                "steps",
                "G",
                [Series("", marks[4:], values[4:], "line", 0) for _, marks, values in runs],
                "x",
            ),
            Chart(
                "From the worse minimum, with noise",
                "trial",
                "final G",
                [*levels, Series("", 1 + np.arange(starts), noisy, "dots", 1)],
            ),
        ],
    )
