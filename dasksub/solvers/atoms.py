"""Atoms in the type that they were stored in, with the factor that scales each of them.

An 8-bit pixel thus costs one byte. Whatever needs floating point converts a tile at a time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.row_products import correlate

SINGLE_RANGE = 1e15  # rows this long or short could leave single precision's range in a product
_TILE_CELLS = 2**18  # converted at a time, to be used while they are in the cache
_FEW = 6  # up to this many vectors, converting on the fly beats converting for BLAS


class Atoms:
    """The rows ``values[i] * factors[i]``. It keeps both arrays, and never writes to them."""

    def __init__(self, values: Array, factors: FloatArray | None = None) -> None:
        self.is_scaled = factors is not None
        self.values = read_only(values)
        self.factors = read_only(np.ones(len(values)) if factors is None else factors)
        self.shape: tuple[int, int] = values.shape
        self.size = values.size

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values, self.factors if self.is_scaled else None)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | Array) -> FloatArray:
        """Some of the rows, in double precision."""
        return self.values[rows] * self.factors[rows][..., None]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.array(self[:] if self.is_scaled else self.values, dtype or float, copy=copy)

    def over(self, divisors: FloatArray | float) -> "Atoms":
        """The same values, with each row divided by its divisor."""
        return Atoms(self.values, self.factors / divisors)

    def tiles(
        self, dtype: Any, part: range | None = None, width: int | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        """The first ``width`` features of the atoms ``part``, each tile with its place in ``part``.

        A tile lasts only until the next one is asked for.
        """
        part, width = range(len(self)) if part is None else part, width or self.shape[1]
        if not self.is_scaled and self.values.dtype == dtype:
            yield slice(0, len(part)), self.values[part.start : part.stop : part.step, :width]
            return
        step = max(_TILE_CELLS // width, 128)
        room = np.empty((min(step, len(part)), width), dtype)
        for first in range(0, len(part), step):
            tile = room[: len(part) - first]
            _convert(self.values, self.factors, part[first], part.step, tile)
            yield slice(first, first + len(tile)), tile

    def correlate(
        self, vectors: FloatArray, part: range | None = None, out: FloatArray | None = None
    ) -> FloatArray:
        """``vectors @ atoms[part].T`` in the vectors' precision, over the features they have."""
        part = range(len(self)) if part is None else part
        products = np.empty((len(vectors), len(part)), vectors.dtype) if out is None else out
        if self.is_scaled and len(vectors) <= _FEW:
            rows = np.ascontiguousarray(vectors)
            _correlate(self.values, self.factors, part.start, part.step, rows, products)
            return products
        for place, tile in self.tiles(vectors.dtype, part, vectors.shape[1]):
            np.matmul(vectors, tile.T, out=products[:, place])
        return products

    def combine(self, codes: FloatArray | csr_array) -> FloatArray:
        """``codes @ atoms``. Sparse codes read only their own atoms, in double precision."""
        if isinstance(codes, csr_array):
            fits = np.zeros((codes.shape[0], self.shape[1]))
            entries = codes.data, codes.indices.astype(int), codes.indptr.astype(int)
            _combine(self.values, self.factors, *entries, fits)
            return fits
        fits = np.zeros((len(codes), self.shape[1]), codes.dtype)
        for place, tile in self.tiles(codes.dtype):
            fits += codes[:, place] @ tile
        return fits


def read_only(array: Array) -> Array:
    """A view that cannot be written to. numba would compile once for each of the two kinds."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.flags.writeable = False
    return view


@subroutine
def fetch(values: Array, factors: FloatArray, atom: int, row: FloatArray) -> None:
    """Fill ``row`` with the atom's first features."""
    real: Any = row.dtype.type
    source, factor = values[atom], real(factors[atom])
    for f in range(len(row)):
        row[f] = real(source[f]) * factor


@subroutine
def add_atom(values: Array, factors: FloatArray, atom: int, weight: float, row: FloatArray) -> None:
    """``row += weight * atoms[atom]``."""
    source, factor = values[atom], weight * factors[atom]
    for f in range(len(row)):
        row[f] += factor * source[f]


@kernel
def _convert(values: Array, factors: FloatArray, first: int, stride: int, tile: FloatArray) -> None:
    for place in range(len(tile)):
        fetch(values, factors, first + stride * place, tile[place])


@kernel
def _correlate(
    values: Array,
    factors: FloatArray,
    first: int,
    stride: int,
    vectors: FloatArray,
    products: FloatArray,
) -> None:
    indices = np.empty(32, np.int64)  # so few atoms stay in the cache from vector to vector
    for start in range(0, products.shape[1], len(indices)):
        count = min(len(indices), products.shape[1] - start)
        for i in range(count):
            indices[i] = first + stride * (start + i)
        for row in range(len(vectors)):
            found = products[row, start:]
            correlate(values, indices, count, vectors[row], found)
            for i in range(count):
                found[i] *= factors[indices[i]]


@kernel
def _combine(
    values: Array,
    factors: FloatArray,
    weights: FloatArray,
    indices: IntArray,
    starts: IntArray,
    fits: FloatArray,
) -> None:
    for row in range(len(fits)):
        for entry in range(starts[row], starts[row + 1]):
            add_atom(values, factors, indices[entry], weights[entry], fits[row])
