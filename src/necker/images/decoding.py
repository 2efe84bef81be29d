"""Pillow's images as upright arrays of grey or RGB pixels."""

import threading
import warnings
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from necker.images.checks import MOST_PIXELS

# Only plain raster formats: for some others, Pillow would start another program.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "TGA", "JPEG2000", "AVIF")
# Asking Pillow which formats it has would import all of them. Older releases lack the last.
_OPENED = FORMATS if find_spec("PIL.AvifImagePlugin") else FORMATS[:-1]
_WARNINGS = threading.Lock()


def decode(stream: BinaryIO, least_side: int | None, alpha: bool) -> NDArray:
    """The pixels of the first picture in `stream`; see `read_image`. Pillow's errors pass on."""
    with _WARNINGS, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit is ours
        image = Image.open(stream, formats=_OPENED)
    if image.width * image.height > MOST_PIXELS:
        raise Image.DecompressionBombError
    if least_side:
        image.draft(None, (least_side, least_side))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return pixels_of(image, alpha)


def pixels_of(image: Image.Image, alpha: bool = False) -> NDArray:
    """Grey or RGB pixels. Transparent parts are white or, with `alpha`, a fourth channel."""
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
