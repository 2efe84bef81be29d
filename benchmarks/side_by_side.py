"""Time one job by necker and by its peers, each on one core in a new process, as a table's row.

A side is a command line, or a function that sets the job up and returns the call to time. The
function must be picklable: one of a module's own, or a `partial` of one.
"""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from timing import clock, row

Side = Callable[[], Callable[[], Any]] | Sequence[str | Path]
NECKER = Path(sys.executable).with_name("necker")
_COLUMNS = "Job", "Through", "Input", "necker (ms)", "MB", "Peer", "Peer (ms)", "MB", "Ratio"
# A first call this long is not repeated: what it loads is lost in the rest.
_LONG_SECONDS = 5.0
_ENOUGH_SECONDS, _MOST_CALLS = 0.5, 200


class Measure(NamedTuple):
    seconds: float
    megabytes: float


def measure(side: Side) -> Measure:
    """The median time of the calls after a first one, and the whole process's peak memory."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_measure_here, side).result()


def _measure_here(side: Side) -> Measure:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if callable(side):
        call, whose = side(), resource.RUSAGE_SELF
    else:
        call = partial(subprocess.run, side, check=True, stdout=subprocess.DEVNULL)
        whose = resource.RUSAGE_CHILDREN
    times = [clock(call)[0]]
    if times[0] < _LONG_SECONDS:
        times = []
        while sum(times) < _ENOUGH_SECONDS and len(times) < _MOST_CALLS:
            times.append(clock(call)[0])
    return Measure(statistics.median(times), resource.getrusage(whose).ru_maxrss / 1024)


def print_head() -> None:
    print("| " + " | ".join(_COLUMNS) + " |\n|---|---|---|--:|--:|---|--:|--:|--:|")


def print_row(job: str, through: str, size: str, ours: Side, peers: Mapping[str, Side]) -> None:
    """Set necker beside the fastest of `peers`, if there are any."""
    own = measure(ours)
    cells = [job, through, size, *_figures(own), "", "", "", ""]
    if peers:
        best, name = min((measure(side), name) for name, side in peers.items())
        cells[-4:] = name, *_figures(best), _rounded(best.seconds / own.seconds, 2)
    row(*cells)


def _figures(taken: Measure) -> tuple[str, str]:
    return _rounded(1000 * taken.seconds, 3), f"{taken.megabytes:,.0f}"


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,g}"
