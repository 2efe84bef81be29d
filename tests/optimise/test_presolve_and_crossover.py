"""Each kernel of the search against a plain twin."""

import numpy as np
import pytest
from annealing_models import every_state, flip_costs, plain_energies, random_spins, torus_links
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from necker import Network
from necker.engine.row_sums import row_sums
from necker.engine.words import pack
from necker.optimise.crossover.genetic_renormalisation import contract
from necker.optimise.crossover.partition_crossover import cross
from necker.optimise.descent import descend
from necker.optimise.exact.enumeration import lowest_states
from necker.optimise.presolve.components import part_of
from necker.optimise.presolve.reduction import as_spins, reduce
from necker.optimise.simulated_annealing.restarts import luby
from necker.optimise.simulated_annealing.schedule import Schedule
from necker.runtime.budget import Budget

small_networks = st.builds(
    random_spins,
    size=st.integers(1, 10),
    degree=st.integers(0, 7),
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["normal", "signs", "cauchy"]),
    fields=st.booleans(),
)
quick = settings(max_examples=150, deadline=None, derandomize=True)


def as_bits(spins):
    """The same energies over 0/1 units."""
    return Network(spins.weights, spins.biases)


def close(network):
    return {
        "abs": 1e-11
        * (1 + abs(network.offset) + abs(network.couplings).sum() + abs(network.linear).sum())
    }


@quick
@given(small_networks)
def test_bits_and_spins_have_the_same_energies(spins):
    bits, states = as_bits(spins), every_state(spins.size)
    assert as_spins(bits).energy(states) == pytest.approx(bits.energy(states), **close(spins))


@quick
@given(small_networks, st.booleans())
def test_enumeration_ranks_every_state(spins, binary):
    network = as_bits(spins) if binary else spins
    exact = np.sort(plain_energies(network, every_state(network.size)))
    found = plain_energies(network, lowest_states(network, 7))
    assert found == pytest.approx(exact[:7], **close(spins))


@pytest.mark.parametrize("size", [9, 10, 11, 15])
@pytest.mark.parametrize("binary", [False, True])
def test_enumeration_finds_the_best_state_table_by_table(size, binary):
    for seed in range(10):
        network = random_spins(size, 1 + seed, seed)
        network = as_bits(network) if binary else network
        lowest = plain_energies(network, every_state(size)).min()
        assert plain_energies(network, lowest_states(network, 1)) == pytest.approx([lowest])


@pytest.mark.parametrize("degree", [0, 3, 70, 900])
def test_row_sums(degree):
    network = random_spins(300, degree, 0, "cauchy")
    matrix = network.weights.toarray()
    plain = matrix.sum(1), abs(matrix).sum(1), (matrix**2).sum(1), abs(matrix).max(1)
    np.testing.assert_allclose(row_sums(network.graph, network.link_weights), plain, rtol=1e-9)


@quick
@given(small_networks, st.integers(0, 99))
def test_a_rough_descent_of_rows_ends_in_local_minima(network, seed):
    rows = np.random.default_rng(seed).random((3, network.size)) < 0.5
    descend(network, rows, rough=True)
    assert min(flip_costs(network, row).min() for row in rows) >= -close(network)["abs"]


@quick
@given(small_networks, st.integers(0, 99))
def test_a_part_has_the_energy_changes_of_the_whole(network, seed):
    rng = np.random.default_rng(seed)
    units = np.unique(rng.integers(0, network.size, 4))
    held, own = rng.random(network.size) < 0.5, every_state(len(units))
    whole = np.tile(held, (len(own), 1))
    whole[:, units] = own
    changes = np.diff(part_of(network, units, held).energy(own))
    assert changes == pytest.approx(np.diff(network.energy(whole)), **close(network))


@quick
@given(small_networks, st.booleans(), st.integers(0, 99))
def test_descent_ends_in_a_local_minimum_below_its_start(spins, binary, seed):
    network = as_bits(spins) if binary else spins
    bits = np.random.default_rng(seed).random(network.size) < 0.5
    before = plain_energies(network, bits)
    energy, costs = descend(network, bits)
    assert energy == pytest.approx(plain_energies(network, bits), **close(spins))
    assert costs == pytest.approx(flip_costs(network, bits), **close(spins))
    assert energy <= before + close(spins)["abs"] and costs.min() >= -close(spins)["abs"]


