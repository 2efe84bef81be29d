"""Constraints written as penalties: what is recognised, the moves, and the search around them."""

import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from annealing_models import flip_costs, random_spins
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from necker import ImpossibleError, Network, anneal
from necker.model.conditioning import condition
from necker.optimise.constrained.exchanges import Exchanges
from necker.optimise.constrained.recognition import recognise
from necker.optimise.constrained.screen import may_hold_constraints
from necker.optimise.constrained.structure import all_hold
from necker.optimise.constrained.tours import Tours
from necker.optimise.exact import enumeration, methods
from necker.optimise.presolve.reduction import as_spins
from necker.runtime.budget import Budget


def penalised(costs, rules, weight, uneven=False, shuffle=True):
    """The network of these costs and penalties, and the rules over its own units."""
    rng, matrix, offset = np.random.default_rng(1), np.array(costs, float), 0.0
    for units, count in rules:
        penalty = weight * (rng.uniform(1, 3) if uneven else 1)
        matrix[np.ix_(units, units)] += penalty * (1 - 2 * count * np.eye(len(units)))
        offset += penalty * count**2
    order = rng.permutation(len(matrix)) if shuffle else np.arange(len(matrix))
    placed = {(frozenset(np.argsort(order)[units].tolist()), count) for units, count in rules}
    return Network.from_qubo(matrix[np.ix_(order, order)], offset), placed


def grid(rows, columns, each=1):
    cells = np.arange(rows * columns).reshape(rows, columns)
    return [(units, 1) for units in cells] + [(units, each) for units in cells.T]


