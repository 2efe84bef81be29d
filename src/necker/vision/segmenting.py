"""`segment`: classes from strokes, and a `Segmenter` that finds them again in other images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker import store
from necker.atomic import PathLike
from necker.pyramid.maps import DETECTORS, Transforms, check_transforms
from necker.vision import images
from necker.vision.appearance import BINS, OCTAVES, Readout, colour_bins, colour_costs
from necker.vision.canvas import Canvas, halvings_for
from necker.vision.images import Floats
from necker.vision.levels import Effort, Labels
from necker.vision.nearness import remoteness

MOST_CLASSES = 32
ROUNDS = 3  # of settling; each but the last teaches the next
EXAMPLES, STROKED_EXAMPLES = 3000, 500
NEARNESS = 3.0
MOST_FOR_DISTANCE = 1.5  # less than colour can say, so that a clear but unstroked patch is found


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Each pixel's class in `labels`, the `confidence` that it is right, and the `segmenter`."""

    labels: Labels
    confidence: Floats
    segmenter: "Segmenter"


@dataclass(frozen=True, eq=False, repr=False)
class Segmenter:
    """What `segment` learned of each class's colour and texture, at one scale and exposure."""

    classes: tuple[int, ...]
    tones: tuple[float, float]  # black and white, as shares of the white of an image's type
    halvings: int
    colours: Floats
    transforms: Transforms
    readout: Readout

    def __repr__(self) -> str:
        return f"<Segmenter of {len(self.classes)} classes, with {len(self.transforms)} transforms>"

    def segment(
        self, image: ArrayLike, *, rng: Any = None, threads: int | None = None
    ) -> Segmentation:
        """Find the same classes in another image, of any size, without strokes."""
        pixels, effort = images.checked(image, "the image"), Effort.of(rng, threads)
        images.check_room(pixels, len(self.classes), "classes")
        if self.colours.shape[1] > BINS:
            pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
        shown = _as_bytes(pixels, self.tones)
        if self.colours.shape[1] == BINS and shown.shape[2] > 1:
            shown = np.rint(shown.mean(2, np.float32, keepdims=True)).astype(np.uint8)
        with effort.watch:
            canvas = Canvas(shown, len(self.classes), self.halvings, effort)
            canvas.texture.add(self.transforms)
            others = canvas.texture_costs(self.readout)
            labels = canvas.settle(self.colours.take(canvas.bins, 1) + others, None)
            return self._result(canvas, labels, others, None)

    def save(self, path: PathLike) -> None:
        """Write a model file, which `necker.load` reads."""
        details = {"classes": self.classes, "tones": self.tones, "halvings": self.halvings}
        arrays = {"colours": self.colours, "transforms": self.transforms, **vars(self.readout)}
        store.write(path, store.Stored("Segmenter", details, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> "Segmenter":
        """The segmenter in a model file, with every part checked."""
        details, arrays = stored.details, stored.arrays
        classes, halvings = tuple(map(int, details["classes"])), int(details["halvings"])
        black, white = map(float, details["tones"])
        check_transforms(arrays["transforms"])
        features = DETECTORS * (halvings + OCTAVES) + len(arrays["transforms"])
        widths = {"colours": (BINS, BINS**3), "weights": (features,), "biases": (1,)}
        for name, allowed in widths.items():
            part = arrays[name]
            fits = part.shape in [(len(classes), width) for width in allowed]
            if not (fits and part.dtype == np.float32 and (abs(part) < 1e9).all()):
                raise ValueError(f"its {name} do not fit its classes")
        counted = 2 <= len(classes) <= MOST_CLASSES and 0 < min(classes) <= max(classes) < 2**15
        if not (counted and 0 <= halvings <= 8 and -np.inf < black <= white < np.inf):
            raise ValueError("its classes, tones or scale are out of range")
        readout = Readout(arrays["weights"], arrays["biases"])
        return cls(
            classes, (black, white), halvings, arrays["colours"], arrays["transforms"], readout
        )

    def _result(
        self, canvas: Canvas, labels: Labels, others: Floats, strokes: NDArray | None
    ) -> Segmentation:
        labels, confidence = canvas.finish(labels, self.colours, others, strokes)
        canvas.effort.watch.raise_if_interrupted()
        return Segmentation(np.array(self.classes, np.int16)[labels], confidence, self)


def segment(
    image: ArrayLike, strokes: ArrayLike, *, rng: Any = None, threads: int | None = None
) -> Segmentation:
    """Give every pixel a class. `strokes` is 0 where unmarked, and else the class, from 1 up.

    >>> image, strokes = np.tile([30] * 20 + [200] * 20, (30, 1)), np.zeros((30, 40), int)
    >>> strokes[15, 2:6], strokes[15, 34:38] = 1, 2
    >>> segment(image, strokes, rng=0).labels[0, 18:22].tolist()
    [1, 1, 2, 2]
    """
    pixels, effort = images.checked(image, "the image"), Effort.of(rng, threads)
    classes, marks = _checked_strokes(strokes, pixels)
    count, white = len(classes), images.white_of(pixels)
    images.check_room(pixels, count, "classes")
    low, high = (value / white for value in images.usual_range(pixels))
    tones = (0.0, 1.0) if 0 <= low <= high - 0.5 <= 0.5 else (low, high)
    shown, halvings = _as_bytes(pixels, tones), halvings_for(pixels)
    with effort.watch:
        canvas = Canvas(shown, count, halvings, effort)
        texture, factor, generator = canvas.texture, canvas.factor, effort.rng
        y, x = np.nonzero(marks)
        taught, small_marks = marks[y, x] - 1, np.zeros(canvas.shape, np.uint8)
        small_marks[y // factor, x // factor] = taught + 1
        stroked_bins = colour_bins(shown[y, x][None])[0]
        colours = colour_costs(stroked_bins, taught, count, shown.shape[2])
        far = remoteness(small_marks, count, canvas.contrasts)
        far *= NEARNESS * _trust(colours[:, stroked_bins], taught) ** 2
        far = np.minimum(far, np.float32(MOST_FOR_DISTANCE))

        chosen = _of_every_class(taught, EXAMPLES, generator)
        cells, answers = canvas.cells_of(y[chosen], x[chosen]), taught[chosen]
        texture.grow(cells, answers, count, generator)
        chosen = _of_every_class(answers, STROKED_EXAMPLES, generator)
        stroked_cells, stroked_answers = cells[chosen], answers[chosen]
        for turn in range(1, ROUNDS + 1):
            readout = Readout.fit(texture.features[:, cells], answers, count)
            others = canvas.texture_costs(readout) + far
            labels = canvas.settle(colours.take(canvas.bins, 1) + others, small_marks)
            if turn < ROUNDS:
                colours = colour_costs(canvas.bins, labels, count, shown.shape[2])
                y, x = generator.integers(0, canvas.shape, (EXAMPLES, 2)).T
                cells = np.append(stroked_cells, canvas.cells_of(y * factor, x * factor))
                answers = np.append(stroked_answers, labels[y, x])
        segmenter = Segmenter(classes, tones, halvings, colours, texture.transforms, readout)
        return segmenter._result(canvas, labels, others, marks)


def _as_bytes(pixels: NDArray, tones: tuple[float, float]) -> NDArray[np.uint8]:
    white = images.white_of(pixels, tones[1])
    return images.to_bytes(pixels, tones[0] * white, tones[1] * white)


def _trust(costs: Floats, taught: NDArray) -> float:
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
    images.check_same_size(pixels, strokes, "the image and its strokes")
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
