"""Decide what a column's text means: numbers or words, and which cells are blank."""

import unicodedata
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.source import quoted
from necker.files.tables.spelling import Style, are_codes, are_numbers, to_numbers, units_of

_BLANKS = ("", "?", "#n/a", "<na>")
# Blanks among numbers; among words they may be words.
_MARKERS = ("na", "n/a", "nan", "null")
# These may mean a blank, or zero, or something else.
_DOUBTFUL = ("-", "--", "\u2013", "\u2014", ".", "..", "none", "missing", "unknown", "inf", "-inf")
_FAILED_FORMULAS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")

# Makes the error for a cause and the row where it first shows.
Complain = Callable[[str, int], Exception]


class Cells:
    """One column: its different `texts`, and which of them each row has."""

    def __init__(self, cells: NDArray, blanks: Collection[str], kept: Collection[str]) -> None:
        self.codes, texts = pd.factorize(np.strings.strip(cells).astype(object))
        self.texts, self._kept = texts, pd.Index(texts).isin(kept)
        self._lower = pd.Index(
            [text.lower() if len(text) < 8 else "long" for text in texts], object
        )
        self.blank = (self._lower.isin(_BLANKS) & ~self._kept) | pd.Index(texts).isin(blanks)
        self._marked = self._lower.isin(_MARKERS) & ~self._kept & ~self.blank
        self._rest = ~self.blank & ~self._marked
        point, joined = are_numbers(texts.tolist(), "."), "".join(texts)
        # Two common cases need no second pass: no marks at all, and numbers that need the point.
        if "," not in joined and "." not in joined:
            comma = point
        elif point[self._rest].all() and not are_numbers(texts[self._rest][:99], ",").all():
            comma = np.zeros_like(point)
        else:
            comma = are_numbers(texts.tolist(), ",")
        self._fits = {".": point, ",": comma}

    @property
    def decimals(self) -> list[str]:
        """The decimal marks under which most of the column's texts are numbers."""
        counts = {mark: fits[self._rest].sum() for mark, fits in self._fits.items()}
        return [mark for mark, count in counts.items() if count == max(counts.values()) > 0]

    def read(
        self, decimal: str | None, as_words: bool, categorical: bool, complain: Complain
    ) -> tuple[Any, Style | None]:
        """Floats and their style, or words. `decimal` settles a column that fits both marks."""
        marks = self.decimals or ["."]
        mark = marks[0] if len(marks) == 1 else decimal or "."
        numeric, odd = self._fits[mark] & self._rest, ~self._fits[mark] & self._rest
        if not self._rest.any() and not (as_words and self._marked.any()):
            return np.full(len(self.codes), np.nan), None
        if odd.any() and not (as_words or categorical):
            self._check_strays(numeric, odd, complain)
        wordy = not self._lower[odd].isin(["true", "false"]).all() or not self._rest.any()
        if wordy and self._marked.any():
            word = self.texts[self._marked][0]
            raise complain(
                f"holds {quoted(word)} among words, where it may be a real value: say "
                f"--blank {word} if it is a blank, or --keep {word} if it is not",
                self._first(self._marked),
            )
        texts = self.texts[self._rest].tolist()
        if odd.any() or as_words or are_codes(texts):
            return np.where(self._rest, self._usual_spellings(), np.array(None))[self.codes], None
        if len(units := units_of(texts)) > 1:
            raise complain(f"mixes amounts in {' and '.join(units)}", 0)
        numbers = np.full(len(self.texts), np.nan)
        numbers[self._rest] = to_numbers(texts, mark)
        if len(marks) == 2 and decimal is None:
            mark = self._harmless_mark(texts, complain)
            numbers[self._rest] = to_numbers(texts, mark)
        if "%" in units:
            bare = np.array(["%" not in text for text in self.texts]) & (abs(numbers) > 0)
            if (fractions := bare & (abs(numbers) <= 1)).any():
                cause = f"holds {quoted(self.texts[fractions][0])} among percentages"
                raise complain(f"{cause}, which may be a share: add its %", self._first(fractions))
        return numbers[self.codes], Style.of(texts, mark)

    def _usual_spellings(self) -> NDArray:
        """Each text as its column most often writes it, whatever the letter case."""
        kinds = pd.factorize(np.array([folded(text) for text in self.texts], object))[0]
        order = np.argsort(-np.bincount(self.codes) * self._rest, kind="stable")
        return self.texts[order[np.unique(kinds[order], return_index=True)[1]][kinds]]

    def _check_strays(self, numeric: NDArray, odd: NDArray, complain: Complain) -> None:
        """Stop at a few words among numbers, which would turn the numbers into labels."""
        doubtful = (self._lower[odd].isin(_DOUBTFUL + _FAILED_FORMULAS) & ~self._kept[odd]).all()
        share = numeric[self.codes].sum() / self._rest[self.codes].sum()
        many = numeric.sum() > 8 and (share > 0.95 or (share > 0.5 and odd.sum() <= 5))
        if numeric.any() and (doubtful or many):
            raise complain(
                f"holds {quoted(self.texts[odd][0])} among numbers: correct it, name it with "
                "--blank, or name the column with --categorical or --ignore",
                self._first(odd),
            )

    def _harmless_mark(self, texts: list[str], complain: Complain) -> str:
        """If every number has the same one mark, or none has, both readings fill alike."""
        kinds = {(text.count("."), text.count(",")) for text in texts}
        if len(kinds) == 1:
            return "," if kinds == {(0, 1)} else "."
        marked = np.array(["." in text or "," in text for text in self.texts]) & self._rest
        raise complain(
            f"holds {quoted(self.texts[marked][0])}, which may be a fraction or thousands: say "
            "--decimal . or --decimal ,",
            self._first(marked),
        )

    def _first(self, chosen: NDArray) -> int:
        return int(np.argmax(self.codes == chosen.argmax()))


def folded(text: str) -> str:
    """What the spellings of one word have in common.

    Case is kept apart in one or two letters, where it often has a meaning, as in AA and Aa.
    """
    text = unicodedata.normalize("NFC", text)
    return text.casefold() if len(text) > 2 else text


def looks_like_data(first: str, beneath: NDArray) -> bool:
    """Whether a column's first cell is a number above numbers, or a word that recurs."""
    first, rest = first.strip(), [text.strip() for text in beneath.tolist()]
    known = [text for text in rest if text.lower() not in (*_BLANKS, *_MARKERS)]
    fits = are_numbers([first, *known], ".") | are_numbers([first, *known], ",")
    return bool(first) and (first in rest or (len(known) > 0 and bool(fits.all())))


def is_title(first: NDArray, second: NDArray, beneath: NDArray) -> bool:
    """Whether a row with gaps stands above a fuller one that gives names to columns of numbers."""
    named = [k for k, text in enumerate(second.tolist()) if text.strip()]
    if 2 * sum(bool(text.strip()) for text in first.tolist()) > len(named) + 1 or len(beneath) < 3:
        return False
    if any(looks_like_data(second[k], beneath[:, k]) for k in named):
        return False
    words = [k for k in named if second[k].strip().lower() not in (*_BLANKS, *_MARKERS, *_DOUBTFUL)]
    return any(not first[k].strip() and looks_like_data("0", beneath[:, k]) for k in words)
