"""LP files over binary variables and without constraints, read through dimod."""

import re
from typing import Any

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.bqm import import_dimod
from necker.files.problems.entries import Entries
from necker.files.source import Source
from necker.model.network import Network

SENSE = re.compile(r"(?<!\S)(min|max)(?:imi[sz]e|imum)?(?![^\s:])", re.IGNORECASE)
_ADVICE = "necker solves unconstrained problems: add them to the objective as penalties"


def read(source: Source, request: meaning.Request) -> Network:
    """Anything that restricts the variables, other than to 0 and 1, is refused."""
    request.confirm(source, "binary")
    text = re.sub(r"\\.*", "", source.text())
    maximised = _is_maximised(source, text)
    # dimod's reader passes over special ordered sets without a word.
    if sets := re.search(r"(?i)(?<!\S)s[12]\s*::|:\s*s[12]\s*::", text):
        cause = f"special ordered sets are constraints; {_ADVICE}"
        raise source.error(cause, _line(text, sets.end()))
    if not re.search(r"(?i)(?<!\S)end\s*\Z", text):
        cause = "the file does not close with End: it may be truncated"
        raise source.error(cause, _line(text, len(text.rstrip())))
    dimod = import_dimod(source)
    try:
        problem = dimod.lp.loads(text + "\n")
    except (ValueError, RuntimeError) as error:
        raise source.error(f"dimod cannot read this as an LP file: {error}") from None
    if count := len(problem.constraints):
        section = re.search(r"(?i)(?<!\S)(subject\s+to|such\s+that|st|s\.t\.)(?!\S)", text)
        cause = f"the file has constraints ({count:,}); {_ADVICE}"
        raise source.error(cause, _line(text, section.start()) if section else None)

    names = tuple(problem.variables)
    for name in names:
        _check_binary(source, problem, name)
    place = {name: i for i, name in enumerate(names)}
    objective = problem.objective
    terms = [(place[v], place[v], bias) for v, bias in objective.iter_linear()]
    terms += [(place[u], place[v], bias) for u, v, bias in objective.iter_quadratic()]
    rows = np.array(terms, np.float64).reshape(-1, 3)
    first, second = rows[:, :2].astype(np.uint32).T
    sign = -1.0 if maximised else 1.0  # dimod has negated a maximised objective
    entries = Entries(first, second, sign * rows[:, 2], np.ones_like(first))
    if request.maximize not in (None, maximised):
        source.notes.append("the file states the opposite sense, which the option overrides")
        maximised = not maximised
    offset = sign * float(objective.offset)
    return meaning.model(source, "an LP file", entries, names, "binary", maximised, offset=offset)


def _is_maximised(source: Source, text: str) -> bool:
    senses = list(SENSE.finditer(text))
    if not senses or text[: senses[0].start()].strip():
        start = len(text) - len(text.lstrip())
        raise source.error("an LP file must open with Minimize or Maximize", _line(text, start))
    for other in senses[1:]:
        if text[other.end() : other.end() + 1] != ":":  # the objective's name
            raise source.error("this is a second objective", _line(text, other.start()))
    return senses[0][1].lower() == "max"


def _check_binary(source: Source, problem: Any, name: str) -> None:
    kind, low, high = problem.vartype(name), problem.lower_bound(name), problem.upper_bound(name)
    if kind.name == "REAL" or not (-1 < low <= 0 and 1 <= high < 2):
        hint = "; to fix a variable, use --given" if low == high else ""
        found = f"{name!r} is {kind.name.lower()} from {low:g} to {high:g}"
        raise source.error(f"{found}, but every variable must take just 0 and 1{hint}")


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
