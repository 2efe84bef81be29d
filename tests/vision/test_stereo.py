import numpy as np
import pytest
from drawn_scenes import calibration_error, pair
from scipy import ndimage

from necker.vision import matching, stereo

EXPOSURES = {
    "same": lambda left, right: (left, right),
    "darker": lambda left, right: (left, (150 * (right / 255) ** 1.6).astype(np.uint8)),
    "shaded": lambda left, right: (left, right * np.linspace(0.5, 1, right.shape[1])[:, None]),
    "grey": lambda left, right: (left[..., 1], right[..., 1]),
    "mixed": lambda left, right: (left, right.mean(2).astype(np.uint16) * 200),
}


@pytest.mark.parametrize("exposure", EXPOSURES)
def test_a_square_stands_before_a_wall(exposure):
    left, right, truth, hidden = pair()
    found = stereo(*EXPOSURES[exposure](left, right), 20, rng=0)
    correct = abs(found.labels - truth) <= 1
    assert correct[~hidden].mean() > 0.985
    assert correct[hidden].mean() > 0.8
    assert found.occluded[hidden].mean() > 0.7 and found.occluded[~hidden].mean() < 0.02
    assert calibration_error(found.confidence, correct) < 0.07
    assert found.confidence[hidden].mean() < found.confidence[~hidden].mean() - 0.1


def test_a_slope_is_measured_to_a_fraction_of_a_pixel():
    right = ndimage.gaussian_filter(np.random.default_rng(0).random((90, 120)), 1.2)
    y, x = np.indices(right.shape)
    truth = 3 + y / 20
    found = stereo(ndimage.map_coordinates(right, [y, x - truth], mode="mirror"), right, 12, rng=0)
    assert abs(found.disparity - truth)[:, 12:].mean() < 0.12
    assert abs(found.labels - truth)[:, 12:].mean() > 0.2  # control


def test_a_blank_pair_earns_little_confidence():
    assert stereo(np.zeros((20, 30)), np.zeros((20, 30)), 20, rng=0).confidence.max() < 0.5


def test_the_matching_kernels_match_their_twins():
    left, right = (matching.View.of(view[:6, :30]) for view in pair()[:2])
    costs = matching.match_costs(left, right, 9)
    for y, x in np.ndindex(6, 30):
        seen = np.arange(x, max(x - 9, -1), -1)
        clues = (
            np.bitwise_count(left.census[y, x] ^ right.census[y, seen]),
            abs(left.colours[:, y, x, None] - right.colours[:, y, seen]).sum(0),
            abs(left.slope[y, x] - right.slope[y, seen]),
        )
        terms = zip(clues, (matching.CENSUS, matching.COLOUR, matching.SLOPE), strict=True)
        own = sum(weight * clue.clip(max=most) for clue, (weight, most) in terms)
        assert costs[y, x].tolist() == [*own, *[int(own.mean())] * (9 - len(own))]

    labels = np.random.default_rng(0).integers(9, size=(6, 30)).astype(np.int16)
    nearby, means = (
        matching.nearby_costs(costs, labels),
        matching.average_surfaces(np.float32(labels)),
    )
    for y, x in np.ndindex(6, 30):
        window = costs[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].mean((0, 1))
        assert nearby[:, y, x] == pytest.approx(
            window[(labels[y, x] + np.arange(-1, 2)).clip(0, 8)]
        )
        near = np.pad(labels, 2, "edge")[y : y + 5, x : x + 5]
        assert means[y, x] == pytest.approx(near[abs(near - labels[y, x]) <= 1].mean())


@pytest.mark.parametrize(
    "right, most, message",
    [
        (np.zeros((20, 31)), 5, "of one size; they are 30x20 and 31x20"),
        (np.zeros((20, 30)), 30, "less than the images' width, 30; got 30"),
        (np.zeros((20, 30)), -3, "max_disparity must be a whole number"),
        (np.full((20, 30), np.nan), 5, "the right image has NaN"),
    ],
)
def test_bad_pairs_are_refused(right, most, message):
    with pytest.raises(ValueError, match=message):
        stereo(np.zeros((20, 30)), right, most)
