"""Test log-likelihoods on the binary density benchmarks, on one core.

    python benchmarks/density.py FOLDER [--peers --rbms PYTHON] [--longer] [--only SET...]

FOLDER holds SET.npz, with arrays train, valid and test, and published.csv.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import block_array, csr_array
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

from necker import BoltzmannMachine, Network

SETS = ["nltcs", "plants", "baudio", "jester", "bnetflix", "accidents", "dna", "mushrooms"]
PEER_SECONDS = 20
# The best settings of shorter runs over wider grids. Validation rows choose between the two rates.
SCIKIT = {"nltcs": 32, "plants": 32, "dna": 100, "baudio": 100}
SCIKIT_RATES = (0.005, 0.015)
RBMS_RATES = {
    "nltcs": (0.005, 0.015),
    "plants": (0.05, 0.15),
    "dna": (0.05, 0.15),
    "baudio": (0.05, 0.15),
}


def as_machine(weights, visible_biases, hidden_biases):
    """A peer's weights in necker, so that every model is scored in the same way."""
    links = block_array([[None, csr_array(weights)], [csr_array(weights.T), None]])
    network = Network(links, np.append(visible_biases, hidden_biases))
    return BoltzmannMachine.from_network(network, len(weights), random_state=0)


def scikit_machine(rows, hidden, rate):
    rows = np.random.default_rng(0).permutation(rows).astype(np.float32)
    machine = BernoulliRBM(hidden, learning_rate=rate, batch_size=64, n_iter=20, random_state=0)
    began = time.process_time()
    machine.fit(rows)
    machine.set_params(n_iter=int(20 * PEER_SECONDS / (time.process_time() - began))).fit(rows)
    return as_machine(machine.components_.T, machine.intercept_visible_, machine.intercept_hidden_)


def rbms_machine(python, path, rate):
    with tempfile.TemporaryDirectory() as folder:
        out, script = Path(folder) / "out.npz", Path(__file__).with_name("density_rbms.py")
        subprocess.run([python, script, path, str(rate), str(PEER_SECONDS), out], check=True)
        return as_machine(*np.load(out).values())


def compare_peers(folder, names, python):
    print("| Set | BernoulliRBM | rbms |\n|---|--:|--:|")
    for name in (name for name in names if name in SCIKIT):
        data, scores = np.load(folder / f"{name}.npz"), []
        for machines in (
            [scikit_machine(data["train"], SCIKIT[name], rate) for rate in SCIKIT_RATES],
            [rbms_machine(python, folder / f"{name}.npz", rate) for rate in RBMS_RATES[name]],
        ):
            best = max(machines, key=lambda machine: machine.score(data["valid"]))
            # The low end of the bracket on log Z is the reading most favourable to the peer.
            scores.append(best.score(data["test"]) + best.log_z_.value - best.log_z_.low)
        print(f"| {name} | {scores[0]:.2f} | {scores[1]:.2f} |", flush=True)


def measure(folder, names):
    best = pd.read_csv(folder / "published.csv").groupby("dataset")["test_log_likelihood"].max()
    print("| Set | Fit (s) | Score (s) | necker | Bracket | Published |\n|---|--:|--:|--:|--:|--:|")
    for name in names:
        data = np.load(folder / f"{name}.npz")
        train, test = data["train"], data["test"]
        BoltzmannMachine(2, steps=10).fit(train[:100]).score(test[:1])  # loads the kernels
        began = time.perf_counter()
        machine = BoltzmannMachine(random_state=0).fit(train)
        fitted = time.perf_counter()
        score, bracket = machine.score(test), machine.log_z_
        times = f"{fitted - began:.2f} | {time.perf_counter() - fitted:.2f}"
        width = "exact" if bracket.exact else f"{bracket.high - bracket.low:.2f}"
        print(f"| {name} | {times} | {score:.2f} | {width} | {best.get(name, '')} |", flush=True)


def train_longer(folder, names):
    for name in names:
        data = np.load(folder / f"{name}.npz")
        for steps in (3000, 10_000, 30_000, 100_000):
            machine = BoltzmannMachine(steps=steps, random_state=0).fit(data["train"])
            score, bracket = machine.score(data["test"]), machine.log_z_
            print(
                f"| {name} | {steps:,} | {score:.2f} | {bracket.high - bracket.low:.2f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", action="store_true", help="train the rivals instead")
    parser.add_argument("--rbms", default=sys.executable, help="a Python that has rbms")
    parser.add_argument("--longer", action="store_true", help="vary the number of steps instead")
    parser.add_argument("--only", nargs="+", default=SETS)
    options = parser.parse_args()
    if options.peers:
        compare_peers(options.folder, options.only, options.rbms)
    else:
        (train_longer if options.longer else measure)(options.folder, options.only)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
