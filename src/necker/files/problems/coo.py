"""dimod's COO text: perhaps `# vartype=SPIN`, then lines `i j bias` from 0, with gaps allowed."""

import re
from dataclasses import replace

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.entries import HASH_COMMENTS, join, parse
from necker.files.source import Source, quoted
from necker.model.network import Network, Vartype

FOUND = "a COO list of weighted pairs"
VARTYPE = re.compile(r"#.*?vartype\s*[:=]\s*([-\w.]+)", re.IGNORECASE)
MAX_LABEL = 2**32 - 1
# Leaves in the text the comments that name a vartype.
_OTHER_COMMENTS = "#", r"(?i)^[ \t]*#(?!.*vartype\s*[:=]).*"


def read(source: Source, request: meaning.Request) -> Network:
    """The units are the labels that occur, in ascending order."""
    if vartype := _stated_vartype(source):
        request.confirm(source, vartype)
        request = replace(request, vartype=vartype)
    entries = join(parse(source, source.blocks(*HASH_COMMENTS), range(MAX_LABEL + 1)))
    if not len(entries):
        raise source.error("the file holds no entries")
    ends = np.sort(np.concatenate([entries.first, entries.second]))
    labels = ends[np.r_[True, ends[1:] != ends[:-1]]]
    names: meaning.Names = range(int(labels[0]), int(labels[-1]) + 1)
    if len(names) == len(labels):
        first, second = entries.first - labels[0], entries.second - labels[0]
    else:
        names = tuple(labels.tolist())
        first, second = np.searchsorted(labels, [entries.first, entries.second])
    entries = replace(entries, first=first, second=second)
    return meaning.listing(source, FOUND, entries, names, request)


def _stated_vartype(source: Source) -> Vartype | None:
    stated: Vartype | None = None
    for block in source.blocks(*_OTHER_COMMENTS):
        if "#" not in "".join(block.lines):
            continue
        for line, text in zip(block.numbers, block.lines, strict=True):
            if match := VARTYPE.search(text):
                word = match[1].lower().removeprefix("vartype.")
                if word not in ((stated,) if stated else ("spin", "binary")):
                    rule = "the file must state one vartype, SPIN or BINARY"
                    raise source.error(f"the vartype is {quoted(match[1])}; {rule}", line)
                stated = "spin" if word == "spin" else "binary"
    return stated
