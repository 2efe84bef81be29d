"""Dense feature maps for segmentation: detectors and transforms at every pixel of one image."""

import numpy as np
from numpy.typing import NDArray

from necker.pyramid.detectors import built_in
from necker.pyramid.extraction import extract_pairs
from necker.pyramid.layers import ACROSS, DOWN, NEGATED, PARENT, REACH, THRESHOLD
from necker.runtime.jit import lean_inlined, lean_kernel

Maps = NDArray[np.uint8]
Transforms = NDArray[np.int16]  # [transform, link, column], as in `TransformLayer`

DETECTORS = 10  # eight edges and two spots
STRIDES = (1, 2)  # pixels to one step of a link
MARGIN = REACH * max(STRIDES)
GAIN = 24.0  # on the square root of a response
TOLERANCE = 0.9


def detect(grey: NDArray[np.float32]) -> Maps:
    """The square root of each detector's response, as [detector, row, column] with a MARGIN."""
    # Opposites lie side by side, so that one weighted sum serves both.
    windows = np.array(list(built_in(1).values()))[:DETECTORS:2, 0]
    windows /= windows.clip(min=0).sum((1, 2), keepdims=True)
    padded = np.pad(grey, MARGIN + 1, "symmetric")
    maps = np.empty((DETECTORS, len(padded) - 2, padded.shape[1] - 2), np.uint8)
    _detect(padded, (windows * GAIN**2).astype(np.float32), maps)
    return maps


def extract(maps: Maps, y: NDArray, x: NDArray, count: int, rng: np.random.Generator) -> Transforms:
    """Up to `count` transforms, each extracted at one of the places (`y`, `x`)."""
    found = []
    for stride in STRIDES:
        steps = MARGIN + stride * np.arange(-REACH, REACH + 1)
        windows = maps[:, y + steps[:, None, None], x + steps[:, None]]
        links = extract_pairs(windows, count // len(STRIDES), TOLERANCE, rng)
        links[:, :, [DOWN, ACROSS]] *= stride
        found.append(links)
    return np.concatenate(found)


def cell_means(maps: Maps, links: Transforms, side: int) -> NDArray[np.float32]:
    """Each transform's mean output over square cells of `side` pixels: [transform, row, column]."""
    height, width = (size - 2 * MARGIN for size in maps.shape[1:])
    means = np.empty((len(links), -(-height // side), -(-width // side)), np.float32)
    _cell_means(maps, np.ascontiguousarray(links), side, np.empty(width, np.int32), means)
    return means


@lean_kernel
def _detect(padded: NDArray[np.float32], windows: NDArray[np.float32], maps: Maps) -> None:
    for k in range(len(windows)):
        a, b, c = windows[k, 0, 0], windows[k, 0, 1], windows[k, 0, 2]
        d, e, f = windows[k, 1, 0], windows[k, 1, 1], windows[k, 1, 2]
        g, h, i = windows[k, 2, 0], windows[k, 2, 1], windows[k, 2, 2]
        for y in range(maps.shape[1]):
            top, middle, bottom = padded[y], padded[y + 1], padded[y + 2]
            for x in range(maps.shape[2]):
                response = a * top[x] + b * top[x + 1] + c * top[x + 2]
                response += d * middle[x] + e * middle[x + 1] + f * middle[x + 2]
                response += g * bottom[x] + h * bottom[x + 1] + i * bottom[x + 2]
                root = np.int32(min(np.sqrt(abs(response)), np.float32(255)))
                maps[2 * k, y, x] = root if response > 0 else 0
                maps[2 * k + 1, y, x] = 0 if response > 0 else root


@lean_inlined
def _read(maps: Maps, link: Transforms, y: int) -> tuple[Maps, int, int]:
    """The row that a link reads, and the sign and threshold with which it passes it on."""
    row = maps[link[PARENT], y + MARGIN + link[DOWN], MARGIN + link[ACROSS] :]
    return row, 1 - 2 * link[NEGATED], link[THRESHOLD]


@lean_kernel
def _cell_means(maps: Maps, links: Transforms, side: int, sums: NDArray, means: NDArray) -> None:
    height = maps.shape[1] - 2 * MARGIN
    width = len(sums)
    for k in range(len(links)):
        for row in range(means.shape[1]):
            rows = min(side, height - row * side)
            for x in range(width):
                sums[x] = 0
            for y in range(row * side, row * side + rows):
                one, one_sign, one_threshold = _read(maps, links[k, 0], y)
                other, other_sign, other_threshold = _read(maps, links[k, 1], y)
                for x in range(width):
                    first = np.int16(one_sign * (one[x] - one_threshold))
                    second = np.int16(other_sign * (other[x] - other_threshold))
                    sums[x] += max(min(first, second), np.int16(0))
            for column in range(means.shape[2]):
                total = 0
                columns = min(side, width - column * side)
                for x in range(columns):
                    total += sums[np.uint64(column * side + x)]
                means[k, row, column] = np.float32(total) / np.float32(rows * columns)
