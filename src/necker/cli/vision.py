"""`necker denoise`, `stereo` and `segment`: a label and a confidence for each pixel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from click import IntRange

import necker
from necker.atomic import check_suffix
from necker.cli import options, outputs
from necker.cli.parsing import COUNT, PATH, Option, command, path
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar

_FORMATS = "(.png, .tif, .npy)"
_SHARED = [
    Option(
        "--picture FILE",
        "Where to draw the input, the result and the doubt. By default, beside OUT as "
        "NAME-picture.png.",
        type=PATH,
    ),
    Option(
        "--confidence FILE",
        f"Write how likely each pixel is to be right {_FORMATS}. In a PNG, 65535 is certain.",
        type=PATH,
    ),
    options.SEED,
    options.THREADS,
]


def _output(what: str) -> Option:
    return options.output("OUT", f"Write {what} {_FORMATS}.", required=True)


def _check(
    maps: list[Any], picture: Path | None, inputs: list[Path | None], *others: Path | None
) -> Path:
    """Refuse outputs that cannot be written, and give the picture's place, beside the first map."""
    from necker.files.pixel_maps import LOSSLESS, PICTURES

    for each in maps:
        check_suffix(each, LOSSLESS)
    check_suffix(picture, PICTURES)
    picture = picture or maps[0].with_name(f"{maps[0].stem}-picture.png")
    outputs.check([*maps, picture, *others], None, inputs)
    return picture


def _write(maps: dict[Path | None, Any]) -> None:
    from necker.files.pixel_maps import write_map

    for each, values in maps.items():
        if each:
            write_map(each, values)


def _sure(share: float) -> tuple[str, str]:
    return "sure", f"{share:.1%} of pixels should be right"


def _run(name: str, task: Callable, *inputs: Any, seed: int | None, threads: int | None) -> Any:
    """The result of `task`, whose errors then begin with the `name` of its input."""
    try:
        return task(*inputs, rng=seed, threads=threads)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


@command(
    path("image"),
    _output("the clean image"),
    Option("--levels N", "How many tones it should have. By default, as found.", type=IntRange(2)),
    *_SHARED,
)
def denoise(
    image: Path,
    output: Path,
    levels: int | None,
    picture: Path | None,
    confidence: Path | None,
    **shared: Any,
) -> None:
    """Remove the noise from an image of few tones, such as a scan.

    Each page or slice is cleaned by itself, and so is each channel that is not part of a colour.
    """
    from necker.cli.pages import counting, planes_of, with_planes, writing_pages
    from necker.files.images import open_image
    from necker.images.decoding import narrowed
    from necker.report.vision import restoration_picture

    picture = _check([output, confidence], picture, [image])
    rows: list[tuple[str, str]] = []
    right, total, planes = 0.0, 0, 0
    with open_image(image) as pages, outputs.writing(output, picture, confidence):
        with writing_pages(pages, [output, confidence]) as add, counting(pages) as indices:
            for index in indices:
                page, clean, sure = pages[index], [], []
                if page.pixels.dtype.kind == "f" and output.suffix.lower() == ".png":
                    raise ValueError(
                        f"{image} holds fractions, which a PNG cannot; write .tif or .npy"
                    )
                for band, plane in enumerate(planes_of(page), 1):
                    name = pages.name(index) + f", channel {band}" * page.bands
                    pixels = narrowed(plane)
                    found = _run(name, necker.vision.denoise, pixels, levels, **shared)
                    tones = found.image.astype(plane.dtype)
                    if len(pages) > 1 and tones.ndim < plane.ndim:  # grey, among pages of colour
                        tones = tones[..., None].repeat(3, 2)
                    clean.append(tones)
                    sure.append(found.confidence)
                    right += found.confidence.sum(dtype=float)
                    total += found.confidence.size
                    planes += 1
                    if planes == 1:
                        _write({picture: restoration_picture(pixels, found)})
                        listed = ", ".join(map(str, found.levels.tolist()))
                        rows = [("tones", listed), ("noise", f"{found.noise:.3g}")]
                add(with_planes(page, clean), with_planes(page, sure))
        if planes > 1:
            rows.insert(0, ("planes", f"{planes:,}; the tones, noise and picture are the first's"))
        print_rows([*rows, _sure(right / total)])


