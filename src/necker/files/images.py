"""Images by their paths. A file that cannot be read is named, with the cause."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from necker.atomic import PathLike
from necker.images.checks import MOST_PIXELS
from necker.images.decoding import FORMATS, decode, pixels_of


def read_image(path: PathLike, least_side: int | None = None, alpha: bool = False) -> NDArray:
    """The first picture in a file, upright, as (height, width) or (height, width, 3).

    It is uint8, or uint16 or float32 where the file is. Transparent parts are white or, with
    `alpha`, a fourth channel. Given `least_side`, a JPEG may be decoded at a smaller size that
    is at least so high and wide, which is several times faster.
    """
    with Path(path).open("rb") as stream:
        try:
            pixels = decode(stream, least_side, alpha)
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


class ImageList(Sequence[NDArray]):
    """Images given as arrays or as paths. A file is read when it is asked for."""

    def __init__(self, items: Sequence[Any], least_side: int | None = None) -> None:
        self.items, self.least_side = items, least_side

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        item = self.items[index]
        if isinstance(item, Image.Image):
            return pixels_of(ImageOps.exif_transpose(item) or item)
        if isinstance(item, str | os.PathLike):
            return read_image(item, self.least_side)
        return np.asarray(item)
