"""Steps on ``sum(w * e^2) + alpha * ||code||^2``, by conjugate gradients that outlive the weights.

A step costs two matrix products for the whole block, where an exact solve would cost a Gram matrix
for each sample. The preconditioner is the same problem with the sample's mean weight everywhere.
"""

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.l2.spectral_ridge import SpectralRidge
from dasksub.solvers.reweighting.loop import relative


class RidgeSteps:
    """Starts each sample from the ridge fit to its row of ``starts``."""

    def __init__(
        self, ridge: SpectralRidge, samples: FloatArray, starts: FloatArray, alpha: float
    ) -> None:
        self.ridge, self.alpha = ridge, alpha
        self.duals = ridge.solve(ridge.coordinates(starts), alpha)
        self.errors = samples - ridge.vectors(ridge.fits(self.duals))
        self.directions, self.slopes = np.zeros((2, *self.duals.shape))  # of the previous step
        self.descents = np.zeros(len(samples))

    def improve(self, rows: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        ridge, duals, errors = self.ridge.take(rows), self.duals[rows], self.errors[rows]
        slope = ridge.coordinates(weights * errors) - self.alpha * duals
        direction = self._conjugate(ridge, rows, slope, weights.mean(axis=1))

        shift = ridge.fits(direction)
        change, norm = ridge.vectors(shift), np.vecdot(direction, shift)
        curvature = np.vecdot(weights * change, change) + self.alpha * norm
        length = _ratio(np.vecdot(slope, shift), curvature)
        duals += length[:, None] * direction
        errors -= length.astype(errors.dtype)[:, None] * change
        self.duals[rows], self.errors[rows] = duals, errors
        return errors, relative(length**2 * norm, np.vecdot(duals, ridge.fits(duals)))

    def _conjugate(
        self, ridge: SpectralRidge, rows: IntArray, slope: FloatArray, trust: FloatArray
    ) -> FloatArray:
        """The direction of Polak and Ribiere, which forgets the last one when the weights jump."""
        downhill = ridge.solve(slope / trust[:, None], self.alpha / trust.astype(float))
        shift = ridge.fits(downhill)
        memory = _ratio(np.vecdot(shift, slope - self.slopes[rows]), self.descents[rows])
        direction = downhill + memory.clip(0, 1)[:, None] * self.directions[rows]
        self.directions[rows], self.slopes[rows] = direction, slope
        self.descents[rows] = np.vecdot(shift, slope)
        return direction

    def codes(self) -> FloatArray:
        return self.ridge.codes(self.duals)


def _ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
