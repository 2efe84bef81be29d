"""`necker classify`: the class of each image, and the score on a labelled folder."""

import csv
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from necker.atomic import check_suffix
from necker.cli import images, options, outputs
from necker.cli.parsing import Option, command, path
from necker.cli.printing import print_rows, print_table
from necker.cli.progress import progress_bar

IMAGES_AT_ONCE = 1024
UNKNOWN = "unknown"


@command(
    path("model"),
    path("image", nargs=-1),
    Option(
        "--error-rate R",
        "Answer 'unknown' when in doubt, so that at most this share of answers is wrong.",
        type=float,
    ),
    Option("--csv", "Print CSV in place of the table.", name="as_csv"),
    options.output("OUT", "Write the rows to a .csv or .tsv file."),
    images.SKIP_UNREADABLE,
    options.THREADS,
)
def classify(
    model: Path,
    image: Sequence[Path],
    error_rate: float | None,
    as_csv: bool,
    output: Path | None,
    skip_unreadable: bool,
    threads: int | None,
) -> None:
    """Give the likeliest class of each image, with its probability.

    MODEL is one that train wrote. An IMAGE may be a folder, and one with a subfolder for each class
    is also scored.
    """
    import numpy as np

    from necker.files.folders import find_images
    from necker.files.results import as_text, write_table
    from necker.pyramid.calibration import probabilities

    if output and output.suffix:
        check_suffix(output, (".csv", ".tsv"))
    saved = images.load_classifier(model, threads)
    classes = [str(name) for name in saved.classes_]
    listing = find_images(list(image), classes)
    outputs.check([output], None, [model, *listing.paths])
    listing = listing.readable(threads) if skip_unreadable else listing
    notes = images.passed_over(listing)
    if not listing.paths:
        raise ValueError("none of the images can be read")
    parts = []
    with progress_bar() as show:
        for first in range(0, len(listing.paths), IMAGES_AT_ONCE):
            parts.append(saved.class_scores(listing.paths[first : first + IMAGES_AT_ONCE]))
            show("classifying", (first + IMAGES_AT_ONCE) / len(listing.paths))
    scores = np.concatenate(parts)
    unknown = UNKNOWN if UNKNOWN not in classes else f"({UNKNOWN})"
    answers = list(map(str, saved.decide(scores, error_rate, unknown)))

    header = ["file", "class", "probability", *(["label"] if any(listing.labels) else [])]
    columns = zip(listing.paths, answers, probabilities(scores).max(1), listing.labels, strict=True)
    rows = [
        [str(p), a, f"{chance:.4f}", truth or ""][: len(header)] for p, a, chance, truth in columns
    ]
    # A file's name need not be valid Unicode.
    cells = ([as_text(x.encode(errors="backslashreplace").decode()) for x in row] for row in rows)
    if as_csv and not output:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cells])
    elif not output:
        print_table([header, *rows])

    if error_rate is not None:
        notes.append((UNKNOWN, f"{answers.count(unknown):,} of {len(answers):,} images"))
        if answers.count(unknown) == len(answers):
            held = f"{saved.n_held_out_:,} independent held-out images"
            notes.append(("", f"{held} may be too few for that rate"))
    notes += _accuracy_rows(listing.labels, answers, classes, unknown)
    with redirect_stdout(sys.stderr if as_csv and not output else sys.stdout):
        print_rows(notes)
    if output:
        with outputs.writing(output):
            write_table(output, header, cells)


def _accuracy_rows(
    truths: tuple[str | None, ...], answers: list[str], classes: list[str], unknown: str
) -> list[tuple[str, str]]:
    """The rows that score the answers given for labelled images."""
    pairs = [(t, a) for t, a in zip(truths, answers, strict=True) if t and a != unknown]
    if not pairs:
        return []
    right = sum(truth == answer for truth, answer in pairs)
    rows = [("right", f"{right:,} of {len(pairs):,} answers ({right / len(pairs):.2%})")]
    if foreign := sorted({truth for truth, _ in pairs} - set(classes)):
        rows.append(("", f"counted as wrong, as the model has no such class: {', '.join(foreign)}"))
    return rows
