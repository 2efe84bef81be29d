"""Time `anneal` on penalty models, the Gset records and a large dense graph.

    python benchmarks/hard_cases.py DATA [TABLE ...] [--only NAME ...] [--torch PYTHON]

DATA holds maxcut/ with best_known.csv, and formats/. PYTHON has simulated-bifurcation.
"""

import argparse
import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import penalty_models
import problems
from annealing import CORES, heading
from timing import clock, row

import necker
from necker.optimise.constrained.recognition import recognise
from necker.runtime.budget import Budget

PENALISED = {
    "assignment of 30": partial(penalty_models.assignment, 30),
    "tour of 24": partial(penalty_models.tour, 24),
    "quadratic assignment of 12": partial(penalty_models.quadratic_assignment, 12),
    "colouring of 200": partial(penalty_models.colouring, 200),
    "20 of 200": partial(penalty_models.portfolio, 200),
}

BIFURCATION = """
import time, numpy as np, torch, simulated_bifurcation as sb
torch.set_num_threads(1)
J = np.zeros((2000, 2000), np.float32)
J[np.triu_indices(2000, 1)] = np.random.default_rng(0).choice([-1, 1], size=1999000)
J = torch.tensor(J + J.T)
def run(steps):
    sb.set_env(time_step=0.7, pressure_slope=1 / (0.7 * steps))
    began = time.perf_counter()
    model = sb.core.Ising(-J, torch.zeros(2000), dtype=torch.float32)
    options = dict(mode="discrete", early_stopping=False, verbose=False)
    spins = model.minimize(agents=16, max_steps=steps, **options).reshape(-1, 16)
    return time.perf_counter() - began, ((J.sum() - (spins * (J @ spins)).sum(0)) / 4).max().item()
run(20)
steps = int(5 * 300 / run(300)[0])
for seed in range(3):
    torch.manual_seed(seed)
    print(*run(steps))
"""


def penalties(options):
    title = "Ten shuffled models of each kind, at most 5 s each on one core"
    heading(title, "", "feasible", "optimal", "median, s", "slowest, s")
    tour = necker.read(Path(options.data, "formats/tsp12_qubo.txt.gz"), "qubo")
    cells = np.arange(144).reshape(12, 12)
    known = penalty_models.Model(tour, [(units, 1) for units in (*cells, *cells.T)], -304.105966)
    for name, make in ({"tsp12": lambda style, seed: known} | PENALISED).items():
        results = []
        for seed in range(100, 110):
            model = make(penalty_models.STYLES[seed // 2 % 4], seed)
            solve = partial(necker.anneal, model.network, rng=seed, threads=1)
            solve(sweeps=1)
            seconds, best = clock(partial(solve, 5, target=(target := model.optimum + 1e-7)))
            results.append((model.is_feasible(best.state), best.energy <= target, seconds))
        feasible, optimal, times = np.array(results).T
        counts = (f"{flags.sum():g} of 10" for flags in (feasible, optimal))
        row(name, *counts, f"{np.median(times):.3f}", f"{times.max():.3f}")


def looking(options):
    heading("Looking for constraints where there are none", "", "ms")
    rng = np.random.default_rng(0)
    files = {name: network for name, network, _ in problems.best_known(options.data)}
    conflicts = np.triu(rng.random((2000, 2000)) < 0.05, 1)
    networks = {name: files[name] for name in ("G1", "G81", "bqp1000-2")} | {
        "100,000, Gaussian with fields": problems.random_graph(100_000, 6, "normal", fields=True),
        "K2000r": problems.complete(2000, "signs"),
        "independent set of 2,000, degree 100": necker.Network.from_qubo(
            2 * conflicts - np.eye(2000)
        ),
    }
    for name, network in networks.items():
        assert not recognise(network, Budget())
        row(name, f"{1e3 * clock(partial(recognise, network, Budget()))[0]:.3g}")


def gset(options):
    """The Gset files that were asked for, with the kernels loaded."""
    for name, network, value in problems.best_known(options.data):
        if name[0] == "G" and (not options.only or name in options.only):
            necker.anneal(network, 0.05)
            yield name, network, value


def records(options):
    os.sched_setaffinity(0, CORES)
    heading("One run of at most 60 s on two cores", "", "best known", "found", "s", "gap at 8 s")
    for name, network, value in gset(options):
        best = necker.anneal(network, 60, target=value, rng=0, threads=2)
        early = best.history[best.history[:, 0] <= 8, 1].max()
        row(
            name, f"{value:g}", f"{best.value:g}", f"{best.seconds:.3g}", f"{1 - early / value:.3%}"
        )


def eight_seconds(options):
    os.sched_setaffinity(0, CORES)
    heading("One run of at most 8 s on two cores", "", "best known", "found", "gap")
    for name, network, value in gset(options):
        if name in ("G35", "G55", "G67", "G70", "G81"):
            found = necker.anneal(network, 8, target=value, rng=1, threads=2).value
            row(name, f"{value:g}", f"{found:g}", f"{1 - found / value:.3%}")


def confidence(options):
    os.sched_setaffinity(0, CORES)
    title = "Seconds to the best known cut on two cores, in runs of at most 2 s"
    heading(title, "", "hits", "median", "slowest", "99% time")
    for name, network, value in gset(options):
        if name in ("G14", "G22"):
            runs = [necker.anneal(network, 2, target=value, rng=k, threads=2) for k in range(40)]
            times, hits = [run.seconds for run in runs], sum(run.value >= value for run in runs)
            # The time to a hit is taken to be exponential.
            cells = np.median(times), max(times), np.log(100) * sum(times) / (hits or np.nan)
            row(name, f"{hits} of {len(runs)}", *(f"{cell:.2f}" for cell in cells))


def dense(options):
    heading("K2000r on one core", "", "seconds", "cuts", "median")
    network = problems.complete(2000, "signs")
    total = network.couplings.sum() / 2
    necker.anneal(network, 0.1, threads=1)
    runs = [clock(partial(necker.anneal, network, 0.5, rng=k, threads=1)) for k in range(9)]
    results = {"necker": [(seconds, (total - best.energy) / 2) for seconds, best in runs]}
    if options.torch:
        lines = subprocess.check_output([options.torch, "-c", BIFURCATION], text=True).splitlines()
        results["simulated-bifurcation"] = [tuple(map(float, line.split())) for line in lines]
    for name, pairs in results.items():
        seconds, cuts = np.array(pairs).T
        listed = ", ".join(f"{cut:g}" for cut in np.sort(cuts))
        row(name, f"{np.median(seconds):.2f}", listed, f"{np.median(cuts):g}")


TABLES = {f.__name__: f for f in (penalties, looking, records, eight_seconds, confidence, dense)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--only", nargs="+", help="the Gset files to run")
    parser.add_argument("--torch", metavar="PYTHON")
    arguments = parser.parse_args()
    for table in arguments.tables or TABLES:
        os.sched_setaffinity(0, {min(CORES)})
        TABLES[table](arguments)
