"""What the commands on images share: options, the model, and a word on files passed over."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from necker.cli.parsing import Option
from necker.cli.printing import complain

if TYPE_CHECKING:
    from necker.files.folders import Listing

SKIP_UNREADABLE = Option("--skip-unreadable", "Name unreadable images and go on without them.")


def load_classifier(path: Path, threads: int | None) -> Any:
    """The image classifier in a model file, set to run on so many `threads`."""
    from necker import store
    from necker.classification.classifier import ImageClassifier

    model = store.read_as(path, "PyramidClassifier", ImageClassifier, "an image classifier")
    model.threads = threads
    return model


def passed_over(listing: "Listing") -> list[tuple[str, str]]:
    """Name each skipped file on standard error, and give the rows that count what was left out."""
    for message in listing.skipped:
        complain(f"skipped {message}")
    rows = []
    if ignored := [f"{count:,} {reason}" for reason, count in listing.ignored.items()]:
        rows.append(("ignored", ", ".join(ignored)))
    if listing.skipped:
        rows.append(("skipped", f"{len(listing.skipped):,} unreadable"))
    return rows
