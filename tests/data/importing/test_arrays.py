import gzip
import shutil
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from dasksub import save_dataset

IMAGES = np.random.default_rng(0).integers(4, size=(12, 5, 6), dtype=np.uint8)
FLAT = IMAGES.reshape(12, -1)
Y = np.arange(12) % 3
NAMES = np.array(["cat", "émeu", "ox"])[Y]


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr("dasksub.data.block.BLOCK_CELLS", 5 * 30)


def same(got, x, y):
    np.testing.assert_array_equal(got.x, x)
    assert got.y == y.tolist()


@pytest.mark.parametrize("form", ["{0}_{1}", "{1}{0}", "{0}{1}"])
def test_npz_with_parts_by_name(form, load):
    pairs = {"test": (IMAGES[8:], Y[8:]), "train": (IMAGES[:8], Y[:8, None])}
    np.savez(
        "a.npz",
        **{form.format(r, p): a for p in pairs for r, a in zip("Xy", pairs[p], strict=True)},
    )
    got = load("a.npz")
    same(got, IMAGES, Y)
    assert got.parts == [0] * 8 + [2] * 4


def test_npz_lists_its_variables_when_unclear(load, refuse):
    np.savez("a.npz", pixels=FLAT, coarse=Y, fine=NAMES)
    assert "pixels (12x30), coarse (12), fine (12). Choose with --x" in refuse("a.npz")
    assert 'Did you mean "fine"' in refuse("a.npz", "--y", "fin")
    got = load("a.npz", "--y", "fine")
    same(got, FLAT, NAMES)
    assert "Not used: coarse" in got.said


def test_npy_files(load, refuse):
    for name, array in {"a": FLAT, "b": NAMES, "both": np.column_stack([FLAT, Y])}.items():
        np.save(name, array)
    same(load("b.npy", "a.npy"), FLAT, NAMES)
    same(load("both.npy", "--label", "last"), FLAT, Y)
    assert "--label" in refuse("both.npy")


def test_one_hot_labels_and_leading_channels(load):
    np.savez("a.npz", x=np.stack([IMAGES] * 3, axis=1), y=np.eye(3)[Y])
    same(load("a.npz"), np.stack([IMAGES] * 3, axis=-1), Y)


def test_bad_numpy_files(refuse, file):
    np.savez("a.npz", x=FLAT, y=NAMES.astype(object))
    assert "pickled" in refuse("a.npz")
    assert "Cannot read cut.npz" in refuse(file(Path("a.npz").read_bytes()[:200], "cut.npz"))
    np.savez("a.npz", x=FLAT, y=np.arange(12))
    assert "a label of its own" in refuse("a.npz")
    np.savez("a.npz", x=FLAT, y=Y[:-1])
    assert "one label for each sample" in refuse("a.npz")
    np.savez("a.npz", x_train=FLAT, y_train=Y, x_test=FLAT[:, 1:], y_test=Y)
    assert "same features" in refuse("a.npz")
    np.savez("a.npz", x_train=FLAT, y_train=Y, x_test=FLAT, y_test=Y[:-1])
    assert "x_test" in refuse("a.npz")


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if sparse.issparse(array):
                group = file.create_group(name)
                group.update(data=array.data, ir=array.indices, jc=array.indptr)
                group.attrs["MATLAB_sparse"] = array.shape[0]
            elif array.dtype == object:
                links = []
                for i, value in enumerate(array):
                    if is_text := isinstance(value, str):
                        value = np.frombuffer(value.encode("utf-16-le"), "u2")[None]
                    cell = file.create_dataset(f"#refs#/{i}", data=value.T)
                    cell.attrs["MATLAB_class"] = np.bytes_("char" if is_text else "uint8")
                    links.append(cell.ref)
                cells = file.create_dataset(name, data=[links], dtype=h5py.ref_dtype)
                cells.attrs["MATLAB_class"] = np.bytes_("cell")
            else:
                file.create_dataset(name, data=np.atleast_2d(array).T, chunks=True)


