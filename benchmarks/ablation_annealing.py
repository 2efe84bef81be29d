"""The methods of `anneal`, for ablation.py.

Most cases are timed to the energy that a search of a set number of sweeps reaches, for at most
3 s. The figure is the share of that energy by which a run ends short.
"""

from functools import cache, partial

import numpy as np
import penalty_models
import problems
from scipy import sparse

import necker
from necker.optimise.constrained.structure import Structure
from necker.optimise.presolve.reduction import Reduction
from necker.optimise.simulated_annealing.restarts import luby

SEED, MOST_SECONDS = 2027, 3


def components():
    parts = [problems.random_graph(500, 8, "normal", seed=SEED + k).weights for k in range(8)]
    return necker.Network.from_ising(None, sparse.triu(sparse.block_diag(parts)))


def strip():
    """A lattice 6 wide, with its diagonals."""
    units = np.arange(3000).reshape(-1, 6)
    ends = [
        (units[1:], units[:-1]),
        (units[:, 1:], units[:, :-1]),
        (units[1:, 1:], units[:-1, :-1]),
    ]
    first, second = (np.concatenate([pair[k].ravel() for pair in ends]) for k in range(2))
    couplings = np.random.default_rng(SEED).normal(size=len(first))
    return necker.Network.from_ising(
        None, sparse.coo_array((couplings, (first, second)), [3000] * 2)
    )


def conflicts(units, density):
    return sparse.triu(sparse.random_array((units, units), density=density, rng=SEED) > 0, 1) * 1.0


def independent_set(units, density):
    return necker.Network.from_qubo(2 * conflicts(units, density) - sparse.eye_array(units))


def dense_colouring(vertices, colours):
    costs = sparse.kron(conflicts(vertices, 0.5), sparse.eye_array(colours))
    groups = np.arange(vertices * colours).reshape(vertices, colours).tolist()
    return necker.Network.from_qubo(costs, groups=groups)


