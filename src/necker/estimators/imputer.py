"""`BoltzmannImputer`: fills the blanks of a table of numbers and categories."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from necker import store
from necker.atomic import PathLike
from necker.engine.workers import check_count, thread_count
from necker.estimators.fitting import check_amount, generator, plain_settings, working
from necker.estimators.frames import as_frame, like, positions
from necker.learning import settling
from necker.learning.columns import Column, as_numbers
from necker.learning.machine import Machine, Values, from_arrays, to_arrays
from necker.learning.panel import Panel
from necker.learning.school import Course, School

# Sweeps of cooling before a completion is drawn.
_DRAWING_SWEEPS = 60


class BoltzmannImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each blank (NaN, None or NA) from the rest of its row, with Boltzmann machines.

    Takes an array or a DataFrame, and returns the same type, columns and dtypes. Known cells never
    change. Text, booleans, the category dtype and numbers with just two values are categories.
    Identifiers, free text and dates are passed through.

    Parameters
    ----------
    categorical : columns, by name or position, whose numbers or text are categories
    ignore : columns to pass through
    hidden : the number of hidden units, of which one is on at a time; 0 leaves only pairwise links
    steps : weight changes for each machine; by default it follows the data
    penalty : a multiple of the usual pull of weights towards zero
    generative : also train a machine for `sample`, which takes several times as long
    threads : cores to use; by default, all. The result does not depend on it
    verbose : True for a progress bar, or a function that takes a stage and the share of it done

    Attributes
    ----------
    report_ : a row for each column: its `kind` and `blanks`, and from a trial on `tested` hidden
        cells, the `error` beside the `baseline` error of mean or mode
    learning_curve_ : rows of (steps, mean log probability of a masked training cell)

    >>> shirts = pd.DataFrame([("red", "S"), ("blue", "L")] * 50 + [(None, "L")])
    >>> BoltzmannImputer(random_state=0).fit_transform(shirts).iloc[-1].tolist()
    ['blue', 'L']
    """

    def __init__(
        self,
        categorical: Any = None,
        *,
        ignore: Any = None,
        hidden: int = 24,
        steps: int | None = None,
        penalty: float = 1.0,
        generative: bool = False,
        random_state: Any = None,
        threads: int | None = None,
        verbose: Any = False,
    ) -> None:
        self.categorical, self.ignore, self.hidden = categorical, ignore, hidden
        self.steps, self.penalty, self.generative = steps, penalty, generative
        self.random_state, self.threads, self.verbose = random_state, threads, verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the known cells of `X`."""
        self._fit(X)
        return self

    def transform(self, X: Any) -> Any:
        """`X` with each blank set to its expected number or its likeliest category."""
        frame = self._frame(X)
        return self._filled(X, frame, self._answers(frame, Column.guess))

    def intervals(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Two copies of `X`, with each blank number at the low or high end of its interval."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}")
        frame = self._frame(X)

        def ends(column: Column, laws: NDArray) -> NDArray | None:
            return np.column_stack(column.scale.interval(laws, level)) if column.scale else None

        found = self._answers(frame, ends).items()
        low, high = (
            like(X, frame, {place: (rows, both[:, end]) for place, (rows, both) in found})
            for end in (0, 1)
        )
        return low, high

    def probabilities(self, X: Any, column: Hashable) -> pd.DataFrame:
        """For each row, the probability of each category of a column; a known cell has 1."""
        frame = self._frame(X)
        (place,) = positions([column], [each.name for each in self._columns], "column")
        if (wanted := self._columns[place]).kind != "category":
            raise ValueError(f"column {column!r} is not a category; its kind is {wanted.kind}")
        shares = (wanted.encode(frame.iloc[:, place])[:, None] == np.arange(wanted.size)) * 1.0
        for rows, laws in self._answers(frame, lambda c, p: p if c is wanted else None).values():
            shares[rows] = laws / laws.sum(axis=1, keepdims=True, dtype=float)
        return pd.DataFrame(shares, frame.index, list(wanted.labels))

    def fit_copies(self, X: Any, copies: int = 5) -> list[Any]:
        """Fit, and return `copies` completions of `X` for multiple imputation.

        Each is drawn from a machine of its own, trained on a bootstrap of the rows, so that the
        copies differ by the doubt about the model as well as by the doubt about each cell.
        """
        copies = check_count(copies, "copies")
        school, frame, tables = self._fit(X), self._frame(X), []
        rng = np.random.default_rng(self._seed)
        with working(self.verbose) as (watch, progress):
            for k in range(copies):
                progress("drawing copies", k / copies)
                drawn = self._drawn(frame, school.resampled(watch), rng) if school else {}
                tables.append(self._filled(X, frame, drawn))
        return tables

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """New rows, after a fit with `generative=True`. Passed-through columns are blank."""
        check_is_fitted(self)
        if self._generator is None:
            raise ValueError(
                "to draw new rows, fit with generative=True, on columns that it models"
            )
        count = check_count(n_samples, "n_samples", least=0)
        rng = generator(self.random_state if random_state is None else random_state)
        with working(False) as (watch, _):
            values = iter(settling.draw(self._generator, count, rng, watch).T)
        cells = {
            each.name: each.cells(each.drawn(next(values), rng)) if each.size else [None] * count
            for each in self._columns
        }
        return pd.DataFrame(cells).infer_objects()

    @property
    def report_(self) -> pd.DataFrame:
        """How each column was read, and how well it is filled."""
        check_is_fitted(self)
        names = pd.Index([each.name for each in self._columns], tupleize_cols=False)
        report = pd.DataFrame(self._marks, names, ["blanks", "tested", "error", "baseline"])
        report.insert(0, "kind", [each.kind for each in self._columns])
        return report.astype({"blanks": int, "tested": int})

    @property
    def categories_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The labels of each column of categories."""
        check_is_fitted(self)
        return {each.name: each.labels for each in self._columns if each.kind == "category"}

    def plot(self, path: PathLike) -> None:
        """Draw the learning curve and the strength of the links, to a .png, .svg or .pdf file."""
        from necker.report.learning import plot_learning

        check_is_fitted(self)
        if self._panel is None:
            raise ValueError("there is nothing to draw: every column was passed through")
        names = [str(each.name) for each in self._columns if each.size]
        plot_learning(Path(path), self.learning_curve_, self._panel.strengths(), names, "strength")

    def save(self, path: PathLike, notes: Mapping[str, Any] | None = None) -> None:
        """Write a model file for `necker.load`. `notes`, any JSON, come back as `notes_`."""
        check_is_fitted(self)
        settings = plain_settings(self)
        for name in ("categorical", "ignore"):
            settings[name] = None if settings[name] is None else np.asarray(settings[name], object)
        details = {
            "settings": settings,
            "columns": [each.record() for each in self._columns],
            "named": hasattr(self, "feature_names_in_"),
            "seed": self._seed,
            "notes": dict(getattr(self, "notes_", {}) if notes is None else notes),
        }
        arrays = {"marks": self._marks, "curve": self.learning_curve_}
        if self._panel:
            machines = [*self._panel.machines, *filter(None, [self._generator])]
            arrays |= to_arrays(machines) | {"votes": self._panel.votes}
        store.write(path, store.Stored("BoltzmannImputer", details, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        """The imputer that `save` described."""
        self, details, arrays = cls(**stored.details["settings"]), stored.details, stored.arrays
        self._columns = [Column.from_record(record) for record in details["columns"]]
        self.n_features_in_, self.notes_ = len(self._columns), details["notes"]
        if details["named"]:
            self.feature_names_in_ = np.array([each.name for each in self._columns], object)
        self._seed, self._marks, self.learning_curve_ = (
            details["seed"],
            arrays["marks"],
            arrays["curve"],
        )
        self._panel, self._generator = None, None
        if sizes := [each.size for each in self._columns if each.size]:
            machines, votes = from_arrays(arrays), arrays["votes"]
            if machines[0].anatomy.sizes[: machines[0].anatomy.visible].tolist() != sizes:
                raise ValueError("its columns do not fit its weights")
            self._panel = Panel(machines[: len(votes)], votes)
            self._generator = next(iter(machines[len(votes) :]), None)
        return self

    def _fit(self, X: Any) -> School | None:
        hidden, threads = check_count(self.hidden, "hidden", least=0), thread_count(self.threads)
        steps = None if self.steps is None else check_count(self.steps, "steps", least=0)
        penalty, frame = check_amount(self.penalty, "penalty"), self._frame(X, reset=True)
        categorical = positions(self.categorical, list(frame), "categorical")
        ignored, named = positions(self.ignore, list(frame), "ignore"), frame is X
        self._columns = [
            Column(name, "ignored")
            if k in ignored
            else Column.of(name, cells, k in categorical, named)
            for k, (name, cells) in enumerate(frame.items())
        ]
        rng, school = generator(self.random_state), None
        self._seed, self.learning_curve_ = int(rng.integers(2**53)), np.zeros((0, 2))
        self._marks = np.tile([0, 0, np.nan, np.nan], (len(self._columns), 1))
        self._marks[:, 0] = frame.isna().sum()
        self._panel, self._generator = None, None
        if places := self._modelled():
            columns, values = [self._columns[k] for k in places], self._values(frame)
            school = School(columns, values, Course(hidden, steps, penalty, threads, rng))
            truth = [
                as_numbers(column.name, frame.iloc[:, k]) if column.scale else cells
                for k, column, cells in zip(places, columns, values.T, strict=True)
            ]
            with working(self.verbose) as (watch, progress):
                self._panel, self._marks[places, 1:] = school.panel(truth, watch, progress)
                if self.generative:
                    anatomy = self._panel.machines[0].anatomy
                    self._generator = school.generator(anatomy, watch, progress)
            self.learning_curve_ = school.curve
        return school

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        frame = as_frame(X, self)
        if frame is X and not reset:  # scikit-learn compares only names that are strings
            names = [each.name for each in self._columns]
            if list(frame) != names and set(frame) == set(names):
                raise ValueError("the columns must be in the same order as they were in fit")
        validate_data(
            self,
            X if frame is X else np.empty((1, frame.shape[1])),
            reset=reset,
            skip_check_array=True,
        )
        return frame

    def _modelled(self) -> list[int]:
        return [k for k, column in enumerate(self._columns) if column.size]

    def _values(self, frame: pd.DataFrame) -> Values:
        values = np.empty((len(frame), len(self._modelled())), np.int16)
        for j, k in enumerate(self._modelled()):
            values[:, j] = self._columns[k].encode(frame.iloc[:, k])
        return values

    def _answers(
        self, frame: pd.DataFrame, ask: Callable[[Column, NDArray], NDArray | None]
    ) -> dict[int, tuple[NDArray, NDArray]]:
        """By the place of a column: its blank rows, and what `ask` makes of their probabilities."""
        places, blank = self._modelled(), frame.isna().to_numpy()
        pieces: dict[int, list[tuple[NDArray, NDArray]]] = {}
        with working(self.verbose) as (watch, progress):
            found = self._panel and self._panel.laws(
                self._values(frame), self._seed, watch, progress
            )
            for j, rows, laws in found or ():
                empty = blank[rows, places[j]]  # not a category that is merely new
                if (answers := ask(self._columns[places[j]], laws[empty])) is not None:
                    pieces.setdefault(places[j], []).append((rows[empty], answers))
        joined = {
            k: [*map(np.concatenate, zip(*parts, strict=True))] for k, parts in pieces.items()
        }
        return {k: (rows, answers) for k, (rows, answers) in joined.items() if len(rows)}

    def _drawn(
        self, frame: pd.DataFrame, machine: Machine, rng: np.random.Generator
    ) -> dict[int, tuple[NDArray, NDArray]]:
        values = self._values(frame)
        rows = np.flatnonzero((values < 0).any(axis=1))
        schedule = np.append(
            settling.cooling(_DRAWING_SWEEPS // 2), np.ones(_DRAWING_SWEEPS // 2, "f")
        )
        with working(False) as (watch, _):
            drawn = settling.settle(
                machine, machine.anatomy.padded(values[rows]), schedule, rng, watch
            )
        return {
            k: (
                rows[values[rows, j] < 0],
                self._columns[k].drawn(drawn[values[rows, j] < 0, j], rng),
            )
            for j, k in enumerate(self._modelled())
        }

    def _filled(
        self, X: Any, frame: pd.DataFrame, answers: dict[int, tuple[NDArray, NDArray]]
    ) -> Any:
        left = [
            f"{column.name!r} ({column.kind})"
            for k, column in enumerate(self._columns)
            if not column.size and column.kind != "ignored" and frame.iloc[:, k].isna().any()
        ]
        if left:
            warnings.warn(f"passed through with their blanks: {', '.join(left)}", stacklevel=3)
        cells = {k: (rows, self._columns[k].cells(new)) for k, (rows, new) in answers.items()}
        return like(X, frame, cells)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_panel")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
