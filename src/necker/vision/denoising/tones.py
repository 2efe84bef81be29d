"""Find the tones of an image under added noise. Its values run from about 0 to 1."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from math import dist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur, shrink
from necker.model.arrays import Singles

MOST_TONES = 16
LEAST_PATCHES = 8  # that must show a tone for it to count
LEAST_GAP = 0.1  # between a rare tone and any other
FRINGE = 0.25  # how far from any mixture of its two tones JPEG may colour a border
HIDING_NOISE = 0.5  # noise that can move a pixel this far can hide ink
MOST_POINTS = 20_000
CELL = 4  # pixels along the side of a cell, by which nearby tones are counted


class RareTone(NamedTuple):
    """A `tone` that covers little of the image, and where it was `seen`."""

    tone: NDArray
    seen: NDArray[np.bool_]


def squared_distances(planes: Singles, tone: NDArray) -> Singles:
    """Of each pixel of `planes` [channel, row, column] from a `tone`."""
    found = np.zeros(planes.shape[1:], np.float32)
    for plane, value in zip(planes, tone.astype(np.float32), strict=True):
        step = plane - value
        found += np.square(step, out=step)
    return found


def density_modes(
    points: NDArray, radius: float, known: NDArray | None = None
) -> tuple[NDArray, list]:
    """Where `points` [point, channel] crowd: the places that stand out, then the other ones.

    A place stands out if few points lie between it and the nearest peak, `known` ones included.
    """

    def near(centre: NDArray, reach: float = radius) -> NDArray[np.bool_]:
        return np.square(points - centre).sum(1) < reach**2

    found: list[NDArray] = [] if known is None else [*known]
    slopes: list[NDArray] = []
    left = np.ones(len(points), bool)
    places = np.rint(points / radius) @ 256.0 ** np.arange(points.shape[1])
    cells = np.unique(places, return_inverse=True)[1]
    for tone in found:
        left &= ~near(tone, max(2 * radius, LEAST_GAP))
    while left.sum() >= LEAST_PATCHES and len(found + slopes) < 3 * MOST_TONES:
        cell = cells == np.bincount(cells[left]).argmax()
        centre = points[near(points[cell & left].mean(0))].mean(0)
        crowd = near(centre).sum()
        nearest = min(found, key=lambda peak: np.square(peak - centre).sum(), default=centre)
        valley = min(near(centre + share * (nearest - centre)).sum() for share in (0.15, 0.3, 0.5))
        stands_out = crowd >= LEAST_PATCHES and crowd > 1.5 * valley + 3 * np.sqrt(crowd)
        (found if stands_out or not found else slopes).append(centre)
        left &= ~(near(centre, 2 * radius) | cell)
    return np.array(found), slopes


def without_slopes(tones: NDArray, medians: Singles, squares: Singles, noise: float) -> NDArray:
    """The `tones`, less mixtures that are never flat: straight, soft edges repeat their shades.

    Each of the `medians` has a square of pixels, in `squares` [channel, median, pixel].
    """
    flat = _is_flat(squares.var(2), noise)
    owners = np.square(medians[:, None] - tones).sum(2).argmin(1)

    def is_slope(k: int) -> bool:
        return _is_mixture(tones[k], np.delete(tones, k, 0)) and _is_seldom(flat, owners == k)

    return tones[[not is_slope(k) for k in range(len(tones))]]


def _is_mixture(tone: NDArray, others: Iterable[NDArray]) -> bool:
    """Whether `tone` lies between two of the `others`."""
    return any(
        dist(tone, one) + dist(tone, other) < 1.02 * dist(one, other)
        for one, other in combinations(others, 2)
    )


def _is_seldom(wanted: NDArray[np.bool_], among: NDArray[np.bool_]) -> bool:
    return bool(10 * (wanted & among).sum() < among.sum())


def _is_flat(variances: Singles, noise: float) -> NDArray[np.bool_]:
    return variances.mean(0) < 1.5 * noise**2 + 0.0004


def rare_tones(planes: Singles, common: NDArray, noise: float) -> tuple[NDArray, list[RareTone]]:
    """The `common` tones, perhaps corrected, and those that a sample of the image would miss.

    Soft edges mix the common tones, so a tone must fill flat patches or be no such mixture.
    """
    tones, rare = list(common.astype(np.float32)), []
    for found in _flat_patches(planes, np.array(tones), noise):
        if _is_mixture(found.tone, tones) and _is_seldom(blur(found.seen, 1) > 0.7, found.seen):
            continue  # blurred print is flat at many scattered points
        nearest = np.square(np.array(tones) - found.tone).sum(1).argmin()
        new, old = (
            (squared_distances(planes, tone) < (0.4 * noise + 0.025) ** 2).sum()
            for tone in (found.tone, tones[nearest])
        )
        if nearest < len(common) and new > old:  # medians make thin strokes look pale
            tones[nearest] = found.tone
        else:
            tones.append(found.tone)
            rare.append(found)
    while len(tones) < MOST_TONES and (stroke := _thin_stroke(planes, np.array(tones), noise)):
        tones.append(stroke.tone)
        rare.append(stroke)
    return np.array(tones[: len(common)]), rare


def _flat_patches(planes: Singles, known: Singles, noise: float) -> list[RareTone]:
    """Further tones, from the squares of 3x3 pixels that vary no more than noise does."""
    means = blur(planes, 1)
    flat = _is_flat(blur(planes * planes, 1) - means * means, noise)
    apart = reduce(np.minimum, (squared_distances(means, tone) for tone in known))
    error = max(noise / 3, _scatter(apart[flat], len(planes)))
    radius, gap = max(1.2 * error, 0.025), max(5 * error, LEAST_GAP)
    far = flat & (apart > gap**2)
    if (count := int(far.sum())) < LEAST_PATCHES:
        return []
    # The many points that are only noise are needed just to show that it leaves no gap.
    nearer = means[:, flat & (apart > radius**2) & ~far]
    points = np.hstack([means[:, far], nearer[:, :: nearer.shape[1] // MOST_POINTS + 1]]).T
    return [
        RareTone(tone, flat & (squared_distances(means, tone) < (2 * radius) ** 2))
        for tone in density_modes(points[:: count // MOST_POINTS + 1], radius, known)[0][
            len(known) :
        ]
        if np.square(known - tone).sum(1).min() > gap**2
    ]


def _thin_stroke(planes: Singles, known: Singles, noise: float) -> RareTone | None:
    """A tone that is too thin to be flat, if no mixture of the `known` tones nearby gives it."""
    distances = [squared_distances(planes, tone) for tone in known]
    noise = max(noise, _scatter(reduce(np.minimum, distances), len(planes)))
    reach = max(2 * noise * len(planes) ** 0.3 + 0.03, LEAST_GAP) ** 2
    shown = [distance < reach for distance in distances]
    stray = ~reduce(np.logical_or, shown)
    if stray.sum() < 2 * LEAST_PATCHES:
        return None
    nearby = sum(blur(shrink(blur(own, 1) > 0.3, CELL), 2) > 0 for own in shown)
    alone = np.repeat(nearby < 2, CELL, 0).repeat(CELL, 1)[: len(stray), : stray.shape[1]]
    _, lengths, axes = np.linalg.svd(known - known[0])
    if len(unused := axes[(lengths > LEAST_GAP).sum() :]):
        aside = squared_distances(np.tensordot(unused, planes, 1), unused @ known[0])
        alone |= aside > max(2 * reach, FRINGE**2)
    ink = _clustered(stray & alone, (stray & alone).sum() / max(alone.sum(), 1))
    if ink.sum() < 2 * LEAST_PATCHES:
        return None
    tone = np.median(planes[:, ink], 1)
    ink &= squared_distances(planes, tone) < reach
    # The tail of a noise crowds just beyond the reach.
    distinct = np.square(known - tone).sum(1).min() > 1.6 * reach
    return RareTone(tone, ink) if distinct and ink.sum() >= 2 * LEAST_PATCHES else None


def _scatter(distances: Singles, channels: int) -> float:
    """The deviation of a normal noise that gives these squared distances from the tones.

    Steps between neighbours understate a noise that they share, as JPEG's is.
    """
    some = distances.ravel()[:: distances.size // MOST_POINTS | 1]
    return float(np.sqrt(np.median(some) / (channels - 0.55))) if len(some) else 0.0


def _clustered(stray: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
    """Ink, unlike outliers, lies together: more in 5x5 pixels than a `share` of strays explains."""
    odds = np.cumprod([np.exp(-24 * share), *(24 * share / np.arange(1, 25))])
    by_chance = stray.sum() * odds[::-1].cumsum()[::-1]
    return stray & (25 * blur(stray, 2) > np.clip((by_chance > 1).sum(), 2, 20) + 0.5)


def ground_and_ink(
    planes: Singles, places: tuple[NDArray, NDArray], ground: NDArray, noise: float, wanted: bool
) -> NDArray:
    """The tone of the `ground` and that of the pixels which noise cannot have moved so far."""
    pixels, reach = planes[:, *places].T, 4 * noise * np.sqrt(len(ground)) + 0.1
    distances = np.linalg.norm(pixels - ground, axis=1)
    far = distances > reach
    if far.sum() < LEAST_PATCHES:
        # The sample can miss the ink of a nearly blank page.
        stray = squared_distances(planes, ground) > reach**2
        ink = _clustered(stray, stray.mean())
        if ink.sum() >= LEAST_PATCHES:
            return np.array([ground, np.median(planes[:, ink], 1)])
        if reach > HIDING_NOISE and (drowned := _ink_below_noise(planes)) is not None:
            return np.array([ground, drowned])
        if not wanted:
            return ground[None]
        far = distances >= np.quantile(distances, 0.999)
    return np.array([ground, np.median(pixels[far], 0)])


def _ink_below_noise(planes: Singles) -> NDArray | None:
    """The tone of strokes whose single pixels could all be noise, if there are any.

    The product of three deviations in a line averages zero under independent noise, however
    skewed, and has the ink's sign where there are strokes.
    """
    grey = planes.mean(0)
    grey -= grey.mean()
    lines = [(view[:-2] * view[1:-1] * view[2:]).ravel() for view in (grey, grey.T)]
    products = np.concatenate(lines)
    if not len(products) or abs(products.mean()) <= 12 * products.std() / np.sqrt(len(products)):
        return None
    inkiness = blur(grey, 1) * np.sign(products.mean())
    return np.median(planes[:, inkiness >= np.quantile(inkiness, 0.995)], 1)
