"""Arrays and the tables of pandas, Polars and Arrow in, and the same type and dtypes out."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.tables.narwhals_frames import NarwhalsFrame, is_polars_or_arrow
from necker.imputation.column_types import Cells
from necker.model.variables import nearest


class InputTable:
    """The columns of a user's `table`. Unless they are `named`, their `names` are their places.

    `array` holds the cells of any table but those of pandas, Polars and Arrow, and `index` is that
    of pandas. The columns at the places `nested` cannot be modelled. Messages name `estimator`.
    """

    def __init__(self, table: Any, estimator: Any) -> None:
        self.table = table
        self.array = self.index = self._narwhals = None
        self.nested: list[int] = []
        if isinstance(table, pd.DataFrame):
            if not table.columns.is_unique:
                name = table.columns[table.columns.duplicated()][0]
                raise ValueError(f"two columns are called {name!r}")
            _check_shape(table.shape)
            self.index = table.index
            self.columns = [_cells(column) for _, column in table.items()]
            names: Any = table.columns.tolist()
        elif is_polars_or_arrow(table):
            self._narwhals = frame = NarwhalsFrame(table)
            _check_shape(table.shape)
            self.columns, self.nested, names = frame.columns, frame.nested, frame.names
        else:
            self.array = _array(table, estimator)
            self.columns = list(self.array.T)
            names = getattr(table, "columns", None)
        self.named = names is not None
        self.names = list(range(len(self.columns)) if names is None else names)

    def filled(self, cells: Mapping[int, tuple[NDArray, NDArray]]) -> Any:
        """A copy of the table, with new cells in some rows of some columns."""
        if self._narwhals is not None:
            return self._narwhals.filled(cells)
        if self.array is not None:
            array = self.array.copy()
            for place, (rows, new) in cells.items():
                array[rows, place] = new
            return array
        filled = self.table.copy()
        for place, (rows, new) in cells.items():
            try:
                column = _assigned(self.columns[place], rows, new)
            except OverflowError:  # an equation can lead beyond the range seen
                name, dtype = self.names[place], self.columns[place].dtype
                raise ValueError(
                    f"the blanks of column {name!r} work out at {new.min()} to {new.max()}, which "
                    f"{dtype} cannot hold; check the other columns, or give it a wider type"
                ) from None
            # pandas would give another dtype to bare objects that are all text.
            exact = pd.Series(column, filled.index, object) if column.dtype == object else column
            filled.isetitem(place, exact)
        return filled


def _check_shape(shape: tuple[int, int]) -> None:
    if not all(shape):
        raise ValueError(f"the table needs a row and a column; its shape is {shape}")


def _cells(column: pd.Series) -> Cells:
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if plain else column.array


def _array(table: Any, estimator: Any) -> NDArray:
    from sklearn.utils.validation import check_array

    # NumPy would turn the NaN in a list of words into a word.
    if isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.array(table, object)
    return check_array(unmasked(table), dtype=None, ensure_all_finite=False, estimator=estimator)


def _assigned(cells: Cells, rows: NDArray, new: NDArray) -> Cells:
    """A copy of `cells` with `new` ones in these rows."""
    if isinstance(cells, pd.arrays.SparseArray):  # which cannot be assigned to
        return pd.array(_assigned(np.asarray(cells), rows, new), cells.dtype)
    if isinstance(cells, pd.Categorical):
        lacking = [x for x in dict.fromkeys(new.tolist()) if x not in cells.categories]
        cells = cells.add_categories(lacking) if lacking else cells.copy()
    elif cells.dtype.kind in "fM" and len(rows) == len(cells) and not _fits(new[0], cells):
        cells = np.empty(len(cells), object)  # pandas cannot tell the type of a column of blanks
    else:
        cells = cells.copy()
    if isinstance(cells, pd.arrays.TimedeltaArray):
        new = pd.to_timedelta(new).as_unit(cells.unit)
    cells[rows] = new if isinstance(cells, np.ndarray) else pd.array(new, cells.dtype)
    return cells


def _fits(cell: Any, cells: Cells) -> bool:
    if cells.dtype.kind == "M":
        return isinstance(cell, pd.Timestamp)
    return isinstance(cell, Real) and not isinstance(cell, bool | np.bool_)


def check_names(names: list[Hashable], fitted: list[Hashable]) -> None:
    """Refuse other columns than those of the fit. scikit-learn compares only strings."""
    if names == fitted or list(map(str, names)) == list(map(str, fitted)):
        return
    if set(names) == set(fitted):
        raise ValueError("the columns must be in the same order as they were in fit")
    # Where just one side has names, scikit-learn warns and goes by position.
    if list(range(len(names))) not in (names, fitted):
        for name in fitted + names:
            if name not in names:
                raise ValueError(f"column {name!r} is missing")
            if name not in fitted:
                raise ValueError(f"column {name!r} was not there in fit")


def unmasked(table: Any) -> Any:
    """A masked array with NaN for its masked cells, and any other table as it is."""
    if not isinstance(table, np.ma.MaskedArray):
        return table
    return np.ma.filled(table.astype(float if table.dtype.kind in "iuf" else object), np.nan)


def as_list(some: Any) -> list[Any]:
    """None, one name or several, as a list."""
    if some is None:
        return []
    return list(some) if np.iterable(some) and not isinstance(some, str) else [some]


def positions(wanted: Any, names: Sequence[Hashable], label: str) -> list[int]:
    """The places of the columns that `wanted` gives by name or, failing that, by position."""
    places = []
    for name in as_list(wanted):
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
