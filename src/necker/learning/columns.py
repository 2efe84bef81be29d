"""What each column of a table is, and its cells as the values of a machine's variable."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.learning.dates import are_dates
from necker.learning.machine import BLANK
from necker.learning.scales import Scale
from necker.model.graph import Floats

MOST_CATEGORIES = 10_000
# Text with more different values than this is free text, unless it is declared categorical.
_MOST_UNDECLARED = 1000
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_TIMES = ("datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period")
_IDENTIFYING = re.compile(
    r"(?i:(.*[\W_])?(id|key|index|row_?names?|row)|no\.?|nr\.?|#|unnamed: \d+)|.*[a-z]I[Dd]"
)


@dataclass(frozen=True, eq=False)
class Column:
    """A "number" with a `scale`, a "category" with `labels`, or a kind that is passed through:
    "identifier", "text", "date", "empty" or "ignored". `whole` numbers have no fractions."""

    name: Hashable
    kind: str
    labels: tuple[Any, ...] = ()
    scale: Scale | None = None
    whole: bool = False

    @classmethod
    def of(cls, name: Hashable, cells: pd.Series, categorical: bool, named: bool) -> Self:
        """Tell a column's kind. Numbers can be identifiers only in a table that is `named`."""
        known = cells.dropna()
        if not len(known):
            return cls(name, "empty")
        held = pd.api.types.infer_dtype(known)
        if held == "complex":
            raise ValueError(f"Complex data not supported, as in column {name!r}")
        if held in _TIMES and not categorical:
            return cls(name, "date")
        if held in _NUMERIC and not categorical:
            numbers = as_numbers(name, known)
            scale, whole = Scale.of(numbers), bool((numbers == numbers.round()).all())
            if named and whole and _identifies(name, numbers, np.flatnonzero(cells.notna())):
                return cls(name, "identifier")
            if len(scale.lows) != 2 or (len(numbers) < 10 and scale.lows.tolist() != [0, 1]):
                return cls(name, "number", scale=scale, whole=whole)
        try:
            labels = tuple(pd.factorize(known, sort=True)[1].tolist())
        except TypeError as error:
            cause = "each argument must be a string, a number or a boolean"
            raise TypeError(f"in column {name!r}, {cause}: {error}") from None
        if not categorical and held != "categorical":
            if are_dates(labels):
                return cls(name, "date")
            if len(labels) == len(known) >= 8:
                return cls(name, "identifier")
            if len(labels) > min(max(20, len(known) / 2), _MOST_UNDECLARED):
                return cls(name, "text")
        if len(labels) > MOST_CATEGORIES:
            limit = f"more than the limit of {MOST_CATEGORIES:,}; ignore it"
            raise ValueError(f"column {name!r} has {len(labels):,} categories, {limit}")
        return cls(name, "category", labels)

    @property
    def size(self) -> int:
        """The number of values of the column's variable; 0 if it is passed through."""
        return len(self.scale.lows if self.scale else self.labels)

    def encode(self, cells: pd.Series) -> NDArray:
        """The value of each cell. A category that was never seen says nothing, like a blank."""
        if self.scale is None:
            codes, seen = pd.factorize(cells)
            places = {label: k for k, label in enumerate(self.labels)}
            return np.array([*(places.get(label, BLANK) for label in seen.tolist()), BLANK])[codes]
        numbers = as_numbers(self.name, cells)
        return np.where(np.isnan(numbers), BLANK, self.scale.locate(numbers))

    def code(self, shares: Floats, detail: int) -> Floats:
        """A centred code for each value, with more units for more `detail`, from 1 to 8.

        Categories have a unit each, the commonest first; any others keep only a bias.
        """
        if len(shares) <= 2:
            return (np.eye(len(shares)) - shares)[:, -1:] * np.sqrt(2)
        if self.scale:
            return self.scale.code(shares, detail)
        common = np.argsort(-shares, kind="stable")[: self.width(detail)]
        return (np.arange(len(shares))[:, None] == common) - shares[common]

    def width(self, detail: int) -> int:
        """The most units in the column's code."""
        if self.size <= 2:
            return 1
        return min(self.size - 1, detail) if self.scale else min(self.size, detail**3 + 2)

    def guess(self, laws: NDArray) -> NDArray:
        """From the probabilities of the values: the mean number, or the likeliest category."""
        if self.scale is None:
            return laws.argmax(axis=1)
        means = np.einsum("rv,v->r", laws, self.scale.means) / laws.sum(axis=1, dtype=float)
        return np.clip(means, self.scale.lows[0], self.scale.highs[-1])

    def drawn(self, values: NDArray, rng: np.random.Generator) -> NDArray:
        """For drawn values: a number from within each bin, or the categories as they are."""
        if self.scale is None:
            return values
        numbers = self.scale.within(values, rng.random(len(values)))
        return numbers.round() if self.whole else numbers

    def cells(self, answers: NDArray) -> NDArray:
        """What `guess` or `drawn` gave, as the table would hold it."""
        return answers if self.scale else np.fromiter(self.labels, object)[answers.astype(int)]

    def record(self) -> dict[str, Any]:
        """The column as JSON."""
        return {**vars(self), "scale": self.scale and vars(self.scale)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Undo `record`."""
        bins = record["scale"] and [record["scale"][part] for part in ("lows", "means", "highs")]
        scale = Scale(*np.array(bins, float)) if bins else None
        name = tuple(record["name"]) if isinstance(record["name"], list) else record["name"]
        return cls(name, record["kind"], tuple(record["labels"]), scale, record["whole"])


def as_numbers(name: Hashable, cells: pd.Series) -> Floats:
    """A column's finite numbers, with NaN for its blanks."""
    try:
        numbers = cells.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} should hold numbers: {error}") from None
    for row in np.flatnonzero(abs(numbers) > 1e150)[:1]:
        raise ValueError(
            f"column {name!r} holds {numbers[row]} in row {cells.index[row]}; a number must be "
            "finite and below 1e150, and a blank is NaN"
        )
    return numbers


def _identifies(name: Hashable, numbers: Floats, rows: NDArray) -> bool:
    """Whether whole numbers count the rows, or all differ and have the name of an identifier."""
    if _IDENTIFYING.fullmatch(str(name)):
        return len(np.unique(numbers)) == len(numbers) > 2
    return len(numbers) >= 20 and np.ptp(numbers - rows) == 0 and abs(numbers[0] - rows[0]) <= 1
