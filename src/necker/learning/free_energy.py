"""The free energy of a machine of 0/1 units, with its unlinked hidden units summed out."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from necker.learning.binary import uncentred_biases
from necker.learning.layout import BLANK
from necker.learning.machine import Machine
from necker.learning.minibatches import page_slices
from necker.model.arrays import Floats, Integers
from necker.model.states import all_states

# A row's unknown units are enumerated if its states, times the units, come to no more than this.
_MOST_CELLS = 1 << 17
# Arrays of this many cells stay in the processor's cache.
CACHED_CELLS = 1 << 16


class FreeEnergy:
    """The units are split into the `summed`, which share no link, and the `kept`.

    States are over the kept units, along the last axis. The visible units come first.
    """

    def __init__(self, machine: Machine) -> None:
        self.kept = np.flatnonzero(~machine.architecture.summable)
        self.summed = np.flatnonzero(machine.architecture.summable)
        biases, self.constant = uncentred_biases(machine)
        matrix = machine.matrix[self.kept]
        self._half, self._across = matrix[:, self.kept] / 2, matrix[:, self.summed]
        self._biases, self._summed_biases = biases[self.kept], biases[self.summed]

    def fields(self, states: NDArray) -> NDArray:
        """The input to each summed unit, in the precision of `states`."""
        fields = _product(states, self._across.astype(states.dtype, copy=False))
        fields += self._summed_biases.astype(states.dtype)
        return fields

    def log_weights(self, states: Floats, fields: Floats) -> Floats:
        """Minus the free energy of `states`, given their `fields`."""
        # The same as logaddexp(0, fields), which NumPy does not vectorise.
        softplus = np.maximum(fields, 0) + np.log(1 + np.exp(-abs(fields)))
        return np.vecdot(_product(states, self._half) + self._biases, states) + softplus.sum(-1)

    def completions(self, rows: NDArray) -> Iterator[tuple[Integers, Floats]]:
        """Positions of rows with few unknown units, and every state that agrees with each."""
        table = np.full((len(rows), len(self.kept)), BLANK, rows.dtype)
        table[:, : rows.shape[1]] = rows
        counts, size = np.count_nonzero(table < 0, axis=1), len(self.kept) + len(self.summed)
        for count in np.unique(counts).tolist():
            if count and size << count > _MOST_CELLS:
                return
            alike = np.flatnonzero(counts == count)
            for part in page_slices(len(alike), size << count, CACHED_CELLS):
                known = table[alike[part]]
                states = np.repeat(known[:, None, :].astype(float), 1 << count, axis=1)
                if count:
                    places = np.nonzero(known < 0)[1].reshape(len(known), 1, count)
                    np.put_along_axis(states, places, all_states(count)[None], axis=2)
                yield alike[part], states


def logistic(fields: NDArray) -> NDArray:
    """SciPy's expit, in place and vectorised."""
    np.exp(np.minimum(-fields, 80), out=fields)
    fields += 1
    return np.reciprocal(fields, out=fields)


def _product(states: NDArray, matrix: NDArray) -> NDArray:
    """`states @ matrix` as one product of two matrices, of which the second may be sparse."""
    return (states.reshape(-1, states.shape[-1]) @ matrix).reshape(*states.shape[:-1], -1)
