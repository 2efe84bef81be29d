"""The cases and switches of `ablation.py learning`: Boltzmann machines, imputation, table files.

A machine's figure is its held-out negative log-likelihood above that of the best model, in nats a
row, or above zero where that is unknown. The imputer's is its error on hidden cells, in standard
deviations.
"""

import atexit
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from necker import BoltzmannImputer, BoltzmannMachine
from necker.files.tables.cells import ColumnTexts
from necker.files.tables.table import TableFile
from necker.imputation import model_selection
from necker.learning import binary, contrastive_divergence, likelihood, minibatches
from necker.model.states import all_states

warnings.simplefilter("ignore")
FOLDER = TemporaryDirectory()
atexit.register(FOLDER.cleanup)


def causes(rng, rows, columns, blank=0.0):
    """Noisy 0/1 effects of six hidden causes: training rows, test rows and their entropy."""
    odds = (all_states(6) - 0.5) @ rng.normal(0, 2, (6, columns))
    data = 1.0 * (
        rng.random((rows + 500, columns)) < expit(odds[rng.integers(64, size=rows + 500)])
    )
    train, test = np.split(data, [rows])
    logs = logsumexp(test @ odds.T - np.logaddexp(0, odds).sum(axis=1), axis=1) - np.log(64)
    return np.where(rng.random(train.shape) < blank, np.nan, train), test, -logs.mean()


def one_hot(rng, rows, classes, noise):
    """Eight one-hot variables that follow a hidden class, but for a share of `noise`."""
    shares = rng.dirichlet(np.full(classes, 2))
    tables = (1 - noise) * np.eye(3)[rng.integers(3, size=(classes, 8))] + noise / 3
    chances = tables[rng.choice(classes, rows + 500, p=shares)].cumsum(axis=2)
    data = np.eye(3)[(chances < rng.random((rows + 500, 8, 1))).sum(axis=2)].reshape(-1, 24)
    logs = data[rows:] @ np.log(tables.reshape(classes, 24) + 1e-300).T + np.log(shares)
    return data[:rows], data[rows:], -logsumexp(logs, axis=1).mean()


def fit(make, *shape, **settings):
    def case(seed):
        train, test, entropy = make(np.random.default_rng(seed), *shape)
        machine = BoltzmannMachine(random_state=seed, **settings)
        return lambda: -machine.fit(train).score(test) - entropy

    return case


def wide_fit(seed):
    train = causes(np.random.default_rng(seed), 200, 1000)[0]
    return lambda: BoltzmannMachine(steps=30, random_state=seed).fit(train) and None


def ask(method, rows, columns, hidden=100, links="auto"):
    def case(seed):
        train = causes(np.random.default_rng(seed), rows, columns)[0]
        machine = BoltzmannMachine(hidden, links, steps=50, random_state=seed).fit(train)
        return lambda: getattr(machine, method)(train) is None

    return case


def numbers(rng, rows, kind, columns=8):
    cells = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    if kind == "curved":
        cells = np.where(np.arange(columns) % 2, np.sin(cells), np.exp(cells / 3))
    cells += rng.normal(0, {"tight": 0.01, "linear": 0.1, "curved": 0.2}.get(kind, 2), cells.shape)
    if kind == "totals":
        cells[:, :4] = cells[:, 4:] + np.roll(cells[:, 4:], 1, axis=1)
    return cells / cells.std(axis=0)


def impute(rows, kind, blank=0.2, fitted_on=None):
    def case(seed):
        rng = np.random.default_rng(seed)
        truth = numbers(rng, rows, kind)
        hidden = rng.random(truth.shape) < blank
        table, imputer = (
            np.where(hidden, np.nan, truth),
            BoltzmannImputer(random_state=seed, threads=1),
        )
        fill = imputer.fit(table[:fitted_on]).transform if fitted_on else imputer.fit_transform
        return lambda: np.sqrt(np.mean((fill(table) - truth)[hidden] ** 2))

    return case


def read_csv(seed):
    path = Path(FOLDER.name, "table.csv")
    pd.DataFrame(numbers(np.random.default_rng(seed), 10_000, "noisy").round(4)).add_prefix(
        "x"
    ).to_csv(path)
    return lambda: TableFile(path) and None


