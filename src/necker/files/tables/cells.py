"""Type inference for a column of text: numbers or words, and which cells are blank."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.fields import Fields
from necker.files.source import quoted
from necker.files.tables.dates import are_dates
from necker.files.tables.number_formats import (
    SAMPLED,
    NumberFormat,
    are_codes,
    are_numbers,
    to_numbers,
    unbracketed,
    units_of,
)

_BLANKS = ("", "?", "#n/a", "<na>")
# Blanks among numbers; among words they may be words.
_MARKERS = ("na", "n/a", "nan", "null")
# How SAS, Stata and statistical offices write a missing number.
_DOTS = (".", "..", "...")
# These may mean a blank, or zero, or something else.
_DOUBTFUL = ("-", "--", "\u2013", "\u2014", *_DOTS, "none", "missing", "unknown", "inf", "-inf")
_FAILED_FORMULAS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
# A step of a scale, as in 1, 2, 3-4, 5+.
_STEP = re.compile(
    r"([<>\u2264\u2265]=?|over|under)? ?\d+ ?(\+|(-|\u2013|to) ?\d+|(or )?(more|less))|more"
    r"|([<>\u2264\u2265]=?|over|under) ?\d+",
    re.IGNORECASE,
)
# Up to this many different numbers may be the labels of categories.
_FEW_NUMBERS, _FEW_WORDS = 8, 5
_SAMPLED_CELLS = 400


class CellError(ValueError):
    """A `cause` that first shows in `row`."""

    def __init__(self, cause: str, row: int) -> None:
        super().__init__(cause)
        self.row = row


class StrayError(CellError):
    """Some different `words` among numbers. They are `silent` if they may all mean a blank."""

    def __init__(self, words: list[str], row: int) -> None:
        super().__init__(f"holds {quoted(words[0])} among numbers", row)
        self.words = words
        bare = [word.replace(".", "").lower() for word in words]
        self.silent = not any(says_something(word) or word.endswith("inf") for word in bare)


class ParsedColumn(NamedTuple):
    """Floats and their `style`, or words; and which of them are `blank`.

    The rows that are `marked` hold such as NA among words, and count as blank for now.
    """

    values: NDArray
    blank: NDArray[np.bool_]
    style: NumberFormat | None = None
    marked: NDArray[np.bool_] | None = None

    @classmethod
    def of_words(cls, words: NDArray, known: NDArray[np.bool_], codes: NDArray) -> "ParsedColumn":
        """The column in which each row has the word of its code, if that is `known`."""
        return cls(np.where(known, words, np.array(None))[codes], ~known[codes])


class ColumnTexts:
    """One column: its different `texts`, and which of them each row has."""

    def __init__(self, cells: Fields, blanks: Collection[str], kept: Collection[str]) -> None:
        self.codes, listed = cells.distinct()
        self.texts = np.array(listed, object)
        self._lower = list(map(str.lower, listed))
        self._kept = _among(listed, kept)
        self.blank = (_among(self._lower, _BLANKS) & ~self._kept) | _among(listed, blanks)
        self._marked = _among(self._lower, _MARKERS) & ~self._kept & ~self.blank
        self._rest = ~self.blank & ~self._marked
        signed, self._brackets = unbracketed(listed)
        self._signed = np.array(signed, object)
        self._fits = {mark: are_numbers(signed, mark) for mark in ".,"}
        dots = _among(listed, _DOTS) & ~self._kept
        numeric = (self._fits["."] | self._fits[","] | self._kept)[self._rest & ~dots]
        if numeric.all() and len(numeric):
            self._rest &= ~dots

    @property
    def decimals(self) -> list[str]:
        """The decimal marks under which most of the column's texts are numbers."""
        counts = {mark: fits[self._rest].sum() for mark, fits in self._fits.items()}
        return [mark for mark, count in counts.items() if count == max(counts.values()) > 0]

    def read(
        self, decimal: str | None, as_words: bool, categorical: bool, strict: bool
    ) -> ParsedColumn:
        """The cells as numbers or words. `decimal` settles a column that fits both marks.

        Without it, a `strict` reading asks even where both marks would fill alike. A word
        that is kept among numbers is NaN, but no blank.
        """
        marks = self.decimals or ["."]
        mark = marks[0] if len(marks) == 1 else decimal or "."
        numeric, odd = self._fits[mark] & self._rest, ~self._fits[mark] & self._rest
        if not self._rest.any() and not (as_words and self._marked.any()):
            return ParsedColumn(np.full(len(self.codes), np.nan), np.ones(len(self.codes), bool))
        if odd.any() and are_dates(self.texts[self._rest].tolist()):
            return ParsedColumn.of_words(self.texts, self._rest, self.codes)
        if odd.any() and not (as_words or categorical) and self._are_strays(numeric, odd):
            if (strays := odd & ~self._kept).any():
                raise StrayError(self.texts[strays].tolist(), self._first(strays))
            odd[:] = False
        texts = self._signed[numeric].tolist()
        if odd.any() or as_words or are_codes(texts):
            return self._as_words(odd, as_words or categorical)
        if len(units := units_of(texts)) > 1:
            raise CellError(f"mixes amounts in {' and '.join(units)}: name it with --ignore", 0)
        numbers = np.full(len(self.texts), np.nan)
        if len(marks) == 2 and decimal is None:
            mark = self._harmless_mark(texts, strict)
        numbers[numeric] = to_numbers(texts, mark)
        if "%" in units:
            bare = np.array(["%" not in text for text in self.texts]) & (abs(numbers) > 0)
            if (fractions := bare & (abs(numbers) <= 1)).any():
                cause = f"holds {quoted(self.texts[fractions][0])} among percentages"
                raise CellError(f"{cause}, which may be a share: add its %", self._first(fractions))
        style = replace(NumberFormat.of(texts, mark), brackets=self._brackets)
        return ParsedColumn(numbers[self.codes], ~self._rest[self.codes], style)

    def _as_words(self, odd: NDArray, declared: bool) -> ParsedColumn:
        """The column as words, of which the `odd` are no numbers.

        Among words that mostly stand alone, as names do, such as NA is neither a blank nor a
        word, unless the column is `declared` to hold categories.
        """
        words = ParsedColumn.of_words(self._usual_spellings(), self._rest, self.codes)
        truths = _among(self._lower, ("true", "false"))[odd].all() and self._rest.any()
        if truths or not self._marked.any():
            return words
        counts, marked = np.bincount(self.codes)[self._rest], self._marked[self.codes]
        if not declared and 2 * np.count_nonzero(counts == 1) > counts.sum() > _FEW_WORDS:
            return words._replace(blank=words.blank & ~marked)
        return words._replace(marked=marked)

    def _usual_spellings(self) -> NDArray:
        """Each text as its column most often writes it, whatever the letter case."""
        kinds = pd.factorize(np.array([folded(text) for text in self.texts], object))[0]
        order = np.argsort(-np.bincount(self.codes) * self._rest, kind="stable")
        return self.texts[order[np.unique(kinds[order], return_index=True)[1]][kinds]]

    def _are_strays(self, numeric: NDArray, odd: NDArray) -> bool:
        """Whether the `odd` texts are a few words among numbers, and not labels beside others."""
        failed = _among(self._lower, _DOUBTFUL + _FAILED_FORMULAS)
        share = numeric[self.codes].sum() / self._rest[self.codes].sum()
        words = self.texts[odd]
        # Without letters, as in (12) or 1 2, a text is more likely a number gone wrong than a code.
        few = len(words) <= _FEW_WORDS or not any(map(str.isalpha, "".join(words[:100])))
        stray = share > 0.95 or (share > 0.5 and few and numeric.sum() > 1)
        stray |= bool((self._fits["."] | self._fits[","])[odd].all())  # the other decimal mark
        if numeric.sum() <= _FEW_NUMBERS and all(map(_STEP.fullmatch, words)):
            stray = False
        return bool(numeric.any() and (stray or (failed & ~self._kept)[odd].all()))

    def _harmless_mark(self, texts: list[str], strict: bool) -> str:
        """If every number has the same one mark, or none has, both readings fill alike."""
        kinds = {(text.count("."), text.count(",")) for text in texts}
        if kinds == {(0, 0)} or (len(kinds) == 1 and not strict):
            return "," if kinds == {(0, 1)} else "."
        marked = np.array(["." in text or "," in text for text in self.texts]) & self._rest
        raise CellError(
            f"holds {quoted(self.texts[marked][0])}, which may be a fraction or thousands: say "
            "--decimal . or --decimal ,",
            self._first(marked),
        )

    def _first(self, chosen: NDArray) -> int:
        return int(np.argmax(self.codes == chosen.argmax()))


