"""A Parquet file as a DataFrame, and the way back, with its schema and metadata."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.atomic import replacing_stream
from necker.files.source import FileError
from necker.files.tables.base import Table
from necker.files.tables.narwhals_frames import NarwhalsFrame, arrow_array
from necker.files.tables.number_formats import NumberFormat
from necker.files.tables.reading import NamedCells, Reading

# The codecs that a file's metadata calls by another name than the writer does.
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


def arrow(path: Path) -> Any:
    """The module pyarrow, with its `parquet`, which `path` needs."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(f"{path}: Parquet needs pyarrow; install necker[parquet]") from None
    return pyarrow


class ParquetTable(Table):
    """Nulls and NaN are the blanks: a text such as NA is a value, unless an option names it."""

    def __init__(self, path: Path, reading: Reading) -> None:
        options = "header", "separator", "decimal", "sheet", "encoding"
        reading.refuse(path, "a Parquet file", *options)
        table, self._codec = _read(path)
        if not table.num_rows or not table.num_columns:
            raise FileError(f"{path}: there are no rows of data")
        try:
            self._source = source = NarwhalsFrame(table)
        except ValueError as error:
            raise FileError(f"{path}: {error}") from None
        super().__init__(path, source.names, reading)
        self.ignore += [self.names[k] for k in source.nested]
        self._schema, self.notes = table.schema, []
        named = NamedCells(path, reading, self.names)
        self.frame, kept = source.to_pandas(), {name: set[str]() for name in self.names}
        for k, name in enumerate(self.names):
            if k in source.nested or not named.concern(name):
                continue
            codes, values = pd.factorize(self.frame[name].array)
            texts = list(map(_shown, values))
            blanks, kept[name] = named.among(name, texts, ".")
            chosen = [code for code, text in enumerate(texts) if text in blanks]
            self.frame[name] = self.frame[name].mask(np.isin(codes, chosen))
        named.check_matched()
        columns = dict(self.frame.items())
        self._blank = {name: column.isna().to_numpy() for name, column in columns.items()}
        self.blanks = {name: int(blank.sum()) for name, blank in self._blank.items()}
        self.styles = {name: NumberFormat() for name, x in columns.items() if x.dtype.kind in "iu"}
        self._check_sentinels(kept)

    def lines(self, rows: NDArray) -> NDArray:
        """The rows, counted from 1."""
        return rows + 1

    def place(self, row: int) -> str:
        """The row, counted from 1."""
        return f"row {row + 1}"

    def text(self, name: str, row: int) -> str:
        """A cell as --blank and --keep name it."""
        return _shown(self.frame[name].array[row])

    def check_output(self, path: Path) -> None:
        """Refuse a name that promises another format."""
        if path.suffix.lower() != (suffix := self.path.suffix.lower()):
            cause = f"a table keeps its format, so name a {suffix} file"
            raise ValueError(f"cannot write {path}: {cause}")

    def write(self, path: Path, filled: pd.DataFrame) -> dict[str, NDArray]:
        """Write the file with its blanks taken from `filled`. Gives each column's filled rows."""
        cells = {}
        for k, name in enumerate(self.names):
            rows = np.flatnonzero(self._blank[name] & filled[name].notna().to_numpy())
            if len(rows) and name not in self.ignore:
                cells[k] = rows, filled[name].iloc[rows].to_numpy(object)
        _write(path, self._source.filled(cells), self._codec)
        return {self.names[k]: rows for k, (rows, _) in cells.items()}

    def style_notes(self) -> dict[str, Any]:
        """With the columns' types, as an Arrow schema in Base64."""
        schema = self._schema.remove_metadata().serialize()
        return super().style_notes() | {"schema": base64.b64encode(schema).decode()}


def write_new_rows(path: Path, rows: pd.DataFrame, notes: Mapping[str, Any]) -> None:
    """Write `rows`, in the types that the `style_notes` of a Parquet file give, if any."""
    pa = arrow(path)
    if "schema" in notes:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes["schema"])))
        columns = [arrow_array(rows[field.name].tolist(), field.type) for field in schema]
    else:
        columns = [pa.array(cells, from_pandas=True) for _, cells in rows.items()]
    _write(path, pa.table(columns, list(map(str, rows.columns))), "SNAPPY")


def _read(path: Path) -> tuple[Any, str]:
    """The table, and the codec that compresses its first column."""
    pa = arrow(path)
    with path.open("rb") as stream:
        try:
            file = pa.parquet.ParquetFile(stream)
            table = file.read()
        except (pa.ArrowException, OSError, ValueError) as error:
            raise FileError(f"{path}: this is no Parquet file, or is damaged: {error}") from None
    if not table.num_rows or not table.num_columns:
        return table, "NONE"
    codec = file.metadata.row_group(0).column(0).compression
    return table, _CODECS.get(codec, codec)


def _write(path: Path, table: Any, codec: str) -> None:
    with replacing_stream(path) as stream:
        arrow(path).parquet.write_table(table, stream, compression=codec)


def _shown(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return np.format_float_positional(cell, trim="-")
    return str(cell)
