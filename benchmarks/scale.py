"""Time large networks and a Dask cluster, and print the tables that the docs show.

    uv run python benchmarks/scale.py [lattice] [sizes] [cluster]

Each large case runs in a process of its own, so that its peak memory is its own. Linux only.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import problems

import necker
from necker.runtime import executors

SIDES = (316, 1000, 3163)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def apart(function, *arguments):
    """Call a function of this file in a new process."""
    script = f"import json, scale; print(json.dumps(scale.{function.__name__}(*{arguments!r})))"
    return json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    )


def glass(threads):
    network = problems.lattice(1000, 2, "signs")
    best = necker.anneal(network, seconds=10, rng=0, threads=threads)
    return best.energy / network.size, best.seconds, best.sweeps, peak_megabytes()


def lattice():
    print("\n| 1000 x 1000 | Energy per spin | Seconds | Sweeps | Peak MB |\n|---|--:|--:|--:|--:|")
    for threads in (1, 2):
        energy, seconds, sweeps, peak = apart(glass, threads)
        print(
            f"| {threads} thread(s) | {energy:.4f} | {seconds:.1f} | {sweeps} | {peak:.0f} |",
            flush=True,
        )


def write_graph(path, side, kind):
    """A max-cut file of side * side units and twice as many links, with weights of +1 and -1."""
    size, rng = side * side, np.random.default_rng(0)
    units = np.arange(size).reshape(side, side)
    if kind == "lattice":
        first, second = (
            np.tile(units.ravel(), 2),
            np.r_[np.roll(units, 1, 0), np.roll(units, 1, 1)].ravel(),
        )
    else:  # two random cycles, less the few links that they share
        cycles = np.array([rng.permutation(size), rng.permutation(size)])
        ends = np.sort([cycles.ravel(), np.roll(cycles, 1, 1).ravel()], axis=0)
        keys = np.sort(ends[0] * size + ends[1])
        first, second = np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)
    line = np.full((len(first), 21), ord(" "), np.uint8)
    for column, end in ((0, first + 1), (9, second + 1)):
        for digit in range(8):
            line[:, column + 7 - digit] = ord("0") + end // 10**digit % 10
    line[:, 18], line[:, 19:] = rng.choice(list(b"+-"), len(first)), list(b"1\n")
    with Path(path).open("wb") as file:
        file.write(f"{size} {len(first)}\n".encode())
        line.tofile(file)


def solve_file(path):
    began = time.perf_counter()
    network = necker.read(path, "maxcut")
    read = time.perf_counter() - began
    best = necker.anneal(network, sweeps=40, rng=0)
    return network.graph.links, read, best.seconds, best.energy / network.size, peak_megabytes()


def sizes(kinds=("lattice", "random")):
    print(
        "\n| Graph | Units | Read, ns a link | 40 sweeps, ns a link | Energy per spin | Peak MB |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for kind in kinds:
        for side in SIDES:
            with tempfile.TemporaryDirectory() as folder:
                path = f"{folder}/graph.txt"
                apart(write_graph, path, side, kind)
                links, read, solved, energy, peak = apart(solve_file, path)
            times = f"{1e9 * read / links:.0f} | {1e9 * solved / links:.0f}"
            print(f"| {kind} | {side**2:,} | {times} | {energy:.3f} | {peak:,.0f} |", flush=True)


def cluster():
    from distributed import Client, LocalCluster

    network, sizes_sent, pickle = problems.random_graph(10_000, 8, "normal"), [], executors._pickle
    executors._pickle = lambda value: sizes_sent.append(len(pickle(value))) or pickle(value)
    print("\n| Workers | Seconds | Energy |\n|---|--:|--:|")
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, **local) as pool, Client(pool) as client:
            necker.anneal(network, sweeps=3000, chains=128, executor=client)
            sizes_sent.clear()
            best = necker.anneal(network, sweeps=130_000, chains=128, rng=0, executor=client)
            print(f"| {workers} | {best.seconds:.1f} | {best.energy:.3f} |", flush=True)
            sent = list(sizes_sent)
            if workers == 2:
                idle = necker.anneal(
                    problems.complete(60, "normal"), sweeps=60, chains=64_000, executor=client
                )
                tasks = len(sizes_sent) - len(sent) - 1
    print(f"\nModel: {sent[0]:,} bytes. {len(sent) - 1} tasks of at most {max(sent[1:]):,} bytes.")
    print(f"{tasks:,} nearly empty tasks: {1e3 * idle.seconds / tasks:.1f} ms each.")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (lattice, sizes, cluster)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=", ".join(tables))
    for name in parser.parse_args().tables or tables:
        tables[name]()
