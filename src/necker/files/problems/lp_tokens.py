"""An LP file as arrays of tokens. Python looks at each different word only once."""

import re
from itertools import chain, compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.files.source import FileError, Source, quoted
from necker.model.variables import ranks, starts_of

_SPELLINGS = {
    "min": "min minimize minimise minimum",
    "max": "max maximize maximise maximum",
    "constraints": "subject such st s.t. st.",
    "bounds": "bound bounds",
    "binary": "bin binary binaries",
    "integer": "gen general generals integer integers",
    "semi": "semi semis semi-continuous",
    "sets": "sos",
    "end": "end",
}
KEYWORDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}
_SECOND_WORDS = {"subject": "to", "such": "that"}
_IN_NAME = r"[^-+*^\[\]:<>=\s]"
_TOKEN = re.compile(
    r"((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![.0-9]))"
    # Some programs write an index in brackets, as in x[3,4].
    rf"|((?i:semi-continuous)|(?![/.0-9]){_IN_NAME}+(?:\[[^][]*\]{_IN_NAME}*)*)"
    r"|(=[<>]|[<>]=?|[.0-9]+|\S)"
)
_SIGNS = {"+": 1.0, "-": -1.0}
_RELATIONS = {"<=": "<", "=<": "<", ">=": ">", "=>": ">"}


class Tokens:
    """Each token's `kinds`, as a letter, its `values`, and its `codes` among the `words`.

    A name is V, a keyword K, a sign S, a number N or, with its sign attached, M. Other marks
    stand for themselves. A sign's value is 1 or -1, and that of any other word is 1.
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
        reserved = np.array([*map(KEYWORDS.__contains__, map(str.lower, self.words)), False])
        kinds[(kinds == ord("V")) & reserved[codes]] = ord("K")
        return kinds, table[:, 1], codes, lengths

    def __len__(self) -> int:
        return len(self.kinds)

    def sections(self) -> list[tuple[str, int, int]]:
        """For each section: its kind, where its heading is, and where its content starts."""
        found = []
        for k in np.flatnonzero(self.kinds == ord("K")).tolist():
            word = self.words[self.codes[k]].lower()
            after = self.words[self.codes[k + 1]].lower() if self._is(k + 1, "V") else ""
            if (k and self._is(k + 1, ":")) or _SECOND_WORDS.get(word, after) != after:
                self.kinds[k] = ord("V")  # a label, or a variable that is called subject
                continue
            if self._may_be_variable(k):
                cause = f"{quoted(self.words[self.codes[k]])} could be a variable or a heading"
                raise self.error(f"{cause}; rename the variable, or give the heading a line", k)
            start = k + 1 + (word in _SECOND_WORDS)
            self.kinds[k:start] = ord("K")
            found.append((KEYWORDS[word], k, start))
        return found

    def _may_be_variable(self, k: int) -> bool:
        """Whether a keyword stands within a line, or follows a number and is listed again."""
        if k and self.lines(k - 1) == self.lines(k):
            return True
        again = (self.kinds[k + 1 :] == ord("K")) & (self.codes[k + 1 :] == self.codes[k])
        return k > 0 and chr(self.kinds[k - 1]) in "NM" and bool(again.any())

    def _is(self, k: int, kind: str) -> bool:
        return k < len(self) and self.kinds[k] == ord(kind)

    def lines(self, tokens: Any) -> Any:
        """The lines on which some tokens stand."""
        return self._rows.line_of(self._field[tokens])

    def error(self, cause: str, token: Any) -> FileError:
        """An error that names the line of a token."""
        return self.source.error(cause, self.lines(token) if len(self) else None)

    def unexpected(self, wanted: str, token: Any) -> FileError:
        """An error that says what should stand in a token's place."""
        word = self._rows.fields[self._field[token : token + 1]].texts()[0]
        return self.error(f"expected {wanted}, but found {quoted(word)}", token)


def _token(found: tuple[str, str, str], places: dict[str, int]) -> tuple[int, float, int]:
    number, name, mark = found
    if number:
        return ord("N"), float(number), 0
    if name:
        return ord("V"), 1.0, places.setdefault(name, len(places))
    kind = "S" if mark in _SIGNS else _RELATIONS.get(mark, mark)
    return ord(kind if len(kind) == 1 else "?"), _SIGNS.get(mark, 1.0), 0
