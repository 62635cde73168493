"""Regression under the nuclear norm of the error image, by ADMM, with a certified gap."""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dense_codes import DenseSolution
from dasksub.solvers.l2.spectral_ridge import SpectralRidge

TOL, MAX_ITER = 1e-3, 500
_RELAXATION = 1.7
_THRESHOLD = 0.5  # ADMM's 1 / mu, over the mean singular value of a plain ridge fit's error
_CHECK_EVERY = 3  # iterations; a gap costs a third of one


def solve_nuclear_regression(
    problems: SpectralRidge,
    samples: FloatArray,
    height: int,
    alpha: float,
    *,
    tol: float,
    max_iter: int,
) -> DenseSolution:
    """Minimise ``||image(x - code @ atoms)||_* + alpha / 2 * ||code||^2`` for each row ``x``.

    ADMM alternates a ridge fit with shrinking the error's singular values. What the shrinking
    takes away, over its threshold, has a spectral norm of at most 1, and so bounds the optimum.
    """
    count = len(samples)
    rows: IntArray = np.arange(count)
    gaps, iterations = np.zeros(count), np.zeros(count, np.int64)
    inside = problems.coordinates(samples)
    thresholds = _thresholds(problems, samples, inside, height, alpha)
    duals = np.zeros_like(inside)
    # The error plus the multiplier, and the multiplier; each in pixels and in coordinates.
    total, taken = np.zeros((2, *samples.shape), samples.dtype)
    total_inside, taken_inside = np.zeros((2, *inside.shape))
    for iteration in range(1, max_iter + 1):
        ridge, targets = problems.take(rows), inside - total_inside + 2 * taken_inside
        duals[rows] = dual = ridge.solve(targets, alpha * thresholds)
        fit = ridge.fits(dual)
        errors = samples - ridge.vectors(fit)
        total += _RELAXATION * (errors - total + taken)
        total_inside += _RELAXATION * (inside - fit - total_inside + taken_inside)
        taken = _clip_singular_values(total, height, thresholds)
        taken_inside = ridge.coordinates(taken)
        if iteration % _CHECK_EVERY and iteration < max_iter:
            continue

        primal = nuclear_norms(errors, height) + alpha / 2 * np.vecdot(dual, fit)
        pull = taken_inside / thresholds[:, None]
        bound = np.vecdot(taken, samples, dtype=float) / thresholds
        bound -= np.vecdot(pull, ridge.fits(pull)) / (2 * alpha)
        gaps[rows] = np.clip((primal - bound) / np.maximum(primal, 1e-300), 0, 1)
        iterations[rows] = iteration
        if not len(left := np.flatnonzero(gaps[rows] > tol)):
            break
        state = samples, inside, thresholds, total, taken, total_inside, taken_inside
        samples, inside, thresholds, total, taken, total_inside, taken_inside = (
            array[left] for array in state
        )
        rows = rows[left]
    return DenseSolution(problems.codes(duals), gaps, iterations, gaps <= tol)


def nuclear_norms(rows: FloatArray, height: int) -> FloatArray:
    """The sum of the singular values of each row, as an image of this height."""
    values = np.linalg.eigvalsh(_grams(_upright(rows, height)))
    return np.sqrt(np.maximum(values, 0)).sum(axis=1)


def _thresholds(
    ridge: SpectralRidge, samples: FloatArray, inside: FloatArray, height: int, alpha: float
) -> FloatArray:
    """Each sample's ``1 / mu``. It decides only how soon ADMM is done."""
    side = min(height, samples.shape[1] // height)
    level = np.maximum(nuclear_norms(samples, height) / side, 1e-100)
    errors = samples - ridge.vectors(ridge.fits(ridge.solve(inside, alpha * level)))
    return _THRESHOLD * np.maximum(nuclear_norms(errors, height) / side, 1e-3 * level)


def _clip_singular_values(rows: FloatArray, height: int, limits: FloatArray) -> FloatArray:
    images, result = _upright(rows, height), np.empty_like(rows)
    values, vectors = np.linalg.eigh(_grams(images))
    kept = limits[:, None] / np.sqrt(np.maximum(values, limits[:, None] ** 2))
    vectors, kept = vectors.astype(rows.dtype), kept.astype(rows.dtype)
    _upright(result, height)[:] = images @ vectors * kept[:, None] @ vectors.mT
    return result


def _upright(rows: FloatArray, height: int) -> FloatArray:
    """A view of the rows as images that are at least as tall as they are wide."""
    images = rows.reshape(len(rows), height, -1)
    return images if height >= images.shape[2] else images.mT


def _grams(images: FloatArray) -> FloatArray:
    """In double precision, since squaring loses the small singular values of a single one."""
    images = images.astype(float, copy=False)
    return images.mT @ images
