"""The work of `BoltzmannImputer`, apart from scikit-learn, whose import the commands are spared."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker import store
from necker.atomic import PathLike
from necker.estimators.frames import Sheet, check_names, positions
from necker.learning import settling
from necker.learning.columns import Column
from necker.learning.equations import first_breach
from necker.learning.school import Course, School
from necker.learning.table_model import Answers, Evidence, TableModel
from necker.runtime.fitting import check_amount, generator, plain_settings, working
from necker.runtime.threads import check_count, thread_count


class TableFiller:
    """Takes the arguments of `BoltzmannImputer`, and has its methods."""

    notes_: dict[str, Any]
    n_features_in_: int
    feature_names_in_: NDArray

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
        """Learn from the known cells of `X`; `y` is ignored."""
        self._fit(X)
        return self

    def transform(self, X: Any) -> Any:
        """`X` with each blank set to its expected number or its likeliest category."""
        sheet, given = self._read(X)
        self._warn_of_blanks(sheet)
        return self._filled(sheet, given, self._answers(given, Column.guess))

    def intervals(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Two copies of `X`, with each blank number at the low or the high end of an interval.

        The interval is central, and holds the true number with probability `level`.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}")
        sheet, given = self._read(X)

        def ends(column: Column, laws: NDArray) -> NDArray | None:
            return np.column_stack(column.scale.interval(laws, level)) if column.scale else None

        found = self._answers(given, ends).items()
        low, high = (
            self._filled(sheet, given, {k: (rows, both[:, end]) for k, (rows, both) in found}, side)
            for end, side in enumerate((-level, level))
        )
        return low, high

    def probabilities(self, X: Any, column: Hashable) -> pd.DataFrame:
        """For each row of `X`, the probability of each category of `column`; a known one has 1."""
        sheet, given = self._read(X)
        (place,) = positions([column], [each.name for each in self._model.columns], "column")
        if (wanted := self._model.columns[place]).kind != "category":
            raise ValueError(f"column {column!r} is not a category; its kind is {wanted.kind}")
        shares = (wanted.encode(sheet.columns[place])[:, None] == np.arange(wanted.size)) * 1.0
        for rows, laws in self._answers(given, lambda c, p: p if c is wanted else None).values():
            shares[rows] = laws / laws.sum(axis=1, keepdims=True, dtype=float)
        return pd.DataFrame(shares, X.index if sheet.is_frame else None, list(wanted.labels))

    def fit_copies(self, X: Any, copies: int = 5) -> list[Any]:
        """Fit, and return `copies` completions of `X` for multiple imputation.

        Each is drawn from a machine of its own, trained on a bootstrap of the rows, so that the
        copies differ by the doubt about the model as well as by the doubt about each cell.
        """
        copies = check_count(copies, "copies")
        school, (sheet, given), tables = self._fit(X), self._read(X), []
        self._warn_of_blanks(sheet)
        model, rng = self._model, np.random.default_rng(self._model.seed)
        with working(self.verbose) as (budget, progress):
            for k in range(copies):
                progress("drawing copies", k / copies)
                drawn = (
                    model.completion(given, school.resampled(budget), rng, budget) if school else {}
                )
                tables.append(self._filled(sheet, given, drawn))
        return tables

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """`n_samples` new rows, after a fit with `generative=True`.

        Passed-through columns are blank. `random_state` stands in for the imputer's own.
        """
        model = self._fitted()
        if model.generator is None:
            raise ValueError(
                "to draw new rows, fit with generative=True, on columns that it models"
            )
        count = check_count(n_samples, "n_samples", least=0)
        rng = generator(self.random_state if random_state is None else random_state)
        with working(False) as (budget, _):
            values = iter(settling.draw(model.generator, count, rng, budget).T)
        cells = {
            each.name: each.cells(each.drawn(next(values), rng)) if each.size else [None] * count
            for each in model.columns
        }
        return pd.DataFrame(cells).infer_objects()

    @property
    def report_(self) -> pd.DataFrame:
        """How each column was read, and how well it is filled."""
        model = self._fitted()
        names = pd.Index([each.name for each in model.columns], tupleize_cols=False)
        report = pd.DataFrame(model.marks, names, ["blanks", "tested", "error", "baseline"])
        report.insert(0, "kind", [each.kind for each in model.columns])
        return report.astype({"blanks": int, "tested": int})

    @property
    def categories_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The labels of each column of categories."""
        return {each.name: each.labels for each in self._fitted().columns if each.labels}

    @property
    def learning_curve_(self) -> NDArray:
        """Rows of (steps, mean log probability of a masked training cell), for one machine."""
        return self._fitted().curve

    def plot(self, path: PathLike) -> None:
        """Draw the learning curve and the links' strength to `path`, a .png, .svg or .pdf file."""
        from necker.report.learning import plot_learning

        model = self._fitted()
        if model.panel is None:
            raise ValueError("there is nothing to draw: every column was passed through")
        names = [str(each.name) for each in model.columns if each.size]
        plot_learning(Path(path), model.curve, model.panel.strengths(), names, "strength")

    def save(self, path: PathLike, notes: Mapping[str, Any] | None = None) -> None:
        """Write a model file to `path`, for `necker.load`. `notes`, any JSON, become `notes_`."""
        (details, arrays), settings = self._fitted().stored(), plain_settings(self)
        for name in ("categorical", "ignore"):
            if np.iterable(settings[name]) and not isinstance(settings[name], str):
                settings[name] = list(settings[name])
        notes = dict(getattr(self, "notes_", {}) if notes is None else notes)
        named = all(isinstance(each.name, str) for each in self._model.columns)
        details |= {"settings": settings, "named": named, "notes": notes}
        store.write(path, store.Stored("BoltzmannImputer", details, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        """The imputer that `save` described in `stored`."""
        self, details = cls(**stored.details["settings"]), stored.details
        self._model, self.notes_ = TableModel.from_stored(details, stored.arrays), details["notes"]
        self.n_features_in_ = len(self._model.columns)
        if details["named"]:
            self.feature_names_in_ = np.array([each.name for each in self._model.columns], object)
        return self

    def _fitted(self) -> TableModel:
        return self._model

    def _sheet(self, X: Any, reset: bool) -> Sheet:
        sheet = Sheet.of(X, self)
        if sheet.named and not reset:
            check_names(sheet.names, [each.name for each in self._model.columns])
        return sheet

    def _fit(self, X: Any) -> School | None:
        self.__dict__.pop("_model", None)  # a fit that fails leaves no half of an older one
        course = Course(
            check_count(self.hidden, "hidden", least=0),
            None if self.steps is None else check_count(self.steps, "steps", least=0),
            check_amount(self.penalty, "penalty"),
            self.generative,
            thread_count(self.threads),
            generator(self.random_state),
        )
        sheet = self._sheet(X, reset=True)
        categorical = positions(self.categorical, sheet.names, "categorical")
        ignored = positions(self.ignore, sheet.names, "ignore")
        columns = [
            Column(name, "ignored")
            if k in ignored
            else Column.of(name, cells, k in categorical, sheet.named)
            for k, (name, cells) in enumerate(zip(sheet.names, sheet.columns, strict=True))
        ]
        with working(self.verbose) as (budget, progress):
            model, school = TableModel.learn(columns, sheet.columns, course, budget, progress)
        self._model = model
        return school

    def _read(self, X: Any) -> tuple[Sheet, Evidence]:
        model, sheet = self._fitted(), self._sheet(X, reset=False)
        given = model.read(sheet.columns)
        new = (given.values < 0) & ~given.blank
        for j in np.flatnonzero(new.any(axis=0)):
            column = model.columns[model.modelled[j]]
            cell = sheet.columns[model.modelled[j]][new[:, j]][:1].tolist()[0]
            cause = f"column {column.name!r} holds {cell!r}"
            if all(isinstance(label, str) != isinstance(cell, str) for label in column.labels):
                raise ValueError(f"{cause}, but in fit it held such as {column.labels[0]!r}")
            message = f"{cause}, which fit never saw; such cells stay, and tell the model nothing"
            warnings.warn(message, stacklevel=3)
        if model.equations:
            self._warn_of_breach(given)
        return sheet, given

    def _warn_of_breach(self, given: Evidence) -> None:
        model = self._model
        if breach := first_breach(model.equations, np.where(given.blank, np.nan, given.numbers)):
            law, row = breach
            names = [
                model.columns[model.modelled[j]].name for j in sorted([law.target, *law.terms])
            ]
            warnings.warn(
                f"row {row} breaks the equation that held among {names} in fit, and by which "
                "blanks are worked out; fit again if it holds no longer",
                stacklevel=4,
            )

    def _answers(
        self, given: Evidence, ask: Callable[[Column, NDArray], NDArray | None]
    ) -> Answers:
        with working(self.verbose) as (budget, progress):
            return self._model.answers(given, ask, thread_count(self.threads), budget, progress)

    def _warn_of_blanks(self, sheet: Sheet) -> None:
        left = [
            f"{column.name!r} ({column.kind})"
            for column, cells in zip(self._model.columns, sheet.columns, strict=True)
            if not column.size and column.kind != "ignored" and pd.isna(cells).any()
        ]
        if left:
            warnings.warn(f"passed through with their blanks: {', '.join(left)}", stacklevel=3)

    def _filled(self, sheet: Sheet, given: Evidence, answers: Answers, side: float = 0.0) -> Any:
        cells = {
            k: (rows, self._model.columns[k].cells(new, sheet.columns[k]))
            for k, (rows, new) in self._model.with_settled(answers, given, side).items()
            if len(rows)
        }
        return sheet.filled(cells)
