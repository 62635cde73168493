"""Two-dimensional neighbourhood-preserving projection under the nuclear or the L2,1 norm.

The norms are those that Zhang et al. (2017) describe. The graph, the constraint and the solver are
a reconstruction.
"""

from collections.abc import Callable

import numpy as np

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.decompositions.blocks import block_slices, centred_blocks, working_precision
from dasksub.solvers.decompositions.multilinear import (
    DecompositionFit,
    Subspace,
    squared_norms,
    with_fixed_signs,
)
from dasksub.solvers.pairwise import nearest_neighbours

# Given matrices D, a projection P and a smoothing term: the sum of the norms of D @ P, and the
# matrix S for which trace(P.T @ S @ P) / 2 bounds that sum from above, up to a constant.
Norm = Callable[[FloatArray, FloatArray, float], tuple[float, FloatArray]]

_GRAPH_RIDGE = 1e-3
_COVARIANCE_RIDGE = 1e-6
_SMOOTHING = 1e-6


def nuclear_norm(
    matrices: FloatArray, projection: FloatArray, smoothing: float
) -> tuple[float, FloatArray]:
    """``S = sum D.T @ (M @ M.T + smoothing)^(-1/2) @ D`` with ``M = D @ P``.

    The inverse root is a multiple of the identity, less a term from the small ``M.T @ M``.
    """
    projected = matrices @ projection
    squares, vectors = np.linalg.eigh(projected.mT @ projected)
    floor, singular = np.sqrt(smoothing), np.sqrt(np.maximum(squares, 0) + smoothing)
    vectors /= np.sqrt(singular * (floor + singular))[:, None, :]
    rows = matrices.reshape(-1, len(projection))
    excess = ((projected @ vectors).mT @ matrices).reshape(-1, len(projection))
    return float(singular.sum()), (rows.T @ rows - excess.T @ excess) / floor


def row_norm(
    matrices: FloatArray, projection: FloatArray, smoothing: float
) -> tuple[float, FloatArray]:
    """``S = sum outer(d, d) / sqrt(||d @ P||^2 + smoothing)`` over all rows ``d``."""
    rows = matrices.reshape(-1, len(projection))
    lengths = np.sqrt(squared_norms(rows @ projection) + smoothing)
    return float(lengths.sum()), (rows / lengths[:, None]).T @ rows


def fit_npp2d(
    images: Array,
    rank: int,
    norm: Norm,
    *,
    n_neighbors: int,
    beta: float,
    tol: float,
    max_iter: int,
) -> DecompositionFit:
    """Minimise ``sum norm(D @ P) + beta * norm(P)`` subject to ``P.T @ C @ P = I``.

    ``D`` is what an image's neighbours fail to rebuild of it, and ``C`` the covariance of the rows.
    Under ``P.T @ P = I`` instead, the directions in which nothing varies would win.
    """
    mean = images.mean(axis=0, dtype=np.float64)
    scale = float(images.max()) - float(images.min()) or 1.0
    centred = np.subtract(images, mean, out=np.empty(images.shape, working_precision(images.dtype)))
    centred /= scale  # keeps squared distances within single precision
    whitening = _whitening(centred, rank)
    misfits = _neighbour_misfits(centred, min(n_neighbors, len(images) - 1))

    def lowest(scatter: FloatArray) -> FloatArray:
        return whitening @ np.linalg.eigh(whitening.T @ scatter @ whitening).eigenvectors[:, :rank]

    projection = lowest(_row_scatter(misfits))
    sizes = [squared_norms(misfits[rows] @ projection) for rows in block_slices(misfits)]
    smoothing = max(_SMOOTHING * float(np.median(np.concatenate(sizes))), 1e-12)
    # The penalty is the norm of one more misfit, beta times the identity, in the images' units.
    penalised = beta / scale * np.eye(len(projection))[None]

    previous, n_iter, converged = np.inf, 0, False
    while n_iter < max_iter and not converged:
        objective, bound = norm(penalised, projection, smoothing)
        for rows in block_slices(misfits):
            value, scatter = norm(np.asarray(misfits[rows], np.float64), projection, smoothing)
            objective, bound = objective + value, bound + scatter
        converged = previous - objective <= tol * objective
        projection, previous, n_iter = lowest(bound), objective, n_iter + 1
    factor = with_fixed_signs(np.linalg.qr(projection).Q)
    return DecompositionFit(Subspace(mean, (None, factor)), n_iter, converged)


def _row_scatter(images: FloatArray) -> FloatArray:
    width = images.shape[2]
    scatter = np.zeros((width, width))
    for block in centred_blocks(images, np.zeros(images.shape[1:]), np.float64):
        scatter += block.reshape(-1, width).T @ block.reshape(-1, width)
    return scatter


def _whitening(centred: FloatArray, rank: int) -> FloatArray:
    """``W`` with ``W.T @ C @ W = I``. Blank directions, which any neighbour rebuilds, stay out."""
    variances, directions = np.linalg.eigh(_row_scatter(centred) / len(centred))
    ridge = _COVARIANCE_RIDGE * variances.mean() or 1.0
    kept = max(rank, int(np.sum(variances > ridge)))
    return directions[:, -kept:] / np.sqrt(variances[-kept:] + ridge)


def _neighbour_misfits(images: FloatArray, count: int) -> FloatArray:
    """Each image minus the best combination of its neighbours whose weights sum to one."""
    misfits = np.zeros_like(images)
    if count == 0:
        return misfits
    points = images.reshape(len(images), -1)
    neighbours = nearest_neighbours(points, count)
    for rows in block_slices(images):
        offsets = np.subtract(points[rows, None], points[neighbours[rows]], dtype=np.float64)
        gram = offsets @ offsets.mT
        trace = np.trace(gram, axis1=1, axis2=2)[:, None, None]
        gram = gram / np.where(trace > 0, trace, 1) + _GRAPH_RIDGE * np.eye(count)
        weights = np.linalg.solve(gram, np.ones(count))
        weights /= weights.sum(axis=1, keepdims=True)
        misfits[rows] = (weights[:, None] @ offsets).reshape(-1, *images.shape[1:])
    return misfits