@command(
    path("left"),
    path("right"),
    _output("the left view's whole disparities"),
    Option("-d --max-disparity D", "The largest, in pixels.", type=COUNT, required=True),
    Option(
        "--subpixel FILE",
        f"Write fractional disparities {_FORMATS}; in a PNG, times 64.",
        type=PATH,
    ),
    Option("--occlusions FILE", f"Write where the views do not agree {_FORMATS}.", type=PATH),
    *_SHARED,
)
def stereo(
    left: Path,
    right: Path,
    output: Path,
    max_disparity: int,
    subpixel: Path | None,
    occlusions: Path | None,
    picture: Path | None,
    confidence: Path | None,
    **shared: Any,
) -> None:
    """Find the disparity of each pixel of a stereo pair.

    LEFT and RIGHT are rectified views. A disparity is how far a pixel of LEFT has moved in RIGHT.
    """
    from necker.files.images import read_image
    from necker.files.pixel_maps import write_map
    from necker.report.vision import depth_picture

    picture = _check([output, confidence, subpixel, occlusions], picture, [left, right])
    views = read_image(left), read_image(right)
    with progress_bar("working (the first run also compiles)"):
        found = _run(f"{left} and {right}", necker.vision.stereo, *views, max_disparity, **shared)
    span = f"{found.labels.min()} to {found.labels.max()} pixels"
    hidden = f"{found.occluded.mean():.1%} of the left view"
    print_rows([("shifts", span), ("hidden", hidden), _sure(found.confidence.mean())])
    with outputs.writing(output, picture, confidence, subpixel, occlusions):
        _write({output: found.labels, picture: depth_picture(views[0], found)})
        _write({confidence: found.confidence, occlusions: found.occluded})
        if subpixel:
            write_map(subpixel, found.disparity, png_scale=64)


@command(
    path("image"),
    path("strokes", required=False),
    _output("each pixel's class, from 1 up"),
    Option("--model MODEL", "Use a model that --save wrote, in place of STROKES.", type=PATH),
    Option("--save MODEL", "Keep what was learned, for further images.", type=PATH),
    Option("--page N", "The page or slice of IMAGE that STROKES are for, from 1.", type=COUNT),
    Option("--channels LIST", "Use only these channels of IMAGE, up to three, as in 1,2,4."),
    *_SHARED,
)
def segment(
    image: Path,
    strokes: Path | None,
    output: Path,
    model: Path | None,
    save: Path | None,
    page: int | None,
    channels: str | None,
    picture: Path | None,
    confidence: Path | None,
    **shared: Any,
) -> None:
    """Give every pixel a class, from a few strokes of each.

    STROKES is a painted copy of IMAGE or a transparent layer, with one colour for each class.
    Every page or slice of IMAGE is segmented.
    """
    import numpy as np

    from necker.cli.pages import counting, seen_by_segmenter, writing_pages
    from necker.files.images import open_image
    from necker.images.pages import Page
    from necker.report.vision import segmentation_picture
    from necker.store import read_as

    if (strokes is None) == (model is None):
        raise ValueError("name a file of STROKES, or a --model, but not both")
    if page and model:
        raise ValueError("--page says which page STROKES are for; a --model segments every page")
    picture = _check([output, confidence], picture, [image, strokes, model], save)
    shown = (page or 1) - 1
    with open_image(image) as pages, outputs.writing(output, picture, confidence, save):
        if strokes and (shown >= len(pages) or (page is None and len(pages) > 1)):
            raise ValueError(
                f"{image}: say which page the strokes are for, with --page N from 1 to {len(pages)}"
            )
        with writing_pages(pages, [output, confidence]) as add:
            stroked, marks = None, None
            paints: dict[int, str] = {}
            if strokes:
                pixels = seen_by_segmenter(pages, shown, channels)[0]
                stroked, marks, paints = _learn(pages.name(shown), pixels, strokes, shared)
                segmenter = stroked.segmenter
            elif model:
                segmenter = read_as(model, "Segmenter", necker.vision.Segmenter, "a segmenter")
            areas, right = np.zeros(max(segmenter.classes) + 1, np.int64), 0.0
            kind = (
                np.int16 if output.suffix.lower() == ".npy" else np.min_scalar_type(len(areas) - 1)
            )
            with counting(pages) as indices:
                for index in indices:
                    pixels, scale = seen_by_segmenter(pages, index, channels, segmenter.legacy)
                    if stroked and index == shown:
                        found = stroked
                    else:
                        found = _run(pages.name(index), segmenter.segment, pixels, **shared)
                    add(Page(found.labels.astype(kind), scale), Page(found.confidence, scale))
                    areas += np.bincount(found.labels.ravel(), minlength=len(areas))
                    right += found.confidence.sum(dtype=float)
                    if index == shown:
                        _write({picture: segmentation_picture(pixels, found, marks)})
        if len(pages) > 1:
            print_rows([("pages", f"{len(pages):,}; the picture is of page {shown + 1}")])
        print_rows(
            (f"class {k}", f"{areas[k] / areas.sum():.1%} of the image{paints.get(k, '')}")
            for k in segmenter.classes
        )
        print_rows([_sure(right / areas.sum())])
        if save:
            segmenter.save(save)


def _learn(
    name: str, pixels: Any, strokes: Path, shared: dict[str, Any]
) -> tuple[Any, Any, dict[int, str]]:
    """The segmentation of a stroked page, its marks, and a word on each class's paint."""
    from necker.files.strokes import read_strokes

    read = read_strokes(strokes, pixels)
    print_rows([("read", f"{strokes} as {read.form}")])
    paints = {k: f", painted #{bytes(paint).hex()}" for k, paint in enumerate(read.paints, 1)}
    with progress_bar("working (the first run also compiles)"):
        found = _run(name, necker.vision.segment, pixels, read.classes, **shared)
    return found, read.classes, paints
