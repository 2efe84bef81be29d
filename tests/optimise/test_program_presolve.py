"""Presolve, and the other forms of a program, against brute force."""

import numpy as np
import pytest
from random_programs import KINDS, every_state, random_program

from necker.model.errors import ImpossibleError
from necker.model.program_builder import ProgramBuilder
from necker.optimise.programs.linear_model import can_be_linear, linear_model, linear_values
from necker.optimise.programs.penalties import penalised
from necker.optimise.programs.presolve import presolve

SEEDS = range(25)


def feasible(program):
    states = every_state(program)
    energies = program.energy(states)
    return states[energies < np.inf], energies[energies < np.inf]


@pytest.mark.parametrize("every", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_presolve_keeps_the_best_energy_or_every_feasible_state(kind, every):
    smaller = 0
    for seed in SEEDS:
        program = random_program(kind, seed)
        states, energies = feasible(program)
        try:
            reduced = presolve(program, every)
        except ImpossibleError:
            assert not len(states), seed
            continue
        core = reduced.core
        values, lowered = feasible(core)
        restored = reduced.restore(values)
        assert not core.spins.any() and (core.lower < core.upper).all()
        assert ((program.lower <= restored) & (restored <= program.upper)).all(), seed
        assert program.energy(restored) == pytest.approx(lowered, abs=1e-9), seed
        assert lowered.min(initial=np.inf) == pytest.approx(energies.min(initial=np.inf)), seed
        assert (core.energy(reduced.project(states)) <= energies + 1e-9).all(), seed
        if every:
            assert sorted(restored.tolist()) == sorted(states.tolist()), seed
        smaller += core.size < program.size
    assert smaller or kind in ("parity", "soft", "pairs")


@pytest.mark.parametrize(
    ("slack", "left"), [((1, 2, 4), 0), ((1, 2, 3), 0), ((1, 4), 1), ((2, 4), 2)]
)
def test_slack_goes_only_as_far_as_it_leaves_no_holes(slack, left):
    builder = ProgramBuilder()
    items = [builder.variable(name) for name in "abcde"]
    builder.minimise([(-1.0, (a, b)) for a in items for b in items if a < b])
    terms = [(weight, (item,)) for weight, item in zip((3, 5, 4, 2, 1), items, strict=True)]
    builder.require(terms + [(a, (builder.variable(a),)) for a in slack], 10, 10, "row")
    assert presolve(builder.build()).core.size == 5 + left


def test_a_linearised_product_comes_back():
    core = presolve(random_program("linearised", 0), every_state=True).core
    assert core.size <= 5 and len(core.products.degrees)


@pytest.mark.parametrize("kind", ["pairs", "counts"])
def test_penalties_cost_nothing_exactly_where_the_rows_hold(kind):
    handed = 0
    for seed in SEEDS:
        try:
            core = presolve(random_program(kind, seed)).core
        except ImpossibleError:
            continue
        if core.size and (form := penalised(core)):
            handed, states = handed + 1, every_state(core)
            for rule in form.rules.rules if form.rules else ():
                states = states[rule.allows(states[:, rule.units].sum(axis=1))]
            energies, stated = form.network.energy(states), core.energy(states)
            allowed = stated < np.inf
            assert allowed.sum() == len(feasible(core)[0])
            assert energies[allowed] == pytest.approx(stated[allowed])
            assert (energies[~allowed] > core.objective(states[~allowed])).all()
            assert allowed[energies.argmin()] or not form.tight
    assert handed > 5


@pytest.mark.parametrize("kind", ["clauses", "linear", "soft"])
def test_any_prices_bound_the_linear_model_which_holds_every_feasible_state(kind):
    programs = filter(can_be_linear, (random_program(kind, seed) for seed in SEEDS))
    checked = 0
    for program in programs:
        model, rng = linear_model(program), np.random.default_rng(0)
        bound, reduced = model.bound(rng.normal(size=len(model.lower)))
        for state, energy in list(zip(*feasible(program), strict=True))[:10]:
            values, checked = linear_values(program, state), checked + 1
            sums = model.matrix @ values
            assert ((model.lower - 1e-9 <= sums) & (sums <= model.upper + 1e-9)).all()
            assert program.offset + model.costs @ values == pytest.approx(energy)
            assert program.offset + bound <= energy
            narrow = model.within(energy - program.offset - bound + 1e-9, reduced)
            assert ((narrow.least <= values) & (values <= narrow.most)).all()
    assert checked


def test_priced_slack_beside_huge_coefficients_costs_no_digits():
    builder = ProgramBuilder()
    builder.minimise([(1 + i / 7e6, (builder.variable(i),)) for i in range(6)])
    weights = 1, 2, 3, 4, -1e9, -1e9
    builder.require([(a, (i,)) for i, a in enumerate(weights)], 5 - 1e9, 5 - 1e9, "row")
    program = builder.build()
    reduced = presolve(program)
    values, energies = feasible(reduced.core)
    assert program.energy(reduced.restore(values)) == pytest.approx(energies, rel=1e-12)
