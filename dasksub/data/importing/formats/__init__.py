"""The file formats. A new one is a module here, a line in ``FORMATS`` and its signature.

A module offers one of three functions, according to its family:

- ``tables``: ``open_table(path, options)``, which gives rows of cells;
- ``arrays``: ``open_variables(path, job)``, which gives named arrays;
- any other: ``read(sources, job)``, which gives finished blocks.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from dasksub.data.importing.recognition import recognise


@dataclass(frozen=True)
class Format:
    """A kind of file, and the flags that mean something for it."""

    name: str
    family: str
    title: str
    flags: str = ""

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.name}")

    @property
    def reader(self) -> ModuleType:
        """The module with ``read``. Tables share one, as do arrays and tables of images."""
        if self.family in ("tables", "arrays", "image_table"):
            return import_module(f"dasksub.data.importing.{self.family}_reader")
        return self.module


_COLUMNS = "label drop keep categorical missing metadata skip decimal drop_unlabelled"
_ARRAYS = "x y samples label metadata drop_unlabelled"
FORMATS = {
    entry.name: entry
    for entry in [
        Format("text", "tables", "a text table", f"{_COLUMNS} header delimiter encoding"),
        Format("excel", "tables", "a workbook", f"{_COLUMNS} header sheet"),
        Format("parquet", "tables", "a Parquet file", _COLUMNS),
        Format("arff", "tables", "an ARFF file", f"{_COLUMNS} encoding"),
        Format("npy", "arrays", "a NumPy file", _ARRAYS),
        Format("matlab", "arrays", "a MATLAB file", _ARRAYS),
        Format("netcdf", "arrays", "a netCDF file", _ARRAYS),
        Format("hdf5", "arrays", "an HDF5 file", _ARRAYS),
        Format("zarr_store", "arrays", "a zarr store", _ARRAYS),
        Format("libsvm", "libsvm", "a LIBSVM file", "encoding first_index drop_unlabelled"),
        Format("idx", "idx", "in MNIST's idx format"),
        Format("images", "images", "a collection of images", "glob pattern skip_unreadable"),
        Format("image_table", "image_table", "a table of images", "skip_unreadable"),
        Format("dataset", "dataset", "a dasksub dataset"),
    ]
}


def format_of(path: Path) -> Format:
    """The format of a file or folder."""
    return FORMATS[recognise(path)]