def plant_layout(size):
    """Flows of very unequal sizes between clustered sites, with penalties for the permutation."""
    rng, same = np.random.default_rng(SEED), np.eye(size)
    sites = rng.normal(rng.random((5, 2)).repeat(size // 5, axis=0), 0.03)
    distances = np.linalg.norm(sites[:, None] - sites, axis=2)
    flows = np.floor(10 ** rng.uniform(-4, 4, (size, size))) * (1 - same)
    rules = np.kron(same, 1 - 2 * same) + np.kron(1 - 2 * same, same)
    penalty = 4 * flows.sum(axis=1).max()
    return necker.Network.from_qubo(np.kron(flows, distances) + penalty * rules, 2 * size * penalty)


# Each network, and the sweeps that set its target.
NETWORKS = {
    "plane, 60 x 60": (partial(problems.lattice, 60, 2, "normal", SEED), 1500),
    "plane, 550 x 550": (partial(problems.lattice, 550, 2, "normal", SEED), 300),
    "cube, 11 x 11 x 11": (partial(problems.lattice, 11, 3, "normal", SEED), 3000),
    "3,000 of degree 3": (partial(problems.random_graph, 3000, 3, "normal", seed=SEED), 2000),
    "900 of degree 14": (partial(problems.random_graph, 900, 14, "signs", seed=SEED), 4000),
    "40,000 of degree 7": (partial(problems.random_graph, 40_000, 7, "signs", seed=SEED), 150),
    "scale-free, 2,000": (partial(problems.scale_free, 2000, "normal", SEED), 2000),
    "dense, 500": (partial(problems.complete, 500, "normal", SEED), 3000),
    "tour of 30": (lambda: penalty_models.tour(30, "textbook", SEED).network, 300),
    "colouring of 300": (lambda: penalty_models.colouring(300, "textbook", SEED).network, 300),
    "independent set of 1,000": (partial(independent_set, 1000, 0.1), 2000),
    "200 in 24 colours": (partial(dense_colouring, 200, 24), 600),
    "layout of 45": (partial(plant_layout, 45), 800),
}


@cache
def with_target(name):
    make, sweeps = NETWORKS[name]
    network = make()
    runs = [necker.anneal(network, sweeps=sweeps, rng=SEED + k, threads=1) for k in range(3)]
    return network, np.median([run.energy for run in runs])


def to_target(name, seed):
    network, target = with_target(name)

    def job():
        best = necker.anneal(network, MOST_SECONDS, target=target, rng=seed, threads=1)
        return max(best.energy - target, 0) / max(abs(target), 1)

    return job


def by_default(make, seed, **options):
    network = make()
    return lambda: necker.anneal(network, rng=seed, threads=1, **options).energy


def luby_always(restarts):
    return 160 * luby(len(restarts.trail))


def doubling_always(restarts):
    return min(2 * restarts.last, 1.5 * restarts.done)


CASES = {name: partial(to_target, name) for name in NETWORKS} | {
    "8 components, 1,000 sweeps: energy": partial(by_default, components, sweeps=1000),
    "strip, no limit: energy": partial(by_default, strip),
    "degree 6, 500,000, 0.1 s: energy": partial(
        by_default, cache(partial(problems.random_graph, 500_000, 6, "signs")), seconds=0.1
    ),
}
PLANE, VAST, CUBE, THIN, THICK, LARGE, HUBS, DENSE, TOUR, COLOURS, *OTHERS = CASES
SET, GROUPS, LAYOUT, PARTS, STRIP, LATE = OTHERS
GLASSES = [CUBE, THIN, THICK, HUBS, DENSE]
SA = "necker.optimise.simulated_annealing"
SWITCHES = {
    "Removing units": (
        {"necker.optimise.presolve.presolved.reduce": lambda network, _: Reduction(network)},
        [PLANE, THIN],
    ),
    "Elimination": ({"necker.optimise.exact.methods.best_state": lambda *_: None}, [STRIP]),
    "Components apart": ({f"{SA}.choice.large_components": lambda _: []}, [PARTS]),
    "Selection in the population": ({f"{SA}.population_annealing._TURNOVER": 0}, GLASSES),
    "Partition crossover": ({f"{SA}.spins.cross": lambda *_: None}, [PLANE, CUBE, THIN]),
    "Genetic renormalisation": (
        {f"{SA}.spins.SpinAnnealer.combine": lambda _, base, *rest: base},
        [PLANE, CUBE, THIN, HUBS],
    ),
    "Tiles": ({f"{SA}.spins.tiles": lambda *_: []}, [VAST]),
    "One long chain": ({f"{SA}.spins._LARGE": np.inf}, [LARGE]),
    "Reheating the best": ({f"{SA}.restarts._REHEAT": 0.0}, [*GLASSES, LARGE]),
    "Doubling while rounds gain, for Luby's sequence throughout": (
        {f"{SA}.restarts.Restarts._wish": luby_always},
        [*GLASSES, LARGE],
    ),
    "Luby's sequence, for doubling throughout": (
        {f"{SA}.restarts.Restarts._wish": doubling_always},
        GLASSES,
    ),
    "Single chain when late": ({"necker.optimise.job.seconds_to_set_up": lambda _: 0}, [LATE]),
    "Recognising constraints": (
        {"necker.optimise.job.recognise": lambda *_: Structure()},
        [TOUR, COLOURS],
    ),
    "NuMVC, TabuCol and robust tabu search": (
        {"necker.optimise.job.walker_for": lambda *_: None},
        [SET, COLOURS, GROUPS, LAYOUT],
    ),
    "Memetic crossover, for restarts of tabu search": (
        {"necker.optimise.tabu.memetic._MEMBERS": np.inf},
        [GROUPS, LAYOUT],
    ),
    "2-opt": ({"necker.optimise.constrained.annealer.Tours.of": lambda _: None}, [TOUR]),
}
