"""Checkerboard Gibbs sweeps of a grid, with 64 pixels in the lanes.

Pixels lie in four planes, by the parity of row and column. No two of one plane are neighbours, and
a neighbour is always the same distance away in memory. Labels are drawn by the Gumbel-max trick: a
pixel takes the one whose energy, less the temperature times a Gumbel noise, is least.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.engine.noise import (
    SEARCH_NOISE,
    advance_stream,
    close_stream,
    fresh_noise,
    log_ratio,
    next_below,
    open_stream,
    seed_streams,
)
from necker.engine.simd.alignment import aligned
from necker.engine.simd.vectors import (
    LANES,
    convert,
    gather,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from necker.runtime.budget import Budget, Pace
from necker.runtime.jit import lean_inlined, lean_kernel
from necker.runtime.threads import share_out
from necker.vision.mrf.prior import ENDS, STEPS, Labels, LinkWeights, PairPrices

REPEATS = 4  # sweeps of a band of pixels while it is in the cache
GUMBEL = -np.log(SEARCH_NOISE[:4096])
# No draw of the noise, tabled or fresh, exceeds another by this much.
NOISE_SPAN = 20.0
_BAND_BYTES = 2**18  # of costs, weights and labels, which then stay in the cache for several sweeps
_WORK_FOR_A_THREAD = 2**23  # pixels times labels; a thread takes longer to start than less does


class Checkerboard:
    """One chain over `costs` [row, column, label], with its `labels`.

    `hottest` bounds the temperature. An `exact` chain samples without bias, in float32 with fresh
    noise. Any other is for search: it rereads tabled noise, in int16 where that is fine enough.
    """

    def __init__(
        self,
        costs: NDArray,
        links: LinkWeights,
        prices: PairPrices,
        hottest: float,
        rng: np.random.Generator,
        exact: bool = False,
    ) -> None:
        height, width, count = self.shape = costs.shape
        self._pitch = (width + 1) // 2 + 1
        self._blocks = -(-((height + 1) // 2) * self._pitch // LANES)
        self._margin = self._pitch // LANES + 1
        self._span = (self._blocks + 2 * self._margin) * LANES
        # Neighbours cannot make up for a cost above `ceiling`, so clipping there changes nothing.
        pull = prices.bound(links)
        ceiling = (pull + NOISE_SPAN * hottest) or 1.0
        self._scale = 32000 / (ceiling + pull + 4 * hottest)
        kind: type = np.float32
        rounding = 0.0
        if prices.cap and not exact and pull and hottest * self._scale > 30:
            kind, rounding = np.int16, 0.5

        self._labels = aligned((4, self._span), kind).ravel()
        self._weights = aligned((len(links), 4 * self._span), kind)
        for (first, _), link, weights in zip(ENDS, links, self._weights, strict=False):
            full: NDArray = np.zeros((height, width), kind)
            full[first] = link * self._scale + rounding
            self._scatter(full, weights)
        self._costs = aligned((4 * self._span, count), kind).reshape(-1, count, LANES)
        origins = np.arange(4) * self._span + self._margin * LANES
        _quantise(costs, origins, self._pitch, ceiling, self._scale, rounding, self._costs)
        self._offsets = np.array([self._neighbour_offsets(plane, len(links)) for plane in range(4)])
        # What is None leaves no code in the kernel. With neither, the prices are Potts's.
        matrix = None if prices.cap else prices.matrix.astype(np.float32)
        self._prices, self._exact = (None if prices.cap == 1 else prices.cap, matrix), exact
        block_bytes = 4 * (count + len(links) + 1) * LANES * self._labels.itemsize
        self._band = max(4 * self._margin, _BAND_BYTES // block_bytes)
        self._seeds = seed_streams(rng, -(-self._blocks // self._band))

    @property
    def labels(self) -> Labels:
        """Each pixel's label."""
        return self._gather(self._labels, np.int16)

    @labels.setter
    def labels(self, labels: NDArray) -> None:
        self._scatter(labels, self._labels)

    def run(
        self, temperatures: NDArray, budget: Budget, tally: bool = False, repeats: int = REPEATS
    ) -> Any:
        """Sweep `repeats` times at each temperature, or until the budget stops.

        With `tally`, return how often each pixel took each label, as [label, row, column].
        """
        counts = aligned(self._costs.shape if tally else (0, 0, LANES), self._costs.dtype)
        work = repeats * self._costs.size
        threads = max(1, min(budget.workers, work // _WORK_FOR_A_THREAD))
        # The length of a tuple is known to the compiler, which then unrolls the neighbours.
        model = self._costs, self._weights, self._offsets, (0,) * self._offsets.shape[1]
        layout = self._margin, self._blocks, self._band
        state = self._labels, self._seeds, counts
        for part in Pace(budget, work / 8).slices(len(temperatures)):
            for temperature in temperatures[part] * self._scale:
                table = (GUMBEL * temperature).astype(self._costs.dtype)
                fresh = temperature if self._exact else None
                sweep = partial(_sweep, model, *self._prices, layout, state, table, fresh, repeats)
                # Alternate bands do not touch, so the result is the same on any number of threads.
                for parity in range(2):
                    share_out(sweep, range(parity, len(self._seeds), 2), threads, budget)
        if tally:
            by_label = counts.swapaxes(0, 1)
            return np.stack([self._gather(own.ravel(), counts.dtype) for own in by_label])

    def _neighbour_offsets(self, plane: int, directions: int) -> list[tuple[int, int]]:
        """How far a pixel of `plane` lies from each neighbour's label and from its weight."""
        found = []
        for direction, (down, across) in enumerate(STEPS[:directions]):
            for sign in (1, -1):
                y, x = plane // 2 + sign * down, plane % 2 + sign * across
                away = (y % 2 * 2 + x % 2 - plane) * self._span + y // 2 * self._pitch + x // 2
                found.append((away, 4 * self._span * direction + (away if sign < 0 else 0)))
        return found

    def _planes(self, image: NDArray, flat: NDArray) -> list[tuple[NDArray, NDArray]]:
        """Views of each plane's pixels, in `image` and in `flat`."""
        pairs = []
        for plane in range(4):
            part = image[plane // 2 :: 2, plane % 2 :: 2]
            rows = flat[plane * self._span + self._margin * LANES :][: len(part) * self._pitch]
            pairs.append((part, rows.reshape(-1, self._pitch)[:, : part.shape[1]]))
        return pairs

    def _scatter(self, image: NDArray, flat: NDArray) -> None:
        for part, home in self._planes(image, flat):
            home[:] = part

    def _gather(self, flat: NDArray, kind: Any) -> NDArray:
        image = np.empty(self.shape[:2], kind)
        for part, home in self._planes(image, flat):
            part[:] = home
        return image


@lean_kernel
def _quantise(
    costs: NDArray,
    origins: NDArray,
    pitch: int,
    ceiling: float,
    scale: float,
    rounding: float,
    blocked: NDArray,
) -> None:
    """Copy each pixel's costs above its least, clipped and scaled, to [block, label, lane]."""
    for y in range(costs.shape[0]):
        for x in range(costs.shape[1]):
            site = origins[y % 2 * 2 + x % 2] + y // 2 * pitch + x // 2
            block, lane, least = np.uint64(site // LANES), np.uint64(site % LANES), costs[y, x, 0]
            for label in range(costs.shape[2]):
                least = min(least, costs[y, x, label])
            for label in range(costs.shape[2]):
                excess = min(np.float64(costs[y, x, label]) - least, ceiling)
                blocked[block, label, lane] = excess * scale + rounding


@lean_inlined
def _energy(
    model: Any, cap: Any, matrix: Any, labels: NDArray, plane: int, site: int, label: int
) -> Any:
    """The conditional energy of `label` for each of the 64 pixels from `site` on."""
    costs, weights, offsets, unrolled = model
    energy, own = load(costs, site * costs.shape[1] + label * LANES), splat(label, labels)
    for n in range(len(unrolled)):
        other = load(labels, site + offsets[plane, n, 0])
        weight = load(weights, site + offsets[plane, n, 1])
        if cap is not None:
            energy += weight * minimum(maximum(other - own, own - other), cap)
        elif matrix is not None:
            energy += weight * gather(matrix, convert(other, np.int32) + label * len(matrix))
        else:
            energy = where((other < own) | (own < other), energy + weight, energy)
    return energy


@lean_kernel
def _sweep(
    model: Any,
    cap: Any,
    matrix: Any,
    layout: tuple[int, int, int],
    state: Any,
    table: NDArray,
    fresh: float | None,
    repeats: int,
    band: int,
) -> None:
    """Sweep one `band`, with the noise in `table` or with new noise at the temperature `fresh`."""
    (margin, blocks, band_size), (labels, seeds, counts) = layout, state
    count = model[0].shape[1]
    stream = advance_stream(open_stream(seeds[band]))
    seed = np.uint64(seeds[band, 0]) << np.uint64(16) | np.uint64(seeds[band, 1])
    for turn in range(4 * repeats):
        plane = (0, 3, 1, 2)[turn % 4]
        for block in range(band * band_size, min((band + 1) * band_size, blocks)):
            site = (plane * (blocks + 2 * margin) + margin + block) * LANES
            best, least = splat(0, labels), splat(32767, labels)
            for label in range(count):
                energy = _energy(model, cap, matrix, labels, plane, site, label)
                if fresh is not None:
                    stream = advance_stream(stream)
                    wait = maximum(fresh_noise(stream, True), 1e-7)
                    energy += log_ratio(wait, splat(1, wait)) * fresh
                else:
                    place, seed = next_below(seed, len(table) - LANES)
                    energy = energy - load(table, place)
                best = where(energy < least, splat(label, labels), best)
                least = minimum(energy, least)
            store(labels, site, best)
            for label in range(counts.shape[1]):
                place_of_count = site * count + label * LANES
                took = where((best <= label) & ~(best < label), splat(1, labels), 0)
                store(counts, place_of_count, load(counts, place_of_count) + took)
    close_stream(seeds[band], stream)
