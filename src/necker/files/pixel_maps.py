"""Write a value for each pixel, as an array or as an image that loses nothing."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from necker.atomic import replacing_stream

LOSSLESS = (".png", ".tif", ".tiff", ".npy")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_FORMATS = {".jpg": "JPEG", ".tif": "TIFF"}


def write_map(path: Path, values: NDArray, png_scale: float = 65535) -> None:
    """Write `values`. PNG has only whole numbers, so fractions go in times `png_scale`."""
    suffix = path.suffix.lower()
    if values.dtype.kind == "f" and suffix == ".png":
        values = np.rint(values * png_scale).clip(0, 65535).astype(np.uint16)
    elif values.dtype.kind == "i" and suffix != ".npy":
        values = values.astype(np.uint8 if values.max() < 256 else np.uint16)
    with replacing_stream(path) as stream:
        if suffix == ".npy":
            np.save(stream, values)
        else:
            # PNG's usual level takes several times as long, for a slightly smaller file.
            Image.fromarray(values).save(stream, _FORMATS.get(suffix, suffix[1:]), compress_level=1)
