"""The package's public names, and how little it takes to import them."""

import gc
import re
import subprocess
import sys
import weakref
from collections import Counter
from copy import copy
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import necker

SLOW_TO_IMPORT = {"dimod", "matplotlib", "openpyxl", "pandas", "sklearn"}
NUMERICAL = {"numba", "numpy", "scipy"}


def packages_imported(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


@pytest.mark.parametrize(
    "arguments",
    [("-c", "import necker"), ("-m", "necker", "--help"), ("-m", "necker", "solve", "-h")],
)
def test_importing_and_asking_for_help_load_no_numerical_library(arguments):
    packages = packages_imported(*arguments)
    assert "necker" in packages
    assert not packages & (NUMERICAL | SLOW_TO_IMPORT)


def test_solving_loads_only_what_it_needs():
    packages = packages_imported("-m", "necker", "solve", "--example")
    assert "numba" in packages
    assert not packages & SLOW_TO_IMPORT


@pytest.mark.parametrize("name", dir(necker))
def test_every_public_name_is_there_and_described(name):
    assert getattr(necker, name).__doc__


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(necker, "annealer")


def test_the_version_and_the_mark_for_type_checkers():
    assert necker.__version__ == version("necker")
    assert (files("necker") / "py.typed").is_file()


@pytest.mark.parametrize("job", ["anneal", "infer", "sample"])
def test_no_cycle_keeps_a_finished_job_in_memory(job):
    couplings = np.random.default_rng(0).normal(size=(60, 60)) / 20
    network = necker.Network.from_ising(couplings[0], couplings)
    options = {"sample": {"n": 10}, "anneal": {"sweeps": 100}}.get(job, {})
    getattr(necker, job)(network, **options)  # compiling makes cycles of its own
    gc.disable()
    try:
        getattr(necker, job)(network := copy(network), **options)
        held, network = weakref.ref(network), None
        assert held() is None
    finally:
        gc.enable()


def test_no_two_classes_share_a_name():
    sources = (path.read_text("utf-8") for path in Path(necker.__file__).parent.rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class (\w+)", text, re.M))
    assert [name for name, count in names.items() if count > 1] == []
