"""A square matrix written out in full, with or without labels on its rows and columns."""

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.cells import CellRows, adds_up, is_number
from necker.files.problems.entries import Entries
from necker.files.source import Source, quoted
from necker.model.arrays import Floats
from necker.model.network import Network


def read(source: ProblemFile) -> Network:
    """Units stand in the order of the rows; labelled columns are matched to them by label."""
    table = CellRows(source)
    table.note_titles()
    header, labelled = labels(table)
    _check_header(table, header, labelled)
    width = len(table.head[bool(header)][1])
    size = width - labelled
    matrix, rows, lines = _read_rows(table, bool(header), labelled, width)
    if header and not size <= len(header) <= width:
        raise source.error(f"there are {len(header)} labels for {size} columns", table.head[0][0])
    header = header[-size:]
    kept_rows, kept_columns = _without_totals(source, matrix, lines)
    if len(kept_rows) > len(kept_columns):
        raise _too_long(source, size, lines)
    if len(kept_rows) < len(kept_columns):
        cause = f"the file ends after {len(rows)} rows of {size} columns"
        raise source.error(f"{cause}: it is truncated, or the matrix is not square", lines[-1])
    if len(kept_rows) < max(len(rows), size):
        source.notes.append("the totals are left out")
        matrix, size = matrix[np.ix_(kept_rows, kept_columns)], len(kept_rows)
        rows, header = rows[kept_rows.start :][:size], header[kept_columns.start :][:size]
        lines = lines[kept_rows.start :]

    names: meaning.Names = tuple(rows) if labelled else range(size)
    if header:
        top = table.head[0][0]
        if labelled and set(header) != set(rows):
            spelled = {label.casefold(): label for label in rows}
            header = [spelled.get(label.casefold(), label) for label in header]
        if not labelled or (_are_positions(rows) and set(rows) != set(header)):
            if labelled and len(table.head[0][1]) == width and table.head[0][1][0]:
                # Else a truncated matrix whose first column counts up could pass for a whole one.
                raise source.error("the labels of the rows and the columns differ", top)
            names = tuple(header)
        elif strays := sorted(set(rows) - set(header)):
            raise source.error(f"no column has the row label {quoted(strays[0])}", top)
        elif rows != header and len(set(rows)) == size:
            matrix = matrix[:, [header.index(label) for label in rows]]
    if len(set(names)) < size:
        raise source.error("two rows or two columns have the same label")
    if names == tuple(map(str, range(size))):
        names = range(size)
    first, second = matrix.nonzero()
    entries = Entries(first, second, matrix[first, second], np.array(lines)[first])
    return meaning.matrix(source, "a dense matrix", entries, names)


def _read_rows(
    table: CellRows, header: bool, labelled: bool, width: int
) -> tuple[Floats, list[str], list[int]]:
    """The matrix, and each row's first cell and line. One row too many could hold totals."""
    size = width - labelled
    parts = [np.empty((0, size))]
    rows: list[str] = []
    lines: list[int] = []
    for block in table.blocks(header):
        places = len(rows) + np.arange(len(block))
        lines += block.lines.tolist()
        for r in np.flatnonzero((block.used != width) | (places > size))[:1]:
            table.weights(block[:r].grid(width)[:, labelled:], block.lines)  # an earlier fault
            if places[r] > size:
                raise _too_long(table.source, size, lines)
            cause = f"this row has {block.used[r]} cells, but the first has {width}"
            raise table.source.error(cause, block.lines[r])
        cells = block.grid(width)
        parts.append(table.weights(cells[:, labelled:], block.lines))
        rows += cells[:, 0].texts()
    return np.concatenate(parts), rows, lines


def _too_long(source: Source, size: int, lines: list[int]) -> ValueError:
    return source.error(f"a square matrix of {size} columns has no row {size + 1}", lines[size])


def _without_totals(source: ProblemFile, matrix: Floats, lines: list[int]) -> tuple[range, range]:
    """The rows and the columns that hold weights. Ask about first or last ones that are sums."""
    (height, width), answer = matrix.shape, source.answer("totals")
    size = max(height, width) - 1
    if answer == "no-totals" or min(height, width) < size or size < 2:
        return range(height), range(width)
    rows = _summed(matrix, size, square=height == width)
    columns = _summed(matrix.T, size, square=height == width)
    if answer:
        return rows or range(size), columns or range(size)
    if not (rows and columns):
        return range(height), range(width)
    choices = {"totals": "they are totals, and are left out"}
    if height == width:
        choices["no-totals"] = "they are the weights of a unit"
    margins = [
        f"the {'first' if kept.start else 'last'} {what}"
        for what, kept, count in (("row", rows, height), ("column", columns, width))
        if count > size
    ]
    doubt = f"the numbers in {' and '.join(margins)} are at or near the sums of the others"
    raise source.ask(doubt, choices, lines[0 if rows.start else -1])


def _summed(matrix: Floats, size: int, square: bool) -> range | None:
    """The `size` rows that are all there are, or whose sums stand in the last row or the first."""
    if matrix.shape[0] == size:
        return range(size)
    sums = matrix.sum(axis=0)
    for margin, rows in ((size, range(size)), (0, range(1, size + 1))):
        totals = matrix[margin]
        # The corner may count each edge once, or hold 0; but two cells alone agree by chance.
        judged = np.arange(len(sums)) != (margin if square and size > 2 else -1)
        if adds_up(totals[judged], sums[judged]):
            return rows
    return None


def labels(table: CellRows) -> tuple[list[str], bool]:
    """The row of column labels, if there is one, and whether each row starts with a label."""
    top, *rest = (cells for _, cells in table.head)
    if not rest:
        return [], False
    worded = not any(is_number(cells[0]) for cells in rest)
    if all(map(is_number, top[1:])) and (len(top) == len(rest[0]) or not worded):
        if is_number(top[0]):
            # A data frame saves its columns' positions as a header, which makes one row too many.
            extra = _are_positions(top) and sum(map(len, table.blocks())) == len(top) + 1
            return (top if extra and top[0] == "0" else []), False
        if worded:
            return [], True
    named_below = rest[0][0] in top[1:] and (not is_number(rest[0][0]) or is_number(top[1]))
    return top, worded or named_below or not top[0] or len(top) < len(rest[0])


def _check_header(table: CellRows, header: list[str], labelled: bool) -> None:
    """Refuse a header that may be a row with one bad cell.

    A symmetric matrix's first row is also its first column, just as labels would be.
    """
    numbers = [cell for cell in header if is_number(cell)]
    if not labelled or 2 * len(numbers) <= len(header) or table.source.layout or len(header) < 3:
        return
    values = [float(cell) if cell.isdecimal() else np.nan for cell in header[1:]]
    cornered = len(header) == len(table.head[1][1])
    if (cornered and is_number(header[0])) or not (np.diff(values, prepend=-1) > 0).all():
        bad = quoted(next((cell for cell in header if not is_number(cell)), header[0]))
        doubt = f"{bad} stands among numbers; correct it, unless this row holds labels"
        raise table.source.ask(doubt, {"dense": "it holds labels"}, table.head[0][0])


def _are_positions(cells: list[str]) -> bool:
    return any(cells == [str(base + i) for i in range(len(cells))] for base in (0, 1))
