"""Hand a quadratic program over bits to the searches for networks, if its rows are theirs.

Counts of bits become declared rules. A row over two bits, or one that allows at most one of its
bits, becomes links that cost nothing while it holds. So the network's least energy is a bound.
"""

from contextlib import ExitStack
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from necker.model.arrays import Floats, Integers
from necker.model.network import Network
from necker.model.program import Constraints, Program
from necker.model.terms import Terms
from necker.optimise.constrained.structure import Cardinality, Structure, arrange
from necker.optimise.job import Job
from necker.optimise.options import Aims, Options
from necker.optimise.portfolio import Portfolio
from necker.optimise.programs.presolve.rows import MOST_FILL
from necker.optimise.programs.ranges import (
    FRACTION_ROUNDING,
    are_bits,
    are_linear,
    chosen_rows,
    row_sums,
)
from necker.optimise.programs.substitution import renaming, substituted
from necker.runtime.budget import Budget
from necker.runtime.scheduler import Find, Report

# `arrange` works in Python, on this many entries in a few tenths of a second.
_MOST_COUNTED = 200_000


class Penalised(NamedTuple):
    """A network and its rules. If it is `tight`, every local minimum meets the program's rows."""

    network: Network
    rules: Structure | None
    tight: bool


def penalised(program: Program) -> Penalised | None:
    """For a presolved program; None if it has terms or rows of other kinds."""
    rows, size, matrix = program.constraints, program.size, program.constraints.matrix
    lengths, plain = np.diff(matrix.indptr), row_sums(matrix, matrix.data != 1) == 0
    counts = plain & (rows.lower == rows.upper) & (lengths > 1)
    cliques = plain & (rows.lower <= 0) & (rows.upper == 1)
    pairs = (lengths == 2) & ~counts & ~cliques
    fitting = are_bits(program).all() and (program.products.degrees == 2).all()
    if not (fitting and (rows.hard & are_linear(program) & (counts | cliques | pairs)).all()):
        return None
    fill = (lengths[cliques] ** 2.0).sum() - 4 * cliques.sum()
    if fill > MOST_FILL or lengths[counts].sum() > _MOST_COUNTED:
        return None
    rules = None
    if counts.any():
        # The columns of an assignment with room to spare are rules too.
        if rules := _arranged(chosen_rows(rows, counts | (cliques & (lengths > 2))), size):
            cliques &= lengths == 2
        elif not (rules := _arranged(chosen_rows(rows, counts), size)):
            return None
    if (program.products.factors < 0).any():
        program = substituted(
            program, renaming(size, np.arange(size)), program.lower, program.upper
        )
    clashes = triu(matrix[cliques].T @ matrix[cliques], 1)
    first, second, ons = _forbidden(chosen_rows(rows, pairs))
    first, second = np.append(clashes.row, first), np.append(clashes.col, second)
    ons = np.append(np.ones((2, clashes.nnz)), ons, axis=1)
    packing = bool(ons.all())
    network = _with_penalties(program, first, second, ons, packing and rules is None)
    return Penalised(network, rules, not len(first) or (packing and rules is None))


def _arranged(rows: Constraints, size: int) -> Structure | None:
    """The rows as rules, if all of them fit together."""
    members = np.split(rows.matrix.indices.astype(np.int64), rows.matrix.indptr[1:-1])
    if np.bincount(rows.matrix.indices).max() > 2:
        return None
    rules = [
        Cardinality(units, int(most), bool(least == most), declared=True)
        for units, least, most in zip(members, rows.lower, rows.upper, strict=True)
    ]
    structure = arrange(rules, size)
    # It may make a guess at a rule's count or kind, as suits a rule that was recognised.
    stated, taken = (
        {(rule.units.tobytes(), rule.count, rule.exact) for rule in part}
        for part in (rules, structure.rules)
    )
    return structure if stated == taken else None


def _forbidden(rows: Constraints) -> tuple[Integers, Integers, Floats]:
    """For rows over two bits: those two, and their values, for each way to break a row."""
    units, weights = rows.matrix.indices.reshape(-1, 2), rows.matrix.data.reshape(-1, 2)
    values = np.array([[0.0, 0, 1, 1], [0, 1, 0, 1]])
    sums, margins = (
        weights @ values,
        FRACTION_ROUNDING * (abs(weights) * (weights % 1).any(axis=1)[:, None]) @ values,
    )
    broken = (sums < rows.lower[:, None] - margins) | (sums > rows.upper[:, None] + margins)
    row, way = np.nonzero(broken)
    return units[row, 0], units[row, 1], values[:, way]


def _with_penalties(
    program: Program, first: Integers, second: Integers, ons: Floats, packing: bool
) -> Network:
    """The objective, with a price on each pair's having the values in `ons`."""
    size, ends = program.size, program.products.factors.reshape(-1, 2).T
    linear, links = program.costs[:size], program.costs[size:]
    if packing:
        # Turning off the unit of a pair that gains less must pay.
        gains = np.bincount(ends.ravel(), np.tile(np.maximum(-links, 0), 2), size) - linear
        prices = 2 * np.minimum(gains[first], gains[second])
    else:
        spans = np.bincount(ends.ravel(), np.tile(abs(links), 2), size) + abs(linear)
        prices = np.full(len(first), 2 * spans.max())
    prices = np.maximum(prices, prices[prices > 0].min() if (prices > 0).any() else 1.0)
    # Each factor is a + b x.
    a, b = 1 - ons, 2 * ons - 1
    linear = linear + np.bincount(first, prices * b[0] * a[1], size)
    linear = linear + np.bincount(second, prices * a[0] * b[1], size)
    values = np.append(links, prices * b[0] * b[1])
    ends = np.append(ends, [first, second], axis=1)
    square = csr_array((values, (ends.min(axis=0), ends.max(axis=0))), (size, size)).tocoo()
    terms = Terms(linear, square.row, square.col, square.data, range(size))
    return Network.from_terms(terms, "binary", program.offset + prices @ (a[0] * a[1]))


class NetworkSearch:
    """The portfolio of a network's `Job` as one method, which reports only feasible states."""

    def __init__(
        self,
        program: Program,
        form: Penalised,
        aims: Aims,
        options: Options,
        rng: np.random.Generator,
        stack: ExitStack,
    ) -> None:
        self.program, self.form, self.aims, self._stack = program, form, aims, stack
        self.job = Job(form.network, options._replace(target=None, progress=None), rng)
        # A search that meets its target stops the others, so that state must be feasible.
        self.job.enough = aims.enough if form.tight else -inf
        self._policy: Portfolio | None = None

    @property
    def sweeps(self) -> int:
        """The work of each chain so far."""
        return self.job.sweeps

    def advance(self, work: float, budget: Budget) -> Report:
        job, starts = self.job, self.aims.starts
        if self._policy is None:
            starts = None if starts is None else starts > 0
            self._policy = job.policy_within(budget, self.form.rules, starts, self._stack)
        scheduler = job.scheduler
        before, known = sum(scheduler.spent.values()), scheduler.best
        ended, best, found = scheduler.step(self._policy), scheduler.best, None
        if best is not None and (best is not known or scheduler.proven):
            state = best.bits.astype(np.int64)
            if (energy := float(self.program.energy(state))) < inf:
                found = Find(energy, state)
        pooled = [find.bits for search in job.searches for find in search.pool]
        return Report(
            max(sum(scheduler.spent.values()) - before, 1e-6),
            found,
            proven=scheduler.proven and found is not None,
            done=ended is not None,
            others=[np.array(pooled, np.int64)] if pooled and self.aims.gathered else (),
            name=scheduler.found_by,
        )
