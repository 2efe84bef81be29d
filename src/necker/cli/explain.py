"""`necker explain`: one HTML page on what a classifier has learned."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from necker.cli import images, options, outputs
from necker.cli.parsing import PATH, Option, command, path
from necker.cli.printing import print_rows

if TYPE_CHECKING:
    from necker.files.folders import Listing
    from necker.report.pyramid import Judged, Trial


@command(
    path("model_file", metavar="MODEL"),
    path("image", required=False),
    options.output("PAGE", "The page to write.", required=True),
    Option(
        "--data FOLDER",
        "Labelled images, for a confusion matrix and the worst mistakes. The page will hold small "
        "copies of those.",
        type=PATH,
    ),
    Option("--class NAME", "Explain this class, and not the likeliest.", name="label"),
    images.SKIP_UNREADABLE,
    options.THREADS,
)
def explain(
    model_file: Path,
    image: Path | None,
    output: Path,
    data: Path | None,
    label: str | None,
    skip_unreadable: bool,
    threads: int | None,
) -> None:
    """Write an HTML page on what an image classifier has learned.

    MODEL is one that train wrote. The page stands alone, and shows the growth curve, every
    transform, and where the votes for IMAGE came from.
    """
    from necker.files.folders import find_images
    from necker.report.pyramid import write_explanation

    model = images.load_classifier(model_file, threads)
    classes = {str(name): name for name in model.classes_.tolist()}
    if label is not None and not image:
        raise ValueError("--class needs an IMAGE to explain")
    listing = find_images([data], list(classes)) if data else None
    outputs.check([output], None, [model_file, image, *(listing.paths if listing else ())])
    example = trial = None
    if image:
        reasons = model.explain(image, None if label is None else classes.get(label, label))
        example = _judged(image, image.name, model.class_scores([image])[0], list(classes)), reasons
    if data and listing:
        listing = listing.readable(threads) if skip_unreadable else listing
        print_rows(images.passed_over(listing))
        trial = _trial(data, listing, images.score_files(model, listing), list(classes))
    transforms = model.transforms(listing.paths if listing else None)
    summary = f"{len(classes):,} classes; {images.size_of(model)}; {images.accuracy_of(model)}."
    with outputs.writing(output):
        title = model_file.name
        write_explanation(output, title, summary, model.history_, transforms, example, trial)


def _judged(
    path: Path, name: str, scores: Any, classes: list[str], truth: str | None = None
) -> "Judged":
    from necker.files.images import read_image
    from necker.pyramid.calibration import probabilities
    from necker.report.pyramid import THUMBNAIL, Judged

    chances = probabilities(scores[None])[0]
    best = [(classes[k], float(chances[k])) for k in (-chances).argsort()[:6]]
    return Judged(name, read_image(path, THUMBNAIL), best, truth)


def _trial(folder: Path, listing: "Listing", scores: Any, classes: list[str]) -> "Trial":
    from necker.pyramid.calibration import doubts
    from necker.report.pyramid import MOST_MISTAKES, Trial

    truths = {k: truth for k, truth in enumerate(listing.labels) if truth}
    if not truths:
        raise ValueError(f"{folder}: no subfolder is named for a class, such as {classes[0]!r}")
    answers = {k: classes[scores[k].argmax()] for k in truths}
    wrong = [k for k in doubts(scores).argsort() if k in truths and answers[k] != truths[k]]
    mistakes = [
        _judged(listing.paths[k], listing.paths[k].name, scores[k], classes, truths[k])
        for k in wrong[:MOST_MISTAKES]
    ]
    return Trial(folder.resolve().name, list(truths.values()), list(answers.values()), mistakes)
