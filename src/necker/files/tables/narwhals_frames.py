"""Polars and Arrow tables, through Narwhals: their columns as arrays, and new cells put back.

Only the new cells are converted on the way back, so the known ones and the types stay exact.
"""

import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_CLASSES = {"polars": ("DataFrame", "LazyFrame"), "pyarrow": ("Table", "RecordBatch")}


def is_polars_or_arrow(table: Any) -> bool:
    """Whether `table` is one of their tables. Neither library is imported to find out."""
    return any(
        isinstance(table, getattr(sys.modules.get(library), name, ()))
        for library, names in _CLASSES.items()
        for name in names
    )


class NarwhalsFrame:
    """`columns` are NumPy's or pandas's arrays. Those at the places `nested` hold lists, records
    or other objects that are no labels.
    """

    def __init__(self, table: Any) -> None:
        import narwhals.stable.v2 as nw

        if hasattr(table, "collect"):
            raise ValueError("the table is a LazyFrame; call its collect() first")
        self._table, self._arrow = table, hasattr(table, "column_names")
        self.names = list(table.column_names if self._arrow else table.columns)
        if (repeated := pd.Index(self.names).duplicated()).any():
            raise ValueError(f"two columns are called {self.names[repeated.argmax()]!r}")
        self._frame = nw.from_native(_plain(table) if self._arrow else table, eager_only=True)
        self.nested = [
            k
            for k, dtype in enumerate(self._frame.schema.values())
            if dtype.is_nested() or dtype in (nw.Object, nw.Binary, nw.Unknown)
        ]
        self.columns = list(map(_cells, self._frame.iter_columns()))

    def to_pandas(self) -> pd.DataFrame:
        """The `columns` under their names."""
        series = [pd.Series(cells, dtype=cells.dtype, copy=False) for cells in self.columns]
        return pd.DataFrame(dict(zip(self.names, series, strict=True)), copy=False)

    def like(self, array: NDArray) -> Any:
        """A table of the same class and names that holds `array`."""
        columns = dict(zip(self.names, np.ascontiguousarray(array.T), strict=True))
        return (type(self._table).from_pydict if self._arrow else type(self._table))(columns)

    def filled(self, cells: Mapping[int, tuple[NDArray, NDArray]]) -> Any:
        """A table of the same class and schema, with new cells in some rows of some columns."""
        import narwhals.stable.v2 as nw

        changed = {}
        for place, (rows, new) in cells.items():
            old = self._frame.get_column(self.names[place])
            added = nw.from_native(self._converted(new, old), series_only=True).alias(old.name)
            order = np.arange(len(old))
            order[rows] = len(old) + np.arange(len(rows))
            both = nw.concat([old.to_frame(), added.to_frame()]).get_column(old.name)
            changed[place] = both[order].to_native()
        if not self._arrow:
            return self._table.with_columns(changed.values())
        columns = self._table.columns
        for place, column in changed.items():
            whole = column.cast(columns[place].type)
            columns[place] = whole if hasattr(columns[place], "chunks") else whole.combine_chunks()
        return type(self._table).from_arrays(columns, schema=self._table.schema)

    def _converted(self, new: NDArray, like: Any) -> Any:
        """New cells in the very type of a column, which Narwhals's types do not always tell."""
        native, values = like.to_native(), pd.Series(new, dtype=new.dtype).tolist()
        dtype = native.type if self._arrow else native.dtype
        try:
            if self._arrow:
                return sys.modules["pyarrow"].chunked_array([arrow_array(values, dtype)])
            return type(native)(values, dtype=dtype)
        except Exception as error:  # each library has errors of its own
            cause = f"the blanks of column {like.name!r} take values that {dtype} cannot hold"
            raise ValueError(f"{cause}; give it a wider type ({error})") from None


def arrow_array(values: list[Any], dtype: Any) -> Any:
    """An Arrow array of any type. None and NaN are null."""
    import pyarrow as pa

    if pa.types.is_dictionary(dtype):
        return arrow_array(values, dtype.value_type).dictionary_encode().cast(dtype)
    if pa.types.is_floating(dtype):
        return pa.array(values, pa.float64(), from_pandas=True).cast(dtype, safe=False)
    if pa.types.is_decimal(dtype):
        places = max(dtype.scale, 0)
        values = [None if pd.isna(x) else Decimal(f"{Decimal(str(x)):.{places}f}") for x in values]
    return pa.array(values, dtype, from_pandas=True)


def _plain(table: Any) -> Any:
    """An Arrow table without the layouts that some of Arrow's own functions lack."""
    import pyarrow as pa

    def plain(column: Any) -> Any:
        if pa.types.is_string_view(column.type):
            return column.cast(pa.large_string())
        return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column

    return pa.table(list(map(plain, table.columns)), table.column_names)


def _cells(column: Any) -> Any:
    import narwhals.stable.v2 as nw

    dtype, null = column.dtype, column.is_null().to_numpy()
    if dtype.is_float():
        return column.to_numpy()
    if dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128):
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), null)
    if dtype == nw.Boolean:
        return pd.arrays.BooleanArray(column.fill_null(False).to_numpy(), null)
    if dtype == nw.Duration:
        return pd.array(column.to_numpy())
    if dtype == nw.Datetime and dtype.time_zone:
        moments = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.array(moments).tz_localize("UTC").tz_convert(dtype.time_zone)
    if dtype == nw.Datetime:
        return pd.array(column.to_numpy())
    cells = np.fromiter(column.to_list(), object, len(column))
    return pd.Categorical(cells) if dtype in (nw.Categorical, nw.Enum) else cells
