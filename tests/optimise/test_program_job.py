"""`anneal` on programs: its answers and verdicts against brute force, and its limits."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import combinations
from math import inf

import numpy as np
import pytest
from random_programs import KINDS, every_state, random_program

from necker import ImpossibleError, Network, NotMixedError, anneal
from necker.model.program_builder import ProgramBuilder
from necker.model.program_network import ProgramNetwork
from necker.optimise.options import Aims, Options
from necker.optimise.programs.highs import BranchAndCut, suits_highs
from necker.optimise.programs.job import ProgramMethod
from necker.optimise.programs.portfolio import ProgramPortfolio
from necker.optimise.programs.presolve import presolve
from necker.runtime.budget import Budget

NO_AIMS = Aims(-inf, 0, None, lambda: None)


def knapsack(size, seed=0, rows=1, scale=1.0):
    """The network, and the most profit within the first row by dynamic programming."""
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    weights = rng.integers(20, 100, (rows, size))
    profits, room = weights.sum(axis=0) + rng.integers(0, 30, size), 25 * size
    builder.minimise([(-scale * p, (builder.variable(i),)) for i, p in enumerate(profits)])
    for label, row in enumerate(weights):
        builder.require([(a, (i,)) for i, a in enumerate(row)], -inf, room, label)
    most = np.zeros(room + 1)
    for weight, profit in zip(weights[0], profits, strict=True):
        most[weight:] = np.maximum(most[weight:], most[:-weight] + profit)
    return ProgramNetwork(builder.build()), -scale * most[-1]


def pigeons(holes):
    """One pigeon too many, which no single row shows."""
    builder = ProgramBuilder()
    cells = [[builder.variable((p, h)) for h in range(holes)] for p in range(holes + 1)]
    for pigeon, row in enumerate(cells):
        builder.require([(1, (i,)) for i in row], 1, inf, f"pigeon {pigeon}")
    for hole, column in enumerate(zip(*cells, strict=True)):
        builder.require([(1, (i,)) for i in column], -inf, 1, f"hole {hole}")
    return ProgramNetwork(builder.build())


@pytest.mark.parametrize("kind", KINDS)
def test_small_programs_give_their_best_states_in_order(kind):
    for seed in range(8):
        program = random_program(kind, seed)
        network, states = ProgramNetwork(program), every_state(program)
        given = {"x1": int(states[-1, 1])} if seed % 2 else {}
        energies = np.sort(
            program.energy(states[states[:, 1] == states[-1, 1]] if given else states)
        )
        for keep in (1, 4):
            if energies[0] == inf:
                with pytest.raises(ImpossibleError, match="no state meets all the constraints"):
                    anneal(network, given=given, keep=keep)
                continue
            best = anneal(network, given=given, keep=keep, rng=seed)
            assert best.energies == pytest.approx(energies[energies < inf][:keep])
            assert network.energy(best.states) == pytest.approx(best.energies)
            assert len(np.unique(best.states, axis=0)) == len(best.states)
            assert best.proven and best.bound == best.value and best.feasible is not False
            assert given.items() <= best.as_dict().items()


@pytest.mark.parametrize("kind", ["linear", "decimal", "clauses", "soft", "pairs"])
def test_what_highs_proves_is_true(kind):
    proofs = 0
    for seed in range(12):
        try:
            core = presolve(random_program(kind, seed), every_state=True).core
        except ImpossibleError:
            continue
        if not (core.size and suits_highs(core)):
            continue
        least = core.energy(every_state(core)).min()
        with ExitStack() as stack:
            method = BranchAndCut(core, NO_AIMS, Options(), stack, favoured=False)
            try:
                while not (report := method.advance(1e-3, Budget())).done:
                    assert report.bound <= least
            except ImpossibleError:
                assert least == inf
                continue
        assert report.proven and report.bound <= least == pytest.approx(report.found.energy)
        proofs += 1
    assert proofs


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("scale", [1.0, 1e-9, 1e12])
def test_a_knapsack_is_solved_and_any_verdict_is_true(scale, threads):
    network, least = knapsack(40, scale=scale)
    best = anneal(network, rng=0, threads=threads)
    assert best.energy == pytest.approx(least, rel=1e-12, abs=0) and best.feasible
    assert best.bound <= best.value and (best.proven or scale > 1)
    assert best.structure == "1 inequality" and best.constraints[0].holds


def test_without_highs_there_is_a_bound_but_no_proof(monkeypatch):
    monkeypatch.setenv("NECKER_HIGHS", "0")
    network, least = knapsack(40)
    best = anneal(network, target=0.99 * least, rng=0)
    assert (best.stopped, best.method, best.proven) == ("target", "constraint weighting", False)
    assert best.bound <= least <= best.value <= 0.99 * least


def test_sweeps_fix_the_result_for_any_workers():
    network = knapsack(80, rows=5)[0]
    with ThreadPoolExecutor(2) as pool:
        ways = {"threads": 1}, {"threads": 2}, {"executor": pool}
        runs = [anneal(network, sweeps=300, rng=3, **way) for way in ways]
    assert {run.stopped for run in runs} == {"sweeps"}
    assert len({(run.state.tobytes(), run.bound) for run in runs}) == 1


def test_ctrl_c_returns_a_feasible_state_and_ends_the_thread_of_highs():
    def interrupt(*_):
        raise KeyboardInterrupt

    best = anneal(knapsack(150, rows=10)[0], seconds=60, progress=interrupt, threads=1)
    assert best.stopped == "interrupted" and best.feasible
    for thread in threading.enumerate():
        if thread.name == "necker HiGHS":
            thread.join(30)
            assert not thread.is_alive()


@pytest.mark.parametrize("kind", ["linear", "counts", "pairs"])
def test_no_cycle_keeps_a_finished_job_in_memory(kind):
    network = knapsack(60, rows=5)[0]
    if kind != "linear":
        network = ProgramNetwork(random_program(kind, 1, 60))
    anneal(network, sweeps=100, rng=0)  # compiling makes cycles of its own
    gc.collect()
    gc.disable()
    try:
        anneal(network, sweeps=100, rng=0)
        for thread in threading.enumerate():
            if "HiGHS" in thread.name:
                thread.join()
        assert not any(isinstance(held, ProgramPortfolio) for held in gc.get_objects())
    finally:
        gc.enable()


def test_with_no_time_a_knapsack_is_at_least_left_empty():
    for seed in range(50):
        assert anneal(knapsack(60, seed, rows=5)[0], seconds=1e-9, rng=seed).feasible


def test_a_start_is_never_lost():
    network = knapsack(80, rows=5)[0]
    first = anneal(network, sweeps=300, rng=0)
    assert anneal(network, sweeps=1, start=first.state, rng=1).energy <= first.energy
    met = anneal(network, start=[np.ones(80), first.state], target=first.value)
    assert (met.method, met.stopped) == ("start", "target")


def test_runners_up_of_a_large_program_are_feasible_and_distinct():
    network, least = knapsack(40)
    best = anneal(network, keep=20, rng=0)
    assert len(np.unique(best.states, axis=0)) == 20 and best.energy == least
    assert network.energy(best.states).tolist() == sorted(best.energies) < [inf]


def test_a_contradiction_is_proven_or_else_the_nearest_state_is_reported(monkeypatch):
    with pytest.raises(ImpossibleError):
        anneal(pigeons(7), seconds=30)
    monkeypatch.setenv("NECKER_HIGHS", "0")
    with pytest.raises(NotMixedError, match=r"breaks 1 constraint: '(pigeon|hole) \d'") as caught:
        anneal(pigeons(7), sweeps=200, rng=0)
    nearest = caught.value.result
    assert nearest.feasible is False and sum(not row.holds for row in nearest.constraints) == 1


def test_rows_over_pairs_go_to_the_searches_for_networks():
    rng, builder = np.random.default_rng(0), ProgramBuilder()
    units = [builder.variable(i) for i in range(19)]
    builder.minimise([(rng.normal(), pair) for pair in combinations(units, 2)])
    for i in units[1:]:
        builder.require([(1, (i - 1,)), (1, (i,))], -inf, 1, i)
    program = builder.build()
    states = (np.arange(2**19)[:, None] >> np.arange(19))[
        np.arange(2**19) & np.arange(0, 2**20, 2) == 0
    ] & 1
    best = anneal(ProgramNetwork(program), rng=0)
    assert best.proven and best.energy == pytest.approx(program.energy(states).min())


def test_a_program_runs_as_one_method():
    network, least = knapsack(30)
    with ExitStack() as stack:
        method = ProgramMethod(network.program, NO_AIMS, Options(), np.random.default_rng(0), stack)
        while not (report := method.advance(0.01, Budget())).done:
            assert report.bound <= least
    assert report.proven and network.energy(report.found.bits) == report.found.energy == least


def test_a_plain_network_has_a_bound_once_it_is_proven():
    rng = np.random.default_rng(0)
    small, large = (anneal(Network.from_qubo(rng.normal(size=(n, n))), sweeps=20) for n in (5, 80))
    assert (small.bound, small.method) == (small.value, "enumeration")
    assert (large.bound, large.method) == (None, "population annealing")
