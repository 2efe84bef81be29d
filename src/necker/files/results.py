"""Write results to files, atomically."""

import csv
import json
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.atomic import replacing, replacing_stream


def write_state(path: Path, names: Sequence[Hashable], state: NDArray) -> None:
    """Write a table of names and values (.csv, .tsv), an array (.npy), or a value to a line."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        values = map(as_text, state.tolist())
        write_table(path, ["name", "value"], zip(map(as_text, names), values, strict=True))
        return
    with replacing_stream(path) as stream:
        if suffix == ".npy":
            np.save(stream, state)
        else:
            stream.write("".join(f"{value}\n" for value in state.tolist()).encode())


def write_table(path: Path, header: Iterable[Hashable], rows: Iterable[Iterable[Any]]) -> None:
    """Write CSV, or TSV if the suffix says so. Pass users' text in `rows` through `as_text`."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerow(map(as_text, header))
        writer.writerows(rows)


def write_json(path: Path, record: dict[str, Any]) -> None:
    """Write one JSON object."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(record, default=str) + "\n", encoding="utf-8")


def as_text(name: Hashable) -> str:
    """A name as a cell that a spreadsheet will not run as a formula."""
    text = str(name)
    signed = text.startswith(("+", "-")) and text[1:].isdecimal()
    formula = text.startswith(("=", "+", "-", "@", "\t", "\r")) and not signed
    return f"'{text}" if formula else text
