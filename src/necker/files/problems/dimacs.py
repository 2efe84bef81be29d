"""DIMACS graphs: `p edge n m`, then lines `e i j`, perhaps with a weight."""

from collections.abc import Iterator

import numpy as np

from necker.files.fields import Rows
from necker.files.problem_file import GRAPH_PROBLEMS, ProblemFile
from necker.files.problems import graph_problems, meaning
from necker.files.problems.entries import (
    C_COMMENTS,
    Entries,
    check_count,
    check_header,
    check_weights,
    join,
    numbers,
    parse,
    read_header,
)
from necker.files.source import Lines, Source, quoted
from necker.model.arrays import Floats
from necker.model.network import Network

FOUND = "a DIMACS graph"
OPENING = r"(?i)p\s+(edges?|col)(\s+|$)"
# Node weights, geometry and solutions: the format allows them, and a cut does not use them.
OTHER_LINES = ("n", "d", "v", "x", "s", "l", "b")
_PROBLEMS = {
    "maxcut": "a graph whose cut is maximised",
    "clique": "the heaviest set of vertices that are all joined",
    "independent-set": "the heaviest set of vertices of which no two are joined",
    "colouring:4": "the fewest edges whose ends share a colour, with four or any other number",
}


def read(source: ProblemFile) -> Network:
    """An edge counts once, however often it is listed."""
    lines = Lines(source, *C_COMMENTS)
    line, (size, count) = read_header(lines, "p edge n m", OPENING, 2)
    check_header(source, line, size, count)
    names = range(1, size + 1)
    weighted = source.meaning in ("clique", "independent-set")
    weights = np.full(size, np.nan) if weighted else None
    edges = join(_edges(lines, names, weights))

    again, before = edges.repeats()
    # Published graphs list both directions and count one, or list one and count both.
    listed_twice = len(again) == count == len(edges) / 2
    reaches_the_end = max(edges.first.max(initial=0), edges.second.max(initial=0)) == size - 1
    counted_twice = not len(again) and count == 2 * len(edges) and reaches_the_end
    if not (listed_twice or counted_twice):
        check_count(source, line, count, len(edges), "edges")
    for k in np.flatnonzero(edges.values[again] != edges.values[before])[:1]:
        cause = f"this edge has another weight on line {edges.lines[before[k]]}"
        raise source.error(cause, edges.lines[again[k]])
    if len(again):
        source.notes.append(f"{len(again):,} lines repeat an edge, which counts once")
        edges = edges.where(np.delete(np.arange(len(edges)), again))
    if source.meaning is None and source.vartype is None:
        doubt = f"this is {FOUND}, which does not name a problem"
        raise source.ask(doubt, _PROBLEMS)
    if source.meaning not in GRAPH_PROBLEMS:
        return meaning.listing(source, FOUND, edges, names)
    if (edges.values != 1).any():
        source.notes.append("the weights of the edges play no part")
    if loops := int(edges.diagonal.sum()):
        line = edges.lines[edges.diagonal][0]
        source.notes.append(f"a loop joins no two vertices: {loops:,} left out, from line {line}")
    edges = edges.where(~edges.diagonal)
    if weights is None:
        return graph_problems.colouring(source, FOUND, edges, size, source.colours)
    if 0 < (unstated := int(np.isnan(weights).sum())) < size:
        source.notes.append(f"vertices without a line 'n i weight' weigh 1: {unstated:,} of them")
    build = graph_problems.clique if source.meaning == "clique" else graph_problems.independent_set
    return build(source, FOUND, edges, np.nan_to_num(weights, nan=1.0))


def _edges(lines: Lines, names: range, weights: Floats | None) -> Iterator[Entries]:
    """The edges. If there are `weights`, those that the file gives to vertices are filled in."""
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
        is_weight = np.array([word.lower() == "n" and weights is not None for word in words])[codes]
        if weights is not None and is_weight.any():
            _fill_weights(source, block[is_weight], weights)
        others.extend(block.lines[~is_edge & ~is_weight])
        if len(block := block[is_edge]):
            shape = shape or ("e i j weight" if block.used[0] > 3 else "e i j")
            yield from parse(source, [block], names, shape, keywords=1)
    if others:
        unused = f"{len(others):,} left out, the first on line {others[0]}"
        source.notes.append(f"lines on nodes or solutions are not edges: {unused}")


def _fill_weights(source: Source, block: Rows, weights: Floats) -> None:
    vertices, values = numbers(source, block, "n i weight", keywords=1).T
    check_weights(source, values, block.lines)
    for vertex, value, line in zip(vertices.tolist(), values, block.lines, strict=True):
        if not (vertex.is_integer() and 1 <= vertex <= len(weights)):
            cause = f"the vertex {vertex:g} does not exist: the header declares {len(weights):,}"
            raise source.error(cause, line)
        if not np.isnan(weights[int(vertex) - 1]):
            raise source.error(f"the vertex {vertex:g} has a weight already", line)
        weights[int(vertex) - 1] = value
