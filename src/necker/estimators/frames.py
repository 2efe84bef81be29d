"""Arrays and DataFrames in, and the same type and dtypes out."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from necker.model.variables import nearest


def as_frame(table: Any, estimator: Any) -> pd.DataFrame:
    """A DataFrame as it is, or any other table as one whose columns are numbered."""
    if isinstance(table, pd.DataFrame):
        for name in table.columns[table.columns.duplicated()][:1]:
            raise ValueError(f"two columns are called {name!r}")
        if not table.size:
            raise ValueError(f"the table needs a row and a column; its shape is {table.shape}")
        return table
    # NumPy would turn the NaN in a list of words into a word.
    if isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.array(table, object)
    array = check_array(unmasked(table), dtype=None, ensure_all_finite=False, estimator=estimator)
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OUS" else None, copy=False)


def unmasked(table: Any) -> Any:
    """A masked array with NaN for its masked cells, and any other table as it is."""
    if not isinstance(table, np.ma.MaskedArray):
        return table
    return np.ma.filled(table.astype(float if table.dtype.kind in "iuf" else object), np.nan)


def like(table: Any, frame: pd.DataFrame, cells: Mapping[int, tuple[NDArray, NDArray]]) -> Any:
    """A copy of `table`, whose `frame` this is, with new cells in some rows of some columns."""
    if frame is not table:
        array = frame.to_numpy(copy=True)
        for place, (rows, new) in cells.items():
            array[rows, place] = _fitting(frame.iloc[:, place], new)
        return array.astype(table.dtype, copy=False) if type(table) is np.ndarray else array
    filled = frame.copy()
    for place, (rows, new) in cells.items():
        column = frame.iloc[:, place]
        values, new = column.array.copy(), _fitting(column, new)
        if isinstance(values, pd.arrays.SparseArray):  # which cannot be assigned to
            dense = np.array(values)
            dense[rows] = new
            filled.isetitem(place, pd.Series(dense, frame.index).astype(column.dtype))
            continue
        if isinstance(values, pd.Categorical):
            values = values.add_categories(
                [x for x in pd.unique(new) if x not in values.categories]
            )
        elif column.dtype.kind == "f" and any(isinstance(x, str | bool) for x in new[:1]):
            values = pd.array(values, object)  # pandas gives floats to a column with no known cell
        values[rows] = pd.array(new, values.dtype)
        filled.isetitem(place, pd.Series(values, frame.index, values.dtype))
    return filled


def positions(wanted: Any, names: Sequence[Hashable], label: str) -> list[int]:
    """The places of the columns that `wanted` gives by name or, failing that, by position."""
    places = []
    for name in (
        [] if wanted is None else [wanted] if isinstance(wanted, str | Integral) else wanted
    ):
        if isinstance(name, bool | np.bool_):
            raise ValueError(f"{label} takes names or positions of columns, not a mask")
        if name in names:
            places.append(names.index(name))
        elif isinstance(name, int | np.integer) and 0 <= name < len(names):
            places.append(int(name))
        else:
            near = nearest(str(name), names)
            raise ValueError(f"{label} names {name!r}, which is no column; the nearest are {near}")
    return places


def _fitting(column: pd.Series, new: NDArray) -> NDArray:
    """Numbers rounded, if the column holds integers."""
    whole = new.dtype.kind == "f" and pd.api.types.infer_dtype(column) == "integer"
    return np.array([round(x) for x in new.tolist()], object) if whole else new
