"""Rows lifted from a QUBO are those that it was built from, and its own energy is the judge."""

from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import dimod
import dimod.testing
import lifting_models as models
import numpy as np
import pytest

import necker
from necker.dimod import NeckerSampler
from necker.optimise.lifting.choice import lifted_from
from necker.optimise.lifting.screen import may_hold_rows
from necker.runtime.budget import Budget


def lifted(network):
    return lifted_from(network, None, Budget())


def squared(costs, rows, sides, penalties):
    """The QUBO of linear costs and squared rows, straight from the formula."""
    weighted = rows.T * penalties
    matrix = weighted @ rows + np.diag(costs - 2 * weighted @ sides)
    return necker.Network.from_qubo(matrix, float(np.sum(penalties * sides**2)))


def knapsack(seed, size=40):
    profits, weights = np.random.default_rng(seed).integers(1, 100, (2, size))
    return profits, weights, int(weights.sum()) // 3


def most_profit_at_each_weight(profits, weights):
    table = np.full(weights.sum() + 1, -np.inf)
    table[0] = 0
    for profit, weight in zip(profits, weights, strict=True):
        table[weight:] = np.maximum(table[weight:], table[:-weight] + profit)
    return table


def knapsack_qubo(seed, penalty=None):
    profits, weights, capacity = knapsack(seed)
    model = models.stated(-profits, weights[None], "<=", [capacity])
    best = most_profit_at_each_weight(profits, weights)[: capacity + 1].max()
    return models.penalised(model, penalty), -best


@pytest.mark.parametrize("family", models.FAMILIES)
@pytest.mark.parametrize(
    ("spins", "scale"), [(False, 1), (True, 1), (False, 0.0137), (True, 731.9)]
)
def test_every_row_is_found_and_the_energy_is_kept(family, spins, scale):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        model = family(rng)
        network = models.disguised(models.penalised(model, 2000), rng, spins, scale)
        program, penalties, _ = lifted(network)
        assert penalties == pytest.approx([2000 * scale] * len(model.constraints), rel=0.01)
        assert abs(program.costs).max() < 2000 * scale / 4
        bits = rng.integers(0, 2, (20, network.size))
        energies = program.objective(bits) + program.violations(bits) ** 2 @ penalties
        expected = network.energy(network.from_bits(bits > 0))
        assert energies == pytest.approx(expected, abs=1e-13 * abs(network.link_weights).sum())


@pytest.mark.parametrize(
    ("slack", "price"),
    [([1] * 9, 0), ([1, 2, 4, 2], 0), ([1, 2, 4, 8], 0.37), ([-1, -2, -4], 0), ([1], 0)],
    ids=["unary", "bounded", "with a cost", "surplus", "one bit"],
)
def test_slack_in_any_encoding_and_rows_of_unlike_weights(slack, price):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        items, own = rng.integers(-3, 6, (3, 25)), np.kron(np.eye(3), slack)
        rows, penalties = np.hstack([items, own]), np.array([300.1, 450.7, 1000])
        costs = np.append(rng.normal(size=25), price * own.sum(axis=0))
        met = rng.integers(0, 2, len(costs))
        program, found, _ = lifted(squared(costs, rows, rows @ met, penalties))
        assert np.sort(found) == pytest.approx(penalties)
        assert program.costs == pytest.approx(costs, abs=1e-6)
        assert program.energy(met) == pytest.approx(costs @ met, abs=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5, 8])
