"""The type of each column of a table, and its cells as the values of a machine's variable."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.tables.dates import are_dates
from necker.imputation.bins import Bins
from necker.learning.layout import BLANK
from necker.model.arrays import Floats

MOST_CATEGORIES = 10_000
# Text with more different values than this is free text, unless it is declared categorical.
_MOST_UNDECLARED = 1000
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_DURATIONS = ("timedelta64", "timedelta")
_TIMES = ("datetime64", "datetime", "date", "time", "period")
_SECOND = pd.Timedelta(seconds=1)
# Floats hold every whole number up to this one.
_EXACT = 2**53
# Names of whole numbers that are labels; and of those that are, if they never repeat.
_LABELLING = re.compile(r"(?i:(.*[\W_])?(id|(zip|post|postal)[\W_]?code)|zip)|.*[a-z]I[Dd]")
_COUNTING = re.compile(
    r"(?i:(.*[\W_])?(key|row_?(names?|index))|index|row|nr\.?|#|unnamed: \d+)|[Nn]o\.?|NO\."
)
# Minutes on the phone are a measure, so these names count only for numbers of this many digits.
_DIGITS = {"phone": range(7, 16), "zip": range(4, 6)}
# A measure may rise by 1 in each row, as a counter does.
_MEASURING = re.compile(
    r"(?i)(.*[\W_])?((sec(ond)?|min(ute)?|hour|day|week|month|quarter|year|period|step|epoch)s?"
    r"|time|t|age|dose)([\W_].*)?"
)

# A column's cells: a NumPy array, or one of pandas's own.
Cells = Any


@dataclass(frozen=True, eq=False)
class Column:
    """A "number" or "duration" with `bins`, a "category" with `labels`, or a kind that is passed
    through: "identifier", "text", "date", "empty" or "ignored".

    `whole` numbers have no fractions. Those too large for floats are counted from `origin`, and
    durations in seconds.
    """

    name: Hashable
    kind: str
    labels: tuple[Any, ...] = ()
    bins: Bins | None = None
    whole: bool = False
    origin: int = 0

    @classmethod
    def of(cls, name: Hashable, cells: Cells, categorical: bool, named: bool) -> Self:
        """Tell a column's kind. Numbers can be identifiers only in a table that is `named`."""
        rows = np.flatnonzero(~pd.isna(cells))
        if not len(rows):
            return cls(name, "empty")
        known = cells[rows]
        held = pd.api.types.infer_dtype(known)
        if held == "complex":
            raise ValueError(f"Complex data not supported, as in column {name!r}")
        if held in _TIMES and not categorical:
            return cls(name, "date")
        labelling = False
        if held in _NUMERIC + _DURATIONS and not categorical:
            huge = held == "integer" and max(int(known.max()), -int(known.min())) > _EXACT
            kind = "duration" if held in _DURATIONS else "number"
            column = cls(name, kind, origin=int(known.min()) if huge else 0)
            numbers = column.numbers(cells)[rows]
            bins, whole = Bins.of(numbers), bool((numbers == numbers.round()).all())
            if named and whole and kind == "number":
                if _counts_rows(name, numbers, rows):
                    return cls(name, "identifier")
                labelling = _labels_things(str(name), numbers)
            pair = len(bins.lows) == 2 and (len(numbers) >= 10 or bins.lows.tolist() == [0, 1])
            if not (pair or labelling):
                return replace(column, bins=bins, whole=whole)
        try:
            codes, labels = pd.factorize(known, sort=True)
        except (TypeError, NotImplementedError) as error:
            cause = "each argument must be a string, a number or a boolean"
            raise TypeError(f"in column {name!r}, {cause}: {error}") from None
        if not categorical and held != "categorical":
            if are_dates(labels):
                return cls(name, "date")
            # Good-Turing: the share of singletons is the chance that a blank is a new value.
            mostly_new = 2 * (np.bincount(codes) == 1).sum() > len(known) > 2
            if mostly_new or len(labels) > min(max(20, len(known) / 2), _MOST_UNDECLARED):
                return cls(name, "identifier" if labelling or len(labels) == len(known) else "text")
        if len(labels) > MOST_CATEGORIES:
            limit = f"more than the limit of {MOST_CATEGORIES:,}; ignore it"
            raise ValueError(f"column {name!r} has {len(labels):,} categories, {limit}")
        return cls(name, "category", tuple(labels.tolist()))

    @property
    def size(self) -> int:
        """The number of values of the column's variable; 0 if it is passed through."""
        return len(self.bins.lows if self.bins else self.labels)

    def numbers(self, cells: Cells) -> Floats:
        """The cells as finite numbers, with NaN for blanks."""
        try:
            numbers = self._floats(cells)
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {self.name!r} should hold {self.kind}s: {error}") from None
        if (large := abs(numbers) > 1e150).any():
            raise ValueError(
                f"column {self.name!r} holds {numbers[large][0]} in row {large.argmax()}; a number "
                "must be finite and below 1e150, and a blank is NaN"
            )
        return numbers

    def _floats(self, cells: Cells) -> Floats:
        numbers, known = np.full(len(cells), np.nan), ~pd.isna(cells)
        cells, held = cells[known], pd.api.types.infer_dtype(cells)
        if not len(cells):
            return numbers
        if held in _TIMES or (held in _DURATIONS) != (self.kind == "duration"):
            raise TypeError(f"got {cells[0]!r}")
        if self.kind == "duration":
            cells = pd.to_timedelta(np.asarray(cells)) / _SECOND
        numbers[known] = [x - self.origin for x in cells.tolist()] if self.origin else cells
        return numbers

    def encode(self, cells: Cells) -> NDArray:
        """The value of each cell of categories. One that was never seen is `BLANK`."""
        places = {label: k for k, label in enumerate(self.labels)}
        codes, seen = pd.factorize(cells)
        return np.array([*(places.get(x, BLANK) for x in seen.tolist()), BLANK])[codes]

    def code(self, shares: Floats, detail: int) -> Floats:
        """A centred code for each value, with more units for more `detail`, from 1 to 8.

        Categories have a unit each, the commonest first; any others keep only a bias.
        """
        if len(shares) <= 2:
            return (np.eye(len(shares)) - shares)[:, -1:] * np.sqrt(2)
        if self.bins:
            return self.bins.code(shares, detail)
        common = np.argsort(-shares, kind="stable")[: self.width(detail)]
        return (np.arange(len(shares))[:, None] == common) - shares[common]

    def width(self, detail: int) -> int:
        """The most units in the column's code."""
        if self.size <= 2:
            return 1
        return min(self.size - 1, detail) if self.bins else min(self.size, detail**3 + 2)

    def estimate(self, marginals: NDArray) -> NDArray:
        """From the probabilities of the values: the mean number, or the likeliest category."""
        if self.bins is None:
            return marginals.argmax(axis=1)
        means = np.einsum("rv,v->r", marginals, self.bins.means) / marginals.sum(
            axis=1, dtype=float
        )
        return np.clip(means, self.bins.lows[0], self.bins.highs[-1])

    def drawn(self, values: NDArray, rng: np.random.Generator) -> NDArray:
        """For drawn values: a number from within each bin, or the categories as they are."""
        if self.bins is None:
            return values
        numbers = self.bins.within(values, rng.random(len(values)))
        return numbers.round() if self.whole else numbers

    def snapped(self, numbers: Floats, slacks: Floats) -> Floats:
        """Numbers moved into the range seen, and to whole numbers, where `slacks` allow."""
        assert self.bins is not None
        low, high = self.bins.lows[0], self.bins.highs[-1]
        slacks = slacks + 1e-12 * max(-low, high)
        inside = np.clip(numbers, low, high)
        numbers = np.where(abs(inside - numbers) <= slacks, inside, numbers)
        nearest = numbers.round()
        return np.where(self.whole & (abs(nearest - numbers) <= slacks), nearest, numbers)

    def cells(self, answers: NDArray, like: Cells = None) -> NDArray:
        """What `estimate` or `drawn` gave, as a column such as `like` would hold it."""
        if self.bins is None:
            return np.fromiter(self.labels, object)[answers.astype(int)]
        if self.kind == "duration":
            seconds = answers.round(0 if self.whole else 6)
            return np.array(pd.to_timedelta(seconds, "s").round("us"), object)
        held = "floating" if like is None else pd.api.types.infer_dtype(like)
        if self.origin or (held == "integer" and (self.whole or like.dtype != object)):
            # The float nearest to the greatest integer of a type lies beyond it.
            answers = np.where(abs(answers) > _EXACT, np.nextafter(answers, 0), answers)
            return np.array([self.origin + round(x) for x in answers.tolist()], object)
        if held == "decimal":
            places = max(-x.as_tuple().exponent for x in like[~pd.isna(like)][:1000])
            return np.array([round(Decimal(x), places) for x in answers.tolist()], object)
        return answers

    def record(self) -> dict[str, Any]:
        """The column as the details of a model file, with only the number of its bins."""
        return vars(self) | {"scale": None, "bins": self.size if self.bins else 0}

    @classmethod
    def from_record(cls, record: dict[str, Any], edges: Floats) -> Self:
        """Undo `record`. `edges` has the three rows of `Bins`, which format 1 has in "scale"."""
        if record["scale"]:
            edges = np.array([record["scale"][part] for part in ("lows", "means", "highs")], float)
        bins = Bins(*edges) if edges.size else None
        name, labels = record["name"], tuple(record["labels"])
        name = tuple(name) if isinstance(name, list) else name  # as format 1 has it
        return cls(name, record["kind"], labels, bins, record["whole"], record.get("origin", 0))


def _labels_things(name: str, numbers: Floats) -> bool:
    """Whether whole numbers have the name of a label, and look like one if the name may mislead."""
    digits = _DIGITS.get(re.split(r"[\W_]", name.lower())[-1], ())
    usual = len(f"{np.median(numbers):.0f}")
    return bool(_LABELLING.fullmatch(name)) or usual in digits


def _counts_rows(name: Hashable, numbers: Floats, rows: NDArray) -> bool:
    """Whether whole numbers count the rows, or all differ and have the name of a counter."""
    if _COUNTING.fullmatch(str(name)):
        return len(np.unique(numbers)) == len(numbers) > 2
    in_step = len(numbers) >= 20 and np.ptp(numbers - rows) == 0 and abs(numbers[0] - rows[0]) <= 1
    return bool(in_step) and not _MEASURING.fullmatch(str(name))
