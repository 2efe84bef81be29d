"""From a network to a program with the same energy on every state that meets its rows."""

from typing import TYPE_CHECKING

import numpy as np

from necker.model.network import Network
from necker.optimise.lifting.clique_rows import clique_rows
from necker.optimise.lifting.dense_rows import dense_rows
from necker.optimise.lifting.slack_rows import slack_rows
from necker.optimise.lifting.squares import Squares, joined, over_bits, without
from necker.runtime.budget import Budget
from necker.runtime.clock import off_the_clock

if TYPE_CHECKING:
    from necker.optimise.lifting.lifted import Lifted

# Taking rows off may bare others, and each pass finds the cliques of one P.
_PASSES = 4
# Squares whose P is under this share of the usual one of those found before them are costs.
_WEAKEST = 1 / 8


def lift(network: Network, budget: Budget) -> "Lifted | None":
    """The rows in a network without groups or tables, if they make up most of its links' weight."""
    qubo = left = over_bits(network)
    found = joined([])
    for _ in range(_PASSES):
        before = len(found.lengths)
        for finder in (slack_rows, dense_rows, clique_rows):
            weakest = _WEAKEST * np.median(found.penalties) if len(found.lengths) else 0.0
            if not budget.running():
                return None
            if abs(left.couplings).max(initial=0) <= weakest:
                break
            squares = finder(left, budget)
            squares = squares.only(squares.penalties > weakest)
            if not len(found.lengths) and not _may_matter(qubo, squares):
                continue
            with off_the_clock():
                from necker.optimise.lifting.rows import as_program
            found = joined([found, squares])
            left = without(left, squares)
        if len(found.lengths) == before:
            break
    return as_program(qubo, left, found) if len(found.lengths) else None


def _may_matter(qubo: Network, squares: Squares) -> bool:
    """Whether the squares are more than the few small cliques that any graph has by chance."""
    homes = squares.homes
    second, fourth = (np.bincount(homes, squares.coefficients**power) for power in (2, 4))
    masses = (2 * squares.penalties) ** 2 * (second**2 - fourth)
    return masses[squares.lengths > 2].sum() > 1e-3 * (qubo.couplings @ qubo.couplings)
