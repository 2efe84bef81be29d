"""`BoltzmannMachine`: a model of rows of true-or-false values."""

import warnings
from dataclasses import asdict, replace
from numbers import Number, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from necker import store
from necker.atomic import PathLike
from necker.engine.vectors import LANES
from necker.engine.workers import check_count
from necker.estimators.fitting import check_amount, generator, plain_settings, working
from necker.estimators.frames import unmasked
from necker.inference.probabilities import sample
from necker.learning import binary, lessons, likelihood, settling
from necker.learning.machine import Machine, Values, from_arrays, to_arrays
from necker.learning.rows import Rows, dense, page_slices
from necker.learning.training import Trainer, falling_rates
from necker.model.graph import Floats
from necker.model.network import Network

# A wider bracket on log Z than this, in nats, earns a warning.
_DOUBTFUL = 1.0
_PLAIN = (Number, np.bool_)


class BoltzmannMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns the distribution of rows of 0 and 1, by the rule of Hinton & Sejnowski (1983).

    Rows are an array, a sparse matrix or a DataFrame; NaN is a blank.

    Parameters
    ----------
    hidden : the number of hidden units, or a sequence with the size of each layer
    links : "layers" joins each layer to the next and no more, as in a restricted machine;
        "visible" adds links among the columns, and "hidden" links inside hidden layers; "all"
        joins every pair. "auto" is "visible" up to 1,000 columns and "layers" past that. Or a
        symmetric mask over the columns and then the hidden units.
    steps : the number of weight changes, each from 64 rows; by default it follows the data
    learning_rate : the size of the first steps, from which it falls to zero
    penalty : a multiple of the usual pull of weights towards zero, which fades with more rows
    noise : the spread of random weight changes, as a multiple of the learning rate
    binarize : values above this count as 1 and others as 0; by default they are refused
    verbose : True for a progress bar, or a function that takes a stage and the share of it done

    Attributes
    ----------
    network_ : a `Network` of the columns and then the hidden units, for `infer` and `anneal`
    log_z_ : its log Z, exact or bracketed; found on first use
    n_steps_ : the number of steps taken
    learning_curve_ : rows of (steps, mean log probability of a masked training cell)

    >>> rows = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]] * 500
    >>> BoltzmannMachine(random_state=0).fit(rows).complete([[1, 0, np.nan]]).tolist()
    [[1, 0, 1]]
    """

    _trainer: Trainer | None

    def __init__(
        self,
        hidden: Any = 32,
        links: Any = "auto",
        *,
        steps: int | None = None,
        learning_rate: float = binary.RECIPE.rate,
        penalty: float = 1.0,
        noise: float = 0.0,
        binarize: float | None = None,
        random_state: Any = None,
        verbose: Any = False,
    ) -> None:
        self.hidden, self.links, self.steps = hidden, links, steps
        self.learning_rate, self.penalty, self.noise = learning_rate, penalty, noise
        self.binarize, self.random_state, self.verbose = binarize, random_state, verbose

    @classmethod
    def from_network(cls, network: Network, visible: int | None = None, **settings: Any) -> Self:
        """A fitted machine with the weights of `network`, whose first units are the columns.

        >>> blank = BoltzmannMachine.from_network(Network(np.zeros((10, 10))))
        >>> round(blank.score([[1] * 10]), 3)
        -6.931
        """
        visible = network.size if visible is None else check_count(visible, "visible")
        self = cls(network.size - visible, network.weights != 0, **settings)
        self.n_features_in_ = visible
        self._begin()
        self._adopt(binary.from_network(network, visible))
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows of `X`. Whole weights are counts of rows; others are shares."""
        rows = Rows.of(self._values(X, reset=True), sample_weight)
        self._begin()
        trainer = self._new_trainer(rows, None)
        steps = binary.auto_steps(rows, trainer.anatomy) if self.steps is None else self.steps
        rates = falling_rates(check_count(steps, "steps", least=0), trainer.recipe.rate)
        with working(self.verbose) as (watch, progress):
            self.learning_curve_ = lessons.teach(trainer, rows, rates, watch, progress, True)
            if len(rates) and lessons.are_stuck(trainer, watch):
                lessons.repair(trainer, rows, len(rates), watch, progress)
        self.n_steps_, self._seen = trainer.age, rows.count
        self._adopt(trainer.machine, trainer.chains)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn on from more rows: four passes, at a rate that falls with all the steps so far."""
        fresh = not hasattr(self, "_machine")
        rows = Rows.of(self._values(X, reset=fresh), sample_weight)
        if fresh:
            self._begin()
        trainer = self._trainer or self._new_trainer(rows, None if fresh else self._machine)
        ages = self.n_steps_ + np.arange(np.ceil(min(rows.count, 16 * len(rows.places)) / 16))
        trainer.penalise(self._seen + rows.count)
        with working(self.verbose) as (watch, progress):
            for done in trainer.run(rows, trainer.recipe.rate / (1 + ages / 200), watch, len(ages)):
                progress("learning", done / len(ages))
            point = ages[-1] + 1, lessons.Quiz(rows, trainer.rng).score(trainer.machine, watch)
        self.learning_curve_ = np.vstack([self.learning_curve_, point])
        self.n_steps_, self._seen = self.n_steps_ + len(ages), self._seen + rows.count
        self._adopt(trainer.machine, trainer.chains)
        self._trainer = trainer
        return self

    def score_samples(self, X: Any) -> Floats:
        """The natural logarithm of the probability of each row's known values."""
        values, rng, bracket = self._values(X), np.random.default_rng(self._seed), self.log_z_
        if bracket.high - bracket.low > _DOUBTFUL:
            doubt = f"log Z is known only to lie between {bracket.low:.2f} and {bracket.high:.2f}"
            warnings.warn(f"{doubt}, so every score is as uncertain", ConvergenceWarning, 2)
        scores = np.empty(values.shape[0])
        with working(self.verbose) as (watch, progress):
            for part in page_slices(len(scores), len(self._machine.biases)):
                progress("scoring", part.start / len(scores))
                rows = dense(values[part])
                logs = likelihood.log_weights(self._machine, rows, rng, watch) - bracket.value
                scores[part] = np.minimum(logs, 0) * (rows >= 0).any(axis=1)
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of a row, in nats."""
        return float(self.score_samples(X).mean())

    def transform(self, X: Any) -> Floats:
        """For each row, the probability that each hidden unit is on."""
        return self._posteriors(self._values(X), slice(self.n_features_in_, None))

    def complete(self, X: Any, probabilities: bool = False) -> Any:
        """`X` with each blank set to its likelier value, or to the probability that it is 1.

        To predict outputs from inputs, fit on both and leave the outputs blank.
        """
        chances = self._posteriors(self._values(X), slice(self.n_features_in_))
        filled = chances if probabilities else (chances > 0.5).astype(np.int8)
        return pd.DataFrame(filled, X.index, X.columns) if isinstance(X, pd.DataFrame) else filled

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NDArray[np.int8]:
        """New rows: exact draws from a narrow network, and otherwise annealed ones."""
        count = check_count(n_samples, "n_samples", least=0)
        rng = generator(self.random_state if random_state is None else random_state)
        if likelihood.is_narrow(self.network_):
            drawn = sample(self.network_, count, method="exact", rng=rng).states
            return drawn[:, : self.n_features_in_]
        with working(False) as (watch, _):
            return settling.draw(self._machine, count, rng, watch).astype(np.int8)

    @property
    def network_(self) -> Network:
        """The machine in the paper's form. Named columns keep their names."""
        check_is_fitted(self)
        if "network" not in self._found:
            names: Any = range(len(self._machine.anatomy.codes))
            if hasattr(self, "feature_names_in_"):
                hidden = (("hidden", k) for k in range(self._n_features_out))
                names = (*self.feature_names_in_, *hidden)
            self._found["network"] = binary.to_network(self._machine, names)
        return self._found["network"]

    @property
    def log_z_(self) -> likelihood.LogZ:
        """log Z of `network_`."""
        network, machine, rng = self.network_, self._machine, np.random.default_rng(self._seed)
        if "log_z" not in self._found:
            with working(False) as (watch, _):
                chains = self._chains
                if chains is None:
                    chains = settling.fresh_states(machine, LANES, 1000, rng, watch)
                self._found["log_z"] = likelihood.log_z(machine, network, chains, rng, watch)
        return self._found["log_z"]

    def plot(self, path: PathLike) -> None:
        """Draw the learning curve and the weights, to a .png, .svg or .pdf file."""
        from necker.report.learning import plot_learning

        network, visible = self.network_, self.n_features_in_
        names = [str(name) for name in network.names[:visible]]
        plot_learning(Path(path), self.learning_curve_, network.weights[:visible], names, "weight")

    def save(self, path: PathLike) -> None:
        """Write a model file for `necker.load`. It holds weights and log Z, and no rows."""
        details: dict[str, Any] = {
            "log_z": asdict(self.log_z_),
            "settings": plain_settings(self),
            "names": getattr(self, "feature_names_in_", None),
            "counts": [self.n_steps_, self._seen, self._seed],
        }
        if not isinstance(self.links, str):
            details["settings"]["links"] = None  # the mask is among the arrays
        arrays = to_arrays([self._machine]) | {"curve": self.learning_curve_}
        store.write(path, store.Stored("BoltzmannMachine", details, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        """The machine that `save` described."""
        self, details = cls(**stored.details["settings"]), stored.details
        (machine,) = from_arrays(stored.arrays)
        anatomy = machine.anatomy
        if (anatomy.sizes != 2).any():
            raise ValueError("its units are not all true or false")
        self._begin()
        self._adopt(machine)
        self.n_features_in_, self.learning_curve_ = anatomy.visible, stored.arrays["curve"]
        self.n_steps_, self._seen, self._seed = details["counts"]
        self._found["log_z"] = likelihood.LogZ(**details["log_z"])
        if details["names"] is not None:
            self.feature_names_in_ = np.array(details["names"], object)
        if self.links is None:
            self.links = csr_array(replace(machine, links=np.ones(len(machine.links))).matrix) != 0
        return self

    def _values(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        if not isinstance(self.binarize, Real | None) or self.binarize != self.binarize:
            raise ValueError(f"binarize must be None or a number; got {self.binarize!r}")
        if isinstance(X, pd.DataFrame):
            for name, column in X.select_dtypes(exclude=["number", "bool"]).items():
                for text in [x for x in column.dropna().unique() if not isinstance(x, _PLAIN)][:1]:
                    raise ValueError(f"column {name!r} holds {text!r}, but a unit is 0, 1 or NaN")
        finite = False if self.binarize is None else "allow-nan"
        X = validate_data(
            self, unmasked(X), reset=reset, accept_sparse="csr", ensure_all_finite=finite
        )
        return binary.binary_values(X, self.binarize, getattr(self, "feature_names_in_", None))

    def _begin(self) -> None:
        self._seed = int(generator(self.random_state).integers(2**53))
        self.n_steps_, self._seen, self.learning_curve_ = 0, 0.0, np.zeros((0, 2))
        self._trainer = None

    def _new_trainer(self, rows: Rows, start: Machine | None) -> Trainer:
        recipe = replace(
            binary.recipe_for(rows).penalised(check_amount(self.penalty, "penalty")),
            rate=check_amount(self.learning_rate, "learning_rate"),
            noise=check_amount(self.noise, "noise"),
        )
        layers = [check_count(size, "hidden", least=0) for size in np.ravel(self.hidden).tolist()]
        anatomy = start.anatomy if start else binary.anatomy_for(rows, layers, self.links)
        return Trainer(anatomy, recipe, np.random.default_rng([self._seed, self.n_steps_]), start)

    def _adopt(self, machine: Machine, chains: Values | None = None) -> None:
        self._machine, self._chains = machine, chains
        self._n_features_out = len(machine.anatomy.codes) - machine.anatomy.visible
        self._found: dict[str, Any] = {}

    def _posteriors(self, values: Any, units: slice) -> Floats:
        parts, count = [], values.shape[0]
        with working(self.verbose) as (watch, progress):
            for part in page_slices(count, len(self._machine.biases)):
                progress("settling", part.start / count)
                chances = likelihood.posteriors(
                    self._machine, dense(values[part]), self._seed, watch
                )
                parts.append(chances[:, units].copy())
        return np.concatenate(parts)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_machine")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
