"""Time infer, sample, Chains and Hypotheses through each interface, beside their peers.

    python benchmarks/width_probabilities.py PYTHON [bayes] [spins] [chains] [commands]

PYTHON is an interpreter of the same version as this one that has pgmpy.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sampling import random_graph
from sampling_peers import bqm_of, thrml_program
from side_by_side import NECKER, print_head, print_row

import necker

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import sampling_models as models

# Independent draws for the standard error of 0.003 at which `infer` stops.
DRAWS_FOR_AN_ANSWER = 28_000
READ = """
import sys
from pgmpy.readwrite import UAIReader
model = UAIReader(sys.argv[1]).get_model()
"""
INFER = """
from pgmpy.inference import VariableElimination
engine = VariableElimination(model)
for name in model:
    print(engine.query([name], show_progress=False))
"""
SAMPLE = """
model.simulate(int(sys.argv[2]), show_progress=False).to_csv(sys.argv[3], index=False)
"""


def bayes_net(size, window, seen):
    """Tables of two causes each, drawn from the `window` before; and `seen` values of effects."""
    factors, rows = models.bayes_net(size, 0.1, np.random.default_rng(1), window)
    return factors, {int(v): int(rows[0, v]) for v in np.linspace(size - 1, 8, seen).astype(int)}


def hypotheses_of(factors):
    model = necker.Hypotheses()
    for (*causes, name), table in factors:
        if causes:
            model.cue(name, causes, table=table[..., 1])
        else:
            model.add(name, table[1])
    return model.network()


def pgmpy_model(factors):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(f"v{scope[-1]}" for scope, _ in factors)
    for scope, table in factors:
        *causes, name = (f"v{v}" for v in scope)
        model.add_edges_from((cause, name) for cause in causes)
        rows = np.reshape(table, (-1, 2)).T
        model.add_cpds(TabularCPD(name, 2, rows, causes or None, [2] * len(causes) or None))
    return model


def our_bayes(job, shape, n):
    factors, given = bayes_net(*shape)
    network = hypotheses_of(factors)
    return {
        "build": lambda: necker.infer(hypotheses_of(factors), given=given)[0],
        "infer": lambda: necker.infer(network, given=given, rng=0),
        "sample": lambda: necker.sample(network, n, given=given, rng=0),
    }[job]


def pgmpy_bayes(packages, job, shape, n):
    sys.path.append(packages)
    from pgmpy import config
    from pgmpy.inference import VariableElimination
    from pgmpy.sampling import BayesianModelSampling

    factors, given = bayes_net(*shape)
    model, given = pgmpy_model(factors), {f"v{v}": x for v, x in given.items()}
    config.set_show_progress(False)

    def query(model, names):
        engine = VariableElimination(model)
        return [engine.query([name], given) for name in names if name not in given]

    def draw(method):
        return getattr(BayesianModelSampling(model), method)([*given.items()], n)

    if job == "build":
        return lambda: query(pgmpy_model(factors), ["v0"])
    if job == "sample":
        return partial(draw, "rejection_sample")
    # Likelihood weighting is credited with the full worth of every draw.
    return partial(draw, "likelihood_weighted_sample") if n else partial(query, model, [*model])


def bayes(python):
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = subprocess.check_output([python, "-c", where], text=True).strip()
    for job, shape, n in (
        ("build", (10, 4, 1), 0),
        ("build", (300, 6, 10), 0),
        ("infer", (10, 4, 0), 0),
        ("infer", (100, 6, 10), 0),
        ("infer", (400, None, 2), DRAWS_FOR_AN_ANSWER),
        ("sample", (10, 4, 1), 100),
        ("sample", (100, 6, 0), 100_000),
        ("sample", (400, None, 2), 100),
        ("sample", (400, None, 0), 20_000),
    ):
        title = {"build": "Build, then one marginal", "infer": "All marginals"}
        size = f"{'Bayes' if shape[1] else 'Wide Bayes'} net of {shape[0]}, {shape[2]} given"
        print_row(
            title.get(job, f"{n:,} draws"),
            "`Hypotheses`" if job == "build" else f"`{job}`",
            size,
            partial(our_bayes, job, shape, n),
            {"pgmpy": partial(pgmpy_bayes, packages, job, shape, n)},
        )


def spin_model(kind, size, seen=0):
    """A network, its temperature, and the values of its first `seen` spins."""
    rng, given = np.random.default_rng(2), dict.fromkeys(range(seen), 1)
    if kind == "lattice":
        return models.torus(round(size**0.5)), 3.0, given
    if kind == "sparse":
        return random_graph(size, 8, rng), 1.3, given
    couplings = np.triu(rng.normal(size=(size, size)), 1) / np.sqrt(size)
    return necker.Network.from_ising(0.2 * rng.normal(size=size), couplings), 1.3, given


def our_spins(model, n):
    network, temperature, given = spin_model(*model)
    ask = partial(necker.sample, network, n) if n else partial(necker.infer, network)
    return partial(ask, temperature, given=given, rng=0)


def dwave_reads(model, n, sweeps, rule="Metropolis"):
    """Without `sweeps`, it gets the fewest that bring the mean energy within 0.2 deviations."""
    from dwave.samplers import SimulatedAnnealingSampler

    network, temperature, given = spin_model(*model)
    whole = bqm_of(network)

    def read(n, sweeps):
        bqm = whole.copy() if given else whole
        bqm.fix_variables(given)
        schedule = {"beta_schedule_type": "custom", "beta_schedule": [1 / temperature]}
        schedule |= {"num_sweeps_per_beta": sweeps, "proposal_acceptance_criteria": rule}
        return SimulatedAnnealingSampler().sample(bqm, num_reads=n, seed=0, **schedule)

    if not sweeps:
        truth, sweeps = necker.sample(network, 500, temperature, given=given, rng=0).energies, 2
        while abs(read(100, sweeps).record.energy.mean() - truth.mean()) > 0.2 * truth.std():
            sweeps += -(-sweeps // 2)
    return partial(read, n or DRAWS_FOR_AN_ANSWER, sweeps)


def describe(kind, size, seen=0):
    return f"{size:,} spins, {kind}" + f", {seen} given" * bool(seen)


def spins(_):
    for model, n in (
        (("dense", 10), 100),
        (("dense", 10, 2), 100_000),
        (("sparse", 1000), 100),
        (("sparse", 1000, 100), 10_000),
        (("sparse", 10_000), 100),
        (("dense", 300), 100),
        (("dense", 300), 5000),
        (("sparse", 200), 0),
        (("sparse", 1000, 100), 0),
    ):
        peers = {"dwave": partial(dwave_reads, model, n, 0)}
        job = (f"{n:,} draws", "`sample`") if n else ("All marginals", "`infer`")
        print_row(*job, describe(*model), partial(our_spins, model, n), peers)


def our_chains(model, count, sweeps):
    network, temperature, given = spin_model(*model)
    return lambda: necker.Chains(network, count, given, rng=0).advance(sweeps, temperature).states


def thrml_chains(model, count, sweeps):
    network, temperature, _ = spin_model(*model)
    starts = np.random.default_rng(0).choice([-1, 1], (count, network.size))
    return thrml_program(network, temperature, starts, sweeps, 1)


def peapods_chains(model, count, sweeps):
    from peapods import Ising

    shape, temperatures = (round(model[1] ** 0.5),) * 2, np.full(count, spin_model(*model)[1])
    return lambda: Ising(shape, temperatures=temperatures).sample(sweeps, sweep_mode="gibbs")


def chains(_):
    for model, count, sweeps in (
        (("dense", 10), 1, 100),
        (("sparse", 1000), 1, 1000),
        (("sparse", 1000, 100), 64, 100),
        (("lattice", 10_000), 64, 100),
        (("dense", 1000), 64, 20),
    ):
        task = model, count, sweeps
        peers = {"dwave": partial(dwave_reads, *task, "Gibbs")}
        if model[0] == "lattice":
            peers |= {
                "thrml": partial(thrml_chains, *task),
                "peapods": partial(peapods_chains, *task),
            }
        job = f"{count} x {sweeps:,} sweeps"
        print_row(job, "`Chains`", describe(*model), partial(our_chains, *task), peers)


def write_uai(path, factors):
    lines = ["BAYES", len(factors), " ".join("2" * len(factors)), len(factors)]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope, _ in factors]
    lines += [" ".join(map(str, [np.size(x), *np.ravel(x).round(6)])) for _, x in factors]
    path.write_text("\n".join(map(str, lines)))


def commands(python):
    with tempfile.TemporaryDirectory() as folder:
        path, theirs, out = (Path(folder, x) for x in ("net.uai", "pgmpy.uai", "draws.csv"))
        for size, n in ((10, 0), (100, 0), (10, 100), (100, 50_000)):
            factors = bayes_net(size, 6, 0)[0]
            write_uai(path, factors)
            # pgmpy takes a table's first axis for that of the effect.
            write_uai(theirs, [(scope, np.moveaxis(table, -1, 0)) for scope, table in factors])
            ours = ["sample", path, "-n", str(n), "-o", out] if n else ["infer", path]
            print_row(
                f"{n:,} draws to CSV" if n else "All marginals",
                f"`necker {ours[0]}`",
                f"Bayes net of {size}",
                [NECKER, *ours],
                {"pgmpy": [python, "-c", READ + (SAMPLE if n else INFER), theirs, str(n), out]},
            )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print_head()
    for part in (bayes, spins, chains, commands):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(sys.argv[1])
