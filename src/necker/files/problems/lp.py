"""CPLEX LP files over binary variables and without constraints."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import Entries, check_weights
from necker.files.problems.lp_tokens import KEYWORDS, Tokens
from necker.files.source import quoted
from necker.model.network import Network

_ADVICE = "necker solves unconstrained problems: add them to the objective as penalties"
_REFUSED = {
    "constraints": f"the file has constraints; {_ADVICE}",
    "sets": f"special ordered sets are constraints; {_ADVICE}",
    "semi": "semi-continuous variables cannot take just 0 and 1",
    "end": "the file goes on after End",
}
# What may follow each kind of token in the objective. K stands for its start and its end, small
# letters for tokens within [ ], and w, p and h for a second variable, a power and the divisor.
_FOLLOWERS = {
    "K": ("SNMV[K", "a term"),
    "S": ("SNMV[", "a term"),
    "NM": ("VSMK", "a variable, + or -"),
    "V": ("SMK", "+ or -, as products belong within [ ]/2"),
    "[": ("snmv]", "a product"),
    "s": ("snmv", "a product"),
    "nm": ("v", "a variable"),
    "v": ("*^", "* or ^, as only products belong within [ ]/2"),
    "*": ("w", "a variable"),
    "^": ("p", "2"),
    "wp": ("sm]", "+, - or ]"),
    "]": ("/", "/2"),
    "/": ("h", "2"),
    "h": ("SMK", "+ or -"),
}
_ALLOWED = np.zeros((256, 256), bool)
for _kinds, (_followers, _) in _FOLLOWERS.items():
    _ALLOWED[np.ix_(list(_kinds.encode()), list(_followers.encode()))] = True
_BOUND = re.compile(rb"(?:(S?[NMI])([<>=]))?(V)(?:([<>=])(S?[NMI])|(F))?")


def opens(line: str) -> bool:
    """Whether a file's first line is that of an LP file."""
    first, *rest = line.replace(":", " : ").lower().split()
    return KEYWORDS.get(first) in ("min", "max") and (not rest or ":" in rest[:2])


def read(source: ProblemFile) -> Network:
    """Anything that restricts the variables, other than to 0 and 1, is refused."""
    source.confirm("binary")
    tokens = Tokens(source)
    sections = tokens.sections()
    if not sections or sections[0][:2] not in (("min", 0), ("max", 0)):
        raise tokens.error("an LP file must open with Minimize or Maximize", 0)
    if all(kind != "end" for kind, *_ in sections):
        raise tokens.error("the file does not close with End: it may be truncated", len(tokens) - 1)
    sections.append(("", len(tokens), len(tokens)))
    kinds = np.full(len(tokens.words), "real", "U7")
    bounds = np.tile([0, np.inf], (len(tokens.words), 1))
    for (kind, head, start), (_, stop, _) in pairwise(sections):
        if kind in ("min", "max"):
            if head:
                raise tokens.error("this is a second objective", head)
            terms, offset = _objective(tokens, start, stop)
        elif kind == "bounds":
            _read_bounds(tokens, start, stop, bounds)
        elif kind in ("binary", "integer"):
            for k in start + np.flatnonzero(tokens.kinds[start:stop] != ord("V"))[:1]:
                raise tokens.unexpected("the name of a variable", k)
            listed = tokens.codes[start:stop]
            kinds[listed[kinds[listed] != "binary"]] = kind
        elif start < stop:
            raise tokens.error(_REFUSED[kind], head)

    mentions = np.flatnonzero(tokens.kinds == ord("V"))
    firsts = np.full(len(kinds), len(tokens))
    np.minimum.at(firsts, tokens.codes[mentions], mentions)
    variables = np.argsort(firsts)[: np.count_nonzero(firsts < len(tokens))]
    low, high = np.where(kinds == "binary", bounds.T.clip(0, 1), bounds.T)
    sound = (kinds != "real") & (low > -1) & (low <= 0) & (high >= 1) & (high < 2)
    for v in variables[~sound[variables]][:1]:
        found = f"{quoted(tokens.words[v])} is {kinds[v]} from {low[v]:g} to {high[v]:g}"
        raise tokens.error(f"{found}, but every variable must take just 0 and 1", firsts[v])
    units = np.zeros(len(kinds), np.uint32)
    units[variables] = np.arange(len(variables))
    entries = Entries(units[terms.first], units[terms.second], terms.values, terms.lines)
    names = tuple(tokens.words[v] for v in variables.tolist())
    maximised = sections[0][0] == "max"
    if source.maximize not in (None, maximised):
        source.notes.append("the file states the opposite sense, which the option overrides")
        maximised = not maximised
    return meaning.model(source, "an LP file", entries, names, "binary", maximised, offset=offset)


