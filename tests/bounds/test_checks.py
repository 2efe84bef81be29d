"""The controls: in this mode, an access outside an array does raise."""

import numpy as np
import pytest

from necker.engine.simd.vectors import gather, lane_sum, load, splat, store, where
from necker.runtime.jit import kernel, lean_inlined, lean_kernel


@lean_inlined
def _sum_from(values, offset):
    return lane_sum(load(values, offset))


@lean_kernel
def _load(values, offset):
    return _sum_from(values, offset)


@kernel
def _store(values, offset):
    store(values, offset, splat(1, values))


@lean_kernel
def _gather_first_lane(values, offsets):
    return lane_sum(where(np.uint64(1), gather(values, load(offsets, 0)), 0))


@lean_kernel
def _index(values, offset):
    return values[offset]


@pytest.mark.parametrize("size", [0, 63, 64, 100])
@pytest.mark.parametrize("offset", [-(2**63), -1, 0, 1, 36, 37, 2**63 - 1])
def test_loads_and_stores_raise_just_when_a_lane_is_outside(size, offset):
    whole = np.zeros(size + 128, np.int32)
    values = whole[64 : 64 + size]
    if 0 <= offset <= size - 64:
        _store(values, offset)
        assert _load(values, offset) == whole.sum() == 64
    else:
        for access in _load, _store:
            with pytest.raises(IndexError):
                access(values, offset)
        assert not whole.any()


@pytest.mark.parametrize("kind", [np.int32, np.int64])
@pytest.mark.parametrize("lane", [0, 63])
@pytest.mark.parametrize("stray", [-1, 10])
def test_a_gather_checks_even_the_lanes_that_are_masked_afterwards(kind, lane, stray):
    values, offsets = np.arange(10.0), np.full(64, 9, kind)
    assert _gather_first_lane(values, offsets) == 9
    offsets[lane] = stray
    with pytest.raises(IndexError):
        _gather_first_lane(values, offsets)


def test_plain_indexing_is_checked_in_a_lean_kernel():
    with pytest.raises(IndexError):
        _index(np.zeros(3), 3)
