"""An LP file as arrays of tokens. Python looks at each different word only once."""

import re
from itertools import chain, compress, count
from math import isnan, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.files.source import FileError, Source, quoted
from necker.model.variables import ranks, starts_of

_SPELLINGS = {
    "min": "min minimize minimise minimum",
    "max": "max maximize maximise maximum",
    "constraints": "st s.t. st.",
    "bounds": "bound bounds",
    "binary": "bin binary binaries",
    "integer": "gen general generals integer integers",
    "semi": "semi semis semi-continuous",
    "sets": "sos",
    "functions": "gencons g.c. pwl pwlobj",
    "end": "end",
}
KEYWORDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}
_PHRASES = {
    "subject to": "constraints",
    "such that": "constraints",
    "lazy constraints": "constraints",
    "user cuts": "constraints",
    "general constraints": "functions",
    "minimize multi-objectives": "objectives",
    "maximize multi-objectives": "objectives",
}
_OPENERS = {*KEYWORDS, *(phrase.split()[0] for phrase in _PHRASES)}
_NOT_FINITE = {"inf": np.inf, "infinity": np.inf, "nan": np.nan}
_IN_NAME = r"[^-+*^\[\]:<>=\s]"
_TOKEN = re.compile(
    r"((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![.0-9]))"
    # Some programs write an index in brackets, as in x[3,4].
    rf"|((?i:semi-continuous|multi-objectives)|(?![/.0-9]){_IN_NAME}+(?:\[[^][]*\]{_IN_NAME}*)*)"
    r"|(->|=[<>=]|[<>]=?|[.0-9]+|\S)"
)
_SIGNS = {"+": 1.0, "-": -1.0}
_RELATIONS = {"<=": "<", "=<": "<", ">=": ">", "=>": ">", "==": "=", "->": "T"}


