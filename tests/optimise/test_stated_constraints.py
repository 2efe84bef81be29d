"""Every way to state a constraint, judged by listing the states of small random models."""

import operator
from itertools import product

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_matrix

from necker import ImpossibleError, Network, anneal
from necker.model.states import all_states

SENSES = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}
TRIO = Network.from_qubo({("a", "a"): -1, ("b", "b"): -2, ("c", "c"): -4})


def random_network(rng, size):
    matrix = rng.integers(-9, 10, (size, size)) * (rng.random((size, size)) < 0.5)
    maximize, kind = bool(rng.integers(2)), rng.integers(5)
    if kind == 0:
        return Network.from_qubo(matrix, maximize=maximize)
    if kind == 1:
        return Network.from_ising(rng.normal(size=size), matrix, maximize=maximize)
    if kind == 2:
        return Network.from_ising(None, matrix, groups={"g": [0, 2, 3]})
    if kind == 3:
        tables = {("t", 0, 1): rng.integers(0, 9, (3, 2, 2)), (1, 2): rng.random((2, 2))}
        return Network.from_factors(tables | {(k,): rng.random(2) for k in range(3, size - 3)})
    terms = {tuple(rng.choice(size, 3).tolist()): rng.normal() for _ in range(2 * size)}
    terms |= {(k,): 1 for k in range(size)}
    return Network.from_polynomial(terms, rng.choice(["binary", "spin"]), maximize=maximize)


def random_row(rng, network, states):
    """A constraint that some state meets, and whether each of `states` does."""
    units, sense = rng.choice(network.size, 4, replace=False), str(rng.choice(list(SENSES)))
    names, weights = [network.names[unit] for unit in units], rng.integers(-3, 6, 4)
    kind, some = rng.integers(4), rng.integers(len(states))
    sums = states[:, units] @ weights
    if kind == 0:
        matrix = np.zeros((2, network.size))
        matrix[0, units], matrix[1, units[0]] = weights, 1
        matrix = csr_matrix(matrix) if rng.integers(2) else matrix
        row = LinearConstraint(matrix, [sums[some] - 1, -np.inf], [sums[some] + 2, 1])
        return row, (sums[some] - 1 <= sums) & (sums <= sums[some] + 2)
    terms = dict(zip(names, weights.tolist(), strict=True))
    if kind == 1:
        terms, sums = names, (states[:, units] > 0).sum(axis=1)
    if kind == 2:
        terms |= {(names[0], names[1]): 2, (names[2], names[2]): -1}
        sums = sums + 2 * states[:, units[:2]].prod(axis=1) - states[:, units[2]] ** 2
    row = (terms, sums[some]) if sense == "==" else (terms, sense, sums[some])
    return row, SENSES[sense](sums, sums[some])


def check_against_listing(seed, size=8, **limits):
    rng = np.random.default_rng(seed)
    network = random_network(rng, size)
    states = network.from_bits(all_states(network.size))
    rows, held = zip(*(random_row(rng, network, states) for _ in range(3)), strict=True)
    allowed, given = np.all(held, axis=0), None
    if seed % 3 == 0:
        given, allowed = {network.names[-1]: 1}, allowed & (states[:, -1] == 1)
    energies = np.sort(network.energy(states)[allowed])
    energies, keep = energies[np.isfinite(energies)], 1 + 2 * (seed % 2)
    options = {"constraints": iter(rows), "given": given, "start": states[seed % 7], "keep": keep}
    if not len(energies):
        with pytest.raises(ImpossibleError):
            anneal(network, **options, **limits)
        return
    best = anneal(network, rng=seed, **options, **limits)
    assert best.energies == pytest.approx(energies[:keep])
    assert best.energies == pytest.approx(network.energy(best.states))
    assert allowed[(best.states > 0) @ 2 ** np.arange(network.size)].all()
    assert best.value == pytest.approx(network.value(best.state))
    assert best.as_dict() == network.named(best.state)
    assert best.feasible is True


@pytest.mark.parametrize("seed", range(40))
def test_rows_of_every_form_on_networks_of_every_kind(seed):
    check_against_listing(seed)


