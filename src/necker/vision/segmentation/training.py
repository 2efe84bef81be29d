"""`segment`: fit each class to its strokes, label the image, and refit to those labels."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.images import checks
from necker.images.scale import Exposure
from necker.model.arrays import Singles
from necker.vision.segmentation.colour import colour_bins, fit_colours
from necker.vision.segmentation.crf import ImageCrf, halvings_for
from necker.vision.segmentation.geodesic import geodesic_distances
from necker.vision.segmentation.segmenter import MOST_CLASSES, Segmentation, Segmenter
from necker.vision.segmentation.texture import TextureClassifier
from necker.vision.tasks import concurrently, interruptible

SELF_TRAINING_ROUNDS = 2  # times that the classes are refitted to the labels as they stand
EXAMPLES = 3000  # pixels that texture is fitted to
STROKED_EXAMPLES = 500  # those of them that are kept when refitting
GEODESIC_WEIGHT = 2.0  # the cost of lying further than the nearest class by the mean distance
MOST_FOR_DISTANCE = 1.2  # below colour's highest cost, so that a clear but unstroked patch is found
TEXTURE_DISCOUNT = 0.5  # where colour parts the strokes, as texture learned on so few misleads


def segment(
    image: ArrayLike, strokes: ArrayLike, *, rng: Any = None, threads: int | None = None
) -> Segmentation:
    """Give every pixel a class, from a few strokes of each.

    Parameters
    ----------
    image : a grey or colour image.
    strokes : of the image's height and width; 0 where unmarked, and else the class, from 1 up.
    rng : a seed or a generator.
    threads : the cores to use; all by default. The result does not depend on it.

    >>> image, strokes = np.tile([30] * 20 + [200] * 20, (30, 1)), np.zeros((30, 40), int)
    >>> strokes[15, 2:6], strokes[15, 34:38] = 1, 2
    >>> segment(image, strokes, rng=0).labels[0, 18:22].tolist()
    [1, 1, 2, 2]
    """
    pixels, rng = checks.checked(image, "the image"), np.random.default_rng(rng)
    classes, marks = _checked_strokes(strokes, pixels)
    count, halvings = len(classes), halvings_for(pixels)
    checks.check_room(pixels, count, "classes")
    exposure, shown = Exposure.fit(pixels)
    with interruptible(threads) as budget:
        crf = ImageCrf(shown, marks, count, halvings, rng, budget)
        texture, factor = crf.texture, crf.factor
        # Pixels merge while transforms grow, so the two draw from separate streams.
        generator = np.random.default_rng(rng.integers(2**63))
        y, x = np.nonzero(marks)
        stroked = marks[y, x] - 1
        stroked_bins = colour_bins(shown[y, x][None])[0]
        colours = fit_colours(stroked_bins, stroked, count, shown.shape[2])
        accuracy = _colour_accuracy(colours.costs[:, stroked_bins], stroked)
        paths = geodesic_distances(crf.small_strokes, count, crf.contrasts)
        excess = (paths - paths.min(0)) / (paths.mean(0) + 1e-6)
        distance_costs = np.minimum(GEODESIC_WEIGHT * accuracy**2 * excess, MOST_FOR_DISTANCE)

        chosen = _stratified_sample(stroked, EXAMPLES, generator)
        cells, targets = crf.cells_of(y[chosen], x[chosen]), stroked[chosen]
        grow = partial(texture.grow, cells, targets, count, generator)
        concurrently(budget, marks.size, grow, lambda: crf.annealer.levels)
        chosen = _stratified_sample(targets, STROKED_EXAMPLES, generator)
        stroked_cells, stroked_targets = cells[chosen], targets[chosen]
        classifier = TextureClassifier.fit(texture.features, cells, targets, count)
        others = crf.texture_costs(classifier) * (1 - TEXTURE_DISCOUNT * accuracy) + distance_costs
        first = last = crf.minimise(colours, others)
        for _ in range(SELF_TRAINING_ROUNDS):
            colours = fit_colours(crf.bins, last.labels, count, shown.shape[2])
            y, x = generator.integers(0, crf.shape, (EXAMPLES, 2)).T
            cells = np.append(stroked_cells, crf.cells_of(y * factor, x * factor))
            targets = np.append(stroked_targets, last.labels[y, x])
            classifier = TextureClassifier.fit(texture.features, cells, targets, count)
            last = crf.minimise(colours, crf.texture_costs(classifier) + distance_costs)
        segmenter = Segmenter(classes, exposure, halvings, colours, texture.transforms, classifier)
        return segmenter._result(*crf.finish(first, last, accuracy * np.log1p(paths)))


def _colour_accuracy(costs: Singles, stroked: NDArray) -> float:
    """How well colour alone tells the strokes apart, from 0 for chance to 1.

    Paths measure changes of colour, so among textures they mean nothing.
    """
    odds, count = np.exp(-costs), len(costs)
    right = odds[stroked, np.arange(len(stroked))] / odds.sum(0)
    share = np.mean(np.bincount(stroked, right) / np.bincount(stroked))
    return max(0.0, float(share * count - 1) / (count - 1))


def _stratified_sample(labels: NDArray, total: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The places of up to `total` labels, with an equal allowance for each class."""
    classes = np.unique(labels)
    places = (rng.permutation(np.flatnonzero(labels == label)) for label in classes)
    return np.concatenate([own[: total // len(classes)] for own in places])


def _checked_strokes(given: ArrayLike, pixels: NDArray) -> tuple[tuple[int, ...], NDArray]:
    """The classes that are marked, and the strokes with those numbered 1, 2, 3 and so on."""
    strokes = np.asarray(given)
    if strokes.ndim != 2 or strokes.dtype.kind not in "buif":
        raise ValueError(
            "strokes must be numbers in the shape (height, width); "
            f"got {strokes.dtype} in the shape {strokes.shape}"
        )
    checks.check_same_size(pixels, strokes, "the image and its strokes")
    marked = strokes != 0
    classes, numbers = np.unique(strokes[marked].astype(float), return_inverse=True)
    for bad in classes[~((classes > 0) & (classes < 2**15) & (classes == np.rint(classes)))][:1]:
        raise ValueError(
            f"strokes must be 0 where unmarked, else a class from 1 to 32767; got {bad:g}"
        )
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(
            f"strokes must mark 2 to {MOST_CLASSES} classes, the background among them; "
            f"these mark {len(classes)}"
        )
    marks = np.zeros(strokes.shape, np.uint8)
    marks[marked] = numbers + 1
    return tuple(map(int, classes)), marks
