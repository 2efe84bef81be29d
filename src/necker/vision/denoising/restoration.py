"""`denoise`: restore an image that should have only a few tones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.images import checks
from necker.images.filters import blur, enlarge, shrink
from necker.model.arrays import Singles
from necker.runtime.threads import check_count
from necker.vision.denoising.likelihood import evidence_for
from necker.vision.denoising.tones import MOST_TONES
from necker.vision.mrf.checkerboard import STEPS, Lattice, Rule, ends
from necker.vision.mrf.multiscale import REPEATS, Effort, Labels
from necker.vision.results import summary

# Sweeps to settle, then sweeps to count: a first look, and the answer.
FIRST_LOOK, SECOND_LOOK = (8, 4), (8, 48)
TEMPERATURE = 0.55  # below 1, as real borders are straighter than the prior's
# Link weights: a constant, and a share of how clearly a pixel speaks for its tone.
WEAK, STRONG = (0.25, 0.2), (0.3, 0.6)
# An area's detail is the share of it that seems erased, plus BORDERS times the share on a border.
# Links start to weaken at SPARSE, and are weakest DENSE beyond.
BORDERS, SPARSE, DENSE = 0.5, 0.008, 0.14
CELL, NEARBY = 8, 3  # an area is a cell of pixels and the cells nearby


@dataclass(frozen=True, eq=False, repr=False)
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
    confidence: Singles
    levels: NDArray
    noise: float

    def __repr__(self) -> str:
        return summary(self, f"{len(self.levels)} tones, noise {self.noise:.3g}")

    @property
    def image(self) -> NDArray:
        """Each pixel's tone."""
        return self.levels[self.labels]


def denoise(
    image: ArrayLike, levels: int | None = None, *, rng: Any = None, threads: int | None = None
) -> Restoration:
    """Restore a scan, a mask or any image of few tones. It finds the noise itself.

    Parameters
    ----------
    image : a grey or colour image.
    levels : how many tones it should have, from 2 to 16. By default, as many as are found.
    rng : a seed or a generator.
    threads : the cores to use; all by default. The result does not depend on it.

    >>> square = np.pad(np.ones((30, 30), bool), 15)
    >>> noisy = square ^ (np.random.default_rng(0).random(square.shape) < 0.1)
    >>> bool((denoise(noisy, rng=0).image != square).mean() < 0.01)
    True
    """
    pixels, effort = checks.checked(image, "the image"), Effort.of(rng, threads)
    if levels is not None and check_count(levels, "levels", 2) > MOST_TONES:
        raise ValueError(f"levels must be at most {MOST_TONES}; got {levels}")
    evidence = evidence_for(pixels, levels and int(levels), effort.rng)
    costs = np.stack([*evidence.costs], 2)
    some = np.sort(
        evidence.costs.reshape(costs.shape[2], -1)[:, :: costs[..., 0].size // 4000 | 1], 0
    )
    clearness = min(float((some[:2][-1] - some[0]).mean()), 4)
    slips = float(np.mean(1 - 1 / np.exp(some[0] - some).sum(0)))
    weak, strong = (least + share * clearness for least, share in (WEAK, STRONG))
    with effort.budget:
        seen = _best(-evidence.costs)
        smooth = _best(_sample(costs, np.float32(strong), seen, FIRST_LOOK, effort))
        detail = _detail(seen, smooth, slips)
        strength, start = strong + (weak - strong) * detail, np.where(detail > 0.1, seen, smooth)
        counts = _sample(costs, strength, start, SECOND_LOOK, effort)
    effort.budget.raise_if_interrupted()
    confidence = counts.max(0) / np.float32(SECOND_LOOK[1])
    tones = evidence.tones[:, 0] if pixels.shape[2] == 1 else evidence.tones
    return Restoration(_best(counts), confidence, tones, evidence.noise)


def _detail(seen: Labels, smooth: Labels, slips: float) -> Singles:
    """From 0 among broad shapes, which strong links suit, to 1 in print, which they erase.

    They have erased something where they changed more pixels than the noise can have.
    """
    marks = smooth != seen, smooth != np.roll(smooth, (1, 1), (0, 1))
    changed, borders = (blur(shrink(mark, CELL), NEARBY) for mark in marks)
    erased = (changed - slips) / max(1 - 2 * slips, 0.1)
    excess = (erased + BORDERS * borders - SPARSE) / DENSE
    return enlarge(np.sqrt(excess.clip(0, 1))[None], CELL, seen.shape)[0]


def _sample(
    costs: Singles, strength: Any, start: Labels, sweeps: tuple[int, int], effort: Effort
) -> NDArray:
    """How often each pixel takes each label. The likeliest labels err less than the best state."""
    links = [np.broadcast_to(strength, start.shape)[ends(step)[0]] for step in STEPS[:2]]
    lattice = Lattice(costs, links, Rule.linear(costs.shape[2]), 1.0, effort.rng)
    lattice.labels = start
    settling, counting = (np.full(count // REPEATS, TEMPERATURE) for count in sweeps)
    lattice.run(settling, REPEATS, effort.threads, effort.budget)
    return lattice.run(counting, REPEATS, effort.threads, effort.budget, tally=True)


def _best(scores: NDArray) -> Labels:
    """`scores.argmax(0)`, which is slow for few labels."""
    labels, most = np.zeros(scores.shape[1:], np.int16), scores[0]
    for label in range(1, len(scores)):
        labels = np.maximum(labels, (scores[label] > most) * np.int16(label))
        most = np.maximum(most, scores[label])
    return labels
