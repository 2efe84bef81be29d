"""A table of named links: `a,b,weight`."""

import re
from itertools import islice

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.cells import Table, is_number
from necker.files.problems.entries import Entries, join
from necker.files.source import Source, quoted
from necker.model.network import Network

ROWS_AT_A_TIME = 1 << 9
END_TITLES = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("node1", "node2"),
    ("a", "b"),
    ("u", "v"),
    ("i", "j"),
)
WEIGHT_TITLES = ("weight", "weights", "w", "value", "coupling", "bias")
_NO_TITLE = re.compile(r"[\W\d]|(n/?a|null|none)$", re.IGNORECASE)


def read(source: Source, request: meaning.Request) -> Network:
    """Units stand in order of first mention. A link from a unit to itself is its linear term."""
    table = Table(source)
    table.note_titles()
    line, top = table.head[0]
    has_header = not any(map(is_number, top))
    if has_header:
        a, b, weight = _columns(source, line, top)
    elif len(top) == 3:
        a, b, weight = 0, 1, 2
    else:
        raise source.error(f"expected the 3 cells a, b, weight, but found {len(top)}", line)
    needed = max(a, b, weight or 0) + 1

    places: dict[str, int] = {}
    parts = []
    rows = islice(table.rows(), has_header, None)
    while batch := list(islice(rows, ROWS_AT_A_TIME)):
        ends = []
        for line, cells in batch:
            if not needed <= len(cells) <= len(top):
                raise source.error(f"expected {len(top)} cells, but found {len(cells)}", line)
            if not cells[a] or not cells[b]:
                raise source.error("a name is missing", line)
            ends.append(places.setdefault(cells[a], len(places)))
            ends.append(places.setdefault(cells[b], len(places)))
        lines = np.array([line for line, _ in batch])
        if weight is None:
            values = np.ones(len(batch))
        else:
            values = table.weights([cells[weight] for _, cells in batch], lines)
        first, second = np.array(ends, np.uint32).reshape(-1, 2).T
        parts.append(Entries(first, second, values, lines))
    if not parts:
        raise source.error("there is a header, but no links", line)
    if has_header and known_columns(top)[1] is None:
        damaged = weight is not None and _NO_TITLE.match(top[weight])
        if damaged or top[a] in places or top[b] in places:
            fix = "give every link a weight, under the header a,b,weight"
            cause = f"this could be a header, or a link without a sound weight; {fix}"
            raise source.error(cause, table.head[0][0])
    if len(set(map(str.casefold, places))) < len(places):
        source.notes.append("some names differ only in letter case, and are different units")
    return meaning.listing(source, "a table of named links", join(parts), tuple(places), request)


def known_columns(header: list[str]) -> tuple[list[int], int | None]:
    """The columns whose titles mark them as the two ends, and as the weight."""
    titles = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    ends = next((pair for pair in END_TITLES if set(pair) <= set(titles)), ())
    weight = next((titles.index(title) for title in WEIGHT_TITLES if title in titles), None)
    return [titles.index(title) for title in ends], weight


def _columns(source: Source, line: int, header: list[str]) -> tuple[int, int, int | None]:
    ends, weight = known_columns(header)
    others = [i for i, title in enumerate(header) if title and i not in (*ends, weight)]
    if not ends and len(others) == (3 if weight is None else 2):
        ends, others = others[:2], others[2:]
    if weight is None and len(others) == 1 and ends:
        weight = others.pop()
    if not ends or (weight is None and others):
        found = quoted(", ".join(header))
        raise source.error(f"expected the columns a, b, weight, but found {found}", line)
    weighed = "each weighs 1" if weight is None else f"weights are in {quoted(header[weight])}"
    linked = " and ".join(quoted(header[end]) for end in ends)
    source.notes.append(f"line {line} is a header: links join {linked}, and {weighed}")
    if others:
        source.notes.append(f"columns not used: {quoted(', '.join(header[i] for i in others))}")
    return ends[0], ends[1], weight
