"""The weighted search: its cached numbers against the program's own, and its answers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from math import inf

import numpy as np
import pytest
from scipy.optimize import linprog
from weighted_programs import mixed_program, search, set_cover, swept_walk

from necker.model.program_builder import ProgramBuilder
from necker.optimise.constraint_weighting.crossover import cross
from necker.optimise.constraint_weighting.layout import lay_out
from necker.optimise.constraint_weighting.prices import lagrangian_prices
from necker.optimise.constraint_weighting.search import WeightedSearch
from necker.optimise.options import Aims, Options
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find


def soft_energy(program, state):
    rows, violations = program.constraints, program.violations(state)
    prices = np.where(rows.hard, 0, rows.weights) * violations ** (1 + rows.squared)
    return program.objective(state) - program.offset + prices.sum()


def broken_rows(program, state):
    return np.flatnonzero(program.constraints.hard & (program.violations(state) > 0))


@pytest.mark.parametrize("seed", range(60))
def test_what_a_walk_caches_is_what_the_program_computes(seed):
    program = mixed_program(seed, size=(6, 40, 700)[seed % 3], rows=(4, 12, 30)[seed % 3])
    walk = swept_walk(program, seed)
    state, status, matrix = walk.variables["value"], walk.status[0], program.constraints.matrix
    assert ((program.lower <= state) & (state <= program.upper)).all()
    activities = matrix @ program.columns(state)
    assert walk.rows["activity"] == pytest.approx(activities, abs=1e-7)
    assert status.energy == pytest.approx(soft_energy(program, state), abs=1e-6)
    assert sorted(walk.broken[: status.broken]) == list(broken_rows(program, state))
    assert status.lowest == pytest.approx(soft_energy(program, walk.best), abs=1e-6)
    assert status.fewest == len(broken_rows(program, walk.best)) <= status.broken
    for i in np.flatnonzero(~walk.variables["curved"])[:40]:
        variable, moved = walk.variables[i], state + (np.arange(program.size) == i)
        rise = program.objective(moved) - program.objective(state)
        assert walk.fields[i] + variable.slope + variable.square == pytest.approx(rise, abs=1e-6)
        entries, slopes = walk.entries[variable.first : variable.last], np.zeros(len(activities))
        slopes[entries["row"]] = entries["slope"]
        assert slopes == pytest.approx(matrix @ program.columns(moved) - activities, abs=1e-6)
    for row in walk.rows:
        entries = walk.entries[walk.members[row.first : row.loose]]
        steps = (program.lower + program.upper - 2 * state)[entries["variable"]]
        raising = np.arange(row.first, row.loose) >= row.split
        assert np.array_equal(steps * entries["linear"] > 0, raising)


@pytest.mark.parametrize("seed", range(60))
def test_small_programs_are_solved(seed):
    program = mixed_program(seed, size=7, rows=4)
    ranges = [range(low, high + 1) for low, high in zip(program.lower, program.upper, strict=True)]
    least = program.energy(np.array(list(product(*ranges)))).min()
    best = search(program, seed, sweeps=20_000, enough=least + 1e-9).best
    assert best.energy == pytest.approx(least) == program.energy(best.bits)


@pytest.mark.parametrize("seed", range(5))
def test_a_set_cover_comes_close_to_its_relaxation_by_prices_and_by_search(seed):
    program = set_cover(seed)
    matrix = program.constraints.matrix
    relaxed = linprog(program.costs, -matrix, -np.ones(matrix.shape[0]), bounds=(0, 1))
    prices, reduced = lagrangian_prices(lay_out(program), Budget())
    assert reduced == pytest.approx(program.costs + prices @ matrix, abs=0.05 * abs(prices).max())
    bound = np.minimum(program.costs + prices @ matrix, 0).sum() - prices.sum()
    assert 0.97 * relaxed.fun < bound <= relaxed.fun + 1e-9
    rows = {"A_ub": -matrix, "b_ub": -np.ones(matrix.shape[0])}
    least = round(linprog(program.costs, **rows, bounds=(0, 1), integrality=1).fun)
    assert search(program, seed, sweeps=50_000, enough=least).best.energy == least


def test_a_child_is_feasible_no_worse_than_its_parents_and_at_times_better():
    gains = []
    for seed in range(60):
        program = mixed_program(seed, size=60, rows=10)
        parents = [search(program, seed + k, sweeps=5).best for k in (100, 200)]
        if all(parents):
            child = cross(program, parents[0].bits, parents[1].bits)
            gains.append(min(parent.energy for parent in parents) - program.energy(child))
    assert len(gains) > 30
    assert min(gains) > -1e-9
    assert max(gains) > 1


def test_a_search_by_sweeps_is_the_same_on_any_workers():
    program = mixed_program(1, size=300, rows=60)
    with ThreadPoolExecutor(2) as pool:
        ways = {}, {"workers": 3}, {"workers": 2, "executor": pool}
        states = [search(program, 5, sweeps=300, **way).nearest for way in ways]
    assert np.array_equal(states[0], states[1])
    assert np.array_equal(states[0], states[2])
    assert not np.array_equal(states[0], search(program, 6, sweeps=300).nearest)


def test_the_units_of_costs_and_rows_change_nothing():
    program = set_cover(0)
    rows = program.constraints
    scaled = rows._replace(matrix=64 * rows.matrix, lower=64 * rows.lower)
    other = replace(program, costs=program.costs / 1024, constraints=scaled)
    assert (
        search(other, 1, sweeps=60).best.energy * 1024 == search(program, 1, sweeps=60).best.energy
    )


def test_contradictory_rows_leave_the_nearest_state():
    builder = ProgramBuilder()
    terms = [(1, (builder.variable(name),)) for name in range(12)]
    builder.require(terms, 8, inf, "many")
    builder.require(terms, -inf, 3, "few")
    builder.require(terms[:2], 1, 1, "one")
    program = builder.build()
    done = search(program, 0, sweeps=3000)
    assert done.best is None
    assert not done.settled()
    assert len(broken_rows(program, done.nearest)) == 1


def test_starts_and_incumbents_are_never_lost_and_others_are_feasible():
    program = set_cover(3)
    good = search(program, 0, sweeps=3000).best
    for starts, incumbent in (good.bits[None], None), (None, Find(*good)):
        aims, rng = Aims(-inf, 5, starts, lambda known=incumbent: known), np.random.default_rng(0)
        with ExitStack() as stack:
            method = WeightedSearch(program, aims, Options(sweeps=100), rng, stack)
            reports = [method.advance(inf, Budget()) for _ in range(2)]
        assert reports[0].found.energy == good.energy >= reports[1].found.energy
        others = np.vstack(list(reports[1].others))
        assert len(np.unique(others, axis=0)) > 1
        assert np.isfinite(program.energy(others)).all()
