"""Time necker on models with constraints, beside CP-SAT, SCIP, HiGHS and dwave-samplers.

    python benchmarks/constrained.py FOLDER [TABLE ...] [--seeds N] [--only TEXT ...]

FOLDER is as in constrained_models.py, and the peers are the dependency group constrained-peers.
All run on one core, at their defaults, with reading and compiling left out. Values are energies, so
lower is better. necker's figures are medians over the seeds, and a peer has one run. A run stops at
its target, and once most of the seeds have missed a target the others are not run. A peer that
misses is counted as if it had arrived at its limit.
"""

import argparse
import json
import os
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import inf
from multiprocessing import get_context
from pathlib import Path
from statistics import median, median_high
from typing import NamedTuple
from unittest import mock

import constrained_models as models
import constrained_peers as peers
import numpy as np
from timing import clock, row

import necker
from necker.model.program_network import network_of
from necker.optimise.lifting.choice import lifted_from
from necker.runtime.budget import Budget


class Run(NamedTuple):
    """`reached` is the seconds that the whole call took, or infinity if it missed the target."""

    energy: float
    reached: float
    history: list
    method: str


def solve(network, seconds, target, seed):
    limits = {"seconds": seconds, "target": target, "rng": seed, "threads": 1}
    try:
        spent, best = clock(partial(necker.anneal, network, **limits))
    except necker.NotMixedError:
        return Run(inf, inf, [], "no feasible state")
    reached = spent if target is not None and best.energy <= target else inf
    return Run(best.energy, reached, [tuple(step) for step in best.history], best.method)


def within(energy, share=0.0):
    """The target that lies a share above an energy, and allows for rounding."""
    return energy + (share + 1e-13) * abs(energy) + 1e-9


def time_to(history, target):
    return next((seconds for seconds, energy in history if energy <= target), inf)


def last(history):
    """The seconds and the energy of the best state."""
    return history[-1] if history else (inf, inf)


def timed(seconds):
    return f"{seconds:.3g}" if seconds < inf else "missed"


def valued(energy):
    return f"{energy:,.12g}" if energy < inf else "none"


def met(holds):
    return "yes" if holds else "NO"


def methods(runs):
    return ", ".join(sorted({str(run.method) for run in runs}))


def medians(runs):
    """The energy, and the seconds to the target."""
    return median_high(run.energy for run in runs), median_high(run.reached for run in runs)


def header(*titles):
    row(*titles)
    row(*["---"] * len(titles))


class Bench:
    """The options, the instances and the peers' histories."""

    def __init__(self, options):
        self.options, self.instances = options, models.instances(options.folder)
        saved = options.peers and options.peers.exists()
        self.histories = json.loads(options.peers.read_text()) if saved else {}

    def wanted(self, name):
        return not self.options.only or any(text in name for text in self.options.only)

    def chosen(self, pattern):
        """The name, program and best known energy of each instance whose name matches."""
        for name, instance in self.instances.items():
            if re.search(pattern, name) and self.wanted(name):
                program = instance.program()
                if not name.endswith(".opb") or len(program.constraints.lower):
                    yield name, program, instance.best

    def runs(self, network, seconds, target):
        """A run for each seed, after a short one that loads the kernels."""
        seconds, seeds, found = seconds * self.options.scale, self.options.seeds, []
        solve(network, min(seconds, 0.2), target, seeds)
        for seed in range(seeds):
            found.append(solve(network, seconds, target, seed))
            if target is not None and 2 * sum(run.reached == inf for run in found) > seeds:
                break
        return found

    def peer(self, peer, name, program, seconds, target=-inf):
        seconds *= self.options.scale
        if (key := f"{peer}, {name}, {seconds}, {target}") not in self.histories:
            self.histories[key] = peers.history(peer, program, seconds, target)
            if self.options.peers:
                self.options.peers.write_text(json.dumps(self.histories))
        return self.histories[key]

    def to_targets(self, cases):
        """A row for each name, network, limit and target. Returns the rows' medians."""
        header("Model", "Target", "Limit, s", "Energy", "Seconds", "Hits", "Method", "Met")
        found = []
        for name, network, limit, target in cases:
            runs = self.runs(network, limit, within(target))
            energy, seconds = medians(runs)
            hits = f"{sum(run.reached < inf for run in runs)}/{len(runs)}"
            figures = valued(target), limit, valued(energy), timed(seconds), hits
            row(name, *figures, methods(runs), met(seconds <= limit))
            found.append((energy, seconds <= limit))
        return found


