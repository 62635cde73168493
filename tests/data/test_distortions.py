import numpy as np
import pytest
from scipy import ndimage

from dasksub.data.distortions import DISTORTIONS, distort
from dasksub.seeds import row_streams

GREY = np.full((200, 28, 28), 0.5)
BLACK = np.zeros((200, 28, 28))
DISC = np.broadcast_to(np.hypot(*np.mgrid[-13.5:14, -13.5:14]) < 7, (20, 28, 28)).astype(float)


def corrupt(name, images, strength=1, low=0, high=1):
    return distort(name, images, row_streams(range(len(images)), name), strength, low, high)


@pytest.mark.parametrize("name", DISTORTIONS)
def test_the_damage_grows_with_the_strength_and_follows_the_range(name):
    damage = [np.abs(corrupt(name, DISC, s) - DISC).mean() for s in (0, 0.4, 1)]
    assert 0 == damage[0] < damage[1] < damage[2]
    scaled = corrupt(name, 256 * DISC - 64, low=-64, high=192)
    np.testing.assert_allclose(scaled, 256 * corrupt(name, DISC) - 64, atol=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (45, 3, 3), (5, 4, 2, 2)])
def test_any_image_keeps_its_shape_range_and_gaps(shape):
    images = np.random.default_rng(0).random((3, *shape), np.float32)
    images[1, 0, 0], images[2] = np.nan, 0
    for name in DISTORTIONS:
        for strength in (1e-9, 1, 10):
            changed = corrupt(name, images, strength)
            assert (changed.shape, changed.dtype) == (images.shape, images.dtype)
            np.testing.assert_array_equal((changed >= 0) & (changed <= 1), ~np.isnan(images))


def test_the_noises_have_their_published_rates():
    shot = corrupt("shot_noise", GREY)
    assert (shot == 0).mean() == pytest.approx(np.exp(-1.5), abs=0.005)
    assert set(np.round(3 * shot, 9).ravel()) == {0, 1, 2, 3}
    impulses = corrupt("impulse_noise", GREY)
    assert [(impulses == end).mean() for end in (0, 1)] == pytest.approx([0.085] * 2, abs=0.005)


def test_glass_blur_equals_swapping_one_pixel_at_a_time():
    image = np.random.default_rng(0).random((9, 7))
    expected = ndimage.gaussian_filter(image, 0.7, mode="nearest")
    for luck, up, left in next(row_streams([0], "glass_blur")).random((2, 3, 9, 7), "f4") < 0.5:
        for own in [(row, column) for row in range(8, 1, -1) for column in range(6, 1, -1)]:
            if luck[own]:
                other = own[0] - up[own], own[1] - left[own]
                expected[own], expected[other] = expected[other], expected[own]
    expected = ndimage.gaussian_filter(expected, 0.7, mode="nearest")
    np.testing.assert_allclose(corrupt("glass_blur", image[None])[0], expected)


def test_where_a_point_moves():
    point = BLACK[:40].copy()
    point[:, 5:7, 13:15] = 1  # 8 pixels above the centre

    def places(name):
        return np.array([ndimage.center_of_mass(one) for one in corrupt(name, point)]) - 13.5

    for name, up, sideways in [
        ("rotate", 8 * np.cos(0.4), 8 * np.sin(0.4)),
        ("shear", 8 / np.cos(0.4), 8 * np.tan(0.4)),
    ]:
        np.testing.assert_allclose(abs(places(name)), [[up, sideways]] * 40, atol=0.1)
        assert set(np.sign(places(name)[:, 1])) == {-1, 1}
    np.testing.assert_allclose(places("scale"), [[-0.7 * 8, 0]] * 40, atol=0.2)
    assert set(map(tuple, places("translate"))) == {(-11, -3), (-11, 3), (-5, -3), (-5, 3)}
    down, right = (places("motion_blur") - (-8, 0)).T
    np.testing.assert_allclose(np.hypot(down, right), 2.1, atol=0.3)  # a half-Gaussian's mean
    assert (abs(down) <= -right + 1e-9).all()


def test_what_is_drawn_on_top():
    assert corrupt("stripe", BLACK)[0, 0].tolist() == [1] * 7 + [0] * 14 + [1] * 7
    assert set(corrupt("brightness", DISC).ravel()) == {0.5, 1}
    dots = corrupt("dotted_line", BLACK).max(axis=1) > 0.7
    assert (dots == [0, 0, 1, 1] * 6 + [0, 0, 1, 0]).all()
    zigzags = corrupt("zigzag", BLACK)
    assert np.flatnonzero(zigzags.any(axis=(0, 1))).tolist() == list(range(2, 26))
    rows = zigzags[(zigzags[:, [0, -1]] == 0).all(axis=(1, 2))].argmax(axis=1)
    assert np.mean(rows[:, 12] - (rows[:, 8] + rows[:, 16]) / 2) == pytest.approx(4, abs=0.6)
    mud = corrupt("spatter", BLACK)
    assert 0.8 * 63 / 255 <= mud[mud > 0].min() < mud.max() <= 63 / 255 + 1e-9
    clouds = (4 * corrupt("fog", DISC) - DISC) / 3
    assert -1e-6 <= clouds.min() < 0.4 < clouds.mean() < 0.6 < clouds.max() <= 1 + 1e-6
    assert abs(np.diff(clouds)).mean() < clouds.std(axis=(1, 2)).mean() / 4


def test_the_edge_of_a_disc_is_a_closed_thin_ring():
    ring = corrupt("canny_edges", DISC[:1])[0]
    np.testing.assert_allclose(np.hypot(*(np.argwhere(ring) - 13.5).T), 7, atol=0.8)
    assert ndimage.label(ring == 0)[1] == 2
    assert not corrupt("canny_edges", 0.04 * DISC).any()
