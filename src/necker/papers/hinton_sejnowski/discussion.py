"""The paper's closing arguments: one-way links, ensembles, and the Necker cube."""

import numpy as np
from scipy.special import gammaln, softmax

from necker import Chains, Network
from necker.engine.one_way import OneWay
from necker.inference.mean_field import mean_field
from necker.model.arrays import Floats
from necker.papers import checks
from necker.papers.context import ExperimentContext
from necker.papers.hinton_sejnowski.networks import PAIR_WEIGHT, boltzmann, pair, states_of
from necker.report.findings import Chart, Check, Finding, Series, bar_chart

_BIAS = -0.5


def _uniform(size: int) -> Network:
    return Network(2 / size * (1 - np.eye(size)), np.full(size, _BIAS))


def _exact_activity(size: int, weight: float) -> float:
    """The mean of a uniform network, whose energy depends only on how many units are on."""
    on = np.arange(size + 1)
    ways = -gammaln(on + 1) - gammaln(size - on + 1)
    return float(softmax(ways + weight * on * (on - 1) / 2 + _BIAS * on) @ on / size)


def _input_errors(net: Network, trials: int, rng: np.random.Generator) -> Floats:
    """For each thinning, with half the units on: squared error of the inputs over their square."""
    errors, weights = [], net.weights
    for _ in range(trials):
        state = rng.permutation(net.size) % 2
        inputs = weights @ state
        errors.append([(OneWay(net, rng=rng).gaps(state) - net.gaps(state)) ** 2, inputs**2])
    wrong, whole = np.mean(errors, axis=2).T
    return wrong / whole.mean()


def one_way(context: ExperimentContext) -> Finding:
    rng = context.rng("one way")
    size = 256
    chains = context.size(256, 2048)
    trials = context.size(20, 80)
    net = _uniform(size)
    sweeps = 25
    sizes = np.array([16, 64, 256])
    runs = {
        "intact": Chains(net, chains, rng=rng).advance(sweeps).states,
        "thinned": OneWay(net, doubled=False, rng=rng).run(chains, sweeps),
        "thinned and doubled": OneWay(net, rng=rng).run(chains, sweeps),
    }
    found = [
        checks.mean(f"Activity, {name}", _exact_activity(size, w / size), on.mean(axis=1), slack)
        for (name, on), w, slack in zip(
            runs.items(), (2, 1, 2), (0, 1 / size, 1 / size), strict=True
        )
    ]
    alike, mixed = [], []
    for n in sizes.tolist():
        errors = _input_errors(_uniform(n), trials, rng)
        on = np.array([n / 2, n / 2 - 1])  # the active inputs of a unit that is off, and on
        label = f"Squared relative error of input, {n} units"
        found.append(checks.mean(label, on.mean() / (on**2).mean(), errors))
        half = np.tril(rng.normal(size=(n, n)), -1)
        alike.append(np.sqrt(errors.mean()))
        mixed.append(np.sqrt(_input_errors(Network(half + half.T), trials, rng).mean()))
    means = Series("", list(runs), [on.mean() for on in runs.values()], "bars")
    return Finding(
        "One-way links",
        ("H26",),
        "If each link keeps one random direction, a network behaves much as before, provided that "
        "its units have many inputs.",
        f"{chains:,} machines of {size} units with weights 2/n, against the exact mean of the "
        "symmetric network; a one-way network is allowed a further 1/n, as it only approximates.",
        found,
        [
            Chart(f"{size} units", "", "mean activity", [means]),
            Chart(
                "What a unit hears, with doubled weights",
                "units",
                "relative error of its input",
                [
                    Series("weights of one sign", sizes, alike, "joined"),
                    Series("weights of mean zero", sizes, mixed, "joined"),
                ],
            ),
        ],
        remark="The claim needs two conditions that the paper omits. The kept weights must be "
        "doubled, or the network acts as one with half its weights. And inputs must not cancel: "
        f"with weights of mean zero, the error is still {mixed[-1]:.0%} at {size} units.",
    )


