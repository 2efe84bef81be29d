"""Which formulas of a workbook may change with some cells of one sheet: reachability in a graph.

Ranges share the nodes of a segment tree over the cells, so that running sums cost no more than
other formulas.
"""

from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from necker.files.tables.xlsx.package import Package
from necker.files.tables.xlsx.references import Area, References
from necker.files.tables.xlsx.worksheet import Worksheet
from necker.model.variables import ranks

_BITS = 22  # of a row or a column, with room for a stretched range


class Dependents:
    """`sheets` has each sheet with formulas by its part. The cells change in the part `home`."""

    def __init__(self, package: Package, home: str, sheet: Worksheet) -> None:
        self._parts = list(package.sheets.values())
        self._home = self._parts.index(home)
        self.sheets = {
            part: sheet if part == home else Worksheet(package.archive.read(part))
            for part in package.with_formulas
        }
        references, results, uses = References(package, self._home), array("q"), array("q")
        areas: dict[Area, int] = {}
        for part, each in self.sheets.items():
            for result, read in _results(each, self._parts.index(part), references):
                for area in read:
                    uses.extend((areas.setdefault(area, len(areas)), len(results) // 4))
                results.extend(result)
        self._results, self._uses = np.array(results).reshape(-1, 4), np.array(uses).reshape(-1, 2)
        self._areas = np.array(list(areas), np.int64).reshape(-1, 5)

    def of(self, rows: NDArray, columns: NDArray) -> dict[str, NDArray]:
        """By part, the cells whose results may follow from those at `rows` and `columns`.

        The graph's nodes are the results, the changed cells, a root, the areas and two trees.
        """
        changed = np.column_stack([np.full(len(rows), self._home), rows, columns])
        cells, areas = np.concatenate([self._results[:, :3], changed]), self._areas
        root, count = len(cells), len(self._results)
        links = [(np.full(len(rows), root), np.arange(count, root))]
        links.append((root + 1 + self._uses[:, 0], self._uses[:, 1]))
        size, tall = root + 1 + len(areas), areas[:, 3] - areas[:, 1] > areas[:, 4] - areas[:, 2]
        for chosen, axes in ((~tall, [0, 1, 2, 3, 4]), (tall, [0, 2, 1, 4, 3])):
            nodes = root + 1 + np.flatnonzero(chosen)
            links += _containing(cells[:, axes[:3]], areas[chosen][:, axes], nodes, size)
            size += 2 * root
        ends = tuple(np.concatenate(side, dtype=np.int32) for side in zip(*links, strict=True))
        graph = csr_array((np.ones(len(ends[0])), ends), (size, size))
        reached = breadth_first_order(graph, root, return_predecessors=False)
        sheet, _, _, cell = self._results[reached[reached < count]].T
        return {self._parts[k]: np.unique(cell[sheet == k]) for k in np.unique(sheet)}


def _results(
    sheet: Worksheet, number: int, references: References
) -> Iterator[tuple[tuple[int, int, int, int], list[Area]]]:
    """The sheet, row, column and cell of each result, and the areas that it reads."""
    shared = {each.group: each for each in sheet.formulas if each.group and each.text}
    for formula in sheet.formulas:
        top, left, bottom, right = formula.area
        first = formula if formula.text else shared.get(formula.group)
        read = references.anything  # as a table of what-ifs has no text
        if first:
            read = references.of(
                first.text, number, top, (top - first.area[0], left - first.area[1])
            )
        yield (number, top, left, formula.cell), read
        if bottom + right > top + left + 2:  # an array, whose other results go with its first
            for cell in sheet.within(formula.area).tolist():
                result = number, sheet.rows[cell], sheet.columns[cell], cell
                yield result, [(number, top, left, top + 1, left + 1)]


def _containing(
    cells: NDArray, areas: NDArray, nodes: NDArray, tree: int
) -> Iterator[tuple[NDArray, NDArray]]:
    """Links that lead from cells to the `nodes` of the areas that hold them.

    An area is cut into rows, and each is a run of the sorted cells. A segment tree, with nodes
    from `tree` on, gives a run in a few links, or running sums would need a link for every pair.
    """
    rows, count = cells[:, 0] << _BITS | cells[:, 1], len(cells)
    order = np.argsort(places := rows << _BITS | cells[:, 2], kind="stable")
    rows, places = np.unique(rows), places[order]
    yield order, tree + count + np.arange(count)
    yield tree + np.arange(2, 2 * count), tree + np.arange(2, 2 * count) // 2
    first, last = (np.searchsorted(rows, areas[:, 0] << _BITS | areas[:, k]) for k in (1, 3))
    area = np.repeat(np.arange(len(areas)), last - first)
    row = rows[first[area] + ranks(last - first)]
    low, high = (count + np.searchsorted(places, row << _BITS | areas[area, k]) for k in (2, 4))
    while (left := low < high).any():
        low, high, area = low[left], high[left], area[left]
        for odd, node in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            yield tree + node[odd], nodes[area[odd]]
        low, high = (low + 1) // 2, high // 2
