"""The split Bregman iterations of Agrawal and Majumdar, for comparison.

With a proxy ``p`` for the residual and a Bregman variable ``b``, they minimise
``||p||_1 + alpha * ||z||_1 + mu * ||p - x + A z - b||^2`` over ``z`` and ``p`` in turn.
``2 * mu * b`` estimates the dual. docs/robust-solvers.md lists the misprints that are corrected.
"""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1.l1_baseline import MAX_ITER, State, code_by, fit_by
from dasksub.solvers.l1.l1_fit import TOL, BasisFit
from dasksub.solvers.solution import Solution

MU = 3.0  # for samples of unit length: a compromise between the two problems


def solve_l1_fit(
    basis: FloatArray,
    samples: FloatArray,
    *,
    mu: float = MU,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> BasisFit:
    """Approach ``min ||x - basis.T @ z||_1``; each update of ``z`` is exact least squares."""

    def step(rows: IntArray, state: State) -> State:
        _, duals, proxies = state
        codes = (samples[rows] + duals / (2 * mu) - proxies) @ basis.T
        return codes, *_relax(samples[rows] - codes @ basis, duals, mu)

    return fit_by(step, basis, samples, tol, max_iter)


def solve_l1_lasso(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    *,
    mu: float = MU,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    leave_out: IntArray | None = None,
) -> Solution:
    """Approach ``min ||x - atoms.T @ z||_1 + alpha * ||z||_1``; ``z`` takes one ISTA step."""
    atoms, curvature = dictionary.atoms, dictionary.curvature

    def step(rows: IntArray, state: State) -> State:
        # The third array is x - A z + b - p, along which ISTA descends.
        codes, duals, descent = state
        codes = _shrink(codes + atoms.correlate(descent / curvature), alpha / (2 * mu * curvature))
        if leave_out is not None:
            barred = np.flatnonzero(leave_out[rows] >= 0)
            codes[barred, leave_out[rows][barred]] = 0
        residuals = samples[rows] - atoms.combine(codes)
        duals, proxies = _relax(residuals, duals, mu)
        return codes, duals, residuals + duals / (2 * mu) - proxies

    return code_by(step, dictionary, samples, alpha, leave_out, tol, max_iter)


def _relax(residuals: FloatArray, duals: FloatArray, mu: float) -> tuple[FloatArray, FloatArray]:
    """The new duals and proxies: ``p`` is a soft threshold, and ``b += x - A z - p``."""
    shifted = residuals + duals / (2 * mu)
    proxies = _shrink(shifted, 1 / (2 * mu))
    return 2 * mu * (shifted - proxies), proxies


def _shrink(values: FloatArray, threshold: float) -> FloatArray:
    return values - np.clip(values, -threshold, threshold)
