"""DIMACS graphs: `p edge n m`, then lines `e i j`, perhaps with a weight."""

from collections.abc import Iterator

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import (
    C_COMMENTS,
    Entries,
    check_count,
    check_header,
    join,
    parse,
    read_header,
)
from necker.files.source import Lines, quoted
from necker.model.network import Network

FOUND = "a DIMACS graph"
OPENING = r"(?i)p\s+(edges?|col)(\s+|$)"
# Node weights, geometry and solutions: the format allows them, and a cut does not use them.
OTHER_LINES = ("n", "d", "v", "x", "s", "l", "b")


def read(source: ProblemFile) -> Network:
    """An edge counts once, however often it is listed."""
    lines = Lines(source, *C_COMMENTS)
    line, (size, count) = read_header(lines, "p edge n m", OPENING, 2)
    check_header(source, line, size, count)
    names = range(1, size + 1)
    edges = join(_edges(lines, names))

    again, before = edges.repeats()
    if not len(again) == count == len(edges) / 2:  # both directions listed, and counted once
        check_count(source, line, count, len(edges), "edges")
    for k in np.flatnonzero(edges.values[again] != edges.values[before])[:1]:
        cause = f"this edge has another weight on line {edges.lines[before[k]]}"
        raise source.error(cause, edges.lines[again[k]])
    if len(again):
        source.notes.append(f"{len(again):,} lines repeat an edge, which counts once")
        edges = edges.where(np.delete(np.arange(len(edges)), again))
    if source.meaning is None and source.vartype is None:
        doubt = f"this is {FOUND}, which does not name a problem"
        raise source.ask(doubt, {"maxcut": "a graph whose cut is maximised"})
    return meaning.listing(source, FOUND, edges, names)


def _edges(lines: Lines, names: range) -> Iterator[Entries]:
    source, shape = lines.source, ""
    others: list[int] = []
    for block in lines.take():
        codes, words = block.fields[block.firsts].distinct()
        for k, word in enumerate(words):
            if word.lower() not in ("e", *OTHER_LINES):
                r = np.argmax(codes == k)
                cause = f"expected 'e i j', but found {quoted(block.text(int(r)))}"
                raise source.error(cause, block.lines[r])
        is_edge = np.array([word.lower() == "e" for word in words])[codes]
        others.extend(block.lines[~is_edge])
        if len(block := block[is_edge]):
            shape = shape or ("e i j weight" if block.used[0] > 3 else "e i j")
            yield from parse(source, [block], names, shape, keywords=1)
    if others:
        unused = f"{len(others):,} left out, the first on line {others[0]}"
        source.notes.append(f"lines on nodes or solutions are not edges: {unused}")
