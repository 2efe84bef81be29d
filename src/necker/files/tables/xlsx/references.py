"""Which cells a formula may read."""

import re
from contextlib import suppress
from functools import lru_cache

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import FORMULAE, range_boundaries

from necker.files.tables.xlsx.package import Package
from necker.files.tables.xlsx.worksheet import MAX_ROWS

# A sheet's number, the first row and column, and the two that lie just beyond.
Area = tuple[int, int, int, int, int]
_PLAIN_FUNCTIONS = FORMULAE - {"INDIRECT", "OFFSET"}
# These stretch their last range to the size of their first.
_STRETCHING = re.compile(r"(?i)\b(SUMIF|AVERAGEIF|LOOKUP)\(")
# A range in another workbook, or a variable of LET or LAMBDA.
_NO_CELLS = re.compile(r"'?\[[1-9]\d*\].*!|_xlpm\.")
_BRACKETED = re.compile(r"\[((?:'.|[^]['])+)\]")
_UNRESOLVED = LookupError, ValueError, TokenizerError, TranslatorError, AssertionError


class References:
    """A formula that cannot be resolved is taken to read all of the sheet numbered `home`."""

    def __init__(self, package: Package, home: int) -> None:
        self._sheets = {title.casefold(): k for k, title in enumerate(package.sheets)}
        self._names, self._tables = package.names(), package.tables()
        self._named: dict[tuple[int, str], list[Area]] = {}
        self.anything = [(home, 0, 0, MAX_ROWS, MAX_ROWS)]

    def of(self, formula: str, sheet: int, row: int, moved: tuple[int, int]) -> list[Area]:
        """What a formula in `row` reads, once it is `moved` by some rows and columns."""
        with suppress(*_UNRESOLVED):
            areas: list[Area] = []
            for text, stretched in _operands(formula):
                text = Translator.translate_range(text, *moved) if any(moved) else text
                found = self._resolve(text, sheet, row)
                if stretched and areas:
                    tall, wide = (max(area[k + 2] - area[k] for area in areas) for k in (1, 2))
                    found = [
                        (s, r, c, max(r2, r + tall), max(c2, c + wide)) for s, r, c, r2, c2 in found
                    ]
                areas += found
            return areas
        return self.anything

    def _resolve(self, text: str, sheet: int, row: int) -> list[Area]:
        if _NO_CELLS.match(text):
            return []
        title, text = Translator.strip_ws_name(text.casefold())
        titles = title[:-1].strip("'").replace("''", "'").split(":")
        ends = [self._sheets[each] for each in titles] if title else [sheet]
        if (ends[0], text) in self._names or (None, text) in self._names:
            return self._defined(text, ends[0])
        if text.partition("[")[0] in self._tables:
            return [self._in_table(text, row)]
        left, top, right, bottom = range_boundaries(text)
        if not (left and top) and ":" not in text:
            raise KeyError(text)
        top, bottom = sorted((top or 1, bottom or MAX_ROWS))
        left, right = sorted((left or 1, right or MAX_ROWS))
        return [(k, top - 1, left - 1, bottom, right) for k in range(min(ends), max(ends) + 1)]

    def _defined(self, name: str, sheet: int) -> list[Area]:
        if (sheet, name) not in self._named:
            self._named[sheet, name] = self.anything  # as it stays if it fails, or names itself
            formula = self._names.get((sheet, name)) or self._names[None, name]
            # A reference without $ moves with the cell that uses the name.
            if all(Translator.translate_range(x, 1, 1) == x for x, _ in _operands(formula)):
                self._named[sheet, name] = list(set(self.of(formula, sheet, -1, (0, 0))))
        return self._named[sheet, name]

    def _in_table(self, text: str, row: int) -> Area:
        sheet, (top, left, bottom, right), columns = self._tables[text.partition("[")[0]]
        parts = _BRACKETED.findall(text)
        if chosen := [columns[re.sub("'(.)", r"\1", x)] for x in parts if x[0] != "#"]:
            left, right = left + min(chosen), left + max(chosen) + 1
        rows = [part for part in parts if part[0] == "#"]
        if rows == ["#this row"] and row >= 0:
            top, bottom = row, row + 1
        return sheet, top, left, top + 1 if rows == ["#headers"] else bottom, right


@lru_cache(1024)
def _operands(formula: str) -> list[tuple[str, bool]]:
    """Each reference, and whether its function may stretch it."""
    tokens = [token for token in Tokenizer(f"={formula}").items if token.type != Token.WSPACE]
    for token in tokens:
        if token.type == Token.FUNC and token.subtype == Token.OPEN:
            name = token.value[:-1].upper()
            if name not in _PLAIN_FUNCTIONS and not name.startswith("_XLFN."):
                raise KeyError(name)  # also a macro, or a range that ends at a function's result
    stretching = bool(_STRETCHING.search(formula))
    return [
        (token.value, stretching and after.value == ")")
        for token, after in zip(tokens, tokens[1:] + tokens[-1:], strict=True)
        if token.subtype == Token.RANGE
    ]
