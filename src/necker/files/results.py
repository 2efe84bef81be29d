"""Write results to files, atomically."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.atomic import replacing_stream
from necker.files.fields import in_quotes

_ROWS_AT_ONCE = 1 << 12
_OPENERS = tuple("=+-@\t\r\n")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")


def write_state(path: Path, names: Sequence[Hashable], state: NDArray) -> None:
    """Write a table of names and values (.csv, .tsv), an array (.npy), or a value to a line."""
    suffix, values = path.suffix.lower(), state.tolist()
    if suffix == ".npy":
        write_array(path, np.array(values) if state.dtype == object else state)
    elif suffix in (".csv", ".tsv"):
        columns = [list(map(as_text, names)), list(map(cache(as_text), values))]
        write_columns(path, ["name", "value"], columns)
    else:
        write_lines(path, map(str, values))


def write_table(path: Path, header: Sequence[Hashable], rows: Iterable[Sequence[str]]) -> None:
    """Write CSV, or TSV if the suffix says so. Pass users' text in `rows` through `as_text`."""
    write_columns(path, header, list(zip(*rows, strict=True)) or [()] * len(header))


def write_columns(
    path: Path, header: Iterable[Hashable], columns: Sequence[Sequence[str]], separator: str = ","
) -> None:
    """As `write_table`, from a list of cells for each column."""
    separator = separator_of(path, separator)

    def lines(start: int) -> bytes:
        some = [as_fields(cells[start : start + _ROWS_AT_ONCE], separator) for cells in columns]
        # A lone empty cell would be an empty line.
        rows = [row or '""' for row in map(separator.join, zip(*some, strict=True))]
        return ("\n".join(rows) + "\n").encode()

    batches = map(lines, range(0, len(columns[0]), _ROWS_AT_ONCE))
    write_bytes(path, chain([header_line(header, separator)], batches))


def write_array(path: Path, array: NDArray) -> None:
    """Write a .npy file."""
    with replacing_stream(path) as stream:
        np.save(stream, array)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write UTF-8 text."""
    write_bytes(path, ["\n".join([*lines, ""]).encode()])


def write_bytes(path: Path, pieces: Iterable[bytes]) -> None:
    """Write the pieces as they come."""
    with replacing_stream(path) as stream:
        stream.writelines(pieces)


def separator_of(path: Path, otherwise: str = ",") -> str:
    """A tab, if the name ends in .tsv."""
    return "\t" if path.suffix.lower() == ".tsv" else otherwise


def header_line(names: Iterable[Hashable], separator: str) -> bytes:
    """The first line of a table."""
    return (separator.join(as_fields(list(map(as_text, names)), separator)) + "\n").encode()


def coded_rows(fields: Sequence[str], codes: NDArray, separator: str) -> bytes:
    """A line for each row of `codes`, which choose among `fields`."""
    # No UTF-8 holds the byte 255, so it can pad every field to one width.
    ended = [f"{field}{end}".encode() for end in (separator, "\n") for field in fields]
    width = max(map(len, ended), default=1)
    padded = np.frombuffer(b"".join(each.ljust(width, b"\xff") for each in ended), f"V{width}")
    cells = padded.take(codes)
    cells[:, -1:] = padded.take(codes[:, -1:] + len(fields))
    return cells.tobytes().translate(None, b"\xff")


def as_fields(cells: Sequence[str], separator: str) -> Sequence[str]:
    """Cells, in quotation marks where they need them. One look at all shows that most do not."""

    def special(text: str) -> bool:
        return separator in text or '"' in text or "\n" in text or "\r" in text

    return [in_quotes(x) if special(x) else x for x in cells] if special("".join(cells)) else cells


def as_text(name: Hashable) -> str:
    """A name as a cell that a spreadsheet will not run as a formula."""
    text = str(name)
    formula = text.lstrip(" ").startswith(_OPENERS) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def finite_or_none(value: Any) -> Any:
    """`value`, or None for an infinity or NaN, which JSON lacks."""
    return None if isinstance(value, float) and not isfinite(value) else value
