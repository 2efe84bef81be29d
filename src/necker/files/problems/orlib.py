"""OR-Library's bqp files: a number of problems, then for each `n m` and m lines `i j q`."""

from necker.files.problems import triples
from necker.files.problems.entries import HASH_COMMENTS, counts, expect_end
from necker.files.request import Request, ask
from necker.files.source import Lines, Source
from necker.model.network import Network


def read(source: Source, request: Request) -> Network:
    """Check every problem, and return the one asked for. They are maximised."""
    request.confirm(source, "binary")
    lines = Lines(source, source.blocks(*HASH_COMMENTS))
    [total] = counts(source, *lines.one("the number of problems"), "problems")
    wanted, chosen = request.problem or 1, None
    for number in range(1, total + 1):
        problem = triples.read_one(lines)
        chosen = problem if number == wanted else chosen
    expect_end(lines, f"{total:,} problems")
    if chosen is None:
        raise source.error(f"there is no problem {wanted}; the file holds {total}")
    if request.problem is None and total > 1:
        choice = {"--problem N": f"the problem to read, from 1 to {total}"}
        raise ask(source, f"this OR-Library file holds {total} problems", choice)
    found = f"problem {wanted} of {total} in an OR-Library file"
    return triples.qubo(source, found, *chosen, maximize=request.maximize is not False)
