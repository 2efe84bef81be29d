"""What the commands on images share: options, the model, and a word on files passed over."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from necker.cli.parsing import Option
from necker.cli.printing import complain

if TYPE_CHECKING:
    from necker.files.folders import Listing

SKIP_UNREADABLE = Option("--skip-unreadable", "Name unreadable images and go on without them.")


def load_classifier(path: Path, form: Any) -> Any:
    """The image classifier in a model file, as an object of the class `form`."""
    from necker import store

    return store.read_as(path, "PyramidClassifier", form, "an image classifier")


def passed_over(listing: "Listing") -> list[tuple[str, str]]:
    """Name each skipped file on standard error, and give the rows that count what was left out."""
    for message in listing.skipped:
        complain(f"skipped {message}")
    ignored = ", ".join(f"{count:,} {reason}" for reason, count in listing.ignored.items())
    rows = [("ignored", ignored), ("skipped", f"{len(listing.skipped):,} unreadable")]
    return [row for row, wanted in zip(rows, [ignored, listing.skipped], strict=True) if wanted]
