"""The likelihood: which tones an image should have, and how noise has changed them."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from necker.images.filters import blur
from necker.images.scale import usual_range
from necker.model.arrays import Singles
from necker.vision.denoising.fringes import genuine_tones
from necker.vision.denoising.tones import (
    MOST_TONES,
    RareTone,
    density_modes,
    ground_and_ink,
    rare_tones,
    squared_distances,
    without_slopes,
)

CERTAIN = 40.0  # a cost that no neighbours can outweigh
OUTLIER = 7.0  # the most that one grey or coloured pixel can say
FARTHEST = 1000  # times the usual range, which keeps a stray pixel's squares within float32
PSEUDOCOUNT = 500  # pixels' worth of the noise at large, in the noise of each tone
PATCHES = 8000
_MIDDLE = [6, 7, 8, 11, 12, 13, 16, 17, 18]  # of a patch of 5x5 pixels
FAR = 1000.0  # added to a squared distance, it rules a tone out
NEAR_RARE = 16  # pixels from where a rare tone was seen, within which it may be used


@dataclass(frozen=True, eq=False)
class ToneLikelihood:
    """The `tones` [label, channel], each one's `costs` [label, row, column], and the `noise`."""

    tones: NDArray
    costs: Singles
    noise: float


def tone_likelihood(image: NDArray, count: int | None, rng: np.random.Generator) -> ToneLikelihood:
    """The likelihood under impulse noise if the image has few values, else under added noise."""
    found = _few_values(image)
    if found and count in (None, len(found[0])):
        return _impulse_noise(*found)
    return _additive_noise(image, count, rng)


def _few_values(image: NDArray) -> tuple[NDArray, NDArray[np.uint8]] | None:
    """The distinct values, darkest first, and each pixel's index among them; None if many."""
    planes = np.moveaxis(image, 2, 0)
    symbols, unseen = np.zeros(image.shape[:2], np.uint8), np.ones(image.shape[:2], bool)
    values: list[NDArray] = []
    while unseen.any():
        if len(values) == MOST_TONES:
            return None
        values.append(image[np.unravel_index(unseen.argmax(), unseen.shape)])
        same = np.logical_and.reduce([p == v for p, v in zip(planes, values[-1], strict=True)])
        symbols += same * np.uint8(len(values) - 1)
        unseen &= ~same
    order = np.argsort(np.sum(values, 1, float), kind="stable")
    return np.array(values)[order], np.argsort(order).astype(np.uint8).take(symbols)


def _impulse_noise(tones: NDArray, symbols: NDArray[np.uint8]) -> ToneLikelihood:
    """Noise shows where a pixel differs from eight neighbours that agree, which no line does."""
    count, (height, width) = len(tones), symbols.shape
    seen = np.zeros((count, count))
    if min(height, width) > 2:
        views = [symbols[y : height - 2 + y, x : width - 2 + x] for y, x in np.ndindex(3, 3)]
        centre = views.pop(4)
        quiet = np.flatnonzero(np.logical_and.reduce([view == views[0] for view in views[1:]]))
        pairs = (views[0] * np.uint8(count) + centre).take(quiet)
        seen += np.bincount(pairs, minlength=count**2).reshape(count, count)
    noise = (seen.sum() - seen.trace()) / max(seen.sum(), 1)
    # How often each value stands in for another; a tone that is seldom quiet borrows this.
    strays = seen.sum(0) - seen.diagonal() + PSEUDOCOUNT * noise / max(count - 1, 1)
    strays /= seen.sum() - seen.sum(1) + PSEUDOCOUNT
    usual = np.tile(strays, (count, 1))
    np.fill_diagonal(usual, (1 - strays.sum() + strays).clip(min=0.01))
    chances = seen + PSEUDOCOUNT * usual
    chances /= chances.sum(1, keepdims=True)
    table = -np.log(chances.clip(min=np.exp(-CERTAIN))).astype(np.float32)
    return ToneLikelihood(tones, table.take(symbols, 1), float(noise))


