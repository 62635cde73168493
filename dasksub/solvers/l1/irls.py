"""Iteratively reweighted least squares, the older method that the paper compares with.

Each magnitude ``|t|`` is replaced by ``t^2 / |t_old|``, and the weighted problem is solved exactly.
The first iteration weights everything alike. ``residual / |residual_old|`` estimates the dual.
"""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1.l1_baseline import MAX_ITER, State, code_by, fit_by
from dasksub.solvers.l1.l1_fit import TOL, BasisFit
from dasksub.solvers.solution import Solution

_FLOOR = 1e-8  # of the sample's or the code's largest entry: a zero needs a finite weight


def solve_l1_fit(
    basis: FloatArray, samples: FloatArray, *, tol: float = TOL, max_iter: int = MAX_ITER
) -> BasisFit:
    """Approach ``min ||x - basis.T @ z||_1``."""

    def step(rows: IntArray, state: State) -> State:
        block = samples[rows]
        spreads = _spreads(state[2], block)
        codes = np.array([_weighted_fit(basis, x, s) for x, s in zip(block, spreads, strict=True)])
        residuals = block - codes @ basis
        return codes, residuals / spreads, residuals

    return fit_by(step, basis, samples, tol, max_iter)


def solve_l1_lasso(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    leave_out: IntArray | None = None,
) -> Solution:
    """Approach ``min ||x - atoms.T @ z||_1 + alpha * ||z||_1``."""
    atoms = dictionary.dense

    def step(rows: IntArray, state: State) -> State:
        block, (codes, _, residuals) = samples[rows], state
        sizes, spreads = _spreads(codes, codes) / alpha, _spreads(residuals, block)
        for place, row in enumerate(rows):
            if leave_out is not None and leave_out[row] >= 0:
                sizes[place, leave_out[row]] = 0
            roots = np.sqrt(sizes[place])
            scaled = atoms * roots[:, None]
            codes[place] = roots * _weighted_ridge(scaled, block[place], spreads[place])
        residuals = block - codes @ atoms
        return codes, residuals / spreads, residuals

    return code_by(step, dictionary, samples, alpha, leave_out, tol, max_iter)


def _spreads(values: FloatArray, reference: FloatArray) -> FloatArray:
    """The reciprocals of the weights: the magnitudes, or ones for a row of zeros."""
    floor = _FLOOR * np.abs(reference).max(axis=1, keepdims=True)
    return np.where(values.any(axis=1, keepdims=True), np.maximum(np.abs(values), floor), 1.0)


def _weighted_fit(
    rows: FloatArray, x: FloatArray, spreads: FloatArray, ridge: float = 0
) -> FloatArray:
    """Minimise ``sum((x - rows.T @ z)^2 / spreads) + ridge * ||z||^2``."""
    weighted = rows / spreads
    return np.linalg.solve(weighted @ rows.T + ridge * np.eye(len(rows)), weighted @ x)


def _weighted_ridge(rows: FloatArray, x: FloatArray, spreads: FloatArray) -> FloatArray:
    """The same with a ridge of one, through the smaller of the two systems."""
    if len(rows) <= len(x):
        return _weighted_fit(rows, x, spreads, ridge=1)
    return rows @ np.linalg.solve(rows.T @ rows + np.diag(spreads), x)
