"""Rows other than the best guess: the ends of intervals, random completions, and new rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from necker.imputation.completion import Completion
from necker.imputation.disclosure import disguised
from necker.imputation.guesses import Guesses
from necker.imputation.neighbours import Blend
from necker.imputation.rules import Bound
from necker.imputation.table_model import TableModel
from necker.learning.layout import Values
from necker.model.arrays import Floats


def interval_ends(
    model: TableModel, guesses: Guesses, blends: Sequence[Blend], level: float
) -> Floats:
    """The low and the high ends of central intervals for the wanted numbers; NaN elsewhere."""
    ends, completion = np.full((2, *guesses.cells.shape), np.nan), model.completion
    ordered = {blend.order.column: blend for blend in blends}
    for j, column in enumerate(model.variables):
        rows = guesses.wanted[:, j]
        if column.bins is None or not rows.any():
            continue
        ends[:, rows, j] = column.bins.interval(guesses.chances[j][rows], level)
        for end, share in zip(ends[:, :, j], ((1 - level) / 2, (1 + level) / 2), strict=True):
            if blend := ordered.get(j):
                end[blend.places] = blend.quantiles(end[blend.places], share)
            end[rows] = completion.nearest(j, end[rows], guesses.cells[rows])
    return ends


def random_rows(
    model: TableModel,
    guesses: Guesses,
    blends: Sequence[Blend],
    values: Values,
    rng: np.random.Generator,
) -> Floats:
    """The rows with their blanks taken from a machine's drawn `values`, under the rules."""
    drawn = np.column_stack(
        [column.drawn(values[:, j], rng) for j, column in enumerate(model.variables)]
    ).astype(float)
    for blend in blends:
        j = blend.order.column
        numbers = blend.drawn(drawn[blend.places, j], rng)
        drawn[blend.places, j] = model.variables[j].rounded(numbers)
    return model.completion.completed(replace(guesses, best=drawn), rng)


def new_rows(model: TableModel, values: Values, rng: np.random.Generator) -> Floats:
    """The generator's `values` as rows that obey the rules, and give no real row away."""
    assert model.generator is not None
    shares = np.exp(model.generator.architecture.base)[None]
    blank = np.full((1, len(model.variables)), np.nan)
    usual = Guesses.of(model.variables, blank, np.isnan(blank), shares)
    unknown, variances = (part.repeat(len(values), axis=0) for part in (blank, usual.variances))
    chances = [np.broadcast_to(part, (len(values), part.size)) for part in usual.chances]
    guesses = Guesses(unknown, np.isnan(unknown), unknown, variances, chances)
    cells = random_rows(model, guesses, (), values, rng)
    moved = disguised(model.variables, cells, model.rare, model.rules, rng)
    # Numbers that were moved must meet the bounds again.
    bounds = [rule for rule in model.rules if isinstance(rule, Bound)]
    wanted = abs(moved - cells) > 0
    again = replace(guesses, cells=np.where(wanted, np.nan, moved), wanted=wanted, best=moved)
    return Completion(model.variables, bounds).completed(again)
