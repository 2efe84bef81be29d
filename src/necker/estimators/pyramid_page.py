"""A fitted `PyramidClassifier` described for people: in two lines, or on a page."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from scipy.special import betaincinv

from necker.atomic import PathLike, check_outputs
from necker.files.folders import Listing, find_images
from necker.files.images import read_image
from necker.pyramid.calibration import doubts, probabilities
from necker.report.pyramid import MOST_MISTAKES, THUMBNAIL, Judged, Trial, write_explanation


def write_page(
    model: Any,
    path: PathLike,
    image: PathLike | None = None,
    data: PathLike | None = None,
    label: Any = None,
    title: str = "PyramidClassifier",
    skip_unreadable: bool = False,
) -> Listing:
    """Do the work of `PyramidClassifier.write_page`, and return what was found in `data`."""
    classes = [str(name) for name in model.classes_]
    listing = find_images([data], classes) if data else Listing((), ())
    check_outputs([path], [image, *listing.paths])
    listing = listing.readable(model.threads) if skip_unreadable else listing
    example = None
    if image:
        scores = model.class_scores([image])[0]
        example = _judged(Path(image), scores, classes), model.explain(image, label)
    trial = _trial(model, Path(data), listing, classes) if data else None
    transforms = model.transforms(listing.paths or None)
    summary = f"{len(classes):,} classes; {size_of(model)}; {accuracy_of(model)}."
    write_explanation(Path(path), title, summary, model.history_, transforms, example, trial)
    return listing


def size_of(model: Any) -> str:
    """A line on a model's transforms."""
    pyramid = model.pyramid_
    (height, width, channels), layers = pyramid.shape, " + ".join(map(str, pyramid.counts))
    kind = "colour" if channels > 1 else "grey"
    return f"{sum(pyramid.counts):,} transforms ({layers}) on {width}x{height} {kind} pixels"


def accuracy_of(model: Any) -> str:
    """A line on a model's held-out accuracy, with its 95% interval."""
    count = model.n_held_out_
    if not count:
        return "accuracy unknown, as no class has a second image to hold out"
    right = round(model.held_out_accuracy_ * count)
    # Clopper and Pearson's interval, without the import of scipy.stats.
    low = betaincinv(right, count - right + 1, 0.025) if right else 0.0
    high = betaincinv(right + 1, count - right, 0.975) if right < count else 1.0
    return (
        f"{model.held_out_accuracy_:.1%} right on {count:,} held-out images "
        f"(95% interval: {low:.1%} to {high:.1%})"
    )


def _judged(path: Path, scores: NDArray, classes: list[str], truth: str | None = None) -> Judged:
    chances = probabilities(scores[None])[0]
    best = [(classes[k], float(chances[k])) for k in (-chances).argsort()[:6]]
    return Judged(path.name, read_image(path, THUMBNAIL), best, truth)


def _trial(model: Any, folder: Path, listing: Listing, classes: list[str]) -> Trial:
    if not listing.paths:
        raise ValueError(f"{folder}: none of the images can be read")
    truths = {k: truth for k, truth in enumerate(listing.labels) if truth}
    if not truths:
        raise ValueError(f"{folder}: no subfolder is named for a class, such as {classes[0]!r}")
    scores = model.class_scores(listing.paths)
    answers = {k: classes[scores[k].argmax()] for k in truths}
    wrong = [k for k in doubts(scores).argsort() if k in truths and answers[k] != truths[k]]
    worst = [
        _judged(listing.paths[k], scores[k], classes, truths[k]) for k in wrong[:MOST_MISTAKES]
    ]
    return Trial(folder.resolve().name, list(truths.values()), list(answers.values()), worst)
