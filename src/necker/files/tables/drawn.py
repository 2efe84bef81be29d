"""Write new rows in the style of the table that their model learned from."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from necker.files.results import as_text, write_columns
from necker.files.tables import sheet
from necker.files.tables.spelling import Style
from necker.files.tables.table import Table, spelled

SUFFIXES = (".csv", ".tsv", ".xlsx")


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
    columns = []
    for name, cells in rows.items():
        codes, values = pd.factorize(cells)
        numeric = cells.dtype.kind == "f"
        texts = (
            spelled(values.to_numpy(), styles.get(name))
            if numeric
            else map(as_text, values.tolist())
        )
        columns.append(np.array([*texts, ""], object)[codes].tolist())
    separator = notes.get("separator", ",").replace("\t", ",")
    write_columns(path, rows.columns, columns, separator)


def _write_sheet(path: Path, rows: pd.DataFrame) -> None:
    from openpyxl import Workbook

    from necker.files.tables.package import Package

    if len(rows) >= sheet.MAX_ROWS or rows.size > sheet.MAX_CELLS:
        limits = f"{sheet.MAX_ROWS - 1:,} rows and {sheet.MAX_CELLS:,} cells"
        raise ValueError(f"cannot write {path}: the limit for a sheet is {limits}")
    Workbook().save(empty := io.BytesIO())
    package = Package(ZipFile(empty))
    [part] = package.sheets.values()
    xml = package.archive.read(part).decode()
    xml = xml.replace("A1:A1", f"A1:{sheet.cell_name(len(rows), rows.shape[1] - 1)}")
    before, after = re.split(r"<sheetData\s*/>|<sheetData></sheetData>", xml)
    xml = "".join([before, "<sheetData>", *_rows_xml(rows), "</sheetData>", after])
    package.save(path, {part: xml.encode()})


def _rows_xml(rows: pd.DataFrame) -> Iterator[str]:
    columns = []
    for k, (name, cells) in enumerate(rows.items()):
        codes, values = pd.factorize(cells)
        rests = [*map(_stored, values.tolist()), _stored(str(name)), ""]
        opening = f'<c r="{sheet.column_name(k)}'
        rests = np.array(rests, object)[np.append(-2, codes)].tolist()
        columns.append([rest and f'{opening}{r}" {rest}' for r, rest in enumerate(rests, 1)])
    for r, row in enumerate(zip(*columns, strict=True), 1):
        yield f'<row r="{r}">{"".join(row)}</row>'


def _stored(value: Any) -> str:
    if isinstance(value, bool):
        return sheet.cell_ending(sheet.TRUTH, str(int(value)))
    return sheet.cell_ending(
        sheet.NUMBER if isinstance(value, int | float) else sheet.TEXT, str(value)
    )
