"""Write results to files, atomically."""

import json
import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, islice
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
    separator = separator_of(path)
    endings = [f"{separator}{as_field(as_text(x), separator)}\n" for x in values.tolist()]
    parts = [f"name{separator}value\n"] * (1 + 2 * len(state))
    parts[1::2] = texts = [f"{name}" for name in names]
    if not isinstance(names, range) and not "".join(texts).replace("_", "").isalnum():
        parts[1::2] = [as_field(as_text(text), separator) for text in texts]
    parts[2::2] = np.array(endings, object)[codes].tolist()
    write_bytes(path, ["".join(parts).encode()])


def write_table(
    path: Path, header: Iterable[Hashable], rows: Iterable[Sequence[str]], separator: str = ","
) -> None:
    """Write CSV, or TSV if the suffix says so. Pass users' text in `rows` through `as_text`."""
    separator = separator_of(path, separator)
    rows = chain([list(map(as_text, header))], rows)
    batches = iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])
    write_bytes(path, (lines_of(batch, separator) for batch in batches))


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


def lines_of(rows: Sequence[Sequence[str]], separator: str) -> bytes:
    """Rows as CSV. Most need no quotation marks, which one look at all of them shows."""
    text = "\n".join(map(separator.join, rows)) + "\n"
    marks = text.count(separator) + text.count("\n")
    if marks != sum(map(len, rows)) or '"' in text or "\r" in text or "\n\n" in f"\n{text}":
        cells = ([as_field(cell, separator) for cell in row] for row in rows)
        text = "".join((separator.join(row) or '""') + "\n" for row in cells)
    return text.encode()


def coded_rows(fields: Sequence[str], codes: NDArray, separator: str) -> bytes:
    """A line for each row of `codes`, which choose among `fields`."""
    # No UTF-8 holds the byte 255, so it can pad every field to one width.
    ended = [f"{field}{end}".encode() for end in (separator, "\n") for field in fields]
    width = max(map(len, ended), default=1)
    padded = np.frombuffer(b"".join(each.ljust(width, b"\xff") for each in ended), f"V{width}")
    cells = padded.take(codes)
    cells[:, -1:] = padded.take(codes[:, -1:] + len(fields))
    return cells.tobytes().translate(None, b"\xff")


def as_field(cell: str, separator: str) -> str:
    """A cell, in quotation marks if it needs them."""
    plain = separator not in cell and '"' not in cell and "\n" not in cell and "\r" not in cell
    return cell if plain else in_quotes(cell)


def as_text(name: Hashable) -> str:
    """A name as a cell that a spreadsheet will not run as a formula."""
    text = str(name)
    formula = text.lstrip(" ").startswith(_OPENERS) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if formula else text
