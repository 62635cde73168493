"""2DSVD, and 2DPCA as its one-sided case: the subspace of least squared error."""

import numpy as np

from dasksub.solvers.decompositions.eigen_iteration import iterate, propose
from dasksub.solvers.decompositions.moments import Passes
from dasksub.solvers.decompositions.multilinear import DecompositionFit, Subspace

_PILOT_SAMPLES = 16


def fit_svd2d(
    passes: Passes, ranks: tuple[int, ...], *, tol: float, max_iter: int
) -> DecompositionFit:
    """Minimise ``sum ||Y - L @ L.T @ Y @ R @ R.T||^2`` over samples ``Y`` minus their mean.

    The first pass is 2DPCA. It measures about a rough centre, and corrects to the true mean.
    """
    n_samples, *shape = passes.source.shape
    pilot = passes.source.take(np.arange(min(n_samples, _PILOT_SAMPLES)))
    with np.errstate(over="ignore", invalid="ignore"):  # the first pass reports such samples
        subspace = Subspace(pilot.mean(axis=0, dtype=np.float64), (None,) * len(shape))
    axes = [axis for axis, side in enumerate(shape) if ranks[axis] < side]
    if not axes:
        moments = passes.measure(subspace, int(np.argmin(shape)), None, recentre=True)
        offset = moments.total.reshape(shape) / moments.weight
        mean = subspace.mean.astype(passes.precision) + offset
        return DecompositionFit(Subspace(mean, subspace.factors), n_iter=1, converged=True)

    for axis in reversed(axes):
        moments = passes.measure(subspace, axis, None, recentre=axis == axes[-1])
        subspace = propose(passes, subspace, moments, axis, ranks[axis]).subspace
    if len(axes) == 1:
        return DecompositionFit(subspace, n_iter=1, converged=True)
    return iterate(passes, subspace, None, tol=tol, max_iter=max_iter)
