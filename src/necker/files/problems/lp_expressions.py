"""The objective and the rows of an LP file, as terms over the codes of their variables."""

import re
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.files.problems.entries import check_weights
from necker.files.problems.lp_tokens import Tokens, among
from necker.files.problems.mixed_integer import ONE, Monomials

# What may follow each kind of token in an expression. K stands for its start and its end, small
# letters for tokens within [ ], w, p and h for a second variable, a power and the divisor, and }
# for the closing bracket in a row, which has no divisor.
_FOLLOWERS = {
    "K": ("SNMV[K", "a term"),
    "S": ("SNMV[", "a term"),
    "NM": ("VSMK", "a variable, + or -"),
    "V": ("SMK", "+ or -, as products belong within [ ]"),
    "[": ("snmv]}", "a product"),
    "s": ("snmv", "a product"),
    "nm": ("v", "a variable"),
    "v": ("*^", "* or ^, as only products belong within [ ]"),
    "*": ("w", "a variable"),
    "^": ("p", "2"),
    "wp": ("sm]}", "+, - or ]"),
    "]": ("/", "/2"),
    "/": ("h", "2"),
    "h}": ("SMK", "+ or -"),
}
_ALLOWED = np.zeros((256, 256), bool)
for _kinds, (_followers, _) in _FOLLOWERS.items():
    _ALLOWED[np.ix_(list(_kinds.encode()), list(_followers.encode()))] = True
_ROW = re.compile(
    rb"(?P<label>L+:)?(?P<condition>V=NT)?"
    rb"(?:(?P<left>S*[NMI])(?P<before>[<>])(?=[^<>=L]+(?P=before)))?"
    rb"(?P<terms>[^<>=L]*)(?P<relation>[<>=])?(?P<right>S*[NMI])?"
)


class LpRow(NamedTuple):
    """A row's range, and the tokens at which its terms start and stop.

    A row that holds only if a bit has a given value has that bit's token as its `condition`.
    """

    label: Hashable
    least: float
    most: float
    start: int
    stop: int
    condition: int


def objective(tokens: Tokens, start: int, stop: int) -> Monomials:
    """The terms of row 0."""
    named = re.match(rb"L*:|", tokens.kinds[start:stop].tobytes())
    start += named.end() if named else 0
    return _terms(tokens, start, tokens.kinds[start:stop].copy(), np.array([start]), halved=True)


def rows(tokens: Tokens, start: int, stop: int) -> tuple[list[LpRow], Monomials]:
    """The rows of a section, and their terms, in which the first row has the number 0."""
    kinds, at = tokens.kinds[:stop].tobytes(), start
    found: list[LpRow] = []
    expressions = np.full(stop - start, ord("K"), np.uint8)
    while at < stop:
        parts = _ROW.match(kinds, at)
        assert parts is not None
        if at > start and not parts["label"] and tokens.lines(at) == tokens.lines(at - 1):
            raise tokens.unexpected("the row to end, as only a number may stand on its right", at)
        found.append(row := _row(tokens, parts))
        expressions[row.start - start : row.stop - start] = tokens.kinds[row.start : row.stop]
        at = parts.end()
    terms = _terms(tokens, start, expressions, np.array([row.start for row in found]), halved=False)
    return _conditioned(tokens, found, terms)


def _row(tokens: Tokens, parts: re.Match[bytes]) -> LpRow:
    if not parts["relation"]:
        raise tokens.unexpected("<=, >= or =", parts.end("terms"))
    if not parts["right"]:
        raise tokens.unexpected("a number", parts.end("relation"))
    right = tokens.number(*parts.span("right"))
    least = -np.inf if parts["relation"] == b"<" else right
    most = np.inf if parts["relation"] == b">" else right
    if parts["before"] == b"<":
        least = tokens.number(*parts.span("left"))
    elif parts["before"] == b">":
        most = tokens.number(*parts.span("left"))
    at = parts.start()
    label = tokens.word(at) if parts["label"] else f"the row on line {tokens.lines(at)}"
    return LpRow(label, least, most, *parts.span("terms"), parts.start("condition"))