def roads(cities, skewed=False):
    rng = np.random.default_rng(cities)
    points = rng.random((cities, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return distances * (rng.uniform(1, 2, distances.shape) if skewed else 1)


def round_trip(distances):
    return np.kron(np.roll(np.eye(len(distances)), 1, axis=1), distances)


def tour_lengths(distances):
    orders = np.array([(0, *rest) for rest in itertools.permutations(range(1, len(distances)))])
    return np.sort(distances[orders, np.roll(orders, -1, axis=1)].sum(axis=1))


def colouring(conflict, nodes=60, colours=4):
    rng, hidden = np.random.default_rng(2), np.arange(nodes) % colours
    edges = np.triu((hidden[:, None] != hidden) & (rng.random((nodes, nodes)) < 0.15))
    return conflict * np.kron(edges, np.eye(colours)), grid(nodes, colours)[:nodes], 1


def models():
    rng = np.random.default_rng(0)
    loose, flows = rng.normal(size=(60, 60)), rng.integers(0, 9, (2, 7, 7))
    edges = np.triu(rng.random((24, 24)) < 0.2, 1)
    allowed = (rng.random((9, 9)) < 0.8) | np.eye(9, dtype=bool)
    kept = [np.cumsum(allowed)[units[allowed.flat[units]]] - 1 for units, _ in grid(9, 9)]
    return {
        "assignment": (np.diag(rng.random(100)), grid(10, 10), 2),
        "missing cells": (rng.random((allowed.sum(),) * 2) / 9, [(u, 1) for u in kept], 4),
        "tour": (round_trip(roads(9)), grid(9, 9), 2),
        "one-way tour": (round_trip(roads(9, skewed=True)), grid(9, 9), 3),
        "quadratic assignment": (np.kron(*flows), grid(7, 7), 800),
        "equal teams": (-np.kron(edges, np.eye(3)), grid(24, 3, 8), 6),
        "mild colouring": colouring(0.5),
        "colouring": colouring(2),
        "harsh colouring": colouring(5),
        "portfolio": (np.cov(loose), [(np.arange(60), 8)], 50),
        "sectors": (loose, [(np.arange(20) + 20 * k, 2 + k) for k in range(3)], 40),
        "count and free units": (loose, [(np.arange(40), 6)], 60),
    }


MODELS = models()
TOUR = penalised(round_trip(roads(8)), grid(8, 8), 2, shuffle=False)[0]
LENGTHS = tour_lengths(roads(8))


@pytest.fixture
def no_proofs(monkeypatch):
    monkeypatch.setattr(methods, "best_state", lambda *_: None)
    monkeypatch.setattr(enumeration, "MOST_UNITS", 0)


@pytest.mark.parametrize("style", ["even", "uneven", "tiny spins"])
@pytest.mark.parametrize("name", MODELS)
def test_rules_are_recognised_and_hold(name, style):
    network, rules = penalised(*MODELS[name], uneven=style == "uneven")
    if style == "tiny spins":
        spins = as_spins(network)
        network = Network.on_graph(spins.graph, spins.couplings / 7e8, spins.linear / 7e8, "spin")
    best = anneal(network, sweeps=300, rng=0)
    assert {(frozenset(rule.units), rule.count) for rule in best.constraints} == rules
    assert best.feasible is not False
    assert all((best.state[list(units)] > 0).sum() == count for units, count in rules)
    assert flip_costs(network, best.state).min() >= -1e-12 * abs(network.linear).max()


@pytest.mark.parametrize("name", MODELS)
def test_moves_keep_the_rules_and_count_the_true_energy(name):
    network, rng = penalised(*MODELS[name], uneven=True)[0], np.random.default_rng(0)
    structure = recognise(network, Budget())
    exchanges = Exchanges(network, structure)
    tours = Tours.of(exchanges)
    assert (tours is not None) == ("tour" in name)
    for moves in filter(None, (exchanges, tours)):
        chain, climbs = moves.chain(None, rng), 0
        first = network.energy(moves.best(chain))
        for temperature in moves.span * np.geomspace(1, 1e-3, 20):
            chain.energies[1] = np.inf
            climbs += moves.advance(chain, np.full(2, temperature))
            assert all_hold(structure.rules, bits := moves.best(chain))
            assert network.energy(bits) == pytest.approx(first + chain.energies[1], abs=1e-7)
        assert climbs > 0


@pytest.mark.parametrize("weight", [0.7, 2, 1e6])
@pytest.mark.parametrize("skewed", [False, True])
def test_the_shortest_tour_is_found(skewed, weight):
    distances = roads(9, skewed)
    network = penalised(round_trip(distances), grid(9, 9), weight * (1 + skewed))[0]
    best = anneal(network, sweeps=200, rng=0)
    assert best.energy == pytest.approx(tour_lengths(distances)[0])
    assert best.structure == "1 permutation of 9"


def test_single_flips_alone_miss_what_the_moves_find():
    network = penalised(round_trip(roads(16)), grid(16, 16), 20)[0]
    flips = anneal(network, sweeps=200, constraints=[], rng=0)
    assert flips.energy > 1.1 * anneal(network, sweeps=200, rng=0).energy
    assert (flips.structure, flips.constraints) == ("", ())


def test_a_city_fixed_in_any_way_leaves_a_tour():
    pinned = TOUR.with_input(5.0 * (np.arange(64) == 19))
    assert anneal(pinned, sweeps=100, rng=0).energy == pytest.approx(LENGTHS[0] - 5)
    fixed = condition(TOUR, {19: 1}).network
    assert Tours.of(Exchanges(fixed, recognise(fixed, Budget())))
    assert anneal(fixed, sweeps=100, rng=0).energy == pytest.approx(LENGTHS[0])
    given = anneal(TOUR, sweeps=100, given={19: 1}, rng=0)
    assert (given.state[19], given.energy) == (1, pytest.approx(LENGTHS[0]))
    assert anneal(TOUR, sweeps=50, given={0: 1, 1: 1}, rng=0).feasible is False


def test_assignments_with_spare_columns():
    costs = np.random.default_rng(0).random((12, 16))
    clashes = np.kron(1 - np.eye(12), np.eye(16))
    network = penalised(np.diag(costs.ravel()) + 2 * clashes, grid(12, 16)[:12], 3)[0]
    best = anneal(network, sweeps=50, rng=0)
    assert best.energy == pytest.approx(costs[linear_sum_assignment(costs)].sum())
    assert best.structure == "1 assignment of 12 to 16"
    assert [rule.kind for rule in best.constraints] == 12 * ["one-of-k"] + 16 * ["at-most"]


@pytest.mark.parametrize("weight", [0.1, 0.25, 0.4])
def test_a_weak_penalty_is_broken_where_that_is_best(no_proofs, weight):
    network, rules = penalised(round_trip(roads(4)), grid(4, 4), weight)
    states = (np.arange(2**16)[:, None] >> np.arange(16)) & 1
    best = anneal(network, sweeps=300, rng=0)
    assert best.energy == pytest.approx(network.energy(states).min())
    assert weight > 0.1 or any(best.state[list(units)].sum() != 1 for units, _ in rules)


def test_a_broken_rule_is_reported():
    costs, rules, weight = MODELS["assignment"]
    lure = np.diag(-4.5 * (np.arange(100) < 2))
    best = anneal(penalised(costs + lure, rules, weight, shuffle=False)[0], sweeps=200, rng=0)
    assert best.state[:2].all()
    assert best.feasible is False
    lured = anneal(TOUR, sweeps=50, given={0: 1, 1: 1}, rng=0)
    assert (2, False) in [(rule.found, rule.holds) for rule in lured.constraints]
    assert "BREAKS" in repr(lured)


def test_only_a_proper_colouring_is_proven(no_proofs):
    costs, rules, weight = colouring(1)
    best = anneal(penalised(costs, rules, weight)[0], rng=0)
    assert (best.energy, best.proven) == (0, True)
    costs[:20, :20] = np.kron(np.triu(np.ones((5, 5)), 1), np.eye(4))
    best = anneal(penalised(costs, rules, weight)[0], sweeps=200, rng=0)
    assert best.energy >= 1
    assert not best.proven


def test_limits_starts_and_runners_up():
    assert anneal(TOUR, target=LENGTHS[0] + 1e-9, rng=0).stopped == "target"
    assert anneal(TOUR, seconds=0.05, rng=0).stopped == "seconds"
    best = anneal(TOUR, rng=0)
    assert (best.stopped, best.energy) == ("settled", pytest.approx(LENGTHS[0]))
    assert anneal(TOUR, sweeps=1, start=best.state, rng=1).energy <= best.energy + 1e-12
    assert anneal(TOUR, sweeps=50, start=np.ones(64), rng=1).feasible
    # Each tour can start from any of its eight cities.
    several = anneal(TOUR, sweeps=500, keep=32, rng=0)
    assert several.energies == pytest.approx(np.repeat(LENGTHS[:4], 8))


def test_ctrl_c_keeps_a_feasible_state():
    def interrupt(*_):
        raise KeyboardInterrupt

    best = anneal(TOUR, seconds=30, progress=interrupt, rng=0)
    assert (best.stopped, best.feasible) == ("interrupted", True)


@pytest.mark.parametrize("name", ["tour", "sectors"])
def test_sweeps_and_rng_fix_the_result_on_any_workers(name):
    network = penalised(*MODELS[name])[0]
    with ThreadPoolExecutor(2) as pool:
        places = {"threads": 1}, {"threads": 3}, {"executor": pool}
        states = [anneal(network, sweeps=150, rng=5, **where).state for where in places]
    assert np.array_equal(states[0], states[1])
    assert np.array_equal(states[0], states[2])


def test_declared_constraints_need_no_penalty():
    costs = np.random.default_rng(0).normal(size=(14, 14))
    network, states = Network.from_qubo(costs), (np.arange(2**14)[:, None] >> np.arange(14)) & 1
    allowed = states[(states[:, :10].sum(axis=1) == 3) & (states[:, 0] == 1)]
    best = anneal(network, constraints=[(range(10), 3)], given={0: 1}, keep=2, rng=0)
    assert best.energies == pytest.approx(np.sort(network.energy(allowed))[:2])
    assert best.constraints[0].declared
    tour = anneal(Network.from_qubo(round_trip(roads(8))), constraints=grid(8, 8), rng=0)
    assert tour.energy == pytest.approx(LENGTHS[0])
    decided = anneal(network, constraints=[(range(14), 1)], given={3: 1}, rng=0)
    assert np.flatnonzero(decided.state).tolist() == [3]
    for given in ({0: 1, 1: 1}, {0: 0, 1: 0, 2: 0}):
        with pytest.raises(ImpossibleError):
            anneal(network, constraints=[(range(3), 1)], given=given)


def test_groups_join_the_penalties_that_cross_them(no_proofs):
    costs = round_trip(roads(8)) + 2 * np.kron(np.ones((8, 8)), np.eye(8)) - 4 * np.eye(64)
    network = Network.from_qubo(costs, 16, groups=np.arange(64).reshape(8, 8))
    best = anneal(network, sweeps=100, rng=0)
    assert (best.structure, best.energy) == ("1 permutation of 8", pytest.approx(LENGTHS[0]))
    assert sum(rule.declared for rule in best.constraints) == 8


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"a": 1}, "must be a list of"),
        ([[0, 1, 2]], "entry 0"),
        ([([0, 99], 1)], "no unit 99"),
        ([([0, 0], 1)], "twice; for a weighted sum"),
        ([(np.array([True, False]), 1)], "weights"),
        ([(np.array([0.5, 2.0]), 1)], "no weights"),
        ([(csr_array(np.ones((1, 64))), 1)], "weights"),
        ([({0: 3, 1: 2}.items(), 3)], "no weights"),
        ([([[0, 3], [1, 2]], 3)], "no weights"),
        ([([0, 1], [3, 2], 3)], "sense of constraint 0"),
        ([([0, 1], 3)], "3 of only 2"),
        ([([0, 1], -1)], "whole number from 0"),
        ([([0, 1], 1.5)], "whole number from 0"),
    ],
)
def test_bad_declarations_are_named(constraints, message):
    with pytest.raises(ValueError, match=message):
        anneal(TOUR, constraints=constraints)


