"""`stereo`: the disparity of each pixel of a rectified pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.engine.lattice import Rule
from necker.engine.workers import check_count
from necker.vision import images, matching
from necker.vision.images import Floats, blur
from necker.vision.levels import MOST_LABELS, Effort, Labels, Levels
from necker.vision.matching import View

STEP_PRICE = 40.0  # for each unit of disparity between neighbours of one colour
MOST_STEPS = 3
LEAST_LINK = 0.15  # the share of that price which the sharpest edge keeps
EDGE_SHARPNESS = 2.2
SWEEPS = 32
# The log odds of being within 1 of the truth: a constant, then a weight for each of `_clues`.
CALIBRATION = (4.66, -1.15, -0.91, -3.42, 0.45, -1.45, -3.74)


@dataclass(frozen=True, eq=False)
class Depth:
    """A left view's disparities: its pixel (y, x) shows what the right shows at (y, x - d).

    Attributes
    ----------
    labels : whole disparities, from 0 to `max_disparity`
    confidence : the probability that a label is within 1 of the truth
    disparity : the same, to a fraction of a pixel
    occluded : where the right view does not confirm the match; these take the farther surface
    """

    labels: Labels
    confidence: Floats
    disparity: Floats
    occluded: NDArray[np.bool_]


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int,
    *,
    rng: Any = None,
    threads: int | None = None,
) -> Depth:
    """Match a rectified pair of grey or colour images, which may differ in exposure.

    >>> scene = np.random.default_rng(0).random((40, 63))
    >>> int(np.median(stereo(scene[:, :60], scene[:, 3:], max_disparity=8).labels))
    3
    """
    one, other = images.checked(left, "the left image"), images.checked(right, "the right image")
    images.check_same_size(one, other, "the left and right images")
    count = check_count(max_disparity, "max_disparity") + 1
    if count > min(one.shape[1], MOST_LABELS):
        limit = f"the images' width, {one.shape[1]}" if count > one.shape[1] else MOST_LABELS
        raise ValueError(f"max_disparity must be less than {limit}; got {max_disparity}")
    images.check_room(one, count, "disparities")
    effort = Effort.of(rng, threads)
    with effort.watch:
        one, other = matching.level_exposure(one, other, count)
        views = View.of(one), View.of(other)
        # In a mirror, the right view is the left one of a pair.
        costs = matching.match_costs(views[1].mirrored(), views[0].mirrored(), count)
        seen_from_right = _settle(costs, other[:, ::-1], effort)[:, ::-1]
        del costs
        costs = matching.match_costs(*views, count)
        labels = _settle(costs, one, effort)
    effort.watch.raise_if_interrupted()

    targets = np.arange(labels.shape[1]) - labels
    replies = np.take_along_axis(seen_from_right, targets.clip(min=0), 1)
    occluded = (targets < 0) | (abs(replies - labels) > 1)
    below, at, above = nearby = matching.nearby_costs(costs, labels)
    # Costs rise about linearly on both sides of the true disparity, so a V fits them.
    shift = (below - above) / (2 * np.maximum(np.maximum(below, above) - at, 1))
    shift *= (labels > 0) & (labels < count - 1)
    disparity = matching.average_surfaces(_fill(labels + shift.clip(-0.5, 0.5), occluded))
    labels = np.rint(disparity).astype(np.int16)
    clues = _clues(labels, occluded, replies != labels, nearby)
    # Far inside a blank area every disparity matches, so a smooth answer is only a guess.
    texture = blur(images.shrink(np.maximum(below, above) > at, 8), 6)
    seen = images.enlarge(np.minimum(4 * texture, 1)[None], 8, labels.shape)[0]
    confidence = seen * images.logistic(CALIBRATION, clues) + (1 - seen) * min(3 / count, 1)
    return Depth(labels, confidence, disparity, occluded)


def _settle(costs: NDArray, image: NDArray, effort: Effort) -> Labels:
    links = [
        STEP_PRICE * (LEAST_LINK + (1 - LEAST_LINK) * np.exp(-EDGE_SHARPNESS * np.sqrt(contrast)))
        for contrast in images.contrasts(image, 2)
    ]
    rule = Rule.linear(costs.shape[2], MOST_STEPS)
    return Levels(costs.shape, links, rule, effort).anneal(costs, SWEEPS)


def _fill(disparity: Floats, unknown: NDArray[np.bool_]) -> Floats:
    """What is hidden lies behind, so it takes the lesser of the nearest known values in its row."""
    width = unknown.shape[1]
    columns = np.arange(1, width + 1, dtype=np.int32)
    before = np.maximum.accumulate(np.where(unknown, 0, columns), 1)
    after = np.minimum.accumulate(np.where(unknown, width + 1, columns)[:, ::-1], 1)[:, ::-1]
    padded = np.pad(disparity, ((0, 0), (1, 1)), constant_values=np.inf)
    filled = np.minimum(*(np.take_along_axis(padded, side, 1) for side in (before, after)))
    return np.where(np.isinf(filled), disparity, filled)


def _clues(labels: Labels, occluded: NDArray, disputed: NDArray, nearby: Floats) -> list[NDArray]:
    below, at, above = nearby
    cliffs = np.zeros(labels.shape, bool)
    cliffs[1:] = abs(np.diff(labels, axis=0)) > 1
    cliffs[:, 1:] |= abs(np.diff(labels, axis=1)) > 1
    clearness = np.log1p((np.maximum(below, above) - at).clip(min=0))
    near_cliffs, far_cliffs = np.sqrt(blur(cliffs, 2)), np.sqrt(blur(cliffs, 8))
    return [occluded, blur(disputed, 3), at / 100, clearness, near_cliffs, far_cliffs]
