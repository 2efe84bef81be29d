"""Whether a network is lifted. The rest of the package is loaded only if the screen passes."""

from typing import TYPE_CHECKING

import numpy as np

from necker.model.network import Network
from necker.optimise.constrained.structure import Structure
from necker.optimise.lifting.screen import may_hold_rows
from necker.runtime.budget import Budget
from necker.runtime.clock import off_the_clock

if TYPE_CHECKING:
    from necker.optimise.lifting.lifted import Lifted

# With less time than this, and so much for each link, lifting would take over a tenth of it.
_LEAST_SECONDS, _SECONDS_PER_LINK = 0.01, 1e-6


def lifted_from(network: Network, rules: Structure | None, budget: Budget) -> "Lifted | None":
    """The rows in a network without groups or tables, unless the known `rules` are all of them."""
    if budget.remaining < _LEAST_SECONDS + _SECONDS_PER_LINK * network.graph.links:
        return None
    if not may_hold_rows(network, rules):
        return None
    with off_the_clock():
        from necker.optimise.lifting.lift import lift

    lifted = lift(network, budget)
    if lifted and rules and len(lifted.penalties) <= len(rules.rules):
        counts = np.all(lifted.program.constraints.matrix.data == 1)
        return None if counts else lifted
    return lifted