def test_a_series_may_hold_names_but_no_weights():
    pandas = pytest.importorskip("pandas")
    network = Network.from_qubo({(name, name): -1 for name in "abc"})
    for units in (pandas.Series(["a", "b"]), {"a": 1, "b": 1}):
        assert anneal(network, constraints=[(units, 1)]).energy == -2
    for units in (pandas.Series({"a": 2, "b": 1}), pandas.DataFrame({"a": [2], "b": [1]})):
        with pytest.raises(ValueError, match="either weights or names"):
            anneal(network, constraints=[(units, 1)])
    with pytest.raises(ValueError, match="either weights or names"):
        anneal(TOUR, constraints=[(pandas.Series([3, 2, 1]), 3)])
    with pytest.raises(ValueError, match="no weights"):
        anneal(network, constraints=[([["a", 2], ["b", 1]], 1)])


def test_nothing_is_seen_where_there_is_nothing():
    rng = np.random.default_rng(0)
    for network in (
        random_spins(300, 8, 0),
        random_spins(300, 40, 0, "signs", fields=False),
        Network.from_qubo(rng.normal(size=(80, 80))),
        Network.from_qubo(np.triu(rng.integers(-100, 101, (200, 200)))),
    ):
        assert not may_hold_constraints(network)
    for density in (0.03, 0.1, 0.5):
        conflicts = np.triu(rng.random((150, 150)) < density, 1)
        assert not recognise(Network.from_qubo(2 * conflicts - np.eye(150)), Budget())


