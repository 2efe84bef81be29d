"""Zimpl's .qs files: Biq Mac's layout, with a constant in the comment `# ObjectiveOffset`."""

import re

from necker.files.problem_file import ProblemFile
from necker.files.problems import triples
from necker.files.problems.entries import C_COMMENTS, expect_end
from necker.files.source import Lines, Source
from necker.model.network import Network

_OFFSET = re.compile(r"^[ \t]*[#c][ \t]*ObjectiveOffset\b(.*)", re.IGNORECASE | re.MULTILINE)
_DATA = re.compile(r"^[ \t]*[^#cC\s]", re.MULTILINE)


def read(source: ProblemFile) -> Network:
    """x'Qx plus the offset, minimised. Zimpl may be told to write `c` comments and `p n m`."""
    source.confirm("binary")
    lines = Lines(source, *C_COMMENTS)
    entries, names = triples.read_one(lines)
    expect_end(lines, len(entries))
    offset = 0.0
    for k, (line, text) in enumerate(stated_offsets(source)):
        if k:
            raise source.error("this is a second offset", line)
        stated = source.rows(text, ";", line)
        if stated.used.tolist() != [1]:
            raise source.error("expected one number after ObjectiveOffset", line)
        [offset] = source.numbers(stated.row(0), stated.lines).tolist()
        source.notes[:] = [note for note in source.notes if "names an offset" not in note]
        source.notes.append(f"values include the offset of {offset:.15g} on line {line}")
    return triples.qubo(source, "a Zimpl .qs file", entries, names, bool(source.maximize), offset)


def stated_offsets(source: Source) -> list[tuple[int, str]]:
    """The line and the text of each offset in the comments above the data."""
    stated = []
    for line, text in source.texts():
        data = _DATA.search(text)
        for found in _OFFSET.finditer(text, 0, data.start() if data else len(text)):
            stated.append((line + text.count("\n", 0, found.start()), found[1]))
        if data:
            break
    return stated
