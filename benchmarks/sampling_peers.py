"""Independent draws a second from thrml, dwave-samplers and peapods, on one core.

Each is timed on its sweeps alone: building, compiling and burn-in are free. Chains start from
states in equilibrium, and are read every `apart` sweeps.
"""

import time

import numpy as np
from scipy import sparse


def memory(series):
    """The integrated autocorrelation time of the rows of a (chains, steps) array, in steps."""
    series = series - series.mean()
    steps = series.shape[1]
    spectrum = abs(np.fft.rfft(series, 2 * steps)) ** 2
    covariances = np.fft.irfft(spectrum.mean(axis=0))[:steps] / np.arange(steps, 0, -1)
    pairs = covariances[: steps // 2 * 2].reshape(-1, 2).sum(axis=1) / max(covariances[0], 1e-12)
    # Geyer's rule: stop at the first pair of lags whose sum is not positive.
    return 2 * pairs[: np.argmax(np.append(pairs, 0) <= 0)].sum() - 1


def _slowest_unit(states):
    """Picked out on half of the chains and measured on the rest, so that luck plays no part."""
    bits = states[::2] > 0
    on = bits.mean(axis=(0, 1))
    changes = (bits[:, 1:] != bits[:, :-1]).mean(axis=(0, 1)) / (on * (1 - on) + 1e-9)
    return memory(states[1::2, :, np.where(abs(on - 0.5) < 0.45, changes, np.inf).argmin()])


def worth(network, states):
    """How many independent draws (chains, steps, units) states are worth, in two senses.

    The first goes by the slower of energy and magnetisation, and the second by the slowest unit as
    well. Without fields, a sampler that knows it can flip all units, so only sizes count.
    """
    fields, magnetisations = network.linear.any(), states.mean(axis=2)
    watched = network.energy(states), magnetisations if fields else abs(magnetisations)
    sums = max(1, *map(memory, watched))
    units = _slowest_unit(states) if fields else 1
    return states.shape[0] * states.shape[1] / np.array([sums, max(sums, units)])


def _links(network):
    upper = sparse.triu(network.weights).tocoo()
    return upper.row, upper.col, upper.data / -4


def bqm_of(network):
    import dimod

    return dimod.BQM.from_numpy_vectors(network.linear, _links(network), 0, "SPIN")


def dwave(network, temperature, starts, apart, steps, rule):
    from dwave.samplers import SimulatedAnnealingSampler

    model = bqm_of(network)
    options = {"beta_schedule_type": "custom", "beta_schedule": [1 / temperature]}
    options |= {"proposal_acceptance_criteria": rule}

    def advance(states, sweeps, seed):
        start = states, range(network.size)
        found = SimulatedAnnealingSampler().sample(
            model, initial_states=start, num_sweeps_per_beta=sweeps, seed=seed, **options
        )
        return found.record.sample[:, np.argsort(list(found.variables))], found.info["timing"]

    trace = [starts]
    for step in range(steps):
        trace.append(advance(trace[-1], apart, step)[0])
    # One long run, so that the cost of starting a read is left out as well.
    sweeps = 10**7 // network.size
    seconds = advance(starts[:1], sweeps, 0)[1]["sampling_ns"] * 1e-9 / sweeps
    return worth(network, np.stack(trace[1:], axis=1)) / (seconds * len(starts) * apart * steps)


def thrml_program(network, temperature, starts, apart, steps):
    """A compiled call that returns the bits of each chain at each step."""
    import jax
    import jax.numpy as jnp
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram

    nodes, (first, second, couplings) = [SpinNode() for _ in range(network.size)], _links(network)
    edges = [(nodes[i], nodes[j]) for i, j in zip(first, second, strict=True)]
    terms = jnp.array(-network.linear), jnp.array(-couplings), jnp.array(1 / temperature)
    colours = network.graph.colours
    members = [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]
    blocks = [Block([nodes[i] for i in units]) for units in members]
    program = IsingSamplingProgram(IsingEBM(nodes, edges, *terms), blocks, [])
    schedule = SamplingSchedule(apart, steps, apart)
    run = jax.vmap(lambda key, x: sample_states(key, program, schedule, x, [], [Block(nodes)])[0])
    inputs = jax.random.split(jax.random.key(0), len(starts)), [starts[:, x] > 0 for x in members]
    compiled = jax.jit(run).lower(*inputs).compile()
    return lambda: np.asarray(compiled(*inputs))


def thrml(network, temperature, starts, apart, steps):
    run = thrml_program(network, temperature, starts, apart, steps)
    began = time.perf_counter()
    bits = run()
    seconds = time.perf_counter() - began
    return worth(network, network.from_bits(bits)) / seconds


def peapods(side, temperature, mode):
    """A Metropolis sweep and a cluster move in turn, judged by the squared magnetisation alone."""
    from peapods import Ising

    model, sweeps = Ising((side, side), temperatures=np.array([temperature])), 15_000_000 // side**2
    options = {"cluster_update_interval": 1, "cluster_mode": mode, "sequential": True}
    model.sample(200, **options)
    began = time.perf_counter()
    model.sample(sweeps, warmup_ratio=0, autocorrelation_max_lag=100, **options)
    # Its autocorrelation time is one half for independent draws.
    return sweeps / max(2 * model.mags2_tau[0], 1) / (time.perf_counter() - began)
