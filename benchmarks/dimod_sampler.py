"""Time NeckerSampler beside dwave-samplers, with the same calls, on one core.

Run as: uv run --group peers python benchmarks/dimod_sampler.py
"""

import argparse
from time import perf_counter

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

from necker.dimod import NeckerSampler


def random_model(size, degree, real, vartype):
    rng = np.random.default_rng(0)
    first, second = np.nonzero(np.triu(rng.random((size, size)) < degree / (size - 1), 1))
    values = rng.normal(size=len(first)) if real else rng.choice([-1.0, 1.0], len(first))
    linear = rng.normal(size=size) * real
    return dimod.BQM.from_numpy_vectors(linear, (first, second, values), 0, vartype)


MODELS = {
    "10 bits, dense": (10, 9, True, "BINARY"),
    "150 bits, dense": (150, 149, True, "BINARY"),
    "500 spins, degree 6, ±1": (500, 6, False, "SPIN"),
    "500 spins, degree 12, real": (500, 12, True, "SPIN"),
}
CALLS = {
    "default": {},
    "range": {"beta_range": (0.1, 4)},
    "random order": {"beta_range": (0.1, 4), "randomize_order": True},
}


def measure(sampler, bqm, **options):
    """The median seconds and best energy of as many calls, up to nine, as fit 0.1 s."""
    times, energies = [], []
    while len(times) < 9 and sum(times) < 0.1:
        began = perf_counter()
        result = sampler.sample(bqm, seed=len(times), **options)
        times.append(perf_counter() - began)
        energies.append(result.record.energy.min())
    return np.median(times), np.median(energies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, nargs="+", default=[1, 100, 1000])
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=["default", "range"])
    arguments, ours, theirs = parser.parse_args(), NeckerSampler(), SimulatedAnnealingSampler()
    print(
        "| Model | Call | Reads | necker (ms) | dwave (ms) | Ratio | Best energy: necker | dwave |"
    )
    print("|---|---|" + "--:|" * 6)
    for name, recipe in MODELS.items():
        bqm = random_model(*recipe)
        for call in arguments.calls:
            for reads in arguments.reads:
                options = {"num_reads": reads, **CALLS[call]}
                ours.sample(bqm, **options | {"num_reads": min(reads, 65)})  # loads the kernels
                own, best = measure(ours, bqm, threads=1, **options)
                other, rival = measure(theirs, bqm, **options)
                times = f"{own * 1e3:,.2f} | {other * 1e3:,.2f} | {other / own:.1f}x"
                print(f"| {name} | {call} | {reads} | {times} | {best:.1f} | {rival:.1f} |")


if __name__ == "__main__":
    main()
