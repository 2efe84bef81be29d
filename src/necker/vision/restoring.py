"""`denoise`: restore an image that should have only a few tones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.engine.lattice import STEPS, Lattice, Rule, ends
from necker.engine.workers import check_count
from necker.vision import images
from necker.vision.images import Floats, blur
from necker.vision.levels import REPEATS, Effort, Labels
from necker.vision.tones import MOST_TONES, evidence_for

# Sweeps to settle, then sweeps to count: a first look, and the answer.
FIRST_LOOK, SECOND_LOOK = (24, 8), (12, 64)
# Link weights: a constant, and a share of how clearly a pixel speaks for its tone.
WEAK, STRONG, STRONGEST = (0.41, 0.08), (0.3, 0.52), 1.55
DIAGONAL = 0.5
# The share of an area that strong links may erase: a constant, and a share of the noise.
ERASED = (0.01, 0.28)
CELL, NEARBY = 8, 3  # an area is a cell of pixels and the cells nearby


@dataclass(frozen=True, eq=False)
class Restoration:
    """A denoised image.

    Attributes
    ----------
    labels : each pixel's index among `levels`
    confidence : the probability that a label is right
    levels : the tones, darkest first, in the image's own type
    noise : the share of pixels swapped or, where noise was added, its standard deviation
    """

    labels: Labels
    confidence: Floats
    levels: NDArray
    noise: float

    @property
    def image(self) -> NDArray:
        """Each pixel's tone."""
        return self.levels[self.labels]


def denoise(
    image: ArrayLike, levels: int | None = None, *, rng: Any = None, threads: int | None = None
) -> Restoration:
    """Restore a scan, a mask or any image of few tones. It finds `levels` and the noise itself.

    >>> square = np.pad(np.ones((30, 30), bool), 15)
    >>> noisy = square ^ (np.random.default_rng(0).random(square.shape) < 0.1)
    >>> bool((denoise(noisy, rng=0).image != square).mean() < 0.01)
    True
    """
    pixels, effort = images.checked(image, "the image"), Effort.of(rng, threads)
    if levels is not None and check_count(levels, "levels", 2) > MOST_TONES:
        raise ValueError(f"levels must be at most {MOST_TONES}; got {levels}")
    evidence = evidence_for(pixels, levels and int(levels), effort.rng)
    costs = np.stack([*evidence.costs], 2)
    some = np.sort(costs.reshape(-1, costs.shape[2])[:: costs[..., 0].size // 4000 | 1], 1)
    clearness = min(float(np.ptp(some[:, :2], axis=1).mean()), 4)
    slips = float(np.mean(1 - 1 / np.exp(some[:, :1] - some).sum(1)))
    weak, strong = WEAK[0] + WEAK[1] * clearness, min(STRONG[0] + STRONG[1] * clearness, STRONGEST)
    with effort.watch:
        seen, strength = _best(-evidence.costs), np.full(pixels.shape[:2], strong, np.float32)
        smooth = _best(_sample(costs, strength, seen, FIRST_LOOK, effort))
        # Strong links suit broad shapes but erase print. Where they have changed more pixels
        # than the noise can have, they give way to weak ones.
        changed = blur(images.shrink(smooth != seen, CELL), NEARBY)
        erased = (changed - slips) / max(1 - 2 * slips, 0.1) / (ERASED[0] + ERASED[1] * slips)
        detail = images.enlarge((2 * erased - 1).clip(0, 1)[None], CELL, seen.shape)[0]
        strength += (weak - strong) * detail
        start = np.where(detail > 0.5, seen, smooth)
        counts = _sample(costs, strength, start, SECOND_LOOK, effort)
    effort.watch.raise_if_interrupted()
    confidence = counts.max(0) / np.float32(SECOND_LOOK[1])
    tones = evidence.tones[:, 0] if pixels.shape[2] == 1 else evidence.tones
    return Restoration(_best(counts), confidence, tones, evidence.noise)


def _sample(
    costs: Floats, strength: Floats, start: Labels, sweeps: tuple[int, int], effort: Effort
) -> NDArray:
    """How often each pixel takes each label. The likeliest labels err less than the best state."""
    links = [strength[ends(step)[0]] * np.float32(DIAGONAL if all(step) else 1) for step in STEPS]
    lattice = Lattice(costs, links, Rule.linear(costs.shape[2]), 1.0, effort.rng)
    lattice.labels = start
    settling, counting = (np.ones(count // REPEATS) for count in sweeps)
    lattice.run(settling, REPEATS, effort.threads, effort.watch)
    return lattice.run(counting, REPEATS, effort.threads, effort.watch, tally=True)


def _best(scores: NDArray) -> Labels:
    """`scores.argmax(0)`, which is slow for few labels."""
    labels, most = np.zeros(scores.shape[1:], np.int16), scores[0]
    for label in range(1, len(scores)):
        labels = np.maximum(labels, (scores[label] > most) * np.int16(label))
        most = np.maximum(most, scores[label])
    return labels
