"""Extraction: one new transform, made from what fired for a misjudged image."""

from typing import NamedTuple

import numpy as np

from necker.model.arrays import Singles
from necker.pyramid.published.layers import (
    ABSENT,
    Layer,
    block_sources,
    side,
    window_sources,
)

_WINDOWS = window_sources()


class Candidate(NamedTuple):
    """A layer of one transform that could join the layer `level`, and the `place` it came from."""

    level: int
    place: int
    transform: Layer


def extract(
    level: int, beneath: Singles, tolerance: float, rng: np.random.Generator
) -> Candidate | None:
    """A transform whose weighted sum is 1 on its source, and which fires above 1 - `tolerance`."""
    return (_extract_window if level == 1 else _join_pair)(level, beneath, 1 - tolerance, rng)


def _extract_window(
    level: int, retina: Singles, threshold: float, rng: np.random.Generator
) -> Candidate | None:
    windows = np.where(_WINDOWS == ABSENT, 0, retina[_WINDOWS])
    # The window must hold a gradient, and the blank beyond the retina's edge does not make one.
    usable = np.flatnonzero((np.ptp(windows, axis=1) > 0) & (_WINDOWS != ABSENT).all(axis=1))
    if not len(usable):
        return None
    place = int(rng.choice(usable))
    contrast = windows[place] - windows[place].mean()
    weights = contrast / (contrast @ windows[place])
    return Candidate(level, place, Layer.of(_WINDOWS[None], weights, threshold))


def _join_pair(
    level: int, beneath: Singles, threshold: float, rng: np.random.Generator
) -> Candidate | None:
    wide = side(level)
    blocks = beneath.reshape(-1, wide, 2, wide, 2).transpose(1, 3, 0, 2, 4).reshape(wide**2, -1)
    usable = np.flatnonzero(blocks.sum(axis=1) >= 2)
    if not len(usable):
        return None
    place = int(rng.choice(usable))
    parents, corners = np.divmod(rng.choice(np.flatnonzero(blocks[place]), (1, 2), False), 4)
    sources = block_sources(level, parents, corners)
    return Candidate(level, place, Layer.of(sources, [0.5, 0.5], threshold))
