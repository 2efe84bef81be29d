import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from necker.images import filters

PLANE = np.random.default_rng(0).random((13, 22), np.float32)


@pytest.mark.parametrize("size", [1, 3, 4, 30])
def test_the_filters_match_their_twins(size):
    expected = ndimage.uniform_filter(PLANE, 2 * size + 1, mode="nearest")
    assert filters.blur(PLANE, size) == pytest.approx(expected, abs=1e-5)
    picture = Image.fromarray(PLANE)
    assert filters.shrink(PLANE, size) == pytest.approx(np.asarray(picture.reduce(size)), abs=1e-5)
    large = np.asarray(picture.resize((22 * size, 13 * size), Image.Resampling.BILINEAR))[:-1, :-2]
    assert np.allclose(filters.enlarge(PLANE[None], size, large.shape)[0], large, atol=1e-5)


def test_looking_up_matches_its_twin():
    table, places = np.random.default_rng(0).integers(256, size=(2, 256), dtype=np.uint8)
    places = places.reshape(8, 32)[:, ::3]
    assert (filters.looked_up(table, places) == table[places]).all()
