"""Box filter, downsampling by block means, bilinear upsampling and look-up tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Bytes, Singles
from necker.runtime.jit import lean_inlined, lean_kernel


def blur(planes: NDArray, radius: int) -> Singles:
    """The mean of the square around each place in the last two axes. Borders repeat outwards."""
    source = np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])
    means = np.empty_like(source)
    _box_means(source, radius, np.empty(source.shape[2] + 2 * radius, np.float32), means)
    return means.reshape(planes.shape)


def shrink(plane: NDArray, factor: int) -> Singles:
    """The mean of each square of `factor` pixels a side; those at the far borders may be cut."""
    source = np.ascontiguousarray(plane, np.float32)
    means = np.empty([-(-side // factor) for side in source.shape], np.float32)
    _square_means(source, factor, np.empty(source.shape[1], np.float32), means)
    return means


def enlarge(planes: Singles, factor: float, shape: tuple[int, ...]) -> Singles:
    """Planes interpolated bilinearly to `factor` times their size, and cut to `shape`."""
    wide = np.empty((planes.shape[1], shape[1]), np.float32)
    large = np.empty((len(planes), *shape), np.float32)
    _interpolate(np.ascontiguousarray(planes, np.float32), 1 / factor, wide, large)
    return large


def looked_up(table: Bytes, places: Bytes) -> Bytes:
    """`table[places]`, without NumPy's copy of the places in eight bytes each."""
    found = bytearray(places.data).translate(table.data)
    return np.frombuffer(found, np.uint8).reshape(places.shape)


@lean_kernel
def _box_means(planes: Singles, radius: int, sums: Singles, means: Singles) -> None:
    count, height, width = planes.shape
    share, middle = np.float32(1 / (2 * radius + 1) ** 2), sums[radius:]
    for k in range(count):
        for y in range(height):
            for x in range(width):
                middle[x] = means[k, y, x] = 0
            for near in range(y - radius, y + radius + 1):
                row = planes[k, min(max(near, 0), height - 1)]
                for x in range(width):
                    middle[x] += row[x] * share
            for x in range(radius):
                sums[x], middle[width + x] = middle[0], middle[width - 1]
            for shift in range(2 * radius + 1):
                row = sums[shift:]
                for x in range(width):
                    means[k, y, x] += row[x]


@lean_kernel
def _square_means(plane: Singles, factor: int, sums: Singles, means: Singles) -> None:
    height, width = plane.shape
    for row in range(len(means)):
        rows = min(factor, height - row * factor)
        for x in range(width):
            sums[x] = 0
        for y in range(row * factor, row * factor + rows):
            for x in range(width):
                sums[x] += plane[y, x]
        for column in range(means.shape[1]):
            total, columns = np.float32(0), min(factor, width - column * factor)
            for x in range(columns):
                total += sums[np.uint64(column * factor + x)]
            means[row, column] = total / np.float32(rows * columns)


@lean_inlined
def _between(place: int, step: float, size: int) -> tuple[Any, Any, Any]:
    """The two small pixels around the centre of a large one, and the second's share."""
    centre = min(max((place + 0.5) * step - 0.5, 0.0), size - 1)
    return np.uint64(centre), np.uint64(min(centre + 1, size - 1)), np.float32(centre % 1)


@lean_kernel
def _interpolate(planes: Singles, step: float, wide: Singles, large: Singles) -> None:
    count, height, width = planes.shape
    for k in range(count):
        for x in range(large.shape[2]):
            left, right, share = _between(x, step, width)
            for y in range(height):
                wide[y, x] = planes[k, y, left] + share * (planes[k, y, right] - planes[k, y, left])
        for y in range(large.shape[1]):
            top, bottom, share = _between(y, step, height)
            for x in range(large.shape[2]):
                large[k, y, x] = wide[top, x] + share * (wide[bottom, x] - wide[top, x])
