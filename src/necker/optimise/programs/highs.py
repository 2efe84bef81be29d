"""HiGHS (Huangfu & Hall 2018) as a method: first the linear relaxation, then branch and cut.

HiGHS cannot resume, so it has a thread of its own, which waits inside a callback between slices.
What its heuristics find turns on chance, so it keeps to the path that it would take alone unless
another method's state helps much: by fixing most columns or, after the root, by halving its gap.
"""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from math import inf
from types import ModuleType
from typing import Any

import numpy as np

from necker.model.arrays import Floats
from necker.model.errors import ImpossibleError
from necker.model.program import Program
from necker.optimise.options import Aims, Options
from necker.optimise.programs.enumeration import CONTRADICTION
from necker.optimise.programs.linear_model import (
    LinearModel,
    can_be_linear,
    linear_model,
    linear_values,
)
from necker.optimise.programs.ranges import EXACT, row_of, row_sums
from necker.runtime.budget import Budget
from necker.runtime.clock import off_the_clock, working_time
from necker.runtime.scheduler import ROUNDING, Find, Report

# Past these it needs too much memory, or goes too long between callbacks.
_MOST_RELAXED_ENTRIES, _MOST_BRANCHED_ENTRIES, _MOST_FACTORS = 2_000_000, 500_000, 10_000
# HiGHS lets a value or a row be out by 1e-6, and a reduced cost by 1e-7. Its verdicts are taken
# only if no row's coefficients, and no costs, are further apart than these ratios.
_TOLERANCE, _ROW_RATIO, _COST_RATIO = 1e-6, 1e5, 1e8
# Nor does it tell apart costs that differ by less than this share of the largest.
_COST_STEP = 1e-9
# Costs that are not small whole numbers are scaled to about this size, far above the tolerances.
_LARGEST_COST = 2.0**20
# With `sweeps`, work must not depend on the clock, so each callback counts as these nominal seconds
# and so many more for each entry of the matrix.
_SIMPLEX_STEP, _BRANCHING_STEP = (2e-5, 2e-9), (3e-4, 1e-7)
_FEW_COLUMNS = 0.25
_POLL = 0.01
_OPTIONS = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "mip_abs_gap": 0.0}


def suits_highs(program: Program) -> bool:
    """Whether HiGHS can take a program, and the variable NECKER_HIGHS is not 0."""
    if os.environ.get("NECKER_HIGHS") == "0" or len(program.products.factors) > _MOST_FACTORS:
        return False
    return program.constraints.matrix.nnz <= _MOST_RELAXED_ENTRIES and can_be_linear(program)


def can_branch(program: Program) -> bool:
    """Whether it is small enough for more than its relaxation."""
    return program.constraints.matrix.nnz <= _MOST_BRANCHED_ENTRIES


