"""HDF5 files. A nested array is named by its path, such as ``train/data``."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.job import ImportJob


@contextmanager
def open_variables(path: Path, job: ImportJob) -> Iterator[list[Variable]]:
    """Every array in the file."""
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        yield [Variable.of(n, file[n]) for n in names if isinstance(file[n], h5py.Dataset)]
