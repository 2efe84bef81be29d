"""`keep`, clamps, starts and constraints together, judged by listing every state."""

import numpy as np
import pytest
from annealing_models import every_state, random_spins

from necker import Network, anneal
from necker.optimise.constrained.declaration import declare
from necker.optimise.exact import enumeration, methods
from necker.optimise.k_best.neighbours import Neighbours

STATES = every_state(12)
CELLS = np.arange(12).reshape(3, 4)
RULES = {
    "count": [(range(9), 4)],
    "groups": [(row, 1) for row in CELLS],
    "permutation": [(units, 1) for units in (*CELLS[:, :3], *CELLS[:, :3].T)],
    "capacities": [*((row, 1) for row in CELLS.T), *zip(CELLS, (2, 1, 1), strict=True)],
}


@pytest.fixture(autouse=True)
def search_only(monkeypatch):
    monkeypatch.setattr(enumeration, "MOST_UNITS", 0)
    monkeypatch.setattr(methods, "best_state", lambda *_: None)


def meeting(rules):
    return np.all([STATES[:, list(units)].sum(axis=1) == count for units, count in rules], axis=0)


def tables():
    rng = np.random.default_rng(0)
    shapes = {"abx": (3, 4, 2), "bc": (4, 3), "axy": (3, 2, 2)}
    return Network.from_factors(
        {tuple(s): rng.random(n) * (rng.random(n) < 0.9) for s, n in shapes.items()}
    )


@pytest.mark.parametrize("name", [*RULES, "tables"])
def test_each_move_is_allowed_and_ends_at_its_stated_energy(name):
    network = tables() if name == "tables" else random_spins(12, 8, 0)
    energies, structure = network.energy(STATES), None
    allowed = energies < np.inf
    if name != "tables":
        allowed, structure = meeting(RULES[name]), declare(network, RULES[name])
    bits, before = STATES[allowed][::7], energies[allowed][::7]
    neighbours = Neighbours(network, structure, hard=structure is not None)
    rows, flips, after = neighbours.under(bits, before, np.inf)
    moved = bits[rows] ^ (flips[:, :, None] == np.arange(12)).any(axis=1)
    assert network.energy(moved) == pytest.approx(after)
    assert allowed[moved @ (1 << np.arange(12))[::-1]].all()
    # No allowed state is missed that is one flip away or, with groups alone, one exchange.
    apart = (STATES[allowed] != bits[0]).sum(axis=1)
    near = STATES[allowed][apart == (2 if name == "groups" else 1)]
    assert set(map(bytes, near)) <= set(map(bytes, moved[rows == 0]))


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("given", [{}, {1: -1, 4: 1}])
def test_the_best_states_within_declared_constraints(monkeypatch, name, listed, given):
    monkeypatch.setattr(enumeration, "MOST_UNITS", 20 * listed)
    network, allowed = random_spins(12, 8, 1), meeting(RULES[name])
    for unit, value in given.items():
        allowed &= STATES[:, unit] == (value > 0)
    options = {"constraints": RULES[name], "given": given, "start": STATES[-1], "sweeps": 100}
    best = anneal(network, keep=40, rng=0, **options)
    assert best.energies == pytest.approx(np.sort(network.energy(STATES[allowed]))[:40])
    assert best.feasible and (best.proven or not listed)


@pytest.mark.parametrize("scale", [1.0, 1e-312])
def test_the_best_states_with_groups(scale):
    costs = scale * np.random.default_rng(2).normal(size=(12, 12))
    network = Network.from_qubo(costs, groups=CELLS[:2])
    exact = np.sort(network.energy(STATES))[:200]
    assert anneal(network, sweeps=2, keep=200, rng=0).energies.tolist() == exact.tolist()


def test_the_best_states_with_tables():
    exact = np.sort(tables().energy(STATES))[:40]
    assert anneal(tables(), sweeps=2, keep=40, rng=0).energies == pytest.approx(exact)


def test_a_time_limit_cuts_a_huge_keep_and_a_huge_width_short(steady_clock):
    network = random_spins(100, 6, 0)
    best = anneal(network, seconds=0.05, keep=10**7, chains=2**18, rng=0)
    assert 1 < len(best.states) < 10**6 and best.stopped == "seconds"
    assert len(np.unique(best.states, axis=0)) == len(best.states)
