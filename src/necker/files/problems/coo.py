"""dimod's COO text and edge lists: perhaps `# vartype=SPIN`, then lines `i j bias` or `i j`."""

import re
from dataclasses import replace

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import HASH_COMMENTS, Entries, join, next_shape, parse
from necker.files.source import Lines, Source, quoted
from necker.model.network import Network, Vartype

FOUND = "a COO list of pairs"
VARTYPE = re.compile(r"^[^#\n]*#.*?vartype[ \t]*[:=][ \t]*([-\w.]+)", re.I | re.MULTILINE)
MAX_LABEL = 2**32 - 1


def read(source: ProblemFile) -> Network:
    """The units are the labels that occur, in ascending order."""
    if vartype := stated_vartype(source):
        source.confirm(vartype)
        source.vartype = vartype
    lines = Lines(source, *HASH_COMMENTS)
    shape = "i j weight" if vartype else next_shape(lines)
    entries = join(parse(source, lines.take(), range(MAX_LABEL + 1), shape))
    if not len(entries):
        raise source.error("the file holds no entries")
    if source.meaning == "maxcut" and not source.layout and _opens_with_positions(entries, shape):
        doubt = "this could be a data frame's column numbers, or an edge"
        choices = {"links:header": "it names the columns", "coo": "it is an edge"}
        raise source.ask(doubt, choices, entries.lines[0])
    if shape == "i j":
        source.notes.append("each link weighs 1")
    elif source.meaning == "maxcut" or source.answers:
        entries = meaning.untitled_weights(source, entries)
    return meaning.listing(source, FOUND, *ascending(entries))


def _opens_with_positions(entries: Entries, shape: str) -> bool:
    """Whether the first line is `0 1` or `0 1 2`, and no other line has the label 0.

    Many plain edge lists open with `0 1`, so that alone is not doubted.
    """
    top = [entries.first[0], entries.second[0], entries.values[0]][: len(shape.split())]
    alone = entries.first[1:].all() and entries.second[1:].all()
    return bool(len(entries) > 1 and alone and top == list(range(len(top))))


def ascending(entries: Entries) -> tuple[Entries, meaning.Names]:
    """Entries over labels as entries over units, and the units' labels in ascending order."""
    labels, ends = np.unique([entries.first, entries.second], return_inverse=True)
    names: meaning.Names = range(int(labels[0]), int(labels[-1]) + 1)
    if len(names) > len(labels):
        names = tuple(labels.tolist())
    first, second = ends.reshape(2, -1)
    return replace(entries, first=first, second=second), names


def stated_vartype(source: Source) -> Vartype | None:
    """What the comments such as `# vartype=SPIN` say."""
    stated: Vartype | None = None
    for line, text in source.texts():
        for match in VARTYPE.finditer(text) if "#" in text else ():
            word = match[1].lower().removeprefix("vartype.")
            if word not in ((stated,) if stated else ("spin", "binary")):
                rule = "the file must state one vartype, SPIN or BINARY"
                line += text.count("\n", 0, match.start())
                raise source.error(f"the vartype is {quoted(match[1])}; {rule}", line)
            stated = "spin" if word == "spin" else "binary"
    return stated
