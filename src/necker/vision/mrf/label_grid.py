"""A grid of pixels, each of which takes one label: its energy, best labels and marginals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.images.checks import check_room, size_of
from necker.model.errors import NotMixedError
from necker.model.factors import Factors
from necker.model.graph import check_size
from necker.model.network import Network
from necker.model.terms import Terms
from necker.model.variables import Group
from necker.runtime.budget import Budget
from necker.runtime.threads import check_count
from necker.vision.mrf.checkerboard import REPEATS, Checkerboard
from necker.vision.mrf.coarsening import EdgeList
from necker.vision.mrf.multiscale import Multiscale
from necker.vision.mrf.prior import ENDS, MOST_LABELS, Labels, PairPrices
from necker.vision.tasks import interruptible, summary

LARGEST = 1e25  # sums of costs must stay finite in float32
SWEEPS = 100
RESTARTED_PIXELS = 2000  # a smaller grid is annealed several times, as one run may be unlucky
CHAINS = 8
FIRST_ROUND = 64  # sweeps
_LONGEST_TALLY = 2**20  # visits, whose count float32 holds exactly


@dataclass(frozen=True, eq=False, repr=False)
class Labelling:
    """The best `labels` [row, column] found, and their `energy`."""

    labels: Labels
    energy: float

    def __repr__(self) -> str:
        return f"<Labelling of {size_of(self.labels)} pixels, with energy {self.energy:,.10g}>"


@dataclass(frozen=True, eq=False, repr=False)
class GridBeliefs:
    """`marginals` [row, column, label], their standard `errors`, and each chain's `sweeps`."""

    marginals: NDArray[np.float32]
    errors: NDArray[np.float32]
    sweeps: int

    def __repr__(self) -> str:
        return summary(self, f"errors up to {self.errors.max():.3f} after {self.sweeps:,} sweeps")

    @property
    def labels(self) -> Labels:
        """Each pixel's likeliest label."""
        return self.marginals.argmax(2).astype(np.int16)

    @property
    def confidence(self) -> NDArray[np.float32]:
        """The probability of that label."""
        return self.marginals.max(2)


