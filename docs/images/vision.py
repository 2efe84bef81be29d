"""Draw the three pictures of vision.md from generated scenes: python docs/images/vision.py."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from necker import vision
from necker.report import vision as pictures

SHAPE = (180, 240)
rng = np.random.default_rng(0)
y, x = np.indices(SHAPE)


def grain(blur, channels=3):
    noise = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, channels)), (*blur, 0))
    return noise / noise.std()


def save(name, picture):
    Image.fromarray(picture).save(Path(__file__).with_name(f"{name}.webp"), quality=80)


sign = Image.new("1", SHAPE[::-1], 1)
pen = ImageDraw.Draw(sign)
pen.text((18, 5), "necker", 0, ImageFont.load_default(66))
pen.ellipse((25, 95, 95, 165), 0)
pen.rectangle((130, 100, 215, 160), outline=0, width=9)
noisy = np.array(sign) ^ (rng.random(SHAPE) < 0.15)
save("denoise", pictures.restoration_picture(noisy, vision.denoise(noisy, rng=0)))

# Each surface has a colour, an outline in the left view and a disparity; nearer ones come later.
surfaces = [
    ((110, 130, 160), y >= 0, 3 + 0 * y),
    ((130, 140, 90), y > 100, 3 + (y - 100) / 6),
    ((190, 120, 80), (abs(x - 80) < 35) & (abs(y - 90) < 50), 10 + 0 * y),
    ((200, 190, 170), np.hypot(x - 165, y - 105) < 42, 18 + 0 * y),
]
left, right = np.zeros((2, *SHAPE, 3))
for colour, outline, disparity in surfaces:
    paint = colour + 14 * grain((1, 1), 1) + 6 * grain((4, 4))
    left[outline] = paint[outline]
    moved = np.dstack([paint, outline]).transpose(2, 0, 1)
    *seen, cover = (ndimage.map_coordinates(p, [y, x + disparity], mode="mirror") for p in moved)
    right[cover > 0.5] = 0.8 * np.dstack(seen)[cover > 0.5]
left, right = (view.clip(0, 255).astype(np.uint8) for view in (left, right))
save("stereo", pictures.depth_picture(left, vision.stereo(left, right, 24, rng=0)))

truth = np.where(np.hypot(x - 165, y - 70) < 48, 2, y > 95 + 25 * np.sin(x / 30))
looks = [130 + 30 * grain((0.5, 2.5), 1), 130 + 30 * grain((2.5, 0.5), 1)]
looks.append((170, 130, 100) + 14 * grain((1, 1)))
image = np.choose(truth[..., None], looks).clip(0, 255).astype(np.uint8)
strokes = np.zeros(SHAPE, int)
strokes[35:39, 15:95], strokes[150:154, 60:190], strokes[68:72, 140:190] = 1, 2, 3
save(
    "segment", pictures.segmentation_picture(image, vision.segment(image, strokes, rng=0), strokes)
)