def test_each_read_of_the_dimod_sampler_is_a_good_tour(steady_clock):
    dimod = pytest.importorskip("dimod")
    from necker.dimod import NeckerSampler

    matrix = np.triu(-TOUR.weights.toarray()) + np.diag(TOUR.linear)
    model = dimod.BinaryQuadraticModel(matrix, "BINARY") + TOUR.offset
    for options in ({}, {"seconds": 0.2}):
        energies = NeckerSampler().sample(model, num_reads=20, seed=0, **options).record.energy
        assert energies.min() == pytest.approx(LENGTHS[0])
        assert np.median(energies) < LENGTHS[len(LENGTHS) // 100]


def test_solve_reports_constraints(tmp_path):
    np.savetxt(path := tmp_path / "tour.txt", -TOUR.weights.toarray() / 2 + np.diag(TOUR.linear))
    command = [sys.executable, "-m", "necker", "solve", str(path)]
    command += ["--format", "qubo", "--sweeps", "50"]
    record = json.loads(subprocess.check_output([*command, "--json"]))
    assert (record["structure"], record["feasible"]) == ("1 permutation of 8", True)
    assert [rule["holds"] for rule in record["constraints"]] == 16 * [True]
    text = subprocess.check_output([*command, "--given", "0=1", "--given", "1=1"], text=True)
    assert "BROKEN" in text


def test_costs_are_not_lost_beside_a_huge_penalty_on_a_count():
    costs, rules = np.random.default_rng(0).integers(-9, 10, (60, 60)), [(np.arange(60), 7)]
    mild, huge = (Network.from_qubo(costs + p * (1 - 14 * np.eye(60))) for p in (1e3, 1e13))
    declared = anneal(Network.from_qubo(costs), sweeps=500, constraints=rules, rng=0)
    for network in (mild, huge):
        state = anneal(network, sweeps=500, rng=0).state
        assert state @ costs @ state == declared.energy
    assert (
        repr(declared.constraints[0]) == "<Constraint: fixed-count, 7 of 60 (0, 1, 2, ...): holds>"
    )


@pytest.mark.parametrize("degree", [10, 100])
def test_a_glance_turns_down_a_graph_of_conflicts(degree):
    conflicts = np.triu(np.random.default_rng(0).random((1000, 1000)) < degree / 1000, 1)
    assert not may_hold_constraints(Network.from_qubo(2 * conflicts - np.eye(1000)))
