"""What the commands on images share: options, the model, and a word on files passed over."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import necker
from necker.cli.parsing import Option
from necker.cli.printing import complain
from necker.cli.progress import progress_bar

if TYPE_CHECKING:
    from necker.estimators.pyramid import PyramidClassifier
    from necker.files.folders import Listing

IMAGES_AT_ONCE = 1024
SKIP_UNREADABLE = Option("--skip-unreadable", "Name unreadable images and go on without them.")


def load_classifier(path: Path, threads: int | None) -> "PyramidClassifier":
    """The image classifier in a model file."""
    model = necker.load(path)
    if not isinstance(model, necker.PyramidClassifier):
        raise ValueError(f"{path}: this is a {type(model).__name__}, not an image classifier")
    return model.set_params(threads=threads)


def passed_over(listing: "Listing") -> list[tuple[str, str]]:
    """Name each skipped file on standard error, and give the rows that count what was left out."""
    for message in listing.skipped:
        complain(f"skipped {message}")
    ignored = ", ".join(f"{count:,} {reason}" for reason, count in listing.ignored.items())
    rows = [("ignored", ignored), ("skipped", f"{len(listing.skipped):,} unreadable")]
    return [row for row, wanted in zip(rows, [ignored, listing.skipped], strict=True) if wanted]


def score_files(model: "PyramidClassifier", listing: "Listing") -> Any:
    """The class scores of the listed images, with a progress bar."""
    import numpy as np

    if not listing.paths:
        raise ValueError("none of the images can be read")
    parts = []
    with progress_bar() as show:
        for first in range(0, len(listing.paths), IMAGES_AT_ONCE):
            parts.append(model.class_scores(listing.paths[first : first + IMAGES_AT_ONCE]))
            show("classifying", (first + IMAGES_AT_ONCE) / len(listing.paths))
    return np.concatenate(parts)
