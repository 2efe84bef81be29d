"""Stereo confidence: a logistic regression on measures of each pixel's match."""

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur, enlarge, shrink
from necker.model.arrays import Singles
from necker.vision.disparity.census import AREA, BLOCK, CensusPair
from necker.vision.disparity.refinement import UNCONFIRMED
from necker.vision.mrf.prior import ENDS, Labels
from necker.vision.tasks import boundaries, logistic

CELL = 4  # pixels along the side of a cell, in which the wider features are gathered
# A logistic regression for being within 1 of the truth: a constant and two weights for a pixel's
# own features, then a weight for each feature of its cell.
BY_PIXEL = 6.7, -1.75, -3.22
BY_CELL = -3.4, -1.13, -2.77, -10.2, 5.87, -1.72
# A gain is how far a cost lies below that of a chance match. A disparity rivals the best if it has
# this share of the best's gain, where that gain is clear.
RIVAL, CLEAR_GAIN = 0.7, 5.0
# The mean detail that noise seems to share, and that which shows a surface, within so many blocks.
BARE, DETAILED, NEARBY = 0.05, 0.13, 6
CLOSE_BARE, CLOSE_DETAILED, CLOSE = 0.02, 0.07, 3  # so that a skyline does not count for the sky
LUCKY_DETAIL, LUCKY_ODDS = 0.07, 0.5  # what smoothed noise adds to that detail and to the log odds


def matched_outside(best: Singles, where: NDArray, costs: Singles) -> Singles:
    """How much better than their `costs` pixels match at a disparity that was not allowed.

    `best` and `where` come from `CensusPair.best_outside`. Among so many disparities one matches by
    luck, so it counts only as far as neighbours agree.
    """
    own = shrink(costs, BLOCK)
    agreeing = np.zeros_like(own)
    for one, other in ENDS[:2]:
        alike = abs(where[one] - where[other]) <= 1
        agreeing[one] += alike
        agreeing[other] += alike
    gain = np.maximum(own - best, 0) / (own + 10)
    return enlarge((gain * agreeing)[None], BLOCK, costs.shape)[0]


def uniqueness(pair: CensusPair, costs: Singles, count: int) -> Singles | int:
    """One over the number of separate disparities that match alike, as a repeating pattern's do.

    The two views confirm each other at any of them, so no other feature shows the doubt.
    """
    flat = blur(pair.costs_in_areas(count), 1)
    chance = np.sort(flat, 0)[count // 2]
    # Where two surfaces meet, each gains only half as much as the `costs` of the answer do.
    gains, own = chance - flat, chance - blur(shrink(costs, AREA), 1)
    best = np.maximum(gains.max(0), own)
    # Each rival is a run of labels that gain at all, so that a ragged valley counts once.
    runs = np.cumsum(gains < best / 4, 0, np.int16)
    good = gains > np.maximum(RIVAL * best, CLEAR_GAIN)
    latest = np.maximum.accumulate(np.where(good, runs, -1), 0)
    rivals = good[0] + (latest[1:] != latest[:-1]).sum(0)
    if rivals.max() < 2:
        return 1
    return enlarge(1 / rivals.clip(min=1)[None], AREA, costs.shape)[0]


def _texturedness(detail: Singles) -> Singles:
    """From 0 where the views share no `detail` nearby to 1 where they clearly do."""
    padded = np.pad([detail, np.ones_like(detail)], ((0, 0), (1, 1), (1, 1)))
    shared, blocks = blur(padded, NEARBY)[:, 1:-1, 1:-1]
    close = (blur(detail, CLOSE) - CLOSE_BARE) / (CLOSE_DETAILED - CLOSE_BARE)
    return np.minimum((shared / blocks - BARE) / (DETAILED - BARE), close).clip(0, 1)


def match_confidence(
    labels: Labels,
    most: int,
    left_right_errors: NDArray,
    misfit: Singles,
    outside: Singles,
    detail: Singles,
    smoothed: bool,
) -> Singles:
    """The probability that each label, clipped from 0 to `most`, is within 1 of the truth.

    `misfit` is a match's cost over that of chance, `outside` comes from `matched_outside`, and
    `detail` from `CensusPair.shared_detail`. Views that were `smoothed` agree more than they
    should.
    """
    jumps = boundaries(labels, 1)
    beyond, hidden = (
        (labels < -1) | (labels > most + 1),
        shrink(left_right_errors == UNCONFIRMED, CELL),
    )

    def around(plane: NDArray, cells: int) -> Singles:
        return blur(shrink(plane, CELL), cells)

    wide = (
        np.sqrt(around(jumps, 4)),
        np.sqrt(blur(hidden, 1)),
        around(misfit, 1),
        around(left_right_errors > 0, 12),
        blur(hidden, 12),
        np.sqrt(around(beyond, 12)),
    )
    # Far inside a blank or smoothly shaded area, any disparity matches at some exposure.
    textured = _texturedness(detail - np.float32(smoothed * LUCKY_DETAIL))
    odds = sum(map(np.multiply, BY_CELL, wide)) - smoothed * LUCKY_ODDS
    cells = odds, enlarge(textured[None], BLOCK / CELL, hidden.shape)[0]
    odds, textured = enlarge(np.array(cells), CELL, labels.shape)
    chances = logistic((*BY_PIXEL, 1), [np.sqrt(blur(jumps, 2)), outside, odds])
    guess = np.float32(min(3 / (most + 1), 1))
    return (guess + textured * (chances - guess)) * ~beyond
