"""Time a call, and print a row of a Markdown table."""

import time
from functools import partial


def clock(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def per_update(hold, temperature, sweeps, updates):
    """Nanoseconds for one update, from the difference of two runs, so set-up cancels."""
    short, long = (
        min(clock(partial(hold, temperature, count))[0] for _ in range(3))
        for count in (sweeps, 3 * sweeps)
    )
    return 1e9 * (long - short) / (2 * sweeps * updates)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
