"""Tell the tones that have patches of their own from those that blur, JPEG or outliers make."""

from collections.abc import Iterator
from itertools import combinations
from math import dist

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import blur
from necker.model.arrays import Singles
from necker.vision.denoising.tones import squared_distances

REACH = 8  # pixels from an edge, within which a blur or JPEG mixes its two tones
ASIDE = 0.2  # how far from any mixture of two tones a fringe may lie, as a share of their gap
IN_LINE = 0.08  # the same, for a paler shade of one ink
LEAST_FREE = 0.25  # the share of a tone's pixels that must be solid, or away from such edges
LEAST_JOINED = 0.1  # the share of them that must lie in strokes or patches
LEAST_CLOSE = 0.7  # the share that lies within the noise of a tone which is no smear of shades
MOST_NEARER = 0.4  # the share of a common tone's pixels that may lie nearer to a rare one
PATCH = 4  # the reach of a flat square that no fringe can fill
JPEG_BLOCK, LEAST_SEAMS = 8, 12
LUMA = 0.3, 0.59, 0.11

Marks = NDArray[np.bool_]


def genuine_tones(
    planes: Singles, tones: Singles, distances: Singles, common: int, noise: float
) -> NDArray:
    """Which `tones` to keep, by their squared `distances` [tone, row, column] from each pixel.

    The first `common` of them showed in a sample of the image, and the rest are rare.
    """
    kept = np.arange(len(tones))
    if len(kept) > 2 and len(planes) == 3:
        kept = _without_jpeg_hues(planes, tones, distances == distances.min(0))
    while len(kept) > 2:
        false = _likeliest_artefact(planes, tones[kept], distances[kept], kept >= common, noise)
        if false is None:
            break
        kept = np.delete(kept, false)
    return kept


def _likeliest_artefact(
    planes: Singles, tones: Singles, distances: Singles, rare: Marks, noise: float
) -> int | None:
    owned = distances == distances.min(0)
    joined = owned & (blur(owned, 1) > 2.5 / 9)
    sizes = _areas(joined)
    if (scattered := sizes <= LEAST_JOINED * _areas(owned)).any():
        return int(scattered.argmax())
    close = owned & (distances < tones.shape[1] * (2.5 * noise + 0.02) ** 2)
    # Narrow bands, as of a contour map, lie between other tones too, but not on a common ground.
    suspect = rare | (_areas(close) < LEAST_CLOSE * sizes) & (sizes.max() > 0.4 * sizes.sum())
    if not suspect.any():
        return None
    solid = blur(close, 1) > 0.95
    thin = (_areas(solid) < LEAST_FREE * sizes) & ~(blur(close, PATCH) > 0.97).any((1, 2))
    near, false = blur(joined, REACH) > 0, []
    for k in np.flatnonzero(thin).tolist():
        edges, inner = np.zeros_like(near[k]), False
        for one, other, share, aside in _mixtures(k, tones):
            edges |= near[one] & near[other]
            inner |= 0.1 < share < 0.9
            if aside > IN_LINE:
                continue
            # Blurred print is darker where it is thicker; such cores lie amid its usual tone.
            core = one if sizes[one] < sizes[other] else other
            if rare[core] and not rare[k]:  # medians make thin strokes look paler than their ink
                nearer = joined[k] & (squared_distances(planes, tones[core]) < distances[k])
                if np.count_nonzero(nearer) > MOST_NEARER * sizes[k]:
                    return int(k)
            least = 0.5 if thin[core] and 4 * sizes[core] < sizes[k] else 1.5
            if suspect[core] and np.count_nonzero(joined[k] & near[core]) > least * sizes[core]:
                false.append((2, sizes[core], core))
        if suspect[k] and np.count_nonzero(joined[k] & ~edges | solid[k]) < LEAST_FREE * sizes[k]:
            false.append((int(not inner), sizes[k], k))
    return int(min(false)[2]) if false else None


def _areas(marks: Marks) -> NDArray:
    return np.array([np.count_nonzero(own) for own in marks])


def _mixtures(k: int, tones: Singles) -> Iterator[tuple[int, int, float, float]]:
    """Each two tones that mix to about tone `k`, the second's share, and how far `k` lies aside."""
    for one, other in combinations(np.delete(range(len(tones)), k), 2):
        step = tones[other] - tones[one]
        share = np.clip((tones[k] - tones[one]) @ step / max(step @ step, 1e-12), 0, 1)
        aside = dist(tones[k], tones[one] + share * step) / max(
            dist(tones[one], tones[other]), 1e-6
        )
        if aside < ASIDE:
            yield one, other, share, aside


def _without_jpeg_hues(planes: Singles, tones: Singles, owned: Marks) -> NDArray:
    """The tones left after merging pairs that are one colour, rounded two ways by JPEG."""
    hues = (planes[2] - planes[0])[:: planes.shape[1] // 64 + 1]
    if 5 * np.count_nonzero(abs(np.diff(hues)) < 0.002) < hues.size:  # JPEG leaves them no noise
        return np.arange(len(tones))
    gaps, rounding = np.linalg.norm(tones[:, None] - tones, axis=2), 0.0
    for j, k in combinations(range(len(tones)), 2):
        in_hue = abs((tones[j] - tones[k]) @ LUMA) < 0.4 * gaps[j, k]
        if (
            in_hue
            and rounding < gaps[j, k] < 0.2 * gaps.max()
            and _meet_on_jpeg_blocks(owned[j], owned[k])
        ):
            rounding = gaps[j, k]
    kept: list[int] = []
    for k in np.argsort(-_areas(owned), kind="stable"):
        if (gaps[k, kept] > 2 * rounding).all():
            kept.append(k)
    return np.sort(kept)


def _meet_on_jpeg_blocks(one: Marks, other: Marks) -> bool:
    """Whether two tones meet along many borders of JPEG's blocks, at twice the rate of chance."""
    lines = [(a[1:] & b[:-1] | a[:-1] & b[1:]).sum(1) for a, b in ((one, other), (one.T, other.T))]
    seams = np.concatenate([own[JPEG_BLOCK - 1 :: JPEG_BLOCK] for own in lines])
    chance = sum(own.sum() for own in lines) / JPEG_BLOCK
    return bool(np.count_nonzero(seams) >= LEAST_SEAMS and seams.sum() > 2 * chance)