class BranchAndCut:
    """For a program that `suits_highs`. `stack` ends its thread.

    If it is `favoured`, it takes one of several workers for itself.

    Attributes
    ----------
    alongside : whether it has a core of its own, and so never waits
    relaxation : the relaxation's values, prices of rows and reduced costs, once it is solved
    """

    name = "branch and cut (HiGHS)"

    def __init__(
        self, program: Program, aims: Aims, options: Options, stack: ExitStack, favoured: bool
    ) -> None:
        self.program, self.aims, self._repeatable = program, aims, options.repeatable
        spare = options.workers > 1 and not self._repeatable
        self.alongside = spare and favoured
        self.relaxation: tuple[Floats, Floats, Floats] | None = None
        self._best: Find | None = None
        self._incumbent: Find | None = None
        self._bound, self._told = -inf, inf
        self._counted = self._until = 0.0
        self._optimal = self._ended = self._closed = False
        self._error: Exception | None = None
        self._resumed, self._paused = threading.Semaphore(0), threading.Semaphore(0)
        self._thread: threading.Thread | None = None
        self._solvers: list[Any] = []
        stack.callback(self._close)

    def advance(self, work: float, budget: Budget) -> Report:
        if self._thread is None and not (highspy := _library()):
            return Report(work, done=True)
        began, self._incumbent = self._now(), self.aims.incumbent()
        self._until = inf if self.alongside else began + work
        if self._thread is None:
            self._thread = threading.Thread(None, self._run, "necker HiGHS", (highspy, budget))
            self._thread.start()
        elif not self.alongside:
            self._resumed.release()
        while not (self.alongside or self._paused.acquire(timeout=_POLL)) and budget.running():
            pass
        spent = work if self.alongside else max(self._now() - began, 1e-6)
        return self._report(spent)

    def _report(self, work: float) -> Report:
        # The thread may still run, and it sets each of these after the next.
        ended, optimal, bound, best = self._ended, self._optimal, self._bound, self._best
        if self._error:
            raise self._error
        lowest = self._lowest
        if bound > lowest + _TOLERANCE * (1 + abs(lowest)):  # a state refutes it
            return Report(work, best, done=ended)
        if bound == inf:
            raise ImpossibleError(CONTRADICTION)
        return Report(work, best, optimal, ended, bound=bound)

    @property
    def _lowest(self) -> float:
        return min((find.energy for find in (self._best, self._incumbent) if find), default=inf)

    def _now(self) -> float:
        return self._counted if self._repeatable else working_time()

    def _close(self) -> None:
        """Where HiGHS makes no callback for a while, its thread ends at the next."""
        self._closed = True
        self._resumed.release()
        if self._thread:
            self._thread.join(_POLL)

    def _run(self, highspy: Any, budget: Budget) -> None:
        try:
            model = linear_model(self.program)
            self._scale, self._trusted = _cost_scale(model.costs), _is_well_scaled(model)
            model = self._relax(highspy, model, budget)
            if can_branch(self.program) and not self._closed:
                self._branch(highspy, model, budget)
        except Exception as error:
            self._error = error
        finally:
            # A solver and its callbacks refer to each other, and would keep the job alive.
            while self._solvers:
                solver = self._solvers.pop()
                solver.clearCallbacks()
                solver.disableCallbacks()
                solver.clearModel()
            self._ended = True
            self._paused.release()

    def _relax(self, highspy: Any, model: LinearModel, budget: Budget) -> LinearModel:
        """The model without the values that the relaxation shows to be worse than a known state."""
        solver, program = self._solver(highspy, model._replace(whole=0)), self.program
        # Its own presolve would make no callbacks, and find little after ours.
        solver.setOptionValue("presolve", "off")
        solver.cbSimplexInterrupt.subscribe(self._pacer(solver, _SIMPLEX_STEP, budget))
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return model
        solution = solver.getSolution()
        values, prices = np.array(solution.col_value), np.array(solution.row_dual) / self._scale
        self._offer(values)
        bound, reduced = model.bound(prices)
        self._bound = program.offset + bound
        if not len(program.products.factors):
            self.relaxation = values[: program.size], prices, reduced[: program.size]
        gap = self._lowest - self._bound + ROUNDING * (abs(self._bound) + abs(program.offset))
        narrow = model.within(gap, reduced) if gap >= 0 else model
        return narrow if (narrow.least < narrow.most).mean() <= _FEW_COLUMNS else model

    def _branch(self, highspy: Any, model: LinearModel, budget: Budget) -> None:
        solver, program = self._solver(highspy, model), self.program
        pace = self._pacer(solver, _BRANCHING_STEP, budget)

        def note_bound(event: Any) -> None:
            if abs(bound := event.data_out.mip_dual_bound) < inf:
                self._raise_bound(bound)
            pace(event)

        def tell(event: Any) -> None:
            find, past_root = self._incumbent, event.data_out.mip_node_count > 0
            if find and past_root and 2 * (find.energy - self._bound) < self._told - self._bound:
                self._told = find.energy
                event.data_in.setSolution(linear_values(program, find.bits))

        solver.cbMipInterrupt.subscribe(note_bound)
        solver.cbMipUserSolution.subscribe(tell)
        solver.cbMipImprovingSolution.subscribe(
            lambda event: self._offer(event.data_out.mip_solution)
        )
        solver.run()
        status = solver.getModelStatus()
        if status == highspy.HighsModelStatus.kInfeasible:
            self._raise_bound(inf)
        elif status == highspy.HighsModelStatus.kOptimal:
            energy = self._offer(np.array(solver.getSolution().col_value))
            bound = solver.getInfo().mip_dual_bound
            self._raise_bound(bound)
            # Its optimum may rest on its tolerances, and then the rounded state is worse.
            gap = (energy - program.offset) * self._scale - bound
            self._optimal = self._trusted and gap <= _TOLERANCE + 1e-12 * abs(bound)

    def _solver(self, highspy: Any, model: LinearModel) -> Any:
        solver, matrix = highspy.Highs(), model.matrix
        self._solvers.append(solver)
        for name, value in _OPTIONS.items():
            solver.setOptionValue(name, value)
        form = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize), 0.0
        numbers = self._scale * model.costs, model.least, model.most, model.lower, model.upper
        entries = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
        kinds = (np.arange(len(model.costs)) < model.whole).astype(np.int32)
        status = solver.passModel(*matrix.shape[::-1], matrix.nnz, *form, *numbers, *entries, kinds)
        # It warns when it drops a tiny coefficient, or takes a huge number for infinity.
        self._trusted &= status == highspy.HighsStatus.kOk
        return solver

    def _pacer(self, solver: Any, step: tuple[float, float], budget: Budget) -> Callable:
        """The callback that waits out the time between slices."""
        cost = step[0] + step[1] * solver.getNumNz()

        def limit_time(elapsed: float) -> None:
            # Its sub-problems make no callbacks, but inherit this limit, which counts pauses.
            solver.setOptionValue("time_limit", elapsed + max(budget.remaining, 0))

        def pace(event: Any) -> None:
            self._counted += cost
            if self._now() >= self._until and not self._closed:
                self._paused.release()
                self._resumed.acquire()
                limit_time(solver.getRunTime())
            if self._closed:
                event.interrupt()

        limit_time(0.0)
        return pace

    def _offer(self, values: Floats) -> float:
        """Keep the nearest state if it is the best, and return its energy."""
        program = self.program
        state = np.clip(np.rint(values[: program.size]), program.lower, program.upper)
        energy = float(program.energy(state))
        if energy < (self._best.energy if self._best else inf):
            self._best, self._told = Find(energy, state.astype(np.int64)), min(self._told, energy)
            if energy <= self.aims.enough and not self.alongside:
                self._until = 0.0
        return energy

    def _raise_bound(self, scaled: float) -> None:
        if self._trusted:
            safe = scaled if scaled == inf else scaled - _TOLERANCE - 1e-9 * abs(scaled)
            self._bound = max(self._bound, self.program.offset + safe / self._scale)


