"""Pseudo-Boolean OPB and WBO files: sums of weighted products of literals, closed by semicolons."""

import re
from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING

from necker.files.problem_file import ProblemFile
from necker.files.problems import programs
from necker.files.problems.entries import check_count, check_header
from necker.files.source import NUMBER, quoted
from necker.model.network import Network

if TYPE_CHECKING:
    from necker.model.program_builder import Monomial, ProgramBuilder

COMMENTS = "*", r"^[ \t]*\*.*"
HEADER = re.compile(r"\s*\*\s*#variable=\s*(\d+)\s+#constraint=\s*(\d+)")
_OPENING = re.compile(r"(?i)((min|max)\s*:\s*)?[-+]?\s*\d+\s+~?x\d+\b|soft\s*:")
_WORDS = re.compile(r"[<>]?=|[-+]?[^-+\s;:<>=\[\]]+(?:(?<=\d[eE])[-+]\d+)?|\S")
_LITERAL = re.compile(r"(~?)([^\W\d]\w*)")
# A float tells whole numbers apart up to here, with room for their sums.
_LARGEST = 1e15

# The words of a statement, each with its line.
Statement = list[tuple[str, int]]


def opens(source: ProblemFile) -> bool:
    """Whether a file without a header begins as an OPB file does, and is not lp_solve's."""
    if ".lp" in map(str.lower, source.path.suffixes[-2:]):
        return False
    head = source.head(*COMMENTS)
    closed = all(len(line) > 1000 for line in head[:1]) or any(";" in line for line in head)
    return bool(head and _OPENING.match(head[0]) and closed)


def read(source: ProblemFile) -> Network:
    """With a header, the variables are x1 to xn; without one, they come in order of mention."""
    from necker.model.program_builder import ProgramBuilder

    source.confirm("binary")
    builder, header = ProgramBuilder(), HEADER.match("\n".join(source.head()))
    if header:
        check_header(source, 1, int(header[1]), 0)
        builder.places = {f"x{k + 1}": k for k in range(int(header[1]))}
    reader = _Reader(source, builder, declared=bool(header))
    for statement in _statements(source):
        reader.add(statement)
    if header:
        check_count(source, 1, int(header[2]), reader.rows, "constraints")
    if reader.soft_total >= reader.top:
        raise source.error("a top cost that the soft rows can reach cannot be read")
    if reader.scale is None and not reader.rows:
        raise source.error("the file has no objective and no constraint")
    return programs.network(source, "an OPB file", builder.build(), reader.scale or 1.0)


def _statements(source: ProblemFile) -> Iterator[Statement]:
    statement: Statement = []
    for first, text in source.texts(*COMMENTS):
        for line, content in enumerate(text.replace("\N{MINUS SIGN}", "-").split("\n"), first):
            for word in _WORDS.findall(content):
                statement.append((word, line))
                if word == ";":
                    yield statement
                    statement = []
    if statement:
        raise source.error("the last statement has no ';': the file may be truncated", line)


class _Reader:
    def __init__(self, source: ProblemFile, builder: "ProgramBuilder", declared: bool) -> None:
        self.source, self.builder, self.declared = source, builder, declared
        self.scale: float | None = None
        self.rows, self.top, self.soft_total = 0, inf, 0.0

    def add(self, statement: Statement) -> None:
        """Take in the objective, the top cost or a row."""
        words, line = [word.lower() for word, _ in statement], statement[0][1]
        if words[1:2] == [":"] and words[0] in ("min", "max", "soft"):
            if self.scale is not None:
                raise self.source.error("this is a second objective", line)
            if words[0] == "soft":
                self.source.confirm_minimised("the cost of its soft rows")
                self.scale = 1.0
                self.top = self._number(*statement[2]) if len(words) > 3 else inf
            else:
                self.scale = scale = programs.sign(self.source, words[0] == "max")
                terms = self._terms(statement[2:])
                self.builder.minimise((scale * value, factors) for value, factors in terms)
        elif words[:3:2] == ["[", "]"]:
            self._row(statement[3:], line, self._number(*statement[1]))
        elif len(words) > 1:
            self._row(statement, line, inf)

    def _row(self, statement: Statement, line: int, weight: float) -> None:
        at = next((k for k, (word, _) in enumerate(statement) if word[-1] == "="), None)
        if at is None or "".join(word for word, _ in statement[at + 1 : -2]) not in ("", "+", "-"):
            raise self.source.error("a row must end with >=, <= or =, a number and ';'", line)
        right = self._number("".join(word for word, _ in statement[at + 1 : -1]), line)
        terms = self._terms(statement[: at + 1])
        least = -inf if statement[at][0] == "<=" else right
        most = inf if statement[at][0] == ">=" else right
        low = sum(value for value, _ in terms if value < 0)
        high = sum(value for value, _ in terms if value > 0)
        if high - low >= _LARGEST:
            raise self.source.error(f"the numbers of a row must sum to under {_LARGEST:g}", line)
        if weight < inf:
            # A soft row pays by how far it is broken, and this format's pay once.
            whole = all(value.is_integer() for value, _ in terms) and right.is_integer()
            if max(least - low, high - most) > 1 or not whole or weight <= 0:
                cause = "a soft row must have a positive cost and miss by 1 at most, as clauses do"
                raise self.source.error(cause, line)
            self.soft_total += weight
        self.rows += 1
        self.builder.require(terms, least, most, f"the row on line {line}", weight)

    def _terms(self, statement: Statement) -> "list[Monomial]":
        """The terms before the last word."""
        terms: list[Monomial] = []
        sign = ""
        for word, line in statement[:-1]:
            if word in "+-" and not sign:
                sign = word
            elif terms and not sign and (literal := _LITERAL.fullmatch(word)):
                if self.declared and literal[2] not in self.builder.places:
                    cause = f"the header declares x1 to x{len(self.builder.places)}"
                    raise self.source.error(f"{quoted(literal[2])} does not exist: {cause}", line)
                place = self.builder.variable(literal[2])
                terms[-1] = terms[-1][0], (*terms[-1][1], ~place if literal[1] else place)
            else:
                terms.append((self._number(sign + word, line), ()))
                sign = ""
        if sign:
            raise self.source.error(f"a term is missing after {sign}", statement[-1][1])
        return terms

    def _number(self, word: str, line: int) -> float:
        if not (NUMBER.fullmatch(word) and abs(float(word)) < 1e100):
            raise self.source.error(f"expected a finite number, but found {quoted(word)}", line)
        return float(word)
