"""Type inference for a column of text: numbers or words, and which cells are blank."""

import re
import unicodedata
from collections.abc import Callable, Collection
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
    units_of,
)

_BLANKS = ("", "?", "#n/a", "<na>")
# Blanks among numbers; among words they may be words.
_MARKERS = ("na", "n/a", "nan", "null")
# These may mean a blank, or zero, or something else.
_DOUBTFUL = ("-", "--", "\u2013", "\u2014", ".", "..", "none", "missing", "unknown", "inf", "-inf")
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

# Makes the error for a cause and the row where it first shows.
ErrorAt = Callable[[str, int], Exception]


class ParsedColumn(NamedTuple):
    """Floats and their `style`, or words; and which of them are `blank`."""

    values: NDArray
    blank: NDArray[np.bool_]
    style: NumberFormat | None = None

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
        self._fits = {mark: are_numbers(listed, mark) for mark in ".,"}

    @property
    def decimals(self) -> list[str]:
        """The decimal marks under which most of the column's texts are numbers."""
        counts = {mark: fits[self._rest].sum() for mark, fits in self._fits.items()}
        return [mark for mark, count in counts.items() if count == max(counts.values()) > 0]

    def read(
        self,
        decimal: str | None,
        as_words: bool,
        categorical: bool,
        strict: bool,
        error_at: ErrorAt,
    ) -> ParsedColumn:
        """The cells as numbers or words. `decimal` settles a column that fits both marks.

        Without it, a `strict` reading asks even where both marks would fill alike.
        """
        marks = self.decimals or ["."]
        mark = marks[0] if len(marks) == 1 else decimal or "."
        numeric, odd = self._fits[mark] & self._rest, ~self._fits[mark] & self._rest
        if not self._rest.any() and not (as_words and self._marked.any()):
            return ParsedColumn(np.full(len(self.codes), np.nan), np.ones(len(self.codes), bool))
        if odd.any() and are_dates(self.texts[self._rest].tolist()):
            return ParsedColumn.of_words(self.texts, self._rest, self.codes)
        if odd.any() and not (as_words or categorical):
            self._check_strays(numeric, odd, error_at)
        wordy = not _among(self._lower, ("true", "false"))[odd].all() or not self._rest.any()
        if wordy and self._marked.any():
            word = self.texts[self._marked][0]
            raise error_at(
                f"holds {quoted(word)} among words, where it may be a real value: say "
                f"--blank {word} if it is a blank, or --keep {word} if it is not",
                self._first(self._marked),
            )
        texts = self.texts[self._rest].tolist()
        if odd.any() or as_words or are_codes(texts):
            return ParsedColumn.of_words(self._usual_spellings(), self._rest, self.codes)
        if len(units := units_of(texts)) > 1:
            raise error_at(f"mixes amounts in {' and '.join(units)}", 0)
        numbers = np.full(len(self.texts), np.nan)
        if len(marks) == 2 and decimal is None:
            mark = self._harmless_mark(texts, strict, error_at)
        numbers[self._rest] = to_numbers(texts, mark)
        if "%" in units:
            bare = np.array(["%" not in text for text in self.texts]) & (abs(numbers) > 0)
            if (fractions := bare & (abs(numbers) <= 1)).any():
                cause = f"holds {quoted(self.texts[fractions][0])} among percentages"
                raise error_at(f"{cause}, which may be a share: add its %", self._first(fractions))
        return ParsedColumn(
            numbers[self.codes], ~self._rest[self.codes], NumberFormat.of(texts, mark)
        )

    def _usual_spellings(self) -> NDArray:
        """Each text as its column most often writes it, whatever the letter case."""
        kinds = pd.factorize(np.array([folded(text) for text in self.texts], object))[0]
        order = np.argsort(-np.bincount(self.codes) * self._rest, kind="stable")
        return self.texts[order[np.unique(kinds[order], return_index=True)[1]][kinds]]

    def _check_strays(self, numeric: NDArray, odd: NDArray, error_at: ErrorAt) -> None:
        """Stop at a few words among numbers, which would turn the numbers into labels."""
        failed = _among(self._lower, _DOUBTFUL + _FAILED_FORMULAS) & ~self._kept
        share = numeric[self.codes].sum() / self._rest[self.codes].sum()
        words = self.texts[odd]
        # Without letters, as in (12) or 1 2, a text is more likely a number gone wrong than a code.
        few = len(words) <= _FEW_WORDS or not any(map(str.isalpha, "".join(words[:100])))
        stray = share > 0.95 or (share > 0.5 and few and numeric.sum() > 1)
        stray |= bool((self._fits["."] | self._fits[","])[odd].all())  # the other decimal mark
        if numeric.sum() <= _FEW_NUMBERS and all(map(_STEP.fullmatch, words)):
            stray = False
        if numeric.any() and (failed[odd].all() or stray):
            raise error_at(
                f"holds {quoted(self.texts[odd][0])} among numbers: correct it, name it with "
                "--blank, or name the column with --categorical or --ignore",
                self._first(odd),
            )

    def _harmless_mark(self, texts: list[str], strict: bool, error_at: ErrorAt) -> str:
        """If every number has the same one mark, or none has, both readings fill alike."""
        kinds = {(text.count("."), text.count(",")) for text in texts}
        if kinds == {(0, 0)} or (len(kinds) == 1 and not strict):
            return "," if kinds == {(0, 1)} else "."
        marked = np.array(["." in text or "," in text for text in self.texts]) & self._rest
        raise error_at(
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
    usual = _among(list(map(str.lower, texts)), _BLANKS + _MARKERS)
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


def looks_like_data(first: str, beneath: Fields) -> bool:
    """Whether a column's first cell is a number above numbers, or a word that recurs."""
    rest = beneath.distinct()[1]
    if first in rest:
        return bool(first)
    known = [text for text in rest if text.lower() not in _BLANKS + _MARKERS]
    return all(
        texts and all(are_numbers(texts, ".") | are_numbers(texts, ","))
        for texts in ([first], known)
    )


def is_header(row: NDArray, beneath: Fields, among: NDArray[np.bool_]) -> bool:
    """Whether no cell of `row` looks like data, and one `among` some names a column of numbers."""
    named = np.flatnonzero(row != "")
    if len(beneath) < 3 or any(looks_like_data(row[k], beneath[:, k]) for k in named):
        return False
    words = [k for k in named if row[k].lower() not in (*_BLANKS, *_MARKERS, *_DOUBTFUL)]
    return any(among[k] and looks_like_data("0", beneath[:, k]) for k in words)
