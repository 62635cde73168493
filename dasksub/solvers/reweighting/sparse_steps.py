"""Steps on ``sum(w * e^2) + alpha * ||code||_1``, with codes of any sign or of none below zero.

One matrix product prices every atom for the whole block. Each sample is then solved exactly on its
support and the worst violators, with their signs held, which is non-negative least squares.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms, fetch
from dasksub.solvers.jit import kernel
from dasksub.solvers.reweighting.loop import relative

_NEWCOMERS = 16  # the least that are offered in a step


class SparseSteps:
    """Starts from zero codes. Sample ``i`` may not use the atom ``absent[i]``."""

    def __init__(
        self,
        atoms: Atoms,
        samples: FloatArray,
        alpha: float,
        *,
        signed: bool,
        absent: IntArray | None,
    ) -> None:
        self.atoms, self.samples, self.errors = atoms, samples, samples.copy()
        self.threshold, self.signed, self.absent = alpha / 2, signed, absent
        self.supports = [np.empty(0, np.int64)] * len(samples)
        self.values = [np.empty(0)] * len(samples)

    def improve(self, rows: IntArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        slopes = self.atoms.correlate(weights * self.errors[rows])
        if self.absent is not None:
            slopes[np.arange(len(rows)), self.absent[rows]] = 0
        squares = np.array(list(map(self._solve, rows.tolist(), slopes, np.sqrt(weights))))
        return self.errors[rows], relative(*squares.T)

    def _solve(self, row: int, slopes: FloatArray, roots: FloatArray) -> tuple[float, float]:
        """Returns the squared lengths of the code's change and of the code."""
        newcomers = self._violators(slopes, self.supports[row])
        pool = np.concatenate([self.supports[row], newcomers])
        if not len(pool):
            return 0.0, 0.0
        old = np.concatenate([self.values[row], np.zeros(len(newcomers))])
        signs = np.sign(np.where(old != 0, old, slopes[pool]))
        weighted = np.empty((len(pool), len(roots)), roots.dtype)
        _gather(self.atoms.values, self.atoms.factors, pool, roots, weighted)
        gram = (weighted @ weighted.T) * np.outer(signs, signs)
        # This covers the rounding of the products. It damps the step, and does not move its end.
        gram.flat[:: len(pool) + 1] += np.finfo(roots.dtype).eps * (len(pool) + 64) * gram.max()
        factor, failed = lapack.dpotrf(gram)
        if failed:
            raise np.linalg.LinAlgError("A weighted Gram matrix is not positive definite.")
        pull = lapack.dtrtrs(factor, signs * slopes[pool] - self.threshold, trans=1)[0]
        new = signs * nnls(factor, factor @ np.abs(old) + pull, maxiter=100 * len(pool))[0]

        self.supports[row], self.values[row] = pool[new != 0], new[new != 0]
        self.errors[row] = self.samples[row] - new.astype(roots.dtype) @ weighted / roots
        return (new - old) @ (new - old), new @ new

    def _violators(self, slopes: FloatArray, support: IntArray) -> IntArray:
        violates = (np.abs(slopes) if self.signed else slopes) > self.threshold
        violates[support] = False
        found, count = np.flatnonzero(violates), max(_NEWCOMERS, len(support) // 4)
        if len(found) <= count:
            return found
        return found[np.argpartition(np.abs(slopes[found]), -count)[-count:]]

    def codes(self) -> FloatArray:
        codes = np.zeros((len(self.samples), len(self.atoms)), self.samples.dtype)
        for code, support, values in zip(codes, self.supports, self.values, strict=True):
            code[support] = values
        return codes


@kernel
def _gather(
    values: Array, factors: FloatArray, pool: IntArray, roots: FloatArray, rows: FloatArray
) -> None:
    for place in range(len(pool)):
        row = rows[place]
        fetch(values, factors, pool[place], row)
        for f in range(len(row)):
            row[f] *= roots[f]
