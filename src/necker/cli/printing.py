"""Results as people read them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from necker.model.network import Network


def number(value: float) -> str:
    """A whole number in full, and any other without the noise in its last digits."""
    return f"{value + 0.0:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.12g}"


def reading(path: Path, net: "Network") -> list[tuple[str, str]]:
    """The rows that say how a file was read."""
    size = f"{path}: {net.size:,} units, {net.graph.links:,} links"
    size += f", {len(net.groups):,} groups" * bool(net.groups)
    size += f", {len(net.factors):,} tables" * bool(net.factors)
    return [("file", size), *(("" if k else "read", note) for k, note in enumerate(net.notes))]


def printable(text: str) -> str:
    """Text in which control characters stay visible."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Print labels and their text in two columns."""
    for label, text in rows:
        print(f"{label:7} {printable(text)}", flush=True)
