"""The rival annealers and samplers behind one face. Building a peer's own model is never timed."""

import itertools

import dimod
import numpy as np
import openjij
from array_peers import links_of
from dwave.samplers import SimulatedAnnealingSampler, TabuSampler
from timing import clock

from necker.optimise.presolve.reduction import as_spins

# The temperature ranges tried, as shares of the root mean square input to a unit.
RANGES = list(itertools.product((0.45, 0.75, 1.1), (0.02, 0.07, 0.15)))


def to_bqm(network):
    spins = as_spins(network)
    return dimod.BQM.from_numpy_vectors(spins.linear, links_of(spins), spins.offset, "SPIN")


class Dwave:
    name = "dwave-samplers"

    def __init__(self, network):
        self.bqm = to_bqm(network)
        self.scale = np.sqrt((as_spins(network).couplings ** 2).sum() / network.size)

    def betas(self, span):
        return 1 / (span[0] * self.scale), 1 / (span[1] * self.scale)

    def anneal(self, span, sweeps, reads=1, seed=0):
        """The final energy of each read."""
        options = {"num_reads": reads, "num_sweeps": sweeps, "seed": seed}
        answer = SimulatedAnnealingSampler().sample(self.bqm, self.betas(span), **options)
        return answer.record.energy

    def hold(self, temperature, sweeps):
        options = {"beta_schedule_type": "custom", "beta_schedule": [1 / temperature]}
        options |= {"num_sweeps_per_beta": sweeps, "proposal_acceptance_criteria": "Gibbs"}
        SimulatedAnnealingSampler().sample(self.bqm, **options)


class OpenJij(Dwave):
    name = "OpenJij"

    def __init__(self, network):
        super().__init__(network)
        self.sparse = 4 * network.graph.links < network.size**2
        terms = dict(self.bqm.linear), dict(self.bqm.quadratic), self.bqm.offset
        self.model = openjij.BinaryQuadraticModel(*terms, "SPIN", sparse=self.sparse)

    def anneal(self, span, sweeps, reads=1, seed=0):
        low, high = self.betas(span)
        options = {"num_sweeps": sweeps, "beta_min": low, "beta_max": high, "sparse": self.sparse}
        # With a seed, every read of one call would be the same.
        options |= {"num_reads": reads, "seed": seed + 1 if reads == 1 else None}
        return openjij.SASampler().sample(self.model, **options).record.energy

    def hold(self, temperature, sweeps):
        """Metropolis moves, which are all it has for this model, and cheaper than Gibbs's."""
        schedule = [[1 / temperature, sweeps]]
        openjij.SASampler().sample(self.model, schedule=schedule, sparse=self.sparse)


def tabu(network, milliseconds, reads):
    options = {"timeout": milliseconds, "num_reads": reads, "seed": 0}
    bqm = to_bqm(network)
    seconds, answer = clock(lambda: TabuSampler().sample(bqm, **options))
    return seconds, answer.record.energy


def peapods_holder(side):
    from peapods import Ising

    def hold(temperature, sweeps):
        model = Ising((side, side), temperatures=np.array([temperature]))
        model.sample(sweeps, sweep_mode="gibbs", sequential=True, warmup_ratio=0.999)

    return hold
