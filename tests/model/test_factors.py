import numpy as np
import pytest
from factor_models import all_states, joint_weights, random_factors

from necker import Network
from necker.model.conditioning import condition
from necker.model.errors import ImpossibleError


@pytest.mark.parametrize("seed", range(30))
def test_energy_is_minus_the_log_of_the_product_of_tables(seed):
    sizes, factors = random_factors(np.random.default_rng(seed), count=4)
    net, joint = Network.from_factors(factors, sizes), joint_weights(sizes, factors)
    states = [dict(enumerate(values)) for values in np.ndindex(joint.shape)]
    np.testing.assert_allclose(np.exp(-net.energy(states)), joint.ravel())
    assert np.exp(-net.energy(all_states(net.size))).sum() == pytest.approx(joint.sum())


@pytest.mark.parametrize("seed", range(60))
def test_a_conditioned_network_is_the_slice_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    sizes, factors = random_factors(rng, count=4, zeros=0.3)
    net = Network.from_factors(factors, sizes)
    units, values = rng.permutation(net.size)[:2], rng.integers(2, size=2)
    given = {net.names[unit]: value for unit, value in zip(units, values, strict=True)}
    states = all_states(net.size)
    total = np.exp(-net.energy(states[(states[:, units] == values).all(axis=1)])).sum()
    try:
        rest = condition(net, given)
    except ImpossibleError:
        assert total == 0
        return
    small = all_states(rest.network.size)
    energies = rest.network.energy(small)
    np.testing.assert_allclose(energies, net.energy(rest.expand(small > 0)), atol=1e-12)
    assert np.exp(-energies).sum() == pytest.approx(total)


@pytest.mark.parametrize("off", [0, -1])
def test_groups_keep_the_energies_of_allowed_states(off):
    rng = np.random.default_rng(0)
    h, J = rng.normal(size=6), rng.normal(size=(6, 6))

    def build(**groups):
        return Network.from_ising(h, J, **groups) if off else Network.from_qubo(J, **groups)

    net, states = build(groups={"g": {"a": 4, "b": 1, "c": 2}}), all_states(6, off)
    allowed = (states[:, [1, 2, 4]] == 1).sum(axis=1) == 1
    expected = np.where(allowed, build().energy(states), np.inf)
    np.testing.assert_allclose(net.energy(states), expected)
    assert net.weights[1, 2] == 0
    assert list(net.domains) == [0, "g", 3, 5]
    rest = condition(net, {1: off, 0: 1})
    small = all_states(rest.network.size, off)
    np.testing.assert_allclose(rest.network.energy(small), net.energy(rest.expand(small > 0)))


def test_binary_pairwise_tables_become_a_plain_network():
    net = Network.from_factors({("a", "b"): [[1, 5], [4, 4]], "a": [1, 2]}, {"b": ["no", "yes"]})
    assert not net.groups
    assert not net.factors
    assert net.energy({"a": 1, "b": "yes"}) == pytest.approx(-np.log(8))
    assert net.named([1, 0]) == {"b": "yes", "a": 0}


def test_hard_constraints_propagate_along_a_chain():
    net = Network.from_factors({(i, i + 1): np.eye(3) for i in range(200)})
    rest = condition(net, {200: 2})
    assert rest.network.size == 0
    assert set(net.named(rest.bits).values()) == {2}
    with pytest.raises(ImpossibleError, match="evidence is impossible"):
        condition(net, {0: 1, 200: 2})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"skye": "blue"}, "no unit 'skye'; the nearest are 'sky'"),
        ({"sky": "bleu"}, "sets 'sky' to 'bleu'; its values are 'blue', 'grey', 'black'"),
        ({"wet": 2}, "its values are 0 and 1"),
        ({"sky": "blue", ("sky", "grey"): 1}, "both on and off"),
        ({("sky", "blue"): 1, ("sky", "grey"): 1}, "impossible.*no value of 'sky'"),
        ({"sky": "black", "wet": False}, "impossible.*table over"),
    ],
)
def test_bad_evidence_is_explained(given, message):
    values = {"sky": ["blue", "grey", "black"]}
    net = Network.from_factors({("sky", "wet"): [[8, 2], [5, 5], [0, 10]]}, values)
    with pytest.raises(ValueError, match=message):
        condition(net, given)


@pytest.mark.parametrize(
    ("factors", "values", "message"),
    [
        ({("a", "b"): [1, 2, 3, 4]}, None, "one axis for each variable"),
        ({("a", "a"): np.ones((2, 2))}, None, "twice"),
        ({("a", "b"): [[1, 2], [-3, 4]]}, None, r"has -3.0 at \[1, 0\]"),
        ({"a": [1, np.nan]}, None, r"has nan at \[1\]"),
        ({"a": [1, 2]}, {"a": 3}, "gives 'a' 2 values, but it has 3"),
        ({"a": [1, 2]}, {"a": ["x", "x"]}, "distinct"),
        ([[1, 2, 3]], None, "must be a pair"),
    ],
)
def test_bad_tables_are_refused(factors, values, message):
    with pytest.raises(ValueError, match=message):
        Network.from_factors(factors, values)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([["a", "b"], ["b", "c"]], "again"),
        ({"g": ["a", "bb"]}, "the nearest are 'b'"),
        ({"a": ["b", "c"]}, "name of a unit"),
        ({"g": []}, "no units"),
        ({"g": "ab"}, "list of units"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        Network({}, dict.fromkeys("abc", 0), groups=groups)
