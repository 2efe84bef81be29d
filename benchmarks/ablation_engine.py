"""The sweeps of engine/ and the special paths of model/, for ablation.py."""

import numpy as np
from scipy.sparse import coo_array

import necker
from necker.engine.choice import strategy_for
from necker.engine.scalar import Scalar
from necker.engine.words import random_words
from necker.model import terms


def sparse(rng, size=3000, degree=6, real=False):
    count = size * degree // 2
    weights = rng.normal(size=count) if real else rng.choice([-1.0, 1.0], count)
    ends = tuple(rng.integers(size, size=(2, count)))
    return necker.Network.from_ising(None, coo_array((weights, ends), (size, size)))


def lattice(rng, side=100, shuffled=False):
    sites = (rng.permutation if shuffled else np.arange)(side**2).reshape(side, side)
    ends = np.tile(sites.ravel(), 2), np.append(np.roll(sites, 1, 0), np.roll(sites, 1, 1))
    weights = rng.choice([-1.0, 1.0], 2 * side**2)
    return necker.Network.from_ising(None, coo_array((weights, ends)))


def matrix(rng, size=900):
    return np.triu(rng.normal(size=(size, size)), 1) / np.sqrt(size)


def dense(rng):
    return necker.Network.from_ising(None, matrix(rng))


def tables(rng, values):
    scopes = [tuple(rng.choice(150, 3, replace=False).tolist()) for _ in range(200)]
    return necker.Network.from_factors([(s, 1 + rng.random((values,) * 3)) for s in scopes])


def gibbs(make, sweeps, chains=64, temperature=1.0):
    def case(seed):
        run = necker.Chains(make(np.random.default_rng(seed)), chains, rng=seed, threads=1)
        return lambda: run.advance(sweeps, temperature).energies.mean()

    return case


def cooling(make, sweeps, **precision):
    def case(seed):
        rng = np.random.default_rng(seed)
        network = make(rng)

        def job():
            strategy = strategy_for(network, 0.2, **precision)
            block = strategy.block(random_words(rng, network.size), rng)
            strategy.search(block, np.geomspace(2, 0.2, sweeps))
            return strategy.energies(block).mean() + network.base_energy

        return job

    return case


def energies(seed):
    rng = np.random.default_rng(seed)
    network, states = sparse(rng), rng.choice(np.int8([-1, 1]), (2000, 3000))
    return lambda: network.energy(states).mean()


def annealing(seed):
    network = sparse(np.random.default_rng(seed), 2_000_000, 4)
    return lambda: necker.anneal(network, sweeps=30, rng=seed, threads=1).energy


def building(seed):
    couplings = matrix(np.random.default_rng(seed), 2000)
    return lambda: necker.Network.from_ising(None, couplings).graph.links


def draws(seed):
    network = sparse(np.random.default_rng(seed), 1000, 1)
    return lambda: necker.sample(network, 20_000, given={0: 1}, rng=seed, threads=1).energies.mean()


CASES = {
    "Gibbs, sparse": gibbs(sparse, 1000),
    "Gibbs, sparse, real weights": gibbs(lambda rng: sparse(rng, real=True), 1000),
    "Gibbs, sparse, one chain": gibbs(sparse, 1000, chains=1),
    "Gibbs, dense": gibbs(dense, 100, temperature=0.5),
    "Gibbs, tables of 8 entries": gibbs(lambda rng: tables(rng, 2), 1000),
    "Gibbs, tables of 216 entries": gibbs(lambda rng: tables(rng, 6), 100),
    "cooling, sparse": cooling(sparse, 2000, resolution=0.05),
    "cooling, sparse, exact weights": cooling(sparse, 2000),
    "cooling, dense": cooling(dense, 100, resolution=0.001),
    "cooling, lattice": cooling(lattice, 2000, resolution=0.05),
    "cooling, 50,000 units": cooling(lambda rng: sparse(rng, 50_000), 300, resolution=0.05),
    "annealing, 2,000,000 units": annealing,
    "cooling, shuffled lattice of 4,000,000": cooling(
        lambda rng: lattice(rng, 2000, shuffled=True), 60, resolution=0.05
    ),
    "energies of 2,000 states": energies,
    "building from a full matrix": building,
    "exact draws with evidence": draws,
}


class Uncached(Scalar):
    keeps_gaps = property(lambda self: False, lambda self, value: None)


def fresh_noise(self, block, temperatures):
    self.sample(block, temperatures, metropolis=True)


def listed(*arguments):
    return terms.gather(*arguments).listed()


def switch(path, replacement, *cases):
    return {f"necker.{path}": replacement}, cases


SPARSE = "Gibbs, sparse", "Gibbs, sparse, real weights", "cooling, sparse"
SWITCHES = {
    "Multi-spin coding": switch("engine.choice._FEW_CHAINS", 64, SPARSE[0]),
    "Scalar sweeps for few chains": switch(
        "engine.choice._FEW_CHAINS", 0, "Gibbs, sparse, one chain"
    ),
    "Cached fields in scalar sweeps": switch(
        "engine.choice.Scalar", Uncached, "Gibbs, sparse, one chain"
    ),
    "Cached fields on dense graphs": switch(
        "engine.choice.is_dense", lambda *_: False, "Gibbs, dense", "cooling, dense"
    ),
    "The 16-bit squeeze test": switch(
        "engine.multispin.strategy.MultiSpin.error", 3e4, *SPARSE[:2]
    ),
    "8-bit and 16-bit lanes": switch(
        "engine.quantisation.LANE_LIMITS", (1, 2, 2**30 - 1, 2**62), SPARSE[2]
    ),
    "Order by colour and degree": switch(
        "engine.quantisation.sweep_order",
        lambda _, widths: np.argsort(widths, kind="stable").astype(np.uint32),
        "cooling, lattice",
        "cooling, 50,000 units",
    ),
    "Breadth-first order": switch(
        "model.graph._CACHED_UNITS",
        np.inf,
        "annealing, 2,000,000 units",
        "cooling, shuffled lattice of 4,000,000",
    ),
    "Tabulated noise": switch(
        "engine.multispin.strategy.MultiSpin.search", fresh_noise, "cooling, sparse, exact weights"
    ),
    "Table entries as conjunctions": switch(
        "engine.factor_graph.tables._CONJUNCTIONS_FOR_A_LOOK_UP", 0, "Gibbs, tables of 8 entries"
    ),
    "Table entries by look-up": switch(
        "engine.factor_graph.tables._CONJUNCTIONS_FOR_A_LOOK_UP",
        np.inf,
        "Gibbs, tables of 216 entries",
    ),
    "Energies vectorised across states": switch(
        "model.energies._LEAST_STATES", np.inf, "energies of 2,000 states"
    ),
    "Links straight from a full matrix": switch(
        "model.network.gather", listed, "building from a full matrix"
    ),
    "Compiled scatter of draws": switch(
        "model.conditioning._MANY_VALUES", np.inf, "exact draws with evidence"
    ),
}
