"""Certified duality gaps for the two l1 problems, from any estimate of the dual.

A vector ``y`` with ``|y| <= 1`` and ``|atoms @ y| <= alpha`` (zero, for a fit on a basis) proves
that no objective is below ``x @ y``. The estimate is made feasible here, in double precision, so a
gap never depends on how a solver arrived at its answer.
"""

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary

ROUNDING = 1e-13  # an objective is known no better than this part of the sample's l1 norm
_TINY = np.finfo(np.float64).tiny


def lasso_gap(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    codes: csr_array | FloatArray,
    duals: FloatArray,
    leave_out: IntArray | None,
) -> tuple[FloatArray, FloatArray]:
    """The relative gap of ``||x - atoms.T @ code||_1 + alpha * ||code||_1``, and feasible duals."""
    misfit = np.abs(samples - dictionary.atoms.combine(codes)).sum(axis=1)
    excess = dictionary.price(duals, 1, alpha, leave_out=leave_out).largest / alpha
    duals = duals / np.maximum(np.abs(duals).max(axis=1), excess)[:, None]
    return _gap(samples, misfit + alpha * abs(codes).sum(axis=1), np.vecdot(samples, duals)), duals


def fit_gap(
    basis: FloatArray, samples: FloatArray, coefficients: FloatArray, duals: FloatArray
) -> FloatArray:
    """The relative gap of ``||x - basis.T @ coefficients||_1``, for orthonormal rows."""
    misfit = np.abs(samples - coefficients @ basis).sum(axis=1)
    duals = duals - (duals @ basis.T) @ basis
    return _gap(samples, misfit, np.vecdot(samples, duals) / np.abs(duals).max(axis=1, initial=1))


def _gap(samples: FloatArray, objective: FloatArray, bound: FloatArray) -> FloatArray:
    doubt = objective - np.fmax(bound, 0) - ROUNDING * np.abs(samples).sum(axis=1)
    return np.maximum(doubt, 0) / (objective + _TINY)
