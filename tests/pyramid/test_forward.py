from dataclasses import replace

import numpy as np
import pytest
from pyramid_twins import (
    maps_of,
    random_pyramid,
    slow_first_layer,
    slow_higher_layer,
    slow_retina,
    slow_votes,
)

from necker.pyramid.blocks import correlate, moments, to_blocks, to_rows, weigh, weigh_rows
from necker.pyramid.detectors import EDGE_NAMES, built_in, whole_weights
from necker.pyramid.forward.batch import UNWARPED, ForwardPass, Views
from necker.pyramid.forward.single_image import SingleImagePass
from necker.pyramid.layers import Pyramid, TransformLayer, map_sizes
from necker.pyramid.readout import BATCH, Readout, ReadoutDescent, find_basis, targets_for
from necker.runtime.budget import Budget


@pytest.mark.parametrize(
    ("shape", "competition"),
    [((18, 18, 1), "contrast"), ((9, 21, 3), "contrast"), ((4, 5, 1), "none")],
)
def test_each_stage_agrees_with_its_twin(shape, competition):
    rng = np.random.default_rng(0)
    pyramid = replace(random_pyramid(shape, rng, competition), noise_gate=9.0 * (shape[2] > 1))
    images = rng.integers(0, 256, (5, *shape), np.uint8)
    images[1] = 255 * (images[1] > 127)  # the extremes, where a sum could overflow
    warps = UNWARPED + rng.integers(-20, 20, (64, 6)) / 64  # exact in float32
    views = Views(np.arange(64) % 5, warps.astype(np.float32))
    retina, maps = ForwardPass(pyramid, keep_maps=True).activity(images, views)
    votes = to_rows(ForwardPass(pyramid).votes(images, views, Budget()))
    for lane in 1, 63:
        seen = slow_retina(images[views.rows[lane]], warps[lane])
        assert (retina[..., lane] == seen).all()
        expected, first, beneath = slow_first_layer(pyramid, seen), 0, None
        for level, (height, width) in enumerate(pyramid.sizes):
            own = maps[level][:, 1 : height + 1, 1 : width + 1, lane]
            if level:
                expected = slow_higher_layer(pyramid.layers[level], beneath, (height, width))
            assert expected.max() > 20
            assert abs(own - expected).max() <= 3  # bytes are rounded at each step
            means = slow_votes(own, pyramid.grids[level])
            given = votes[lane, first : first + len(means)].astype(float)
            assert abs((given**2 / 256 if level else given) - means).max() < 3
            first, beneath = first + len(means), own
        assert first == pyramid.votes


@pytest.mark.parametrize(
    ("shape", "competition"),
    [
        ((28, 28, 1), "contrast"),
        ((9, 139, 3), "winner"),
        ((4, 5, 1), "none"),
        ((65, 33, 3), "none"),
    ],
)
def test_a_single_image_votes_exactly_as_a_block_does(shape, competition):
    rng = np.random.default_rng(6)
    small, images = random_pyramid(shape, rng, competition), rng.integers(0, 256, (3, *shape), "u1")
    large = small.extended([layer[rng.integers(len(layer), size=130)] for layer in small.layers])[0]
    test_warps = np.float32([UNWARPED, [2, 1, 0, -1, 0, -1], [-1.25, 1, 0, 1, 0, 1]])
    for pyramid in (
        replace(small, noise_gate=9.0),
        large,
        Pyramid.seed(shape),
        Pyramid.seed(shape, edges=False),
    ):
        forward = ForwardPass(pyramid)
        expected = to_rows(forward.mean_votes(images, np.arange(3), test_warps, Budget()), 3)
        assert np.array_equal(SingleImagePass(forward, test_warps).votes(images), expected)


def test_depth_follows_the_size_of_the_image():
    assert [len(map_sizes(side, side)) for side in (8, 16, 28, 32, 64, 128)] == [2, 2, 3, 3, 4, 5]
    assert map_sizes(20, 64) == [(10, 32), (5, 16), (3, 8), (2, 4)]


def test_each_edge_detector_prefers_its_own_direction_and_ignores_flat_grey():
    windows = dict(zip(built_in(1), Pyramid.seed((8, 8, 1)).layers[0].links[:, 0], strict=True))
    edges, (y, x) = np.array([windows[name] for name in EDGE_NAMES]), np.mgrid[-1:2, -1:2]
    for k, angle in enumerate(np.arange(8) * np.pi / 4):
        assert (edges * (x * np.cos(angle) + y * np.sin(angle))).sum((1, 2)).argmax() == k
    assert not edges.sum((1, 2)).any()