def _library() -> ModuleType | None:
    """None if OR-Tools was imported first, since its own HiGHS then keeps this one from loading."""
    try:
        with off_the_clock():
            import highspy
    except ImportError:
        return None
    return highspy


def _cost_scale(costs: Floats) -> float:
    """A power of two, so that scaling is exact."""
    largest = abs(costs).max(initial=0)
    if largest <= _COST_RATIO and (costs == np.rint(costs)).all():
        return 1.0
    return 2.0 ** np.floor(np.log2(_LARGEST_COST / largest))


def _is_well_scaled(model: LinearModel) -> bool:
    matrix, sizes, costs = model.matrix, abs(model.matrix.data), abs(model.costs[model.costs != 0])
    reach = np.maximum(-model.least, model.most)
    steps = np.diff(np.unique(costs)) / costs.max(initial=0)
    means = row_sums(matrix, sizes) / np.maximum(np.diff(matrix.indptr), 1)
    return bool(
        (means[row_of(matrix)] <= _ROW_RATIO * sizes).all()
        and ((sizes >= 1 / _ROW_RATIO) & (sizes <= 1 / _TOLERANCE)).all()
        and costs.max(initial=0) <= _COST_RATIO * costs.min(initial=inf)
        and not ((steps > ROUNDING) & (steps < _COST_STEP)).any()
        and reach.max() <= 1 / _TOLERANCE
        and abs(model.costs) @ reach < EXACT
    )
