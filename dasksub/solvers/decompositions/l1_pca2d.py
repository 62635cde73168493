"""L1-2DPCA: one direction after another, each with the largest sum of absolute projections."""

import numpy as np
from scipy.linalg import null_space

from dasksub.arrays import Array, FloatArray
from dasksub.solvers.decompositions.blocks import centred_blocks
from dasksub.solvers.decompositions.multilinear import (
    DecompositionFit,
    Subspace,
    leading_eigenvectors,
    with_fixed_signs,
)

_WATCHED_SHARE = 1 / 8


def fit_l1_pca2d(images: Array, rank: int, *, max_iter: int) -> DecompositionFit:
    """Maximise ``sum |y @ v|`` over the rows ``y`` of the centred images, for ``rank`` unit ``v``.

    Each direction is sought orthogonally to the earlier ones, which equals deflating the rows.
    ``max_iter`` limits the sign updates of one direction.
    """
    mean = images.mean(axis=0, dtype=np.float64)
    width = images.shape[2]
    scatter, lengths = np.zeros((width, width)), []
    for block in centred_blocks(images, mean, np.float64):
        rows = block.reshape(-1, width)
        scatter += rows.T @ rows
        lengths.append(np.vecdot(rows, rows))
    unexplained = np.concatenate(lengths)

    factor, most_steps = np.empty((width, 0)), 0
    for _ in range(rank):
        free = null_space(factor.T) if factor.size else np.eye(width)
        start = free @ leading_eigenvectors(free.T @ scatter @ free, 1)[:, 0]
        direction, steps = _climb(images, mean, unexplained, free, start, max_iter)
        unexplained -= _project_rows(images, mean, direction)[0] ** 2
        factor, most_steps = np.column_stack([factor, direction]), max(most_steps, steps)
    subspace = Subspace(mean, (None, with_fixed_signs(factor)))
    return DecompositionFit(subspace, min(most_steps, max_iter), converged=most_steps <= max_iter)


def _climb(
    images: Array,
    mean: FloatArray,
    unexplained: FloatArray,
    free: FloatArray,
    direction: FloatArray,
    max_iter: int,
) -> tuple[FloatArray, int]:
    """Repeat ``v = sum sign(y @ v) * y`` within the span of ``free``, until it stops gaining.

    A row cannot change sign before ``v`` has moved by its margin, ``|y @ v| / ||y||``. So most
    steps read only the rows of small margin, and still give exactly the plain iteration.
    """
    lengths = np.sqrt(np.maximum(unexplained, 0))
    anchor, reach, best = direction, -1.0, 0.0
    for step in range(1, max_iter + 1):
        if np.linalg.norm(direction - anchor) >= reach:
            anchor = direction
            projections, signed_sum = _project_rows(images, mean, anchor)
            margins = np.full(len(lengths), 2.0)  # as far as a unit vector can move
            np.divide(np.abs(projections), lengths, out=margins, where=lengths > 0)
            n_watched = int(_WATCHED_SHARE * len(margins))
            reach = np.partition(margins, n_watched)[n_watched]
            near = np.flatnonzero(margins < reach)
            image, row = np.divmod(near, images.shape[1])
            watched = images[image, row] - mean[row]
            settled_sum = signed_sum - _signs(projections[near]) @ watched
        pull = (settled_sum + _signs(watched @ direction) @ watched) @ free
        strength = float(np.linalg.norm(pull))
        if strength <= best * (1 + 1e-14):
            return direction, step
        direction, best = free @ (pull / strength), strength
    return direction, max_iter + 1


def _project_rows(
    images: Array, mean: FloatArray, direction: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each centred row's projection on ``direction``, and the sum of the rows with those signs."""
    projections, signed_sum = [], np.zeros(len(direction))
    for block in centred_blocks(images, mean, np.float64):
        rows = block.reshape(-1, len(direction))
        projections.append(rows @ direction)
        signed_sum += _signs(projections[-1]) @ rows
    return np.concatenate(projections), signed_sum


def _signs(projections: FloatArray) -> FloatArray:
    return (projections >= 0) * 2.0 - 1.0
