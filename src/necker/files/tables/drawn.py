"""Write new rows in the style of the table that their model learned from."""

import csv
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from necker.atomic import replacing
from necker.files.results import as_text
from necker.files.tables.spelling import Style
from necker.files.tables.table import Table, spelled

SUFFIXES = (".csv", ".tsv", ".xlsx")
_MOST_SHEET_ROWS = 1_048_575


def style_notes(table: Table) -> dict[str, Any]:
    """How a table is written, as JSON for its model's file."""
    styles = {name: asdict(style) for name, style in table.styles.items()}
    return {"separator": table.grid.separator, "styles": styles}


def write_rows(path: Path, rows: pd.DataFrame, notes: Mapping[str, Any]) -> None:
    """Write a header and `rows` to one of `SUFFIXES`, following any `style_notes`."""
    styles = {name: Style(**style) for name, style in notes.get("styles", {}).items()}
    if path.suffix.lower() == ".xlsx":
        places = {name: style.places for name, style in styles.items() if not style.power}
        _write_sheet(path, rows.round(places))
        return
    columns = [
        spelled(cells, styles.get(name))
        if cells.dtype.kind == "f"
        else ["" if cell is None else as_text(cell) for cell in cells.tolist()]
        for name, cells in rows.items()
    ]
    own = notes.get("separator", ",").replace("\t", ",")
    separator = "\t" if path.suffix.lower() == ".tsv" else own
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerows([map(as_text, rows.columns), *zip(*columns, strict=True)])


def _write_sheet(path: Path, rows: pd.DataFrame) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    for name, cells in rows.items():
        texts = [name, *(cells.unique() if cells.dtype.kind == "O" else ())]
        if any(ILLEGAL_CHARACTERS_RE.search(str(text)) for text in texts):
            cause = f"column {name!r} holds a control character, which a sheet cannot"
            raise ValueError(f"cannot write {path}: {cause}; name a .csv file")
    if len(rows) > _MOST_SHEET_ROWS:
        raise ValueError(f"cannot write {path}: a sheet holds {_MOST_SHEET_ROWS:,} rows")
    with replacing(path) as draft, pd.ExcelWriter(draft, "openpyxl") as writer:
        rows.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
