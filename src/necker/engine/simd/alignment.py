"""Arrays laid out for vector loads and stores."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros that begin at a cache line: a vector that straddles two takes twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)
