"""The trial on hidden cells: it chooses the orders, and gives the errors that are reported.

A few hidden cells may be easier or harder than the real blanks. So the error is the one that the
model expects on those blanks, times the ratio of true to expected errors on the hidden cells.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from necker.imputation.bins import outliers
from necker.imputation.column_types import Column
from necker.imputation.guesses import Guesses
from necker.imputation.model_selection import HeldOut
from necker.imputation.neighbours import Tracks, choose_orders
from necker.imputation.rules import Dependency
from necker.imputation.table_model import TableModel
from necker.model.arrays import Floats, Integers
from necker.runtime.budget import Budget

# Limits on the copies of held-out rows, on their cells, and on the rows whose blanks are judged.
_MOST_COPIES, _MOST_CELLS, _MOST_REAL_ROWS = 4096, 100_000, 2048
# The belief that expected errors are right as they are is worth this many hidden cells.
_PRIOR_CELLS = 2
# An error below this share of a column's numbers is that of floats alone.
_ROUND_OFF = 1e-14


def run_trial(
    model: TableModel,
    cells: Floats,
    held: HeldOut,
    tracks: Tracks,
    axes: Sequence[int | None],
    budget: Budget,
) -> None:
    """Fill the `held` cells as blanks are filled, and set the model's orders and errors."""
    if not held.masked.any():
        return
    shown = cells.copy("F")
    shown[held.rows] = np.where(held.masked, np.nan, cells[held.rows])
    rules = [x.shown_by(shown) if isinstance(x, Dependency) else x for x in model.rules]
    tried, (rows, tested) = replace(model, rules=rules), _copies(held)
    truth = cells[rows]
    guesses = _guesses(tried, np.where(tested, np.nan, truth), held, budget)
    if axes:
        scored = replace(guesses, wanted=guesses.wanted & tested)
        model.orders = tried.orders = choose_orders(tracks, axes, shown, (rows, scored, truth))
    for blend in tried.blends(tried.forecasts(tracks, shown), rows, guesses):
        blend.apply(guesses)
    filled = tried.completion.completed(guesses)

    some = held.rows[:_MOST_REAL_ROWS]
    real = _guesses(model, cells[some], held, budget)
    for blend in model.blends(model.forecasts(tracks, cells), some, real):
        blend.apply(real)
    for j, column in enumerate(model.variables):
        hidden, blank = tested[:, j], np.isnan(cells[some, j])
        if not hidden.any():
            continue
        misses = filled[hidden, j] - truth[hidden, j]
        expected = _expected(column, j, guesses)[hidden], _expected(column, j, real)[blank]
        error = _calibrated(misses**2 if column.bins else misses != 0, *expected)
        if column.bins and np.sqrt(error) <= _ROUND_OFF * np.abs(column.extremes).max():
            error = 0.0
        figures = hidden.sum(), np.sqrt(error) if column.bins else min(error, 1)
        model.errors[model.modelled[j], 1:] = *figures, _baseline(column, cells[:, j])


def _copies(held: HeldOut) -> tuple[Integers, NDArray]:
    """A copy of a row for each of its hidden cells, so that hiding one does not harm the next.

    Returns the rows and the cells that they test. In a large table, some columns share a copy.
    """
    width = held.masked.shape[1]
    most = min(_MOST_COPIES, _MOST_CELLS // width)
    turns = width if held.masked.sum() <= most else max(most // len(held.rows), 1)
    places, columns = np.nonzero(held.masked)
    pairs, copies = np.unique(places * turns + columns % turns, return_inverse=True)
    tested = np.zeros((len(pairs), width), bool)
    tested[copies, columns] = True
    return held.rows[pairs // turns], tested


def _guesses(model: TableModel, cells: Floats, held: HeldOut, budget: Budget) -> Guesses:
    """The guesses for the blanks in `cells`, by the machines that never saw the `held` cells."""
    given = model.deduced(cells, np.isnan(cells))
    marginals = held.ensemble.marginals(given.values, 0, budget)
    return Guesses.of(model.variables, model.solved(given), given.values < 0, marginals)


def _expected(column: Column, j: int, guesses: Guesses) -> Floats:
    """Each guess's variance, or its chance of being wrong; 0 for a cell that is deduced."""
    doubts = guesses.variances[:, j] if column.bins else 1 - guesses.chances[j].max(axis=1)
    return np.where(guesses.wanted[:, j], np.maximum(doubts, 1e-300), 0)


def _calibrated(losses: Floats, expected: Floats, on_blanks: Floats) -> float:
    """The mean loss on the blanks, from the `losses` on hidden cells and what was `expected`."""
    guessed, both = expected > 0, np.append(expected, on_blanks)
    if not (len(on_blanks) and both.any()):
        return float(losses.mean())
    # The weights keep one hard cell from setting the ratio alone.
    weights = 1 / (expected[guessed] + 4 * both[both > 0].mean())
    prior = _PRIOR_CELLS / 5
    ratio = (weights @ losses[guessed] + prior) / (weights @ expected[guessed] + prior)
    deduced = losses[~guessed].sum() / max((~guessed).sum(), 1)
    # The ratio says nothing of doubts beyond those that were tested.
    corrected = on_blanks + (ratio - 1) * np.minimum(on_blanks, np.quantile(expected, 0.98))
    each = np.where(on_blanks > 0, corrected, deduced)
    return float((each.sum() + losses.mean()) / (len(each) + 1))


def _baseline(column: Column, cells: Floats) -> float:
    """The error of the mean, without outliers, or that of the mode."""
    cells = cells[~np.isnan(cells)]
    if column.bins:
        return float(cells[~outliers(cells)].std())
    return float(1 - np.bincount(cells.astype(int)).max() / len(cells))
