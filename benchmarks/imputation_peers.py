"""The tables, masks, scores and rivals of benchmarks/imputation.py."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

HIDDEN_SHARE = 0.2


def typed(table, categories=()):
    """Numbers as floats, and everything else as categories."""
    numeric = [name for name in table.select_dtypes("number") if name not in categories]
    kinds = {name: float if name in numeric else "category" for name in table}
    return table.astype(kinds).reset_index(drop=True)


def folder_tables(folder):
    """Eight public tables, without identifiers, free text and columns derived from others."""

    def read(name, **options):
        return pd.read_csv(Path(folder) / name, na_values="?", skipinitialspace=True, **options)

    titanic = ["survived", "pclass", "sex", "age", "sibsp", "parch", "fare", "embarked", "deck"]
    return {
        "penguins": typed(read("penguins.csv")),
        "titanic": typed(read("titanic.csv")[titanic], ["survived", "pclass"]),
        "votes": typed(read("house-votes-84.csv")),
        "mpg": typed(read("mpg.csv").drop(columns="name")),
        "cleveland": typed(read("cleveland.csv", header=None), [1, 2, 5, 6, 8, 10, 12]),
        "bfi": typed(read("bfi.csv").drop(columns="rownames"), ["gender", "education"]),
        "adult": typed(read("adult.csv", header=None).sample(5000, random_state=0)),
        "credit": typed(read("credit_data.csv").drop(columns="rownames")),
    }


def shipped_tables():
    """Tables that come with scikit-learn. They had no part in choosing any setting."""
    return {
        "iris": typed(datasets.load_iris(as_frame=True).frame, ["target"]),
        "wine": typed(datasets.load_wine(as_frame=True).frame, ["target"]),
        "diabetes": typed(datasets.load_diabetes(as_frame=True, scaled=False).frame, ["sex"]),
        "cancer": typed(datasets.load_breast_cancer(as_frame=True).frame, ["target"]),
    }


def as_numbers(table):
    """An array with categories as their codes, and which columns are categories."""
    categorical = np.array([dtype == "category" for dtype in table.dtypes])
    columns = [
        column.cat.codes.where(column.notna()) if is_category else column
        for (_, column), is_category in zip(table.items(), categorical, strict=True)
    ]
    return np.column_stack(columns).astype(float), categorical


def hide(table, seed, dependent=False):
    """Which known cells to hide: at random, or mostly where another column is high.

    In the second case a third of the columns stay whole, and each other one follows one of them.
    """
    rng, truth = np.random.default_rng(seed), as_numbers(table)[0]
    chance = np.full(truth.shape, HIDDEN_SHARE)
    if dependent:
        whole = rng.permutation(truth.shape[1])[: max(1, truth.shape[1] // 3)]
        ranks = pd.DataFrame(truth).rank(pct=True).fillna(0.5).to_numpy()
        chance = ranks[:, rng.choice(whole, truth.shape[1])] ** 2
        chance[:, whole] = 0
        chance *= HIDDEN_SHARE / chance.mean()
    return (rng.random(truth.shape) < chance) & ~np.isnan(truth)


def errors(table, filled, hidden):
    """Root mean square error of numbers, in standard deviations, and percent wrong categories."""
    truth, categorical = as_numbers(table)
    squares = (((filled - truth) / np.nanstd(truth, axis=0)) ** 2)[hidden & ~categorical]
    wrong = (filled != truth)[hidden & categorical]
    return (
        float(np.sqrt(squares.mean())) if squares.size else np.nan,
        float(100 * wrong.mean()) if wrong.size else np.nan,
    )


def mean_or_mode(table, seed=None):
    values, categorical = as_numbers(table)
    for column, is_category in zip(values.T, categorical, strict=True):
        known = column[~np.isnan(column)]
        usual = np.bincount(known.astype(int)).argmax() if is_category else known.mean()
        column[np.isnan(column)] = usual
    return values


def coded_for(name, table):
    """The table as suits a scikit-learn imputer best, and the way back to `as_numbers`.

    IterativeImputer gets whole codes, as one-hot columns that are blank together hold each other at
    their means. KNNImputer gets standardised numbers and a column for each category.
    """
    values, categorical = as_numbers(table)
    if name == "IterativeImputer":
        top = np.nanmax(values, axis=0)
        return values, lambda filled: np.where(categorical, filled.round().clip(0, top), filled)
    means, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    parts = [
        np.where(np.isnan(cells), np.nan, cells == np.arange(np.nanmax(cells) + 1))
        if categorical[j]
        else (cells - means[j]) / spreads[j]
        for j, cells in enumerate(values.T[:, :, None])
    ]

    def undo(filled):
        blocks = np.split(filled, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
        return np.column_stack(
            [
                block.argmax(axis=1) if categorical[j] else block[:, 0] * spreads[j] + means[j]
                for j, block in enumerate(blocks)
            ]
        )

    return np.hstack(parts), undo


def scikit_imputer(name):
    """15 neighbours fill better than the default of 5."""
    return KNNImputer(n_neighbors=15) if name == "KNNImputer" else IterativeImputer(random_state=0)


def scikit_fill(name, table):
    coded, undo = coded_for(name, table)
    return undo(scikit_imputer(name).fit_transform(coded))


def generated_table(rows, columns):
    """Columns that mix five hidden causes with noise. Of each four, one is skewed, one is folded
    and one is cut into five categories."""
    rng, table = np.random.default_rng(0), {}
    mixes = rng.normal(size=(columns, 5))
    causes = rng.normal(size=(rows, 5))
    for j, mix in enumerate(mixes):
        cells = causes @ mix / np.linalg.norm(mix) * 0.9 + rng.normal(0, 0.436, rows)
        shape = (np.asarray, lambda x: np.exp(x / 2), abs, lambda x: pd.qcut(x, 5, list("abcde")))
        table[f"c{j}"] = shape[j % 4](cells)
    return pd.DataFrame(table)


def miss_forest(table, seed):
    """Stekhoven & Buhlmann's algorithm with its usual settings, on scikit-learn's forests."""
    values, categorical = as_numbers(table)
    blank, filled = np.isnan(values), mean_or_mode(table)
    order = [j for j in np.argsort(blank.sum(axis=0), kind="stable") if blank[:, j].any()]
    changes = np.full(2, np.inf)
    for _ in range(10):
        before = filled.copy()
        for j in order:
            forest = (
                RandomForestClassifier(random_state=seed)
                if categorical[j]
                else RandomForestRegressor(
                    max_features="sqrt", min_samples_split=6, random_state=seed
                )
            )
            others, gaps = np.delete(filled, j, axis=1), blank[:, j]
            filled[gaps, j] = forest.fit(others[~gaps], filled[~gaps, j]).predict(others[gaps])
        moved = filled - before
        latest = np.array([(moved[:, ~categorical] ** 2).sum(), (moved[:, categorical] != 0).sum()])
        if not (latest < changes).any():
            return before
        changes = latest
    return filled
