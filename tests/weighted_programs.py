"""Programs with every kind of variable, term and row, and ways to run the weighted search alone."""

from contextlib import ExitStack
from dataclasses import replace
from math import inf

import numpy as np

from necker.engine.noise import SEARCH_NOISE
from necker.model.program_builder import ProgramBuilder
from necker.optimise.constraint_weighting.layout import lay_out
from necker.optimise.constraint_weighting.search import WeightedSearch
from necker.optimise.constraint_weighting.sweeps import Style, visit
from necker.optimise.constraint_weighting.walk import walk_from
from necker.optimise.options import Aims, Options
from necker.runtime.budget import Budget


def mixed_program(seed, size, rows):
    """Its rows hold at a planted state. Its numbers are whole for an even seed."""
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    for name in range(size):
        if builder.variable(name) % 3 == 2:
            lower = int(rng.integers(-3, 3))
            builder.bounds[name] = lower, lower + int(rng.integers(5))

    def terms(count, degree):
        for _ in range(count * (size > 0)):
            factors = rng.integers(size, size=rng.integers(1, degree + 1)).tolist()
            signed = (i if i in builder.bounds or rng.random() < 0.8 else ~i for i in factors)
            yield rng.integers(-9, 10) * (0.37 if seed % 2 else 1), tuple(signed)

    builder.minimise(terms(3 * size, rng.integers(1, 5)))
    for row in range(rows):
        weight = rng.choice([inf, inf, inf, 1.5])
        listed = terms(rng.integers(9), rng.choice([1, 1, 2, 3]))
        builder.require(listed, 0, 0, row, weight, rng.random() < 0.5)
    program = builder.build()
    planted = rng.integers(program.lower, program.upper + 1)
    activities = program.constraints.matrix @ program.columns(planted)
    below, above = rng.choice([0, 0, 2, inf], (2, rows))
    ranges = {"lower": activities - below, "upper": activities + above}
    return replace(program, constraints=program.constraints._replace(**ranges))


def set_cover(seed, size=400, rows=40):
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    builder.minimise((rng.integers(1, 100), (builder.variable(name),)) for name in range(size))
    for row in range(rows):
        builder.require([(1, (int(i),)) for i in rng.choice(size, 20, False)], 1, inf, row)
    return builder.build()


def swept_walk(program, seed):
    """A walk from a random state, after some sweeps that are hot enough to move it."""
    rng, layout = np.random.default_rng(seed), lay_out(program)
    free = np.flatnonzero(program.lower < program.upper).astype(np.uint32)
    walk = walk_from(layout, rng.integers(program.lower, program.upper + 1), free, seed)
    temperatures = layout.scale * np.geomspace(2, 0.1, 20)
    visits = len(temperatures) * len(free)
    visit(walk, temperatures, np.ones(20), 0, visits, Style(), True, -inf, SEARCH_NOISE)
    assert walk.status[0].sweeps == len(temperatures)
    return walk


def search(program, seed, sweeps, enough=-inf, workers=1, executor=None):
    """A search that has used up its sweeps, or has met an energy low enough."""
    options = Options(sweeps=sweeps, workers=workers, executor=executor)
    aims, budget = Aims(enough, 0, None, lambda: None), Budget(None, None, workers, executor)
    with ExitStack() as stack:
        method = WeightedSearch(program, aims, options, np.random.default_rng(seed), stack)
        while not (report := method.advance(inf, budget)).done and not report.proven:
            if report.found and report.found.energy <= enough:
                break
    return method
