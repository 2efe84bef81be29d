"""Programs against their terms, added up one by one."""

from itertools import product
from math import inf, prod

import numpy as np
import pytest

from necker.model.program_builder import ProgramBuilder

DOMAINS = [(0, 1), (0, 1), (-1, 1), (-2, -1, 0, 1, 2, 3)]


def total(terms, state):
    return sum(c * prod(state[f] if f >= 0 else 1 - state[~f] for f in fs) for c, fs in terms)


@pytest.mark.parametrize("seed", range(50))
def test_energies_are_those_of_the_listed_terms(seed):
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    assert [builder.variable(name) for name in "absna"] == [0, 1, 2, 3, 0]
    builder.spins.add(2)
    builder.bounds[3] = -2, 3
    objective, hard, soft = (
        [
            (int(rng.integers(-4, 5)), tuple(rng.integers(-2, 4, rng.integers(5)).tolist()))
            for _ in range(6)
        ]
        for _ in range(3)
    )
    builder.minimise(objective)
    builder.require(hard, -inf, 2, "hard")
    builder.require(soft, 1, 3, "soft", 0.5, squared=seed % 2 == 1)
    states, program = list(product(*DOMAINS)), builder.build()
    for state, energy in zip(states, program.energy(np.array(states)), strict=True):
        price = 0.5 * max(1 - total(soft, state), total(soft, state) - 3, 0) ** (1 + seed % 2)
        assert energy == (total(objective, state) + price if total(hard, state) <= 2 else inf)
        assert energy == program.energy(np.array(state))


def test_a_program_with_nothing_in_it():
    assert ProgramBuilder().build().energy(np.zeros(0, np.int64)) == 0