def plain_numbers(
    cells: Fields, mark: str, blanks: Collection[str], kept: Collection[str]
) -> ParsedColumn | None:
    """What `ColumnTexts.read` gives for plain numbers and blanks, by the scanner alone; or None.

    With no decimal `mark`, only whole numbers are plain.
    """
    values = cells.numbers(mark)
    unknown = np.isnan(values)
    if unknown.all() or (blanks and are_numbers(list(blanks), mark or ".").any()):
        return None
    if not find_blanks(cells[unknown], blanks, kept).all():
        return None
    # Fractions are sampled apart, lest a column of mostly whole numbers lose its places.
    kinds = np.flatnonzero(~unknown), np.flatnonzero(values > np.floor(values))
    some = np.concatenate([rows[:: len(rows) // _SAMPLED_CELLS + 1] for rows in kinds])
    some = some[np.unique(values[some], return_index=True)[1]]
    texts = cells[some[:: len(some) // SAMPLED + 1]].texts()
    return ParsedColumn(values, unknown, NumberFormat.of(texts, mark or "."))


def find_blanks(cells: Fields, blanks: Collection[str], kept: Collection[str]) -> NDArray[np.bool_]:
    """Which cells would be blanks among numbers."""
    codes, texts = cells.distinct()
    usual = _among(list(map(str.lower, texts)), _BLANKS + _MARKERS + _DOTS)
    return (usual & ~_among(texts, kept) | _among(texts, blanks))[codes]


def decimal_marks(cells: Fields) -> list[str]:
    """The decimal marks under which most of some cells are numbers."""
    known = cells.ends > cells.starts
    for mark, other in (".,", ",."):
        if not np.isnan(cells.numbers(mark)[known]).any():
            marked = cells[known & np.isnan(cells.numbers(""))]
            fits = are_numbers(marked[:20].texts(), other).all()
            return [".", ","] if fits and are_numbers(marked.texts(), other).all() else [mark]
    return ColumnTexts(cells, (), ()).decimals


def _among(texts: list[str], wanted: Collection[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(set(wanted).__contains__, texts), bool, len(texts))


def folded(text: str) -> str:
    """A word under Unicode normalisation and case folding.

    Case is kept apart in one or two letters, where it often has a meaning, as in AA and Aa.
    """
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    return text.casefold() if len(text) > 2 else text


def says_something(text: str) -> bool:
    """Whether a text is no usual way to write a blank or a failed formula."""
    return text.lower() not in (*_BLANKS, *_MARKERS, *_DOUBTFUL, *_FAILED_FORMULAS)


def bare_markers(cells: Fields) -> NDArray[np.bool_]:
    """Which cells are NA without quotation marks, if all others have them, as R writes words."""
    data = np.frombuffer(cells.data, np.uint8)
    bare = data.take(cells.starts, mode="clip") != ord('"')
    if bare.all() or cells[bare].distinct()[1] != ["NA"]:
        return np.zeros(len(cells), bool)
    return bare
