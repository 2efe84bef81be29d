"""Searches over awkward programs stay inside their arrays, and report their states' energies."""

import numpy as np
from odd_inputs import pick, seeds
from weighted_programs import mixed_program, search, set_cover


@seeds(100)
def test_constraint_weighting(seed):
    rng = np.random.default_rng(seed)
    program = mixed_program(seed, pick(rng, 0, 1, 2, 9, 65, 600), pick(rng, 0, 1, 7, 300))
    if seed % 10 == 0:
        program = set_cover(seed, rows=pick(rng, 0, 1, 40))
    done = search(program, seed, sweeps=pick(rng, 1, 20, 100))
    assert program.energy(done.nearest) == (done.best.energy if done.best else np.inf)
