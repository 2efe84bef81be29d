"""Time `device="cuda"` beside thrml and simulated-bifurcation on the same card.

    python benchmarks/gpu.py [TABLE ...]

Needs necker's extra `gpu`, thrml with JAX for CUDA, and simulated-bifurcation.
"""

import itertools
import os
import sys
from functools import partial

import numpy as np
import problems
from array_peers import bifurcator, thrml_holder
from timing import clock, per_update, row

import necker

# JAX would take most of the card's memory for itself.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# A model, its temperature and necker's chains.
SAMPLED = {
    "128x128 ferromagnet": (partial(problems.lattice, 128, 2, "ferro"), 2.27, 4096),
    "5,000 of degree 12, Gaussian": (partial(problems.random_graph, 5000, 12, "normal"), 3.5, 8192),
    "1000x1000 ferromagnet": (partial(problems.lattice, 1000, 2, "ferro"), 2.27, 64),
    "dense 1,000, Gaussian": (partial(problems.complete, 1000, "normal"), 16.0, 1024),
}
ANNEALED = {
    "dense 2,000, ±1": partial(problems.complete, 2000, "signs"),
    "dense 5,000, Gaussian": partial(problems.complete, 5000, "normal"),
    "2,000 of degree 20, ±1": partial(problems.random_graph, 2000, 20, "signs"),
    "800 of degree 48, Gaussian": partial(problems.random_graph, 800, 48, "normal"),
    "20x20x20, Gaussian": partial(problems.lattice, 20, 3, "normal"),
}


def _hold(process, temperature, sweeps):
    process.advance(sweeps, temperature)


def gibbs():
    row("Gibbs updates a ns", "Chains", "necker", "thrml", "Its chains", "Ratio")
    for name, (make, temperature, chains) in SAMPLED.items():
        network = make()
        process = necker.Chains(network, chains, rng=0, device="cuda")
        ours = 1 / per_update(partial(_hold, process), temperature, 500, chains * network.size)
        if network.graph.links > 100_000:  # thrml takes minutes to set such a model up
            row(name, chains, f"{ours:.4g}", "", "", "")
            continue
        theirs, width = max(
            (1 / per_update(thrml_holder(network, n), temperature, 50, n * network.size), n)
            for n in (512, 4096)
        )
        row(name, chains, f"{ours:.4g}", f"{theirs:.3g}", width, f"{ours / theirs:.3g}x")


def _best_second(run):
    """The peer's best settings for one second, from one trial of each."""
    trials = []
    for mode, agents in itertools.product(("discrete", "ballistic"), (128, 1024)):
        run(mode, agents, 10)
        steps = int(200 / clock(partial(run, mode, agents, 200))[0])
        trials.append((run(mode, agents, steps), mode, agents, steps))
    return min(trials)[1:]


def annealing():
    columns = "Peer's settings", "Peer (s)", "necker (s)", "Ratio", "On one core (s)"
    row("Time to an equal energy", "Energy", *columns)
    for name, make in ANNEALED.items():
        network = make()
        run = bifurcator(network, "cuda")
        settings = _best_second(run)
        seconds, energy = np.median([clock(partial(run, *settings)) for _ in range(3)], axis=0)
        call = partial(necker.anneal, network, target=energy, seconds=5, threads=1)
        times = []
        for device, count in (("cuda", 7), ("cpu", 3)):
            necker.anneal(network, sweeps=400, device=device)
            runs = [clock(partial(call, rng=k, device=device)) for k in range(count)]
            times.append(np.median([t if best.energy <= energy else np.inf for t, best in runs]))
        figures = f"{seconds:.2f}", f"{times[0]:.3g}", f"{seconds / times[0]:.3g}x"
        row(name, f"{energy:.1f}", settings, *figures, f"{times[1]:.3g}")


def tempering():
    row("infer on a 316x316 ferromagnet at T = 4", "Seconds", "ln Z")
    call = partial(necker.infer, problems.lattice(316, 2, "ferro"), 4.0, method="sampling", rng=0)
    for where in ({"device": "cuda"}, {"threads": 1}):
        call(**where)
        seconds, beliefs = clock(partial(call, **where))
        row(where, f"{seconds:.2f}", f"{beliefs.log_z:.2f} ± {beliefs.log_z_error:.2f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (gibbs, annealing, tempering)}
    for wanted in sys.argv[1:] or tables:
        tables[wanted]()