class Tokens:
    """Each token's `kinds`, as a letter, its `values`, and its `codes` among the `words`.

    A name is V, a keyword K, a label L, a sign S, an arrow T, an infinite limit I, and a number N
    or, with its sign attached, M. Other marks stand for themselves. A sign's value is 1 or -1,
    and that of any other word is 1.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        text = re.sub(r"\\.*", "", source.text()).replace("\N{MINUS SIGN}", "-")
        self._rows = source.rows(re.sub("]/", "] / ", text).replace(":", " : "))
        fields = self._rows.fields
        numbers = fields.numbers()
        worded = np.isnan(numbers)
        codes, texts = fields[worded].distinct()

        kinds, values, named, lengths = self._tokenise(texts)
        entries = np.full(len(fields), len(texts))
        entries[worded] = codes
        self._field = np.arange(len(fields))
        if (lengths != 1).any():
            self._field, within = np.repeat(self._field, lengths[entries]), ranks(lengths[entries])
            entries = starts_of(lengths)[entries[self._field]] + within
        self.kinds, self.values, self.codes = kinds[entries], values[entries], named[entries]

        plain = np.flatnonzero(self.kinds == 0)
        self.values[plain] = numbers[~worded]
        data, starts = np.frombuffer(fields.data, np.uint8), fields.starts[~worded]
        signed = (data[starts] == ord("-")) | (data[starts] == ord("+"))
        self.kinds[plain] = np.where(signed, ord("M"), ord("N"))
        labels = self._field[self.kinds == ord(":")] - 1
        self.kinds[np.isin(self._field, labels[labels > 0])] = ord("L")
        self._mark_not_finite()

    def _tokenise(self, texts: list[str]) -> tuple[NDArray, ...]:
        """The kinds, values and codes of the texts' tokens, and how many each text has.

        A last entry, of kind 0, stands for any plain number.
        """
        plain = list(map(str.isidentifier, texts))  # which is quick, and true of most names
        self.words = list(compress(texts, plain))
        places = dict(zip(self.words, count()))
        others = [k for k, simple in enumerate(plain) if not simple]
        pieces = [[_token(found, places) for found in _TOKEN.findall(texts[k])] for k in others]
        lengths = np.ones(len(texts) + 1, int)
        lengths[others] = list(map(len, pieces))
        simple = np.repeat([*plain, False], lengths)
        table = np.tile([ord("V"), 1.0, 0], (len(simple), 1))
        table[simple, 2] = np.arange(len(self.words))
        table[~simple] = [*chain.from_iterable(pieces), (0, 0, 0)]
        self.words = list(places)
        kinds, codes = table[:, 0].astype(np.uint8), table[:, 2].astype(np.int32)
        reserved = np.array([*map(_OPENERS.__contains__, map(str.lower, self.words)), False])
        kinds[(kinds == ord("V")) & reserved[codes]] = ord("K")
        return kinds, table[:, 1], codes, lengths

    def _mark_not_finite(self) -> None:
        """Words such as inf are numbers beside a relation or before a name, and else are names."""
        special = [code for code, word in enumerate(self.words) if word.lower() in _NOT_FINITE]
        for k in np.flatnonzero(np.isin(self.codes, special) & (self.kinds == ord("V"))).tolist():
            before = self.kinds[max(k - 2, 0) : k].tobytes()
            after = self.kinds[k + 1 : k + 5].tobytes()
            if re.search(rb"[<>=]S?$", before) or re.match(rb"[<>]S?[NM]?[V[]", after):
                self.kinds[k] = ord("I")
            elif before[-1:] in b"S:[" and after[:1] == b"V":
                self.kinds[k] = ord("N")
            else:
                continue
            self.values[k] = _NOT_FINITE[self.words[self.codes[k]].lower()]

    def __len__(self) -> int:
        return len(self.kinds)

    def sections(self) -> list[tuple[str, int, int]]:
        """For each section: its kind, where its heading is, and where its content starts."""
        found, reserved = [], np.flatnonzero(self.kinds == ord("K"))
        variables = self._reserved_variables(reserved)
        for k in reserved.tolist():
            word = self.words[self.codes[k]].lower()
            after = self.words[self.codes[k + 1]].lower() if self._is(k + 1, "V") else ""
            kind, start = _PHRASES.get(f"{word} {after}"), k + 2
            if kind is None:
                kind, start = KEYWORDS.get(word), k + 1
                if kind is None or self._is_variable(k, self.codes[k] in variables):
                    self.kinds[k] = ord("V")
                    continue
            if word == "lazy" and self._is(start, "N") and self._is(start + 1, "L"):
                start += 1  # how lazy Gurobi is to be
            self.kinds[k:start] = ord("K")
            found.append((kind, k, start))
        return found

    def _reserved_variables(self, reserved: NDArray) -> set[int]:
        """The codes of the keywords that stand somewhere as a term does."""
        reserved = reserved[reserved > 0]
        before, codes = self.kinds[reserved - 1], self.codes[reserved]
        within = (self.lines(reserved - 1) == self.lines(reserved)) & among(before, b"SNM*[:<>=")
        again = np.bincount(codes)[codes] > 1
        return set(codes[within | (again & among(before, b"SNM"))].tolist())

    def _is_variable(self, k: int, in_a_term: bool) -> bool:
        """Whether a keyword is a variable here. A heading opens its line; an indent settles it."""
        opens_line = k == 0 or self.lines(k - 1) != self.lines(k)
        if opens_line and (not in_a_term or k in (0, len(self) - 1)):
            return False
        if in_a_term and (not opens_line or (self._is_indented(k) and not self._is_indented(0))):
            return True
        cause = f"{quoted(self.words[self.codes[k]])} could be a variable or a heading"
        raise self.error(f"{cause}; rename the variable, or give the heading a line", k)

    def _is_indented(self, k: int) -> bool:
        fields = self._rows.fields
        start = int(fields.starts[self._field[k]])
        return fields.data[max(start - 1, 0) : start] in (b" ", b"\t")

    def _is(self, k: int, kind: str) -> bool:
        return k < len(self) and self.kinds[k] == ord(kind)

    def number(self, start: int, stop: int) -> float:
        """The limit that some signs and a number state."""
        if isnan(value := prod(self.values[start:stop].tolist())):
            raise self.unexpected("a number", stop - 1)
        return value

    def word(self, token: int) -> str:
        """The text, from one space to the next, in which a token stands."""
        fields, field = self._rows.fields, self._field[token]
        return fields.data[fields.starts[field] : fields.ends[field]].decode()

    def lines(self, tokens: Any) -> Any:
        """The lines on which some tokens stand."""
        return self._rows.line_of(self._field[tokens])

    def error(self, cause: str, token: Any) -> FileError:
        """An error that names the line of a token."""
        return self.source.error(cause, self.lines(token) if len(self) else None)

    def unexpected(self, wanted: str, token: Any) -> FileError:
        """An error that says what should stand in a token's place."""
        return self.error(f"expected {wanted}, but found {quoted(self.word(token))}", token)


def among(kinds: NDArray[np.uint8], wanted: bytes) -> NDArray[np.bool_]:
    """Whether each kind is one of those wanted."""
    return np.logical_or.reduce([kinds == kind for kind in wanted])


def _token(found: tuple[str, str, str], places: dict[str, int]) -> tuple[int, float, int]:
    number, name, mark = found
    if number:
        return ord("N"), float(number), 0
    if name:
        return ord("V"), 1.0, places.setdefault(name, len(places))
    kind = "S" if mark in _SIGNS else _RELATIONS.get(mark, mark if mark in "<>=*^[]/:" else "?")
    return ord(kind if len(kind) == 1 else "?"), _SIGNS.get(mark, 1.0), 0
