"""The loop of RRC and CESR: weigh each pixel by its error, improve the code, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dense_codes import DenseSolution

TOL, MAX_ITER = 0.01, 200
_FAR = 40.0  # weights stop falling at exp(-_FAR), since subnormal numbers are slow


def logistic(ratios: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(np.minimum(8 * (ratios - 1), _FAR)))


def correntropy(ratios: FloatArray) -> FloatArray:
    return np.exp(-np.minimum(ratios, _FAR))


def gkrsl(ratios: FloatArray) -> FloatArray:
    """The slope of the kernel risk-sensitive loss at ``p = 2`` and ``lam = 1``.

    A larger ``lam`` or ``p`` would trust a small error less than a middling one.
    """
    kernel = correntropy(ratios)
    return kernel * np.exp(1 - kernel)


LOSSES: dict[str, Callable[[FloatArray], FloatArray]] = {
    loss.__name__: loss for loss in (logistic, correntropy, gkrsl)
}


@dataclass(frozen=True)
class Weighting:
    """A pixel's weight is ``loss(e^2 / scale)``, with a scale for each sample."""

    loss: str
    tau: float | None  # the scale is this quantile of e^2; None for its mean
    floors: FloatArray  # the least scale of each sample

    def __call__(self, errors: FloatArray, rows: IntArray) -> FloatArray:
        squares = errors * errors
        if self.tau is None:
            scales = squares.mean(axis=1)
        else:
            place = int(self.tau * (squares.shape[1] - 1))
            scales = np.partition(squares, place, axis=1)[:, place]
        least = np.maximum(1e-12 * squares.max(axis=1), np.finfo(errors.dtype).tiny)
        scales = np.maximum.reduce([scales, least, self.floors[rows].astype(errors.dtype)])
        squares /= scales[:, None]
        return LOSSES[self.loss](squares)


class Steps(Protocol):
    """The codes of a block of samples, which it improves under any weights."""

    def improve(self, rows: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Lower ``sum(weights * e^2) + penalty`` for the samples ``rows``.

        Returns their new errors, and the relative change of each code.
        """

    def codes(self) -> FloatArray:
        """(samples, atoms)."""


def reweight(
    steps: Steps, weigh: Weighting, errors: FloatArray, *, tol: float, max_iter: int
) -> tuple[DenseSolution, FloatArray]:
    """The codes and the pixel weights at which both settle, from the weights of ``errors``.

    Every loss is concave in ``e^2``, so the weighted squares lie above it, and whatever lowers
    them lowers it too. RRC's line search would therefore always take the whole step.
    """
    rows = np.arange(len(errors))
    weights = weigh(errors, rows)
    changes, iterations = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    for _ in range(max_iter):
        old = weights[rows]
        errors, moved = steps.improve(rows, old)
        weights[rows] = new = weigh(errors, rows)
        changes[rows] = np.maximum(relative(_squares(new - old), _squares(new)), moved)
        iterations[rows] += 1
        if not len(rows := rows[changes[rows] > tol]):
            break
    return DenseSolution(steps.codes(), changes, iterations, changes <= tol), weights


def relative(change: FloatArray, size: FloatArray) -> FloatArray:
    """The ratio of two lengths, given their squares; at most 1, and 0 if both are zero."""
    change = np.abs(change, dtype=float)
    return np.sqrt(change / np.maximum(np.maximum(size, change), 1e-300))


def _squares(rows: FloatArray) -> FloatArray:
    return np.vecdot(rows, rows)
