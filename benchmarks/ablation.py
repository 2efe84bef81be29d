"""Switch each method or special path off in turn, and see what it is worth.

    python benchmarks/ablation.py AREA [--seeds 5] [--only WORD]

AREA names a file `ablation_AREA.py` beside this one, whose inputs are generated and played no part
in tuning. It holds two tables:

CASES     a name -> a function of a seed that sets a job up and returns it. The job may return a
          figure of which less is better, such as an error
SWITCHES  a name -> the attributes to replace, by their dotted paths, and the cases that they touch

Each job runs on one thread with the path on and then off, and is timed in CPU seconds.
"""

import argparse
import time
from contextlib import ExitStack
from importlib import import_module
from unittest import mock

import numpy as np
from timing import row

from necker.runtime.clock import working_time


def measure(case, seed, patches):
    """A job's CPU seconds, compiling apart, and its figure."""
    with ExitStack() as stack:
        for path, replacement in patches.items():
            stack.enter_context(mock.patch(path, replacement))
        job = case(seed)
        began = np.array([time.process_time(), working_time()])
        figure = job()
        return min([time.process_time(), working_time()] - began), figure or 0.0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("area")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    area, seeds, usual = import_module(f"ablation_{options.area}"), range(options.seeds), {}
    row("Switched off", "Case", "Seconds", "Time without", "Figure", "Figure without")
    row("---", "---", *["--:"] * 4)
    for switch, (patches, names) in area.SWITCHES.items():
        for name in names if options.only in switch else ():
            if name not in usual:
                usual[name] = np.array([measure(area.CASES[name], seed, {}) for seed in seeds])
            without = np.array([measure(area.CASES[name], seed, patches) for seed in seeds])
            ratio = np.median(without[:, 0]) / np.median(usual[name][:, 0])
            figures = (f"{runs[:, 1].mean():.6g}" for runs in (usual[name], without))
            row(switch, name, f"{np.median(usual[name][:, 0]):.3g}", f"{ratio:.2f}x", *figures)


if __name__ == "__main__":
    main()