def _conditioned(
    tokens: Tokens, found: list[LpRow], terms: Monomials
) -> tuple[list[LpRow], Monomials]:
    """Write `b = 1 -> f <= c` as b (f - c) <= 0, and `b = 0 -> f <= c` as (1 - b)(f - c) <= 0."""
    if not (numbers := [r for r, row in enumerate(found) if row.condition >= 0]):
        return found, terms
    bits, settings, sides = np.full(len(found), ONE), np.zeros(len(found)), np.zeros(len(found))
    quadratic = set(terms.rows[terms.second != ONE].tolist())
    for r in numbers:
        row = found[r]
        bits[r], settings[r] = tokens.codes[row.condition], tokens.values[row.condition + 2]
        finite = {side for side in (row.least, row.most) if np.isfinite(side)}
        if settings[r] not in (0, 1) or len(finite) != 1 or r in quadratic:
            raise tokens.error("an indicator has the form 'b = 1 -> x + y <= 2'", row.condition)
        [sides[r]] = finite
        found[r] = row._replace(least=row.least - sides[r], most=row.most - sides[r])
    terms = terms.plus(Monomials.linear(np.array(numbers), ONE, -sides[numbers]))
    row_of, first, _, values = terms.where(bits[terms.rows] != ONE)
    factors = np.maximum(first, bits[row_of]), np.minimum(first, bits[row_of])
    products = Monomials(row_of, *factors, values * (2 * settings[row_of] - 1))
    return found, terms.where(settings[terms.rows] == 0).plus(products)


def _terms(tokens: Tokens, start: int, kinds: NDArray, starts: NDArray, halved: bool) -> Monomials:
    """The terms of the expressions that begin at `starts`. All else has the kind K in `kinds`."""
    if not halved:
        kinds[kinds == ord("]")] = ord("}")
    codes, factors = (part[start : start + len(kinds)] for part in (tokens.codes, tokens.values))
    kinds = _checked_kinds(tokens, start, kinds)
    kinds, after = kinds[1:-1], kinds[2:]

    # A term's signs and its number multiply. An opening bracket is a term for all within it.
    constant = among(kinds, b"NM") & (after != ord("V"))
    lasts = np.flatnonzero(among(kinds, b"Vwp[h") | constant)
    factors = np.where(among(kinds, b"phK"), 1.0, factors)
    values = np.multiply.reduceat(factors, np.append(0, lasts + 1)[:-1])
    ends = kinds[lasts]
    opened, products = ends == ord("["), among(ends, b"wp")
    values[products] *= values[opened][np.cumsum(opened)[products] - 1] / (1 + halved)
    check_weights(tokens.source, values, tokens.lines(start + lasts))
    first = np.where(constant[lasts], ONE, codes[lasts - 2 * products])
    second = np.where(products, codes[lasts - 2 * (ends == ord("p"))], ONE)
    numbers = np.searchsorted(starts, start + lasts, side="right") - 1
    return Monomials(numbers, first, second, values).where(~among(ends, b"[h"))


def _checked_kinds(tokens: Tokens, start: int, kinds: NDArray) -> NDArray[np.uint8]:
    """The kinds as `_FOLLOWERS` has them, each of which may follow the one before."""
    two = tokens.values[start : start + len(kinds)] == 2
    kinds = np.pad(kinds, 1, constant_values=ord("K"))
    depth = np.cumsum((kinds == ord("[")).view(np.int8) - among(kinds, b"]}"), dtype=np.int8)
    kinds += ((depth > 0) & among(kinds, b"SNMV")) * np.uint8(ord("a") - ord("A"))
    for before, plain, special in (b"*vw", b"^np", b"/Nh"):
        chosen = (kinds[:-2] == before) & (kinds[1:-1] == plain)
        kinds[1:-1][chosen if plain == ord("v") else chosen & two] = special
    for k in np.flatnonzero(~_ALLOWED[kinds[:-1], kinds[1:]])[:1]:
        wanted = next(what for key, (_, what) in _FOLLOWERS.items() if chr(kinds[k]) in key)
        raise tokens.unexpected(wanted, start + k)
    return kinds
