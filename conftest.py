"""Settings for the tests: a simulated GPU, and several processes unless tests are named."""

import itertools
import os
import shutil
import signal

import pytest

# Without a GPU, its kernels run in the simulator. This must be set before Numba is imported.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

# These need every kernel compiled with checks, so they have a run of their own in .ci/run.
if os.environ.get("NUMBA_BOUNDSCHECK") != "1":
    collect_ignore = ["tests/bounds"]


@pytest.fixture(autouse=True, scope="session")
def hear_ctrl_c():
    """A shell's background job starts deaf to Ctrl-C, and tests that send one would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def steady_clock(monkeypatch):
    """Time limits run on a clock that moves only when it is read, however slow the machine."""
    readings = itertools.count()
    monkeypatch.setattr("necker.runtime.budget.working_time", lambda: 1e-4 * next(readings))


def pytest_xdist_auto_num_workers(config):
    if config.args_source == pytest.Config.ArgsSource.ARGS:
        return 0
    # Each process compiles the kernels for itself, so more of them gain little.
    return min(os.cpu_count() or 1, 4)