class LabelGrid:
    """E = sum over pixels of costs[y, x, label] + sum over links of weight * price(one, other).

    `costs` has the shape (height, width, labels); an infinite cost forbids a label. The price of
    two labels is `smoothness` * min(their difference, `truncate`), which by default is Potts's
    rule, or else `smoothness` is a symmetric matrix of prices with zeros on its diagonal.

    Weights are numbers or arrays. `across[y, x]` links (y, x) with (y, x + 1), and `down[y, x]`
    links it with (y + 1, x). `diagonals` is a pair, for eight neighbours: entry [y, x] of the
    first links (y, x) with (y + 1, x + 1), and of the second (y, x + 1) with (y + 1, x).

    >>> strip = LabelGrid([[[0, 9], [0, 0], [0, 0], [9, 0]]], across=[[5, 1, 5]])
    >>> best = strip.anneal()
    >>> best.labels.tolist(), best.energy
    ([[0, 0, 1, 1]], 1.0)
    """

    def __init__(
        self,
        costs: ArrayLike,
        smoothness: ArrayLike = 1.0,
        *,
        truncate: float = 1,
        across: ArrayLike = 1.0,
        down: ArrayLike = 1.0,
        diagonals: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.costs = _checked_costs(costs)
        self._prices, unit = _checked_prices(smoothness, truncate, self.costs.shape[2])
        weights = {"across": across, "down": down}
        if diagonals is not None:
            if not isinstance(diagonals, tuple | list) or len(diagonals) != 2:
                raise ValueError("diagonals must be a pair: down and right, then down and left")
            weights |= {"diagonals[0]": diagonals[0], "diagonals[1]": diagonals[1]}
        self._links = []
        for (first, _), (name, given) in zip(ENDS, weights.items(), strict=False):
            link, shape = _non_negative(given, name), self.costs[first].shape[:2]
            if link.ndim and link.shape != shape:
                raise ValueError(
                    f"{name} must be a number or have the shape {shape}, one weight for each "
                    f"link; got {link.shape}"
                )
            self._links.append(
                np.broadcast_to(_non_negative(link * unit, f"{name} * smoothness"), shape)
            )

    def __repr__(self) -> str:
        height, width, count = self.costs.shape
        return f"<LabelGrid of {width}x{height} pixels and {count} labels>"

    def energy(self, labels: ArrayLike) -> float:
        """The energy of `labels` [row, column]."""
        chosen, (*shape, count) = np.asarray(labels), self.costs.shape
        if list(chosen.shape) != shape or chosen.dtype.kind not in "bui":
            raise ValueError(f"labels must be whole numbers in the shape {tuple(shape)}")
        if not 0 <= chosen.min() <= chosen.max() < count:
            raise ValueError(f"labels must lie from 0 to {count - 1}")
        chosen = chosen.astype(np.intp)
        total = np.take_along_axis(self.costs, chosen[..., None], 2).sum(dtype=float)
        for link, (one, other) in zip(self._links, ENDS, strict=False):
            total += (link * self._prices.matrix.take(chosen[one] * count + chosen[other])).sum()
        return float(total)

    def anneal(
        self,
        sweeps: int = SWEEPS,
        seconds: float | None = None,
        *,
        rng: Any = None,
        threads: int | None = None,
    ) -> Labelling:
        """Labels of low energy. More `sweeps` find lower ones; `seconds` cuts the run short.

        `rng` is a seed or a generator, and `threads` the cores to use, all by default.
        """
        sweeps, rng = check_count(sweeps, "sweeps"), np.random.default_rng(rng)
        found = []
        with interruptible(threads, seconds) as budget:
            for _ in range(np.clip(RESTARTED_PIXELS // self.costs[..., 0].size, 1, 8)):
                annealer = Multiscale(self.costs.shape, self._links, self._prices, rng, budget)
                labels = annealer.polish(self.costs, annealer.anneal(self.costs, sweeps))
                found.append(Labelling(labels, self.energy(labels)))
        return min(found, key=lambda labelling: labelling.energy)

    def infer(
        self,
        temperature: float = 1.0,
        seconds: float = 60.0,
        *,
        tolerance: float = 0.02,
        rng: Any = None,
        threads: int | None = None,
    ) -> GridBeliefs:
        """Each label's probability, where labellings have the weight exp(-E / `temperature`).

        Eight chains start far apart, and sample until no standard error is above `tolerance`.
        If `seconds` run out first, this raises `NotMixedError`. `rng` and `threads` are as in
        `anneal`.
        """
        if not (1 / LARGEST < temperature < LARGEST and tolerance > 0):
            raise ValueError(
                f"temperature and tolerance must be above zero; got {temperature} and {tolerance}"
            )
        rng, beliefs, sweeps = np.random.default_rng(rng), None, FIRST_ROUND
        *shape, count = self.costs.shape
        with interruptible(threads, seconds) as budget:
            # From annealed, random and flat starts, chains that stay in different modes disagree.
            annealer = Multiscale(self.costs.shape, self._links, self._prices, rng, budget)
            states = [annealer.anneal(self.costs, SWEEPS), rng.integers(count, size=shape)]
            states += [np.full(shape, k) for k in np.linspace(0, count - 1, CHAINS - 2).round()]
            chain = Checkerboard(
                self.costs, self._links, self._prices, temperature, rng, exact=True
            )
            while newer := _sample(chain, states, temperature, sweeps, budget):
                # Chains that agree may still have seen too little, as of a rare label.
                if newer.errors.max() <= tolerance and CHAINS * sweeps * tolerance**2 >= 0.25:
                    return newer
                beliefs, sweeps = newer, min(2 * sweeps, REPEATS * _LONGEST_TALLY)
        doubt = f"standard errors reach {beliefs.errors.max():.3f}" if beliefs else "no round ended"
        raise NotMixedError(
            f"Sampling did not settle in {seconds:g} s: {doubt}. Allow more seconds or a larger "
            "tolerance, or raise the temperature.",
            beliefs,
        )

    def to_network(self) -> Network:
        """The same energy as a `Network`, with a group of units (y, x, label) named (y, x)."""
        height, width, count = self.costs.shape
        one, other = np.nonzero(self._prices.matrix)
        check_size(self.costs.size, len(one) * sum(link.size for link in self._links))
        first, second, weights = EdgeList.of_grid(self.costs.shape, self._links)
        terms = Terms(
            np.zeros(self.costs.size),
            np.add.outer(first * count, one).ravel(),
            np.add.outer(second * count, other).ravel(),
            np.outer(weights, self._prices.matrix[one, other]).ravel(),
            tuple(np.ndindex(self.costs.shape)),
        )
        groups = tuple(
            Group(pixel, tuple(range(k * count, (k + 1) * count)), tuple(range(count)))
            for k, pixel in enumerate(np.ndindex(height, width))
        )
        each = np.ones(len(groups))
        tables = Factors.of(each, np.arange(len(groups)), each * count, self.costs.ravel())
        return Network.from_terms(terms, "binary", groups=groups, factors=tables)


def _sample(
    chain: Checkerboard, states: list[NDArray], temperature: float, sweeps: int, budget: Budget
) -> GridBeliefs | None:
    """Advance each of the `states`, and estimate from these sweeps alone. None if time runs out."""
    total = squares = np.zeros((), np.float32)
    temperatures = np.full(sweeps // REPEATS, temperature)
    for k, state in enumerate(states):
        chain.labels = state
        chain.run(temperatures[: FIRST_ROUND // REPEATS], budget)  # burn-in
        shares = np.moveaxis(chain.run(temperatures, budget, tally=True), 0, 2) / sweeps
        if budget.stopped:
            return None
        states[k] = chain.labels
        total, squares = total + shares, squares + shares**2
    mean: NDArray = total / CHAINS
    return GridBeliefs(
        mean, np.sqrt((squares / CHAINS - mean**2).clip(min=0) / (CHAINS - 1)), sweeps
    )


def _checked_costs(given: ArrayLike) -> NDArray:
    costs = np.asarray(given)
    if costs.dtype.kind not in "buif" or costs.ndim != 3 or not costs.size:
        raise ValueError(
            "costs must be real numbers in the shape (height, width, labels); "
            f"got {costs.dtype} in the shape {costs.shape}"
        )
    if costs.shape[2] > MOST_LABELS:
        raise ValueError(f"costs has {costs.shape[2]:,} labels; the limit is {MOST_LABELS:,}")
    check_room(costs, costs.shape[2], "labels")
    # Few types keep compilation short; these hold every other exactly.
    kind = next((t for t in (np.uint8, np.float32) if np.can_cast(costs.dtype, t)), np.float64)
    costs = np.array(costs, kind, order="C")
    if kind != np.uint8 and not -LARGEST <= costs.min() <= costs.max() <= LARGEST:
        forbidden = costs == np.inf
        for place in np.argwhere(~((abs(costs) <= LARGEST) | forbidden))[:1]:
            raise ValueError(
                f"costs{place.tolist()} is {costs[tuple(place)]}; a cost must be at most "
                f"{LARGEST:g} in size, or inf to forbid the label"
            )
        for y, x in np.argwhere(forbidden.all(2))[:1]:
            raise ValueError(f"every label is forbidden at row {y}, column {x}")
    costs.flags.writeable = False
    return costs


def _non_negative(given: ArrayLike, name: str) -> NDArray[np.float64]:
    values = np.asarray(given)
    if values.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold real numbers; its type is {values.dtype}")
    values = values.astype(float)
    for bad in values[~((values >= 0) & (values <= LARGEST))][:1]:
        raise ValueError(f"{name} must lie from 0 to {LARGEST:g}; got {bad}")
    return values


def _checked_prices(smoothness: ArrayLike, truncate: float, count: int) -> tuple[PairPrices, float]:
    """The prices, and the size of their unit. A matrix that is truncated linear runs as such."""
    prices = _non_negative(smoothness, "smoothness")
    if not truncate > 0:
        raise ValueError(f"truncate must be above zero; got {truncate}")
    if not prices.ndim:
        prices = prices * np.minimum(PairPrices.linear(count, count).matrix, truncate)
    elif truncate != 1:
        raise ValueError("give a matrix of prices or truncate, not both")
    if prices.shape != (count, count) or (prices != prices.T).any() or prices.diagonal().any():
        raise ValueError(
            f"smoothness must be a number, or a symmetric {count}x{count} matrix with zeros on "
            "its diagonal"
        )
    most = float(prices.max())
    if not most:
        return PairPrices.linear(count), 0.0
    unit = float(prices[0, 1]) or most
    linear = PairPrices.linear(count, round(min(most / unit, count)))
    if np.allclose(linear.matrix * unit, prices, rtol=1e-14, atol=0):
        return linear, unit
    return PairPrices(prices / most), most
