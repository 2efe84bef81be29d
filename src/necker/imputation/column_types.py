"""The type of each column of a table, and its cells as the values of a machine's variable."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker.files.tables.dates import are_dates
from necker.imputation.bins import Bins, outliers
from necker.learning.layout import BLANK
from necker.model.arrays import Floats

MOST_CATEGORIES = 10_000
# Text with more different values than this is free text, unless it is declared categorical.
MOST_UNDECLARED = 1000
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_DURATIONS = ("timedelta64", "timedelta")
_TIMES = ("datetime64", "datetime", "date", "time", "period")
_SECOND = pd.Timedelta(seconds=1)
# Floats hold every whole number up to this one.
_EXACT = 2**53
_MOST_PLACES = 8
# A long tail reaches this many interquartile ranges from the median.
_LONG_TAIL, _TRIMMED_BELOW = 8, 0.03
# A column is nearly empty with fewer known cells than this, and this many blanks for each.
_FEW_CELLS, _BLANKS_EACH = 20, 4
# Among ticks, another mark is a stray if it has so few cells, and all strays so small a share.
_STRAY_CELLS, _STRAY_SHARE = 2, 0.1

# A column's cells: a NumPy array, or one of pandas's own.
Cells = Any


@dataclass(frozen=True, eq=False)
class Column:
    """A "number" or "duration" with `bins`, a "category" with `labels`, or a kind that is passed
    through: "identifier", "text", "date", "ticks", "sparse", "empty" or "ignored".

    `whole` numbers have no fractions. Those too large for floats are counted from `origin`, and
    durations in seconds. `places` are the decimal places that all numbers fit, if any do. A number
    with `levels` is filled with one of those only. For one that is `long_tailed`, see `_trimmed`.
    """

    name: Hashable
    kind: str
    labels: tuple[Any, ...] = ()
    bins: Bins | None = None
    whole: bool = False
    origin: int = 0
    places: int | None = None
    long_tailed: bool = False
    levels: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, name: Hashable, cells: Cells, categorical: bool) -> Self:
        """Tell a column's kind from its own cells. A `categorical` one is taken at its word."""
        column = cls._by_type(name, cells, categorical)
        blanks = int(pd.isna(cells).sum())
        if categorical or not (column.size and blanks):
            return column
        known = len(cells) - blanks
        # With one mark only, a blank may well mean "no". Any number but 1 may be a constant.
        if column.size == 1 and (column.labels or column.extremes[0] == 1 or blanks > known):
            return cls(name, "ticks")
        if column.labels and _is_one_mark(cells, blanks > known):
            return cls(name, "ticks")
        if known < min(_FEW_CELLS, blanks / _BLANKS_EACH):
            return cls(name, "sparse")
        return column

    @classmethod
    def _by_type(cls, name: Hashable, cells: Cells, categorical: bool) -> Self:
        rows = np.flatnonzero(~pd.isna(cells))
        if not len(rows):
            return cls(name, "empty")
        known = cells[rows]
        held = pd.api.types.infer_dtype(known)
        if held == "complex":
            raise ValueError(f"Complex data not supported, as in column {name!r}")
        if held in _TIMES and not categorical:
            return cls(name, "date")
        if held in _NUMERIC + _DURATIONS and not categorical:
            huge = held == "integer" and max(int(known.max()), -int(known.min())) > _EXACT
            kind = "duration" if held in _DURATIONS else "number"
            column = cls(name, kind, origin=int(known.min()) if huge else 0)
            numbers = column.numbers(cells)[rows]
            two = np.unique(numbers).tolist()
            if not (len(two) == 2 and (len(numbers) >= 10 or two == [0, 1])):
                usual, places = numbers[~outliers(numbers)], _places(numbers)
                column = replace(column, bins=Bins.of(usual), whole=places == 0, places=places)
                return replace(column, long_tailed=_is_long_tailed(usual))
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
            if mostly_new or len(labels) > min(max(20, len(known) / 2), MOST_UNDECLARED):
                return cls(name, "identifier" if len(labels) == len(known) else "text")
        if len(labels) > MOST_CATEGORIES:
            limit = f"more than the limit of {MOST_CATEGORIES:,}; ignore it"
            raise ValueError(f"column {name!r} has {len(labels):,} categories, {limit}")
        return cls(name, "category", tuple(labels.tolist()))

    @property
    def size(self) -> int:
        """The number of values of the column's variable; 0 if it is passed through."""
        return len(self.bins.lows if self.bins else self.labels)

    @property
    def extremes(self) -> tuple[float, float]:
        """The least and greatest number seen, without outliers; or the first and last code."""
        return (self.bins.lows[0], self.bins.highs[-1]) if self.bins else (0.0, self.size - 1.0)

    @property
    def step(self) -> float:
        """A unit of the last decimal place, or a millionth of the range if there is none."""
        low, high = self.extremes
        return 1e-6 * (high - low) if self.places is None else 10.0**-self.places

    def floats(self, cells: Cells) -> Floats:
        """The numbers, or the codes of the categories; NaN for blanks and for unseen categories."""
        if self.bins:
            return self.numbers(cells)
        places = {label: k for k, label in enumerate(self.labels)}
        codes, seen = pd.factorize(cells)
        return np.array([*(places.get(x, np.nan) for x in seen.tolist()), np.nan])[codes]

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

    def values(self, floats: Floats) -> NDArray:
        """What `floats` gave, as values of the column's variable."""
        return np.where(np.isnan(floats), BLANK, self.bins.locate(floats) if self.bins else floats)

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
        marginals = self._trimmed(marginals)
        means = np.einsum("rv,v->r", marginals, self.bins.means) / marginals.sum(
            axis=1, dtype=float
        )
        return np.clip(means, self.bins.lows[0], self.bins.highs[-1])

    def _trimmed(self, marginals: NDArray) -> NDArray:
        """Probabilities in which those far below a row's greatest are made smaller still.

        The penalties leave every bin a little probability, and far out that would sway the mean.
        """
        if not self.long_tailed:
            return marginals
        shares = marginals.astype(float)
        shares *= shares / (shares + _TRIMMED_BELOW * shares.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    def variance(self, marginals: NDArray) -> Floats:
        """The expected squared error of a number, or the Brier score of the categories."""
        if self.bins is None:
            return np.maximum(1 - (marginals.astype(float) ** 2).sum(axis=1), 0)
        offsets = self.bins.means - self.estimate(marginals)[:, None]
        return (
            self._trimmed(marginals) * (offsets**2 + (self.bins.highs - self.bins.lows) ** 2 / 12)
        ).sum(axis=1)

    def rounded(self, numbers: Floats) -> Floats:
        """Numbers with the column's decimal places."""
        return numbers if self.places is None else numbers.round(self.places)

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
        nearest = numbers.round() if self.whole else self.rounded(numbers)
        slacks = slacks if self.whole else 1e-12 * abs(numbers)
        return np.where(abs(nearest - numbers) <= slacks, nearest, numbers)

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
        later = {key: record[key] for key in ("origin", "places", "long_tailed") if key in record}
        levels = np.array(record.get("levels", []), float)
        return cls(name, record["kind"], labels, bins, record["whole"], levels=levels, **later)


def _is_one_mark(cells: Cells, mostly_blank: bool) -> bool:
    """Whether texts differ only in case and spaces, or, if `mostly_blank`, in a few strays."""
    counts: Counter[str] = Counter()
    for label, count in pd.Series(cells).value_counts().items():
        if not isinstance(label, str):
            return False
        counts[label.strip().casefold()] += count
    commonest, *others = sorted(counts.values(), reverse=True)
    if not any(others):
        return True
    return mostly_blank and others[0] <= _STRAY_CELLS and sum(others) <= _STRAY_SHARE * commonest


def _is_long_tailed(numbers: Floats) -> bool:
    low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.75])
    return bool(0 < _LONG_TAIL * (high - low) < abs(numbers - middle).max())


def _places(numbers: Floats) -> int | None:
    """The fewest decimal places that hold every number exactly."""
    some = numbers[:100]
    for places in range(_MOST_PLACES + 1):
        if (some == some.round(places)).all() and (numbers == numbers.round(places)).all():
            return places
    return None
