"""Least absolute deviations on an orthonormal basis.

A few cheap ADMM iterations, for many samples at once, settle the signs of most residuals. An
interior-point method then works on the remaining features alone, in single precision. A sample
whose certificate fails starts again on every feature, in double precision.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.jit import inlined, kernel
from dasksub.solvers.l1 import interior_point as ip
from dasksub.solvers.l1.interior_point import DUAL, VALUE
from dasksub.solvers.l1.l1_gap import ROUNDING, fit_gap
from dasksub.solvers.l1.normal_equations import LANES, TILE
from dasksub.solvers.l1.sign_screen import screen

TOL = 1e-3
MAX_ITER = 100
_BATCH_CELLS = 2**15  # a batch stays in the processor's cache
_SCREENED_TOL = 2e-4  # a tighter tolerance is beyond the screened attempt
_SCREENED_ITER = 12  # and if it needs more iterations, a sign was settled wrongly
_SCREENED_SHARE = 0.5  # its part of the tolerance; the rest is for the settled features


@dataclass(frozen=True)
class BasisFit:
    """Coefficients for a block of samples, with the evidence that they are optimal."""

    coefficients: FloatArray  # (samples, rank)
    misfit: FloatArray  # the l1 norm of each residual
    gap: FloatArray  # certified relative duality gap of each sample
    iterations: IntArray  # of the interior-point method
    converged: BoolArray  # whether the gap is within the tolerance


def solve_l1_fit(
    basis: FloatArray, samples: FloatArray, *, tol: float = TOL, max_iter: int = MAX_ITER
) -> BasisFit:
    """Minimise ``||x - basis.T @ z||_1`` for each row ``x``; the basis has orthonormal rows."""
    basis, samples = np.ascontiguousarray(basis, np.float64), np.asarray(samples, np.float64)
    count, (rank, features) = len(samples), basis.shape
    coefficients, gap = np.empty((count, rank)), np.full(count, np.inf)
    misfit, iterations = np.empty(count), np.zeros(count, np.int64)

    # Outside these features, no fit changes the residual.
    reached = np.flatnonzero(np.einsum("ij,ij->j", basis, basis) > 1e-24)
    size = max(8, _BATCH_CELLS // features)
    for screened in [True, False] if len(reached) >= ip.WIDE and tol >= _SCREENED_TOL else [False]:
        pending = np.flatnonzero(~(gap <= tol) & (iterations < max_iter))
        if not len(pending):
            break
        part: FloatArray = np.ascontiguousarray(
            basis[:, reached], np.float32 if screened else np.float64
        )
        share = _SCREENED_SHARE if screened else ip.MARGIN
        limit = min(max_iter, _SCREENED_ITER) if screened else max_iter
        for first in range(0, len(pending), size):
            rows = pending[first : first + size]
            block, spent = samples[rows], iterations[rows]
            fitted = block @ basis.T
            duals = fitted @ basis  # for now, the fits of least squares
            targets, scales = np.empty((len(rows), len(reached)), part.dtype), np.empty(len(rows))
            _extract(block, duals, reached, targets, scales)
            if screened:
                shift, estimates, doubtful = screen(part, targets)
                targets -= shift @ part
                fitted += scales[:, None] * shift
            else:
                estimates, doubtful = np.zeros_like(targets), np.ones(targets.shape, bool)
            _finish(part, targets, scales, doubtful, share * tol, limit, fitted, estimates, spent)
            _insert(estimates, reached, duals)
            coefficients[rows], iterations[rows] = fitted, spent
            gap[rows], misfit[rows] = fit_gap(basis, block, fitted, duals)
    return BasisFit(coefficients, misfit, gap, iterations, gap <= tol)


@kernel
def _extract(
    samples: FloatArray,
    fits: FloatArray,
    reached: IntArray,
    targets: FloatArray,
    scales: FloatArray,
) -> None:
    """Copy the reached residuals, scaled to a mean magnitude of one. ``fits`` gets their signs."""
    for row in range(len(samples)):
        residual, total = fits[row], 0.0
        for f in range(len(residual)):
            residual[f] = samples[row, f] - residual[f]
        for i in range(len(reached)):
            total += abs(residual[np.uint64(reached[i])])
        scales[row] = scale = total / len(reached) if total else 1.0
        for i in range(len(reached)):
            targets[row, i] = residual[np.uint64(reached[i])] / scale
        for f in range(len(residual)):
            residual[f] = 1.0 if residual[f] > 0 else -1.0


@kernel
def _insert(estimates: FloatArray, reached: IntArray, duals: FloatArray) -> None:
    """``duals[:, reached] = estimates``, several times as fast."""
    for row in range(len(duals)):
        for i in range(len(reached)):
            duals[row, np.uint64(reached[i])] = estimates[row, i]


@kernel
def _finish(
    basis: FloatArray,
    targets: FloatArray,
    scales: FloatArray,
    doubtful: BoolArray,
    tol: float,
    limit: int,
    coefficients: FloatArray,
    duals: FloatArray,
    spent: IntArray,
) -> None:
    """Improve the last three, freeing only the duals of the ``doubtful`` features."""
    real: Any = basis.dtype.type
    rank, features = basis.shape
    tiled, room = (rank + TILE - 1) // TILE * TILE, (rank + LANES - 1) // LANES * LANES
    free = np.empty(features, np.uint64)
    for row in range(len(targets)):
        target, dual, count = targets[row], duals[row], 0
        for f in range(features):
            free[count] = f
            count += doubtful[row, f]
        width = (count + LANES - 1) // LANES * LANES
        system = np.zeros((tiled + TILE, width + room), basis.dtype)
        point = np.zeros((ip.POINT_ROWS, width + tiled), basis.dtype)
        for i in range(count):
            point[VALUE, i], point[DUAL, i] = target[free[i]], real(0.95) * dual[free[i]]
            target[free[i]] = dual[free[i]] = 0
        settled, noise = real(0), 0.0
        for f in range(features):
            settled += abs(target[f])
        for j in range(rank):
            for i in range(count):
                system[j, i] = basis[j, free[i]]
            pull = real(0)  # of the settled duals, which the free ones must cancel
            for f in range(features):
                pull += basis[j, f] * dual[f]
            point[DUAL, width + j] = -pull
            noise += ROUNDING / 2 * abs(coefficients[row, j]) / scales[row]

        move = np.zeros((ip.MOVE_ROWS, width + tiled), basis.dtype)
        slack = tol * settled + noise
        spent[row] += _iterate(system, width, point, move, tol, slack, limit - spent[row])
        for j in range(rank):
            # With wrongly settled signs the steps can run off, further than any optimum lies.
            if abs(point[VALUE, width + j]) <= 2 * features:
                coefficients[row, j] += scales[row] * point[VALUE, width + j]
        for i in range(count):
            dual[free[i]] = point[DUAL, i]


@inlined
def _iterate(
    system: FloatArray,
    width: int,
    point: FloatArray,
    move: FloatArray,
    tol: float,
    slack: float,
    limit: int,
) -> int:
    """Step until the gap is within ``tol * misfit + slack``, and return the number of steps."""
    infeasible = 0.0  # how much is left of the first duals' error; zero duals have none
    for i in range(point.shape[1]):
        infeasible = 1.0 if point[DUAL, i] else infeasible
    for steps in range(limit):
        misfit = bound = 0.0
        for i in range(width):
            misfit += abs(point[VALUE, i])
            bound += point[VALUE, i] * point[DUAL, i]
        wanted = tol * misfit + slack
        if misfit - bound <= wanted and infeasible <= 20 * tol:
            return steps
        if steps == 0:
            ip.centre(point, np.int64(0), width, 1.0, 0.7 * (misfit - bound) / width)
        primal_step, dual_step, _ = ip.propose(system, width, width, point, move, wanted, 0.0)
        if not 0 < ip.barrier_after(width, point, move, primal_step, dual_step) < np.inf:
            return steps
        ip.advance(point, move, primal_step, dual_step)
        infeasible *= 1 - dual_step
    return limit
