"""How the weighted search fares when each number of its usual style is made smaller or larger.

    python benchmarks/weighting_styles.py [SECONDS] [SEEDS]

Prints, for generated programs, the mean percentage above the best energy that any style found.
"""

import sys
from contextlib import ExitStack
from math import inf

import numpy as np
from constrained_models import FAMILIES

from necker.optimise.constraint_weighting.search import WeightedSearch
from necker.optimise.constraint_weighting.sweeps import Style
from necker.optimise.options import Aims, Options
from necker.runtime.budget import Budget

KINDS = "qkp", "mkp", "scp"


def energy(program, style, seconds, seed):
    """The lowest energy of a search that is held to one style."""
    aims, rng = Aims(-inf, 0, None, lambda: None), np.random.default_rng(seed)
    with ExitStack() as stack:
        budget = Budget(seconds)
        search = WeightedSearch(program, aims, Options(seconds), rng, stack)
        search.planner.style, search.planner._random_style = style, lambda: style
        while budget.running():
            search.advance(inf, budget)
    return search.best.energy if search.best else inf


def main(seconds=0.1, seeds=5):
    styles = {"usual": Style()}
    for name, usual in Style()._asdict().items():
        for value in (type(usual)(usual / 2), 3 * usual):
            styles[f"{name}={value:g}"] = Style(**{name: value})
    print(" " * 16, *(f"{kind:>7}" for kind in KINDS))
    programs = [[FAMILIES[kind](seed) for seed in range(int(seeds))] for kind in KINDS]
    energies = np.array(
        [
            [[energy(program, style, seconds, 0) for program in kind] for kind in programs]
            for style in styles.values()
        ]
    )
    best = energies.min(axis=0)
    for name, gaps in zip(styles, (100 * (energies - best) / abs(best)).mean(axis=2), strict=True):
        print(f"{name:16}", *(f"{gap:7.3f}" for gap in gaps))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
