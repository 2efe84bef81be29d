"""Numbers as an ordinal variable: bins, their low-rank codes, and predictive intervals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from necker.model.arrays import Floats
from necker.model.mosaic import Mosaic

MOST_BINS = 48
# Intervals over a value's rank, each half the range wide: neighbours share most of their units.
_MOSAIC = Mosaic(0, 1, tiles=2, tilings=32)
_MOSAIC_SPREAD = 0.9
# Outliers are at most this share of a column at each end, and lie this many times the range of
# the rest away from it.
_OUTLYING_SHARE, _OUTLYING_GAP = 0.02, 3


def outliers(numbers: Floats) -> NDArray[np.bool_]:
    """The few numbers that a wide gap parts from the rest. A rest of one value has none."""
    if len(numbers) < 10:
        return np.zeros(len(numbers), bool)
    ranked, few = np.sort(numbers), max(int(_OUTLYING_SHARE * len(numbers)), 2)
    limits = []
    for side in (ranked, -ranked[::-1]):
        tail = side[-few - 1 :]
        spans = tail[:-1] - side[few]
        cuts = np.flatnonzero((np.diff(tail) > _OUTLYING_GAP * spans) & (tail[0] > side[few]))
        limits.append(tail[cuts[0] if len(cuts) else -1])
    return (numbers > limits[0]) | (numbers < -limits[1])


@dataclass(frozen=True, eq=False)
class Bins:
    """For each bin, the least, mean and greatest of the numbers seen in it."""

    lows: Floats
    means: Floats
    highs: Floats

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        """A bin for each number if they are few; else cuts at quantiles and at equal steps."""
        numbers = np.sort(numbers)
        starts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
        if len(starts) > MOST_BINS:
            quantiles = numbers[np.arange(1, 36) * len(numbers) // 36]
            repeated = quantiles[1:][quantiles[1:] == quantiles[:-1]]  # each gets a bin of its own
            share = np.arange(12) / 12
            steps = numbers[0] * (1 - share) + numbers[-1] * share
            cuts = np.searchsorted(numbers, [numbers[0], *quantiles, *steps[1:]])
            starts = np.union1d(cuts, np.searchsorted(numbers, repeated, "right"))
            starts = starts[starts < len(numbers)]
        counts = np.diff(starts, append=len(numbers))
        lows, highs = numbers[starts], numbers[starts + counts - 1]
        means = np.add.reduceat(numbers / np.repeat(counts, counts), starts)
        return cls(lows, np.clip(means, lows, highs), highs)

    def locate(self, numbers: Floats) -> NDArray[np.intp]:
        """The nearest bin to each number."""
        between = np.minimum(
            self.highs[:-1] / 2 + self.lows[1:] / 2, np.nextafter(self.lows[1:], -np.inf)
        )
        return np.maximum(between, self.highs[:-1]).searchsorted(numbers)

    def code(self, shares: Floats, rank: int) -> Floats:
        """For each bin, the `rank` principal components of a trend and a mosaic."""
        offsets = self.means - shares @ self.means
        offsets /= abs(offsets).max()
        trend = np.arcsinh(offsets / np.sqrt(shares @ offsets**2) / 2)  # compresses long tails
        tiles = _MOSAIC.encode(np.cumsum(shares) - shares / 2).astype(float)
        parts = [part - shares @ part for part in (trend[:, None], tiles)]
        trend, tiles = (part / np.sqrt(shares @ (part**2).sum(axis=1)) for part in parts)
        units, roots = np.hstack([trend, _MOSAIC_SPREAD * tiles]), np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh((roots * units) @ (roots * units).T)
        kept = np.flatnonzero(variances > 1e-9)[::-1][:rank]
        return axes[:, kept] * np.sqrt(variances[kept]) / roots

    def interval(self, marginals: NDArray, level: float) -> tuple[Floats, Floats]:
        """For each row of probabilities of the bins, a central interval that holds `level`.

        A bin of one number is in or out as a whole, whichever comes nearer to `level`.
        """
        rows, tail, single = np.arange(len(marginals)), (1 - level) / 2, self.lows == self.highs
        ends = []
        for side in (slice(None), slice(None, None, -1)):
            passed = np.cumsum(marginals[:, side], axis=1)
            steps = np.minimum((passed < tail).sum(axis=1), len(single) - 1)
            bins = np.arange(len(single))[side][steps]
            inside = np.clip(passed[rows, steps] - tail, 0, marginals[rows, bins])
            ends.append((bins, marginals[rows, bins], marginals[rows, bins] - inside))
        (first, first_mass, beneath), (last, last_mass, above) = ends
        low = self.within(first, beneath / np.maximum(first_mass, 1e-30))
        high = self.within(last, 1 - above / np.maximum(last_mass, 1e-30))

        surplus, mean = beneath * single[first] + above * single[last], marginals @ self.means
        raised = self.lows[np.minimum(first + 1, last)]
        lowered = self.highs[np.maximum(last - 1, first)]
        cut_low = np.where(single[first] & (first < last) & (raised <= mean), first_mass, np.inf)
        cut_high = np.where(single[last] & (first < last) & (lowered >= mean), last_mass, np.inf)
        choice = abs(surplus - [0 * surplus, cut_low, cut_high, cut_low + cut_high]).argmin(axis=0)
        return np.where(choice & 1, raised, low), np.where(choice & 2, lowered, high)

    def within(self, bins: NDArray, shares: Floats) -> Floats:
        """The numbers that lie these shares of the way across these bins."""
        lows, highs = self.lows[bins], self.highs[bins]
        return np.clip(lows * (1 - shares) + highs * shares, lows, highs)
