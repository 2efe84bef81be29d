"""Tell a file's layout from its content. Names and extensions say too little."""

import re

from necker.files.problems import bqm, coo, dense, dimacs, links, lp
from necker.files.problems.cells import Table, is_number
from necker.files.problems.entries import is_count
from necker.files.problems.meaning import Request, ask
from necker.files.source import Source

_COMMENTS = "#%\\", r"[#%\\].*"
_UAI = re.compile(r"(?i)(MARKOV|BAYES)(\s+\d[-+.e\d\s]*)?$")
_TOML = re.compile(r"\[\[?\s*[a-z_]+\s*\]\]?$")
_EXAMPLES = {
    "triples": "a header 'n m', then weighted pairs",
    "coo": "each line is a weighted pair: i j weight",
    "links": "each row is a link: a, b, weight",
    "dense": "each line is a row of a matrix",
}


def detect(source: Source, request: Request) -> str:
    """The name of the file's layout, or an error that names the candidates."""
    if source.start.startswith(bqm.MAGIC):
        return "bqm"
    if source.start.startswith(b"DIMOD"):
        raise source.error("this dimod file holds no binary quadratic model")
    if re.match(rb'(\xef\xbb\xbf)?\s*(//.*\s*)?\{\s*["}]', source.start):
        return "dimod-json"
    if not (opening := source.head()):
        raise source.error("the file is empty")
    if opening[0].lower().startswith("%%matrixmarket"):
        return "matrix-market"
    if coo.VARTYPE.search("\n".join(opening)):
        return "coo"

    first = source.head("#%\\cC", r"^[ \t]*[cC].*|[#%\\].*", most=1)
    if words := first[0].lower().split() if first else []:
        if words[:2] == ["p", "qubo"]:
            return "qbsolv"
        if words[:2] in [["p", kind] for kind in dimacs.KINDS]:
            return "dimacs"
    head = source.head(*_COMMENTS)
    if _UAI.match(head[0] if head else "") or source.path.suffix.lower() == ".uai":
        return "uai"
    if _TOML.match(head[0] if head else "") or source.path.suffix.lower() == ".toml":
        return "toml"
    if head and (lp.opens(head[0]) or source.path.suffix.lower() == ".lp"):
        return "lp"
    return _counted_layout(source, head, request) or _table_layout(source, request)


def _counted_layout(source: Source, head: list[str], request: Request) -> str | None:
    """The layouts that open with counts."""
    marks = r"[\s;]+" if any(";" in text for text in head[:1]) else r"[\s,;]+"
    rows = [words for text in head[:4] if (words := [w for w in re.split(marks, text) if w])]
    widths = [len(words) for words in rows]
    counts = [all(map(is_count, words)) for words in rows]
    if widths[:2] == [1, 2] and all(counts[:2]):
        return "orlib"
    if widths == [2, 2] and counts[0]:
        size, count = map(float, rows[0])
        if counts[1] and count and all(1 <= float(end) <= size for end in rows[1]):
            raise _undecided(source, request, "triples", "dense")
        return None
    if widths[:3] == [2, 2, 2] and counts[0]:
        fixes = "give each pair a weight, or make it a table of links with the header a,b"
        raise source.error(f"every line holds two numbers, and the first may be a size; {fixes}")
    if widths[:1] == [2] and counts[0]:
        return "triples"
    # Under a title, or damaged, the header is still best explained by this layout's reader.
    for k in range(min(3, len(rows) - 1)):
        headed = widths[k] == 2 and any(map(is_count, rows[k])) and "," not in head[k]
        if headed and widths[k + 1] == 3 and all(map(is_number, rows[k + 1])):
            return "triples"
    return None


def _table_layout(source: Source, request: Request) -> str:
    table = Table.of(source)
    rows = [cells for _, cells in table.head]
    top, body = rows[0], rows[1:]
    titled = not any(map(is_number, top))
    if titled and body:
        numeric = all(is_number(cell) for cells in body for cell in cells[1:])
        if numeric and all(cells[0] in top and not is_number(cells[0]) for cells in body):
            return "dense"
        ends, weight = links.known_columns(top)
        if weight is not None or (ends and not numeric) or (ends and len(top) == 2 < len(body)):
            return "links"
    if len(top) != 3:
        return "dense"
    header, labelled = dense.labels(table)
    data = [cells[labelled:] for cells in rows[bool(header) :]]
    if all(len(cells) == len(data) and all(map(is_number, cells)) for cells in data):
        if labelled and header:
            return "dense"
        if not labelled and not all(is_count(cell) for cells in data for cell in cells[:2]):
            return "dense"
        raise _undecided(source, request, "dense", "links" if table.separated else "coo")
    if titled or table.separated or not all(map(is_number, top[:2])):
        return "links"
    if request.meaning == "maxcut":
        cause = "expected the header 'n m'; for a list of edges without one, say coo:maxcut"
        raise source.error(cause, table.head[0][0])
    if _may_be_sizes(table):
        cause = "this line could give the sizes; if it does, write 'n m', and if not, say coo"
        raise source.error(
            f"{cause}:{request.meaning}" if request.meaning else cause, table.head[0][0]
        )
    return "coo"


def _may_be_sizes(table: Table) -> bool:
    """Whether the first line reads as `n n m` or `n m 1`, which would pass for an entry."""
    top, *body = (cells for _, cells in table.head)
    ends = [float(end) for cells in body for end in cells[:2] if is_count(end)]
    if not (all(map(is_count, top)) and ends and float(top[0]) >= max(ends)):
        return False
    return sum(map(len, table.blocks())) - 1 in map(float, top[1:])


def _undecided(source: Source, request: Request, *layouts: str) -> ValueError:
    choices = {request.format(layout): _EXAMPLES[layout] for layout in layouts}
    return ask(source, "these few lines fit two layouts", choices)