def known(bench):
    """Quadratic knapsacks and portfolios: the best known in 0.5 s; a050 within 0.05% in 5 s."""
    bench.to_targets(
        (name, network_of(program), *((5, within(best, 5e-4)) if "a050" in name else (0.5, best)))
        for name, program, best in bench.chosen("^(jeu|bqp|uqo)_")
    )


def qplib(bench):
    """Constrained QPLIB files in 5 s: all feasible, and 6 of the 8 at the best known value."""
    found = bench.to_targets(
        (name, network_of(program), 5, best) for name, program, best in bench.chosen("^QPLIB")
    )
    feasible, hits = sum(energy < inf for energy, _ in found), sum(hit for _, hit in found)
    print(f"\nOf {len(found)}, {feasible} are feasible and {hits} at the best known value.")


def quadratic(bench):
    """To the best peer's value at 10 s: 20 times sooner on the median, and behind on none."""
    rivals, ratios = ("dwave-samplers", "SCIP", "CP-SAT"), []
    header("Model", *rivals, "Best peer, s", "necker, s", "Times sooner", "Method")
    for name, program, best in bench.chosen("^(jeu_|bqp_|QPLIB)"):
        ends, limit = [], 10
        for peer in rivals:
            ends.append(last(bench.peer(peer, name, program, limit, within(best))))
            if ends[-1][1] <= within(best):  # the others can only be sooner
                limit = min(limit, ends[-1][0] / bench.options.scale)
        theirs, energy = min(ends, key=lambda end: end[::-1])
        runs = bench.runs(network_of(program), 10, within(min(energy, 1e100)))
        ours = medians(runs)[1]
        ratios.append(min(theirs, 10 * bench.options.scale) / ours)
        values = (valued(energy) for _, energy in ends)
        row(name, *values, timed(theirs), timed(ours), f"{ratios[-1]:.3g}", methods(runs))
    if ratios:
        behind = sum(ratio < 1 for ratio in ratios)
        print(f"\nOn the median {median(ratios):.3g} times sooner, and behind on {behind}.")


def linear(bench):
    """Any value of HiGHS's within twice its time and 50 ms. A row has the value that is hardest."""
    header("Model", "HiGHS at 5 s", "Value", "HiGHS, s", "necker, s", "Method", "Met")
    for name, program, best in bench.chosen("^(mknap|scp|sudoku)"):
        if not (steps := bench.peer("HiGHS", name, program, 5, within(best))):
            row(name, "none", *[""] * 5)
            continue
        limit = (2 * steps[-1][0] + 0.05) / bench.options.scale
        runs = bench.runs(network_of(program), limit, within(steps[-1][1]))
        times = [
            (median_high(time_to(run.history, within(value)) for run in runs), theirs, value)
            for theirs, value in steps
        ]
        ours, theirs, value = max(times, key=lambda step: step[0] / (2 * step[1] + 0.05))
        figures = valued(steps[-1][1]), valued(value), timed(theirs), timed(ours)
        row(name, *figures, methods(runs), met(ours <= 2 * theirs + 0.05))


def alone(bench):
    """Without HiGHS, to 1% of the best known: twice as soon as HiGHS and CP-SAT on the median."""
    rivals, ratios = ("HiGHS", "CP-SAT"), []
    header("Model", "Target", *(f"{peer}, s" for peer in rivals), "necker, s", "Method")
    for name, program, best in bench.chosen("^(mknap|scp)"):
        target = within(best, 0.01)
        theirs = [time_to(bench.peer(peer, name, program, 5, target), target) for peer in rivals]
        with mock.patch("necker.optimise.programs.portfolio.suits_highs", return_value=False):
            runs = bench.runs(network_of(program), 5, target)
        ours = medians(runs)[1]
        ratios.append([min(seconds, 5 * bench.options.scale) / ours for seconds in theirs])
        row(name, valued(round(target, 2)), *map(timed, theirs), timed(ours), methods(runs))
    for peer, column in zip(rivals, zip(*ratios, strict=True), strict=False):
        print(f"\nOn the median {median(column):.3g} times sooner than {peer}.")


