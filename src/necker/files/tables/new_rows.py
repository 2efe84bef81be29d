"""Write new rows in the style of the table that their model learned from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from necker.atomic import replacing
from necker.files.results import as_text, write_table
from necker.files.tables.number_formats import NumberFormat
from necker.files.tables.parquet import write_new_rows
from necker.files.tables.table import spelled

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def write_rows(path: Path, rows: pd.DataFrame, notes: Mapping[str, Any]) -> None:
    """Write a header and `rows` to one of `SUFFIXES`, following any `Table.style_notes`."""
    styles = {name: NumberFormat(**style) for name, style in notes.get("styles", {}).items()}
    places = {name: style.places for name, style in styles.items() if not style.power}
    if path.suffix.lower() == ".xlsx":
        _write_sheet(path, rows.round(places))
        return
    if path.suffix.lower() == ".parquet":
        rows = rows.round(places)
        numbers = rows.select_dtypes(float)
        whole = [x for x in numbers if places.get(x) == 0 and numbers[x].abs().max() < 2**53]
        write_new_rows(path, rows.astype(dict.fromkeys(whole, "Int64")), notes)
        return
    columns = []
    for name, cells in rows.items():
        codes, values = pd.factorize(cells)
        if cells.dtype.kind == "f":
            texts = spelled(values.to_numpy(), styles.get(name))
        else:
            texts = list(map(as_text, values.tolist()))
        columns.append(np.array([*texts, ""], object)[codes].tolist())
    separator = notes.get("separator", ",").replace("\t", ",")
    write_table(path, rows.columns, zip(*columns, strict=True), separator)


def _write_sheet(path: Path, rows: pd.DataFrame) -> None:
    import openpyxl

    from necker.files.tables.xlsx.worksheet import MAX_CELLS, MAX_ROWS, escaped

    if len(rows) >= MAX_ROWS or rows.size > MAX_CELLS:
        limits = f"{MAX_ROWS - 1:,} rows and {MAX_CELLS:,} cells"
        raise ValueError(f"cannot write {path}: the limit for a sheet is {limits}")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def stored(value: Any) -> Any:
        if pd.isna(value):
            return None
        if isinstance(value, int | float):
            return value
        cell = openpyxl.cell.WriteOnlyCell(sheet, escaped(str(value)))
        cell.data_type = "s"  # even if it begins with =
        return cell

    for row in [map(str, rows.columns), *rows.astype(object).to_numpy()]:
        sheet.append(list(map(stored, row)))
    with replacing(path) as draft:
        book.save(draft)
