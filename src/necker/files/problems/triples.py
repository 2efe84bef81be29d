"""`n m`, then m lines `i j weight`: Gset and rudy graphs, and Biq Mac and MQLib QUBOs."""

from necker.files.problems import meaning
from necker.files.problems.entries import (
    HASH_COMMENTS,
    Entries,
    counted,
    counts,
    expect_end,
    refuse_repeats,
)
from necker.files.problems.meaning import Request
from necker.files.source import Lines, Source
from necker.model.network import Network

FOUND = "an 'n m' header and weighted pairs"
CHOICES = {
    "--format maxcut": "a graph whose cut is maximised (Gset, rudy)",
    "--format biqmac": "a QUBO that is minimised; pairs count twice",
    "--format mqlib": "a QUBO that is maximised; pairs count twice",
    "--format ising": "couplings between units of -1 or +1, minimised; pairs count once",
}


def read(source: Source, request: Request) -> Network:
    """One layout has several meanings, and the wrong ones raise no error: so the caller chooses."""
    _, header = Lines(source, source.blocks(*HASH_COMMENTS)).one("the header 'n m'")
    separators = "".join(mark for mark in ",;" if mark in header)
    lines = Lines(source, source.blocks(*HASH_COMMENTS, blanks=separators))
    entries, names = read_one(lines)
    expect_end(lines, f"{len(entries):,} entries")

    loops = entries.lines[entries.diagonal]
    if request.meaning == "maxcut":
        if len(loops):
            cause = "a unit is paired with itself, so this is no graph"
            raise source.error(f"{cause}; a QUBO takes --format biqmac or mqlib", loops[0])
        return meaning.cut(source, FOUND, entries, names, request.maximize)
    if request.vartype == "spin":
        return meaning.listing(source, FOUND, entries, names, request)
    if request.maximize is not None and (request.vartype or len(loops)):
        return qubo(source, FOUND, entries, names, request.maximize)
    choices = dict(CHOICES)
    if request.vartype or len(loops):
        del choices["--format maxcut"]
    if request.vartype:
        del choices["--format ising"]
    raise meaning.ask(source, f"{FOUND} can mean several things", choices)


def read_one(lines: Lines) -> tuple[Entries, range]:
    """A header and its entries. The size is the header's: a unit may appear on no line."""
    line, text = lines.one("the header 'n m'")
    size, count = counts(lines.source, line, text, "n m")
    names = range(1, size + 1)
    entries = counted(lines, line, names, count)
    refuse_repeats(lines.source, entries, base=1)
    return entries, names


def qubo(source: Source, found: str, entries: Entries, names: range, maximize: bool) -> Network:
    """x'Qx, where the entries are one triangle of a symmetric Q."""
    source.notes.append("each pair off the diagonal counts twice")
    return meaning.model(source, found, entries.doubled(), names, "binary", maximize)
