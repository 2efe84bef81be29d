"""CPLEX LP files, with the forms that Gurobi, Pyomo, PuLP, docplex and Zimpl add."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from necker.files.problem_file import ProblemFile
from necker.files.problems import lp_expressions, programs
from necker.files.problems.lp_expressions import LpRow
from necker.files.problems.lp_tokens import KEYWORDS, Tokens
from necker.files.problems.mixed_integer import ONE, MixedModel, Monomials
from necker.files.source import quoted
from necker.model.network import Network

_REFUSED = {
    "sets": "special ordered sets cannot be read; state them as rows",
    "semi": "semi-continuous variables cannot be read; state them with bits and rows",
    "functions": "general and piecewise linear constraints cannot be read; state them as rows",
    "objectives": "several objectives cannot be read; combine them into one",
    "end": "the file goes on after End",
}
_BOUND = re.compile(rb"(?:(S?[NMI])([<>=]))?(V)(?:([<>=])(S?[NMI])|(F))?")


def opens(line: str) -> bool:
    """Whether a file's first line is that of an LP file."""
    first, *rest = line.replace(":", " : ").lower().split()
    titled = not rest or ":" in rest[:2] or rest == ["multi-objectives"]
    return KEYWORDS.get(first) in ("min", "max") and titled


def read(source: ProblemFile) -> Network:
    """Every section is obeyed or refused."""
    source.confirm("binary")
    tokens = Tokens(source)
    sections = tokens.sections()
    if not sections or sections[0][1] or sections[0][0] not in ("min", "max", "objectives"):
        raise tokens.error("an LP file must open with Minimize or Maximize", 0)
    if all(kind != "end" for kind, *_ in sections):
        raise tokens.error("the file does not close with End: it may be truncated", len(tokens) - 1)
    sections.append(("", len(tokens), len(tokens)))
    kinds = np.full(len(tokens.words), "", "U7")
    bounds = np.tile([0, np.inf], (len(tokens.words), 1))
    rows, parts = [LpRow("", -np.inf, np.inf, 0, 0, -1)], []
    for (kind, head, start), (_, stop, _) in pairwise(sections):
        if kind in ("min", "max"):
            if head:
                raise tokens.error("this is a second objective", head)
            parts.append(lp_expressions.objective(tokens, start, stop))
        elif kind == "constraints":
            found, terms = lp_expressions.rows(tokens, start, stop)
            parts.append(terms._replace(rows=terms.rows + len(rows)))
            rows += found
        elif kind == "bounds":
            _read_bounds(tokens, start, stop, bounds)
        elif kind in ("binary", "integer"):
            for k in start + np.flatnonzero(tokens.kinds[start:stop] != ord("V"))[:1]:
                raise tokens.unexpected("the name of a variable", k)
            listed = tokens.codes[start:stop]
            kinds[listed[kinds[listed] != "binary"]] = kind
        elif start < stop:
            raise tokens.error(_REFUSED[kind], head)
    model = _model(tokens, kinds, bounds, rows, Monomials.plus(*parts))
    return programs.from_mixed(source, "an LP file", model, sections[0][0] == "max")


def _model(
    tokens: Tokens, kinds: NDArray, bounds: NDArray, rows: list[LpRow], terms: Monomials
) -> MixedModel:
    """The model, with its variables in order of first mention. The arguments go by their codes."""
    mentions = np.flatnonzero(tokens.kinds == ord("V"))
    firsts = np.full(len(kinds), len(tokens))
    np.minimum.at(firsts, tokens.codes[mentions], mentions)
    variables = np.argsort(firsts)[: np.count_nonzero(firsts < len(tokens))]
    places = np.full(len(kinds) + 1, ONE)
    places[variables] = np.arange(len(variables))
    terms = terms._replace(first=places[terms.first], second=places[terms.second])
    kinds, lower, upper = kinds[variables], bounds[variables, 0], bounds[variables, 1]
    lower = np.where(kinds == "binary", np.maximum(lower, 0), lower)
    upper = np.where(kinds == "binary", np.minimum(upper, 1), upper)
    names, lines = [tokens.words[v] for v in variables.tolist()], tokens.lines(firsts[variables])
    least, most = np.array([(row.least, row.most) for row in rows]).T
    stated = [row.label for row in rows], least, most
    model = MixedModel(tokens.source, names, lines, kinds != "", lower, upper, terms, *stated)

    used = np.bincount(np.append(terms.first, terms.second) + 1, None, len(names) + 1)[1:] > 0
    for v in np.flatnonzero(~used & ~model.integral)[:1]:
        raise model.error(v, "has a bound, but is in no row, objective or list of integers")
    # A misspelt name in a list of integers would leave the one that was meant continuous.
    once = np.bincount(tokens.codes[mentions])[variables] == 1
    for meant in np.flatnonzero(~model.integral & (lower < upper))[:1]:
        for v in np.flatnonzero(~used & once)[:1]:
            doubt = f"while {quoted(names[meant])} is continuous; correct the name, or remove it"
            raise model.error(v, f"is in no row or objective, {doubt}")
    for row in (row for row in rows if row.condition >= 0):
        v = places[tokens.codes[row.condition]]
        if not model.integral[v] or lower[v] < 0 or upper[v] > 1:
            raise model.error(v, "is an indicator, so it must be binary")
    return model


def _read_bounds(tokens: Tokens, at: int, stop: int, bounds: NDArray) -> None:
    """Lines such as `0 <= x <= 1`, `x >= 0` and `x free`."""
    for k in at + 1 + np.flatnonzero(tokens.kinds[at + 1 : stop] == ord("V")):
        if tokens.kinds[k - 1] == ord("V") and tokens.words[tokens.codes[k]].lower() == "free":
            tokens.kinds[k] = ord("F")
    kinds = tokens.kinds[:stop].tobytes()
    while at < stop:
        found = _BOUND.match(kinds, at)
        if not found or found[0] == b"V":
            raise tokens.unexpected("a bound such as 0 <= x <= 1", at)
        limits = bounds[tokens.codes[found.start(3)]]
        for number, relation, below in ((1, found[2], b"<"), (5, found[4], b">")):
            if relation:
                value = tokens.number(*found.span(number))
                limits[slice(2) if relation == b"=" else int(relation != below)] = value
        if found[6]:
            limits[:] = -np.inf, np.inf
        at = found.end()
