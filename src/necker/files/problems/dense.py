"""A square matrix written out in full, with or without labels on its rows and columns."""

from itertools import islice

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.cells import Table, is_number
from necker.files.problems.entries import Entries, join
from necker.files.source import Source, quoted
from necker.model.network import Network


def read(source: Source, request: meaning.Request) -> Network:
    """Units stand in the order of the rows; labelled columns are matched to them by label."""
    table = Table(source)
    table.note_titles()
    header, labelled = labels(table)
    width = len(table.head[bool(header)][1])
    size = width - labelled
    parts, rows = [], []
    for i, (line, cells) in enumerate(islice(table.rows(), bool(header), None)):
        if len(cells) != width:
            raise source.error(f"this row has {len(cells)} cells, but the first has {width}", line)
        if i == size:
            raise source.error(f"a square matrix of {size} columns has no row {i + 1}", line)
        values = table.weights(cells[labelled:], line)
        columns = np.flatnonzero(values).astype(np.uint32)
        lines = np.broadcast_to(line, len(columns))
        parts.append(Entries(np.full_like(columns, i), columns, values[columns], lines))
        rows.append(cells[0])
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
            extra = _are_positions(top) and sum(1 for _ in table.rows()) == len(top) + 1
            return (top if extra and top[0] == "0" else []), False
        if worded:
            return [], True
    named_below = rest[0][0] in top[1:] and (not is_number(rest[0][0]) or is_number(top[1]))
    return top, worded or named_below or not top[0] or len(top) < len(rest[0])


def _are_positions(cells: list[str]) -> bool:
    return any(cells == [str(base + i) for i in range(len(cells))] for base in (0, 1))
