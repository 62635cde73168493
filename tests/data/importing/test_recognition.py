"""A format is known by its content, whatever the file's name."""

import bz2
import gzip
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import io
from sklearn.datasets import dump_svmlight_file

X = np.random.default_rng(0).integers(1, 99, size=(8, 3)) / 2
Y = np.arange(8) % 2
TABLE = pd.DataFrame(X, columns=list("abc")).assign(label=Y)
CSV = TABLE.to_csv(index=False).encode()
ARFF = "% about\n" * 999 + "@relation r\n" + "@attribute {} real\n" * 4 + "@data\n"


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.update(x=X, y=Y)


def netcdf(engine):
    encoding = {"x": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1}}
    both = xr.Dataset({"x": (("n", "f"), X), "y": ("n", Y.astype("i4"))})
    return lambda path: both.to_netcdf(path, engine=engine, encoding=encoding)


def zipped(name, content):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, content)

    return write


WRITERS = {
    "a.csv": lambda path: path.write_bytes(CSV),
    "a.gz": lambda path: path.write_bytes(gzip.compress(CSV)),
    "a.bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "a.zip": zipped("t.csv", CSV),
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "a.parquet": TABLE.to_parquet,
    "a.arff": lambda path: path.write_text(ARFF.format(*TABLE) + CSV.decode().partition("\n")[2]),
    "a.svm": lambda path: dump_svmlight_file(X, Y, str(path)),
    "a.npz": lambda path: np.savez(path, x=X, y=Y),
    "a.mat": lambda path: io.savemat(path, {"x": X, "y": Y}),
    "a.h5": hdf5,
    "a3.nc": netcdf("scipy"),
    "a4.nc": netcdf("h5netcdf"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_any_name_gives_the_same_data(kind, load):
    WRITERS[kind](path := Path(kind))
    for name in ("download", "b.csv", "b.xls.gz", "b.mat"):
        got = load(path := path.rename(name))
        assert (got.x.tolist(), got.y) == (X.tolist(), Y.tolist())


def test_a_column_of_times_is_not_libsvm(load, file):
    rows = "".join(f"{a} 12:3{i} {'pq'[i % 2]}\n" for i, a in enumerate(X[:, 0]))
    assert load(file(rows, "a.txt")).x.tolist() == X[:, :1].tolist()


@pytest.mark.parametrize("start", ["P1\t30\t40\tp", "PAR1\tPAR2\tPAR3\tclass", "FEA1\tb\tc\tclass"])
def test_a_table_may_start_like_a_signature(start, load, file):
    rows = "".join(f"\nP{i}\t{i % 3}\t{i % 4}\t{'pq'[i % 2]}" for i in range(2, 9))
    assert load(file(start + rows, "a.txt")).x[-1].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)), "binary data without a known signature"),
        (pickle.dumps(X), "a pickle"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Excel 97"),
        (b"\n<!DOCTYPE html><p>1,2", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (TABLE.to_json(orient="records").encode(), "JSON"),
        (gzip.compress(TABLE.to_parquet()), "is compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(content, message, refuse, file):
    assert message in refuse(file(content))
