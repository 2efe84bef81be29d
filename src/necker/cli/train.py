"""`necker train`: a folder of images in, a model out."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import necker
from necker import atomic
from necker.cli import images, options
from necker.cli.exits import INTERRUPTED, stop
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar


def train(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="Images, in a subfolder for each class.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The model to write.")],
    example: Annotated[
        bool, Option("--example", help="First make FOLDER, and fill it with generated drawings.")
    ] = False,
    effort: Annotated[
        float, Option(metavar="E", help="More gives a larger, better and slower model.")
    ] = 1.0,
    max_transforms: Annotated[
        int | None, Option(metavar="N", min=0, help="A cap on the model's size.")
    ] = None,
    resolution: Annotated[
        int | None,
        Option(metavar="N", help="Resize to about N by N pixels. By default, 24 to 64."),
    ] = None,
    mirror: Annotated[
        bool | None,
        Option(
            "--mirror/--no-mirror",
            show_default=False,
            help="Whether a mirrored image keeps its class. By default, the images decide.",
        ),
    ] = None,
    statistics: Annotated[
        bool, Option("--statistics", help="Also save what partial_fit needs to add images later.")
    ] = False,
    skip_unreadable: images.SkipUnreadable = False,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Grow an image classifier, and report its accuracy on held-out images.

    Ctrl-C keeps the model as far as it has got.
    """
    from necker.examples.drawings import write_drawings
    from necker.files.folders import read_folder

    atomic.check_outputs([output])
    if example and folder.exists():
        raise ValueError(f"{folder} exists; --example makes a new folder, so leave it out")
    if example:
        write_drawings(folder, rng=1989)
    with progress_bar("listing images"):
        listing = read_folder(folder, skip_unreadable, threads)
    atomic.check_outputs([output], inputs=listing.paths)
    sizes = sorted(Counter(listing.labels).values())
    each = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (sizes[0] < sizes[-1])
    found = f"{folder}: {len(listing.paths):,} in {len(sizes):,} classes of {each}"
    print_rows([("images", found), *images.passed_over(listing)])

    model = necker.PyramidClassifier(
        effort,
        max_transforms=max_transforms,
        resolution=resolution,
        mirror=mirror,
        threads=threads,
        random_state=seed,
    )
    finished = False
    with progress_bar("starting") as show, suppress(KeyboardInterrupt):
        model.set_params(verbose=show).fit(listing.paths, listing.labels)
        finished = True
    if not hasattr(model, "history_"):
        raise KeyboardInterrupt
    model.save(output, statistics)
    print_rows(
        [
            ("grew", f"{images.size_of(model)}, in {model.history_[-1].seconds:.1f} s"),
            ("checked", images.accuracy_of(model)),
            ("wrote", f"{output} ({output.stat().st_size / 1000:,.0f} kB)"),
        ]
    )
    if not finished:
        stop("interrupted; the model is only partly trained", INTERRUPTED)
