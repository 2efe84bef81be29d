"""`necker explain`: one HTML page on what a classifier has learned."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from necker import atomic
from necker.cli import images, options
from necker.cli.printing import print_rows

if TYPE_CHECKING:
    from necker.files.folders import Listing
    from necker.report.pyramid import Judged, Trial


def explain(
    model_file: images.Model,
    output: Annotated[Path, Option("-o", "--output", metavar="PAGE", help="The page to write.")],
    image: Annotated[
        Path | None, Argument(metavar="[IMAGE]", help="Show where this image's votes came from.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Labelled images, for a confusion matrix and the worst mistakes. The page will "
            "hold small copies of those.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option("--class", metavar="NAME", help="Explain this class, and not the likeliest."),
    ] = None,
    skip_unreadable: images.SkipUnreadable = False,
    threads: options.Threads = None,
) -> None:
    """Write one self-contained HTML page: the growth curve, the transforms, and their reasons."""
    from necker.files.folders import find_images
    from necker.report.pyramid import write_explanation

    model = images.load_classifier(model_file, threads)
    classes = {str(name): name for name in model.classes_.tolist()}
    if label is not None and not image:
        raise ValueError("--class needs an IMAGE to explain")
    listing = find_images([data], list(classes)) if data else None
    atomic.check_outputs([output], inputs=[model_file, image, *(listing.paths if listing else ())])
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
    write_explanation(output, model_file.name, summary, model.history_, transforms, example, trial)
    print_rows([("wrote", str(output))])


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
