"""The scale of an image's values: which are black and white, and their conversion to bytes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from necker.images.filters import looked_up
from necker.model.arrays import Bytes

WHITES = {"bool": 1.0, "uint8": 255.0, "uint16": 65535.0}  # of the types that fix their scale
STRAY = 4  # a hot or dead pixel lies this many times the others' range beyond them


def nearest_white(peak: float, brightest: float = 1.0) -> float:
    """The first of 1, 255 and 65535 that suits values up to `peak`.

    `brightest` is the share of white that the values are expected to reach.
    """
    most = min(16 * brightest, 2 * max(brightest, 1)) if brightest > 0 else 2
    return next((white for white in (1.0, 255.0) if peak <= most * white), 65535.0)


def white_of(pixels: NDArray, brightest: float = 1.0) -> float:
    """The value of white: that of the type or, where it has none, the `nearest_white`."""
    return WHITES.get(pixels.dtype.name) or nearest_white(usual_range(pixels)[1], brightest)


def stretched_range(low: float, high: float) -> tuple[float, float]:
    """The shares of white that become 0 and 255, for images that run from `low` to `high`.

    Contrast is stretched unless they are flat, or lie within the scale and fill half of it.
    """
    if low == high or (low >= 0 and high <= 1 and high - low >= 0.5):
        return min(low, 0.0), max(high, 1.0)
    return low, high


def usual_range(pixels: NDArray) -> tuple[float, float]:
    """The darkest and lightest values, less any few so far out that they would flatten the rest."""
    least, most = float(pixels.min()), float(pixels.max())
    if pixels.itemsize == 1 or pixels.size < 100:
        return least, most
    some = np.sort(pixels.flat[:: pixels.size // 20_000 | 1])
    strays = len(some) // 1000 + 1
    low, high = float(some[strays]), float(some[-1 - strays])
    span = high - low
    return (
        low - span if 0 < STRAY * span < low - least else least,
        high + span if 0 < STRAY * span < most - high else most,
    )


def to_bytes(pixels: NDArray, low: float, high: float) -> Bytes:
    """Pixels scaled so that `low` is 0 and `high` is 255."""
    if pixels.dtype == np.uint8 and (low, high) == (0, 255):
        return np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint8 and pixels.size > 256:
        return looked_up(to_bytes(np.arange(256, dtype=np.uint8), low, high), pixels)
    scaled = (pixels - np.result_type(pixels, np.float32).type(low)) * (255 / ((high - low) or 1))
    # A little over a half, so that float32 and uint8 round a tie the same way.
    return np.ascontiguousarray((scaled + 0.501).clip(0, 255), np.uint8)


@dataclass(frozen=True)
class Exposure:
    """How a segmenter's images become bytes: `black` and `white`, as shares of the full scale.

    `scale` is that of the image that was stroked, or None if it was uint8 or uint16.
    """

    black: float
    white: float
    scale: float | None

    @classmethod
    def fit(cls, pixels: NDArray) -> tuple["Exposure", Bytes]:
        """The exposure that suits an image, and that image as bytes."""
        low, high = usual_range(pixels)
        scale = WHITES.get(pixels.dtype.name) or nearest_white(high)
        black, white = stretched_range(low / scale, high / scale)
        exposure = cls(black, white, None if pixels.dtype in (np.uint8, np.uint16) else scale)
        return exposure, to_bytes(pixels, black * scale, white * scale)

    @property
    def in_bytes(self) -> bool:
        """Whether black and white are whole 255ths, as they are if the stroked image had 8 bits."""
        return all(abs(255 * tone - round(255 * tone)) < 1e-6 for tone in (self.black, self.white))

    def as_bytes(self, pixels: NDArray) -> Bytes:
        """Another image as bytes. Its scale may differ from that of the stroked one."""
        scale = white_of(pixels, self.white)
        if scale == 1 and self.scale != 1 and pixels.dtype != bool:
            whole, peak = (pixels == np.rint(pixels)).all(), pixels.max()
            if peak == 1 if whole else self.scale:
                raise ValueError(
                    f"the image has no value above {peak:g}, unlike the one that was stroked, so "
                    "it is either nearly black or on a scale of 0 to 1; pass it as uint8"
                )
            scale = (self.scale or 255) if whole else 1
        return to_bytes(pixels, self.black * scale, self.white * scale)
