"""Fill tables beside missForest, on one core.

    python benchmarks/imputation.py FOLDER [errors|dependent|shipped|scikit|sizes]...

FOLDER holds the eight tables that imputation_peers.py names. `--cache FILE` keeps missForest's
errors between runs.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
from imputation_peers import (
    as_numbers,
    errors,
    folder_tables,
    generated_table,
    hide,
    mean_or_mode,
    miss_forest,
    scikit_fill,
    shipped_tables,
)
from threadpoolctl import threadpool_limits

from necker import BoltzmannImputer

SIZES = {"250000x20": (250_000, 20), "1000000x20": (1_000_000, 20), "2000x500": (2000, 500)}


def pair(figures):
    number, category = figures
    return f"{number:.3f} / {category:.1f}".replace("nan", "-")


def compare_errors(tables, dependent, cache):
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    print("| Table | Mean or mode | missForest | necker | 90% intervals |\n|---|--:|--:|--:|--:|")
    means = []
    for name, table in tables.items():
        (truth, categorical), runs, inside = as_numbers(table), [], []
        once = (dependent and len(table) > 1000) or table.shape[1] > 30  # missForest takes long
        for seed in range(1 if once else 3):
            hidden, key = hide(table, seed, dependent), f"missForest {name} {seed} {dependent}"
            holed, imputer = table.mask(hidden), BoltzmannImputer(random_state=seed, threads=1)
            if key not in known:
                known[key] = errors(table, miss_forest(holed, seed), hidden)
                if cache:
                    cache.write_text(json.dumps(known))
            ours = errors(table, as_numbers(imputer.fit_transform(holed))[0], hidden)
            runs.append([errors(table, mean_or_mode(holed), hidden), known[key][:2], ours])
            low, high = (as_numbers(end)[0] for end in imputer.intervals(holed))
            inside += ((low <= truth) & (truth <= high))[hidden & ~categorical].tolist()
        means.append(np.ma.masked_invalid(runs).mean(axis=0).filled(np.nan))
        covered = f"{np.mean(inside):.1%}" if inside else "-"
        print(f"| {name} | {' | '.join(map(pair, means[-1]))} | {covered} |", flush=True)
    print(f"| mean | {' | '.join(map(pair, np.nanmean(means, axis=0)))} | |\n")


def scikit_errors(tables):
    print("| Table | IterativeImputer | KNNImputer |\n|---|--:|--:|")
    for name, table in tables.items():
        masks = [hide(table, seed) for seed in range(1 if len(table) > 1000 else 3)]
        runs = [
            [errors(table, scikit_fill(peer, table.mask(mask)), mask) for mask in masks]
            for peer in ("IterativeImputer", "KNNImputer")
        ]
        print(f"| {name} | {' | '.join(map(pair, np.mean(runs, axis=1)))} |", flush=True)


def time_size(rows, columns):
    table, imputer = generated_table(rows, columns), BoltzmannImputer(random_state=0, threads=1)
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.2)
    imputer.fit_transform(table.iloc[:50, :4])
    began = time.perf_counter()
    imputer.fit_transform(table)
    spent, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"| {rows:,} x {columns} | {spent:.1f} | {peak * 1024 / 1e9:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["errors", "dependent", "shipped"])
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--only", nargs="+", help="these tables, or these of " + ", ".join(SIZES))
    options = parser.parse_args()
    for part in options.parts:
        tables = shipped_tables() if part == "shipped" else folder_tables(options.folder)
        chosen = {name: tables[name] for name in options.only or tables if name in tables}
        if part == "scikit":
            scikit_errors(chosen)
        elif part == "sizes":
            for name in options.only or SIZES:
                time_size(*SIZES[name])
        else:
            compare_errors(chosen, part == "dependent", options.cache)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
