"""Where each unit stands in a structure, as flat arrays for the moves that keep its rules."""

from typing import NamedTuple

import numpy as np

from necker.model.arrays import Bits, Integers
from necker.model.variables import starts_of
from necker.optimise.constrained.structure import Structure


class Places(NamedTuple):
    """Where each unit stands; -1 is nowhere. A column has a slot for each unit it may have on.

    Lone rules count as rows. Row r has a seat for each of its units from `row_starts[r]` on. Its
    unit in column c is `cells[cell_starts[r] + c]`. A row that is `linked` may have several on.
    """

    movable: Integers
    row: Integers
    column: Integers
    row_starts: Integers
    slot_starts: Integers
    cell_starts: Integers
    cells: Integers
    linked: Bits


def places_in(structure: Structure, size: int) -> Places:
    """The places of `size` units."""
    rows, columns = structure.rows, structure.columns
    homes = np.full((2, size), -1)
    for home, rules in zip(homes, (rows, columns), strict=True):
        for place, rule in enumerate(rules):
            home[rule.units] = place
    cell_starts, cells = [np.zeros(len(structure.lone), np.int64)], [np.zeros(0, np.int64)]
    cells_before = columns_before = 0
    for grid in structure.grids:
        height, width = grid.cells.shape
        cell_starts.append(cells_before - columns_before + width * np.arange(height))
        cells.append(grid.cells.ravel())
        cells_before, columns_before = cells_before + height * width, columns_before + width
    return Places(
        np.delete(np.arange(size), list(structure.barred)),
        homes[0],
        homes[1],
        starts_of(np.array([len(row.units) for row in rows], np.int64)),
        starts_of(np.array([column.count for column in columns], np.int64)),
        np.concatenate(cell_starts),
        np.concatenate(cells),
        np.array([row.count > 1 for row in rows], bool),
    )
