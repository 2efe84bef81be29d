"""The package's public names, and how little it takes to import them."""

import subprocess
import sys
from importlib.metadata import version
from importlib.resources import files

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
