import numpy as np
import pytest
from PIL import Image

from dasksub import save_dataset


def test_each_class_has_a_row_and_each_test_set_a_column(data):
    levels = np.array([0, 255, 100, 200], np.uint8).repeat(16).reshape(4, 4, 4)
    names = ["$dark^$x_", "猫"]
    save_dataset("a.zarr", levels[:2], names, test={"fog": (levels[2:], names)})
    assert "fog (2)" in data("show", "a.zarr", "--out", "a.png", "--count", "1")
    picture = np.asarray(Image.open("a.png").convert("L"))
    cells = picture[-125::75, -125::75]  # a cell is 75 pixels, inside a margin of 15
    np.testing.assert_allclose(cells, [[0, 100], [255, 200]], atol=1)


@pytest.mark.parametrize("shape", [(5,), (4, 4, 3), (4, 4, 2)])
def test_any_samples_can_be_drawn(shape, data):
    x = np.random.default_rng(0).random((6, *shape))
    x[0] = np.nan
    save_dataset("a.zarr", x, metadata={"who": [1, 1, 2, None, 2, 2]})
    for flags in ([], ["--by", "who"]):
        data("show", "a.zarr", "--out", "a.png", *flags)
        assert len(np.unique(Image.open("a.png").convert("L"))) > 8


def test_flags_of_the_montage_are_checked(data):
    save_dataset("a.zarr", [[1], [2]], [0, 1], metadata={"who": ["p", "q"]})
    assert "who: 2 values (p, q)" in data("show", "a.zarr")
    assert "--out" in data("show", "a.zarr", "--by", "who", status=2)
    assert ".png" in data("show", "a.zarr", "--out", "a.zarr", status=2)
    assert 'Did you mean "who"' in data("show", "a.zarr", "--out=a.png", "--by=wh", status=2)
