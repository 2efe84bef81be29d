"""DIMACS CNF, and weighted CNF as the MaxSAT Evaluations had it before 2022 and have it since.

The value is the weight of the soft clauses that are broken. In CNF each is soft and weighs 1.
"""

import re
from collections.abc import Iterator
from math import inf

from necker.files.problem_file import ProblemFile
from necker.files.problems import programs
from necker.files.problems.entries import C_COMMENTS, check_count, check_header, is_count
from necker.files.source import quoted
from necker.model.network import Network

_HEADER = re.compile(r"(?i)p\s+(w?cnf)\b")
_WEIGHTED_CLAUSE = re.compile(r"(h|\d+)(\s+-?[1-9]\d*)*\s+0$")
# A float tells whole numbers apart up to here.
_LARGEST = 2**53


def layout(source: ProblemFile) -> str | None:
    """`cnf` or `wcnf`, for a file with such a header, or with hard clauses or the suffix."""
    first = "".join(source.head(*C_COMMENTS)[:1])
    if header := _HEADER.match(first):
        return header[1].lower()
    if ".wcnf" in map(str.lower, source.path.suffixes[-2:]):
        return "wcnf"
    if _WEIGHTED_CLAUSE.match(first):
        hard = re.compile(r"(?m)^[ \t]*h([ \t]+-?[1-9]\d*)+[ \t]+0[ \t]*$")
        if any(hard.search(text) for _, text in source.texts()):
            return "wcnf"
    return None


def read(source: ProblemFile) -> Network:
    """A hard clause is a row, and a soft one the product of its literals' opposites."""
    from necker.model.program_builder import ProgramBuilder

    source.confirm("binary")
    source.confirm_minimised("the weight of its broken clauses")
    header, weighted, counts = _header(source)
    size, top = counts[0] if counts else inf, counts[2] if len(counts) > 2 else inf
    builder, found, largest, total = ProgramBuilder(), 0, 0, 0
    for line, weight, literals in _clauses(source, header, weighted):
        found += 1
        if (highest := max(map(abs, literals), default=0)) > size:
            cause = f"the variable {highest} does not exist: the header declares {size:,}"
            raise source.error(cause, line)
        if highest > largest:
            check_header(source, line, largest := highest, 0)
        factors = [literal - 1 if literal > 0 else literal for literal in literals]
        if weight >= top:
            terms = [(1.0, (factor,)) for factor in set(factors)]
            builder.require(terms, 1, inf, f"the clause on line {line}")
        elif (total := total + int(weight)) > _LARGEST:
            raise source.error(f"the soft weights must sum to at most {_LARGEST:,}", line)
        else:
            builder.minimise([(weight, tuple(~factor for factor in factors))])
    if counts:
        check_count(source, header, counts[1], found, "clauses")
    builder.places = {k + 1: k for k in range(counts[0] if counts else largest)}
    kind = "weighted CNF, read as the weight" if weighted else "CNF, read as the number"
    return programs.network(source, f"{kind} of broken clauses", builder.build(), 1.0)


def _lines(source: ProblemFile) -> Iterator[tuple[int, list[str]]]:
    for first, text in source.texts(*C_COMMENTS):
        for line, content in enumerate(text.replace("\N{MINUS SIGN}", "-").split("\n"), first):
            if words := content.split():
                yield line, words


def _header(source: ProblemFile) -> tuple[int, bool, list[int]]:
    """Its line, whether clauses have weights, and its counts. The new form has no header."""
    line, words = next(_lines(source), (1, []))
    header = _HEADER.match(" ".join(words))
    if words and not header and source.layout != "cnf":
        return 0, True, []
    weighted = bool(header and header[1].lower() == "wcnf")
    if not header or len(words) not in (4, 4 + weighted) or not all(map(is_count, words[2:])):
        shape = "p wcnf n m top" if weighted else "p cnf n m"
        cause = f"expected the header '{shape}', but found {quoted(' '.join(words))}"
        raise source.error(cause, line)
    counts = [_whole(source, word, line) for word in words[2:]]
    check_header(source, line, *counts[:2])
    return line, weighted, counts


def _clauses(
    source: ProblemFile, header: int, weighted: bool
) -> Iterator[tuple[int, float, list[int]]]:
    """Each clause's first line, weight and literals. A clause may run over several lines."""
    start, weight, literals = 0, 1.0, []
    for line, words in _lines(source):
        if words == ["%"]:  # how SATLIB's files end
            break
        for word in words if line > header else ():
            opening, start = not start, start or line
            if opening and weighted:
                weight = inf if word == "h" else _whole(source, word, line)
                if weight < 0:
                    raise source.error(f"the weight {weight} is negative", line)
            elif literal := _whole(source, word, line):
                literals.append(literal)
            else:
                yield start, weight, literals
                start, literals = 0, []
    if start:
        raise source.error("the last clause does not end with 0: the file may be truncated", start)


def _whole(source: ProblemFile, word: str, line: int) -> int:
    try:
        return int(word)
    except ValueError:
        raise source.error(f"expected a whole number, but found {quoted(word)}", line) from None
