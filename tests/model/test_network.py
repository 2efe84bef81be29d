import pickle
from itertools import product

import numpy as np
import pytest
from factor_models import all_states
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from necker import Network, infer
from necker.model.conditioning import condition
from necker.model.graph import link_up


def random_form(size, seed):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.7), 1)
    return upper + upper.T, rng.normal(size=size)


def as_dict(matrix):
    return {(i, j): value for (i, j), value in np.ndenumerate(matrix)}


FORMS = [np.array, np.ndarray.tolist, as_dict, sparse.csr_array, sparse.coo_matrix]
FORMS += [sparse.dok_array, sparse.lil_array, np.asfortranarray]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_matrix_gives_the_stated_energy(form):
    W, b = random_form(5, 0)
    M = np.random.default_rng(1).normal(size=(5, 5))
    x, s = all_states(5), all_states(5, -1)
    paper = -((x @ W) * x).sum(axis=1) / 2 - x @ b
    np.testing.assert_allclose(Network(form(W), b).energy(x), paper, atol=1e-12)
    qubo = ((x @ M) * x).sum(axis=1) + 2
    np.testing.assert_allclose(Network.from_qubo(form(M), 2).energy(x), qubo)
    ising = ((s @ M) * s).sum(axis=1) + s @ b - 1
    np.testing.assert_allclose(Network.from_ising(b, form(M), -1).energy(s), ising)


@pytest.mark.parametrize("spin", [False, True])
def test_gaps_weights_and_biases_agree_with_the_energy(spin):
    W, b = random_form(5, 2)
    net = Network.from_ising(b, W, 3) if spin else Network(W, b)
    for net in (net, net.with_input(b[::-1])):  # noqa: B020
        bits = all_states(5) > 0
        paper = -((bits @ net.weights.toarray()) * bits).sum(axis=1) / 2 - bits @ net.biases
        np.testing.assert_allclose(net.energy(bits), net.base_energy + paper, atol=1e-12)
        for k in range(5):
            unit = np.arange(5) == k
            gaps = net.energy(bits & ~unit) - net.energy(bits | unit)
            np.testing.assert_allclose(net.gaps(bits)[:, k], gaps, atol=1e-12)


@pytest.mark.parametrize("spin", [False, True])
def test_input_lowers_the_energy_of_on_and_leaves_the_original(spin):
    W, b = random_form(4, 3)
    net, bits = Network.from_ising(b, W) if spin else Network(W, b), all_states(4) > 0
    before, biases = net.energy(bits), net.biases
    driven = net.with_input({2: 1.5})
    np.testing.assert_allclose(driven.energy(bits), before - 1.5 * bits[:, 2], atol=1e-12)
    np.testing.assert_allclose(driven.biases - biases, [0, 0, 1.5, 0], atol=1e-12)
    np.testing.assert_array_equal(net.energy(bits), before)


def test_biases_are_links_from_a_unit_that_is_always_on():
    W, b = random_form(5, 4)
    enlarged = Network(np.block([[W, b[:, None]], [b, 0]]))
    rest, states = condition(enlarged, {5: 1}), all_states(5)
    np.testing.assert_allclose(rest.network.energy(states), Network(W, b).energy(states))


def test_clamping_is_conditioning():
    net, states = Network(*random_form(6, 5)), all_states(6)
    kept = states[(states[:, 1] == 1) & (states[:, 4] == 0)]
    found = infer(net, given={1: 1, 4: 0}).marginals
    np.testing.assert_allclose(found, softmax(-net.energy(kept)) @ kept)


def test_the_postulates():
    (W, b), (V, c) = random_form(3, 6), random_form(2, 7)
    one, other, both = Network(W, b), Network(V, c), Network(sparse.block_diag([W, V]), [*b, *c])
    # Energy is a multiple of log probability, and adds over independent systems.
    energies = both.energy(all_states(5))
    assert np.exp(-energies / 2 - infer(both, 2).log_z).sum() == pytest.approx(1)
    added = np.add.outer(one.energy(all_states(3)), other.energy(all_states(2)))
    np.testing.assert_allclose(energies, added.ravel(), atol=1e-12)
    # Round a loop of states, the local gaps cancel because the weights are symmetric.
    gaps = other.gaps([[0, 0], [1, 0], [1, 1], [0, 1]])
    assert gaps[0, 0] + gaps[1, 1] - gaps[2, 0] - gaps[3, 1] == pytest.approx(0)


def test_names_keep_the_order_of_first_mention():
    net = Network.from_ising({"z": 1, "a": -1}, {("m", "a"): 2, ((0, 1), "z"): 1})
    assert net.names == ("z", "a", "m", (0, 1))
    assert net.energy({"a": 1, "z": -1, (0, 1): 1, "m": -1}) == net.energy([-1, 1, -1, 1]) == -5
    assert Network.from_qubo({(2, 1): 1, (0, 0): 1}).names == range(3)
    assert pickle.loads(pickle.dumps(net)).energy([-1, 1, -1, 1]) == -5


def test_a_dict_of_weights_may_list_a_link_once_or_both_ways():
    for weights in ({("a", "b"): 4}, {("a", "b"): 4, ("b", "a"): 4}):
        assert Network(weights, {"a": -2, "b": -2}).energy(all_states(2)).tolist() == [0, 2, 2, 0]


def test_labelled_tables_are_aligned_by_label():
    pandas = pytest.importorskip("pandas")
    Q = pandas.DataFrame([[3, 1], [2, 0]], index=["a", "b"], columns=["b", "a"])
    assert Network.from_qubo(Q).energy([[1, 0], [0, 1], [1, 1]]).tolist() == [1, 2, 6]


