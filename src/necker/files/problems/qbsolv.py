"""qbsolv's files: `p qubo topology maxNodes nDiagonal nCouplers`, then `i j q` from 0."""

from necker.files.problems import coo, meaning
from necker.files.problems.entries import (
    C_COMMENTS,
    check_count,
    counted,
    counts,
    expect_end,
    refuse_repeats,
)
from necker.files.request import Request
from necker.files.source import Lines, Source, quoted
from necker.model.network import Network

HEADER = "p qubo 0 maxNodes nDiagonal nCouplers"


def read(source: Source, request: Request) -> Network:
    """Each entry counts once, and the sum is minimised unless the caller says otherwise."""
    request.confirm(source, "binary")
    if coo.stated_vartype(source) == "spin":
        raise source.error("a comment says that the vartype is SPIN, but 'p qubo' means BINARY")
    lines = Lines(source, source.blocks(*C_COMMENTS))
    line, text = lines.one(f"the header '{HEADER}'")
    if text.lower().split()[:2] != ["p", "qubo"]:
        raise source.error(f"expected the header '{HEADER}', but found {quoted(text)}", line)
    size, diagonal, couplers = counts(source, line, text, HEADER, keywords=3)
    entries = counted(lines, line, range(size), diagonal + couplers)
    expect_end(lines, f"{len(entries):,} entries")
    check_count(source, line, diagonal, int(entries.diagonal.sum()), "diagonal entries")
    refuse_repeats(source, entries)
    source.notes.insert(0, "each pair counts once")
    return meaning.model(source, "a qbsolv file", entries, range(size), "binary", request.maximize)
