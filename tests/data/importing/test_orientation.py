"""How flat samples become images, and the advice for images that lie on their side."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import io

COLOUR = np.random.default_rng(0).integers(256, size=(6, 5, 7, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]
Y = np.arange(6) % 2


def saved(kind, x):
    if kind == "idx":
        for name, array in {"a-images-idx": x, "a-labels-idx": Y.astype("u1")}.items():
            start = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            Path(f"{name}{array.ndim}").write_bytes(start + array.tobytes())
        return f"a-images-idx{x.ndim}"
    io.savemat("a.mat", {"x": x, "y": Y}) if kind == "mat" else np.savez("a.npz", x=x, y=Y)
    return f"a.{kind}"


@pytest.mark.parametrize("kind", ["idx", "npz", "mat"])
@pytest.mark.parametrize("truth", [GREY, GREY[:, :, :5], COLOUR])
def test_the_advice_turns_transposed_images_upright(kind, truth, load):
    name = saved(kind, truth.swapaxes(1, 2))
    said = load(name).said
    assert "dasksub data show out.zarr --out out.png" in said
    flags = re.search(r"add (--shape \S+ --order \w+)", said)[1].split()
    np.testing.assert_array_equal(load(name, *flags).x, truth)


@pytest.mark.parametrize("kind", ["npz", "mat"])
@pytest.mark.parametrize(
    ("axes", "flags"),
    [
        ((3, 1, 2), "3x5x7"),
        ((3, 2, 1), "3x5x7 --order columns"),
        ((3, 2, 1), "5x7x3 --order columns"),
        ((1, 2, 3), "5x7x3 --order rows"),
    ],
)
def test_flat_colour_images(kind, axes, flags, load):
    name = saved(kind, COLOUR.transpose(0, *axes).reshape(6, -1))
    np.testing.assert_array_equal(load(name, "--shape", *flags.split()).x, COLOUR)


def test_a_stack_keeps_its_images_under_its_own_shape(load):
    np.testing.assert_array_equal(load(saved("mat", GREY), "--shape", "5x7").x, GREY)
    planes = saved("npz", np.moveaxis(COLOUR, 3, 1))
    np.testing.assert_array_equal(load(planes, "--shape", "3x5x7").x, COLOUR)


def test_nothing_is_assumed_of_flat_samples(load):
    assert "data show" not in load(saved("npz", GREY.reshape(6, -1))).said