def test_a_network_copies_its_input_and_cannot_be_changed():
    W, b = random_form(3, 8)
    net = Network(W, b)
    energy = net.energy([1, 1, 1])
    W[:], b[:] = 0, 0
    assert net.energy([1, 1, 1]) == energy
    with pytest.raises(ValueError, match="read-only"):
        net.biases[0] = 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(-2, 2))))
def test_links_add_up_in_sorted_lists_and_colours_differ(triples):
    dense = np.zeros((6, 6))
    for i, j, weight in triples:
        dense[i, j] += weight * (i != j)
    dense += dense.T
    graph, weights = link_up(6, *np.array(triples, int).reshape(-1, 3).T)
    expected = [(i, j, dense[i, j]) for i, j in product(range(6), repeat=2) if dense[i, j]]
    assert list(zip(graph.owners(), graph.neighbours, weights, strict=True)) == expected
    assert (graph.colours[graph.owners()] != graph.colours[graph.neighbours]).all()


PAIR = Network({("left", "right"): 4})


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Network([[0, 1], [2, 0]]), r"symmetric, but \[0, 1\] is 1.0"),
        (lambda: Network({(0, 1): 1, (1, 0): 2}), "symmetric"),
        (lambda: Network([[1, 0], [0, 0]]), "diagonal must be zero"),
        (lambda: Network([[0, np.nan], [np.nan, 0]]), r"weight at \(0, 1\) is nan"),
        (lambda: Network(np.zeros((2, 2)), [0, np.inf]), "bias of unit 1"),
        (lambda: Network(np.zeros((2, 2)), [0, 0, 0]), "3 entries"),
        (lambda: Network.from_qubo([[1, 2, 3]]), "square"),
        (lambda: Network.from_qubo([[1, 2], [3]]), "real numbers"),
        (lambda: Network.from_qubo([[1j]]), "real numbers"),
        (lambda: Network.from_qubo({(0, 1): "3"}), "real numbers"),
        (lambda: Network.from_qubo({0: 1}), "pair of names"),
        (lambda: Network.from_qubo([[1]], offset=np.nan), "offset"),
        (lambda: Network.from_qubo(sparse.coo_array((10**9, 10**9))), "limit"),
        (lambda: Network.from_ising({"a": 1}, np.zeros((1, 1))), "no row of J"),
        (lambda: PAIR.energy([0, 1, 1]), "2 values"),
        (lambda: PAIR.energy([0, 10]), "sets unit 'right' to 10"),
        (lambda: PAIR.energy({"left": 1}), "no value for unit 'right'"),
        (lambda: PAIR.clamps({"rihgt": 1}), "nearest are 'right'"),
        (lambda: PAIR.clamps({"left": -1}), "values are 0 and 1"),
        (lambda: PAIR.clamps({"left": [0, 1]}), "one value"),
        (lambda: PAIR.clamps([1, 0]), "must be a dict"),
        (lambda: PAIR.with_input([1]), "2 values"),
        (lambda: PAIR.with_input({"left": np.inf}), "belongs in given"),
    ],
)
def test_bad_input_is_refused(use, message):
    with pytest.raises(ValueError, match=message):
        use()


@pytest.mark.parametrize("off", [0, -1])
def test_many_states_side_by_side_have_the_energies_of_each_alone(off):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 200))
    net = Network.from_ising(matrix[0], matrix) if off else Network.from_qubo(matrix)
    states = rng.choice([off, 1], (64 * 3 + 1, 200))
    assert net.energy(states).tolist() == [net.energy(state) for state in states]


def test_one_huge_weight_does_not_hide_asymmetry_in_the_others():
    weights = np.ones((4, 4)) - np.eye(4)
    weights[0, 1] = weights[1, 0] = 1e15
    weights[2, 3] = 2
    with pytest.raises(ValueError, match="symmetric"):
        Network(weights)


@pytest.mark.parametrize("size", [1, 7, 150])
@pytest.mark.parametrize("share", [0.1, 1])
def test_a_full_matrix_gives_the_network_of_its_entries(size, share):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-2, 3, (size, size)) * (rng.random((size, size)) < share) / 3
    weights = np.triu(matrix, 1) + np.triu(matrix, 1).T
    builders = Network.from_qubo, lambda J: Network.from_ising(np.ones(size), J), Network
    for build, table in zip(builders, (matrix, matrix.T, weights), strict=True):
        full, listed = build(table), build(sparse.coo_array(table))
        assert (full.weights != listed.weights).nnz == 0 and full.graph.links == listed.graph.links
        assert full.linear.tolist() == listed.linear.tolist()
        assert full.offset == pytest.approx(listed.offset)


@pytest.mark.parametrize(
    ("pair", "names"),
    [
        ((1, 0), (0, 1)),
        ((1.0, 0.0), (0, 1)),
        ((2, 0), (2, 0)),
        ((-1, 0), (-1, 0)),
        ((0, "1"), (0, "1")),
    ],
)
def test_only_the_integers_from_zero_on_are_positions(pair, names):
    net = Network.from_qubo({pair: 1, (pair[0], pair[0]): 5})
    assert tuple(net.names) == names and net.linear[names.index(pair[0])] == 5


@pytest.mark.parametrize("count", [1, 1000])
def test_a_wrong_value_among_bytes_is_named(count):
    states = np.ones((count, 100), np.int8)
    states[-1, 42] = -1
    with pytest.raises(ValueError, match="sets unit 42 to -1"):
        Network.from_qubo(np.ones((100, 100))).energy(states)
