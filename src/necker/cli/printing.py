"""Results as people read them."""

import sys
from collections.abc import Container, Iterable, Sequence

from necker.wording import printable


def number(value: float) -> str:
    """A whole number in full, and any other without the noise in its last digits."""
    return f"{value + 0.0:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.12g}"


def complain(message: str) -> None:
    """Print a message on standard error."""
    sys.stdout.flush()
    print("necker:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    """Print labels and their text in two columns."""
    for label, text in rows:
        print(f"{label:7} {printable(text)}", flush=True)


def print_table(rows: Iterable[Sequence[str]], flush_right: Container[int] = ()) -> None:
    """Print cells in columns, of which those numbered in `flush_right` are aligned so."""
    cells = [[printable(cell) for cell in row] for row in rows]
    forms = [
        f"{'>' if k in flush_right else '<'}{max(map(len, column))}"
        for k, column in enumerate(zip(*cells, strict=True))
    ]
    print("\n".join("  ".join(map(format, row, forms)).rstrip() for row in cells), flush=True)
