"""Rows as the solvers take them: finite, and of unit length if asked."""

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.atoms import SINGLE_RANGE, Atoms, read_only
from dasksub.solvers.jit import kernel, subroutine

_MOST_DENSE = 2**22  # cells; up to 32 MB, a scaled copy is worth its memory in speed
_NOT_FINITE = "X contains NaN or infinity. Impute or drop those values first."


def scaled(rows: Array, normalize: bool) -> tuple[FloatArray, FloatArray]:
    """A copy of ``rows`` in double precision, and their lengths after scaling."""
    ready = rows.dtype == np.float64 and rows.flags.carray
    source = rows if ready else np.array(rows, np.float64, order="C")
    result, lengths = np.empty(rows.shape) if ready else source, np.empty(len(rows))
    if not _scale(source, bool(normalize), result, lengths):
        raise ValueError(_NOT_FINITE)
    return result, lengths


def scaled_atoms(rows: Array, normalize: bool, *, copy: bool) -> Atoms:
    """``rows`` as atoms. Many of them stay in their own type, and without ``copy`` in place."""
    if rows.size <= _MOST_DENSE:
        return Atoms(scaled(rows, normalize)[0])
    dtype = {"b1": "u1", "f2": "f4"}.get(rows.dtype.str[1:], rows.dtype.newbyteorder("="))
    values = read_only(np.array(rows, dtype, order="C", copy=copy or None))
    factors = np.empty(len(rows))
    if not _measure(values, bool(normalize), factors):
        raise ValueError(_NOT_FINITE)
    used = factors[factors > 0]
    if (used > SINGLE_RANGE).any() or (used < 1 / SINGLE_RANGE).any():
        return Atoms(scaled(rows, normalize)[0])
    return Atoms(values, factors)


@subroutine
def _length_and_factor(row: Array, normalize: bool) -> tuple[float, float]:
    """The length is not finite if a value is not. A zero row has the factor 0."""
    squares = 0.0
    for f in range(len(row)):
        squares += np.float64(row[f]) ** 2
    length = np.sqrt(squares)
    if not 1e-140 < length < 1e140:  # zero, not finite, or with squares out of range
        length = 0.0
        for f in range(len(row)):
            length = np.hypot(length, np.float64(row[f]))
    return length, 1.0 if not normalize else 1 / length if length > 1e-300 else 0.0


@kernel
def _measure(values: Array, normalize: bool, factors: FloatArray) -> bool:
    for row in range(len(values)):
        length, factors[row] = _length_and_factor(values[row], normalize)
        if not length < np.inf:
            return False
    return True


@kernel
def _scale(source: FloatArray, normalize: bool, result: FloatArray, lengths: FloatArray) -> bool:
    """One visit to each row, while it is in the cache. False if a value is not finite."""
    for row in range(len(source)):
        length, factor = _length_and_factor(source[row], normalize)
        if not length < np.inf:
            return False
        for f in range(source.shape[1]):
            result[row, f] = source[row, f] * factor
        lengths[row] = length * factor
    return True
