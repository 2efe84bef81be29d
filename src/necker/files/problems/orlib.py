"""OR-Library's bqp files: a number of problems, then for each `n m` and m lines `i j q`."""

from necker.files.problem_file import ProblemFile
from necker.files.problems import triples
from necker.files.problems.entries import HASH_COMMENTS, expect_end, read_header
from necker.files.source import Lines
from necker.model.network import Network


def read(source: ProblemFile) -> Network:
    """Check every problem, and return the one asked for. They are maximised."""
    source.confirm("binary")
    lines = Lines(source, *HASH_COMMENTS)
    _, [total] = read_header(lines, "problems")
    wanted, chosen = source.problem or 1, None
    for number in range(1, total + 1):
        problem = triples.read_one(lines)
        chosen = problem if number == wanted else chosen
    expect_end(lines, total, "problems")
    if chosen is None:
        raise source.error(f"there is no problem {wanted}; the file holds {total}")
    if source.problem is None and total > 1:
        choice = {"--problem N": f"the problem to read, from 1 to {total}"}
        raise source.ask(f"this OR-Library file holds {total} problems", choice)
    found = f"problem {wanted} of {total} in an OR-Library file"
    return triples.qubo(source, found, *chosen, maximize=source.maximize is not False)
