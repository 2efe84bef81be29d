"""Write results to files, atomically."""

import json
import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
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
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with replacing_stream(path) as stream:
            np.save(stream, state)
        return
    values = np.unique(state)
    codes = np.searchsorted(values, state)
    if suffix not in (".csv", ".tsv"):
        write_bytes(path, [coded_rows(list(map(str, values.tolist())), codes[:, None], "")])
        return
    texts = [f"{name}" for name in names]
    if not isinstance(names, range) and not "".join(texts).replace("_", "").isalnum():
        texts = list(map(as_text, texts))
    labels = np.array([as_text(value) for value in values.tolist()], object)
    write_columns(path, ["name", "value"], [texts, labels[codes].tolist()])


def write_table(path: Path, header: Sequence[Hashable], rows: Iterable[Sequence[str]]) -> None:
    """Write CSV, or TSV if the suffix says so. Pass users' text in `rows` through `as_text`."""
    write_columns(path, header, list(zip(*rows, strict=True)) or [()] * len(header))


def write_columns(
    path: Path, header: Iterable[Hashable], columns: Sequence[Sequence[str]], separator: str = ","
) -> None:
    """As `write_table`, from a list of cells for each column."""
    separator, step = separator_of(path, separator), 2 * len(columns)

    def lines(start: int) -> bytes:
        some = [as_fields(cells[start : start + _ROWS_AT_ONCE], separator) for cells in columns]
        if len(some) == 1:  # where an empty cell would be an empty line
            some = [[field or '""' for field in some[0]]]
        parts = ([separator] * (step - 1) + ["\n"]) * len(some[0])
        for k, fields in enumerate(some):
            parts[2 * k :: step] = fields
        return "".join(parts).encode()

    batches = map(lines, range(0, len(columns[0]), _ROWS_AT_ONCE))
    write_bytes(path, chain([header_line(header, separator)], batches))


def write_json(path: Path, record: dict[str, Any]) -> None:
    """Write one JSON object."""
    write_bytes(path, [(json.dumps(record, default=str) + "\n").encode()])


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
