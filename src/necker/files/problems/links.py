"""A table of named links: `a,b,weight`."""

import re
from decimal import Decimal
from unicodedata import normalize

import numpy as np

from necker.files.fields import Fields
from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.cells import CellRows, adds_up, is_number
from necker.files.problems.entries import Entries
from necker.files.source import quoted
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
# These are too short to mark a table as links, but name the weight if no other column could.
_WEIGHT_SYMBOLS = ("j", "jij", "q", "qij", "wij")
_POSITIONS = ["0", "1"], ["0", "1", "2"]  # the header that pandas gives untitled columns
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_MISSING = re.compile(r"nan|n/?a|null|none|#\S+|[-?]", re.IGNORECASE)
_NO_TITLE = re.compile(r"[\W\d]|(n/?a|null|none)$", re.IGNORECASE)


def read(source: ProblemFile) -> Network:
    """Units stand in order of first mention. A link from a unit to itself is its linear term."""
    table = CellRows(source)
    table.note_titles()
    line, top = table.head[0]
    has_header = _has_header(table)
    if has_header:
        a, b, weight = _columns(table)
    elif len(top) in (2, 3):
        a, b, weight = 0, 1, 2 if len(top) == 3 and "unweighted" not in source.answers else None
    else:
        raise source.error(f"expected the 3 cells a, b, weight, but found {len(top)}", line)
    needed = max(a, b, weight or 0) + 1

    ends, weights, lines, held = [], [], [], 0
    for block in table.blocks(has_header):
        for r in np.flatnonzero((block.used < needed) | (block.used > len(top)))[:1]:
            cause = f"expected {len(top)} cells, as on line {line}, but found {block.used[r]}"
            raise source.error(cause, block.lines[r])
        source.check_whole(held := held + len(block.fields.data))
        ends.append(block.fields[np.column_stack([block.firsts + a, block.firsts + b])])
        lines.append(block.lines.copy())
        if weight is not None:
            weights.append(table.weights(block.fields[block.firsts + weight], block.lines))
    if not ends:
        raise source.error("there is a header, but no links", line)
    cells, rows = Fields.joined(ends), np.concatenate(lines)
    values = np.concatenate(weights) if weights else np.ones(len(rows))
    codes, names = cells.distinct()
    entries = Entries(codes[:, 0], codes[:, 1], values, rows)
    if _ends_with_total(source, entries, names):
        source.notes.append(f"the total on line {rows[-1]} is left out")
        entries, names = entries.where(np.arange(len(rows) - 1)), names[: codes[:-1].max() + 1]
    if "" in names:
        raise source.error("a name is missing", _first_line(entries, names.index("")))
    if not has_header:
        entries = meaning.untitled_weights(source, entries)
    found = "a table of named links"
    return meaning.listing(source, found, *named(source, entries, names))


def _has_header(table: CellRows) -> bool:
    """Whether the first row holds titles. A title is no number, and is not the name of a unit."""
    source, (line, top) = table.source, table.head[0]
    if answer := source.answer("header"):
        return answer == "header"
    choices = {"header": "it names the columns", "no-header": "it is a link"}
    if [cell for cell in top if cell] in _POSITIONS:
        raise source.ask("this could be a data frame's column numbers, or a link", choices, line)
    if any(map(is_number, top)):
        return False
    ends, weight = known_columns(top)
    if weight is not None or len(top) < 2:
        return True
    columns = ends or [0, 1]
    below = (block.grid(len(top))[:, columns].distinct()[1] for block in table.blocks(True))
    names = {name for texts in below for name in texts}
    recurs = any(top[column] in names for column in columns)
    if len(top) > 2:
        if recurs or (len(top) == 3 and _NO_TITLE.match(top[2])):
            fix = "give every link a weight, under the header a,b,weight"
            cause = f"this could be a header, or a link without a sound weight; {fix}"
            raise source.error(cause, line)
        return True
    titled = bool(ends or (names and all(map(is_number, names))))
    if titled != recurs:
        return titled
    raise source.ask("this could be a header or a link", choices, line)


def _ends_with_total(source: ProblemFile, entries: Entries, names: list[str]) -> bool:
    """Ask about a last row that names no other row's unit, and whose weight is their sum."""
    if len(entries) < 3:
        return False
    if answer := source.answer("totals"):
        return answer == "totals"
    known = max(entries.first[:-1].max(), entries.second[:-1].max())
    apart = min(entries.first[-1], entries.second[-1]) > known
    if apart and adds_up(entries.values[-1:], entries.values.sum()):
        choices = {"totals": "it is a total, and is left out"}
        if "" not in names:
            choices["no-totals"] = "it is a link"
        raise source.ask(
            "this weight is at or near the sum of the rest", choices, entries.lines[-1]
        )
    return False