@pytest.mark.parametrize("save", [io.savemat, save_v73])
def test_matlab(save, load, refuse):
    by_column = IMAGES.transpose(0, 2, 1).reshape(12, -1)
    for fea in (by_column, by_column.T, sparse.csc_array(by_column.astype(float))):
        save("a.mat", {"fea": fea, "gnd": Y + 1.0})
        same(load("a.mat", "--shape", "5x6"), IMAGES, Y + 1)
    save("a.mat", {"faces": np.moveaxis(IMAGES, 0, -1), "who": NAMES.astype(object)})
    same(load("a.mat"), IMAGES, NAMES)
    save("a.mat", {"X": FLAT[:, :12], "Y": Y})
    assert "--samples" in refuse("a.mat")
    same(load("a.mat", "--samples", "columns"), FLAT[:, :12].T, Y)


def test_matlab_struct_with_a_char_matrix(load):
    io.savemat("a.mat", {"set": {"data": FLAT, "labels": NAMES}})
    same(load("a.mat"), FLAT, NAMES)


@pytest.mark.parametrize("save", [io.savemat, save_v73])
def test_a_matlab_cell_of_views(save, load, refuse):
    views = np.empty(2, object)
    views[:] = [FLAT[:, :7], FLAT[:, 7:]]
    save("a.mat", {"X": views, "Y": Y})
    assert "cell array of X{1} (12x7), X{2} (12x23)" in refuse("a.mat", "--x", "X", "--y", "Y")
    same(load("a.mat", "--x", "X{2}"), FLAT[:, 7:], Y)
    save("a.mat", {"X": FLAT, "Y": Y[1:]})
    assert "is not one label for each" in refuse("a.mat", "--x", "X", "--y", "Y")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_store_that_grew_after_it_was_consolidated(version, load):
    group = zarr.create_group("a.zarr", zarr_format=version)
    x, y = group.create_array("x", data=FLAT[:8]), group.create_array("y", data=Y[:8])
    zarr.consolidate_metadata("a.zarr")
    x.append(FLAT[8:])
    y.append(Y[8:])
    same(load("a.zarr"), FLAT, Y)


def test_the_first_index_of_libsvm_images(load, refuse):
    images = IMAGES.copy()
    images[:, 0, 0] = 0
    dump_svmlight_file(images.reshape(12, -1) / 1, Y, "a.svm")
    assert "add --first-index 0" in load("a.svm", "--shape", "5x6").said
    same(load("a.svm", "--shape", "5x6", "--first-index", 0), images, Y)
    dump_svmlight_file(images.reshape(12, -1) / 1, Y, "a.svm", comment="says its base")
    same(load("a.svm", "--shape", "5x6"), images, Y)
    dump_svmlight_file(FLAT / 1, Y, "a.svm")
    assert "numbered from 0" in refuse("a.svm", "--first-index", 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["v2.zarr", "v3.zarr", "scipy.nc", "h5netcdf.nc"])
@pytest.mark.parametrize(
    "packing",
    [
        {},
        {"_FillValue": -999.0},
        {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99},
        {"dtype": "u1", "scale_factor": 0.5, "add_offset": -1.0, "_FillValue": 0},
    ],
)
def test_arrays_written_by_xarray(name, packing, load):
    if name == "scipy.nc" and packing.get("dtype") == "u1":
        packing = {**packing, "dtype": "i1"}  # netCDF 3 has no unsigned types
    x = np.where(IMAGES == 3, np.nan, IMAGES / 2) if packing else IMAGES.astype("i2")
    stack = xr.Dataset(
        {"scan": (("y", "x", "case"), np.moveaxis(x, 0, -1)), "kind": ("case", NAMES)},
        {"y": range(5), "x": range(6), "case": range(12)},
    )
    stack.scan.encoding = dict(packing)
    if name.endswith("zarr"):
        stack.to_zarr(name, zarr_format=int(name[1]))
    else:
        stack.to_netcdf(name, engine=name[:-3])
    same(load(name), x, NAMES)


def test_plain_zarr_keeps_zeros_and_reports_absent_chunks(load):
    group = zarr.create_group("a.zarr", zarr_format=2)
    group.create_array("data", data=FLAT, chunks=(7, 30), fill_value=0)
    group.create_array("labels", data=Y, fill_value=0)
    same(load("a.zarr"), FLAT, Y)
    Path("a.zarr/data/1.0").unlink()
    assert "lacks chunks of data" in load("a.zarr").said


