"""Mosaic codes: a continuous value as the overlapping intervals that hold it.

This is coarse coding by offset tilings, also known as tile coding (Albus 1975).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.model.arrays import Floats, Integers
from necker.model.terms import numbers
from necker.model.variables import starts_of

MAX_TILES = 1_000_000


class Estimate(NamedTuple):
    """A mean, and a central interval around it."""

    value: Any
    low: Any
    high: Any


@dataclass(frozen=True, eq=False)
class Mosaic:
    """`tilings` evenly offset ways to cut the range from `low` to `high` into tiles.

    A tile is a `tiles`-th of the range wide, and each tiling is a one-of-k group of units.
    Together they resolve cells `tilings` times narrower than a tile. For several dimensions,
    `low` and `high` are sequences, tiles are boxes, and values have a last axis to match.

    >>> depth = Mosaic(0, 8, tiles=4, tilings=2)
    >>> depth.encode(2.7).astype(int).tolist()
    [0, 1, 0, 0, 0, 1, 0, 0, 0]
    >>> float(depth.decode(depth.encode(2.7)).value)
    2.5
    """

    low: Any
    high: Any
    tiles: int = 8
    tilings: int = 4

    def __post_init__(self) -> None:
        low, high = numbers(self.low, "low"), numbers(self.high, "high")
        if low.shape != high.shape or low.ndim > 1 or not low.size:
            raise ValueError("low and high must be two numbers, or two lists of one length")
        if not (np.isfinite([low, high]).all() and (low < high).all()):
            raise ValueError(f"low must lie below high, both finite; got {low} and {high}")
        for name, count in (("tiles", self.tiles), ("tilings", self.tilings)):
            if not isinstance(count, int | np.integer) or count < 1:
                raise ValueError(f"{name} must be a positive whole number; got {count!r}")
        if int(self.tilings) * (int(self.tiles) + 1) ** low.size > MAX_TILES:
            raise ValueError(f"a mosaic may have at most {MAX_TILES:,} tiles in all")
        object.__setattr__(self, "low", low.copy())
        object.__setattr__(self, "high", high.copy())

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a value."""
        return self.low.size

    @property
    def cells(self) -> int:
        """The number of cells along each axis."""
        return self.tiles * self.tilings

    @cached_property
    def sizes(self) -> Integers:
        """The number of units in each tiling. An offset one has a part tile at either end."""
        return (self._along[:, -1] + 1) ** self.dimensions

    @property
    def centres(self) -> Floats:
        """The middles of the cells, with a row for each axis."""
        return self._from_cells(np.arange(self.cells)[:, None] + 0.5).T

    @cached_property
    def _along(self) -> Integers:
        """For each tiling, the tile along one axis that holds each cell."""
        return (np.arange(self.cells) + np.arange(self.tilings)[:, None]) // self.tilings

    def _from_cells(self, places: NDArray) -> Floats:
        return self.low + places * (self.high - self.low) / self.cells

    def coordinates(self, tiling: int) -> Integers:
        """Where each tile of a tiling lies, counted in tiles, with a row for each axis."""
        shape = (self._along[tiling, -1] + 1,) * self.dimensions
        return np.indices(shape).reshape(self.dimensions, -1)

    def locate(self, values: ArrayLike) -> Integers:
        """The tile that holds each value, with a last axis over the tilings."""
        points = numbers(values, "values")
        points = points if self.low.ndim else points[..., None]
        if points.shape[-1:] != (self.dimensions,):
            raise ValueError(f"a value has {self.dimensions} coordinates; got shape {points.shape}")
        for outside in points[~((points >= self.low) & (points <= self.high))][:1]:
            raise ValueError(f"{outside} lies outside the range from {self.low} to {self.high}")
        cells = ((points - self.low) / (self.high - self.low) * self.cells).astype(np.int64)
        along = self._along.T[np.minimum(cells, self.cells - 1)]
        powers = np.arange(self.dimensions - 1, -1, -1)[:, None]
        return (along * (self._along[:, -1] + 1) ** powers).sum(axis=-2)

    def encode(self, values: ArrayLike) -> NDArray[np.bool_]:
        """Which units are on for each value, tiling after tiling."""
        starts = starts_of(self.sizes)
        units = self.locate(values) + starts[:-1]
        bits = np.zeros((*units.shape[:-1], starts[-1]), bool)
        np.put_along_axis(bits, units, True, axis=-1)
        return bits

    def distribution(self, marginals: ArrayLike) -> Floats:
        """The probability of each cell along each axis, from the units' probabilities or states.

        Each edge between cells is an edge of one tiling, whose marginals give the probability
        beneath it exactly. Where tilings disagree, those probabilities are put in order.
        """
        given, starts = numbers(marginals, "marginals"), starts_of(self.sizes)
        if given.shape[-1:] != (starts[-1],):
            raise ValueError(f"marginals must have {starts[-1]} values; got shape {given.shape}")
        beneath = np.ones((*given.shape[:-1], self.dimensions, self.cells))
        for tiling, along in enumerate(self._along):
            part = given[..., starts[tiling] : starts[tiling + 1]]
            totals = part.sum(axis=-1, keepdims=True)
            if not ((part >= 0).all() and (totals > 0).all()):
                raise ValueError(f"tiling {tiling} needs probabilities that are not all zero")
            edges = np.flatnonzero(np.diff(along))
            for axis, places in enumerate(self.coordinates(tiling)):
                beneath[..., axis, edges] = part / totals @ (places[:, None] <= along[edges])
        return np.diff(np.sort(np.minimum(beneath, 1)), prepend=0)

    def decode(self, marginals: ArrayLike, level: float = 0.95) -> Estimate:
        """The mean, and the interval that holds `level` of the probability, along each axis."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}")
        shares = self.distribution(marginals)
        beneath = np.cumsum(shares, axis=-1) - shares
        places = [shares @ (np.arange(self.cells) + 0.5)]
        for quantile in ((1 - level) / 2, (1 + level) / 2):
            passed = (quantile - beneath) / np.maximum(shares, 1e-300)
            places.append(np.clip(passed, 0, 1).sum(axis=-1))
        points = map(self._from_cells, places)
        return Estimate(*(point if self.low.ndim else point[..., 0][()] for point in points))

    def agreements(self) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
        """Pairs of tilings, and which of their tiles overlap. Codes that fit them all are cells."""
        for first in range(self.tilings if self.tilings > 2 else self.tilings - 1):
            second = (first + 1) % self.tilings
            overlap = np.zeros(self._along[[first, second], -1] + 1, bool)
            overlap[self._along[first], self._along[second]] = True
            ends = self.coordinates(first)[:, :, None], self.coordinates(second)[:, None, :]
            yield first, second, np.logical_and.reduce(overlap[ends])

    def split(self, function: Floats, axis: int) -> Iterator[Floats]:
        """Write a function of the cells along `axis` as a sum of one function of each tiling.

        This is exact: each step from a cell to the next belongs to the one tiling that changes.
        """
        steps = np.diff(function, axis=axis, prepend=0)
        for tiling, along in enumerate(self._along):
            part = np.take(steps, np.flatnonzero(np.diff(along, prepend=-1)), axis)
            if tiling:  # the first cell's own value counts in tiling 0 alone
                np.moveaxis(part, axis, 0)[0] = 0
            yield np.cumsum(part, axis)