def test_whole_weights_never_overflow_16_bits():
    windows = whole_weights(np.random.default_rng(1).standard_cauchy((2000, 3, 3, 3))).astype(int)
    for sign in 1, -1:
        light = 255 * (sign * windows[:, 0]).clip(min=0).sum((1, 2))
        assert (light + 128 * abs(windows[:, 1:]).sum((1, 2, 3))).max() < 2**15


def test_p15_a_transform_is_copied_to_every_position():
    rng = np.random.default_rng(2)
    pyramid = random_pyramid((64, 64, 1), rng)
    image = np.zeros((64, 64), np.uint8)
    image[24:34, 24:34] = rng.integers(0, 256, (10, 10))
    for level in range(3):
        stride = 2 ** (level + 1)
        pair = np.array([image, np.roll(image, stride, 1), np.roll(image, stride + 1, 1)])
        still, moved, askew = np.moveaxis(maps_of(pyramid, pair)[1][level][..., :3], 3, 0)
        assert still.any()
        assert (np.roll(still, 1, 2) == moved).all()
        assert (np.roll(still, 1, 2) != askew).any()


def test_p15_links_added_are_positions_times_fan_in():
    pyramid = Pyramid.seed((32, 32, 1))
    window, pair = TransformLayer.of(np.ones((1, 1, 3, 3))), pyramid.layers[1][:1]
    assert pyramid.extended([window, pair[:0], pair[:0]])[0].links == pyramid.links + 32 * 32 * 9
    assert pyramid.extended([window[:0], pair, pair[:0]])[0].links == pyramid.links + 16 * 16 * 2


def test_p25_at_most_one_winner_in_a_cluster():
    images = np.random.default_rng(3).integers(0, 256, (8, 12, 12), np.uint8)
    free, rivals = (
        maps_of(random_pyramid((12, 12, 1), np.random.default_rng(0), how), images)[1][0]
        for how in ("none", "winner")
    )
    assert (free > 0).sum(0).max() > 1
    assert (rivals > 0).sum(0).max() == 1
    assert (rivals.max(0) == free.max(0)).all()


def test_products_agree_with_numpy():
    rng = np.random.default_rng(4)
    rows = rng.integers(0, 256, (640, 37), np.uint8)
    blocks, weights, errors = to_blocks(rows), rng.normal(size=(7, 37)), rng.normal(size=(7, 640))
    assert (to_rows(blocks) == rows).all()
    np.testing.assert_allclose(
        weigh(blocks, weights, Budget(workers=2)), weights @ rows.T, atol=0.01
    )
    sums = np.empty((640, 64), np.float32)
    weigh_rows(rows, np.pad(np.float32(weights.T), ((0, 64), (0, 0))).copy("C"), sums)
    np.testing.assert_allclose(sums[:, :7], rows @ weights.T, atol=0.01)
    np.testing.assert_allclose(
        correlate(blocks, errors, Budget(workers=2)), errors @ rows, atol=0.05
    )
    np.testing.assert_allclose(moments(blocks), [rows.mean(0), rows.var(0)], rtol=1e-5)


def test_descent_agrees_with_its_twin():
    rng, steps, leak = np.random.default_rng(5), 6, 0.3
    labels, training = rng.integers(0, 3, steps * BATCH), rng.random(steps * BATCH) < 0.8
    rows = (rng.integers(0, 100, (len(labels), 70)) + 50 * labels[:, None]).astype(np.uint8)
    basis = find_basis(to_blocks(rows), 16, Budget())
    descent = ReadoutDescent(Readout.blank(3, 70, 3), [basis], len(rows), leak)
    for task in descent.tasks(to_blocks(rows), targets_for(labels, 3, training[None])):
        task()

    axes, z = to_rows(basis.axes), (rows - basis.mean) * basis.scale
    np.testing.assert_allclose(axes[:16] @ axes[:16].T, np.eye(16), atol=1e-4)
    damper = np.eye(70) - axes.T @ (basis.damping[:, None] * axes)
    weights, velocity, biases = np.zeros((70, 3)), 0, np.full(3, 1 / 3)
    for step, batch in enumerate(np.split(np.arange(len(rows)), steps)):
        rate, right = min(1, (step + 1) / 2) * (1 - step / steps), np.eye(3)[labels[batch]]
        errors = right - z[batch] @ weights - biases
        errors *= np.where((errors > 0) == right, 1, leak) * training[batch, None] / BATCH
        velocity = 0.9 * velocity + damper @ z[batch].T @ errors
        weights += rate * basis.step * velocity
        biases += rate * errors.sum(0) / 2
    found = descent.readout.scores(to_blocks(rows), Budget()).T
    assert found.std() > 0.02
    np.testing.assert_allclose(found, z @ weights + biases, atol=1e-3)
