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


def _sure(found: Any) -> tuple[str, str]:
    return "sure", f"{found.confidence.mean():.1%} of pixels should be right"


def _run(
    files: list[Path], task: Callable, *inputs: Any, seed: int | None, threads: int | None
) -> Any:
    """The result of `task`, whose errors then name the `files`."""
    with progress_bar("working (the first run also compiles)"):
        try:
            return task(*inputs, rng=seed, threads=threads)
        except ValueError as error:
            raise ValueError(f"{' and '.join(map(str, files))}: {error}") from None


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
    """Remove the noise from an image of few tones, such as a scan."""
    from necker.files.images import read_image
    from necker.report.vision import restoration_picture

    picture = _check([output, confidence], picture, [image])
    pixels = read_image(image)
    if pixels.dtype.kind == "f" and output.suffix.lower() == ".png":
        raise ValueError(f"{image} holds fractions, which a PNG cannot; write .tif or .npy")
    found = _run([image], necker.vision.denoise, pixels, levels, **shared)
    tones = ", ".join(map(str, found.levels.tolist()))
    print_rows([("tones", tones), ("noise", f"{found.noise:.3g}"), _sure(found)])
    drawn = restoration_picture(pixels, found)
    with outputs.writing(output, picture, confidence):
        _write({output: found.image, picture: drawn, confidence: found.confidence})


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
    found = _run([left, right], necker.vision.stereo, *views, max_disparity, **shared)
    span = f"{found.labels.min()} to {found.labels.max()} pixels"
    hidden = f"{found.occluded.mean():.1%} of the left view"
    print_rows([("shifts", span), ("hidden", hidden), _sure(found)])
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
    *_SHARED,
)
def segment(
    image: Path,
    strokes: Path | None,
    output: Path,
    model: Path | None,
    save: Path | None,
    picture: Path | None,
    confidence: Path | None,
    **shared: Any,
) -> None:
    """Give every pixel a class, from a few strokes of each.

    STROKES is a painted copy of IMAGE or a transparent layer, with one colour for each class.
    """
    from necker.files.images import read_image
    from necker.files.strokes import read_strokes
    from necker.report.vision import segmentation_picture
    from necker.store import read_as

    if (strokes is None) == (model is None):
        raise ValueError("name a file of STROKES, or a --model, but not both")
    picture = _check([output, confidence], picture, [image, strokes, model], save)
    pixels, marks, paints = read_image(image), None, {}
    if strokes:
        read = read_strokes(strokes, pixels)
        print_rows([("read", f"{strokes} as {read.form}")])
        marks = read.classes
        paints = {k: f", painted #{bytes(paint).hex()}" for k, paint in enumerate(read.paints, 1)}
        found = _run([image], necker.vision.segment, pixels, marks, **shared)
    elif model:
        segmenter = read_as(model, "Segmenter", necker.vision.Segmenter, "a segmenter")
        found = _run([image], segmenter.segment, pixels, **shared)
    print_rows(
        (f"class {k}", f"{(found.labels == k).mean():.1%} of the image{paints.get(k, '')}")
        for k in found.segmenter.classes
    )
    print_rows([_sure(found)])
    drawn = segmentation_picture(pixels, found, marks)
    with outputs.writing(output, picture, confidence, save):
        _write({output: found.labels, picture: drawn, confidence: found.confidence})
        if save:
            found.segmenter.save(save)
