"""Least absolute deviations on an orthonormal basis, by an interior-point method."""

from dataclasses import dataclass

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers import interior_point as ip
from dasksub.solvers.interior_point import ABOVE, BELOW, DUAL, MINUS, PLUS, VALUE
from dasksub.solvers.jit import kernel
from dasksub.solvers.l1_gap import ROUNDING, fit_gap
from dasksub.solvers.normal_equations import TILE, new_system, padded

TOL = 1e-3
MAX_ITER = 100


@dataclass(frozen=True)
class BasisFit:
    """Coefficients for a block of samples, with the evidence that they are optimal."""

    coefficients: FloatArray  # (samples, rank)
    gap: FloatArray  # certified relative duality gap of each sample
    iterations: IntArray
    converged: BoolArray  # whether the gap is within the tolerance


def solve_l1_fit(
    basis: FloatArray, samples: FloatArray, *, tol: float = TOL, max_iter: int = MAX_ITER
) -> BasisFit:
    """Minimise ``||x - basis.T @ z||_1`` for each row ``x``; the basis has orthonormal rows."""
    basis, samples = np.asarray(basis, np.float64), np.asarray(samples, np.float64)
    count = len(samples)
    coefficients, gap = np.empty((count, len(basis))), np.full(count, np.inf)
    iterations = np.zeros(count, np.int64)
    for dtype, patience in ip.attempts(basis.shape[1], tol, max_iter):
        for rows in ip.batches(~(gap <= tol) & (iterations < max_iter), basis.shape[1] * 64):
            block, budget = samples[rows], np.minimum(patience, max_iter - iterations[rows])
            coefficients[rows], duals, spent = _solve_batch(basis, block, dtype, tol, budget)
            gap[rows] = fit_gap(basis, block, coefficients[rows], duals)
            iterations[rows] += spent
    return BasisFit(coefficients, gap, iterations, gap <= tol)


def _solve_batch(
    basis: FloatArray, samples: FloatArray, dtype: type, tol: float, budget: IntArray
) -> tuple[FloatArray, FloatArray, IntArray]:
    """Coefficients, duals and iterations, starting from the least-squares fit."""
    rank = len(basis)
    reached = np.flatnonzero(np.abs(basis).max(axis=0, initial=0) > 1e-9)
    width = padded(len(reached))
    system = new_system(rank, width, dtype)
    system[:rank, : len(reached)] = basis[:, reached]

    coefficients = samples @ basis.T
    residuals = samples - coefficients @ basis
    point = np.empty((ip.POINT_ROWS, width + padded(rank, TILE)), dtype)
    move = np.empty((ip.MOVE_ROWS, point.shape[1]), dtype)
    duals, spent = np.sign(residuals), np.zeros(len(samples), np.int64)
    _refine(system, reached, point, move, residuals, float(tol), budget, coefficients, duals, spent)
    return coefficients, duals, spent


@kernel
def _refine(
    system: FloatArray,
    reached: IntArray,
    point: FloatArray,
    move: FloatArray,
    residuals: FloatArray,
    tol: float,
    budget: IntArray,
    coefficients: FloatArray,
    duals: FloatArray,
    spent: IntArray,
) -> None:
    real = point.dtype.type
    width = point.shape[1] - (len(system) - TILE)
    for row in range(len(residuals)):
        residual = residuals[row]
        total = size = 0.0
        for f in range(len(residual)):
            total += abs(residual[f])
        for j in range(coefficients.shape[1]):
            size += abs(coefficients[row, j])
        if total <= 0.1 * ROUNDING * size:
            continue
        scale = total / len(residual)
        point.fill(0)
        move.fill(0)
        for i in range(len(reached)):
            point[VALUE, i] = residual[reached[i]] / scale
        fixed = float(len(residual))  # the misfit of the features that the basis cannot reach
        for i in range(width):
            value = point[VALUE, i]
            fixed -= abs(value)
            point[PLUS, i] = ip.larger(value, real(0)) + real(0.3)
            point[MINUS, i] = ip.larger(-value, real(0)) + real(0.3)
            point[ABOVE, i] = point[BELOW, i] = 1
        while spent[row] < budget[row]:
            spent[row] += 1
            primal_step, dual_step = ip.propose(system, width, width, point, move, np.int64(1))
            if not primal_step * dual_step > 0:
                break
            ip.advance(point, move, primal_step, dual_step)
            misfit = bound = real(0)
            for i in range(width):
                misfit += abs(point[VALUE, i])
                bound += point[VALUE, i] * point[DUAL, i]
            if misfit - bound <= ip.MARGIN * tol * (misfit + fixed):
                break
        for j in range(coefficients.shape[1]):
            coefficients[row, j] += scale * point[VALUE, width + j]
        for i in range(len(reached)):
            duals[row, reached[i]] = point[DUAL, i]
