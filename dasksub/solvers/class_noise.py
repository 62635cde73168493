"""How far clean rows stray from their class, which says what error is no sign of corruption."""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.l2.subspace import Span

_MOST_CELLS = 2**23
_DIRECTIONS = 25


def class_rows(atoms: Atoms, members: IntArray) -> FloatArray:
    """The atoms ``members``, or every n-th of them if they would take more than 64 MB."""
    most = max(_MOST_CELLS // atoms.shape[1], 256)
    return atoms[members[:: max(-(-len(members) // most), 1)]]


def error_moments(rows: FloatArray, subspace: Span) -> FloatArray:
    """(rows, 3): the means of ``e^2`` and ``e^4``, and the median ``e^2``, of each row's error.

    The other rows are fitted to it, by a ridge that halves the 25th direction of their
    ``subspace``, or the one at half the number of features. A class of one row says nothing.
    """
    if len(rows) < 2 or not len(subspace.strengths):
        return np.empty((0, 3))
    alpha = subspace.strengths[: min(_DIRECTIONS, rows.shape[1] // 2 + 1)][-1] ** 2
    squares = subspace.remainder_without(rows, rows, alpha) ** 2
    fourth = np.vecdot(squares, squares) / rows.shape[1]
    return np.column_stack([squares.mean(axis=1), fourth, np.median(squares, axis=1)])


def error_sizes(moments: FloatArray) -> tuple[float, float]:
    """Two deviations of a typical row's errors, from its fourth moment; zeros without any errors.

    The first is that of a Gaussian at every pixel. The second is that of one at only as many pixels
    as the second moment allows, which is larger where most errors are zero, as around a digit.
    """
    second, fourth, _ = np.median(moments, axis=0) if len(moments) else np.zeros(3)
    if not fourth:
        return 0.0, 0.0
    variance = float(np.sqrt(fourth / 3))
    return variance**0.5, variance / float(second) ** 0.5