CASES = {
    "fit 3,000 x 14": fit(causes, 3000, 14, hidden=16, steps=3000),
    "fit 3,000 x 14, half blank": fit(causes, 3000, 14, 0.5, hidden=16, steps=3000),
    "fit 5,000 x 60": fit(causes, 5000, 60, hidden=30, steps=6000),
    "fit one-hot, noisy": fit(one_hot, 3000, 4, 0.2, hidden=8, steps=4000),
    "fit one-hot, clusters": fit(one_hot, 3000, 4, 0.0, hidden=8, steps=8000),
    "fit one-hot, weak": fit(one_hot, 3000, 4, 0.7, hidden=8, steps=4000),
    "fit 200 x 1,000": wide_fit,
    "transform 10,000 x 64": ask("transform", 10_000, 64),
    "score 100 x 8": ask("score", 100, 8),
    "score 100 x 20, 500 hidden": ask("score", 100, 20, 500),
    "score 100 x 40, 8 hidden": ask("score", 100, 40, 8, "layers"),
    "impute 400, linear": impute(400, "linear"),
    "impute 400, curved": impute(400, "curved"),
    "impute 400, noisy": impute(400, "noisy"),
    "impute 60, noisy": impute(60, "noisy"),
    "impute 400, tight": impute(400, "tight"),
    "impute 400, totals": impute(400, "totals", 0.1),
    "transform 10,000 x 8": impute(10_000, "noisy", 0.1, fitted_on=300),
    "transform 10,000 x 8, curved": impute(10_000, "curved", 0.1, fitted_on=400),
    "read 10,000 x 9": read_csv,
}
IMPUTING = "impute 400, linear", "impute 400, curved", "impute 400, noisy"
ONE_HOT = "fit one-hot, weak", "fit one-hot, noisy", "fit one-hot, clusters"
FITTING = "fit 3,000 x 14", "fit 5,000 x 60"

basis, pages = contrastive_divergence._basis, minibatches.TrainingSet.pages


def settings(**changes):
    usual = binary.settings_for
    return {"necker.learning.binary.settings_for": lambda *given: replace(usual(*given), **changes)}


def never_burnt_in(*given):
    return ((table.copy(), picks, False) for table, picks, _ in pages(*given))


def features_by_posteriors(model, rows, budget, dtype):
    return likelihood.BinaryModel._posteriors(model, rows, budget)


LEARNING, IMPUTATION, READING = (
    "necker.learning.",
    "necker.imputation.",
    "necker.files.tables.table.",
)
SWITCHES = {
    "Restarts of free chains from rows": (settings(restart=0.0), (*FITTING, *ONE_HOT)),
    "Block moves on one-hot sets": (
        {LEARNING + "binary.find_one_hot_sets": lambda *_: []},
        ONE_HOT,
    ),
    "Annealed steps for trapped chains": (
        {LEARNING + "training.are_trapped": lambda *_: False},
        ONE_HOT[2:],
    ),
    "Persistent values for blanks": (
        {LEARNING + "minibatches.TrainingSet.pages": never_burnt_in},
        ["fit 3,000 x 14, half blank", IMPUTING[0]],
    ),
    "Links in tiles": (
        {LEARNING + "binary.in_tiles": lambda *ends: tuple(np.array(ends, np.int32))},
        ["fit 200 x 1,000"],
    ),
    "A dense weight matrix": (
        {LEARNING + "machine._MOST_UNITS_DENSE": 0},
        ["transform 10,000 x 64"],
    ),
    "Vectorised logistic": ({LEARNING + "likelihood.logistic": expit}, ["transform 10,000 x 64"]),
    "Features without enumeration": (
        {LEARNING + "likelihood.BinaryModel.features": features_by_posteriors},
        ["transform 10,000 x 64"],
    ),
    "log Z by enumeration": (
        {LEARNING + "likelihood._MOST_ENUMERATED": 0},
        ["score 100 x 8", "score 100 x 20, 500 hidden"],
    ),
    "log Z by elimination": (
        {LEARNING + "likelihood._MOST_ENTRIES": 1},
        ["score 100 x 40, 8 hidden"],
    ),
    "Smooth basis for biases": (
        {LEARNING + "contrastive_divergence._basis": lambda model, _: basis(model, ())},
        IMPUTING[:2],
    ),
    "Candidates that differ in penalty": (
        {IMPUTATION + "model_selection._CANDIDATES": [model_selection._USUAL] * 4},
        (*IMPUTING, "impute 60, noisy", "impute 400, tight"),
    ),
    "Linear equations": (
        {IMPUTATION + "imputer.find_equations": lambda *_: []},
        ["impute 400, totals"],
    ),
    "Rows sorted by their blanks": (
        {"numpy.lexsort": lambda keys: np.arange(keys.shape[1])},
        ["transform 10,000 x 8"],
    ),
    "Skipping idle hidden units": (
        {LEARNING + "machine.Machine.uses_hidden": True},
        ["transform 10,000 x 8, curved"],
    ),
    "Plain numbers by the scanner": (
        {READING + "plain_numbers": lambda *_: None},
        ["read 10,000 x 9"],
    ),
    "Decimal marks by the scanner": (
        {READING + "decimal_marks": lambda cells: ColumnTexts(cells, (), ()).decimals},
        ["read 10,000 x 9"],
    ),
}
