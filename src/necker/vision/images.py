"""Images as the tasks take them: checked, and with their scale found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.vision.filters import looked_up

MOST_PIXELS = 120_000_000
MOST_COSTS = 2**31  # pixels times labels
STRAY = 4  # a hot or dead pixel lies this many times the others' range beyond them


def checked(image: Any, name: str) -> NDArray:
    """An image as [row, column, 1 or 3 channels], with transparent parts white."""
    if isinstance(image, str) or hasattr(image, "__fspath__"):
        raise ValueError(f"{name} must be an array; necker.files.images.read_image reads a file")
    if getattr(image, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "HSV"):  # a Pillow image
        image = image.convert("RGBA")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold real numbers; its type is {pixels.dtype}")
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise ValueError(
            f"{name} must have the shape (height, width) or (height, width, 1 to 4 channels); "
            f"got {pixels.shape}"
        )
    pixels = np.atleast_3d(pixels)
    if pixels.shape[0] * pixels.shape[1] > MOST_PIXELS:
        raise ValueError(f"{name} is {size_of(pixels)}; the limit is {MOST_PIXELS:,} pixels")
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        y, x, _ = np.unravel_index(finite.argmin(), pixels.shape)
        raise ValueError(f"{name} has NaN or infinity at row {y}, column {x}")
    if pixels.shape[2] in (2, 4):
        white = white_of(pixels.max(keepdims=True))  # even one opaque pixel shows the scale
        blend = white - (white - pixels[..., :-1]) * (pixels[..., -1:] / np.float32(white))
        pixels = (blend if pixels.dtype.kind == "f" else np.rint(blend)).astype(pixels.dtype)
    grey = pixels.shape[2] == 3 and all(
        np.array_equal(part[..., 0], part[..., channel])
        for part in (pixels[len(pixels) // 2], pixels)  # one row settles it for most colour images
        for channel in (1, 2)
    )
    return pixels[..., :1] if grey else pixels


def has_own_range(pixels: NDArray) -> bool:
    """Whether the type says what white is."""
    return pixels.dtype.kind == "u" and pixels.itemsize <= 2


def white_of(pixels: NDArray, brightest: float = 1.0) -> float:
    """The value of white: that of the type or, where it has none, the nearest usual one.

    `brightest` is the share of white that the image is expected to reach.
    """
    if has_own_range(pixels):
        return float(np.iinfo(pixels.dtype).max)
    most = min(16 * brightest, 2 * max(brightest, 1)) if brightest > 0 else 2
    peak = usual_range(pixels)[1]
    return next((white for white in (1.0, 255.0) if peak <= most * white), 65535.0)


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


def size_of(pixels: NDArray) -> str:
    """Width by height."""
    return f"{pixels.shape[1]}x{pixels.shape[0]}"


def summary(result: Any, details: str) -> str:
    """The `repr` of a result that has a `confidence` for each pixel."""
    sure = f"{result.confidence.mean():.1%} should be right"
    return f"<{type(result).__name__} of {size_of(result.confidence)} pixels: {details}; {sure}>"


def check_same_size(one: NDArray, other: NDArray, names: str) -> None:
    """Refuse two images that differ in size."""
    if one.shape[:2] != other.shape[:2]:
        raise ValueError(
            f"{names} must be of one size; they are {size_of(one)} and {size_of(other)}"
        )


def check_room(pixels: NDArray, count: int, things: str) -> None:
    """Refuse a task that has too many labels for its pixels."""
    if pixels.shape[0] * pixels.shape[1] * count > MOST_COSTS:
        raise ValueError(
            f"{size_of(pixels)} pixels times {count} {things} is over the limit of "
            f"{MOST_COSTS:,}; shrink the image"
        )


def to_bytes(pixels: NDArray, low: float, high: float) -> NDArray[np.uint8]:
    """Pixels scaled so that `low` is 0 and `high` is 255."""
    if pixels.dtype == np.uint8 and (low, high) == (0, 255):
        return np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint8 and pixels.size > 256:
        return looked_up(to_bytes(np.arange(256, dtype=np.uint8), low, high), pixels)
    scaled = (pixels - np.result_type(pixels, np.float32).type(low)) * (255 / ((high - low) or 1))
    return np.ascontiguousarray((scaled + 0.501).clip(0, 255), np.uint8)


def as_seen(image: NDArray) -> NDArray[np.uint8]:
    """Any image as bytes of red, green and blue."""
    pixels = checked(image, "the image")
    return np.broadcast_to(to_bytes(pixels, 0, white_of(pixels)), (*pixels.shape[:2], 3))
