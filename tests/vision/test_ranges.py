"""Images whose values do not fill their type, as from a microscope or a scanner."""

import numpy as np
import pytest

import necker
from necker.vision import denoise, segment, stereo

TRUTH = np.tile(np.arange(63) // 21, (41, 1))
STROKES = np.zeros_like(TRUTH)
STROKES[10:30, 10::21] = 1, 2, 3


def bands(tones, kind):
    noise = np.random.default_rng(0).normal(0, 15, TRUTH.shape)
    return (np.array(tones)[TRUTH] + noise).astype(kind)


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
def test_a_hot_pixel_does_not_flatten_the_rest(kind):
    image = bands([80, 240, 400], kind)
    image[0, 0] = 65535
    assert (denoise(image, rng=0).labels == TRUTH).mean() > 0.99
    assert (segment(image, STROKES, rng=0).labels == TRUTH + 1).mean() > 0.99

    scene = np.random.default_rng(0).integers(100, 160, (31, 67)).astype(kind)
    scene[0, 0] = 65535
    assert (stereo(scene[:, :63], scene[:, 4:], 9, rng=0).labels == 4).mean() > 0.95


@pytest.mark.parametrize("kind", [np.int16, np.float32])
def test_a_segmenter_keeps_its_scale_where_the_brightest_class_is_absent(kind):
    image = bands([100, 400, 700], kind)
    segmenter = segment(image, STROKES, rng=0).segmenter
    assert (segmenter.segment(image[:, :42], rng=0).labels == TRUTH[:, :42] + 1).mean() > 0.95


@pytest.mark.parametrize("kind", [np.uint8, np.float32])
def test_a_nearly_black_image_is_not_taken_for_one_from_0_to_1(kind, tmp_path):
    image = bands([10, 120, 230], float).clip(0, 255).astype(kind)
    segment(image, STROKES, rng=0).segmenter.save(tmp_path / "model")
    segmenter, dark = necker.load(tmp_path / "model"), np.float32(TRUTH)
    assert (segmenter.segment(dark, rng=0).labels == 1).all()
    for doubtful in (dark.clip(max=1), dark * 0.7)[: 1 + (kind is np.float32)]:
        with pytest.raises(ValueError, match="either nearly black or on a scale of 0 to 1"):
            segmenter.segment(doubtful)
