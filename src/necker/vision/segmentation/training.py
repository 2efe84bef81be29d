"""`segment`: classes from strokes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.images import checks
from necker.images.scale import Exposure
from necker.model.arrays import Singles
from necker.vision.mrf.multiscale import Effort
from necker.vision.segmentation.geodesic import distances_from
from necker.vision.segmentation.scene import Canvas, Support, halvings_for
from necker.vision.segmentation.segmenter import MOST_CLASSES, Segmentation, Segmenter
from necker.vision.segmentation.texture import Readout, colour_bins, palette

LESSONS = 2  # times that the classes are learned again, from the labels as they stand
EXAMPLES, STROKED_EXAMPLES = 3000, 500
NEARNESS = 2.0
MOST_FOR_DISTANCE = 1.2  # less than colour can say, so that a clear but unstroked patch is found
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
    pixels, effort = checks.checked(image, "the image"), Effort.of(rng, threads)
    classes, marks = _checked_strokes(strokes, pixels)
    count = len(classes)
    checks.check_room(pixels, count, "classes")
    exposure, shown = Exposure.fit(pixels)
    halvings = halvings_for(pixels)
    with effort.budget:
        canvas = Canvas(shown, count, halvings, effort)
        texture, factor = canvas.texture, canvas.factor
        # Pixels merge while transforms grow, so the two draw from separate streams.
        generator = np.random.default_rng(effort.rng.integers(2**63))
        y, x = np.nonzero(marks)
        taught, small_marks = marks[y, x] - 1, np.zeros(canvas.shape, np.uint8)
        small_marks[y // factor, x // factor] = taught + 1
        stroked_bins = colour_bins(shown[y, x][None])[0]
        colours = palette(stroked_bins, taught, count, shown.shape[2])
        trust = _trust(colours.costs[:, stroked_bins], taught)
        paths = distances_from(small_marks, count, canvas.contrasts)
        far = (paths - paths.min(0)) / (paths.mean(0) + 1e-6) * (NEARNESS * trust**2)
        far = np.minimum(far, MOST_FOR_DISTANCE)

        chosen = _of_every_class(taught, EXAMPLES, generator)
        cells, answers = canvas.cells_of(y[chosen], x[chosen]), taught[chosen]
        grow = partial(texture.grow, cells, answers, count, generator)
        effort.together(marks.size, grow, canvas.levels.merge)
        chosen = _of_every_class(answers, STROKED_EXAMPLES, generator)
        stroked_cells, stroked_answers = cells[chosen], answers[chosen]
        readout = Readout.fit(texture.features, cells, answers, count)
        others = canvas.texture_costs(readout) * (1 - TEXTURE_DISCOUNT * trust) + far
        costs = colours.costs.take(canvas.bins, 1) + others
        support = Support(costs, colours.familiar, np.float32(trust) * np.log1p(paths))
        labels = canvas.settle(costs, small_marks)
        for _ in range(LESSONS):
            colours = palette(canvas.bins, labels, count, shown.shape[2])
            y, x = generator.integers(0, canvas.shape, (EXAMPLES, 2)).T
            cells = np.append(stroked_cells, canvas.cells_of(y * factor, x * factor))
            answers = np.append(stroked_answers, labels[y, x])
            readout = Readout.fit(texture.features, cells, answers, count)
            others = canvas.texture_costs(readout) + far
            labels = canvas.settle(colours.costs.take(canvas.bins, 1) + others, small_marks)
        segmenter = Segmenter(classes, exposure, halvings, colours, texture.transforms, readout)
        return segmenter._result(canvas, labels, support, others, marks)


def _trust(costs: Singles, taught: NDArray) -> float:
    """How well colour alone tells the strokes apart, from 0 for chance to 1.

    Paths measure changes of colour, so among textures they mean nothing.
    """
    odds, count = np.exp(-costs), len(costs)
    right = odds[taught, np.arange(len(taught))] / odds.sum(0)
    share = np.mean(np.bincount(taught, right) / np.bincount(taught))
    return max(0.0, float(share * count - 1) / (count - 1))


def _of_every_class(labels: NDArray, total: int, rng: np.random.Generator) -> NDArray[np.intp]:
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
