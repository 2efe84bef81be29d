"""What each walk tries next: its start, temperatures, style and core of variables."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from necker.model.arrays import Bits, Floats, Integers
from necker.model.program import Program
from necker.optimise.constraint_weighting.annealing import WalkOutcome, WalkTask
from necker.optimise.constraint_weighting.layout import ProgramLayout
from necker.optimise.constraint_weighting.prices import lagrangian_prices
from necker.optimise.constraint_weighting.sweeps import Style
from necker.optimise.simulated_annealing.cooling import Cooling
from necker.runtime.budget import Budget

# A linear relaxation's values, prices of rows and reduced costs, or None until it is solved.
Guide = Callable[[], Any]

# The first anneal's ends, as shares of a typical step's cost, and the bounds of later cold ends.
_HOT, _COLD, _COLDEST, _WARMEST = 0.3, 0.003, 1e-9, 0.03
# Later anneals end this far below the temperature at which walks tend to meet their best states,
# which moves by this share of the way at each.
_CHILL, _LEARNING = 4.0, 0.5
# How many times hotter than its end an anneal starts, from the best state and from the last.
_REHEATS, _HEATS = (6, 12, 24), (12, 30)
# Half of the anneals draw a style from these. A rate multiplies all the usual changes of weight.
_DEPTHS, _TRIES, _URGENCIES, _RATES = (1, 2, 4), (2, 5, 12), (0.05, 0.1, 0.5), (0.3, 1.0, 3.0)
# The least core has so many variables for each row, and so many more. Cores are these multiples of
# it, equally often.
_CORE_PER_ROW, _CORE_BASE, _CORE_SIZES = 1.25, 25, (1, 1, 1, 1, 2, 2, 4, inf)
# A core holds every variable whose reduced cost is within so many times the coldest temperature.
_CORE_MARGIN = 5
# A row's first weight is this multiple of its price, so that breaking it does not pay.
_MARK_UP = 1.5


class Planner:
    """Draws tasks, and favours the style that last gained.

    A linear program with many more variables than rows is searched in cores of the least reduced
    costs (Balas & Zemel 1980), of every size up to the whole.
    """

    def __init__(
        self, program: Program, layout: ProgramLayout, rng: np.random.Generator, guide: Guide | None
    ) -> None:
        self.program, self.layout, self.rng, self.guide = program, layout, rng, guide
        self.free = np.flatnonzero(program.lower < program.upper)
        self.origin = np.clip(0, program.lower, program.upper)
        self.weights = layout.rows["weight"].copy()
        self.cold, self.style = _COLD * layout.scale, Style()
        self.reduced: Floats | None = None
        self._least_core = int(_CORE_PER_ROW * len(layout.rows)) + _CORE_BASE

    def price(self, budget: Budget) -> None:
        """Where cores apply, start from the prices' weights and from the state that they favour."""
        program, rows = self.program, self.layout.rows
        linear = not len(program.products.factors) and program.costs.any()
        if not (linear and len(rows) and self._least_core < len(self.free)):
            return
        relaxation = self.guide() if self.guide else None
        prices, reduced = relaxation[1:] if relaxation else lagrangian_prices(self.layout, budget)
        self.reduced, self.origin = reduced, np.where(reduced < 0, program.upper, program.lower)
        costs = _MARK_UP * abs(prices) * rows["size"]
        # A row that the relaxation leaves slack may still bind whole numbers.
        least = max(costs.mean() / 2, self.cold)
        self.weights = np.where(rows["hard"], np.maximum(costs, least) / rows["size"], self.weights)

    def repair(self, plan: Cooling, start: Integers | None) -> WalkTask:
        """A search for any feasible state."""
        start = self.origin if start is None else start
        return self._task(plan, self.cold, self.style, start, self.weights, self.free)

    def anneal(self, plan: Cooling, last: WalkOutcome | None, best: Integers | None) -> WalkTask:
        """The task after a walk's `last` anneal, if it has made one. `best` is feasible.

        Unless the plan reheats the best state, half of the walks go on and half start afresh.
        """
        rng, hot = self.rng, max(_HOT * self.layout.scale, _HEATS[0] * self.cold)
        start, weights, style = self.origin, self.weights, self.style
        if last and rng.integers(2):
            style = self._random_style()
        if last and (plan.begin or rng.integers(2)):
            start, hot = last.last, self.cold * rng.choice(_HEATS)
            # A long spell without a feasible state leaves weights far too high.
            weights = np.minimum(last.weights, np.sqrt(last.weights * self.weights))
        if plan.begin and best is not None:
            start, hot = best, self.cold * rng.choice(_REHEATS)
        movable = self.free
        if self.reduced is not None and best is not None:
            core = self._core(self.reduced, rng.choice(_CORE_SIZES) if last else 1)
            # The first repair's state says nothing of which variables matter.
            if last or plan.begin:
                core |= best != self.origin
            movable, start = np.flatnonzero(core), np.where(core, start, self.origin)
        return self._task(plan, float(hot), style, start, weights, movable)

    def learn(self, task: WalkTask, outcome: WalkOutcome, gained: bool) -> None:
        """Follow the temperature of an anneal's best state, and keep its style if it gained."""
        # An anneal that starts cool can only find its best there, and would drag the end down.
        if outcome.found_at and not outcome.broken and task.hot >= _HOT * self.layout.scale:
            cold = self.cold * (outcome.found_at / _CHILL / self.cold) ** _LEARNING
            self.cold = min(max(cold, _COLDEST * self.layout.scale), _WARMEST * self.layout.scale)
        if gained:
            self.style = task.style

    def _random_style(self) -> Style:
        rng, usual = self.rng, Style()
        rates = rng.choice(_RATES) * np.array([usual.rise, usual.push, usual.decay, usual.fall])
        depth, tries, urgency = (rng.choice(x).item() for x in (_DEPTHS, _TRIES, _URGENCIES))
        return Style(depth, tries, urgency, *rates.tolist())

    def _core(self, reduced: Floats, multiple: float) -> Bits:
        """Whether each variable is free and among those of least reduced cost."""
        if self.guide and (relaxation := self.guide()):
            reduced = relaxation[2]
        costs, free = abs(reduced), self.program.lower < self.program.upper
        rank = int(min(multiple * self._least_core, len(self.free) - 1))
        return free & (
            costs <= max(np.partition(costs[free], rank)[rank], _CORE_MARGIN * self.cold)
        )

    def _task(
        self, plan: Cooling, hot: float, style: Style, start: Any, weights: Floats, movable: Any
    ) -> WalkTask:
        seed = int(self.rng.integers(2**63))
        return WalkTask(
            plan, hot, self.cold, style, start, weights, movable.astype(np.uint32), seed
        )
