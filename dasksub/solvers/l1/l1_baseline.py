"""Run one of the paper's fixed-point iterations until each sample's certified gap is small."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, vstack

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1.l1_fit import BasisFit
from dasksub.solvers.l1.l1_gap import fit_gap, lasso_gap
from dasksub.solvers.solution import Solution, entries_of

MAX_ITER = 200  # the paper's limit
_CHECK_EVERY = 20  # a certificate costs as much as a few iterations
_BATCH_CELLS = 2**21

# Given the samples and the (codes, duals, residuals) so far, the same after one more iteration.
State = tuple[FloatArray, FloatArray, FloatArray]
Iteration = Callable[[IntArray, State], State]


def fit_by(
    step: Iteration, basis: FloatArray, samples: FloatArray, tol: float, limit: int
) -> BasisFit:
    """Fit the samples on a basis by repeating ``step``."""

    def certify(rows: IntArray, codes: FloatArray, duals: FloatArray) -> FloatArray:
        return fit_gap(basis, samples[rows], codes, duals)[0]

    codes, gap, iterations = _repeat(step, certify, samples, len(basis), tol, limit)
    misfit = np.abs(samples - codes @ basis).sum(axis=1)
    return BasisFit(codes.toarray(), misfit, gap, iterations, gap <= tol)


def code_by(
    step: Iteration,
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    leave_out: IntArray | None,
    tol: float,
    limit: int,
) -> Solution:
    """Code the samples with a dictionary by repeating ``step``."""

    def certify(rows: IntArray, codes: FloatArray, duals: FloatArray) -> FloatArray:
        absent = None if leave_out is None else leave_out[rows]
        return lasso_gap(dictionary, samples[rows], alpha, codes, duals, absent)[0]

    codes, gap, iterations = _repeat(step, certify, samples, len(dictionary.atoms), tol, limit)
    return Solution(entries_of(codes), codes.shape[1], gap, iterations, gap <= tol)


def _repeat(
    step: Iteration,
    certify: Callable[[IntArray, FloatArray, FloatArray], FloatArray],
    samples: FloatArray,
    n_atoms: int,
    tol: float,
    limit: int,
) -> tuple[csr_array, FloatArray, IntArray]:
    count = len(samples)
    gap, iterations = np.empty(count), np.zeros(count, np.int64)
    blocks = [csr_array((0, n_atoms))]
    size = max(1, _BATCH_CELLS // (n_atoms + samples.shape[1]))
    for first in range(0, count, size):
        rows = np.arange(first, min(first + size, count))
        codes = np.zeros((len(rows), n_atoms))
        state: State = codes.copy(), np.zeros(samples[rows].shape), np.zeros(samples[rows].shape)
        for iteration in range(1, limit + 1):
            state = step(rows, state)
            if iteration % _CHECK_EVERY == 0 or iteration == limit:
                codes[rows - first], iterations[rows] = state[0], iteration
                gap[rows] = certify(rows, state[0], state[1])
                going = gap[rows] > tol
                if not going.any():
                    break
                rows, state = rows[going], (state[0][going], state[1][going], state[2][going])
        blocks.append(csr_array(codes))
    return vstack(blocks, format="csr"), gap, iterations
