"""The label grid, judged by its Network and by sweeps written straight from the energy."""

import itertools

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, maximum_flow

import necker
from necker.runtime.budget import Budget
from necker.vision import LabelGrid
from necker.vision.mrf.checkerboard import Checkerboard
from necker.vision.mrf.coarsening import EdgeList, RegionGraph, pool
from necker.vision.mrf.prior import ENDS, PairPrices

SQUARED = np.minimum(np.subtract.outer(range(3), range(3)) ** 2, 3) * 0.4
RULES = {
    "potts": {"smoothness": 0.8},
    "linear": {"smoothness": 0.5, "truncate": 2},
    "matrix": {"smoothness": SQUARED},
}
every_rule = pytest.mark.parametrize("rule", RULES)


def random_grid(rule, seed, height=3, width=4, eight=False):
    rng = np.random.default_rng(seed)
    weights = {
        "across": 2 * rng.random((height, width - 1)),
        "down": 2 * rng.random((height - 1, width)),
        "diagonals": tuple(rng.random((2, height - 1, width - 1))) if eight else None,
    }
    return LabelGrid(rng.normal(size=(height, width, 3)), **RULES[rule], **weights)


def one_hot(labels, count):
    return np.eye(count, dtype=int)[labels].reshape(*labels.shape[:-2], -1)


def test_each_weight_joins_the_pixels_that_the_docstring_names():
    grid = LabelGrid(
        np.zeros((2, 2, 2)), across=[[1], [2]], down=[[4, 8]], diagonals=([[16]], [[32]])
    )
    assert grid.energy([[1, 0], [0, 0]]) == 1 + 4 + 16
    assert grid.energy([[0, 1], [0, 0]]) == 1 + 8 + 32
    assert LabelGrid(np.zeros((1, 2, 9)), 2, truncate=2.5).energy([[0, 7]]) == 5


@every_rule
def test_the_network_has_the_same_energy(rule):
    grid = random_grid(rule, 0, eight=True)
    labels = np.random.default_rng(1).integers(3, size=(20, 3, 4))
    expected = [grid.energy(one) for one in labels]
    assert grid.to_network().energy(one_hot(labels, 3)) == pytest.approx(expected)


@every_rule
@pytest.mark.parametrize("eight", [False, True])
def test_annealing_finds_the_least_energy_of_the_network(rule, eight):
    states = one_hot(np.array(list(itertools.product(range(3), repeat=9))).reshape(-1, 3, 3), 3)
    for seed in range(5):
        grid = random_grid(rule, seed, 3, 3, eight)
        assert grid.anneal(rng=seed).energy == pytest.approx(grid.to_network().energy(states).min())


@pytest.mark.parametrize("rule, eight", [("potts", True), ("linear", False), ("matrix", False)])
def test_marginals_are_those_of_the_network(rule, eight):
    grid = random_grid(rule, 2, eight=eight)
    beliefs = grid.infer(1.5, tolerance=0.004, rng=0)

    def gap(temperature):
        exact = necker.infer(grid.to_network(), temperature, method="exact").marginals
        return abs(beliefs.marginals.ravel() - exact).max()

    assert gap(1.5) < 5 * 0.004
    assert gap(1.2) > 5 * 0.004  # control
    assert (beliefs.confidence == beliefs.marginals.max(2)).all()


def test_chains_stuck_in_two_wells_are_not_passed_off():
    with pytest.raises(necker.NotMixedError, match="did not settle"):
        LabelGrid(np.zeros((24, 24, 2)), 5).infer(seconds=0.2, rng=0)


@pytest.mark.parametrize("even", [True, False])
def test_a_large_grid_comes_close_to_the_exact_cut(even):
    rng, side = np.random.default_rng(0), 61
    shape = np.hypot(*np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]) < 0.7
    lean = np.rint(30 * rng.normal(0.5 - shape)).astype(int)
    costs = np.stack([(-lean).clip(min=0), lean.clip(min=0)], 2)
    links = [
        rng.integers(20 if even else 5, 21 if even else 40, shape[first].shape)
        for first, _ in ENDS[:2]
    ]
    first, second, weights = EdgeList.of_grid(shape.shape, links)
    pixels, source = np.arange(side**2), np.full(side**2, side**2)
    tails, heads = np.r_[first, second, source, pixels], np.r_[second, first, pixels, source + 1]
    room = np.r_[weights, weights, costs[..., 1].ravel(), costs[..., 0].ravel()].astype(np.int32)
    graph = coo_array((room, (tails.astype(np.int32), heads.astype(np.int32))), (side**2 + 2,) * 2)
    least = maximum_flow(graph.tocsr(), side**2, side**2 + 1).flow_value
    grid = LabelGrid(costs, across=links[0], down=links[1])
    assert least <= grid.anneal(rng=0).energy < 1.01 * least
    assert grid.energy(costs.argmin(2)) > 1.5 * least  # control


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_scale_and_offset_do_not_matter(scale):
    costs = np.random.default_rng(0).random((3, 3, 3))
    plain = LabelGrid(costs, 0.3).anneal(rng=0).labels
    assert (LabelGrid((costs + 1e6) * scale, 0.3 * scale).anneal(rng=0).labels == plain).all()


def test_one_huge_link_does_not_drown_the_rest():
    costs = np.zeros((1, 8, 2))
    costs[0, 0, 1] = costs[0, 7, 0] = 9
    best = LabelGrid(costs, across=[[5, 1e6, 5, 5, 1, 5, 5]]).anneal(rng=0)
    assert best.energy == 1


