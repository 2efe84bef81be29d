"""`n m`, then m lines `i j weight`: Gset and rudy graphs, and Biq Mac and MQLib QUBOs."""

from dataclasses import replace

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import (
    HASH_COMMENTS,
    Entries,
    check_count,
    check_header,
    expect_end,
    join,
    next_shape,
    parse,
    read_header,
    refuse_repeats,
)
from necker.files.source import Lines, Source
from necker.model.network import Network

FOUND = "an 'n m' header and weighted pairs"
CHOICES = {
    "maxcut": "a graph whose cut is maximised (Gset, rudy)",
    "--format biqmac": "a QUBO that is minimised; pairs count twice",
    "--format mqlib": "a QUBO that is maximised; pairs count twice",
    "ising": "couplings between units of -1 or +1, minimised; pairs count once",
}


def read(source: ProblemFile) -> Network:
    """One layout has several meanings, and the wrong ones raise no error: so the caller chooses."""
    _, header = Lines(source, *HASH_COMMENTS).one("the header 'n m'")
    separators = "".join(mark for mark in ",;" if mark in header)
    lines = Lines(source, *HASH_COMMENTS, blanks=separators)
    entries, names = read_one(lines)
    expect_end(lines, len(entries))

    loops = entries.lines[entries.diagonal]
    choices = dict(CHOICES)
    if source.vartype or len(loops):
        del choices["maxcut"]
    if source.meaning == "maxcut":
        if len(loops):
            doubt = "a unit is paired with itself, so this is no graph"
            raise source.ask(doubt, choices, loops[0])
        return meaning.cut(source, FOUND, entries, names, source.maximize)
    if source.vartype == "spin":
        return meaning.listing(source, FOUND, entries, names)
    if source.maximize is not None and (source.vartype or len(loops)):
        return qubo(source, FOUND, entries, names, source.maximize)
    if source.vartype:
        del choices["ising"]
    raise source.ask(f"{FOUND} can mean several things", choices)


def read_one(lines: Lines) -> tuple[Entries, range]:
    """A header and its entries, from 0 if that index occurs and else from 1.

    The size is the header's: a unit may appear on no line.
    """
    source = lines.source
    line, (size, count) = read_header(lines, "n m", r"(p\s)?")
    check_header(source, line, size, count)
    entries = join(parse(source, lines.take(count), range(size + 1), next_shape(lines)))
    check_count(source, line, count, len(entries), "entries")
    refuse_repeats(source, entries)
    zeros = entries.lines[(entries.first == 0) | (entries.second == 0)]
    if not len(zeros):
        shifted = replace(entries, first=entries.first - 1, second=entries.second - 1)
        return shifted, range(1, size + 1)
    for last in entries.lines[(entries.first == size) | (entries.second == size)][:1]:
        cause = f"the index {size} is out of range, as line {zeros[0]} counts {size} units from 0"
        raise source.error(cause, last)
    source.notes.append(f"units count from 0, as on line {zeros[0]}")
    return entries, range(size)


def qubo(
    source: Source, found: str, entries: Entries, names: range, maximize: bool, offset: float = 0.0
) -> Network:
    """x'Qx + offset, where the entries are one triangle of a symmetric Q."""
    source.notes.append("each pair off the diagonal counts twice")
    return meaning.model(source, found, entries.doubled(), names, "binary", maximize, offset=offset)
