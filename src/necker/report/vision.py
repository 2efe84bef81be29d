"""Pictures of what was seen: the input, the labels and the doubt, side by side."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from necker.images.checks import as_seen
from necker.model.arrays import Bytes
from necker.vision import Depth, Restoration, Segmentation

PANEL_SIDE = 1200  # at most
GAP = 4
# From far to near, and from certain to doubtful. Both grow steadily lighter.
DEPTHS = ((20, 20, 90), (30, 110, 170), (40, 180, 130), (200, 215, 60), (255, 250, 200))
DOUBTS = ((15, 15, 25), (190, 50, 70), (255, 170, 40), (255, 255, 200))
OCCLUDED = (230, 60, 160)


def restoration_picture(image: NDArray, restored: Restoration) -> Bytes:
    """The noisy image, the clean one and the doubt."""
    return _side_by_side([_photo(image), _photo(restored.image), _doubt(restored.confidence)])


def depth_picture(left: NDArray, depth: Depth) -> Bytes:
    """The left view, its disparities with occlusions tinted pink, and the doubt."""
    disparity, occluded = _sampled(depth.disparity), _sampled(depth.occluded)
    low, high = map(float, np.quantile(disparity, [0.005, 0.995]))
    shades = _ramp((disparity - low) / max(high - low, 1), DEPTHS)
    shades[occluded] = shades[occluded] // 2 + np.array(OCCLUDED, np.uint8) // 2
    return _side_by_side([_photo(left), shades, _doubt(depth.confidence)])


def segmentation_picture(image: NDArray, found: Segmentation, strokes: NDArray | None) -> Bytes:
    """The image with any strokes, the classes over it, and the doubt."""
    # Hues a golden angle apart stay distinct, however many there are.
    hues = 2.4 * np.arange(found.labels.max() + 1)[:, None] + np.array([0, 2.1, 4.2]) + 0.6
    palette, photo = (140 + 115 * np.cos(hues)).astype(np.uint8), _photo(image)
    marked = photo.copy()
    if strokes is not None:
        y, x = np.nonzero(strokes)
        marked[y // _step(strokes), x // _step(strokes)] = palette[strokes[y, x]]
    tinted = photo // 2 + palette.take(_sampled(found.labels), 0) // 2
    return _side_by_side([marked, tinted, _doubt(found.confidence)])


def _step(pixels: NDArray) -> int:
    """The pixels along the side of the square that one pixel of a panel stands for."""
    return -(-max(pixels.shape[:2]) // PANEL_SIDE)


def _sampled(values: NDArray) -> NDArray:
    return values[:: _step(values), :: _step(values)]


def _photo(image: NDArray) -> Bytes:
    seen = as_seen(image)
    # A grey image comes as one plane, shown three times.
    picture = Image.fromarray(seen if seen.strides[2] else seen[..., 0])
    return np.asarray(picture.reduce(_step(seen)).convert("RGB"))


def _doubt(confidence: NDArray) -> Bytes:
    return _ramp(2 * (1 - _sampled(confidence)), DOUBTS)


def _ramp(shares: NDArray, stops: Sequence[tuple[int, int, int]]) -> Bytes:
    places = np.linspace(0, 255, len(stops))
    table = np.stack([np.interp(range(256), places, own) for own in np.transpose(stops)], 1)
    return table.astype(np.uint8).take((255 * shares.clip(0, 1)).astype(np.uint8), 0)


def _side_by_side(panels: Sequence[Bytes]) -> Bytes:
    gap = np.full((len(panels[0]), GAP, 3), 255, np.uint8)
    return np.hstack([part for panel in panels for part in (gap, panel)][1:])
