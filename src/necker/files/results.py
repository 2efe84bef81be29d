"""Write results to files, atomically."""

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cache
from itertools import chain, islice
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.atomic import replacing_stream
from necker.files.fields import in_quotes

_CELLS_AT_ONCE = 1 << 10
_OPENERS = tuple("=+-@\t\r\n")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")


def write_state(path: Path, names: Sequence[Hashable], state: NDArray) -> None:
    """Write a table of names and values (.csv, .tsv), an array (.npy), or a value to a line."""
    suffix, values = path.suffix.lower(), state.tolist()
    if suffix == ".npy":
        write_array(path, np.array(values) if state.dtype == object else state)
    elif suffix in (".csv", ".tsv"):
        rows = zip(map(as_text, names), map(cache(as_text), values), strict=True)
        write_table(path, ["name", "value"], rows)
    else:
        write_lines(path, map(str, values))


def write_table(
    path: Path, header: Collection[Hashable], rows: Iterable[Sequence[str]], separator: str = ","
) -> None:
    """Write CSV, or TSV if the suffix says so. Pass users' text in `rows` through `as_text`."""
    if path.suffix.lower() == ".tsv":
        separator = "\t"
    # Python 3.11's `csv` leaves a lone carriage return unquoted, which would split its row.
    table = chain([list(map(as_text, header))], rows)
    with replacing_stream(path) as stream:
        while batch := list(islice(table, _CELLS_AT_ONCE // (len(header) + 1) + 1)):
            if _needs_quotes("".join(map("".join, batch)), separator):
                batch = [as_fields(row, separator) for row in batch]
            # A lone empty cell would be an empty line.
            lines = [line or '""' for line in map(separator.join, batch)]
            stream.write("\n".join([*lines, ""]).encode())


def write_array(path: Path, array: NDArray) -> None:
    """Write a .npy file."""
    with replacing_stream(path) as stream:
        np.save(stream, array)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write UTF-8 text."""
    with replacing_stream(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())


def as_fields(cells: Sequence[str], separator: str) -> Sequence[str]:
    """Cells, in quotation marks where they need them. One look at all shows that most do not."""
    if not _needs_quotes("".join(cells), separator):
        return cells
    return [in_quotes(cell) if _needs_quotes(cell, separator) else cell for cell in cells]


def _needs_quotes(text: str, separator: str) -> bool:
    return separator in text or '"' in text or "\n" in text or "\r" in text


def as_text(name: Hashable) -> str:
    """A name as a cell that a spreadsheet will not run as a formula."""
    text = str(name)
    formula = text.lstrip(" ").startswith(_OPENERS) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def finite_or_none(value: Any) -> Any:
    """`value`, or None for an infinity or NaN, which JSON lacks."""
    return None if isinstance(value, float) and not isfinite(value) else value
