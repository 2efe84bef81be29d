"""`feasible` is True or False only where the model's rules are beyond doubt."""

import json
import runpy
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from necker import Network, anneal

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "feasibility.py"


def solve(matrix, offset=0.0, groups=None, **options):
    network = Network.from_qubo(matrix, offset, groups=groups)
    return anneal(network, sweeps=60, rng=0, threads=1, **options)


def portfolio(seed, weight):
    rng = np.random.default_rng(seed)
    history = rng.normal(0.05, 1, (250, 100)) + rng.normal(size=(250, 1))
    costs = np.cov(history.T) - np.diag(history.mean(axis=0))
    return costs + weight * (np.ones((100, 100)) - 20 * np.eye(100))


def one_of(groups, size):
    return np.kron(np.eye(groups), np.ones((size, size)) - 2 * np.eye(size))


def tour(roads, weight):
    side = len(roads)
    columns = np.kron(np.ones((side, side)) - 2 * np.eye(side), np.eye(side))
    steps = np.kron(np.roll(np.eye(side), 1, axis=1), roads)
    return steps + weight * (one_of(side, side) + columns), 2 * side * weight


def test_random_penalty_models_get_no_wrong_verdict():
    trial = runpy.run_path(str(BENCHMARK))["trial"]
    results = [trial(seed)[1:] for seed in range(186)]
    verdicts = [(best.feasible, truth) for best, truth in results if best.feasible is not None]
    assert all(said == truth for said, truth in verdicts)
    assert {said for said, _ in verdicts} == {True, False}
    assert len(verdicts) > len(results) / 8
    # Control: to trust whatever was recognised is often wrong.
    trusting = [
        all(rule.found == rule.count for rule in best.constraints) != truth
        for best, truth in results
    ]
    assert sum(trusting) > len(results) / 8


@pytest.mark.parametrize("seed", range(5))
def test_a_count_is_stated_only_if_no_cost_has_shifted_it(seed):
    strong = solve(portfolio(seed, 500), 500 * 100)
    assert (strong.structure, strong.feasible) == ("1 fixed count of 10 in 100", True)
    # Near 9.5 the costs move the count by a whole step.
    for weight in (2, 5, 9.5):
        for offset in (0, 100 * weight):
            weak = solve(portfolio(seed, weight), offset)
            assert weak.state.sum() < 10
            assert (weak.structure, weak.feasible) == ("perhaps 1 fixed count over 100 units", None)
            assert weak.constraints[0].holds is None
            assert "a guess" in repr(weak.constraints[0])
            assert "BREAKS" not in repr(weak)


def test_a_plain_qubo_gets_no_verdict():
    for size in (0, 3, 50):
        best = solve(np.random.default_rng(0).normal(size=(size, size)))
        assert (best.structure, best.feasible) == ("", None)
    assert solve(portfolio(0, 500), 500 * 100, constraints=[]).feasible is None


@pytest.mark.parametrize("conflict", [0.001, 0.3, 0.9])
@pytest.mark.parametrize("stated", [False, True])
def test_an_improper_colouring_is_not_feasible(conflict, stated):
    ring = np.roll(np.eye(20), 1, axis=1)
    knotted = ring.copy()
    knotted[:4, :4] = np.triu(np.ones((4, 4)), 1)
    for edges, verdict in ((ring, True), (knotted, None)):
        matrix = conflict * np.kron(edges, np.eye(3))
        if stated:
            best = solve(matrix, groups=np.arange(60).reshape(20, 3))
        else:
            best = solve(matrix + one_of(20, 3), 20)
        assert (best.structure, best.feasible) == ("20 one-of-k groups", verdict)
        assert all(rule.holds for rule in best.constraints)


@pytest.mark.parametrize("closure", [3, 20, 100])
def test_a_tour_over_a_closed_road_is_not_feasible(closure):
    places = np.random.default_rng(0).random((10, 2))
    roads = np.linalg.norm(places[:, None] - places, axis=2)
    for open_roads, verdict in ((4, True), (1, None)):
        closed = np.zeros((10, 10))
        closed[0, 1 + open_roads :] = closure
        assert solve(*tour(roads + closed + closed.T, 100)).feasible is verdict


def test_an_independent_set_is_not_called_infeasible():
    heard = [{word & ~(1 << bit) for bit in range(9)} | {word} for word in range(512)]
    edges = [(a, b) for a, b in combinations(range(512), 2) if heard[a] & heard[b]]
    best = solve({(word, word): -1 for word in range(512)} | dict.fromkeys(edges, 2))
    assert best.structure.startswith("perhaps")
    assert best.feasible is None


def test_only_the_offset_tells_exactly_one_from_at_most_one():
    empty = dict.fromkeys(range(4), 0)
    assert solve(one_of(10, 4), 10, given=empty).feasible is False
    assert solve(one_of(10, 4), given=empty).feasible is None
    assert solve(one_of(10, 4), 10, given={0: 1, 1: 1}).feasible is False


def test_stated_constraints_are_vouched_for():
    costs = np.random.default_rng(0).normal(size=(30, 30))
    assert solve(costs, constraints=[(range(20), 3)]).feasible is True
    assert solve(costs, groups=np.arange(30).reshape(10, 3)).feasible is True
    assert anneal(Network.from_factors({("a", "b"): [[0, 1], [2, 3]]})).feasible is True
    assert anneal(Network.from_factors({("a", "b", "c"): np.ones((2, 2, 2))})).feasible is None
    observed = Network.from_qubo(costs).with_evidence({0: 1})
    assert anneal(observed, sweeps=20, rng=0).feasible is None


def test_solve_words_its_doubt(tmp_path):
    np.savetxt(path := tmp_path / "portfolio.txt", portfolio(0, 15))
    command = [sys.executable, "-m", "necker", "solve", str(path), "--format", "qubo"]
    command += ["--sweeps", "50", "-o", str(tmp_path / "best.json")]
    text = subprocess.check_output(command, text=True)
    assert "perhaps 1 fixed count over 100 units; the terms leave the rules in doubt" in text
    record = json.loads((tmp_path / "best.json").read_text())
    assert (record["feasible"], record["constraints"][0]["holds"]) == (None, None)


@pytest.mark.parametrize(("count", "shared"), [(5, -20), (2, 20)])
def test_a_cost_that_all_units_share_passes_for_no_other_count(count, shared):
    costs = np.triu(np.random.default_rng(count).normal(size=(30, 30)), 1) / 10
    Q = costs + 10 * (np.ones((30, 30)) - 2 * count * np.eye(30)) + shared * np.eye(30)
    best = solve(Q)
    assert best.state.sum() != count and best.feasible is None