def ensembles(context: ExperimentContext) -> Finding:
    count = context.size(20_000, 200_000)
    sweeps = np.arange(1, 41)
    run = Chains(pair(), count, rng=context.rng("ensembles"), start=[0, 0], order="listed")
    first = np.array([run.advance(1).states[:, 0] for _ in sweeps])
    exact = (1 - np.tanh(PAIR_WEIGHT / 4) ** (2 * sweeps - 1)) / 2
    found = [checks.rate(f"Machines on after sweep {k + 1}", exact[k], first[k]) for k in range(3)]
    label = "Time average over 3 sweeps, which lags sweep 3"
    found.append(checks.mean(label, exact[:3].mean(), first[:3].mean(axis=0)))
    values = np.unique(first[:, 0]).tolist()
    found.append(Check("What one machine shows", "0 or 1", values, "exact", {*values} <= {0, 1}))
    averages = first[:, :3].cumsum(axis=0) / sweeps[:, None]
    return Finding(
        "Ensembles and time averages",
        ("H27",),
        "On the way to equilibrium, the average over identical machines differs from one machine's "
        "average over time. It is defined at each instant, and can change quickly.",
        f"{count:,} pairs of units start at 00, and the first unit of each is watched.",
        found,
        [
            Chart(
                "Across machines",
                "sweeps",
                "share with the unit on",
                [Series("exact", sweeps, exact), Series("counted", sweeps, first.mean(1), "dots")],
            ),
            Chart(
                "Across time, in three machines",
                "sweeps",
                "share of time on so far",
                [
                    Series("across machines", sweeps, exact, "dashed", 7),
                    *(Series("", sweeps, y, "line", k) for k, y in enumerate(averages.T)),
                ],
            ),
        ],
    )


def cube(context: ExperimentContext) -> Finding:
    count = context.size(4096, 32_768)
    rng = context.rng("cube")
    side = np.repeat([1, -1], 4)
    net = Network(1.5 * (np.outer(side, side) - np.eye(8)), np.full(8, 0.75))
    reading = side > 0
    # A sweep keeps 0.99897 of the memory of the start, so this many keep four millionths.
    states = Chains(net, count, rng=rng, start=reading).advance(12_000).states
    events = {
        "A corner is near": lambda s: s[:, 0] == 1,
        "One whole reading": lambda s: (s == reading).all(axis=1),
        "The other reading": lambda s: (s != reading).all(axis=1),
        "Two corners of one face are near": lambda s: s[:, 0] * s[:, 1] == 1,
        "Corners of opposite faces are near": lambda s: s[:, 0] * s[:, 4] == 1,
    }
    every = states_of(8)
    shares = boltzmann(net)
    found = [
        checks.rate(name, shares @ event(every), event(states)) for name, event in events.items()
    ]

    def independent(values: Floats) -> list[float]:
        chances = np.where(every, values, 1 - values).prod(axis=1)
        return [chances @ event(every) for event in events.values()]

    level, tilted = mean_field(net), mean_field(net, 0.5 + 1e-6 * side)
    one = Chains(net, 1, rng=rng, start=reading)
    stride = 100
    frames = np.array([one.advance(stride).states[0] for _ in range(400)]) > 0
    leaning = frames @ side
    flips = int(np.count_nonzero(np.diff(np.sign(leaning[abs(leaning) == 4]))))
    found += [
        checks.close("Real values: a corner", 0.5, level[0]),
        checks.close("Real values: one whole reading", 0.5**8, independent(level)[1]),
        checks.below("Real values, tilted: the other reading", 1e-6, independent(tilted)[2]),
        Check("Flips of one machine", "occasional", flips, "at least one", flips > 0),
    ]
    names = ["a corner", "one\nreading", "the other\nreading", "same\nface", "opposite\nfaces"]
    bars = {
        "binary machines": [event(states).mean() for event in events.values()],
        "real values": independent(level),
        "real values, tilted": independent(tilted),
    }
    trace = Series("", stride * np.arange(len(frames)), leaning, "steps")
    return Finding(
        "The Necker cube",
        ("H28",),
        "A binary machine flips now and then between two equally good readings. A real-valued one "
        "gives every hypothesis 0.5, and loses which of them belong together.",
        "The paper gives no network. Ours has a unit for each corner being near, with weights of "
        f"1.5 within a face and -1.5 across. {count:,} machines run against enumeration, and "
        "against mean field: from 0.5, and from a tilt of a millionth.",
        found,
        [
            Chart("One machine", "sweeps", "near corners: one face less the other", [trace]),
            bar_chart("What goes with what", "", "probability", names, bars),
        ],
        cube=frames,
        remark=f"Real values fail in two ways: they stay at {level[0]:.3g} and lose the readings, "
        f"or at the least tilt settle on one ({tilted[0]:.3f} and {tilted[4]:.3f}) and lose the "
        "other.",
    )