@quick
@given(small_networks)
def test_each_core_state_stands_for_the_best_whole_state_that_has_it(network):
    reduction, states = reduce(network, Budget()), every_state(network.size)
    energies, projected = plain_energies(network, states), reduction.project(states)
    for core in every_state(reduction.core.size):
        best = energies[(projected == core).all(axis=1)].min()
        assert plain_energies(reduction.core, core) == pytest.approx(best, **close(network))
        assert plain_energies(network, reduction.restore(core)) == pytest.approx(
            best, **close(network)
        )


def test_a_tree_reduces_to_nothing_and_a_torus_not_at_all():
    rng = np.random.default_rng(0)
    parents = (rng.random(4999) * np.arange(1, 5000)).astype(int)
    tree = sparse.coo_array((rng.normal(size=4999), (parents, np.arange(1, 5000))), (5000, 5000))
    assert reduce(Network.from_ising(rng.normal(size=5000), tree), Budget()).core.size == 0
    torus = sparse.coo_array((np.ones(128), torus_links(8)))
    assert reduce(Network.from_ising(None, torus), Budget()).core.size == 64


def plain_cross(network, best, other):
    differs = best ^ other
    first, second = network.graph.owners(), network.graph.neighbours
    same = differs[first] == differs[second]
    ties = sparse.coo_array((np.ones(same.sum()), (first[same], second[same])), (len(best),) * 2)
    count, regions = connected_components(ties)
    share, best = differs.mean(), best.copy()
    for region in (regions == k for k in range(count)):
        everything = share < 0.2 if not differs[region][0] else share > 0.8
        if not everything and plain_energies(network, best ^ region) <= plain_energies(
            network, best
        ):
            best ^= region
    return best


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_crossing_flips_the_regions_that_gain(share, seed):
    network, rng = random_spins(60, 3, seed), np.random.default_rng(seed)
    best = rng.random(60) < 0.5
    others = best ^ (rng.random((3, 60)) < share)
    expected, before = best, network.energy(best)
    for lane in (2, 0):
        expected = plain_cross(network, expected, others[lane])
    cross(network, best, pack(others), np.array([2, 0]))
    assert (best == expected).all() and network.energy(best) < before


@quick
@given(small_networks, st.integers(0, 99))
def test_contraction_keeps_energies_and_holds_every_parent(network, seed):
    base, *others = np.random.default_rng(seed).random((4, network.size)) < 0.7
    merged = contract(network, base, pack(np.array(others)), np.array([0, 2]))
    states = every_state(merged.network.size)
    wholes = np.array([merged.expand(state) for state in states])
    expected = plain_energies(network, wholes)
    assert plain_energies(merged.network, states) == pytest.approx(expected, **close(network))
    for parent in (base, others[0], others[2]):
        assert (wholes == parent).all(axis=1).any()


def test_contraction_merges_what_moves_together_but_not_across_weak_links():
    chain = Network.from_ising({}, {(0, 1): 5, (1, 2): 0.01, (2, 3): 5, (3, 4): 5, (4, 5): 5})
    other = np.array([[0, 0, 0, 0, 1, 1]], bool)
    merged = contract(chain, np.zeros(6, bool), pack(other), np.array([0]))
    assert merged.blocks.tolist() == [0, 0, 1, 1, 2, 2]


def test_restarts_follow_lubys_sequence():
    assert [luby(k) for k in range(1, 16)] == [1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8]


def temperatures(network):
    return Schedule.of(as_spins(network), np.random.default_rng(0)).at(np.linspace(0, 1, 20))


@pytest.mark.parametrize("kind", ["normal", "signs", "cauchy"])
def test_the_schedule_follows_the_scale_and_ignores_the_convention(kind):
    network = random_spins(300, 8, 1, kind)
    usual = temperatures(network)
    assert (np.diff(usual) <= 0).all() and usual[-1] > 0
    assert temperatures(as_bits(network)) == pytest.approx(usual, rel=1e-5)
    for scale in (2.0**-300, 2.0**300):
        scaled = random_spins(300, 8, 1, kind, scale=scale)
        assert temperatures(scaled) / scale == pytest.approx(usual)


def test_stray_tiny_terms_leave_most_of_the_schedule_alone():
    network = random_spins(300, 8, 1, "signs", fields=False)
    strays = sparse.random_array((300, 300), density=0.01, rng=0) * 1e-12
    littered = Network.from_ising(None, strays - sparse.triu(network.weights) / 4)
    assert temperatures(littered)[:12] == pytest.approx(temperatures(network)[:12], rel=0.25)
