"""MATLAB files: up to v7 through scipy, and v7.3, which is HDF5 with every array transposed."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from dasksub.arrays import Array
from dasksub.data.importing.arrays.variable import Variable
from dasksub.data.importing.job import ImportJob


@contextmanager
def open_variables(path: Path, job: ImportJob) -> Iterator[list[Variable]]:
    """Every array, in the shape that MATLAB shows. A struct's field is named ``data.X``.

    In a cell array of matrices, each is a variable of its own, named ``X{1}``.
    """
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            yield list(_from_hdf5(file, ""))
    else:
        yield list(
            _from_scipy(io.loadmat(path, appendmat=False, simplify_cells=True, spmatrix=False), "")
        )


def _from_scipy(content: Mapping[str, Any], prefix: str) -> Iterator[Variable]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _from_scipy(value, f"{prefix}{name}.")
        elif sparse.issparse(value):
            yield Variable.of(prefix + name, value.tocsr())
        elif _holds_matrices(value):
            yield from _from_scipy(_by_position(name, value.ravel("F")), prefix)
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            # The rows of a char matrix are padded to one length.
            text = value.dtype.kind == "U"
            yield Variable.of(prefix + name, np.strings.rstrip(value) if text else value)


def _holds_matrices(value: Any) -> bool:
    is_cell = isinstance(value, np.ndarray) and value.dtype == object and value.size > 0
    return is_cell and all(math.prod(getattr(cell, "shape", ())) > 1 for cell in value.flat)


def _by_position(name: str, cells: Iterable[Any]) -> dict[str, Any]:
    return {f"{name}{{{i}}}": cell for i, cell in enumerate(cells, 1)}


def _from_hdf5(group: Mapping[str, Any], prefix: str) -> Iterator[Variable]:
    for name, node in group.items():
        kind = node.attrs.get("MATLAB_class")
        if name.startswith("#") or {"MATLAB_empty", "MATLAB_object_decode"} & node.attrs.keys():
            continue
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            parts = tuple(node[key][()] for key in ("data", "ir", "jc"))
            yield Variable.of(prefix + name, sparse.csc_array(parts, shape).tocsr())
        elif isinstance(node, h5py.Group):
            yield from _from_hdf5(node, f"{prefix}{name}.")
        elif kind == b"char":
            yield Variable.of(prefix + name, np.array(_strings(node)))
        elif kind == b"cell" and all(_is_matrix(node.file[link]) for link in node[()].flat):
            cells = (node.file[link] for link in node[()].flat)
            yield from _from_hdf5(_by_position(name, cells), prefix)
        else:
            yield _transposed(prefix + name, node, is_cell=kind == b"cell")


def _is_matrix(node: Any) -> bool:
    is_text = node.attrs.get("MATLAB_class") == b"char" or "MATLAB_empty" in node.attrs
    return not is_text and (isinstance(node, h5py.Group) or node.size > 1)


def _transposed(name: str, node: h5py.Dataset, is_cell: bool) -> Variable:
    def read(index: tuple[slice, ...]) -> Array:
        values = node[index[::-1]].T
        if is_cell:
            return np.frompyfunc(lambda link: _cell_value(node.file[link]), 1, 1)(values)
        return values

    return Variable(name, node.shape[::-1], node.dtype, read, node.chunks and node.chunks[::-1])


def _cell_value(node: h5py.Dataset) -> Any:
    if "MATLAB_empty" in node.attrs:
        return None
    return _strings(node)[0] if node.attrs.get("MATLAB_class") == b"char" else node[()].item()


def _strings(node: h5py.Dataset) -> list[str]:
    return [row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in node[()].T]
