"""NumPy's .npy and .npz files. Pickled objects are never loaded, since they can run code."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from dasksub.arrays import Array
from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.files import zip_members
from dasksub.data.importing.job import ImportJob
from dasksub.errors import InputError


@contextmanager
def open_variables(path: Path, job: ImportJob) -> Iterator[list[Variable]]:
    """Every array in the file. A .npy file's array takes the file's name."""
    if not zip_members(path):
        with path.open("rb") as file:
            _refuse_pickle(path, path.stem, _header(file)[1])
        yield [Variable.of(path.stem, np.load(path, mmap_mode="r"))]
        return
    with zipfile.ZipFile(path) as archive:
        yield [_member(path, archive, name) for name in zip_members(path)]


def _member(path: Path, archive: zipfile.ZipFile, member: str) -> Variable:
    name = member.removesuffix(".npy")
    with archive.open(member) as file:
        shape, dtype = _header(file)

    @cache
    def load() -> Array:
        _refuse_pickle(path, name, dtype)
        with archive.open(member) as file:
            return npy.read_array(file)

    return Variable(name, shape, dtype, lambda index: load()[index])


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    short = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)
    return shape, dtype


def _refuse_pickle(path: Path, name: str, dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise InputError(
            f'{path}: "{name}" holds pickled Python objects, which are unsafe to load. '
            "Save it again with .astype(str) for labels or .astype(float) for samples."
        )
