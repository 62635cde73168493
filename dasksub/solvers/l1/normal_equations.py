"""Form, factor and solve ``A @ diag(weights) @ A.T + diag(ridge)``, for a few hundred rows of A.

A *system* is one array whose row ``i`` holds row ``i`` of A, in its first ``width`` columns, and
then row ``i`` of the Cholesky factor L. An entry of L needs a weighted product of two rows of A,
less a product of two rows of L, and in this layout that is a single inner product. At these sizes
that beats BLAS's ``syrk`` followed by LAPACK's ``potrf``, and it survives a singular matrix.
"""

from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import fetch
from dasksub.solvers.jit import inlined, subroutine

TILE = 4  # rows are taken in fours
LANES = 16  # and columns in whole vector registers
_CACHE_LINE = 64


@subroutine
def padded(size: int, unit: int = LANES) -> int:
    """The least multiple of ``unit`` that holds ``size``."""
    return -(-size // unit) * unit


@inlined
def new_system(count: int, width: int, like: FloatArray) -> FloatArray:
    """Room for ``count`` rows of A and a tile of scratch rows, on cache lines."""
    rows = padded(count, TILE) + TILE
    columns = (width + padded(count)) | LANES  # an odd number of lines spreads over the cache
    cells = np.empty(rows * columns + LANES, like.dtype)
    first = -np.int64(cells.ctypes.data) % _CACHE_LINE // cells.itemsize
    return cells[first : first + rows * columns].reshape(rows, columns)


@subroutine
def load(
    system: FloatArray, width: int, values: Array, factors: FloatArray, indices: IntArray
) -> None:
    """Make the atoms ``indices``, padded with zeros, the rows of A."""
    for j in range(len(system) - TILE):
        row = system[j, :width]
        if j < len(indices):
            fetch(values, factors, indices[j], row[: values.shape[1]])
            row = row[values.shape[1] :]
        for f in range(len(row)):
            row[f] = 0


@subroutine
def _tile(system: FloatArray, i: int, j: int, length: int) -> tuple[Any, ...]:
    """``system[i:i + 4, :length] @ system[j:j + 4, :length].T``, summed in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = system.dtype.type(0)
    c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = system.dtype.type(0)
    for f in range(length):
        a, b, c, d = system[i, f], system[i + 1, f], system[i + 2, f], system[i + 3, f]
        r0, r1, r2, r3 = system[j, f], system[j + 1, f], system[j + 2, f], system[j + 3, f]
        a0, a1, a2, a3 = a0 + a * r0, a1 + a * r1, a2 + a * r2, a3 + a * r3
        b0, b1, b2, b3 = b0 + b * r0, b1 + b * r1, b2 + b * r2, b3 + b * r3
        c0, c1, c2, c3 = c0 + c * r0, c1 + c * r1, c2 + c * r2, c3 + c * r3
        d0, d1, d2, d3 = d0 + d * r0, d1 + d * r1, d2 + d * r2, d3 + d * r3
    return (a0, a1, a2, a3), (b0, b1, b2, b3), (c0, c1, c2, c3), (d0, d1, d2, d3)


@subroutine
def factorise(
    system: FloatArray, width: int, weights: FloatArray, scales: FloatArray, noise: FloatArray
) -> None:
    """Fill in L below its diagonal, and ``scales`` with the reciprocals of that diagonal.

    ``weights`` holds the ``width`` weights and then the ridge. A row that depends on the earlier
    ones, as far as this precision can tell, gets a scale of zero, and so stays out of solutions.
    ``noise`` is scratch.
    """
    spare = len(system) - TILE  # these rows hold four of [A * weights, -L]
    factor = system[:, width:]
    for i in range(0, spare, TILE):
        for a in range(TILE):
            diagonal = system.dtype.type(0)
            for f in range(width):
                system[spare + a, f] = system[i + a, f] * weights[f]
                diagonal += system[spare + a, f] * system[i + a, f]
            noise[a], scales[i + a] = diagonal * np.finfo(system.dtype).eps, 0
            for f in range(factor.shape[1]):
                factor[spare + a, f] = factor[i + a, f] = 0
        for j in range(0, i + 1, TILE):
            sums = _tile(system, spare, j, width + (j + LANES - 1) // LANES * LANES)
            for a in range(TILE):
                s0, s1, s2, s3 = sums[a]
                l0 = s0 * scales[j]
                l1 = (s1 - l0 * factor[j + 1, j]) * scales[j + 1]
                l2 = (s2 - l0 * factor[j + 2, j] - l1 * factor[j + 2, j + 1]) * scales[j + 2]
                l3 = s3 - l0 * factor[j + 3, j] - l1 * factor[j + 3, j + 1]
                l3 = (l3 - l2 * factor[j + 3, j + 2]) * scales[j + 3]
                for b, entry in enumerate((l0, l1, l2, l3)):
                    factor[i + a, j + b], factor[spare + a, j + b] = entry, -entry
                if j == i:
                    pivot = sums[a][a] - l0 * l0 - l1 * l1 - l2 * l2 + weights[width + i + a]
                    scales[i + a] = 1 / np.sqrt(pivot + noise[a]) if pivot > noise[a] else 0


@subroutine
def solve(system: FloatArray, width: int, scales: FloatArray, vector: FloatArray) -> None:
    """Overwrite ``vector`` with the solution of ``L @ L.T @ solution = vector``."""
    for i in range(len(vector)):
        row, total = system[i, width:], vector[i]
        for j in range(i):
            total -= row[j] * vector[j]
        vector[i] = total * scales[i]
    for i in range(len(vector) - 1, -1, -1):
        row, entry = system[i, width:], vector[i] * scales[i]
        vector[i] = entry
        for j in range(i):
            vector[j] -= row[j] * entry


@subroutine
def correlate(system: FloatArray, vector: FloatArray, out: FloatArray) -> None:
    """``out = A @ vector``."""
    for i in range(0, len(out), TILE):
        a = b = c = d = system.dtype.type(0)
        for f in range(len(vector)):
            a, b = a + system[i, f] * vector[f], b + system[i + 1, f] * vector[f]
            c, d = c + system[i + 2, f] * vector[f], d + system[i + 3, f] * vector[f]
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d


@subroutine
def subtract_fit(system: FloatArray, code: FloatArray, out: FloatArray) -> None:
    """``out -= A.T @ code``."""
    for i in range(0, len(code), TILE):
        a, b, c, d = code[i], code[i + 1], code[i + 2], code[i + 3]
        for f in range(len(out)):
            out[f] -= (
                a * system[i, f]
                + b * system[i + 1, f]
                + c * system[i + 2, f]
                + d * system[i + 3, f]
            )
