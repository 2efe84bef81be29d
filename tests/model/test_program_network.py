"""Networks that hold a program: the ways to state one, and what each method does with it."""

from itertools import product

import numpy as np
import pytest

import necker
from necker import Network
from necker.engine.one_way import OneWay
from necker.inference.mean_field import mean_field
from necker.model.program_builder import ProgramBuilder
from necker.model.program_network import ProgramNetwork, network_of, program_of
from necker.model.states import all_states


def mixed():
    """A bit, a spin and an integer, with a cubic term, a hard row and a soft one."""
    builder = ProgramBuilder()
    x, s, n = map(builder.variable, "xsn")
    builder.spins, builder.bounds = {s}, {n: (-1, 3)}
    builder.minimise([(0.5, (x, s, n)), (0.25, (n, n)), (-1, (~x,)), (2, ())])
    builder.require([(1, (n,)), (2, (x, s))], 0, 3, "room")
    builder.require([(1, (n,))], 2, 2, "wish", weight=0.3, squared=True)
    return network_of(builder.build())


def mixed_energy(x, s, n):
    allowed = 0 <= n + 2 * x * s <= 3
    return 0.5 * x * s * n + 0.25 * n * n + x + 1 + 0.3 * (n - 2) ** 2 if allowed else np.inf


MIXED_STATES = np.array(list(product((0, 1), (-1, 1), range(-1, 4))))
MIXED_ENERGIES = np.array([mixed_energy(*state) for state in MIXED_STATES])


@pytest.mark.parametrize("vartype", ["binary", "spin"])
@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("maximize", [False, True])
def test_a_polynomial_has_its_own_values(vartype, order, maximize):
    rng = np.random.default_rng(order)
    keys = [tuple(rng.integers(0, 5, rng.integers(order + 1)).tolist()) for _ in range(30)]
    terms = {key: rng.normal() for key in [*keys, (4,), (3,), (2,), (1,), (0,)]}
    network = Network.from_polynomial(terms, vartype, 1.5, maximize=maximize)
    states = network.from_bits(all_states(5))
    wanted = 1.5 + sum(value * states[:, list(key)].prod(axis=1) for key, value in terms.items())
    assert network.value(states) == pytest.approx(wanted)
    assert (network.names, network.is_pairwise) == (range(5), order == 2)
    assert network.objective.sense == ("max" if maximize else "min")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"ab": 1},), "tuple of names; got 'ab'"),
        (({("a", "b", "c"): np.nan},), r"'a' \* 'b' \* 'c' is nan"),
        (({("a",): "x"},), "real numbers"),
        (({("a",): 1}, "integer"), "'binary' or 'spin'"),
    ],
)
def test_a_bad_polynomial_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Network.from_polynomial(*arguments)


def test_maximize_keeps_the_value_and_turns_the_energy():
    matrix = np.random.default_rng(0).normal(size=(4, 4))
    pairs = {(i, j): matrix[i, j] for i in range(4) for j in range(4)}
    for terms in (matrix, pairs):
        for make in (Network.from_qubo, lambda *x, **y: Network.from_ising([1, 2, 3, 4], *x, **y)):
            plain, turned = make(terms, 2.0), make(terms, 2.0, maximize=True)
            states = plain.from_bits(all_states(4))
            assert turned.value(states) == pytest.approx(plain.energy(states))
            assert turned.energy(states) == pytest.approx(-plain.energy(states))