def named(source: ProblemFile, entries: Entries, names: list[str]) -> tuple[Entries, meaning.Names]:
    """The entries and their units' names. Ask about two names that may be one."""
    answer = source.answer("merged")
    if answer == "distinct":
        return entries, tuple(names)
    fold = bool(answer or not source.layout)
    keys = [_key(name, fold) for name in names]
    worded = [unit for unit, key in enumerate(keys) if isinstance(key, str)]
    if worded and all(_MISSING.fullmatch(names[unit]) for unit in worded):
        doubt = f"{quoted(names[worded[0]])} stands among numbers, and may mark a missing name"
        choices = {"distinct": "it is a name, and each spelling is a unit"}
        raise source.ask(doubt, choices, _first_line(entries, worded[0]))
    if len(set(keys)) == len(names):
        return entries, tuple(names)
    firsts: dict[str | Decimal, int] = {}
    units = np.array([firsts.setdefault(key, unit) for unit, key in enumerate(keys)])
    if not answer:
        unit = int(np.argmax(units != np.arange(len(names))))
        doubt = f"{quoted(names[unit])} and {quoted(names[units[unit]])} may be one name"
        choices = {"merged": "such names are one unit", "distinct": "each spelling is a unit"}
        raise source.ask(doubt, choices, _first_line(entries, unit))
    kept, units = np.unique(units, return_inverse=True)
    source.notes.append(f"{len(names):,} spellings name {len(kept):,} units")
    return entries.renumbered(units), tuple(names[unit] for unit in kept)


def _key(name: str, fold: bool) -> str | Decimal:
    """A name's value as a number or, with `fold`, its text without case or a last full stop."""
    if fold:
        name = normalize("NFKC", name).removesuffix(".")
    if _NUMBER.fullmatch(name):
        return Decimal(name.replace(",", "."))
    return name.casefold() if fold and len(name) > 2 else name  # in a letter or two, case matters


def _first_line(entries: Entries, unit: int) -> int:
    return entries.lines[np.argmax((entries.first == unit) | (entries.second == unit))]


def known_columns(header: list[str]) -> tuple[list[int], int | None]:
    """The columns whose titles mark them as the two ends, and as the weight."""
    titles = list(map(_title, header))
    ends = next((pair for pair in END_TITLES if set(pair) <= set(titles)), ())
    weight = next((titles.index(title) for title in WEIGHT_TITLES if title in titles), None)
    return [titles.index(title) for title in ends], weight


def _title(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _columns(table: CellRows) -> tuple[int, int, int | None]:
    """The columns of the two ends and of the weight. Ask about one that may not be a weight."""
    source, (line, header) = table.source, table.head[0]
    ends, weight = known_columns(header)
    others = [i for i, title in enumerate(header) if title and i not in (*ends, weight)]
    # Two titles with a gap between them may be captions that each span several columns.
    captions = weight is None and len(others) == 2 and others[1] - others[0] > 1
    if not ends and not captions and len(others) in ((2, 3) if weight is None else (2,)):
        ends, others = others[:2], others[2:]
    if not ends:
        found = quoted(", ".join(header))
        raise source.error(f"expected the columns a, b, weight, but found {found}", line)
    linked = " and ".join(quoted(header[end]) for end in ends)
    answer = source.answer("weighted")
    if answer == "unweighted":
        weight = None
    elif weight is None and (others or answer):
        below = [cells for _, cells in table.head[1:]]
        numeric = [i for i in others if all(i < len(c) and is_number(c[i]) for c in below)]
        choices = {"unweighted": "each link weighs 1"}
        if len(numeric) == 1:
            [weight] = numeric
            others.remove(weight)
            choices["weighted"] = f"the weights are in {quoted(header[weight])}"
        if weight is None or not (answer or _title(header[weight]) in _WEIGHT_SYMBOLS):
            doubt = f"links join {linked}, but no column has the title 'weight'"
            if not known_columns(header)[0]:
                fix = "give the columns the titles source, target and any weight"
                doubt = f"no title marks the ends: {fix}. Go on only if links do join {linked}"
            raise source.ask(doubt, choices, line)
    weighed = "each weighs 1" if weight is None else f"weights are in {quoted(header[weight])}"
    source.notes.append(f"line {line} is a header: links join {linked}, and {weighed}")
    if others:
        source.notes.append(f"columns not used: {quoted(', '.join(header[i] for i in others))}")
    return ends[0], ends[1], weight
