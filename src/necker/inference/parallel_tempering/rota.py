"""Which units and knots of a sparse network are offered a flip, and how often, in one step.

Most units of an irregular network forget their state in a few sweeps, and a few take ten times as
long. Giving those few more turns is far cheaper than sweeping them all again. Any fixed rota keeps
the distribution.
"""

from typing import NamedTuple

import numpy as np

from necker.inference.parallel_tempering.droplets import Droplets
from necker.model.arrays import Indices, Integers
from necker.model.variables import starts_of

# Trying a knot costs as much as updating this many units.
_KNOT_UPDATES = 4
# A knot is tried once for this many extra turns of its units.
_TURNS_FOR_A_TRY = 8


class Rota(NamedTuple):
    """Turn t tries `knots[begins[t, 1]:ends[t, 1]]`, then `places[begins[t, 0]:ends[t, 0]]`."""

    begins: Integers
    ends: Integers
    places: Indices
    knots: Indices

    def sweeps(self, size: int) -> float:
        """The work of a step, in sweeps of all `size` units."""
        return float((self.ends - self.begins).sum(axis=0) @ [1, _KNOT_UPDATES] / size)


def even_rota(size: int, sweeps: int, knots: int = 0) -> Rota:
    """Every unit in every turn, and every knot in the first."""
    ends = np.array([[size, knots * (turn == 0)] for turn in range(sweeps)], np.int64)
    places, every_knot = (np.arange(count, dtype=np.uint32) for count in (size, knots))
    return Rota(np.zeros_like(ends), ends, places, every_knot)


def rota_for(turns: Integers, knots: Droplets) -> Rota:
    """This many evenly spread turns for each place. A knot is tried if all its units are slow."""
    tries = np.zeros(0, np.int64)
    if count := len(knots.constants):
        tries = np.minimum.reduceat(turns[knots.units], knots.starts[:count, 0].astype(np.int64))
        tries = -((turns.min() - tries) // _TURNS_FOR_A_TRY)
    most = turns.max()
    # Everyone has the last turn, which follows the logistic rule.
    lists = [[np.flatnonzero((t + 1) * x % most < x) for t in range(most)] for x in (turns, tries)]
    starts = np.stack([starts_of(np.array(list(map(len, x)))) for x in lists], axis=1)
    return Rota(starts[:-1], starts[1:], *(np.concatenate(x).astype(np.uint32) for x in lists))
