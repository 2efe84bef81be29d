"""Weights as evidence, and what a machine's readings are worth."""

from typing import Any

import numpy as np
from scipy.special import comb, expit

from necker import Chains, Hypotheses, Mosaic, Network, infer, sample
from necker.learning.exact import descend
from necker.papers import checks
from necker.papers.context import ExperimentContext
from necker.papers.hinton_sejnowski.networks import states_of, tally
from necker.report.findings import Chart, Finding, Series, bar_chart

TABLE = np.array([[0.4, 0.1], [0.2, 0.3]])  # P(evidence, hypothesis)
RELIABILITY = 0.75


def _joint(names: list[str], table: np.ndarray) -> Network:
    model = Hypotheses()
    model.joint(names, table)
    return model.network()


def symmetric_weight(context: ExperimentContext) -> Finding:
    count = context.size(20_000, 200_000)
    net = _joint(["e", "h"], TABLE)
    e, h = TABLE[1].sum(), TABLE[:, 1].sum()
    both = TABLE[1, 1]
    likelihoods = TABLE / TABLE.sum(axis=0)
    ratios = likelihoods[:, 1] / likelihoods[:, 0]
    simple = Hypotheses()
    simple.add("e")
    simple.add("h", prior=h)
    simple.link("e", "h", ratios[1])
    by_eq5, by_eq6 = (
        [infer(network, given={"e": seen})["h"] for seen in (False, True)]
        for network in (simple.network(), net)
    )
    truth = TABLE[:, 1] / TABLE.sum(axis=1)
    weight = net.weights[0, 1]
    second_form = np.log(both * (1 - e - h + both) / ((e - both) * (h - both)))
    counts = tally(Chains(net, count, rng=context.rng("symmetric weight")).advance(30).states)
    cases, bars = ["e absent", "e present"], {"Bayes": truth, "Eq 5": by_eq5, "Eq 6": by_eq6}
    return Finding(
        "Bayes' rule and the symmetric weight",
        ("H10", "H11", "H12"),
        "Bayes' rule has the form of Eq 3, but its weight (Eq 5) ignores absent evidence. The "
        "weight of Eq 6 counts absence too, and is the same in both directions.",
        f"Evidence e and a hypothesis h occur with the probabilities {TABLE.ravel().tolist()}. The "
        "paper gives no biases for Eq 6; ours are the log odds with the other unit off.",
        [
            checks.close("Eq 5: P(h), e present", truth[1], by_eq5[1]),
            checks.close("Eq 5: P(h), e absent, stays at the prior", h, by_eq5[0]),
            checks.close("Eq 6: P(h), e absent", truth[0], by_eq6[0]),
            checks.close("Weight, first form of Eq 6", np.log(ratios[1] / ratios[0]), weight),
            checks.close("Weight, second form", second_form, weight),
            checks.close(
                "Weight, e and h swapped", second_form, _joint(["h", "e"], TABLE.T).weights[0, 1]
            ),
            checks.fits("The machine returns the table", TABLE.ravel(), counts),
        ],
        [bar_chart("The probability of the hypothesis", "", "P(h)", cases, bars)],
    )


def dependent_cues(context: ExperimentContext) -> Finding:
    slip = 0.05
    rows = states_of(3)
    world = TABLE.T[:, :, None] * np.array([[1 - slip, slip], [slip, 1 - slip]])  # h, e, its copy
    naive = Hypotheses()
    naive.joint([0, 1], world.sum(axis=2))
    naive.joint([0, 2], world.sum(axis=1))
    fitted = descend(Network(np.zeros((3, 3))), rows, world.ravel(), steps=6000)
    truth = (world[1] / world.sum(axis=0)).ravel()
    by_naive, by_fit = (
        np.array([infer(net, given={1: e, 2: copy})[0] for e, copy in states_of(2).tolist()])
        for net in (naive.network(), fitted)
    )
    misses = abs(by_fit - truth).max(), abs(by_naive - truth).max()
    bars = {"truth": truth, "fitted jointly": by_fit, "assumed independent": by_naive}
    return Finding(
        "Evidence that is not independent",
        ("H14",),
        "Weights that are fitted together approximate the truth much better than weights that "
        "assume each piece of evidence to be independent.",
        f"A second cue copies the first, wrongly {slip:.0%} of the time. All figures are exact.",
        [
            checks.close("Fitted: P(h), both cues on", truth[-1], by_fit[-1], 1e-4),
            checks.below("Worst error, fitted / independent", 0.1, misses[0] / misses[1]),
        ],
        [
            bar_chart(
                "Independence counts one cue twice",
                "cue, copy",
                "P(h)",
                ["00", "01", "10", "11"],
                bars,
            )
        ],
    )


def _cued(cues: int) -> Network:
    model = Hypotheses()
    model.add(0, prior=0.5)
    for cue in range(1, cues + 1):
        model.cue(cue, 0, RELIABILITY, 1 - RELIABILITY)
    return model.network()


