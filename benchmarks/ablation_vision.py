"""The cases and switches of `ablation.py vision`, on scenes whose seeds played no part in tuning.

A task's figure is its percentage of wrong pixels, or in a case named "confidence" its Brier score
in percent. A grid's figure is its energy above the sum of each pixel's least cost.
"""

from functools import partial

import numpy as np
import vision_scenes as scenes

from necker import vision

FIRST_SEED = 7000


def figure(found, right, brier):
    return 100 * np.mean((found.confidence - right) ** 2 if brier else ~right)


def grid(seed, side=256, count=4, even=True, restarts=1):
    rng = np.random.default_rng(FIRST_SEED + seed)
    truth = np.argmax([scenes.smooth_noise(rng, (side, side), 32) for _ in range(count)], 0)
    costs = rng.normal(size=(side, side, count)) - 0.4 * np.eye(count)[truth]
    costs -= costs.min(2, keepdims=True)
    across, down = np.ones((2, side, side)) if even else rng.exponential(size=(2, side, side))
    field = vision.LabelGrid(costs, across=across[:, 1:], down=down[1:])
    runs = range(seed * restarts, (seed + 1) * restarts)
    return lambda: np.mean([field.anneal(rng=run, threads=1).energy for run in runs])


def noisy(seed, size=None, flips=0.1):
    rng = np.random.default_rng(FIRST_SEED + seed)
    truth = scenes.lettering(size) if size else scenes.smooth_noise(rng, (512, 512), 40) > 0
    image = truth ^ (rng.random(truth.shape) < flips)
    return lambda: 100 * np.mean(vision.denoise(image, rng=seed, threads=1).image != truth)


def pair(seed, noise=0, gamma=1.0, most=40, brier=False, fractional=False):
    rng, scene = np.random.default_rng(seed), scenes.planes(FIRST_SEED + seed, (300, 400), 40)
    views = scene.left, 255 * (scene.right / 255) ** gamma
    left, right = (np.uint8(rng.normal(view, noise).clip(0, 255)) for view in views)

    def job():
        found = vision.stereo(left, right, most, rng=seed, threads=1)
        if fractional:
            return abs(found.disparity - scene.truth).clip(max=1).mean()
        return figure(found, abs(found.labels - scene.truth) <= 1, brier)

    return job


def stroked(seed, make, brier=False):
    scene = make(FIRST_SEED + seed)

    def job():
        found = vision.segment(scene.image, scene.strokes, rng=seed, threads=1)
        return figure(found, found.labels == scene.truth, brier)

    return job


CASES = {
    "equal links": grid,
    "unequal links": partial(grid, even=False),
    "unequal links, 32 labels": partial(grid, side=128, count=32, even=False),
    "12x12 grid": partial(grid, side=12, even=False, restarts=10),
    "noisy blobs": noisy,
    "noisy print": partial(noisy, size=17),
    "pair": pair,
    "pair, fractional error": partial(pair, fractional=True),
    "pair, gamma 1.8": partial(pair, gamma=1.8),
    "pair, noise 14": partial(pair, noise=14),
    "pair, noise 30": partial(pair, noise=30),
    "short range, confidence": partial(pair, most=26, brier=True),
    "collage": partial(stroked, make=scenes.collage),
    "mosaic": partial(stroked, make=scenes.mosaic),
}
GRIDS, SCANS = ["equal links", "unequal links"], ["noisy blobs", "noisy print"]
NOISY_PAIRS, STROKED = ["pair, noise 14", "pair, noise 30"], ["collage", "mosaic"]


def switch(path, replacement, cases):
    return {f"necker.vision.{path}": replacement}, cases


def unchanged(first, *_):
    return first


SWITCHES = {
    "Coarse levels": switch(
        "mrf.multiscale.Levels.anneal",
        lambda self, costs, sweeps: self.refine(costs, costs.argmin(2), sweeps),
        GRIDS + STROKED,
    ),
    "2x2 blocks": switch("mrf.multiscale.LEAST_BLOCKS", np.inf, ["equal links"]),
    "Polish": switch("mrf.multiscale.Levels.polish", lambda s, c, l: l, [*GRIDS, "12x12 grid"]),
    "Restarts": switch("mrf.label_grid.RESTARTED_PIXELS", 0, ["12x12 grid"]),
    "Adaptive smoothing": switch("denoising.restoration.WEAK", (0.3, 0.6), SCANS),
    "Own argmax": switch("denoising.restoration._best", lambda s: s.argmax(0).astype("i2"), SCANS),
    "Histogram matching": switch("disparity.census.Pair._tones", lambda *_: [], ["pair", "pair, gamma 1.8"]),
    "Noise estimate": switch("disparity.noise_estimation.SLIGHT", np.inf, NOISY_PAIRS),
    "Heavy noise": switch("disparity.census.HEAVY_NOISE", np.inf, NOISY_PAIRS),
    "Noisy link": switch("disparity.stereo.NOISY_LINK", 0.12, NOISY_PAIRS),
    "Under": switch("disparity.census.Pair.under", lambda s, n: s._replace(halvings=2 + (n > 18)), NOISY_PAIRS),
    "Contrast-sensitive penalties": switch("disparity.stereo.EDGE_SHARPNESS", 0, ["pair"]),
    "Filling of occlusions": switch("disparity.refinement.filled", unchanged, ["pair"]),
    "Sigma filter": switch("disparity.refinement.averaged", unchanged, ["pair", "pair, fractional error", "pair, noise 14"]),
    "Search beyond the range": switch("disparity.stereo.matched_outside", lambda a, b, c: 0 * c, ["short range, confidence"]),
    "Grown transforms": switch("segmentation.texture.GROWTH_ROUNDS", 0, STROKED),
    "Geodesic distance": switch("segmentation.training.NEARNESS", 0, STROKED),
    "Texture discount": switch("segmentation.training.TEXTURE_DISCOUNT", 0, STROKED),
    "Self-training": switch("segmentation.training.LESSONS", 0, STROKED),
}
