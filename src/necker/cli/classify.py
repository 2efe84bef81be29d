"""`necker classify`: the class of each image, and the score on a labelled folder."""

import csv
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from necker import atomic
from necker.cli import images, options
from necker.cli.printing import print_rows, printable

UNKNOWN = "unknown"


def classify(
    model_file: images.Model,
    places: Annotated[
        list[Path],
        Argument(
            metavar="IMAGE...",
            help="Images or folders. A folder with a subfolder for each class is also scored.",
        ),
    ],
    error_rate: Annotated[
        float | None,
        Option(
            metavar="R",
            help="Answer 'unknown' when in doubt, so that at most this share of answers is wrong.",
        ),
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV in place of the table.")] = False,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="OUT", help="Write the rows to a .csv or .tsv file."),
    ] = None,
    skip_unreadable: images.SkipUnreadable = False,
    threads: options.Threads = None,
) -> None:
    """Give the likeliest class of each image, with its probability."""
    from necker.files.folders import find_images
    from necker.files.probabilities import check_suffix
    from necker.files.results import as_text, write_table
    from necker.pyramid.calibration import probabilities

    if output and output.suffix:
        check_suffix(output, (".csv", ".tsv"))
    model = images.load_classifier(model_file, threads)
    classes = [str(name) for name in model.classes_]
    listing = find_images(places, classes)
    atomic.check_outputs([output], inputs=[model_file, *listing.paths])
    listing = listing.readable(threads) if skip_unreadable else listing
    notes = images.passed_over(listing)
    scores = images.score_files(model, listing)
    unknown = UNKNOWN if UNKNOWN not in classes else f"({UNKNOWN})"
    answers = [str(answer) for answer in model.decide(scores, error_rate, unknown)]

    header = ["file", "class", "probability", *(["label"] if any(listing.labels) else [])]
    columns = zip(listing.paths, answers, probabilities(scores).max(1), listing.labels, strict=True)
    rows = [
        [str(p), a, f"{chance:.4f}", truth or ""][: len(header)] for p, a, chance, truth in columns
    ]
    # A file's name need not be valid Unicode.
    cells = ([as_text(x.encode(errors="backslashreplace").decode()) for x in row] for row in rows)
    if output:
        write_table(output, header, cells)
    elif as_csv:
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cells])
    else:
        _print_table([header, *rows])

    if error_rate is not None:
        notes.append((UNKNOWN, f"{answers.count(unknown):,} of {len(answers):,} images"))
        if answers.count(unknown) == len(answers):
            notes.append(
                ("", f"{model.n_held_out_:,} held-out images may be too few for that rate")
            )
    notes += _marks(listing.labels, answers, classes, unknown)
    with redirect_stdout(sys.stderr if as_csv and not output else sys.stdout):
        print_rows([*notes, *([("wrote", str(output))] if output else [])])


def _print_table(rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _marks(
    truths: tuple[str | None, ...], answers: list[str], classes: list[str], unknown: str
) -> list[tuple[str, str]]:
    """The rows that score the answers given for labelled images."""
    pairs = [(t, a) for t, a in zip(truths, answers, strict=True) if t and a != unknown]
    if not pairs:
        return []
    right = sum(truth == answer for truth, answer in pairs)
    rows = [("right", f"{right:,} of {len(pairs):,} answers ({right / len(pairs):.2%})")]
    if strange := sorted({truth for truth, _ in pairs} - set(classes)):
        rows.append(("", f"counted as wrong, as the model has no such class: {', '.join(strange)}"))
    return rows
