import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray as xr
import zarr
from scipy import sparse

from dasksub import InputError, open_dataset, save_dataset
from dasksub.data.block import SampleBlock
from dasksub.data.block_writer import Description, write_dataset
from dasksub.data.dataset import redact_url

X = np.random.default_rng(0).integers(256, size=(50, 4, 3), dtype=np.uint8)
Y = np.arange(50) % 3


@pytest.fixture
def chunked(monkeypatch):
    monkeypatch.setattr("dasksub.data.block_writer.CHUNK_BYTES", 7 * X[0].nbytes)
    return save_dataset("a.zarr", X[:40], Y[:40], test=(X[40:], Y[40:]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["u1", "i2", ">f4", "f8"])
@pytest.mark.parametrize("names", [[-1, 0, 10], ["s2", "s10", "猫 \n"]])
def test_xarray_reads_what_was_saved(dtype, names, chunked):
    x, y = X.astype(dtype), np.array(names)[Y]
    saved = save_dataset(
        "b.zarr", x[:30], y[:30], validation=(x[30:40], y[30:40]), test=(x[40:], y[40:])
    )
    plain = xr.open_zarr("b.zarr")
    np.testing.assert_array_equal(plain.x, x)
    assert plain.x.dtype.name == saved.dtype.name == x.dtype.name
    assert plain.y.values.tolist() == y.tolist() == saved.classes[saved.labels()].tolist()
    assert plain.part.values.tolist() == ["train"] * 30 + ["validation"] * 10 + ["test"] * 10
    assert saved.classes.tolist() == names
    assert saved.counts.tolist() == [[10, 10, 10], [4, 3, 3], [3, 4, 3]]


def test_rows_come_in_the_order_asked(chunked):
    copy = pickle.loads(pickle.dumps(chunked))
    for size in (0, 1, 5, 200):
        rows = np.random.default_rng(size).integers(50, size=size)
        np.testing.assert_array_equal(copy.read(rows), X[rows])
    for rows in ([-1], [50], [0.5]):
        with pytest.raises(IndexError):
            chunked.read(rows)


def test_fingerprint_follows_content_only(chunked, monkeypatch):
    monkeypatch.setattr("dasksub.data.block_writer.CHUNK_BYTES", 2**20)

    def fingerprint(x=X, y=Y, cut=40):
        test = (x[cut:], y[cut:])
        return save_dataset("b.zarr", x[:cut], y[:cut], test=test, overwrite=True).fingerprint

    assert fingerprint() == fingerprint(y=Y.astype(float)) == chunked.fingerprint
    changes = [{"x": X[::-1]}, {"x": X.reshape(50, 3, 4)}, {"y": Y + 1}, {"y": Y[::-1]}, {"cut": 9}]
    assert len({chunked.fingerprint, *(fingerprint(**change) for change in changes)}) == 6


@pytest.mark.parametrize("chunk", ["x/c/2/0/0", "y/c/0", "part/c/0"])
@pytest.mark.parametrize("fault", ["is missing", "bytes in place of", "has changed"])
def test_a_damaged_chunk_never_reads(chunked, chunk, fault, data):
    path = Path("a.zarr", chunk)
    stored = path.read_bytes()
    path.unlink()
    if fault != "is missing":
        path.write_bytes(stored[:-1] + bytes([stored[-1] ^ 1]) * (fault == "has changed"))
    read = {"x": lambda: chunked.read([15]), "y": chunked.labels, "p": chunked.parts}[chunk[0]]
    with pytest.raises(InputError, match=f"{chunk}.*{fault}"):
        read()
    np.testing.assert_array_equal(chunked.read([0, 49]), X[[0, 49]])
    assert fault in data("info", "a.zarr", *["--verify"] * (fault == "has changed"), status=2)


def test_an_edit_through_zarr_is_noticed(chunked):
    zarr.open_group("a.zarr")["x"][3] = 0
    with pytest.raises(InputError, match="damaged"):
        open_dataset("a.zarr").read([3])


def test_opening_names_what_is_wrong(chunked):
    with pytest.raises(InputError, match="no dataset at"):
        open_dataset("absent.zarr")
    zarr.create_group("foreign.zarr")
    with pytest.raises(InputError, match="not a dasksub dataset"):
        open_dataset("foreign.zarr")
    root = Path("a.zarr/zarr.json")
    root.write_text(json.dumps({"attributes": {"dasksub_dataset_format": 3}}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        open_dataset("a.zarr")
    root.write_text("{")
    with pytest.raises(InputError, match="damaged"):
        open_dataset("a.zarr")


def test_urls_and_odd_folder_names(chunked, tmp_path):
    fsspec.filesystem("memory").put("a.zarr", f"/{tmp_path.name}", recursive=True)
    for location in (f"memory://{tmp_path.name}/", shutil.copytree("a.zarr", "[a]::b?*.zarr")):
        opened = open_dataset(location)
        opened.check_files()
        np.testing.assert_array_equal(opened.read([49, 0]), X[[49, 0]])


@pytest.mark.parametrize("url", ["memory://me:hunter2@host/a", "nosuch://host/a?key=hunter2"])
def test_messages_hold_no_secret(url):
    with pytest.raises(InputError) as caught:
        open_dataset(url)
    assert "host/a" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://bucket/data@v2/x.zarr", None),
        ("https://host:8080/a@b/x.zarr", None),
        ("zip://x.zarr::s3://bucket/a@b.zip", None),
        ("abfs://box@account.example/x.zarr", None),
        ("https://me:hunter2@host/a@b/x.zarr?key=1", "https://host/a@b/x.zarr"),
        ("s3://key:12/hunter2@bucket/x.zarr", "s3://bucket/x.zarr"),
        ("ftp://me:hun/ter2@host/x.zarr", "ftp://host/x.zarr"),
    ],
)
def test_a_url_loses_its_secrets_and_keeps_its_path(url, shown):
    assert redact_url(url) == (shown or url)


def test_only_a_dataset_is_replaced_and_only_when_asked(chunked):
    with pytest.raises(InputError, match="--overwrite"):
        save_dataset("a.zarr", X, Y)
    Path("papers").mkdir()
    for folder in ("papers", "a.zarr"):
        Path(folder, "draft.tex").touch()
        with pytest.raises(InputError, match=folder):
            save_dataset(folder, X, Y, overwrite=True)
        Path(folder, "draft.tex").unlink()
    assert not save_dataset("a.zarr", X, Y, overwrite=True).has_parts


def test_an_interrupted_write_keeps_the_old_dataset(chunked, tmp_path):
    def blocks():
        yield SampleBlock(X, Y, "test")
        with pytest.raises(InputError, match="no dataset"):
            open_dataset(next(tmp_path.glob(".*.partial")))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset("a.zarr", blocks(), Description(), overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zarr"]
    assert open_dataset("a.zarr").fingerprint == chunked.fingerprint


@pytest.mark.parametrize(
    ("x", "y", "more", "message"),
    [
        ([[1, 2], [3, np.inf]], [0, 1], {}, "sample 2: feature 2 is infinite"),
        ([[1], [2]], [0, np.nan], {}, "sample 2: the label is missing"),
        ([[1], [2]], ["a", None], {}, "sample 2: the label is missing"),
        ([[1], [2]], [0.5, 1], {}, "neither an integer nor text"),
        ([[1], [2]], [0], {}, "one label for each sample"),
        ([1, 2], [0, 1], {}, "shape"),
        ([[1], [2, 3]], [0, 1], {}, "one shape"),
        ([[1j], [2]], [0, 1], {}, "complex"),
        ([[1], [2]], [0, 1], {"test": ([[1, 2]], [0])}, "same features"),
    ],
)
def test_bad_arrays_are_refused(x, y, more, message, tmp_path):
    with pytest.raises(InputError, match=message):
        save_dataset("a.zarr", x, y, **more)
    assert not list(tmp_path.iterdir())


def test_gaps_sparse_input_and_mixed_dtypes():
    masked = np.ma.masked_equal([[1, 9], [9, 4]], 9)
    saved = save_dataset("a.zarr", masked, [0, 1], test=(sparse.csr_array([[0, 0.5]]), [1]))
    np.testing.assert_array_equal(saved.read([0, 1, 2]), [[1, np.nan], [np.nan, 4], [0, 0.5]])
    assert saved.n_missing == 2


def test_workers_and_help_import_little():
    code = (
        "import sys, dasksub.cli.data, dasksub.data.catalogue; assert 'numpy' not in sys.modules;"
        "import dasksub.data.dataset;"
        "assert not {'pandas', 'xarray', 'sklearn', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
