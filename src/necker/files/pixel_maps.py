"""Write a value for each pixel, as an array or as an image that loses nothing."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from necker.atomic import replacing_stream
from necker.images.pages import CENTIMETRE, INCH, Arrangement, Page

LOSSLESS = (".png", ".tif", ".tiff", ".npy")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_PER_INCH = {INCH: 1.0, CENTIMETRE: 2.54}
_CLASSIC_TIFF_BYTES = 2**31  # half of what it can address, as later pages may be larger


def write_map(path: Path, values: NDArray, png_scale: float = 65535) -> None:
    """Write one page of `values`; see `MapWriter`."""
    if values.dtype.kind == "i" and path.suffix.lower() != ".npy":
        values = values.astype(np.min_scalar_type(values.max()))
    with writing_map(path, Arrangement(), png_scale) as writer:
        writer.add(Page(values))


@contextmanager
def writing_map(
    path: Path, arrangement: Arrangement, png_scale: float = 65535
) -> Iterator["MapWriter"]:
    """Yield a writer for the pages of `arrangement`. The file appears if the block succeeds."""
    if arrangement.shape and path.suffix.lower() not in (".tif", ".tiff", ".npy"):
        count = math.prod(arrangement.shape)
        raise ValueError(f"cannot write {path}: it cannot hold {count:,} pages; write .tif or .npy")
    with replacing_stream(path) as stream, ExitStack() as closing:
        yield MapWriter(path, stream, arrangement, png_scale, closing)


class MapWriter:
    """Writes pages as they come. A PNG has whole numbers, so fractions go in times `png_scale`."""

    def __init__(
        self,
        path: Path,
        stream: BinaryIO,
        arrangement: Arrangement,
        png_scale: float,
        closing: ExitStack,
    ) -> None:
        self.path, self.stream, self.arrangement = path, stream, arrangement
        self.png_scale, self.closing = png_scale, closing
        self._tiff: Any = None
        self._form: tuple[Any, ...] | None = None

    def add(self, page: Page) -> None:
        """Write the next page."""
        suffix = self.path.suffix.lower()
        if suffix == ".npy":
            self._add_to_array(page.pixels)
        elif suffix in (".tif", ".tiff"):
            self._add_to_tiff(page)
        else:
            self._write_picture(page, "JPEG" if suffix == ".jpg" else suffix[1:])

    def _add_to_array(self, values: NDArray) -> None:
        if self._form is None:
            self._form = values.shape, values.dtype
            shape = (*self.arrangement.shape, *values.shape)
            header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(self.stream, header)
        elif self._form != (values.shape, values.dtype):
            raise ValueError(
                f"cannot write {self.path}: the pages differ in size or type; write .tif"
            )
        self.stream.write(values.tobytes())

    def _add_to_tiff(self, page: Page) -> None:
        import tifffile

        values, layout = page.pixels, self.arrangement
        split = layout.split and page.bands
        colour = values.ndim == 3 and not page.bands
        options: dict[str, Any] = {"photometric": "rgb" if colour else "minisblack"}
        if page.bands and not split:
            options["planarconfig"] = "contig"
        if page.resolution:
            options |= {"resolution": page.resolution[:2], "resolutionunit": page.resolution.unit}
        if self._tiff is None:
            large = values.nbytes * math.prod(layout.shape) > _CLASSIC_TIFF_BYTES
            self._tiff = self.closing.enter_context(tifffile.TiffWriter(self.stream, bigtiff=large))
            options["description"] = _description(layout, values.shape, split, colour)
        for plane in np.moveaxis(values, 2, 0) if split else [values]:
            # ImageJ takes the planes of a stack to follow one another with nothing between.
            self._tiff.write(plane, contiguous=bool(layout.axes or split), metadata=None, **options)
            options.pop("description", None)

    def _write_picture(self, page: Page, form: str) -> None:
        values = page.pixels
        if values.dtype.kind == "f":
            values = np.rint(values * self.png_scale).clip(0, 65535).astype(np.uint16)
        if page.bands or values.min() < 0 or values.max() > 65535:
            what = "separate channels" if page.bands else "values outside 0 to 65,535"
            raise ValueError(f"cannot write {self.path}: it cannot hold {what}; write .tif or .npy")
        if values.dtype not in (bool, np.uint8):
            values = values.astype(np.uint16)
        # PNG's usual level takes several times as long, for a slightly smaller file.
        if values.ndim == 3 and values.dtype == np.uint16:
            from imagecodecs import png_encode

            self.stream.write(png_encode(np.ascontiguousarray(values), level=1))
            return
        options: dict[str, Any] = {"compress_level": 1}
        if page.resolution and (scale := _PER_INCH.get(page.resolution.unit)):
            options["dpi"] = page.resolution.across * scale, page.resolution.down * scale
        Image.fromarray(values).save(self.stream, form, **options)


def _description(
    layout: Arrangement, size: tuple[int, ...], split: bool, colour: bool
) -> str | None:
    """What tells ImageJ or tifffile along which axes the planes of a TIFF run."""
    from tifffile import imagej_description

    if split:
        shape, axes = (*layout.shape, size[2], *size[:2]), f"{layout.axes}CYX"
    else:
        shape, axes = (*layout.shape, *size), layout.axes + "YXS"[: len(size)]
    if layout.imagej is not None:
        return imagej_description(shape, axes.replace("I", "Z"), rgb=colour, **layout.imagej)
    return json.dumps({"shape": shape, "axes": axes}) if layout.axes or split else None
