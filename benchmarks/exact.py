"""Check exact inference against published answers, and time it beside pgmpy.

    python benchmarks/exact.py FOLDER [--pgmpy PYTHON]

FOLDER holds NAME.uai with NAME.uai.evid, NAME.uai.MAR and NAME.uai.PR, and perhaps expected.csv
with the columns model and exact_max_ln_weight. PYTHON is an interpreter that has pgmpy.
"""

import argparse
import csv
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import necker
from necker.elimination.bucket_elimination import best_state
from necker.elimination.ordering import find_order, variable_graph

PEER = Path(__file__).with_name("exact_pgmpy.py")


def fastest(function, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def agrees(found, words):
    """Whether each number rounds to the six digits that were published."""
    published = np.array(words, float)
    last_digit = 10 ** (np.floor(np.log10(np.maximum(abs(published), 1e-140))) - 5)
    return bool((abs(found - published) <= 0.51 * last_digit).all())


def time_pgmpy(python, path, net, beliefs):
    """Seconds for one marginal, in the faster of pgmpy's default order and necker's."""
    order = find_order(variable_graph(net), net.variables.sizes, 2**32, slack=64).variables.tolist()
    target = next(v for v in reversed(order) if v not in net.evidence)
    order = [v for v in order if v != target and v not in net.evidence]
    task = {"path": str(path), "evidence": list(net.evidence.items()), "target": target}
    task |= {"orders": ["greedy", order], "truth": list(beliefs.by_name[target].values())}
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [python, PEER, json.dumps(task)]
    run = subprocess.run(command, capture_output=True, env=os.environ | threads, check=True)
    return json.loads(run.stdout)


def published_models(folder, python):
    weights = {}
    if (folder / "expected.csv").exists():
        rows = csv.DictReader((folder / "expected.csv").read_text().splitlines())
        weights = {row["model"]: float(row["exact_max_ln_weight"]) for row in rows}
    print("| Model | Marginals, log Z, best state | necker, all marginals (s) ", end="")
    print("| pgmpy, one marginal (s) | Ratio |\n|---|---|--:|--:|--:|")
    for path in sorted(folder.glob("*.uai")):
        net = necker.read(path, evidence=path.with_name(f"{path.name}.evid"))
        seconds, beliefs = fastest(lambda net=net: necker.infer(net))
        found = [x for p in beliefs.by_name.values() for x in (len(p), *p.values())]
        checks = [
            agrees(np.array(found), Path(f"{path}.MAR").read_text().split()[2:]),
            agrees(beliefs.log_z / np.log(10), Path(f"{path}.PR").read_text().split()[1]),
        ]
        if path.stem in weights:
            checks.append(abs(net.value(best_state(net, 2**32)) - weights[path.stem]) < 1e-5)
        row = [path.stem, "match" if all(checks) else f"DIFFER {checks}", f"{seconds:.2g}"]
        if peer := python and time_pgmpy(python, path, net, beliefs):
            row += [f"{peer:.2g}", f"{peer / seconds:.1f}"]
        else:
            row += ["no answer" if python else "not run", ""]
        print(f"| {' | '.join(row)} |", flush=True)


def made_models():
    rng = np.random.default_rng(0)

    def glass(size, first, second):
        J = sparse.coo_array((rng.normal(size=len(first)), (first, second)), shape=(size, size))
        return necker.Network.from_ising(rng.normal(size=size), J)

    def grid(height, width):
        cells = rng.permutation(height * width).reshape(height, width)
        ends = np.append(cells[1:], cells[:, 1:]), np.append(cells[:-1], cells[:, :-1])
        return glass(cells.size, *ends)

    def refuse(net):
        try:
            necker.infer(net, method="exact")
        except ValueError:
            return
        raise AssertionError("expected a refusal")

    later = np.arange(1, 10**6)
    J, strip = rng.normal(size=(10, 10)), grid(10, 10)
    cases = {
        "10 units, all linked: build and infer": (
            lambda J: necker.infer(necker.Network.from_qubo(J), given={0: 1}),
            J,
        ),
        "10 x 10 grid: 100,000 draws": (lambda net: necker.sample(net, 100_000), strip),
        "12 x 300 grid, shuffled: infer": (necker.infer, grid(12, 300)),
        "Chain of 1,000,000: infer": (necker.infer, glass(10**6, later, later - 1)),
        "Random tree of 1,000,000: infer": (necker.infer, glass(10**6, later, rng.integers(later))),
        "1,000 x 1,000 grid, shuffled: refuse as too wide": (refuse, grid(1000, 1000)),
        "100,000 units of degree 6: refuse as too wide": (
            refuse,
            glass(10**5, *rng.integers(10**5, size=(2, 300_000))),
        ),
    }
    print("\n| Question | Seconds |\n|---|--:|")
    for name, (ask, model) in cases.items():
        print(f"| {name} | {fastest(lambda ask=ask, model=model: ask(model))[0]:.2g} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--pgmpy", metavar="PYTHON")
    arguments = parser.parse_args()
    if arguments.folder:
        published_models(arguments.folder, arguments.pgmpy)
    made_models()
