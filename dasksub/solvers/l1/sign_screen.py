"""Guess which residuals of an l1 fit have settled signs, by a few iterations of ADMM.

The whole state of ADMM is one *shadow* for each feature: the dual plus the residual. Its part
inside [-1, 1] is the dual, and the rest is the residual. A wrong guess costs time, never accuracy.
"""

import numpy as np

from dasksub.arrays import BoolArray, FloatArray
from dasksub.compat.numba import larger
from dasksub.solvers.jit import kernel

_ITERATIONS = 32
_OVERRELAXATION = 1.8
_DOUBT = 0.08  # a residual below this, at a feature of average weight, may yet change its sign
_NEGLIGIBLE = 0.004  # and a feature whose doubt is below this cannot matter


def screen(basis: FloatArray, targets: FloatArray) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Rough coefficients and duals, and the features that are still in doubt.

    The rows of ``targets`` are orthogonal to the basis, with a mean magnitude of one. All is in
    single precision.
    """
    across = np.ascontiguousarray(basis.T)
    coefficients, shadows = admm(basis, across, targets, _ITERATIONS)
    weights = np.sqrt(np.vecdot(across, across))
    crowding = 1 + 35 * len(basis) / len(weights)  # a larger basis leaves more small residuals
    doubts = weights * (_DOUBT * crowding / weights.mean()) - _NEGLIGIBLE
    return (
        coefficients,
        np.clip(shadows, -1, 1),
        np.abs(shadows) < np.where(doubts > 0, 1 + doubts, 0),
    )


def admm(
    basis: FloatArray, across: FloatArray, targets: FloatArray, iterations: int
) -> tuple[FloatArray, FloatArray]:
    """The coefficients and shadows after so many iterations. ``across`` is the transposed basis."""
    shadows, reflections, fits = np.zeros((3, *targets.shape), np.float32)
    flat = [array.reshape(-1) for array in (targets, fits, shadows, reflections)]
    coefficients = np.zeros((len(targets), len(basis)), np.float32)
    for iteration in range(iterations):
        if iteration:
            np.matmul(coefficients, basis, out=fits)
        _relax(*flat)
        np.matmul(reflections, across, out=coefficients)
    return coefficients, shadows


@kernel
def _relax(
    targets: FloatArray, fits: FloatArray, shadows: FloatArray, reflections: FloatArray
) -> None:
    """Update the shadows, and reflect them in the box."""
    one, pace = np.float32(1), np.float32(_OVERRELAXATION)
    for i in range(len(shadows)):
        dual = min(larger(shadows[i], -one), one)
        shadow = shadows[i] + pace * (dual - shadows[i] + targets[i] - fits[i])
        dual = min(larger(shadow, -one), one)
        shadows[i], reflections[i] = shadow, dual + dual - shadow