def test_short_part_names_and_a_part_that_does_not_fit(load, refuse):
    io.savemat("a.mat", {"Xtr": FLAT[:8].T, "Ytr": Y[:8], "Xte": FLAT[8:].T, "Yte": Y[8:]})
    got = load("a.mat")
    same(got, FLAT, Y)
    assert got.parts == [0] * 8 + [2] * 4
    np.savez("a.npz", x_train=FLAT[:8], y_train=Y[:8], x_test=FLAT[8:], y_test=Y[9:])
    assert "x_test (4x30), y_test (3)" in refuse("a.npz")


def test_hdf5_groups_as_parts(load):
    with h5py.File("a.h5", "w") as file:
        file.update({"train/data": FLAT[:8], "train/target": Y[:8]})
        file.update({"test/data": FLAT[8:], "test/target": Y[8:]})
    got = load("a.h5")
    same(got, FLAT, Y)
    assert got.parts == [0] * 8 + [2] * 4


def test_our_own_dataset_imports_unchanged_but_not_damaged(load, refuse):
    saved = save_dataset("a.zarr", IMAGES[:8], NAMES[:8], test=(IMAGES[8:], NAMES[8:]))
    assert load("a.zarr").dataset.fingerprint == saved.fingerprint
    shutil.rmtree("a.zarr/x/c")
    assert "is missing" in refuse("a.zarr")


@pytest.mark.filterwarnings("ignore")
def test_our_own_dataset_that_grew_imports_as_plain_zarr(load, refuse):
    save_dataset("a.zarr", IMAGES[:8], Y[:8])
    zarr.open_array("a.zarr/x").append(IMAGES[8:])
    zarr.open_array("a.zarr/y").append(Y[8:])
    assert "resized" in refuse("a.zarr")
    same(load("a.zarr", "--x", "x", "--y", "y"), IMAGES, Y)


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm(zero_based, load, refuse, file, small_batches):
    x = FLAT / 2
    x[:8, -1] = 0
    dump_svmlight_file(x[:8], Y[:8] - 1, "a9a", zero_based=zero_based, comment="made for a test")
    dump_svmlight_file(x[8:], Y[8:] - 1, "a9a.t", zero_based=zero_based)
    same(load("a9a", "--test", "a9a.t"), x, Y - 1)
    assert "bad.txt, line 3" in refuse(file("+1 1:2\n-1 2:1\n-1 2:x\n+1 1:1\n", "bad.txt"))
    assert "limit" in refuse(file("1 1:2\n0 999999999:1\n", "wide.txt"))


def idx(array):
    return (
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        + array.astype("u1").tobytes()
    )


def test_idx(load, refuse, file):
    Path("digits").mkdir()
    file(idx(IMAGES[:8]), "digits/train-images.idx3-ubyte")
    file(gzip.compress(idx(IMAGES[:8])), "digits/train-images-idx3-ubyte.gz")
    file(gzip.compress(idx(Y[:8])), "digits/train-labels-idx1-ubyte.gz")
    test_images = file(idx(IMAGES[8:]), "digits/t10k-images-idx3-ubyte")
    assert "label file is missing" in refuse("digits")
    file(idx(Y[8:]), "digits/t10k-labels-idx1-ubyte")
    got = load("digits")
    same(got, IMAGES, Y)
    assert got.parts == [0] * 8 + [2] * 4
    same(load(test_images), IMAGES[8:], Y[8:])
    more = file(idx(IMAGES), "more-images-idx3-ubyte"), file(idx(Y), "more-labels-idx1-ubyte")
    assert "does not say which part it is" in refuse("digits", *more)
    same(load(file(idx(Y), "b"), file(idx(IMAGES), "a")), IMAGES, Y)
    assert "12 images, but b has 11 labels" in refuse("a", file(idx(Y[1:]), "b"))
    file(idx(IMAGES[8:])[:-1], test_images)
    assert "ends after 3 of its 4 samples" in refuse("digits")
    file(struct.pack(">4I", 2051, 2**31, 28, 28), test_images)
    assert "limit" in refuse("digits")


@pytest.mark.parametrize(
    ("cell", "message"), [(np.empty((0, 0)), "is missing"), (np.arange(3), "neither an integer")]
)
def test_a_matlab_cell_that_holds_no_label(cell, message, refuse):
    labels = NAMES.astype(object)
    labels[7] = cell
    io.savemat("a.mat", {"X": FLAT, "y": labels})
    said = refuse("a.mat")
    assert "sample 8: the label" in said and message in said
