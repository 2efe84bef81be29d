"""Short independent searches within lifted rows, which improve on reads by single flips."""

from contextlib import ExitStack
from math import inf

import numpy as np

from necker.model.arrays import Bits
from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.optimise.constraint_weighting.search import WeightedSearch
from necker.optimise.descent import descend
from necker.optimise.lifting.lifted import Lifted
from necker.optimise.options import Aims, Options
from necker.optimise.programs.presolve import presolve
from necker.runtime.budget import Budget

# One sweep within the rows takes about as long as so many of a scalar annealer.
_SWEEPS_WORTH = 10
# If so many searches in a row improve on no read, the others are left as they are.
_PATIENCE = 4


def improve_reads(
    network: Network,
    lifted: Lifted,
    bits: Bits,
    sweeps: int,
    rng: np.random.Generator,
    budget: Budget,
) -> None:
    """Replace each row of `bits` by the result of a search of its own, if that is lower."""
    try:
        reduced = presolve(lifted.elastic())
    except ImpossibleError:
        return
    aims, fruitless = Aims(-inf, 0, None, lambda: None), 0
    options = Options(sweeps=max(sweeps // _SWEEPS_WORTH, 1), blocks=1)
    for read in bits:
        if fruitless == _PATIENCE or not budget.running():
            return
        values, fruitless = np.zeros(0, np.int64), fruitless + 1
        if reduced.core.size:
            with ExitStack() as stack:
                search = WeightedSearch(reduced.core, aims, options, rng, stack)
                while not search.advance(inf, budget).done and budget.running():
                    pass
            if search.best is None:
                continue
            values = search.best.bits
        found = reduced.restore(values)[: network.size] > 0
        if descend(network, found)[0] < network.energy(network.from_bits(read)):
            read[:], fruitless = found, 0
