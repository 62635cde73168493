"""Expectation-maximisation for one sample and one Gaussian, in single precision.

A pixel is an inlier, ``N(fit, sigma^2)``, with a prior probability that follows its neighbours'
weights, and otherwise comes from the outliers' density. Its weight is its posterior.
"""

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.row_products import correlate, subtract_rows

DOUBT = 0.005  # no prior is closer than this to 0 or 1
PRIOR_INLIERS = 20.0  # counted with the weights: a few features cannot tell their own share
f32 = np.float32


@kernel
def refine(
    sample: FloatArray,
    outliers: FloatArray,
    mean: FloatArray,
    factors: FloatArray,
    window: tuple[int, int, int],
    sigmas: FloatArray,
    tol: float,
    weights: FloatArray,
    errors: FloatArray,
) -> tuple[float, float, int]:
    """A round at each of ``sigmas``, until one at the last value moves ``weights`` within ``tol``.

    ``outliers`` is the outliers' density at each pixel's value. ``window`` holds the image's
    height, and how far a neighbour may be down and across. ``weights`` and ``errors`` are updated.
    Returns the log-likelihood, the weights' last relative change, and the number of rounds.
    """
    height, down, across = window
    size, rank = len(sample), len(factors)
    padded = np.empty((2, (height + 2 * down + 1) * (size // height + across) + across), f32)
    priors, densities = np.empty(size, f32), np.empty(size, f32)
    gram, code, indices = np.empty((rank, rank)), np.empty(rank), np.arange(rank)
    cost, change, rounds = 0.0, 1.0, 0
    for sigma in sigmas:
        for f in range(size):
            errors[f] = sample[f] - mean[f]
            densities[f] = weights[f] * errors[f]
        _weighted_gram(factors, weights, gram)
        correlate(factors, indices, rank, densities, code)
        cost = _solve(gram, sigma, code)
        subtract_rows(factors, indices, code.astype(f32), rank, errors)
        _priors(weights, window, padded, priors)
        change = _posteriors(errors, sigma, priors, outliers, weights, densities)
        rounds += 1
        if change <= tol and sigma == sigmas[-1]:
            break
    return _sum_of_logs(densities) - cost, change, rounds


@subroutine
def _weighted_gram(rows: FloatArray, weights: FloatArray, gram: FloatArray) -> None:
    """The lower half of ``rows * weights @ rows.T``, in tiles whose nine sums stay in registers."""
    last = len(rows) - 1
    for i in range(0, len(rows), 3):
        i1, i2 = min(i + 1, last), min(i + 2, last)
        for j in range(0, i + 1, 3):
            j1, j2 = min(j + 1, last), min(j + 2, last)
            p0 = p1 = p2 = q0 = q1 = q2 = r0 = r1 = r2 = f32(0)
            for f in range(len(weights)):
                p, q, r = (
                    rows[i, f] * weights[f],
                    rows[i1, f] * weights[f],
                    rows[i2, f] * weights[f],
                )
                v0, v1, v2 = rows[j, f], rows[j1, f], rows[j2, f]
                p0, p1, p2 = p0 + p * v0, p1 + p * v1, p2 + p * v2
                q0, q1, q2 = q0 + q * v0, q1 + q * v1, q2 + q * v2
                r0, r1, r2 = r0 + r * v0, r1 + r * v1, r2 + r * v2
            gram[i, j], gram[i, j1], gram[i, j2] = p0, p1, p2
            gram[i1, j], gram[i1, j1], gram[i1, j2] = q0, q1, q2
            gram[i2, j], gram[i2, j1], gram[i2, j2] = r0, r1, r2


@subroutine
def _solve(gram: FloatArray, sigma: float, code: FloatArray) -> float:
    """``code = (gram + sigma^2)^-1 code``, by Cholesky's factor, which overwrites ``gram``.

    Returns ``|code|^2 / 2 + log det(1 + gram / sigma^2) / 2``, what the likelihood pays for it.
    """
    cost = 0.0
    for i in range(len(code)):
        for j in range(i + 1):
            rest = gram[i, j]
            for k in range(j):
                rest -= gram[i, k] * gram[j, k]
            gram[i, j] = np.sqrt(max(rest, 0.0) + sigma**2) if i == j else rest / gram[j, j]
        for k in range(i):
            code[i] -= gram[i, k] * code[k]
        code[i] /= gram[i, i]
    for i in range(len(code) - 1, -1, -1):
        for k in range(i + 1, len(code)):
            code[i] -= gram[k, i] * code[k]
        code[i] /= gram[i, i]
        cost += code[i] ** 2 / 2 + np.log(gram[i, i] / sigma)
    return cost


@subroutine
def _priors(
    weights: FloatArray, window: tuple[int, int, int], padded: FloatArray, priors: FloatArray
) -> None:
    """The regression of each weight on the sum of its neighbours'.

    Its slope is about zero under scattered noise and steep under an occlusion, so each sample
    decides how much its neighbours count.
    """
    total = covariance = variance = f32(0)
    for f in range(len(weights)):
        total += weights[f]
    share = f32((total + PRIOR_INLIERS) / (len(weights) + PRIOR_INLIERS))
    _neighbour_sums(weights, share, window, padded, priors)
    for f in range(len(weights)):
        covariance += priors[f] * (weights[f] - share)
        variance += priors[f] * priors[f]
    slope = max(covariance, f32(0)) / (variance + f32(1e-6))
    for f in range(len(weights)):
        priors[f] = min(max(share + slope * priors[f], f32(DOUBT)), f32(1 - DOUBT))


@subroutine
def _neighbour_sums(
    weights: FloatArray,
    share: np.float32,
    window: tuple[int, int, int],
    padded: FloatArray,
    sums: FloatArray,
) -> None:
    """Box sums of ``weights - share``, less the pixel's own. Zeros keep the lines apart."""
    height, down, across = window
    width = len(weights) // height
    stride, first, second = width + across, padded[0], padded[1]
    for j in range(len(first)):
        first[j] = second[j] = 0
    for line in range(height):
        source, target = weights[line * width :], first[(line + down) * stride + across :]
        for j in range(width):
            target[j] = source[j] - share
    for shift in range(2 * down + 1):
        source = first[shift * stride :]
        for j in range(height * stride + across):
            second[j] += source[j]
    for j in range(height * stride):
        first[j] = 0
    for shift in range(2 * across + 1):
        source = second[shift:]
        for j in range(height * stride - across):
            first[j] += source[j]
    for line in range(height):
        box, own, target = first[line * stride :], weights[line * width :], sums[line * width :]
        for j in range(width):
            target[j] = box[j] - (own[j] - share)


@subroutine
def _posteriors(
    errors: FloatArray,
    sigma: float,
    priors: FloatArray,
    outliers: FloatArray,
    weights: FloatArray,
    densities: FloatArray,
) -> float:
    """Renew ``weights`` and each pixel's density. Returns the weights' relative change."""
    peak, steepness = f32(1 / (sigma * np.sqrt(2 * np.pi))), f32(0.5 / sigma**2)
    change = total = f32(0)
    for f in range(len(errors)):
        inlier = priors[f] * peak * _decay(steepness * errors[f] * errors[f])
        densities[f] = inlier + (f32(1) - priors[f]) * outliers[f]
        weight = inlier / densities[f]
        change += (weight - weights[f]) * (weight - weights[f])
        total += weight * weight
        weights[f] = weight
    return float(np.sqrt(change / max(total, f32(1))))


@subroutine
def _decay(t: np.float32) -> np.float32:
    """``exp(-t)``, as the 64th power of a polynomial: a call to `exp` would not be vectorised."""
    y = min(t, f32(30)) * f32(1 / 64)
    power = f32(1) - y * (f32(1) - y * (f32(1 / 2) - y * (f32(1 / 6) - y * f32(1 / 24))))
    for _ in range(6):
        power *= power
    return power


@subroutine
def _sum_of_logs(values: FloatArray) -> float:
    total = 0.0
    for first in range(0, len(values), 16):
        product = 1.0
        for value in values[first : first + 16]:
            product *= value
        total += np.log(product)
    return total
