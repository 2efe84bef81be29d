"""Rows H10 to H14, H25 and H28 of what Hinton & Sejnowski (1983) claim."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from necker import Hypotheses, ImpossibleError, Mosaic, Network, infer, sample

TABLE = np.array([[0.4, 0.1], [0.2, 0.3]])  # evidence first, hypothesis second


def joint_of(net):
    shape = [len(labels) for labels in net.domains.values()]
    states = [dict(zip(net.domains, v, strict=True)) for v in product(*net.domains.values())]
    weights = np.exp(-net.energy(states)).reshape(shape)
    return weights / weights.sum()


def test_a_likelihood_ratio_is_bayes_rule_but_ignores_absent_evidence():
    model = Hypotheses()
    model.add("e")
    model.add("h", prior=0.4)
    model.link("e", "h", ratio=2.25)
    net = model.network()
    assert infer(net, given={"e": True})["h"] == pytest.approx(0.6)
    assert infer(net, given={"e": False})["h"] == pytest.approx(0.4)  # the table says 0.2


def test_independent_cues_and_soft_evidence_are_naive_bayes():
    rates = np.random.default_rng(0).uniform(0.05, 0.95, (5, 2))
    seen = [True, False, True, True, False]
    model = Hypotheses()
    model.add("h", prior=0.3)
    for k, (if_false, if_true) in enumerate(rates):
        model.cue(k, "h", if_true, if_false)
    plain = model.network()
    assert infer(plain)["h"] == pytest.approx(0.3)
    assert not plain.factors
    model.soft_evidence("h", 4)
    likelihoods = np.where(np.array(seen)[:, None], rates, 1 - rates).prod(axis=0)
    expected = expit(np.log(0.3 / 0.7 * 4 * likelihoods[1] / likelihoods[0]))
    for net in (model.network(), plain.with_input({"h": np.log(4)})):
        assert infer(net, given=dict(enumerate(seen)))["h"] == pytest.approx(expected)


def test_a_joint_table_gives_the_symmetric_weight_and_comes_back():
    for names, table in ((["e", "h"], TABLE), (["h", "e"], 50 * TABLE.T)):
        model = Hypotheses()
        model.joint(names, table)
        net = model.network()
        assert net.weights[0, 1] == pytest.approx(np.log(6))
        assert net.biases[net.index("h")] == pytest.approx(np.log(0.1 / 0.4))
        np.testing.assert_allclose(joint_of(net), table / table.sum())
    # The control: prior log odds do not belong with this weight.
    wrong = Network([[0, np.log(6)], [np.log(6), 0]], [0, np.log(0.4 / 0.6)])
    np.testing.assert_allclose(joint_of(wrong), [[0.15, 0.1], [0.15, 0.6]])


@pytest.mark.parametrize(
    "scopes",
    [
        [(0, 1), (2, 3), (1, 2)],
        [(0, 1), (1, 2), (2, 3), (3, 0)],
        list(combinations(range(4), 2)),
        [(0, 1, 2), (1, 2, 3)],
    ],
)
@pytest.mark.parametrize("zeros", [False, True])
def test_overlapping_tables_all_hold(scopes, zeros):
    truth = np.random.default_rng(1).dirichlet(np.full(24, 0.5)).reshape(2, 3, 2, 2)
    truth[1, 2] *= not zeros
    truth /= truth.sum()
    model = Hypotheses()
    model.add(0, prior=truth[1].sum())
    model.add(1, values=3)
    for scope in scopes:
        model.joint(scope, np.einsum(truth, range(4), scope))
    found = joint_of(model.network())
    for scope in scopes:
        margins = (np.einsum(joint, range(4), scope) for joint in (found, truth))
        np.testing.assert_allclose(*margins, atol=1e-6)


def test_jointly_fitted_weights_do_not_count_a_copied_cue_twice():
    truth = TABLE.T[:, :, None] * np.array([[0.95, 0.05], [0.05, 0.95]])  # h, e, copy of e
    naive, fitted = Hypotheses(), Hypotheses()
    for model in (naive, fitted):
        model.joint(["h", "e"], truth.sum(axis=2))
        model.joint(["h", "copy"], truth.sum(axis=1))
    fitted.joint(["e", "copy"], truth.sum(axis=0))
    given = {"e": True, "copy": True}
    assert infer(fitted.network(), given=given)["h"] == pytest.approx(0.6, abs=1e-5)
    assert infer(naive.network(), given=given)["h"] > 0.74


def test_causes_with_many_values_explain_each_other_away():
    model = Hypotheses()
    model.add("sky", {"blue": 0.7, "grey": 0.2, "black": 0.1})
    model.add("hose", 0.2)
    model.cue("wet", of=["sky", "hose"], table=[[0, 0.9], [0.3, 0.9], [0.8, 1]])
    model.cue("mood", of="wet", table=[[0.1, 0.2, 0.7], [0.5, 0.3, 0.2]], values=["a", "b", "c"])
    beliefs = infer(model.network())
    assert (beliefs["sky"]["grey"], beliefs.log_z) == pytest.approx((0.2, 0))
    model.observe("wet", True)
    net = model.network()
    assert infer(net, given={"sky": "blue"})["hose"] == 1
    assert infer(net, given={"sky": "black"})["hose"] == pytest.approx(0.2 / (0.2 + 0.8 * 0.8))
    with pytest.raises(ImpossibleError, match="evidence is impossible"):
        infer(net, given={"sky": "blue", "hose": False})
    model.soft_evidence("sky", {"black": 1, "blue": 0, "grey": 0})
    assert infer(model.network())["sky"]["black"] == 1


def test_rival_readings_keep_their_parts_together():
    side = np.repeat([1, -1], 4)
    net = Network(1.5 * (np.outer(side, side) - np.eye(8)), np.full(8, 0.75))
    beliefs = infer(net, pairs=True)
    np.testing.assert_allclose(beliefs.marginals, 0.5)
    assert np.exp(-net.energy(side > 0) - beliefs.log_z) == pytest.approx(0.4778, abs=5e-5)
    assert (beliefs.both(0, 1), beliefs.both(0, 4)) == pytest.approx((0.4940, 0.0060), abs=5e-5)


def _contradiction(model):
    for pair in (["x", "y"], ["y", "z"], ["z", "x"]):
        model.joint(pair, [[1, 9], [9, 1]])
    model.network()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (lambda m: m.add("rain"), "already"),
        (lambda m: m.add("x", 30), "from 0 to 1"),
        (lambda m: m.add("x", True), "from 0 to 1"),
        (lambda m: m.add("x", {"a": 0.5, "b": 0.2}), "add up to 0.7"),
        (lambda m: m.link("rian", "sky", 2), "nearest are 'rain'"),
        (lambda m: m.link("rain", "sky", 2), "true-or-false"),
        (lambda m: m.link("rain", "wet", -2), "not negative"),
        (lambda m: m.link("rain", "rain", 2), "twice"),
        (lambda m: m.cue("x", "rain", 0.5), "if_true and if_false"),
        (lambda m: m.cue("x", "sky", 0.5, 0.1), "needs a table"),
        (lambda m: m.cue("x", "sky", table=[0, 1, 2]), "from 0 to 1"),
        (lambda m: m.joint(["wet", "x"], TABLE), "is a cue"),
        (lambda m: m.joint(["sky", "x"], TABLE), r"shape \(3, 2\)"),
        (lambda m: m.joint(["x", "y"], np.zeros((2, 2))), "zero everywhere"),
        (lambda m: (m.joint(["rain", "x"], TABLE), m.network()), "its prior or an earlier table"),
        (lambda m: m.soft_evidence("sky", {"a": 1, "b": 2}), "no likelihood for 'c'"),
        (lambda m: m.observe("sky", "d"), "its values are 'a', 'b', 'c'"),
        (lambda m: m.quantity("x", Mosaic(0, 1), lambda x: -x), "not negative"),
        (_contradiction, "contradict each other"),
    ],
)
def test_bad_statements_are_refused(state, message):
    model = Hypotheses()
    model.add("rain", 0.2)
    model.add("sky", values=["a", "b", "c"])
    model.cue("wet", "rain", 0.9, 0.1)
    with pytest.raises(ValueError, match=message):
        state(model)


@pytest.mark.parametrize(("tiles", "tilings"), [(1, 1), (2, 2), (1, 5), (5, 3), (8, 4)])
def test_a_quantity_and_a_hypothesis_match_enumeration(tiles, tilings):
    mosaic, model = Mosaic(0, 10, tiles, tilings), Hypotheses()
    model.add("near", 0.3)
    model.quantity("depth", mosaic, lambda x, near: norm.pdf(x, np.where(near, 3, 7), 2), "near")
    assert infer(model.network())["near"] == pytest.approx(0.3)
    model.likelihood("depth", norm(4, 1).pdf)
    net, x = model.network(), (np.arange(tiles * tilings) + 0.5) * 10 / (tiles * tilings)
    density = norm.pdf(x[:, None], [7, 3], 2)
    joint = density / density.sum(axis=0) * [0.7, 0.3] * norm.pdf(x, 4, 1)[:, None]
    beliefs = infer(net)
    assert beliefs.log_z == pytest.approx(np.log(joint.sum()))
    assert beliefs["near"] == pytest.approx(joint[:, 1].sum() / joint.sum())
    assert model.estimate(beliefs, "depth").value == pytest.approx(x @ joint.sum(1) / joint.sum())
    assert np.isfinite(sample(net, 50, rng=0).energies).all()
    model.observe("depth", x[-1])
    assert infer(model.network())["near"] == pytest.approx(joint[-1, 1] / joint[-1].sum())


def test_a_quantity_in_two_dimensions_matches_enumeration():
    def function(x, y, kind):
        return np.exp(-((x - y * np.where(kind == "steep", 3, 1)) ** 2)) * (x < 3)

    mosaic, model = Mosaic([0, -1], [4, 1], tiles=3, tilings=3), Hypotheses()
    model.add("kind", values=["flat", "steep", "other"])
    model.quantity("place", mosaic)
    model.likelihood(["place", "kind"], function)
    x, y = mosaic.centres
    joint = function(x[:, None, None], y[:, None], np.array(["flat", "steep", "other"]))
    joint /= joint.sum()
    beliefs = infer(model.network())
    np.testing.assert_allclose(list(beliefs["kind"].values()), joint.sum(axis=(0, 1)))
    means = x @ joint.sum(axis=(1, 2)), y @ joint.sum(axis=(0, 2))
    np.testing.assert_allclose(model.estimate(beliefs, "place").value, means)


def test_the_interval_of_a_bell_curve():
    model = Hypotheses()
    model.quantity("x", Mosaic(-6, 6, tiles=16, tilings=8), norm(1, 1).pdf)
    estimate = model.estimate(infer(model.network()), "x")
    assert estimate == pytest.approx((1, 1 - 1.96, 1 + 1.96), abs=0.005)