@pytest.mark.parametrize("seed", range(5))
def test_a_network_and_its_program_agree_on_every_state(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(zip("abcd", (2, 3, 2, 1), strict=True))
    scopes = ("a",), ("a", "b", "c"), ("c", "b"), ("d", "a"), ()
    shapes = {scope: [sizes[name] for name in scope] for scope in scopes}
    tables = {x: rng.integers(len(x) < 2, 4, shape) for x, shape in shapes.items()}
    grouped = Network.from_ising(rng.normal(size=6), rng.normal(size=(6, 6)), groups=[[4, 1, 2]])
    for network in (Network.from_factors(tables).with_evidence({"c": 0}), grouped):
        states = network.from_bits(all_states(network.size))
        assert program_of(network).energy(states) == pytest.approx(network.energy(states))


def test_negated_bits_give_a_plain_network():
    builder = ProgramBuilder()
    a, b, c = map(builder.variable, "abc")
    builder.minimise([(2, (~a, b)), (3, (~b, ~c)), (5, (a, c))])
    network, states = network_of(builder.build()), all_states(3)
    assert type(network) is Network
    assert network.energy(states) == pytest.approx(builder.build().energy(states))


def test_states_are_the_users_own_values():
    network = mixed()
    assert network.energy(MIXED_STATES) == pytest.approx(MIXED_ENERGIES)
    assert network.energy({"n": 2, "x": True, "s": False}) == mixed_energy(1, -1, 2)
    assert network.named([0, 1, 3]) == {"x": 0, "s": 1, "n": 3}
    tilted = network.with_input({"s": 1.0, "n": 0.5}).energy(MIXED_STATES)
    s, n = MIXED_STATES.T[1:]
    assert tilted == pytest.approx(MIXED_ENERGIES - (s > 0) - 0.5 * n)
    known = network.with_evidence({"n": 2}).energy(MIXED_STATES)
    assert known == pytest.approx(np.where(n == 2, MIXED_ENERGIES, np.inf))
    for state, message in (([0, 0, 1], "'s' to 0"), ([0, 1, 4], "-1 to 3"), ([0, 1, 0.5], "0.5")):
        with pytest.raises(ValueError, match=message):
            network.energy(state)


@pytest.mark.parametrize(
    "use",
    [
        necker.Chains,
        OneWay,
        mean_field,
        lambda network: network.weights,
        lambda network: network.biases,
        lambda network: network.gaps([0, 0, 0]),
    ],
)
def test_what_needs_links_and_biases_refuses_the_rest(use):
    with pytest.raises(ValueError, match="has products of more than two units, so"):
        use(Network.from_polynomial({(0, 1, 2): 1}))


@pytest.mark.parametrize("given", [None, {"n": 2}, {"s": -1}])
def test_infer_and_sample_obey_the_rows(given):
    network, weights = mixed(), np.exp(-MIXED_ENERGIES / 2)
    for name, value in (given or {}).items():
        weights *= MIXED_STATES[:, network.index(name)] == value
    beliefs = necker.infer(network, 2.0, given=given)
    assert beliefs.log_z == pytest.approx(np.log(weights.sum()))
    shares = np.bincount(MIXED_STATES[:, 2] + 1, weights) / weights.sum()
    assert beliefs["n"] == pytest.approx(dict(zip(range(-1, 4), shares, strict=True)))
    draws = necker.sample(network, 4000, 2.0, given=given, rng=0)
    assert np.isfinite(draws.energies).all()
    assert draws.energies == pytest.approx(network.energy(draws.states))
    assert np.bincount(draws["n"] + 1, minlength=5) / 4000 == pytest.approx(shares, abs=0.04)


def test_beliefs_on_a_polynomial_are_in_its_own_spins():
    network = Network.from_polynomial({(0, 1, 2): 1, (0,): 0.5, (1,): -1}, "spin")
    states = network.from_bits(all_states(3))
    weights = np.exp(-network.energy(states))
    beliefs = necker.infer(network)
    assert beliefs[2] == pytest.approx(weights @ (states[:, 2] > 0) / weights.sum())
    assert beliefs.magnetisation == pytest.approx(weights @ states.mean(axis=1) / weights.sum())
    assert set(necker.sample(network, 50, rng=0).states.ravel()) == {-1, 1}


def test_a_row_too_wide_for_a_table_is_refused_by_name():
    builder = ProgramBuilder()
    builder.require([(1, (builder.variable(k),)) for k in range(40)], 0, 3, "few")
    for ask in (necker.infer, lambda network: necker.sample(network, 1)):
        with pytest.raises(ValueError, match="constraint 'few', over 40"):
            ask(ProgramNetwork(builder.build()))


def test_dimods_models_keep_their_energies():
    dimod = pytest.importorskip("dimod")
    x, s, n = dimod.Binary("x"), dimod.Spin("s"), dimod.Integer("n")
    model = dimod.CQM()
    model.set_objective(x * s + n * n - 3 * n + 1)
    model.add_constraint(2 * n + x <= 7, label="room")
    model.add_constraint(x + s >= 1, weight=2, penalty="quadratic")
    model.add_discrete("abc")
    network = Network.from_dimod(model)
    assert network.domains["n"] == range(4)
    states = np.array(list(product(*network.domains.values())))
    judged = dimod.SampleSet.from_samples_cqm((states, network.names), model).record
    wanted = np.where(judged.is_feasible, judged.energy, np.inf)
    assert network.energy(states) == pytest.approx(wanted)
    bqm = dimod.BQM({"z": 1, "a": 2}, {("z", "a"): 3}, 4, "SPIN")
    assert Network.from_dimod(bqm).energy({"z": -1, "a": 1}) == 2
    assert Network.from_dimod(dimod.BQM({1: 5, 0: 7}, {}, 0, "BINARY")).energy([1, 0]) == 7
    assert Network.from_dimod(dimod.Integer(1, upper_bound=3) + dimod.Binary(0)).names == (0, 1)


def test_real_variables_go_if_fixed_or_slack_and_are_otherwise_named():
    dimod = pytest.importorskip("dimod")
    (x, y), n = dimod.Binaries("xy"), dimod.Integer("n")
    half, rest = dimod.Real("half", lower_bound=0.5, upper_bound=0.5), dimod.Real("rest")
    model = dimod.CQM()
    model.set_objective(x + 2 * half + 3 * rest)
    model.add_constraint(x + 2 * y + half + 2 * rest == 3)
    network = Network.from_dimod(model)
    assert network.names == ("x", "y")
    assert network.energy(all_states(2)).tolist() == [4.75, 4.25, 1.75, np.inf]
    model.add_constraint(x + rest <= 1)
    with pytest.raises(ValueError, match="'rest' is continuous"):
        Network.from_dimod(model)
    with pytest.raises(ValueError, match="integer 'n' has no upper bound"):
        Network.from_dimod(x + n)
    model = dimod.CQM()
    model.add_constraint(n + x <= -1)
    assert Network.from_dimod(model).energy({"n": 0, "x": 0}) == np.inf


def test_a_priced_slack_costs_only_what_its_row_needs():
    import dimod

    from necker.dimod import NeckerSampler

    x, y, overtime = dimod.Binary("x"), dimod.Binary("y"), dimod.Real("overtime")
    model = dimod.CQM()
    model.set_objective(2 * overtime - 5 * x - 4 * y)
    model.add_constraint(3 * x + 2 * y - overtime <= 3.5)
    rows = NeckerSampler().sample_cqm(model, num_reads=4, threads=1)
    found = [(row.sample["overtime"], row.energy) for row in rows.data()]
    assert found == [(1.5, -6), (0, -5), (0, -4), (0, 0)]
