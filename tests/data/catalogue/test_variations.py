from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from dasksub import open_dataset, save_dataset
from dasksub.data import imaging
from dasksub.data.catalogue import VARIATIONS

RNG = np.random.default_rng(0)
BARS = np.zeros((60, 15, 15), np.uint8)
BARS[:, 6:9, 7:13] = np.arange(196, 256)[:, None, None]
Y = np.arange(60) % 3


@pytest.fixture
def vary(data):
    save_dataset("base.zarr", BARS[:40], Y[:40], test=(BARS[40:], Y[40:]))

    def run(kind, *flags):
        said = data("variant", "base.zarr", kind, *flags, "--out", "v.zarr", "--overwrite")
        assert "(a re-creation)" in said
        dataset = open_dataset("v.zarr")
        return dataset, dataset.read(np.arange(dataset.n_samples))

    return run


@pytest.mark.parametrize("shape", [(7, 7), (6, 9), (6, 9, 3)])
def test_rotate_and_shift_agree_with_scipy(shape):
    images, fill = RNG.random((5, *shape), np.float32), 0.25
    degrees, offsets = RNG.uniform(-360, 360, 5), RNG.uniform(-3, 3, (5, 2))
    style = {"order": 1, "mode": "grid-constant", "cval": fill}
    turned, moved = imaging.rotate(images, degrees, fill), imaging.shift(images, offsets, fill)
    for i, image in enumerate(images):
        np.testing.assert_allclose(
            turned[i], ndimage.rotate(image, degrees[i], reshape=False, **style), atol=1e-5
        )
        np.testing.assert_allclose(
            moved[i], ndimage.shift(image, [*offsets[i], 0][: len(shape)], **style), atol=1e-5
        )


@pytest.mark.parametrize("shape", [(28, 28), (9, 9, 1), (9, 9, 3), (500, 700)])
def test_patches_have_the_sample_shape_and_contrast(shape):
    patch = imaging.photo_patch(RNG, shape)
    assert (patch.shape, patch.dtype) == (shape, np.float32)
    assert 0 <= patch.min() < patch.max() - 0.1 <= 0.9


def test_a_background_stays_behind():
    mixed = imaging.add_background(np.float32([-1, 0.5, -1]), np.float32([1, 1, 0]), 0.5, -1, 1)
    assert mixed.tolist() == [0, 0.5, -1]


@pytest.mark.parametrize("kind", [kind for kind in VARIATIONS if kind != "c"])
def test_only_the_seed_decides(kind, vary, monkeypatch):
    first, x = vary(kind)
    assert first.recreation
    assert (first.labels().tolist(), first.parts().tolist()) == (Y.tolist(), [0] * 40 + [2] * 20)
    assert np.array_equal(x, BARS) == (kind == "basic")
    monkeypatch.setattr("dasksub.data.block.BLOCK_CELLS", 7 * 15 * 15)
    assert vary(kind)[0].fingerprint == first.fingerprint
    assert (vary(kind, "--seed", 1)[0].fingerprint == first.fingerprint) == (kind == "basic")


def test_the_kinds_do_what_they_say(vary):
    turned, noisy = vary("rot")[1], vary("bg-rand")[1]
    np.testing.assert_allclose(turned.sum(axis=(1, 2)), BARS.sum(axis=(1, 2)), rtol=0.05)
    quadrants = {tuple(np.array(ndimage.center_of_mass(image)) > 7) for image in turned}
    assert len(quadrants) == 4
    assert (noisy >= BARS).all()
    assert noisy[BARS == 0].mean() == pytest.approx(127.5, abs=3)
    np.testing.assert_array_equal(vary("bg-img-rot")[1][:, :3, :3], vary("bg-img")[1][:, :3, :3])


def test_c_stores_the_training_rows_once_and_15_test_sets(vary, monkeypatch):
    test, writers = (BARS[40:], Y[40:]), {"writer": range(60)}
    save_dataset("base.zarr", BARS[:40], Y[:40], test=test, metadata=writers, overwrite=True)
    dataset, x = vary("c")
    rows = [*range(40), *list(range(40, 60)) * 15]
    assert list(dataset.test_set_sizes.values()) == [20] * 15
    assert (dataset.metadata().writer.tolist(), dataset.labels().tolist()) == (rows, list(Y[rows]))
    np.testing.assert_array_equal(x[:40], BARS[:40])
    assert len({images.tobytes() for images in [BARS[40:], *np.split(x[40:], 15)]}) == 16
    brighter = x[dataset.metadata().test_set == "brightness"]
    np.testing.assert_array_equal(brighter, np.where(BARS[40:], 255, 128))
    monkeypatch.setattr("dasksub.data.block.BLOCK_CELLS", 7 * 15 * 15)
    assert vary("c")[0].fingerprint == dataset.fingerprint
    assert vary("c", "--seed", 1)[0].fingerprint != dataset.fingerprint


def test_c_holds_out_a_seventh_of_a_base_without_parts(vary):
    save_dataset("base.zarr", BARS, Y, metadata={"row": range(60)}, overwrite=True)
    dataset = vary("c")[0]
    rows, is_test = dataset.metadata().row, dataset.parts() == 2
    assert dataset.counts.sum(axis=1).tolist() == [51, 0, 9 * 15]
    assert not set(rows[is_test]) & set(rows[~is_test])


def test_a_split_draws_distinct_rows_with_their_labels(vary, monkeypatch):
    monkeypatch.setattr("dasksub.data.catalogue.variations.PUBLISHED_SPLIT", (10, 2, 40))
    for flags, sizes in [([], [10, 2, 40]), (["--split", 5, 0, 9], [5, 0, 9])]:
        dataset, x = vary("basic", *flags)
        rows = x.max(axis=(1, 2)) - 196
        assert dataset.counts.sum(axis=1).tolist() == sizes
        assert len(set(rows)) == sum(sizes)
        assert dataset.labels().tolist() == Y[rows].tolist()


def test_own_photographs_and_a_copy_stays_a_recreation(vary, load):
    Path("photos").mkdir()
    Image.fromarray(np.full((9, 30), 51, np.uint8)).save("photos/grey.png")
    np.testing.assert_array_equal(vary("bg-img", "--backgrounds", "photos")[1], BARS.clip(51))
    assert load("v.zarr").dataset.recreation


def test_stretched_patches_span_the_whole_range(vary, data):
    x = vary("bg-img", "--stretch")[1]
    assert np.median(x.min(axis=(1, 2))) == 0 < np.median(vary("bg-img")[1].min(axis=(1, 2)))
    assert (x.max(axis=(1, 2)) == 255).all()
    assert "--stretch" in data("variant", "base.zarr", "rot", "--stretch", "--out=w", status=2)


def test_what_cannot_be_varied(vary, data):
    save_dataset("flat.zarr", BARS.reshape(60, -1), Y)
    out = ["--out", "v.zarr"]
    assert "--shape" in data("variant", "flat.zarr", "rot", *out, status=2)
    assert "60 in all" in data("variant", "base.zarr", "rot", "--split", 60, 0, 1, *out, status=2)
    assert "no images" in data(
        "variant", "base.zarr", "bg-img", "--backgrounds", ".", *out, status=2
    )
    assert not Path("v.zarr").exists()