def test_forbidden_labels_are_never_taken_even_with_no_time():
    costs = np.random.default_rng(0).random((40, 50, 3))
    costs[::3, ::3, :2] = np.inf
    costs[..., 2] += 5
    grid = LabelGrid(costs, 4)
    for seconds in (None, 1e-9):
        assert (grid.anneal(seconds=seconds, rng=0).labels[::3, ::3] == 2).all()
    assert LabelGrid(costs[:2, :2]).infer(rng=0).marginals[0, 0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 200, 2), (200, 1, 2), (9, 9, 1), (9, 9, 70)])
def test_without_smoothness_each_pixel_takes_its_cheapest_label(shape):
    costs = np.random.default_rng(0).random(shape)
    for smoothness in (0, 1e-7):
        assert (LabelGrid(costs, smoothness).anneal(rng=0).labels == costs.argmin(2)).all()


def test_threads_change_nothing():
    costs = np.random.default_rng(0).random((420, 400, 40), np.float32)  # enough for three
    grid = LabelGrid(costs, 0.05, truncate=2, diagonals=(1, 1))
    one, three = (grid.anneal(12, rng=5, threads=threads).labels for threads in (1, 3))
    assert (one == three).all()


@pytest.mark.parametrize("directions, hottest", [(2, 9.0), (4, 9.0), (4, 0.0)])
def test_a_cold_sweep_of_pixels_matches_its_twin(directions, hottest):
    rng, (height, width) = np.random.default_rng(0), (7, 131)
    costs = 40 * rng.random((height, width, 4))
    links = [9 * rng.random(costs[first].shape[:2]) for first, _ in ENDS[:directions]]
    rule, labels = PairPrices.linear(4, 2), rng.integers(4, size=(height, width))
    swept = Checkerboard(costs, links, rule, hottest, rng)
    swept.labels = before = labels.copy()
    swept.run(np.zeros(1), Budget(), repeats=1)
    after, weights = swept.labels, np.zeros((height * width,) * 2)
    first, second, values = EdgeList.of_grid(costs.shape, links)
    weights[first, second] = weights[second, first] = values
    for down, across in [(0, 0), (1, 1), (0, 1), (1, 0)]:
        for y, x in itertools.product(range(down, height, 2), range(across, width, 2)):
            energies = costs[y, x] + weights[y * width + x] @ rule.matrix[labels.ravel()]
            assert energies[after[y, x]] < energies.min() + 0.2  # rounding to int16
            labels[y, x] = after[y, x]
    assert (after != before).mean() > 0.5


@pytest.mark.parametrize("count", [3, 70])
def test_regions_match_their_twin(count):
    rng, size = np.random.default_rng(0), 12 * 11
    links = EdgeList.of_grid((12, 11), [rng.random((12, 10)), rng.random((11, 11))])
    regions = RegionGraph.by_heavy_edges(links, np.ones(size), rng)
    dense = coo_array((links.weights, links[:2]), (size, size)).toarray()
    dense += dense.T
    members = np.eye(regions.size)[regions.parents]
    own = dense * (members @ members.T)
    assert connected_components(own)[0] == regions.size <= size / 2
    assert (own.max(1) > 0.99 * dense.max(1)).all()

    between = members.T @ dense @ members * (1 - np.eye(regions.size))
    merged = regions.edges
    assert coo_array((merged.weights, merged[:2]), between.shape).toarray() == pytest.approx(
        np.triu(between)
    )
    costs, rule = rng.random((size, count)), PairPrices.linear(count, 2)
    pooled = pool(costs, regions.parents, regions.size, 0.9)
    assert pooled == pytest.approx(
        members.T @ (costs - costs.min(1)[:, None]).clip(max=0.9), abs=1e-5
    )

    labels = rng.integers(count, size=regions.size).astype(np.int16)
    expected = labels.copy()
    for node in range(regions.size):
        expected[node] = (pooled[node] + between[node] @ rule.matrix[expected]).argmin()
    regions.run(pooled, rule, labels, np.zeros(1), rng, Budget())
    assert (labels == expected).all()


def with_cost(value):
    costs = np.zeros((2, 3, 2))
    costs[1, 2] = value
    return costs


@pytest.mark.parametrize(
    "costs, options, message",
    [
        (with_cost([0, np.nan]), {}, r"costs\[1, 2, 1\] is nan"),
        (with_cost(-np.inf), {}, r"costs\[1, 2, 0\] is -inf"),
        (with_cost(np.inf), {}, "every label is forbidden at row 1, column 2"),
        (np.zeros((4, 4)), {}, r"shape \(height, width, labels\)"),
        (np.zeros((1, 1, 2000)), {}, "limit is 1,024"),
        (with_cost(0), {"across": np.ones((2, 3))}, r"across .* shape \(2, 2\)"),
        (with_cost(0), {"down": np.nan}, "down must lie from 0"),
        (with_cost(0), {"smoothness": -1}, "smoothness must lie from 0"),
        (with_cost(0), {"smoothness": [[0, 1], [2, 0]]}, "symmetric 2x2"),
        (with_cost(0), {"truncate": 0}, "truncate must be above zero"),
        (with_cost(0), {"diagonals": 1}, "diagonals must be a pair"),
    ],
)
def test_bad_grids_are_refused(costs, options, message):
    with pytest.raises(ValueError, match=message):
        LabelGrid(costs, **options)


def test_merging_ends_where_the_last_link_is_vanishingly_weak():
    down = np.zeros((19, 60))
    down[0, 0] = np.exp(-103)
    costs = np.zeros((20, 60, 2), np.float32)
    costs[..., 0] = 1
    assert LabelGrid(costs, down=down).anneal(rng=0).labels.all()
