"""MPS files, free or fixed, through HiGHS's reader. What that would pass over is refused."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import programs
from necker.files.problems.mixed_integer import ONE, MixedModel, Monomials
from necker.files.source import FileError, quoted
from necker.model.network import Network

_OPENING = re.compile(r"(?i)(NAME\b.*\n)?((OBJSENSE|OBJNAME)\s+\S+\n)*ROWS\n[NLGE]\s")
_UNREAD = re.compile(
    r"(?im)^(QCMATRIX|CSECTION|INDICATORS|SOS|SETS|LAZYCONS|USERCUTS|GENCONS|PWL\w*|SCENARIOS)\b"
)
# HiGHS minimises where the first is spelled out on one line. PuLP writes only the second.
_SENSE = re.compile(r"(?im)^OBJSENSE\s+(\S+)")
_PULP_SENSE = re.compile(r"(?i)\*SENSE:(\S+)")
_SENSES = {f"{s}{end}": s == "max" for s in ("min", "max") for end in ("", "imize", "imise")}
# HiGHS's parser of fixed format skips integer bounds, so the spaces in names are masked instead.
_FIXED_LINE, _MASK = (
    re.compile(r"(?m)^( .. )(.{1,8})(?:(  )(.{1,8})(?:(  .{12}   )(.{1,8}))?)?"),
    "␣",
)
_FREE_ROW = re.compile(r"(?m)^[ \t]*N[ \t]+\S")
# HiGHS refuses an integer's bound beyond 32 bits, which is how Pyomo says that there is none.
_WIDE_BOUND = re.compile(
    r"(?m)^([ \t]+)([LU]I)([ \t].*?(\S+)[ \t]+-?(\d{10,}|[\d.]+[eE]\+?\d+)[ \t]*)$"
)


def opens(source: ProblemFile) -> bool:
    """Whether a file begins as an MPS file does."""
    return bool(_OPENING.match("\n".join(source.head("*", r"^\*.*"))))


def read(source: ProblemFile) -> Network:
    """An integer between markers that has no bound at all is a bit, as in CPLEX and Gurobi."""
    source.confirm("binary")
    text = source.text().replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    _check_sections(source, text)
    sense = _SENSE.search(text) or _PULP_SENSE.match(text)
    if sense and sense[1].lower() not in _SENSES:
        cause = f"expected MIN or MAX, but found {quoted(sense[1])}"
        raise source.error(cause, _line(text, sense.start(1)))
    parsed, complaints = _parsed(text)
    if any("switching to fixed format" in complaint for complaint in complaints):
        parsed, complaints = _parsed(text := _FIXED_LINE.sub(_masked, text))
    if complaints:
        raise _complaint(source, text, complaints[0])
    model = _model(source, text, parsed)
    maximised = bool(sense and _SENSES[sense[1].lower()])
    return programs.from_mixed(source, "an MPS file", model, maximised)


def _check_sections(source: ProblemFile, text: str) -> None:
    if found := _UNREAD.search(text):
        advice = "state it as linear rows, or save quadratic, lazy and indicator rows in an LP file"
        cause = f"the section {found[1]} cannot be read; {advice}"
        raise source.error(cause, _line(text, found.start()))
    if not (end := re.search(r"(?im)^\s*ENDATA\s*(\*.*\s*)*", text)):
        cause = "the file does not close with ENDATA: it may be truncated"
        raise source.error(cause, _line(text, len(text.rstrip())))
    if end.end() < len(text):
        raise source.error("the file goes on after ENDATA", _line(text, end.end()))
    for second in list(_FREE_ROW.finditer(text, 0, _section(text, "COLUMNS")[0]))[1:2]:
        raise source.error("this is a second objective", _line(text, second.start()))


def _masked(line: re.Match[str]) -> str:
    parts = list(line.groups(""))
    parts[1::2] = (re.sub(r"(?<=\S) (?= *\S)", _MASK, name) for name in parts[1::2])
    return "".join(parts)


def _parsed(text: str) -> tuple[Any, list[str]]:
    """HiGHS's model, its errors, and its warnings, which tell of what it leaves out."""
    import highspy

    text = _WIDE_BOUND.sub(lambda m: m[1] + {"LI": "LO", "UI": "UP"}[m[2]] + m[3], text)
    highs, messages = highspy.Highs(), []
    options = {"log_to_console": False, "small_matrix_value": 1e-12, "large_matrix_value": np.inf}
    for name, value in options.items():
        highs.setOptionValue(name, value)
    highs.cbLogging.subscribe(lambda event: messages.append(event.message))
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.mps")
        path.write_text(text, "utf-8")
        status = highs.readModel(str(path))
    said = (" ".join(message.replace(str(path), "the file").split()) for message in messages)
    complaints = [x.partition(": ")[2] for x in said if x.startswith(("WARNING", "ERROR"))]
    if status == highspy.HighsStatus.kError:
        complaints.append("HiGHS cannot read this as an MPS file")
    return highs.getModel(), complaints


