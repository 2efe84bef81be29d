"""The marks of a filled table: which cells were filled, and how sure each is."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.results import as_text, write_table
from necker.files.tables.base import Table
from necker.files.tables.number_formats import NumberFormat

if TYPE_CHECKING:
    from necker.imputation.imputer import TableImputer

SUFFIXES = (".csv", ".tsv")
HEADER = ("copy", "row", "line", "column", "value", "probability", "low", "high")
LEVEL = 0.9


def write_marks(
    path: Path,
    table: Table,
    imputer: "TableImputer | None",
    frames: Sequence[pd.DataFrame],
    filled: Mapping[str, NDArray],
    numbered: bool,
) -> None:
    """Write a line for each cell in the `filled` rows of each column, in each of `frames`.

    A category has its probability, and a number its central interval. Only `numbered` frames
    have the column "copy".
    """
    lines = []
    if imputer is not None and any(map(len, filled.values())):
        marks = _marks(table, imputer, frames, filled)
        lines = [line for _, line in sorted(marks, key=lambda mark: mark[0])]
    first = 0 if numbered else 1
    write_table(path, HEADER[first:], (line[first:] for line in lines))


def _marks(
    table: Table,
    imputer: "TableImputer",
    frames: Sequence[pd.DataFrame],
    filled: Mapping[str, NDArray],
) -> Iterator[tuple[tuple[int, int], list[str]]]:
    """Each mark's copy and row, and its cells under `HEADER`."""
    ends = imputer.intervals(table.frame, LEVEL)
    categories = {str(name): name for name in imputer.categories_}
    for name, rows in filled.items():
        if not len(rows):
            continue
        style = table.styles.get(name)
        chances = low = high = [""] * len(rows)
        if name in categories:
            shares = imputer.probabilities(table.frame, categories[name]).iloc[rows]
        else:
            low, high = (_plain(end[name].iloc[rows], style) for end in ends)
        for copy, frame in enumerate(frames, 1):
            cells = frame[name].iloc[rows]
            if name in categories:
                labels = shares.columns.get_indexer(cells.tolist())
                chances = [f"{p:.3g}" for p in shares.to_numpy()[np.arange(len(rows)), labels]]
            columns = rows.tolist(), table.lines(rows), _plain(cells, style), chances, low, high
            for row, line, *rest in zip(*columns, strict=True):
                yield (copy, row), [str(copy), str(row), str(line), as_text(name), *rest]


def _plain(cells: Any, style: NumberFormat | None) -> list[str]:
    """Numbers rounded as their column is, but with a point and no signs; other cells as text."""
    if style:
        plain = NumberFormat(places=style.places, shown=style.shown, power=style.power)
        return plain.spell(cells.to_numpy(float))
    return ["" if pd.isna(cell) else as_text(cell) for cell in cells.array]
