"""Certified duality gaps for the two l1 problems, from any estimate of the dual.

A vector ``y`` with ``|y| <= 1`` and ``|atoms @ y| <= alpha`` (zero, for a fit on a basis) proves
that no objective is below ``x @ y``. The estimate is made feasible here, in double precision, so a
gap never depends on how a solver arrived at its answer.
"""

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.compat.numba import larger
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.jit import kernel

ROUNDING = 1e-13  # an objective is known no better than this part of the sample's l1 norm


def lasso_gap(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    codes: csr_array | FloatArray,
    duals: FloatArray,
    leave_out: IntArray | None,
) -> tuple[FloatArray, FloatArray]:
    """The relative gap of ``||x - atoms.T @ code||_1 + alpha * ||code||_1``, and feasible duals."""
    excess = dictionary.price(duals, 1, alpha, leave_out=leave_out).largest / alpha
    duals = duals / np.maximum(np.abs(duals).max(axis=1), excess)[:, None]
    fits, penalties = dictionary.atoms.combine(codes), alpha * abs(codes).sum(axis=1)
    return _gaps(samples, fits, penalties, duals)[0], duals


def fit_gap(
    basis: FloatArray, samples: FloatArray, coefficients: FloatArray, duals: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The relative gap of ``||x - basis.T @ coefficients||_1``, for orthonormal rows, and that."""
    inside = (duals @ basis.T) @ basis
    duals = np.subtract(duals, inside, out=inside)
    return _gaps(samples, coefficients @ basis, np.zeros(len(samples)), duals)


@kernel
def _gaps(
    samples: FloatArray, fits: FloatArray, penalties: FloatArray, duals: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gaps and the objectives. Each dual is first shrunk into ``|y| <= 1``."""
    gaps, objectives = np.empty(len(samples)), np.empty(len(samples))
    for row in range(len(samples)):
        x, fit, dual = samples[row], fits[row], duals[row]
        objective, norm, product, top = penalties[row], 0.0, 0.0, 1.0
        for f in range(len(x)):
            objective, norm = objective + abs(x[f] - fit[f]), norm + abs(x[f])
            product, top = product + x[f] * dual[f], larger(top, abs(dual[f]))
        bound = product / top if product > 0 else 0.0  # also for a dual that holds NaN
        doubt = objective - bound - ROUNDING * norm
        gaps[row], objectives[row] = 0.0 if doubt <= 0 else doubt / objective, objective
    return gaps, objectives