def test_rows_add_to_those_that_a_network_has():
    first = anneal(TRIO, constraints=({"a": 1, "b": 1, "c": 2}, "<=", 2))
    assert first.as_dict() == {"a": 0, "b": 0, "c": 1}
    assert anneal(first.network, constraints=[]).energy == -4
    assert anneal(first.network, constraints=[(["c"], 0)]).energy == -3
    assert anneal(TRIO, constraints=LinearConstraint([1, 1, 0], ub=1)).energy == -6


def test_a_count_is_of_spins_that_are_up_and_a_sum_is_of_their_values():
    spins = Network.from_ising([1, 2, 3], {})
    assert anneal(spins, constraints=[([0, 1, 2], 1)]).state.tolist() == [1, -1, -1]
    assert anneal(spins, constraints=[({0: 1, 1: 1, 2: 1}, 1)]).state.tolist() == [1, 1, -1]


def test_a_tuple_is_a_product_only_where_no_name_looks_like_one():
    network = Network.from_polynomial({(0,): -1, (1,): -2, ((0, 1),): -4})
    assert anneal(network, constraints=[({(0, 1): 2}, 0)]).energy == -3
    assert anneal(network, constraints=[({frozenset({0, 1}): 2}, 0)]).energy == -6
    with pytest.raises(ValueError, match=r"\(1, 0\), which is no unit"):
        anneal(network, constraints=[({(1, 0): 2}, 0)])


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([({"a": 1, "bb": 2}, 1)], "constraint 0: there is no unit 'bb'; the nearest are 'b'"),
        ([({("a", "x"): 1}, 1)], r"no unit \('a', 'x'\)"),
        ([({"a": np.nan}, "<=", 1)], r"'a' in constraint 'constraints\[0\]' is nan"),
        ([({("a", "b"): np.inf}, "<=", 1)], r"'a' \* 'b' in constraint"),
        ([({"a": "3"}, "<=", 1)], "real numbers"),
        ([({"a": 1}, "<=", np.nan)], "limit of constraint 0"),
        ([({"a": 1}, "<", 1)], "sense of constraint 0"),
        ([({"a": 1}, "<=")], "limit of constraint 0"),
        (LinearConstraint([[1, 1]], 0, 1), "each of the 3 units"),
        (LinearConstraint([[1, 1, 1], [1, np.nan, 1]], 0, 1), r"'b' in .*, row 1' is nan"),
        (LinearConstraint([1, 1, 1], np.nan, 1), "limit of .* is nan"),
        ([NonlinearConstraint(sum, 0, 1)], "entry 0"),
    ],
)
def test_bad_rows_are_named(constraints, message):
    with pytest.raises(ValueError, match=message):
        anneal(TRIO, constraints=constraints)


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([1, 1, 1], 2, 1),
        [({"a": 2, "b": 2}, 3)],
        [({"a": 1}, np.inf)],
        [({}, ">=", 1)],
        [(["a", "b"], 1), (["b", "c"], 1), (["a", "c"], 1)],
    ],
)
def test_contradictions_are_impossible(constraints):
    with pytest.raises(ImpossibleError):
        anneal(TRIO, constraints=constraints)


def test_the_gpu_is_refused():
    with pytest.raises(ValueError, match="'cuda' takes no declared constraints"):
        anneal(TRIO, constraints=[({"a": 2}, "<=", 1)], device="cuda")


@pytest.fixture
def dimod():
    return pytest.importorskip("dimod")


@pytest.fixture
def sampler(dimod):
    from necker.dimod import NeckerSampler

    return NeckerSampler()


