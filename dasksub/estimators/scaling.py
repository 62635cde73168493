"""Rows as the solvers take them: finite, in double precision, and of unit length if asked."""

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.jit import kernel


def scaled(rows: Array, normalize: bool) -> tuple[FloatArray, FloatArray]:
    """A copy of ``rows``, and their lengths after scaling. A zero row stays zero."""
    ready = rows.dtype == np.float64 and rows.flags.carray
    source = rows if ready else np.array(rows, np.float64, order="C")
    result, lengths = np.empty(rows.shape) if ready else source, np.empty(len(rows))
    if not _scale(source, bool(normalize), result, lengths):
        raise ValueError("X contains NaN or infinity. Impute or drop those values first.")
    return result, lengths


@kernel
def _scale(source: FloatArray, normalize: bool, result: FloatArray, lengths: FloatArray) -> bool:
    """One visit to each row, while it is in the cache. False if a value is not finite."""
    for row in range(len(source)):
        squares = 0.0
        for f in range(source.shape[1]):
            squares += source[row, f] ** 2
        length = np.sqrt(squares)
        if not 1e-140 < length < 1e140:  # zero, not finite, or with squares out of range
            length = 0.0
            for value in source[row]:
                length = np.hypot(length, value)
            if not length < np.inf:
                return False
        usable = length > 1e-300
        factor = 1.0 if not normalize else 1 / length if usable else 0.0
        for f in range(source.shape[1]):
            result[row, f] = source[row, f] * factor
        lengths[row] = length * factor
    return True