def calibration(context: ExperimentContext) -> Finding:
    scenes = context.size(3000, 20_000)
    rng = context.rng("calibration")
    sizes = (1, 2, 4, 8, 16, 32)
    found, accuracies, exact, stated, correct = [], [], [], [], []
    for cues in sizes:
        net = _cued(cues)
        world = sample(net, scenes, rng=rng).states
        given: dict[Any, Any] = {cue: world[:, cue] for cue in range(1, cues + 1)}
        right = Chains(net, scenes, given, rng).advance(1).states[:, 0] == world[:, 0]
        on = np.arange(cues + 1)
        chances = comb(cues, on) * RELIABILITY**on * (1 - RELIABILITY) ** (cues - on)
        exact.append(chances @ expit((2 * on - cues) * np.log(RELIABILITY / (1 - RELIABILITY))))
        accuracies.append(right.mean())
        if cues in (1, 8, 32):
            found.append(checks.rate(f"Right reading, cues: {cues}", exact[-1], right))
        for k in on.tolist() if cues == 4 else ():
            stated.append(infer(net, given={cue: cue <= k for cue in given})[0])
            correct.append((truths := world[world[:, 1:].sum(axis=1) == k, 0]).mean())
            found.append(checks.rate(f"True, of scenes with {k} of 4 cues on", stated[-1], truths))
    one = Chains(_cued(1), 1, {1: 1}, rng)
    ticks = [one.advance(1).states[0, 0] for _ in range(context.size(1000, 10_000))]
    found.append(checks.rate("One machine's time on, given one cue", RELIABILITY, ticks))
    return Finding(
        "Readings as often as they are right",
        ("H24",),
        "A machine gives each reading as often as it is correct. With enough evidence the right "
        "one dominates; with little, the time that a unit spends on is informative.",
        f"{scenes:,} scenes are drawn from a model whose cues are each right {RELIABILITY:.0%} of "
        "the time. A machine sees the cues, and gives one reading.",
        found,
        [
            Chart(
                "Calibration, with four cues",
                "probability by the network",
                "share of scenes where it is true",
                [Series("", [0, 1], [0, 1], "dashed", 7), Series("", stated, correct, "dots", 0)],
            ),
            Chart(
                "More evidence",
                "cues",
                "share of right readings",
                [Series("exact", sizes, exact), Series("counted", sizes, accuracies, "dots")],
                "x",
            ),
        ],
    )


def mosaic(context: ExperimentContext) -> Finding:
    count = context.size(2000, 20_000)
    rng = context.rng("mosaic")
    tiles = 4
    tilings = (1, 2, 4, 8)
    found = []
    series = []
    bounds = [1 / tiles / (2 * k) for k in tilings]
    for dimensions in (1, 2):
        points = rng.random((count, dimensions))
        errors = []
        for k in tilings:
            code = Mosaic(np.zeros(dimensions), np.ones(dimensions), tiles, k)
            errors.append(abs(code.decode(code.encode(points)).value - points).max())
        label = f"Worst error with {tilings[-1]} tilings, {dimensions}-D"
        found.append(checks.below(label, bounds[-1] + checks.ROUNDING, errors[-1]))
        series.append(Series(f"{dimensions}-D", tilings, errors, "dots"))

    def bell(x: np.ndarray, middle: np.ndarray | float, width: float) -> np.ndarray:
        return np.exp(-(((x - middle) / width) ** 2) / 2)

    code = Mosaic(0, 10, 8, 4)
    model = Hypotheses()
    prior = 0.3
    model.add("near", prior)
    model.quantity("depth", code, lambda x, near: bell(x, np.where(near, 3, 7), 1.5), "near")
    model.likelihood("depth", lambda x: bell(x, 4.5, 1.5))
    beliefs = infer(model.network())
    x = code.centres[0]
    joint = bell(x[:, None], np.array([7, 3]), 1.5)
    joint *= np.array([1 - prior, prior]) / joint.sum(axis=0) * bell(x[:, None], 4.5, 1.5)
    joint /= joint.sum()
    depth = model.estimate(beliefs, "depth").value
    found.append(
        checks.close("P(near), given a measured depth", joint[:, 1].sum(), beliefs["near"])
    )
    found.append(checks.close("Mean depth", x @ joint.sum(axis=1), depth))
    cells = code.distribution(beliefs.marginals[1:])[0]
    return Finding(
        "The mosaic code",
        ("H25",),
        "Units for large overlapping intervals code a continuous value accurately, and let "
        "discrete and continuous questions be settled in one search.",
        f"{count:,} points are coded by k offset tilings of width r = {1 / tiles}, and decoded. "
        "Then a depth and the hypothesis 'near' are inferred together, against enumeration.",
        found,
        [
            Chart(
                "Coarse tiles, fine values",
                "tilings",
                "worst error",
                [*series, Series("r / 2k", tilings, bounds, "dashed", 7)],
            ),
            Chart(
                "The posterior over depth",
                "depth",
                "probability",
                [Series("enumerated", x, joint.sum(axis=1)), Series("mosaic", x, cells, "dots")],
            ),
        ],
    )