def random_cqm(dimod, rng):
    """The model, and every state of it."""
    integers = [dimod.Integer(name, lower_bound=-1, upper_bound=2) for name in "nm"]
    variables = [*dimod.Binaries("abc"), dimod.Spin("s"), *integers]

    def expression(products):
        pairs = rng.integers(0, 6, (products, 2))
        linear = sum(int(rng.integers(-4, 5)) * variable for variable in variables)
        return sum((rng.integers(-4, 5) * variables[i] * variables[j] for i, j in pairs), linear)

    model = dimod.CQM()
    model.set_objective(expression(4))
    for _ in range(3):
        weight, sense = rng.choice([None, None, 1.5]), str(rng.choice(list(SENSES)))
        model.add_constraint(expression(rng.integers(2)), sense, rng.integers(4), weight=weight)
    if rng.integers(2):
        model.add_discrete("abc")
    domains = [(0, 1)] * 3 + [(-1, 1)] + [range(-1, 3)] * 2
    return model, (np.array(list(product(*domains))), "abcsnm")


@pytest.mark.parametrize("seed", range(20))
def test_sample_cqm_finds_the_best_or_marks_what_is_broken(dimod, sampler, seed):
    model, (states, names) = random_cqm(dimod, np.random.default_rng(seed))
    listed = dimod.SampleSet.from_samples_cqm((states, list(names)), model).record
    found = sampler.sample_cqm(model, time_limit=5, seed=seed)
    assert found.info["constraint_labels"] == list(model.constraints)
    assert found.first.is_feasible == listed.is_feasible.any()
    if found.first.is_feasible:
        assert found.first.energy == pytest.approx(listed.energy[listed.is_feasible].min())
    else:
        assert not found.first.is_satisfied.all()


def test_sample_cqm_restores_slack_and_takes_anneals_keywords(dimod, sampler):
    x, y = dimod.Binaries("xy")
    model = dimod.CQM()
    model.set_objective(-3 * x - 2 * y)
    model.add_constraint(2 * x + 2 * y + dimod.Real("spare") == 2.5)
    assert sampler.sample_cqm(model).first.sample == {"x": 1, "y": 0, "spare": 0.5}
    found = sampler.sample_cqm(model, num_reads=5, given={"x": 0}, initial_states={"x": 0, "y": 0})
    assert found.record.energy.tolist() == [-2, 0]
    with pytest.raises(ValueError, match="same thing"):
        sampler.sample_cqm(model, 1, seconds=1)
    with pytest.raises(ValueError, match="'beta_range' goes with sample"):
        sampler.sample_cqm(model, beta_range=(1, 2))
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        sampler.sample_cqm(model, colour="red")


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
@pytest.mark.parametrize("order", [2, 4])
def test_sample_poly_matches_dimods_listing(dimod, sampler, vartype, order):
    rng = np.random.default_rng(order)
    terms = {tuple(rng.choice(list("abcdefg"), order).tolist()): rng.normal() for _ in range(12)}
    polynomial = dimod.BinaryPolynomial(terms, vartype)
    found = sampler.sample_poly(polynomial, num_reads=3, seed=0)
    assert (len(found), found.vartype) == (3, polynomial.vartype)
    assert found.record.energy == pytest.approx(polynomial.energies(found))
    lowest = dimod.ExactPolySolver().sample_poly(polynomial).first.energy
    assert found.first.energy == pytest.approx(lowest)
    again = dimod.PolyScaleComposite(sampler).sample_poly(polynomial, initial_states=found)
    assert again.first.energy == pytest.approx(lowest)


def test_higher_orders_have_dimods_other_names_and_no_schedule(sampler):
    assert sampler.sample_hubo({(0, 1, 2): -2, (0,): 1}).first.energy == -1
    assert sampler.sample_hising({0: 1}, {(0, 1, 2): 2}).first.energy == -3
    with pytest.raises(ValueError, match="needs a quadratic model"):
        sampler.sample_hubo({(0, 1, 2): -2}, beta_range=(1, 2))


def test_every_read_meets_weighted_rows(sampler):
    rows = [({"a": 1, "b": 1, "c": 2}, "<=", 2)]
    costs = {("a", "a"): -1, ("b", "b"): -2, ("c", "c"): -4}
    found = sampler.sample_qubo(costs, constraints=rows, num_reads=7, seed=0)
    assert found.record.energy.tolist() == [-4, -3, -2, -1, 0, -4, -3]
