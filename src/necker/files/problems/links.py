"""A table of named links: `a,b,weight`."""

import re
from unicodedata import normalize

import numpy as np

from necker.files.fields import Fields
from necker.files.problems import meaning
from necker.files.problems.cells import Table, is_number
from necker.files.problems.entries import Entries
from necker.files.source import Source, quoted
from necker.model.network import Network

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
    table = Table.of(source)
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

    ends, weights, lines, held = [], [], [], 0
    for block in table.blocks(has_header):
        for r in np.flatnonzero((block.used < needed) | (block.used > len(top)))[:1]:
            cause = f"expected {len(top)} cells, but found {block.used[r]}"
            raise source.error(cause, block.lines[r])
        source.check_whole(held := held + len(block.fields.data))
        ends.append(block.fields[np.column_stack([block.firsts + a, block.firsts + b])])
        lines.append(block.lines.copy())
        if weight is not None:
            weights.append(table.weights(block.fields[block.firsts + weight], block.lines))
    if not ends:
        raise source.error("there is a header, but no links", line)
    codes, names = Fields.joined(ends).distinct()
    values = np.concatenate(weights) if weights else np.ones(len(codes))
    entries = Entries(codes[:, 0], codes[:, 1], values, np.concatenate(lines))
    if "" in names:
        raise source.error("a name is missing", _first_line(entries, names.index("")))
    if has_header and known_columns(top)[1] is None:
        damaged = weight is not None and _NO_TITLE.match(top[weight])
        if damaged or top[a] in names or top[b] in names:
            fix = "give every link a weight, under the header a,b,weight"
            cause = f"this could be a header, or a link without a sound weight; {fix}"
            raise source.error(cause, table.head[0][0])
    if not request.layout:
        _check_spellings(source, request, entries, names)
    return meaning.listing(source, "a table of named links", entries, tuple(names), request)


def _check_spellings(
    source: Source, request: meaning.Request, entries: Entries, names: list[str]
) -> None:
    """Refuse two names that may be one. In a letter or two, case often has a meaning."""
    listed = "\n".join(names) + "\n"
    folded = normalize("NFKC", listed).casefold().replace(".\n", "\n")
    if folded == listed or len(set(keys := folded.split("\n")[:-1])) == len(names):
        return
    spellings: dict[str, str] = {}
    for unit, (name, key) in enumerate(zip(names, keys, strict=True)):
        if len(name) > 2 and (other := spellings.setdefault(key, name)) != name:
            cause = f"{quoted(name)} and {quoted(other)} may be one name"
            fixes = f"spell them alike, or say {request.format('links')} if they are two units"
            raise source.error(f"{cause}; {fixes}", _first_line(entries, unit))


def _first_line(entries: Entries, unit: int) -> int:
    return entries.lines[np.argmax((entries.first == unit) | (entries.second == unit))]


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
