"""`necker explain`: one HTML page on what a classifier has learned."""

from pathlib import Path

from necker.cli import images, options, outputs
from necker.cli.parsing import PATH, Option, command, path
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar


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
    from necker.classification.page import write_page

    if label is not None and not image:
        raise ValueError("--class needs an IMAGE to explain")
    outputs.check([output], None, [model_file])
    model = images.load_classifier(model_file, threads)
    label = next((name for name in model.classes_.tolist() if str(name) == label), label)
    with outputs.writing(output):
        with progress_bar():
            listing = write_page(
                model, output, image, data, label, model_file.name, skip_unreadable
            )
        print_rows(images.passed_over(listing))
