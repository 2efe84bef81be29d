"""`necker paper`: run the papers' claims, and draw what comes out."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from necker.cli import options
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar


def paper(
    experiments: Annotated[
        list[str] | None,
        Argument(metavar="[EXPERIMENT]...", help="Such as cube or ranking. By default, all."),
    ] = None,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="FOLDER", help="Where index.html and results.json go."),
    ] = Path("paper"),
    quick: Annotated[bool, Option("--quick", help="Take small samples.")] = False,
    data: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Drawings for the 1989 paper: an .npz with images, labels and class_names. "
            "By default they are generated.",
        ),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Run the claims of both papers, and write a page that says which hold."""
    from necker.papers.patterns import Patterns
    from necker.papers.reproduction import claim_folder, known, reproduce

    names, patterns = known(experiments), Patterns.read(data) if data else None
    page, results = claim_folder(output)
    with progress_bar("starting") as show:
        done = reproduce(names, quick=quick, patterns=patterns, seed=seed or 0, progress=show)
        show("drawing", None)
        done.write(output)
    print_rows(
        ("holds" if finding.holds else "fails", f"{name}: {finding.title}")
        for name, finding in done.findings.items()
    )
    print_rows([("wrote", str(page)), ("wrote", str(results))])