def _objective(tokens: Tokens, start: int, stop: int) -> tuple[Entries, float]:
    """The terms, over the codes of their variables, and the constant."""
    if b":" in (opening := tokens.kinds[start : min(start + 2, stop)].tobytes()):
        tokens.kinds[start] = ord("K")  # the objective's name is no variable
        start += opening.index(b":") + 1
    kinds = _checked_kinds(tokens, start, stop)
    kinds, after = kinds[1:-1], kinds[2:]
    codes, factors = tokens.codes[start:stop], tokens.values[start:stop]
    if not len(kinds):
        return Entries(codes, codes, factors, codes), 0.0

    # A term's signs and its number multiply. An opening bracket is a term for all within it.
    constant = _among(kinds, b"NM") & (after != ord("V"))
    lasts = np.flatnonzero(_among(kinds, b"Vwp[h") | constant)
    factors = np.where(_among(kinds, b"ph"), 1.0, factors)
    values = np.multiply.reduceat(factors, np.append(0, lasts[:-1] + 1))
    ends = kinds[lasts]
    opened, products = ends == ord("["), _among(ends, b"wp")
    values[products] *= values[opened][np.cumsum(opened)[products] - 1] / 2
    lines = tokens.lines(start + lasts)
    check_weights(tokens.source, values, lines)
    first, second = codes[lasts - 2 * products], codes[lasts - 2 * (ends == ord("p"))]
    terms = Entries(first, second, values, lines).where(products | (ends == ord("V")))
    return terms, float(values[constant[lasts]].sum())


def _checked_kinds(tokens: Tokens, start: int, stop: int) -> NDArray[np.uint8]:
    """The objective's kinds as `_FOLLOWERS` has them, each of which may follow the one before."""
    kinds = np.pad(tokens.kinds[start:stop], 1, constant_values=ord("K"))
    depth = np.cumsum((kinds == ord("[")).view(np.int8) - (kinds == ord("]")), dtype=np.int8)
    kinds += ((depth > 0) & _among(kinds, b"SNMV")) * np.uint8(ord("a") - ord("A"))
    two = tokens.values[start:stop] == 2
    for before, plain, special in (b"*vw", b"^np", b"/Nh"):
        chosen = (kinds[:-2] == before) & (kinds[1:-1] == plain)
        kinds[1:-1][chosen if plain == ord("v") else chosen & two] = special
    for k in np.flatnonzero(~_ALLOWED[kinds[:-1], kinds[1:]])[:1]:
        wanted = next(what for key, (_, what) in _FOLLOWERS.items() if chr(kinds[k]) in key)
        raise tokens.unexpected(wanted, start + k)
    return kinds


def _read_bounds(tokens: Tokens, at: int, stop: int, bounds: NDArray) -> None:
    """Lines such as `0 <= x <= 1`, `x >= 0` and `x free`."""
    special = {"inf": b"I", "infinity": b"I", "free": b"F"}
    for k in at + np.flatnonzero(tokens.kinds[at:stop] == ord("V")):
        if kind := special.get(tokens.words[tokens.codes[k]].lower()):
            tokens.kinds[k], tokens.values[k] = ord(kind), np.inf
    kinds = tokens.kinds[:stop].tobytes()
    while at < stop:
        found = _BOUND.match(kinds, at)
        if not found or found[0] == b"V":
            raise tokens.unexpected("a bound such as 0 <= x <= 1", at)
        limits = bounds[tokens.codes[found.start(3)]]
        for number, relation, below in ((1, found[2], b"<"), (5, found[4], b">")):
            if relation:
                first, last = found.start(number), found.end(number) - 1
                value = tokens.values[last] * (tokens.values[first] if first < last else 1)
                limits[slice(2) if relation == b"=" else int(relation != below)] = value
        if found[6]:
            limits[:] = -np.inf, np.inf
        at = found.end()


def _among(kinds: NDArray[np.uint8], wanted: bytes) -> NDArray[np.bool_]:
    return np.logical_or.reduce([kinds == kind for kind in wanted])
