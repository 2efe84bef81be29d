"""The smoothness prior: which pixels are linked, and what their labels pay for differing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats

Labels = NDArray[np.int16]
# The weights of the links along the first 2 or 4 STEPS, each in the shape that `ENDS` cuts out.
LinkWeights = Sequence[NDArray]

MOST_LABELS = 1024
# Rows and columns from a pixel to its neighbour: across, down, down and right, down and left.
STEPS = (0, 1), (1, 0), (1, 1), (1, -1)
_CUTS = {0: slice(None), 1: slice(None, -1), -1: slice(1, None)}
# For each step, the parts of a grid that hold the first and the second pixels of its links.
ENDS = [((_CUTS[y], _CUTS[x]), (_CUTS[-y], _CUTS[-x])) for y, x in STEPS]


class PairPrices:
    """The price of each pair of labels. A `cap` says that it is min(difference, cap)."""

    def __init__(self, matrix: Floats, cap: int | None = None) -> None:
        self.matrix, self.cap, self.most = matrix, cap, float(matrix.max())

    @classmethod
    def linear(cls, labels: int, cap: int = 1) -> "PairPrices":
        """Truncated linear prices, which are Potts's where `cap` is 1."""
        order = np.arange(labels, dtype=float)
        return cls(np.minimum(abs(order[:, None] - order), cap), min(cap, max(labels - 1, 1)))

    def bound(self, links: LinkWeights) -> float:
        """A little over the most that one pixel can pay on all of its links."""
        return 2.02 * self.most * sum(float(link.max(initial=0)) for link in links)
