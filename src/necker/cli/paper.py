"""`necker paper`: run the papers' claims, and draw what comes out."""

from collections.abc import Sequence
from pathlib import Path

from click import Argument

from necker.cli import options
from necker.cli.parsing import PATH, Option, command
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar


@command(
    Argument(["experiment"], nargs=-1),
    options.output(
        "FOLDER", "Where index.html and results.json go. By default, paper.", default="paper"
    ),
    Option("--quick", "Take small samples."),
    Option(
        "--data FILE",
        "Labelled drawings for the 1989 paper: an .npz with images, labels and class_names. "
        "By default they are generated.",
        type=PATH,
    ),
    options.SEED,
)
def paper(
    experiment: Sequence[str], output: Path, quick: bool, data: Path | None, seed: int | None
) -> None:
    """Run the claims of both papers, and write a page on which hold.

    Each EXPERIMENT is a name, such as cube or ranking. By default all run, with seed 0.
    """
    from necker.papers.patterns import Patterns
    from necker.papers.reproduction import claim_folder, known, reproduce

    names, patterns = known(experiment), Patterns.read(data) if data else None
    page, results = claim_folder(output)
    with progress_bar() as show:
        done = reproduce(names, quick=quick, patterns=patterns, seed=seed or 0, progress=show)
    print_rows(
        ("holds" if finding.holds else "fails", f"{name}: {finding.title}")
        for name, finding in done.findings.items()
    )
    with progress_bar("drawing"):
        done.write(output)
    print_rows([("wrote", str(page)), ("wrote", str(results))])
