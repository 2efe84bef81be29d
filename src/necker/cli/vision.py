"""`necker denoise`, `stereo` and `segment`: a label and a confidence for each pixel."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import necker
from necker import atomic
from necker.cli import options
from necker.cli.printing import print_rows
from necker.cli.progress import progress_bar

_FORMATS = "(.png, .tif, .npy)"
_WORKING = "working (the first run also compiles)"

Picture = Annotated[
    Path | None,
    Option(
        "--picture",
        metavar="FILE",
        help="Where to draw the input, the result and the doubt. By default, beside OUT as "
        "NAME-picture.png.",
    ),
]
Confidence = Annotated[
    Path | None,
    Option(
        "--confidence",
        metavar="FILE",
        help=f"Write how likely each pixel is to be right {_FORMATS}. In a PNG, 65535 is certain.",
    ),
]


def _output(what: str) -> Any:
    return Option("-o", "--output", metavar="OUT", help=f"Write {what} {_FORMATS}.")


@dataclass
class _Outputs:
    """The files that every one of these commands writes."""

    labels: Path
    picture: Path | None
    confidence: Path | None

    def check(self, inputs: list[Path | None], *others: Path | None) -> None:
        from necker.files.pixel_maps import PICTURES, check_suffix

        check_suffix(self.labels)
        check_suffix(self.confidence)
        check_suffix(self.picture, PICTURES)
        self.picture = self.picture or self.labels.with_name(f"{self.labels.stem}-picture.png")
        atomic.check_outputs([self.labels, self.picture, self.confidence, *others], inputs)

    def write(self, labels: Any, picture: Any, confidence: Any, *others: Path | None) -> None:
        from necker.files.pixel_maps import write_map

        files = {self.labels: labels, self.picture: picture, self.confidence: confidence}
        for path, values in files.items():
            if path:
                write_map(path, values)
        wrote = [("wrote", str(path)) for path in (*files, *others) if path]
        print_rows([("sure", f"{confidence.mean():.1%} of pixels should be right"), *wrote])


def _run(files: list[Path], task: Callable[[], Any]) -> Any:
    """The result of `task`, whose complaints then name the `files`."""
    with progress_bar(_WORKING):
        try:
            return task()
        except ValueError as error:
            raise ValueError(f"{' and '.join(map(str, files))}: {error}") from None


def denoise(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A scan, a mask or the like.")],
    output: Annotated[Path, _output("the clean image")],
    levels: Annotated[
        int | None,
        Option(metavar="N", min=2, help="How many tones it should have. By default, as found."),
    ] = None,
    picture: Picture = None,
    confidence: Confidence = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Remove the noise from an image that should have only a few tones."""
    from necker.files.images import read_image
    from necker.report.vision import restoration_picture

    outputs = _Outputs(output, picture, confidence)
    outputs.check([image])
    pixels = read_image(image)
    if pixels.dtype.kind == "f" and output.suffix.lower() == ".png":
        raise ValueError(f"{image} holds fractions, which a PNG cannot; write .tif or .npy")
    found = _run([image], lambda: necker.vision.denoise(pixels, levels, rng=seed, threads=threads))
    tones = ", ".join(map(str, found.levels.tolist()))
    print_rows([("tones", tones), ("noise", f"{found.noise:.3g}")])
    outputs.write(found.image, restoration_picture(pixels, found), found.confidence)


def stereo(
    left: Annotated[Path, Argument(metavar="LEFT", help="The left view of a rectified pair.")],
    right: Annotated[Path, Argument(metavar="RIGHT", help="The right view.")],
    output: Annotated[Path, _output("the left view's whole disparities")],
    max_disparity: Annotated[
        int, Option("--max-disparity", "-d", metavar="D", min=1, help="The largest, in pixels.")
    ],
    subpixel: Annotated[
        Path | None,
        Option(
            metavar="FILE", help=f"Write fractional disparities {_FORMATS}; in a PNG, times 64."
        ),
    ] = None,
    occlusions: Annotated[
        Path | None,
        Option(metavar="FILE", help=f"Write where the right view does not agree {_FORMATS}."),
    ] = None,
    picture: Picture = None,
    confidence: Confidence = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Find how far each pixel of the left view has moved in the right."""
    from necker.files.images import read_image
    from necker.files.pixel_maps import check_suffix, write_map
    from necker.report.vision import depth_picture

    outputs = _Outputs(output, picture, confidence)
    check_suffix(subpixel)
    check_suffix(occlusions)
    outputs.check([left, right], subpixel, occlusions)
    views = read_image(left), read_image(right)
    found = _run(
        [left, right],
        lambda: necker.vision.stereo(*views, max_disparity, rng=seed, threads=threads),
    )
    span = f"{found.labels.min()} to {found.labels.max()} pixels"
    print_rows([("shifts", span), ("hidden", f"{found.occluded.mean():.1%} of the left view")])
    if subpixel:
        write_map(subpixel, found.disparity, png_scale=64)
    if occlusions:
        write_map(occlusions, found.occluded)
    drawn = depth_picture(views[0], found)
    outputs.write(found.labels, drawn, found.confidence, subpixel, occlusions)


def segment(
    image: Annotated[Path, Argument(metavar="IMAGE", help="The image to segment.")],
    output: Annotated[Path, _output("each pixel's class, from 1 up")],
    strokes: Annotated[
        Path | None,
        Argument(
            metavar="STROKES",
            help="A painted copy or a transparent layer, with one colour for each class.",
        ),
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Use what --save wrote, not strokes.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Keep what was learned, for further images.")
    ] = None,
    picture: Picture = None,
    confidence: Confidence = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
) -> None:
    """Give every pixel a class, from a few strokes of each."""
    from necker.files.images import read_image
    from necker.files.strokes import read_strokes
    from necker.report.vision import segmentation_picture

    if (strokes is None) == (model is None):
        raise ValueError("name a file of STROKES, or a --model, but not both")
    outputs = _Outputs(output, picture, confidence)
    outputs.check([image, strokes, model], save)
    pixels, marks, paints = read_image(image), None, {}
    if strokes:
        read = read_strokes(strokes, pixels)
        print_rows([("read", f"{strokes} as {read.form}")])
        marks = read.classes
        paints = {k: f", painted #{bytes(paint).hex()}" for k, paint in enumerate(read.paints, 1)}
        found = _run(
            [image], lambda: necker.vision.segment(pixels, marks, rng=seed, threads=threads)
        )
    elif model:
        segmenter = necker.load(model)
        if not isinstance(segmenter, necker.vision.Segmenter):
            raise ValueError(f"{model}: this is a {type(segmenter).__name__}, not a segmenter")
        found = _run([image], lambda: segmenter.segment(pixels, rng=seed, threads=threads))
    print_rows(
        (f"class {k}", f"{(found.labels == k).mean():.1%} of the image{paints.get(k, '')}")
        for k in found.segmenter.classes
    )
    if save:
        found.segmenter.save(save)
    outputs.write(found.labels, segmentation_picture(pixels, found, marks), found.confidence, save)
