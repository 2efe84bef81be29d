"""Evidence for stereo: how ill each pixel of the left view matches at each disparity."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from necker.compiling import lean_kernel
from necker.engine.vectors import count_bits
from necker.vision.images import Floats, blur, to_bytes, usual_range

Bytes = NDArray[np.uint8]

CENSUS_REACH = 2
# Each clue's weight and the most that it counts, so that no one of them can outvote the rest.
CENSUS, COLOUR, SLOPE = (4, 14), (1, 30), (2, 18)
SUPPORT = 2  # the reach of the windows in which sub-pixel disparity is fitted
TONE_ROWS = 32  # the rows that are matched roughly, to compare the two exposures


class View(NamedTuple):
    """What is compared at each pixel: its `census` bits, three `colours` and its `slope`."""

    census: NDArray[np.uint32]
    colours: NDArray[np.int16]  # [channel, row, column]
    slope: NDArray[np.int16]

    @classmethod
    def of(cls, image: Bytes) -> "View":
        """Describe an image. The census says which neighbours are darker, whatever the exposure."""
        (height, width), reach = image.shape[:2], CENSUS_REACH
        planes = np.broadcast_to(np.moveaxis(image, 2, 0), (3, height, width))
        colours = np.ascontiguousarray(planes, np.int16)
        grey = colours.sum(0, dtype=np.int16)
        around, census = np.pad(grey, reach, "edge"), np.zeros(grey.shape, np.uint32)
        for down, across in np.ndindex(2 * reach + 1, 2 * reach + 1):
            census += census + (around[down:, across:][:height, :width] < grey)
        row = around[reach:-reach]
        slope = row[:, reach + 1 :][:, :width] - row[:, reach - 1 :][:, :width]
        return cls(census, colours, slope)

    def part(self, rows: slice, columns: slice = slice(None)) -> "View":
        """Some of the rows and columns."""
        return View._make(np.ascontiguousarray(clue[..., rows, columns]) for clue in self)

    def mirrored(self) -> "View":
        """The same descriptions, with the columns in reverse."""
        return self.part(slice(None), slice(None, None, -1))


def level_exposure(left: NDArray, right: NDArray, count: int) -> tuple[Bytes, Bytes]:
    """Both views as bytes, with the tones of the right brought to those of the left.

    Only pixels that match by their census are compared, as each view sees what the other cannot.
    """
    if left.shape[2] != right.shape[2]:
        left, right = (view.mean(2, np.float32, keepdims=True) for view in (left, right))
    left, right = (to_bytes(view, *usual_range(view)) for view in (left, right))
    rows = slice(None, None, max(1, len(left) // TONE_ROWS))
    costs = match_costs(View.of(left).part(rows), View.of(right).part(rows), count, False)
    along_rows = costs.transpose(0, 2, 1)[:, :, None]
    columns = np.arange(left.shape[1]) - blur(along_rows, 4)[:, :, 0].argmin(1)
    y, x = np.nonzero(columns >= 0)
    if not len(y):
        return left, right
    ours, theirs, levelled = left[rows][y, x], right[rows][y, columns[y, x]], np.empty_like(right)
    for channel in range(left.shape[2]):
        shares = np.linspace(0.02, 0.98, 9)
        wanted, found = (np.quantile(seen[:, channel], shares) for seen in (ours, theirs))
        tones = np.arange(256) + np.interp(np.arange(256), found, wanted - found)
        levelled[..., channel] = np.rint(tones).clip(0, 255).astype(np.uint8)[right[..., channel]]
    return left, levelled


def match_costs(left: View, right: View, count: int, by_tones: bool = True) -> Bytes:
    """Costs [row, column, disparity] of matching left (y, x) with right (y, x - disparity)."""
    costs = np.empty((*left.census.shape, count), np.uint8)
    terms = (*CENSUS, *COLOUR, *SLOPE) if by_tones else (*CENSUS, 0, 0, 0, 0)
    # In a mirrored row the candidates lie in rising order, which the compiler can vectorise.
    _compare(left, right.mirrored(), terms, costs)
    return costs


def nearby_costs(costs: Bytes, labels: NDArray[np.int16]) -> Floats:
    """The mean cost around each pixel at its disparity less one, at its own and at one more."""
    found = np.empty((3, *labels.shape), np.float32)
    _windows(costs, labels, found)
    return found


def average_surfaces(disparities: Floats) -> Floats:
    """Each disparity averaged with those nearby that lie on the same surface."""
    means = np.empty_like(disparities)
    _surface_means(np.pad(disparities, SUPPORT, "edge"), np.empty_like(means[0]), means)
    return means


@lean_kernel
def _compare(left: View, right: View, terms: Any, costs: Bytes) -> None:
    height, width, count = costs.shape
    by_census, most_census, by_colour, most_colour, by_slope, most_slope = terms
    for y in range(height):
        for x in range(width):
            first, own, slope = width - 1 - x, left.census[y, x], left.slope[y, x]
            red, green, blue = left.colours[0, y, x], left.colours[1, y, x], left.colours[2, y, x]
            for d in range(min(count, x + 1)):
                at = np.uint64(first + d)
                bits = count_bits(np.uint64(own ^ right.census[y, at]))
                colour = abs(red - right.colours[0, y, at]) + abs(green - right.colours[1, y, at])
                colour += abs(blue - right.colours[2, y, at])
                costs[y, x, d] = (
                    by_census * min(bits, most_census)
                    + by_colour * min(colour, most_colour)
                    + by_slope * min(abs(slope - right.slope[y, at]), most_slope)
                )
            if x + 1 < count:  # beyond the other view's border, a match is as good as chance
                total = 0
                for d in range(x + 1):
                    total += costs[y, x, d]
                for d in range(x + 1, count):
                    costs[y, x, d] = total // (x + 1)


@lean_kernel
def _windows(costs: Bytes, labels: NDArray[np.int16], found: Floats) -> None:
    height, width, count = costs.shape
    for y in range(height):
        for x in range(width):
            own = labels[y, x]
            less, more = np.uint64(max(own - 1, 0)), np.uint64(min(own + 1, count - 1))
            below = at = above = size = 0
            for v in range(max(y - SUPPORT, 0), min(y + SUPPORT + 1, height)):
                for u in range(max(x - SUPPORT, 0), min(x + SUPPORT + 1, width)):
                    near = costs[np.uint64(v), np.uint64(u)]
                    below, at = below + near[less], at + near[np.uint64(own)]
                    above, size = above + near[more], size + 1
            found[0, y, x], found[1, y, x], found[2, y, x] = below / size, at / size, above / size


@lean_kernel
def _surface_means(padded: Floats, sizes: Floats, means: Floats) -> None:
    height, width = means.shape
    for y in range(height):
        own = padded[y + SUPPORT, SUPPORT:]
        for x in range(width):
            means[y, x] = sizes[x] = 0
        for v in range(2 * SUPPORT + 1):
            for u in range(2 * SUPPORT + 1):
                near = padded[y + v, u:]
                for x in range(width):
                    alike = np.float32(abs(near[x] - own[x]) < 1.25)
                    means[y, x] += alike * near[x]
                    sizes[x] += alike
        for x in range(width):
            means[y, x] /= sizes[x]
