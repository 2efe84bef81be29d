"""A square matrix written out in full, with or without labels on its rows and columns."""

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.cells import Table, is_number
from necker.files.problems.entries import Entries, join
from necker.files.source import Source, quoted
from necker.model.network import Network


def read(source: Source, request: meaning.Request) -> Network:
    """Units stand in the order of the rows; labelled columns are matched to them by label."""
    table = Table.of(source)
    table.note_titles()
    header, labelled = labels(table)
    _check_header(table, header, labelled, request)
    width = len(table.head[bool(header)][1])
    size = width - labelled
    parts, rows, seen = [], [], 0
    for block in table.blocks(bool(header)):
        for r in np.flatnonzero((block.used != width) | (np.arange(len(block)) == size - seen))[:1]:
            table.weights(block[:r].grid(width)[:, labelled:], block.lines)  # an earlier fault
            cause = f"this row has {block.used[r]} cells, but the first has {width}"
            if block.used[r] == width:
                cause = f"a square matrix of {size} columns has no row {size + 1}"
            raise source.error(cause, block.lines[r])
        cells = block.grid(width)
        values = table.weights(cells[:, labelled:], block.lines)
        present = values != 0
        counts = np.count_nonzero(present, axis=1)
        first = np.repeat(np.arange(seen, seen + len(block), dtype=np.uint32), counts)
        second = np.broadcast_to(np.arange(size, dtype=np.uint32), values.shape)[present]
        parts.append(Entries(first, second, values[present], np.repeat(block.lines, counts)))
        rows += cells[:, 0].texts()
        seen, line = seen + len(block), block.lines[-1]
    if len(rows) < size:
        cause = f"the file ends after {len(rows)} rows of {size} columns"
        raise source.error(f"{cause}: it is truncated, or the matrix is not square", line)

    entries = join(parts)
    names: meaning.Names = tuple(rows) if labelled else range(size)
    if header:
        top = table.head[0][0]
        if not size <= len(header) <= width:
            raise source.error(f"there are {len(header)} labels for {size} columns", top)
        header = header[-size:]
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
            place = {label: i for i, label in enumerate(rows)}
            entries.second[:] = np.array([place[label] for label in header])[entries.second]
    if len(set(names)) < size:
        raise source.error("two rows or two columns have the same label")
    if names == tuple(map(str, range(size))):
        names = range(size)
    return meaning.matrix(source, "a dense matrix", entries, names, request)


def labels(table: Table) -> tuple[list[str], bool]:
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


def _check_header(
    table: Table, header: list[str], labelled: bool, request: meaning.Request
) -> None:
    """Refuse a header that may be a row with one bad cell.

    A symmetric matrix's first row is also its first column, just as labels would be.
    """
    numbers = [cell for cell in header if is_number(cell)]
    if not labelled or 2 * len(numbers) <= len(header) or request.layout or len(header) < 3:
        return
    values = [float(cell) if cell.isdecimal() else np.nan for cell in header[1:]]
    cornered = len(header) == len(table.head[1][1])
    if (cornered and is_number(header[0])) or not (np.diff(values, prepend=-1) > 0).all():
        bad = quoted(next((cell for cell in header if not is_number(cell)), header[0]))
        fixes = f"correct it, or say {request.format('dense')} if this row holds labels"
        raise table.source.error(f"{bad} stands among numbers; {fixes}", table.head[0][0])


def _are_positions(cells: list[str]) -> bool:
    return any(cells == [str(base + i) for i in range(len(cells))] for base in (0, 1))
