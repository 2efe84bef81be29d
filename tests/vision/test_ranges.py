"""Images whose values do not fill their type, as from a microscope or a scanner."""

import numpy as np
import pytest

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
