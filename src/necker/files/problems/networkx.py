"""The lines that networkx's `write_edgelist` writes: two nodes, then a dict of attributes."""

import re
from ast import literal_eval
from functools import lru_cache
from typing import Any

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import coo, links, meaning
from necker.files.problems.entries import Entries, check_weights
from necker.files.source import Source, quoted
from necker.model.network import Network

FOUND = "a networkx edge list"
ATTRIBUTES = re.compile(r"([ \t,;|])[ \t]*(\{ *['\"}].*)")
# A node may be a tuple, as in a grid, and then holds both commas and spaces.
_NODES = {mark: re.compile(rf"(?:\([^()]*\)|[^{mark}])+") for mark in " \t,;|"}
_NUMPY_SCALAR = re.compile(r"\bnp\.\w+\(([^()]*)\)")
_CHOICES = {"weighted": "an edge without a 'weight' weighs 1", "unweighted": "every edge weighs 1"}


def read(source: ProblemFile) -> Network:
    """An edge weighs its attribute `weight`, or else 1, as in networkx."""
    units: dict[str, int] = {}
    ends, weights, lines = [], [], []
    answer = source.answer("weighted")
    for start, text in source.texts("#", r"^[ \t]*#.*"):
        for line, row in enumerate(text.split("\n"), start):
            if not row.strip():
                continue
            nodes, attributes = _edge(source, row, line)
            if not answer and attributes and "weight" not in attributes:
                doubt = f"this edge has no 'weight', but has {quoted(str(attributes))}"
                raise source.ask(doubt, _CHOICES, line)
            weight = 1 if answer == "unweighted" else attributes.get("weight", 1)
            if type(weight) not in (int, float):
                raise source.error(f"the weight {quoted(str(weight))} is not a number", line)
            ends.append([units.setdefault(node, len(units)) for node in nodes])
            weights.append(weight)
            lines.append(line)
    if not ends:
        raise source.error("the file holds no edges")
    first, second = np.array(ends, np.uint32).T
    entries = Entries(first, second, np.array(weights, float), np.array(lines))
    check_weights(source, entries.values, entries.lines)
    names: meaning.Names
    if all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in units):
        entries, names = coo.ascending(entries.renumbered(np.array(list(map(int, units)))))
    else:
        entries, names = links.named(source, entries, list(units))
    return meaning.listing(source, FOUND, entries, names)


def _edge(source: Source, row: str, line: int) -> tuple[list[str], dict]:
    if found := ATTRIBUTES.search(row):
        nodes = _NODES[found[1]].findall(row[: found.start()].strip())
        if len(nodes) == 2 and isinstance(attributes := _literal(found[2]), dict):
            return [node.strip() for node in nodes], attributes
    shape = "two nodes and a dict, as in 0 1 {'weight': 2}"
    raise source.error(f"expected {shape}, but found {quoted(row.strip())}", line)


@lru_cache(256)
def _literal(text: str) -> Any:
    try:
        return literal_eval(_NUMPY_SCALAR.sub(r"\1", text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