def _additive_noise(image: NDArray, count: int | None, rng: np.random.Generator) -> ToneLikelihood:
    planes = np.moveaxis(image, 2, 0).astype(float)
    low, high = usual_range(image)
    span = high - low or 1.0
    planes = ((planes - low) / span).clip(-FARTHEST, FARTHEST).astype(np.float32, order="C")
    y, x = rng.integers(0, image.shape[:2], (PATCHES, 2)).T
    padded = np.pad(planes, ((0, 0), (2, 2), (2, 2)), "reflect")
    patches = sliding_window_view(padded, (5, 5), (1, 2))[:, y, x].reshape(len(planes), -1, 25)
    # Most neighbours share a tone. Of a normal noise, 70% lies within 1.036 deviations.
    steps = abs(patches[..., 12] - patches[..., [7, 11]].transpose(2, 0, 1))
    noise = float(np.quantile(steps, 0.7)) / (1.036 * np.sqrt(2))
    medians = np.sort(patches, 2)[..., 12].T
    if len(planes) == 1 and count in (None, 2):
        planes, medians = _flat_fielded(planes, medians, (y, x), noise)
    common, slopes = density_modes(medians, max(0.4 * noise, 0.025))
    if len(common) > 2 and not count:
        common = without_slopes(common, medians, patches[..., _MIDDLE], noise)
    if len(common) < 2:  # strokes too thin for a median to keep
        common = ground_and_ink(planes, (y, x), common[0], noise, wanted=count == 2)
    wanted, rare = count or MOST_TONES, list[RareTone]()
    if len(common) < wanted:
        common, rare = rare_tones(planes, common, noise)
    found = [*common, *(tone for tone, _ in rare), *(slopes if count else [])][:wanted]
    if len(found) < (count or 0):
        raise ValueError(f"levels is {count}, but the image shows only {len(found)} tones")
    tones = np.array(found, np.float32)
    distances = np.array([squared_distances(planes, tone) for tone in tones])
    for distance, (_, seen) in zip(distances[len(common) :], rare, strict=False):
        # Elsewhere, a rare tone would only catch noise and the soft edges between the others.
        distance[blur(seen, NEAR_RARE) == 0] += FAR
    kept = (
        np.arange(count) if count else genuine_tones(planes, tones, distances, len(common), noise)
    )
    if (kept < len(common)).sum() < len(common):  # a rare tone may have to stand in for it anywhere
        distances = np.array([squared_distances(planes, tone) for tone in tones])
    order = kept[np.argsort(tones[kept].sum(1))]
    tones, distances = tones[order], distances[order]
    gaps = np.linalg.norm(tones[:, None] - tones, axis=2)
    # Soft edges stray from the tones even where there is no noise.
    spread = max(noise, 0.15 * gaps[gaps > 0].min(initial=1))
    costs = (distances - distances.min(0)) * np.float32(0.5 / spread**2)
    tones = (low + span * tones.astype(float)).clip(float(image.min()), float(image.max()))
    tones = (tones if image.dtype.kind == "f" else np.rint(tones)).astype(image.dtype)
    return ToneLikelihood(tones, np.minimum(costs, _outlier_cost(costs, y, x)), noise * span)


def _outlier_cost(costs: Singles, y: NDArray, x: NDArray) -> np.float32:
    """The log odds against an outlier: a pixel that denies the tone of all eight neighbours."""
    down, across = np.delete(np.mgrid[-1:2, -1:2].reshape(2, 9, 1), 4, 1)
    rows, columns = (y + down).clip(0, costs.shape[1] - 1), (x + across).clip(0, costs.shape[2] - 1)
    quiet = (costs[:, rows, columns] == 0).all(1)
    outliers = (costs[:, y, x][quiet] > OUTLIER).sum()
    odds = (quiet.sum() - outliers + PSEUDOCOUNT) / max(outliers, 0.01)
    return np.float32(np.clip(np.log(odds), 1, OUTLIER))


def _flat_fielded(
    planes: Singles, medians: Singles, places: tuple[NDArray, NDArray], noise: float
) -> tuple[Singles, Singles]:
    """The image and its medians without shading, if the light on a page varies smoothly."""
    y, x = (np.linspace(-1, 1, side) for side in planes.shape[1:])
    terms = np.polynomial.polynomial.polyvander2d(y[places[0]], x[places[1]], (2, 2))
    paper = np.ones(len(terms), bool)
    for _ in range(6):
        fit = np.linalg.lstsq(terms[paper], medians[paper, 0])[0]
        misses = abs(medians[:, 0] - terms @ fit)
        paper = misses <= np.quantile(misses, 0.6)
    light, level = terms @ fit, float(np.median(medians))
    # Shading is a surface that fits closely, and passes through tones between its extremes.
    close = np.quantile(misses, 0.6) < max(0.4 * noise, 0.02)
    dim, bright = np.quantile(light[paper], [0.05, 0.95])
    between = abs(medians[paper, 0] - (dim + bright) / 2) < (bright - dim) / 4
    if not close or bright - dim < max(noise, 0.08) or between.mean() < 0.2:
        return planes, medians
    everywhere = np.polynomial.polynomial.polygrid2d(y, x, fit.reshape(3, 3))
    return planes - (everywhere - level).astype(np.float32), medians - (light - level)[:, None]
