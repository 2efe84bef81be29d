"""The cache of compiled kernels, tried in fresh processes on a copy of `necker.compiling`."""

import os
import shutil
import subprocess
import sys

import pytest

from necker import compiling

CALLEE = """
from necker.compiling import inlined

@inlined
def factor():
    return {}
"""
MIDDLE = """
from necker.callee import factor
from necker.compiling import inlined

@inlined
def scaled(x):
    return factor() * x
"""
CALLER = """
from necker.compiling import kernel
from necker.middle import scaled

@kernel
def answer(x):
    return scaled(x) + 1
"""
REPORT = "from necker.caller import answer; print(answer(10), len(answer.stats.cache_misses))"


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "necker"
    package.mkdir()
    shutil.copy(compiling.__file__, package)
    sources = {"__init__": "", "callee": CALLEE.format(2), "middle": MIDDLE, "caller": CALLER}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)
    return package


def answer_and_compilations(package, **settings):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-W", "error::UserWarning", "-c", REPORT]
    output = subprocess.check_output(command, cwd=package.parent, env=environment | settings)
    return tuple(map(int, output.split()))


def test_a_second_process_compiles_nothing_until_a_callee_is_edited(package):
    assert answer_and_compilations(package) == (21, 1)
    assert answer_and_compilations(package) == (21, 0)
    (package / "callee.py").write_text(CALLEE.format(3))
    assert answer_and_compilations(package) == (31, 1)


def test_kernels_run_where_nothing_is_writable(package, tmp_path):
    # Files in the way of folders stop even the superuser, whom permissions do not.
    (package / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "home")
    assert answer_and_compilations(package, HOME=blocked, XDG_CACHE_HOME=blocked) == (21, 1)
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_working_clock_stands_still_during_compilation(monkeypatch):
    from numba import njit
    from numba.extending import overload

    now, readings = [0.0], []

    def slow_to_compile():
        raise NotImplementedError

    @overload(slow_to_compile)
    def _():
        now[0] += 100
        readings.append(compiling.working_time())
        return lambda: 1

    monkeypatch.setattr(compiling, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    monkeypatch.setattr(compiling._TIMER, "total", 0.0)
    assert njit(lambda: slow_to_compile())() == 1
    assert set(readings) == {0} and now[0] >= 100
    now[0] += 1
    assert compiling.working_time() == 1
