"""The rivals that run on a CPU or a GPU alike: thrml and simulated-bifurcation."""

import numpy as np


def links_of(spins):
    first, second = spins.graph.owners(), spins.graph.neighbours
    once = first < second
    return first[once].astype(int), second[once].astype(int), spins.couplings[once]


def thrml_holder(network, chains=64):
    """A function of a temperature and a number of sweeps, with the colours that necker uses."""
    import jax
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram, hinton_init

    nodes, colours = [SpinNode() for _ in range(network.size)], network.graph.colours
    first, second, couplings = links_of(network)
    edges = [(nodes[i], nodes[j]) for i, j in zip(first, second, strict=True)]
    blocks = [Block([nodes[i] for i in np.flatnonzero(colours == c)]) for c in np.unique(colours)]
    keys, compiled = jax.random.split(jax.random.key(0), chains), {}

    def hold(temperature, sweeps):
        if sweeps not in compiled:
            terms = (jax.numpy.array(x) for x in (-network.linear, -couplings, 1 / temperature))
            model = IsingEBM(nodes, edges, *terms)
            program, plan = IsingSamplingProgram(model, blocks, []), SamplingSchedule(sweeps, 1, 1)
            run = jax.vmap(lambda key, at: sample_states(key, program, plan, at, [], [blocks[0]]))
            compiled[sweeps] = jax.jit(run), hinton_init(keys[0], model, blocks, (chains,))
        run, start = compiled[sweeps]
        jax.block_until_ready(run(keys, start))

    return hold


def bifurcator(spins, device):
    """A function that gives the best energy of so many agents, for a network without fields."""
    import simulated_bifurcation as sb
    import torch

    # TensorFloat-32 lets the products use the card's matrix units.
    torch.set_float32_matmul_precision("high")
    first, second, couplings = links_of(spins)
    matrix = torch.zeros((spins.size, spins.size), device=device)
    matrix[first, second] = matrix[second, first] = -torch.tensor(couplings).to(matrix)
    model = sb.core.Ising(matrix, device=device)

    def run(mode, agents, steps):
        sb.set_env(time_step=0.7, pressure_slope=1 / (0.7 * steps))
        options = {"mode": mode, "early_stopping": False, "verbose": False}
        states = model.minimize(agents=agents, max_steps=steps, **options)
        best = states[:, (states * (matrix @ states)).sum(0).argmax()]
        return spins.energy(np.where(best.cpu().numpy() > 0, 1, -1))

    return run
