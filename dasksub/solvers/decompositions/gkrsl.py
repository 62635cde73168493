"""2DSVD under the generalised kernel risk-sensitive loss of Zhang, Gao and Zhou."""

from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.decompositions.blocks import InMemory, SampleSource
from dasksub.solvers.decompositions.eigen_iteration import Descent, iterate
from dasksub.solvers.decompositions.moments import Passes, require_finite
from dasksub.solvers.decompositions.multilinear import Subspace, leading_eigenvectors, squared_norms

# The start comes from a random subset of about this many values, within these counts of samples.
_START_VALUES = 2**21
_FEWEST_START_SAMPLES, _MOST_START_SAMPLES = 64, 4096
# A subset this small takes the first long steps too, which saves passes over all the samples.
_WARM_START_SHARE = 1 / 8
_MAX_MEDIAN_STEPS = 200


@dataclass(frozen=True)
class KernelRiskLoss:
    """``exp(lam * q^(p/2)) / lam``, where ``q = 1 - exp(-u)`` and ``u = residual / (2 sigma^2)``.

    Everything is kept in logarithms, since ``exp(lam)`` overflows from ``lam = 710``.
    """

    lam: float
    p: float
    sigma: float

    def scaled(self, residuals: FloatArray) -> FloatArray:
        """``u``, kept off zero and infinity. With ``sigma = 0`` it takes its limit."""
        width = max(2 * self.sigma * self.sigma, 1e-300)
        return np.maximum(np.minimum(residuals, 1e100 * width) / width, 1e-12)

    def log_weights(self, residuals: FloatArray) -> FloatArray:
        """The logarithm of the slope, without its constant factor ``p / (4 sigma^2)``."""
        u = self.scaled(residuals)
        q = -np.expm1(-u)
        return self.lam * q ** (self.p / 2) + (self.p / 2 - 1) * np.log(q) - u

    def objective(self, residuals: FloatArray) -> float:
        """The logarithm of the mean loss."""
        exponents = self.lam * (-np.expm1(-self.scaled(residuals))) ** (self.p / 2)
        largest = exponents.max()
        return float(largest + np.log1p(np.mean(np.expm1(exponents - largest))) - np.log(self.lam))


def fit_gkrsl(
    passes: Passes,
    ranks: tuple[int, ...],
    *,
    lam: float,
    p: float,
    sigma: float | None,
    tol: float,
    max_iter: int,
) -> tuple[Descent, KernelRiskLoss]:
    """Minimise the mean loss over the factors and the mean.

    Without a ``sigma``, its square is the median residual at the start. It then stays fixed, or
    each step would descend a different objective.
    """
    subset = _start_subset(passes.source)
    start = _robust_start(subset, ranks)
    if sigma is None:
        sigma = float(np.sqrt(np.median(start.residuals(subset))))
    loss = KernelRiskLoss(lam, p, sigma)
    if sigma > 0 and ranks != start.mean.shape:
        descend = partial(iterate, loss=loss, recentre=True, max_iter=max_iter)
        if len(subset) <= _WARM_START_SHARE * passes.source.shape[0]:
            start = descend(Passes(InMemory(subset), passes.precision), start, tol=1e-3).subspace
        return descend(passes, start, tol=tol), loss

    residuals = passes.residuals(start)  # most samples fit exactly: there is nothing to improve
    require_finite(np.isfinite(residuals).all())
    return Descent(start, 1, True, np.array([loss.objective(residuals)]), residuals), loss


def _start_subset(source: SampleSource) -> Array:
    """The samples for the start: random, not evenly spaced, as outliers may recur at a period."""
    n_samples, *shape = source.shape
    size = np.clip(_START_VALUES // prod(shape), _FEWEST_START_SAMPLES, _MOST_START_SAMPLES)
    rows = np.random.default_rng(0).choice(n_samples, min(size, n_samples), replace=False)
    return source.take(np.sort(rows))


def _robust_start(samples: Array, ranks: tuple[int, ...]) -> Subspace:
    """Fit the half of the samples nearest to their spatial median, each axis on its own.

    A start from plain 2DSVD would fit low-rank outliers well, and they would keep their weight.
    """
    distances = _distances_from_spatial_median(samples.reshape(len(samples), -1))
    inner = samples[distances <= np.median(distances) * (1 + 1e-9)]  # ties stay together
    whole = start = Subspace(inner.mean(axis=0, dtype=np.float64), (None,) * len(ranks))
    passes = Passes(InMemory(inner), np.dtype(np.float64))
    for axis, rank in enumerate(ranks):
        if rank < whole.mean.shape[axis]:
            scatter = passes.measure(whole, axis, None, recentre=False).scatter
            start = start.with_factor(axis, leading_eigenvectors(scatter, rank))
    return start


def _distances_from_spatial_median(samples: Array) -> FloatArray:
    """The distances from the spatial median, found by Weiszfeld's iteration.

    Unlike a median of each pixel, it turns with the data.
    """
    points = samples.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        norms = squared_norms(points)
        require_finite(np.isfinite(4 * norms).all())
    # With a typical sample as the origin, distances from inner products keep their digits.
    points -= points[np.argsort(norms)[len(points) // 2]].copy()
    norms = squared_norms(points)
    centre = points.mean(axis=0)
    for _ in range(_MAX_MEDIAN_STEPS):
        distances = np.sqrt(np.maximum(norms - 2 * (points @ centre) + centre @ centre, 0))
        precise_enough = 1e-4 * np.median(distances)
        if precise_enough == 0:
            break
        pull = precise_enough / np.maximum(distances, precise_enough)
        previous, centre = centre, pull @ points / pull.sum()
        if np.linalg.norm(centre - previous) <= precise_enough:
            break
    return distances
