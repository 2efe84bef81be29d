"""qbsolv's files: `p qubo topology maxNodes nDiagonal nCouplers`, then `i j q` from 0."""

from necker.files.problem_file import ProblemFile
from necker.files.problems import coo, meaning
from necker.files.problems.entries import (
    C_COMMENTS,
    check_count,
    counted,
    read_header,
    refuse_repeats,
)
from necker.files.source import Lines
from necker.model.network import Network

HEADER = "p qubo 0 maxNodes nDiagonal nCouplers"
OPENING = r"(?i)p\s+qubo(\s+|$)"


def read(source: ProblemFile) -> Network:
    """Each entry counts once, and the sum is minimised unless the caller says otherwise."""
    source.confirm("binary")
    if coo.stated_vartype(source) == "spin":
        raise source.error("a comment says that the vartype is SPIN, but 'p qubo' means BINARY")
    lines = Lines(source, *C_COMMENTS)
    line, (size, diagonal, couplers) = read_header(lines, HEADER, OPENING + r"\S+", 3)
    entries = counted(lines, line, range(size), diagonal + couplers)
    check_count(source, line, diagonal, int(entries.diagonal.sum()), "diagonal entries")
    refuse_repeats(source, entries)
    source.notes.insert(0, "each pair counts once")
    return meaning.model(source, "a qbsolv file", entries, range(size), "binary", source.maximize)