def _complaint(source: ProblemFile, text: str, message: str) -> FileError:
    """HiGHS's message, at the first line of its section that has all the words that it quotes."""
    words = set(" ".join(map("".join, re.findall(r'"([^"]+)"|\((\S+)\)', message))).split())
    section = re.search(r"in (\w+) section", message)
    start = _section(text, section[1])[0] if section else 0
    lines = enumerate(text[start:].split("\n"), _line(text, start))
    matches = [line for line, content in lines if words and words <= set(content.split())]
    cause = message.removesuffix(": ignored").replace(_MASK, " ")
    chosen = matches[1:2] if "duplicate" in message else []
    return source.error(cause, next(iter(chosen or matches), None))


def _model(source: ProblemFile, text: str, parsed: Any) -> MixedModel:
    lp, hessian, names = parsed.lp_, parsed.hessian_, parsed.lp_.col_names_
    rows, columns, values = _entries(lp.a_matrix_)
    first, second, curvatures = _entries(hessian)
    # The objective has half of x'Qx, and HiGHS keeps one triangle of Q.
    products = Monomials(0 * first, first, second, curvatures / (1 + (first == second)))
    terms = products.plus(
        Monomials.linear(0, np.arange(len(names)), np.array(lp.col_cost_)),
        Monomials.linear(0, ONE, np.array([lp.offset_])),
        Monomials.linear(rows + 1, columns, values),
    )
    kinds = np.array([kind.name for kind in lp.integrality_] or [""] * len(names))
    model = MixedModel(
        source,
        [name.replace(_MASK, " ") for name in names],
        np.array(_column_lines(source, text, names), np.int64),
        (kinds == "kInteger") | np.isin(names, [bound[4] for bound in _WIDE_BOUND.finditer(text)]),
        np.array(lp.col_lower_),
        np.array(lp.col_upper_),
        terms,
        ["", *(name.replace(_MASK, " ") for name in lp.row_names_)],
        np.append(-np.inf, lp.row_lower_),
        np.append(np.inf, lp.row_upper_),
    )
    for v in np.flatnonzero(np.isin(kinds, ("kSemiContinuous", "kSemiInteger")))[:1]:
        raise model.error(v, "is semi-continuous, which cannot be read; use a bit and rows")
    for v in terms.first[~np.isfinite(terms.values)][:1]:
        raise model.error(v, "has a coefficient that is not finite, or is 1e20 or more")
    return model


def _entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of a matrix that is stored by columns."""
    counts = np.diff(matrix.start_).astype(np.int64)
    columns = np.repeat(np.arange(len(counts)), counts)
    return np.array(matrix.index_, np.int64), columns, np.array(matrix.value_, float)


def _column_lines(source: ProblemFile, text: str, names: list[str]) -> list[int]:
    """Where each column starts. HiGHS makes a new column of any name that it meets later."""
    start, stop = _section(text, "COLUMNS")
    lines: dict[str, int] = {}
    for line, content in enumerate(text[start:stop].split("\n"), _line(text, start)):
        for name in content.split()[:1]:
            lines.setdefault(name, line)
    for name in (name for name in names if name not in lines):
        found = re.compile(rf"\s{re.escape(name)}\s").search(text, stop)
        place = found and _line(text, found.start() + 1)
        raise source.error(f"{quoted(name)} does not exist: it is not among the COLUMNS", place)
    return [lines[name] for name in names]


def _section(text: str, name: str) -> tuple[int, int]:
    """Where the content of a section starts, and where the next with numbers begins."""
    heading = re.search(rf"(?im)^\s*{name}[ \t]*$", text)
    start = heading.end() if heading else 0
    following = re.compile(r"(?im)^\s*(RHS|RANGES|BOUNDS|QUADOBJ|QMATRIX|ENDATA)[ \t]*$")
    end = following.search(text, start)
    return start, end.start() if end else len(text)


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
