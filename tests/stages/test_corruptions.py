import numpy as np
import pytest

import dasksub
from dasksub.pipeline.data_spec import DataSpec
from dasksub.pipeline.split_loader import SplitLoader
from dasksub.stages.distortions import MNIST_C
from dasksub.stages.protocols import Holdout
from dasksub.stages.registry import CORRUPTIONS

SETTINGS = {
    "pixels": {"fraction": 0.25},
    "salt_and_pepper": {"fraction": 0.25},
    "gaussian": {"sigma": 0.2},
    "occlusion": {"fraction": 0.25, "fill": "photo"},
    "scale": {"fraction": 0.1, "magnitude": 3},
    "noise_images": {"fraction": 0.1},
    "added_noise_images": {"count": 7},
    "label_noise": {"fraction": 0.1},
    "rotation": {"degrees": 30},
    "shift": {"pixels": 2},
    "background": {"strength": 0.8},
} | {stage.name: {} for stage in MNIST_C}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "images.zarr"
    x = np.random.default_rng(0).uniform(-40, 200, (200, 8, 12)).astype("float32")
    dasksub.save_dataset(path, x, np.arange(200) % 4)
    return path


def draw_of(path, *chain, repeat=0):
    dataset = dasksub.open_dataset(path)
    stages = tuple(CORRUPTIONS[name](**({"on": "train"} | given)) for name, given in chain)
    data = dataset.location, dataset.fingerprint, dataset.sample_shape
    return SplitLoader(DataSpec(*data, Holdout(), stages, (), (), 0, repeat))


def before_and_after(path, name, **changes):
    draw = draw_of(path, (name, SETTINGS[name] | changes))
    return draw.clean(draw.training_rows), draw.corrupted(draw.training_rows, "train")


@pytest.mark.parametrize("name", [name for name in CORRUPTIONS if ":" not in name])
def test_a_row_is_corrupted_alike_in_any_block_and_within_the_range(images, name):
    draw = draw_of(images, (name, SETTINGS[name]))
    rows = draw.training_rows
    clean, whole = draw.clean(rows), draw.corrupted(rows, "train")
    blocks = [draw.corrupted(block, "train") for block in np.array_split(rows, 9)]

    assert (whole.x != clean.x).any() or (whole.y != clean.y).any()
    np.testing.assert_array_equal(np.concatenate([block.x for block in blocks]), whole.x)
    np.testing.assert_array_equal(np.concatenate([block.y for block in blocks]), whole.y)
    if name != "scale":
        assert -40.001 <= whole.x.min() <= whole.x.max() <= 200.001


@pytest.mark.parametrize("stage", MNIST_C)
def test_a_distortion_knows_whether_its_repeats_differ(images, stage):
    draws = [draw_of(images, (stage.name, {}), repeat=repeat) for repeat in (0, 1)]
    one, other = (draw.corrupted(np.arange(20), "train").x for draw in draws)
    is_same = np.allclose(one, other, atol=0.5)  # each repeat's training rows set the range
    assert is_same != stage().is_random


@pytest.mark.parametrize(
    ("on", "hit"), [("train", [1, 0, 0]), ("test", [0, 1, 1]), ("both", [1] * 3)]
)
def test_only_the_named_side_is_touched(images, on, hit):
    draw, rows = draw_of(images, ("pixels", {"fraction": 0.5, "on": on})), np.arange(5)
    parts = ("train", "validation", "test")
    assert [(draw.corrupted(rows, p).x != draw.clean(rows).x).any() for p in parts] == hit


@pytest.mark.parametrize("fraction", [0, 0.25, 1])
@pytest.mark.parametrize("name", ["pixels", "occlusion"])
def test_the_fraction_of_each_image_is_exact(images, name, fraction):
    clean, corrupted = before_and_after(images, name, fraction=fraction)
    assert set((clean.x != corrupted.x).sum(axis=(1, 2))) == {96 * fraction}


def test_a_stronger_setting_extends_a_weaker_one(images):
    (clean, weak), (_, strong) = (
        before_and_after(images, "pixels", fraction=f) for f in (0.2, 0.6)
    )
    hit = weak.x != clean.x
    np.testing.assert_array_equal(weak.x[hit], strong.x[hit])
    assert len({row.tobytes() for row in hit}) == len(hit)


def test_an_exact_share_of_rows_is_scaled_or_relabelled(images):
    clean, scaled = before_and_after(images, "scale")
    hit = (clean.x != scaled.x).any(axis=(1, 2))
    assert hit.sum() == 10
    np.testing.assert_allclose(scaled.x[hit], 3 * clean.x[hit])
    assert (clean.y != before_and_after(images, "label_noise")[1].y).sum() == 10


def test_added_images_train_and_are_never_scored(images):
    clean, corrupted = before_and_after(images, "added_noise_images")
    assert corrupted.rows[100:].tolist() == list(range(200, 207))
    np.testing.assert_array_equal(corrupted.x[:100], clean.x[:100])
    assert corrupted.x[100:].std(axis=(1, 2)).min() > 50


def test_two_of_a_kind_in_a_chain_draw_apart(images):
    draw = draw_of(images, *[("pixels", {"fraction": 0.5})] * 2)
    changed = draw.corrupted(draw.training_rows, "train").x != draw.clean(draw.training_rows).x
    assert changed.mean() == pytest.approx(0.75, abs=0.02)


def test_a_table_is_corrupted_in_each_features_own_range(wine_path):
    clean, corrupted = before_and_after(wine_path, "salt_and_pepper", fraction=1)
    np.testing.assert_allclose(corrupted.x.min(axis=0), clean.x.min(axis=0))
    np.testing.assert_allclose(corrupted.x.max(axis=0), clean.x.max(axis=0))


def test_a_narrow_table_gets_its_share_on_average(tmp_path):
    path = tmp_path / "narrow.zarr"
    dasksub.save_dataset(path, np.random.default_rng(0).random((8000, 4)), np.arange(8000) % 2)
    weaker = False
    for fraction in (0, 0.1, 0.2, 0.3, 0.5, 0.9, 1):
        clean, corrupted = before_and_after(path, "pixels", fraction=fraction)
        hit = clean.x != corrupted.x
        assert hit.mean() == pytest.approx(fraction, abs=0.007)
        assert set(hit.sum(axis=1)) == {np.floor(4 * fraction), np.ceil(4 * fraction)}
        assert (hit >= weaker).all()
        weaker = hit
