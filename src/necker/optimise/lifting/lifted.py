"""A lifted program, and what its penalties allow: which rows may break, and what is proven."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from necker.model.arrays import Floats
from necker.model.program import Program
from necker.model.variables import ranks

# The ordinary search is left to find states that break a row by more than this.
_MOST_GIVE = 24


class Lifted(NamedTuple):
    """A program over a network's units as bits, whose rows are in whole numbers.

    The network's energy is the program's objective, plus each row's penalty times the square of
    its violation. That holds to the last digit if `exact`, and otherwise but for rounding.
    """

    program: Program
    penalties: Floats
    exact: bool

    def bound(self, within_rows: float) -> float:
        """A bound on the network's energy, given one on that of the states that meet the rows."""
        if not self.exact:
            return -inf
        least = self.program.offset + np.minimum(self.program.costs, 0).sum()
        return min(within_rows, float(least + self.penalties.min()))

    def elastic(self) -> Program:
        """The program with further bits, which break rows at the penalty's own price.

        A row gets them if one flip may gain more than its P. The kth step either way costs
        P (2 k - 1), so v steps cost P v^2. These are the elastic rows of linear programming.
        """
        program, size = self.program, self.program.size
        matrix, products = program.constraints.matrix, program.products
        linear, links = program.costs[:size], np.repeat(program.costs[size:], 2)
        falls = np.bincount(products.factors, np.minimum(links, 0), size)
        rises = np.bincount(products.factors, np.maximum(links, 0), size)
        gains = np.maximum(abs(linear + falls), abs(linear + rises))[matrix.indices]
        # A whole flip pays for v steps while P v^2 is less, and a row's price while 2 P v is.
        flips = np.maximum.reduceat(gains, matrix.indptr[:-1]) / self.penalties
        prices = np.maximum.reduceat(gains / abs(matrix.data), matrix.indptr[:-1]) / self.penalties
        steps = np.where(flips > 1 + 1e-9, np.maximum(np.sqrt(flips), prices / 2), 0)
        steps = np.minimum(steps, _MOST_GIVE).astype(np.int64)
        if not steps.any():
            return program
        homes, added = np.tile(np.repeat(np.arange(len(steps)), steps), 2), 2 * int(steps.sum())
        signs = np.repeat([1.0, -1.0], added // 2)
        give = csr_array((signs, (homes, np.arange(added))), (len(steps), added))
        costs = self.penalties[homes] * (2 * np.tile(ranks(steps), 2) + 1)
        matrix = csr_array(hstack([matrix[:, :size], give, matrix[:, size:]], format="csr"))
        return replace(
            program,
            names=range(size + added),
            lower=np.zeros(size + added, np.int64),
            upper=np.ones(size + added, np.int64),
            spins=np.zeros(size + added, bool),
            costs=np.concatenate([linear, costs, program.costs[size:]]),
            constraints=program.constraints._replace(matrix=matrix),
        )