def lifted(bench):
    """Through `cqm_to_bqm`: to 0.1% of what the stated model has in 1 s, in twice the time."""
    header("Model", "Stated", "Seconds", "As a QUBO", "Seconds", "Method", "In 2 s", "In twice")
    for name, program, best in bench.chosen("^(jeu_[12]|mknapcb1|scp41|bqp.*05|QPLIB_(0067|3834))"):
        stated = bench.runs(network_of(program), 1, within(best))
        energy, target = medians(stated)[0], within(medians(stated)[0], 1e-3)
        seconds = median_high(time_to(run.history, target) for run in stated)
        bqm = peers.as_bqm(peers.plain(program))
        runs = bench.runs(necker.Network.from_dimod(bqm), 2, target)
        found, spent = medians(runs)
        figures = valued(energy), timed(seconds), valued(found), timed(spent)
        row(name, *figures, methods(runs), met(spent <= 2), met(spent <= min(2, 2 * seconds)))


def looking(bench):
    """Looking for rows in a QUBO that has none costs under 2% of its search."""
    header("Model", "Looking, ms", "Search, s", "Share", "Met")
    rng = np.random.default_rng(0)
    for size, density in (100, 1), (1000, 0.1), (1000, 1), (3000, 0.002):
        if bench.wanted(name := f"{size:,} bits, density {density}"):
            weights = rng.integers(-100, 101, (size, size)) * (rng.random((size, size)) < density)
            network = necker.Network.from_qubo(np.triu(weights) + np.eye(size))
            solve(network, 0.05, None, 0)
            look = median(clock(partial(lifted_from, network, None, Budget()))[0] for _ in range(5))
            search = clock(partial(necker.anneal, network, rng=0, threads=1))[0]
            share = look / search
            row(name, f"{1e3 * look:.3g}", timed(search), f"{share:.2%}", met(share < 0.02))


def graphs(bench):
    """Independent sets, a colouring, a quadratic assignment and market split, each in 5 s."""
    targets = {"keller6": -59, "sorrell7": -197, "frb59": -57, "DSJC250.5": 1, "ms_04": 0}

    def cases():
        for start, target in targets.items():
            for name, instance in bench.instances.items():
                if name.startswith(start) and bench.wanted(name):
                    meaning = "colouring:28" if instance.family == "colouring" else None
                    yield name, necker.read(instance.path, meaning), 5, target
        for name, program, best in bench.chosen("^tai50b"):
            yield name, network_of(program), 5, within(best, 5e-4)

    bench.to_targets(cases())


def _first_feasible(size, seeds, seconds):
    """The median seconds, and this process's peak memory in MB, as Linux reports it."""
    solve(network_of(models.large(size=2000)), 0.2, None, 0)
    network = network_of(models.large(size=size))
    spent = medians([solve(network, seconds, 1e100, seed) for seed in range(seeds)])[1]
    return spent, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def large(bench):
    """100,000 variables and 1,000,000 entries: feasible in 5 s and 1 GB, growing linearly."""
    header("Variables", "Entries", "Seconds", "Peak MB", "Met")
    for size in 25_000, 50_000, 100_000:
        if bench.wanted(f"{size:,}"):
            task = size, bench.options.seeds, 5 * bench.options.scale
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, memory = pool.submit(_first_feasible, *task).result()
            figures = f"{size:,}", f"{10 * size:,}", timed(seconds), f"{memory:.0f}"
            row(*figures, met(seconds <= 5 and memory <= 1000))


def fresh(bench):
    """Five generated models: each solver's energy after 2 s, and the seconds at which it had it."""
    rivals = "CP-SAT", "SCIP", "HiGHS"
    header("Model", "necker", *rivals, "Method")
    for name, make in models.FRESH.items():
        if bench.wanted(name):
            program = make(bench.options.draw)
            runs = bench.runs(network_of(program), 2, None)
            ends = [median_high(last(run.history)[::-1] for run in runs)[::-1]]
            label = f"{name} {bench.options.draw}"
            ends += [last(bench.peer(peer, label, program, 2)) for peer in rivals]
            cells = (f"{valued(e)} ({timed(s)})" if e < inf else "none" for s, e in ends)
            row(name, *cells, methods(runs))


TABLES = {
    table.__name__: table
    for table in (known, qplib, linear, alone, lifted, looking, graphs, large, fresh, quadratic)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="models with this in their names")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every time limit")
    parser.add_argument("--draw", type=int, default=0, help="the seed of the generated models")
    parser.add_argument("--peers", type=Path, metavar="FILE", help="keep and reuse the peers' runs")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}; choose from {', '.join(TABLES)}")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # which the peers inherit
    bench = Bench(options)
    for name in options.tables or TABLES:
        print(f"\n{TABLES[name].__doc__}\n")
        TABLES[name](bench)


if __name__ == "__main__":
    main()
