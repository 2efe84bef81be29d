"""These tests mean something only where an access outside an array raises."""

import numba
import pytest


@pytest.fixture(autouse=True)
def bounds_are_checked():
    assert numba.config.BOUNDSCHECK, "run these tests with NUMBA_BOUNDSCHECK=1"