def test_dense_equalities_come_back_as_they_were_written(count):
    for seed in range(3):
        rows = np.random.default_rng(seed).integers(0, 100, (count, 10 * count + 10))
        found = lifted(squared(np.zeros(len(rows.T)), rows, rows.sum(axis=1) // 2, np.ones(count)))
        matrix = abs(found.program.constraints.matrix.toarray())
        assert sorted(matrix.tolist()) == sorted(rows.tolist())
        assert not found.program.costs.any()


def test_conflicts_written_as_one_link_become_rows():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        bqm = models.penalised(models.knapsacks(rng), 1000)
        for first, second in rng.permutation(30).reshape(-1, 2).tolist():
            bqm.add_quadratic(first, second, 1000)
        network = models.disguised(bqm, rng)
        program, penalties, _ = lifted(network)
        assert len(penalties) == 3 + 15
        bits = rng.integers(0, 2, (20, network.size))
        energies = program.objective(bits) + program.violations(bits) ** 2 @ penalties
        assert energies.tolist() == network.energy(bits).tolist()


def test_the_screen_turns_away_networks_without_penalties():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        edges = np.triu(rng.random((80, 80)) < 0.2, 1) * 1.0
        degrees = (edges + edges.T).sum(axis=1)
        assert not may_hold_rows(necker.Network.from_qubo(rng.normal(size=(80, 80))))
        assert not may_hold_rows(necker.Network.from_qubo(2 * edges - np.eye(80)))
        assert not may_hold_rows(necker.Network.from_qubo(2 * edges - np.diag(degrees)))
        assert not may_hold_rows(necker.Network.from_ising(rng.normal(size=80), -edges))


def test_the_mean_of_dense_costs_is_no_row():
    for seed in range(5):
        costs = np.random.default_rng(seed).uniform(5, 10, (200, 200)) - 600 * np.eye(200)
        assert lifted(necker.Network.from_qubo(costs)) is None


def test_whatever_is_lifted_from_small_whole_numbers_keeps_the_energy():
    found = 0
    for seed in range(300):
        rng = np.random.default_rng(seed)
        rows = rng.integers(-2, 3, (3, 9)) * (rng.random((3, 9)) < 0.6)
        stray = rng.integers(-2, 3, (9, 9)) * (rng.random((9, 9)) < 0.1)
        network = necker.Network.from_qubo(rows.T @ rows + stray + np.diag(rng.integers(-9, 9, 9)))
        if result := lifted(network):
            bits = (np.arange(512)[:, None] >> np.arange(9)) & 1
            paid = result.program.violations(bits) ** 2 @ result.penalties
            energies = network.energy(bits)
            assert result.program.objective(bits) + paid == pytest.approx(energies, abs=1e-9)
            assert result.bound(result.program.energy(bits).min()) <= energies.min()
            found += 1
    assert found > 20


@pytest.mark.parametrize("seed", range(3))
def test_a_knapsack_is_solved_by_default(seed):
    bqm, best = knapsack_qubo(seed)
    network = models.disguised(bqm, np.random.default_rng(seed), spins=seed == 1)
    solution = necker.anneal(network, rng=seed, threads=1)
    assert solution.energy == best
    assert solution.structure == "perhaps 1 linear row in squared penalties"
    assert solution.feasible is None
    assert solution.method.endswith("on lifted rows")


@pytest.mark.parametrize("penalty", [0.05, 0.5])
def test_a_weak_penalty_is_broken_and_no_proof_hides_that(penalty):
    broken = 0
    for seed in range(4):
        profits, weights, capacity = knapsack(seed)
        table = most_profit_at_each_weight(profits, weights)
        least = (penalty * np.maximum(np.arange(len(table)) - capacity, 0) ** 2 - table).min()
        bqm, within = knapsack_qubo(seed, penalty)
        solution = necker.anneal(models.disguised(bqm, np.random.default_rng(0)), rng=0, threads=1)
        assert solution.energy == pytest.approx(least)
        assert solution.bound is None or solution.bound <= least + 1e-6
        broken += least < within
    assert broken


def test_a_penalty_above_all_costs_carries_the_proof_over():
    bqm, best = knapsack_qubo(0, penalty=10_000)
    solution = necker.anneal(models.disguised(bqm, np.random.default_rng(0)), rng=0, threads=1)
    assert solution.proven
    assert solution.energy == solution.bound == best


def test_rows_that_cannot_be_met_leave_the_ordinary_search_its_answer():
    rows = 2 * np.random.default_rng(0).integers(1, 50, (1, 60))
    rows[0, 0] = 1
    twice = np.vstack([rows, np.arange(60) == 0, np.arange(60) == 0])
    network = squared(np.zeros(60), twice, np.array([1001, 0, 0]), np.ones(3))
    assert lifted(network) is not None
    assert necker.anneal(network, sweeps=2000, rng=0, threads=1).energy == 1


def test_given_start_and_keep_pass_through():
    bqm, best = knapsack_qubo(0)
    network = necker.Network.from_qubo(*bqm.to_qubo())
    first = necker.anneal(network, target=best, seconds=20, rng=0, threads=1)
    given = {name: first.as_dict()[name] for name in range(5)}
    start = np.zeros(network.size, int)
    solution = necker.anneal(network, given=given, start=start, keep=5, rng=0, threads=1)
    assert solution.energy == best
    assert len(np.unique(solution.states, axis=0)) == 5
    assert solution.energies[-1] < 0.95 * best


def test_every_read_of_the_sampler_is_searched_within_the_rows():
    bqm, best = knapsack_qubo(0)
    reads, again = (NeckerSampler().sample(bqm, num_reads=20, seed=0, threads=t) for t in (1, 2))
    assert reads.first.energy < 0.995 * best
    assert np.median(reads.record.energy) < 0.95 * best
    assert (reads.record.sample == again.record.sample).all()
    dimod.testing.assert_sampleset_energies(reads, bqm)


@pytest.mark.parametrize("tasks", range(2, 22, 2))
def test_workers_lost_before_the_rows_are_met_leave_the_best_state_so_far(tasks, monkeypatch):
    class Failing(ThreadPoolExecutor):
        left = tasks

        def submit(self, *arguments):
            self.left -= 1
            if self.left < 0:
                raise BrokenExecutor
            return super().submit(*arguments)

    monkeypatch.setenv("NECKER_HIGHS", "0")
    rng = np.random.default_rng(tasks)
    network = models.disguised(models.penalised(models.market_split(rng, 80, 8)), rng)
    with Failing(2) as executor:
        best = necker.anneal(network, seconds=60, executor=executor, rng=0)
    assert best.stopped == "lost" and "perhaps" in best.structure
