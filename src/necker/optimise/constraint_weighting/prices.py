"""Lagrangian prices of linear rows, by the subgradient method (Held, Wolfe & Crowder 1974)."""

from math import inf

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats
from necker.optimise.constraint_weighting.layout import ProgramLayout
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_kernel

_STEPS, _FIRST_STEP, _LAST_STEP = 120, 0.3, 0.003


def lagrangian_prices(layout: ProgramLayout, budget: Budget) -> tuple[Floats, Floats]:
    """Near the best prices of a linear program's rows, and the variables' reduced costs."""
    rows, reduced = layout.rows, layout.fields.copy()
    prices, activities, spreads = np.zeros((3, len(rows)))
    steps = np.geomspace(_FIRST_STEP, _LAST_STEP, _STEPS)
    for part in Pace(budget, len(layout.entries)).slices(_STEPS):
        arrays = layout.variables, layout.fields, layout.entries, rows, layout.scale
        _ascend(*arrays, steps[part], prices, activities, spreads, reduced)
    return prices, reduced


@lean_kernel
def _ascend(
    variables: NDArray,
    costs: Floats,
    entries: NDArray,
    rows: NDArray,
    scale: float,
    steps: Floats,
    prices: Floats,
    activities: Floats,
    spreads: Floats,
    reduced: Floats,
) -> None:
    """Each row's step is scaled by the recent size of its own subgradient."""
    for step in steps:
        for i in range(len(variables)):
            variable, cost = variables[i], costs[i]
            for e in range(variable.first, variable.last):
                cost += prices[entries[e].row] * entries[e].linear
            reduced[i] = cost
            value = variable.upper if cost < 0 else variable.lower
            if value:
                for e in range(variable.first, variable.last):
                    activities[entries[e].row] += value * entries[e].linear
        for c in range(len(rows)):
            row, price = rows[c], prices[c]
            aim = min(max(activities[c], row.lower), row.upper)
            if price:
                aim = row.upper if price > 0 else row.lower
            slope, activities[c] = activities[c] - aim, 0.0
            if slope:
                spreads[c] += 0.2 * (abs(slope) - spreads[c]) if spreads[c] else abs(slope)
                moved = price + step * (abs(price) + 0.1 * scale / row.size) * slope / spreads[c]
                limit = inf if row.hard or row.square else row.weight
                prices[c] = 0.0 if moved * price < 0 else min(max(moved, -limit), limit)
