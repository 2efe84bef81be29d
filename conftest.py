"""Spread the whole suite over several processes, but run named tests in this one."""

import os

import pytest


def pytest_xdist_auto_num_workers(config):
    if config.args_source == pytest.Config.ArgsSource.ARGS:
        return 0
    # Each process compiles the kernels for itself, so more of them gain little.
    return min(os.cpu_count() or 1, 4)
