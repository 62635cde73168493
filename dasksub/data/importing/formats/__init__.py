"""The file formats. A new one is a module here and a line in ``FORMATS``.

A module offers one of three functions, according to its family:

- ``tables``: ``open_table(path, options)``, which gives rows of cells;
- ``arrays``: ``open_variables(path, job)``, which gives named arrays;
- any other: ``read(sources, job)``, which gives finished blocks.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from dasksub.data.importing.files import inner_suffix, open_unpacked, reading
from dasksub.data.layout import FORMAT_KEY
from dasksub.errors import InputError
from dasksub.paths import is_zarr_with


@dataclass(frozen=True)
class Format:
    """A kind of file, and the flags that mean something for it."""

    name: str
    family: str
    title: str
    suffixes: str
    flags: str = ""

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")

    @property
    def reader(self) -> ModuleType:
        """The module with ``read``. Tables share one, and so do arrays."""
        if self.family in ("tables", "arrays"):
            return import_module(f"dasksub.data.importing.{self.family}_reader")
        return self.module


_COLUMNS = "label drop keep categorical missing metadata"
_CELLS = f"{_COLUMNS} header skip decimal"
_ARRAYS = "x y samples label metadata"
FORMATS = {
    entry.name: entry
    for entry in [
        Format("text", "tables", "a text table", ".csv .tsv .amat", f"{_CELLS} delimiter encoding"),
        Format("excel", "tables", "a workbook", ".xlsx .xlsm", f"{_CELLS} sheet"),
        Format("parquet", "tables", "a Parquet file", ".parquet .pq", _COLUMNS),
        Format("arff", "tables", "an ARFF file", ".arff", f"{_COLUMNS} encoding"),
        Format("npy", "arrays", "a NumPy file", ".npy .npz", _ARRAYS),
        Format("matlab", "arrays", "a MATLAB file", ".mat", _ARRAYS),
        Format("netcdf", "arrays", "a netCDF file", ".nc .nc4 .cdf", _ARRAYS),
        Format("hdf5", "arrays", "an HDF5 file", ".h5 .hdf5", _ARRAYS),
        Format("zarr_store", "arrays", "a zarr store", ".zarr", _ARRAYS),
        Format("libsvm", "libsvm", "a LIBSVM file", ".libsvm .svm .svmlight", "encoding"),
        Format("idx", "idx", "MNIST's idx format", ".idx"),
        Format("images", "images", "a collection of images", ".zip", "glob pattern"),
        Format("dataset", "dataset", "a dasksub dataset", ""),
    ]
}
IDX_NAME = re.compile(r"idx\d|-ubyte|\.idx\b", re.IGNORECASE)
_IDX_START = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")
_LIBSVM_LINE = re.compile(rb"^[-+.\de]+[ \t]+(qid:\d+[ \t]+)?\d+:[-+.\d]", re.MULTILINE)
_CONVERT_FIRST = {
    **dict.fromkeys([".xls", ".ods", ".numbers"], "Save it as .xlsx or .csv."),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar"], "Unpack it, and import what it holds."),
    **dict.fromkeys([".pkl", ".pickle", ".pt", ".json", ".jsonl"], "Save it as .npz or .csv."),
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".pgm"], "Give the folder of all the images."),
}


def format_of(path: Path) -> Format:
    """Tell a format by its suffix or, since text and idx files have no fixed one, its start."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        names = {entry.name for entry in path.iterdir()}
        if names & {"zarr.json", ".zgroup", ".zarray"}:
            return FORMATS["dataset" if is_zarr_with(path, FORMAT_KEY) else "zarr_store"]
        return FORMATS["idx" if any(map(IDX_NAME.search, names)) else "images"]
    suffix = inner_suffix(path)
    for entry in FORMATS.values():
        if suffix in entry.suffixes.split():
            return entry
    if suffix in _CONVERT_FIRST:
        raise InputError(f"{path}: a {suffix} file cannot be imported. {_CONVERT_FIRST[suffix]}")
    with reading(path), open_unpacked(path) as file:
        start = file.read(4096)
    if _IDX_START.match(start) or IDX_NAME.search(path.name):
        return FORMATS["idx"]
    return FORMATS["libsvm" if _LIBSVM_LINE.search(start) else "text"]
