"""R1-2DSVD, and F-2DPCA as its one-sided case: losses that grow like the unsquared error."""

from dataclasses import dataclass

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.solvers.decompositions.eigen_iteration import iterate
from dasksub.solvers.decompositions.moments import Passes
from dasksub.solvers.decompositions.multilinear import DecompositionFit
from dasksub.solvers.decompositions.svd2d import fit_svd2d

# Where each loss turns from quadratic to linear, in median errors. The plain sum of errors has
# a corner at zero, which a tiny cutoff rounds off.
CUTOFFS = {"huber": 1.0, "r1": 1e-8}


@dataclass(frozen=True)
class HuberLoss:
    """``E^2`` for an error ``E`` up to ``cutoff``, and ``2 * cutoff * E - cutoff^2`` beyond."""

    cutoff: float

    def log_weights(self, residuals: FloatArray) -> FloatArray:
        return -np.log(np.maximum(np.sqrt(residuals) / self.cutoff, 1))

    def objective(self, residuals: FloatArray) -> float:
        errors = np.sqrt(residuals)
        capped = np.minimum(errors, self.cutoff)
        return float(np.mean(capped * (2 * errors - capped)))


def fit_r1_svd2d(
    passes: Passes, ranks: tuple[int, ...], *, loss: str, tol: float, max_iter: int
) -> DecompositionFit:
    """Minimise a Huber loss of each sample's error about the arithmetic mean, from 2DSVD."""
    start = fit_svd2d(passes, ranks, tol=tol, max_iter=max_iter)
    median_error = float(np.median(np.sqrt(passes.residuals(start.subspace))))
    if median_error == 0:
        return start
    huber = HuberLoss(CUTOFFS[loss] * median_error)
    return iterate(passes, start.subspace, huber, tol=tol, max_iter=max_iter)
