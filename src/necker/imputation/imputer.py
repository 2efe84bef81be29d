"""The work of `BoltzmannImputer`, apart from scikit-learn."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from necker import store
from necker.atomic import PathLike
from necker.imputation.column_types import Column
from necker.imputation.disclosure import rare_values
from necker.imputation.draws import interval_ends, new_rows, random_rows
from necker.imputation.equations import find_equations, first_breach
from necker.imputation.frames import InputTable, check_names, positions
from necker.imputation.guesses import Guesses
from necker.imputation.model_selection import ModelSelection
from necker.imputation.neighbours import Blend, Tracks
from necker.imputation.rule_search import find_rules
from necker.imputation.table_model import EncodedRows, TableModel
from necker.imputation.trial import run_trial
from necker.imputation.whole_numbers import reconsidered
from necker.learning.annealed_importance import draw_rows
from necker.learning.sampling import sample_blanks, schedule
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget
from necker.runtime.fitting import StageProgress, check_amount, generator, plain_settings, working
from necker.runtime.threads import check_count, thread_count

# The sweeps before a completion is drawn: 30 of annealing, and as many after it.
_COMPLETING = schedule(30, 30)
# Some rows of a table, the guesses for their blanks, and the part that neighbours have in them.
Pieces = Iterator[tuple[Integers, Guesses, list[Blend]]]


class TableImputer:
    """Takes the arguments of `BoltzmannImputer`, and has its methods."""

    notes_: dict[str, Any]
    n_features_in_: int
    feature_names_in_: NDArray

    def __init__(
        self,
        categorical: Any = None,
        *,
        ignore: Any = None,
        order: Any = None,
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
        self.order = order

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the known cells of `X`; `y` is ignored."""
        with working(self.verbose) as (budget, progress):
            self._fit(X, budget, progress)
        return self

    def transform(self, X: Any) -> Any:
        """`X` with each blank set to its expected number or its likeliest category."""
        table, given = self._read(X)
        self._warn_of_blanks(table)
        answers = self._model.solved(given)
        with self._predictions(table, given) as found:
            for rows, guesses, _ in found:
                answers[rows] = self._model.completion.completed(guesses)
        return self._filled(table, given, answers)

    def intervals(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Two copies of `X`, with each blank number at the low or the high end of an interval.

        The interval is central, and holds the true number with probability `level`.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1; got {level!r}")
        table, given = self._read(X)
        model = self._model
        low, high = model.solved(given, -level), model.solved(given, level)
        with self._predictions(table, given) as found:
            for rows, guesses, blends in found:
                for answers, ends in zip(
                    (low, high), interval_ends(model, guesses, blends, level), strict=True
                ):
                    answers[rows] = np.where(np.isnan(ends), answers[rows], ends)
        return self._filled(table, given, low), self._filled(table, given, high)

    def probabilities(self, X: Any, column: Hashable) -> pd.DataFrame:
        """For each row of `X`, the probability of each category of `column`; a known one has 1."""
        table, given = self._read(X)
        (place,) = positions([column], self._model.names, "column")
        if (wanted := self._model.columns[place]).kind != "category":
            raise ValueError(f"column {column!r} is not a category; its kind is {wanted.kind}")
        variable = self._model.modelled.index(place)
        shares = (given.values[:, [variable]] == np.arange(wanted.size)) * 1.0
        with self._predictions(table, given) as found:
            for rows, guesses, _ in found:
                blank = guesses.wanted[:, variable]
                allowed = self._model.completion.allowed(variable, guesses.cells[blank])
                chances = (guesses.chances[variable][blank].astype(float) + 1e-30) * allowed
                shares[rows[blank]] = chances / chances.sum(axis=1, keepdims=True)
        return pd.DataFrame(shares, table.index, list(wanted.labels))

    def fit_copies(self, X: Any, copies: int = 5) -> list[Any]:
        """Fit, and return `copies` completions of `X` for multiple imputation.

        Each is drawn from a machine of its own, trained on a bootstrap of the rows, so that the
        copies differ by the doubt about the model as well as by the doubt about each cell.
        """
        copies = check_count(copies, "copies")
        tables = []
        with working(self.verbose) as (budget, progress):
            selection = self._fit(X, budget, progress)
            table, given = self._read(X)
            self._warn_of_blanks(table)
            model, rng = self._model, np.random.default_rng(self._model.seed)
            for k in range(copies):
                progress("drawing copies", k / copies)
                answers = model.solved(given)
                if selection:
                    machine = selection.bootstrapped()
                    for rows, guesses, blends in self._pieces(
                        table, given, budget, lambda *_: None
                    ):
                        drawn = sample_blanks(machine, given.values[rows], _COMPLETING, rng, budget)
                        answers[rows] = random_rows(model, guesses, blends, drawn[0], rng)
                tables.append(self._filled(table, given, answers))
        return tables

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """`n_samples` new rows, after a fit with `generative=True`.

        Passed-through columns are blank, and so is a rare label that would give a real row away.
        `random_state` stands in for the imputer's own.
        """
        model = self._fitted()
        if model.generator is None:
            raise ValueError(
                "to draw new rows, fit with generative=True, on columns that it models"
            )
        count = check_count(n_samples, "n_samples", least=0)
        rng = generator(self.random_state if random_state is None else random_state)
        with working(False) as (budget, _):
            values = draw_rows(model.generator, count, rng, budget)
        cells = {each.name: np.full(count, None) for each in model.columns}
        for each, answers in zip(model.variables, new_rows(model, values, rng).T, strict=True):
            known = ~np.isnan(answers)
            if known.all():
                cells[each.name] = each.cells(answers)
            else:
                cells[each.name][known] = each.cells(answers[known])
        return pd.DataFrame(cells).infer_objects()

    @property
    def report_(self) -> pd.DataFrame:
        """How each column was read, and how well it is filled."""
        model = self._fitted()
        names = pd.Index(model.names, tupleize_cols=False)
        report = pd.DataFrame(model.errors, names, ["blanks", "tested", "error", "baseline"])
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
        if model.ensemble is None:
            raise ValueError("there is nothing to draw: every column was passed through")
        names = [str(each.name) for each in model.variables]
        plot_learning(Path(path), model.curve, model.ensemble.strengths(), names, "strength")

    def save(self, path: PathLike, notes: Mapping[str, Any] | None = None) -> None:
        """Write a model file to `path`, for `necker.load`. `notes`, any JSON, become `notes_`."""
        (details, arrays), settings = self._fitted().stored(), plain_settings(self)
        for name in ("categorical", "ignore"):
            if np.iterable(settings[name]) and not isinstance(settings[name], str):
                settings[name] = list(settings[name])
        notes = dict(getattr(self, "notes_", {}) if notes is None else notes)
        named = all(isinstance(name, str) for name in self._model.names)
        details |= {"settings": settings, "named": named, "notes": notes}
        store.write(path, store.Stored("BoltzmannImputer", details, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        """The imputer that `save` described in `stored`."""
        self, details = cls(**stored.details["settings"]), stored.details
        self._model, self.notes_ = TableModel.from_stored(details, stored.arrays), details["notes"]
        self.n_features_in_ = len(self._model.columns)
        if details["named"]:
            self.feature_names_in_ = np.array(self._model.names, object)
        return self

    def _fitted(self) -> TableModel:
        return self._model

    def _table(self, X: Any, reset: bool) -> InputTable:
        table = InputTable(X, self)
        if table.named and not reset:
            check_names(table.names, self._model.names)
        return table

    def _fit(self, X: Any, budget: Budget, progress: StageProgress) -> ModelSelection | None:
        """Set the model. Returns what can train more machines, unless no column is modelled."""
        self.__dict__.pop("_model", None)  # a fit that fails leaves no half of an older one
        settings = (
            check_count(self.hidden, "hidden", least=0),
            None if self.steps is None else check_count(self.steps, "steps", least=0),
            check_amount(self.penalty, "penalty"),
            thread_count(self.threads),
        )
        rng, table = generator(self.random_state), self._table(X, reset=True)
        categorical = positions(self.categorical, table.names, "categorical")
        ignored = positions(self.ignore, table.names, "ignore") + table.nested
        columns = [
            Column(name, "ignored")
            if k in ignored
            else Column.of(name, table.columns[k], k in categorical)
            for k, name in enumerate(table.names)
        ]
        tracks = Tracks(columns, table.columns)
        axes = self._axes(tracks, table)
        orders = list(map(tracks.positions, axes))
        columns = tracks.columns = reconsidered(columns, table.columns, table.named, orders)
        if None in axes:
            axes += tracks.counters()
        errors = np.array([[pd.isna(cells).sum(), 0, np.nan, np.nan] for cells in table.columns])
        model, selection = TableModel(columns, int(rng.integers(2**53)), errors), None
        if model.modelled:
            given = model.encode(table.columns)
            known = given.numbers  # as yet, nothing is deduced
            selection = ModelSelection(
                model.variables, given.values, known, *settings, rng, budget, progress
            )
            numeric = np.array([each.bins is not None for each in model.variables])
            terms = numeric | [each.size == 2 for each in model.variables]
            model.equations = find_equations(np.where(terms, known, np.nan), numeric)
            model.rules = find_rules(model.variables, known, model.equations)
            model.ensemble, held = selection.select()
            run_trial(model, known, held, tracks, axes, budget)
            model.curve = selection.curve
            if self.generative:
                model.generator = selection.generator(model.ensemble.machines[0].architecture)
                model.rare = rare_values(model.variables, known, model.rules)
        self._model = model
        return selection

    def _axes(self, tracks: Tracks, table: InputTable) -> list[int | None]:
        """The columns along which neighbours may be used; None stands for the rows as they come."""
        if self.order is None or isinstance(self.order, bool | np.bool_):
            return tracks.axes() if self.order else []
        return [*positions([self.order], table.names, "order")]

    def _read(self, X: Any) -> tuple[InputTable, EncodedRows]:
        """Encode `X`, and warn of unseen categories and of rows that break an equation."""
        model, table = self._fitted(), self._table(X, reset=False)
        given = model.encode(table.columns)
        new = (given.values < 0) & ~given.blank
        for j in np.flatnonzero(new.any(axis=0)):
            column = model.variables[j]
            cell = table.columns[model.modelled[j]][new[:, j]][:1].tolist()[0]
            cause = f"column {column.name!r} holds {cell!r}"
            if all(isinstance(label, str) != isinstance(cell, str) for label in column.labels):
                raise ValueError(f"{cause}, but in fit it held such as {column.labels[0]!r}")
            message = f"{cause}, which fit never saw; such cells stay, and tell the model nothing"
            warnings.warn(message, stacklevel=3)
        if breach := first_breach(model.equations, np.where(given.blank, np.nan, given.numbers)):
            equation, row = breach
            names = [model.variables[j].name for j in sorted([equation.target, *equation.terms])]
            warnings.warn(
                f"row {row} breaks the equation that held among {names} in fit, and by which "
                "blanks are worked out; fit again if it holds no longer",
                stacklevel=3,
            )
        return table, given

    @contextmanager
    def _predictions(self, table: InputTable, given: EncodedRows) -> Iterator[Pieces]:
        with working(self.verbose) as (budget, progress):
            yield self._pieces(table, given, budget, progress)

    def _pieces(
        self, table: InputTable, given: EncodedRows, budget: Budget, progress: StageProgress
    ) -> Pieces:
        model, threads = self._model, thread_count(self.threads)
        if model.ensemble is None:
            return
        known = model.solved(given) if model.equations else given.numbers
        forecasts = model.forecasts(Tracks(model.columns, table.columns), known)
        for rows, found in model.ensemble.predict(
            given.values, model.seed, threads, budget, progress
        ):
            wanted = given.blank[rows] & (given.values[rows] < 0)
            guesses = Guesses.of(model.variables, known[rows], wanted, found)
            blends = list(model.blends(forecasts, rows, guesses))
            for blend in blends:
                blend.apply(guesses)
            yield rows, guesses, blends

    def _warn_of_blanks(self, table: InputTable) -> None:
        left = [
            f"{column.name!r} ({column.kind})"
            for column, cells in zip(self._model.columns, table.columns, strict=True)
            if not column.size and column.kind != "ignored" and pd.isna(cells).any()
        ]
        if left:
            warnings.warn(f"passed through with their blanks: {', '.join(left)}", stacklevel=3)

    def _filled(self, table: InputTable, given: EncodedRows, answers: Floats) -> Any:
        """The table with each blank set from `answers`, unless that is NaN."""
        cells = {}
        for j, k in enumerate(self._model.modelled):
            if len(rows := np.flatnonzero(given.blank[:, j] & ~np.isnan(answers[:, j]))):
                cells[k] = rows, self._model.columns[k].cells(answers[rows, j], table.columns[k])
        return table.filled(cells)
