"""Image files, read as they look."""

import struct
import threading
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from necker.atomic import PathLike

MOST_PIXELS = 120_000_000
# Only plain raster formats: for some others, Pillow would start another program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "TGA", "JPEG2000", "AVIF")
# Asking Pillow which formats it has would import all of them. Older releases lack the last.
_OPENED = FORMATS if find_spec("PIL.AvifImagePlugin") else FORMATS[:-1]
CACHE_BYTES = 2**26
_WARNINGS = threading.Lock()


def read_image(path: PathLike, least_side: int | None = None, alpha: bool = False) -> NDArray:
    """The first picture in a file, upright, as (height, width) or (height, width, 3).

    It is uint8, or uint16 or float32 where the file is. Transparent parts are white or, with
    `alpha`, a fourth channel. Given `least_side`, a JPEG may be decoded at a smaller size that
    is at least so high and wide, which is several times faster.
    """
    with Path(path).open("rb") as stream:
        try:
            image = _open(stream)
            if least_side:
                image.draft(None, (least_side, least_side))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            pixels = _pixels(image, alpha)
        except UnidentifiedImageError:
            known = ", ".join(FORMATS)
            raise ValueError(f"{path}: not an image in a known format ({known})") from None
        except Image.DecompressionBombError:
            raise ValueError(f"{path}: it has over {MOST_PIXELS:,} pixels, the limit") from None
        except (OSError, SyntaxError, ValueError, EOFError, TypeError, struct.error) as error:
            raise ValueError(f"{path}: the image is damaged ({error})") from None
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError(f"{path}: some pixels are NaN or infinite")
    return pixels


def _open(stream: Any) -> Image.Image:
    with _WARNINGS, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit is ours
        image = Image.open(stream, formats=_OPENED)
    if image.width * image.height > MOST_PIXELS:
        raise Image.DecompressionBombError
    return image


def _pixels(image: Image.Image, alpha: bool) -> NDArray:
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(image)
        short = image.mode != "F" and 0 <= pixels.min() <= pixels.max() < 2**16
        return pixels.astype(np.uint16 if short else np.float32)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if alpha:
            return np.asarray(image)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image if image.mode == mode else image.convert(mode))


class ImageList(Sequence[NDArray]):
    """Images given as arrays or as paths. A file is read when it is asked for."""

    def __init__(self, items: Sequence[Any], least_side: int | None = None) -> None:
        self.items, self.least_side = items, least_side
        # Training looks at a sample before it reads everything, so the first reads are kept.
        self._kept: dict[int, NDArray] = {}
        self._room = CACHE_BYTES

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        item = self.items[index]
        if isinstance(item, Image.Image):
            return _pixels(ImageOps.exif_transpose(item) or item, alpha=False)
        if not isinstance(item, str) and not hasattr(item, "__fspath__"):
            return np.asarray(item)
        if index in self._kept:
            return self._kept[index]
        pixels = read_image(item, self.least_side)
        if pixels.nbytes + 256 <= self._room:
            self._room -= pixels.nbytes + 256
            self._kept[index] = pixels
        return pixels
