"""The searches with memory: their steps against slow twins, and their part in `anneal`."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from necker import Network, anneal
from necker.model.states import all_states
from necker.optimise.constrained.annealer import ConstrainedAnnealer
from necker.optimise.constrained.structure import Cardinality, arrange
from necker.optimise.presolve.reduction import as_spins
from necker.optimise.tabu.choice import walker_for
from necker.optimise.tabu.walker import TabuMemory
from necker.runtime.budget import Budget

SEEDS = range(50)


def graph(rng, size, density):
    return np.triu(rng.random((size, size)) < density, 1)


def independent_set(rng, size, density=0.3, heaviest=1):
    rewards = rng.integers(1, heaviest + 1, size)
    walls = graph(rng, size, density) * np.minimum.outer(rewards, rewards)
    return Network.from_qubo(walls * rng.choice([1, 3], walls.shape) - np.diag(rewards))


def colouring(rng, size, colours, density):
    """A graph that has a proper colouring, with its units in any order."""
    hidden, order = np.arange(size) % colours, rng.permutation(size * colours)
    edges = graph(rng, size, density) & (hidden[:, None] != hidden)
    costs = np.kron(edges, np.eye(colours))[np.ix_(order, order)]
    return Network.from_qubo(costs, groups=np.argsort(order).reshape(size, colours).tolist())


def assignment(rng, rows, columns, skewed=False):
    flows, distances = (rng.random((n, n)) * (1 - np.eye(n)) for n in (rows, columns))
    costs = np.kron(flows, distances if skewed else distances + distances.T)
    cells = np.arange(rows * columns).reshape(rows, columns)
    rules = [Cardinality(units, 1, declared=True) for units in cells]
    rules += [Cardinality(units, 1, rows == columns, True) for units in cells.T]
    return Network.from_qubo(costs + np.diag(rng.random(len(costs)))), rules


def walker(net, rules=None):
    rng, within = np.random.default_rng(0), None
    if rules:
        within = ConstrainedAnnealer(net, arrange(rules, net.size), False, rng, Budget())
    return walker_for(net, within, net.is_pairwise and not rules, rng, Budget())


def energy_of(search, values):
    bits = np.zeros(search.network.size, bool)
    bits[[row[value] for row, value in zip(search.cells, values, strict=False)]] = True
    return search.network.energy(bits)


def test_numvc_keeps_its_books_and_finds_the_heaviest_independent_set():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        net = independent_set(rng, 13, heaviest=1 + 20 * (seed % 2))
        search = walker(as_spins(net) if seed % 3 else net)
        walk = TabuMemory(search.begin(rng.random(13) < 0.5 if seed % 5 else None, rng))
        search.leg(walk, rng)
        state, owners, others = walk.state, net.graph.owners(), net.graph.neighbours
        loads = 1 + np.bincount(owners, state.charges * state.inside[others], 13)
        assert state.loads[:13].tolist() == loads.tolist()
        assert 2 * state.counts[0] == (state.inside[owners] & state.inside[others]).sum()
        assert not (walk.bits[owners] & walk.bits[others]).any()
        assert net.energy(walk.bits) == net.energy(all_states(13)).min()


def test_numvc_is_not_offered_where_a_pair_may_pay_or_links_attract():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        costs = 2.0 * graph(rng, 20, 0.3) - np.eye(20)
        assert walker(Network.from_qubo(costs)).name == "NuMVC"
        costs[tuple(rng.choice(np.argwhere(costs > 0)))] = rng.choice([0.9, -2])
        assert walker(Network.from_qubo(costs)) is None


def test_each_first_step_of_tabucol_is_the_best_change_and_its_cost_follows_the_energy():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        sizes = rng.choice([2, 3, 5, 70], 6)
        units = sizes.sum()
        costs = graph(rng, units, 0.5) * rng.random((units, units)) + np.diag(rng.random(units))
        groups = [part.tolist() for part in np.split(rng.permutation(units), sizes.cumsum()[:-1])]
        search = walker(Network.from_qubo(costs, groups=groups))
        assert not search.is_colouring
        values, found = search.random(rng), []
        changed = [
            np.where(np.arange(6) == group, value, values)
            for group in range(6)
            for value in range(search.sizes[group])
        ]
        for steps in (0, 1, 100):
            found.append((search.search(values, steps, 10**9, seed)[0], energy_of(search, values)))
        costs, energies = np.array(found).T
        assert energies[1] == pytest.approx(min(energy_of(search, near) for near in changed))
        floor = sum(min(-search.network.biases[group]) for group in groups)
        assert costs / costs[0] == pytest.approx(
            (energies - floor) / (energies[0] - floor), abs=1e-5
        )


def test_partition_crossover_does_not_mind_the_names_of_colours():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        search = walker(colouring(rng, 30, 4, 0.5))
        one = search.random(rng)
        child = search.cross(one, rng.permutation(4)[one], rng)
        assert ((child[:, None] == child) == (one[:, None] == one)).all()
        assert np.bincount(child)[0] == np.bincount(one).max()


def steepest_descent(search, values):
    """The values after each best swap, down to a local minimum."""
    while True:
        swapped = []
        for pair in itertools.combinations(range(len(values)), 2):
            swapped.append(values.copy())
            swapped[-1][list(pair)] = values[list(pair[::-1])]
        best = min(swapped, key=lambda near: energy_of(search, near))
        if energy_of(search, best) >= energy_of(search, values):
            return
        yield (values := best)


@pytest.mark.parametrize(("rows", "columns"), [(7, 7), (5, 8), (3, 66)])
def test_robust_tabu_search_descends_as_its_slow_twin_does(rows, columns):
    for seed in SEEDS if columns < 64 else range(2):
        rng = np.random.default_rng(seed)
        search = walker(*assignment(rng, rows, columns, skewed=seed % 2))
        start = search.random(rng)
        offset = energy_of(search, start) - search.search(start.copy(), 0, 10**9, seed)[0]
        for steps, expected in enumerate(steepest_descent(search, start), 1):
            search.search(values := start.copy(), steps, 10**9, seed)
            assert values[:rows].tolist() == expected[:rows].tolist()
        cost = search.search(values := start.copy(), 300, 10**9, seed)[0]
        assert cost + offset == pytest.approx(energy_of(search, values))
        assert sorted(search.cross(values, start, rng)) == list(range(columns))


def test_links_that_are_no_product_of_flows_and_distances_are_left_to_annealing():
    rng = np.random.default_rng(0)
    _, rules = assignment(rng, 6, 6)
    assert walker(Network.from_qubo(rng.random((36, 36))), rules) is None


def problem(name, seed):
    rng = np.random.default_rng(seed)
    if name == "NuMVC":
        return independent_set(rng, 150, 0.1, 9), {}
    if name == "TabuCol":
        return colouring(rng, 60, 6, 0.4), {}
    net, rules = assignment(rng, 12, 12)
    return net, {"constraints": [(rule.units.tolist(), 1) for rule in rules]}


class Copying(ThreadPoolExecutor):
    """Hands results back as another process would."""

    def submit(self, function, *terms):
        return super().submit(lambda: pickle.loads(pickle.dumps(function(*terms))))


@pytest.mark.parametrize("name", ["NuMVC", "TabuCol", "robust tabu search"])
def test_anneal_uses_each_search_with_all_its_options(name):
    net, options = problem(name, 0)
    options |= {"sweeps": 300, "rng": 0}
    best = anneal(net, threads=1, **options)
    assert best.method == name and best.energy == pytest.approx(net.energy(best.state))
    with Copying(2) as executor:
        for place in ({"threads": 2}, {"executor": executor}):
            assert anneal(net, **place, **options).state.tolist() == best.state.tolist()
    assert anneal(net, target=best.energy, **options).stopped in ("target", "proven")
    assert anneal(net, start=best.state, **options | {"sweeps": 1}).energy <= best.energy + 1e-9
    several = anneal(net, keep=5, **options)
    assert len(np.unique(several.states, axis=0)) == 5
    assert several.energies == pytest.approx(net.energy(several.states))
    unit = int(np.flatnonzero(best.state == 0)[0])
    assert anneal(net, given={unit: 1}, **options).state[unit] == 1


def test_a_search_whose_last_rounds_are_one_sweep_ends_with_its_time(steady_clock):
    rng = np.random.default_rng(0)
    groups = np.arange(600).reshape(-1, 4).tolist()
    net = Network.from_qubo(graph(rng, 600, 0.1) * rng.normal(size=(600, 600)), groups=groups)
    for seconds in np.geomspace(0.003, 0.03, 10):
        assert anneal(net, seconds, rng=0, threads=1).stopped == "seconds"
