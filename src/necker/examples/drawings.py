"""Generated line drawings of the six classes of Honavar and Uhr (1989)."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from necker.atomic import PathLike

SIDE, INK_SIDE = 32, 24
_FINE = 4  # drawn this much larger and then reduced, for smooth lines


def _line(*corners: tuple[float, float]) -> NDArray:
    steps = np.linspace(0, len(corners) - 1, 8 * len(corners) - 7)
    return np.c_[*(np.interp(steps, range(len(corners)), axis) for axis in np.array(corners).T)]


def _arc(x: float, y: float, wide: float, high: float, start: float, end: float) -> NDArray:
    """Part of an ellipse, clockwise from the right, in turns."""
    angles = 2 * np.pi * np.linspace(start, end, 24)
    return np.c_[x + wide * np.cos(angles), y + high * np.sin(angles)]


_STROKES = {
    "D": [_line((-0.6, -1), (-0.6, 1)), _arc(-0.6, 0, 1.3, 1, -0.25, 0.25)],
    "E": [_line((0.6, -1), (-0.6, -1), (-0.6, 1), (0.6, 1)), _line((-0.6, 0), (0.4, 0))],
    "T": [_line((-0.8, -1), (0.8, -1)), _line((0, -1), (0, 1))],
    "apple": [_arc(0, 0.2, 0.9, 0.8, -0.22, 0.72), _line((0, -0.45), (0.2, -1))],
    "banana": [_arc(0.3, -0.5, 1, 1.3, 0.15, 0.55), _arc(0.5, -0.7, 1.15, 1.15, 0.17, 0.52)],
    "cup": [
        _line((-0.8, -0.7), (-0.65, 0.8), (0.25, 0.8), (0.4, -0.7), (-0.8, -0.7)),
        _arc(0.35, 0, 0.55, 0.4, -0.25, 0.25),
    ],
}
CLASSES = tuple(_STROKES)


def _draw(strokes: list[NDArray], rng: np.random.Generator) -> NDArray[np.uint8]:
    slant, waves = np.eye(2) + rng.normal(0, 0.2, (2, 2)), rng.normal(0, 2, (2, 2))
    phases, bent = rng.uniform(0, 2 * np.pi, 2), []
    for stroke in strokes:
        moved = stroke + rng.normal(0, 0.07, 2)
        bent.append((moved + 0.16 * np.sin(moved @ waves + phases)) @ slant)
    low, high = np.vstack(bent).min(0), np.vstack(bent).max(0)
    scale = rng.uniform(0.7, 1) * (INK_SIDE - 3) / (high - low).max()
    slack = (INK_SIDE - 3 - scale * (high - low)) / 2
    centre = SIDE / 2 + rng.uniform(-1, 1, 2) * slack
    canvas = Image.new("L", (SIDE * _FINE,) * 2)
    for stroke in bent:
        points = _FINE * (centre + scale * (stroke - (low + high) / 2))
        ImageDraw.Draw(canvas).line(points.ravel().tolist(), 255, 6, joint="curve")
    return np.asarray(canvas.reduce(_FINE))


def drawings(per_class: int = 40, rng: Any = None) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """Images (n, 32, 32), white on black within the central 24x24, and their class names."""
    generator, labels = np.random.default_rng(rng), np.repeat(CLASSES, per_class)
    return np.array([_draw(_STROKES[name], generator) for name in labels]), labels


def write_drawings(folder: PathLike, per_class: int = 40, rng: Any = None) -> None:
    """Give `folder` a subfolder of PNG files for each class."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, (image, name) in enumerate(zip(*drawings(per_class, rng), strict=True)):
        Path(folder, name).mkdir(exist_ok=True)
        Image.fromarray(image).save(Path(folder, name, f"{number % per_class:03}.png"))
