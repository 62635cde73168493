"""The l1 fit with an l1 penalty, by an interior-point method on a changing working set."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1.interior_point import WIDE
from dasksub.solvers.l1.l1_gap import lasso_gap
from dasksub.solvers.l1.l1_path import Problem, SamplePath, SparseCode, follow_path
from dasksub.solvers.solution import Solution, entries_of

TOL = 1e-3
MAX_ITER = 200
_BATCH_CELLS = 2**23  # bounds the prices and points of the samples that are solved side by side
_LEAST_BATCH = 24  # with fewer, reading the atoms would take longer than the products


@dataclass
class L1Solution(Solution):
    """A solution that can start the search at another alpha."""

    alpha: float
    duals: FloatArray  # (samples, features), feasible at this alpha


def solve_l1_lasso(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    leave_out: IntArray | None = None,
    start: Solution | None = None,
) -> L1Solution:
    """Minimise ``||x - atoms.T @ code||_1 + alpha * ||code||_1`` for each row ``x``.

    Row ``i`` may not use the atom ``leave_out[i]``. ``start`` is what this function returned for
    the same rows at a neighbouring alpha, best a larger one.
    """
    samples, alpha = np.asarray(samples, np.float64), float(alpha)
    count, (n_atoms, features) = len(samples), dictionary.atoms.shape
    absent = np.full(count, -1) if leave_out is None else np.asarray(leave_out)
    # Single precision is twice as fast, and serves if its rounding of a price is tolerable.
    single = features >= WIDE and 1e-7 * features * dictionary.longest < tol * alpha
    problem = Problem(dictionary, np.float32 if single else np.float64, alpha, float(tol), max_iter)

    solved: list[SparseCode] = []
    gap, duals = np.empty(count), np.empty(samples.shape)
    size = max(_LEAST_BATCH, _BATCH_CELLS // (n_atoms + 16 * features))
    for first in range(0, count, size):
        rows = range(first, min(first + size, count))
        paths = [follow_path(problem, samples[row], _start(start, row, alpha)) for row in rows]
        found = _side_by_side(paths, problem, absent[rows])
        codes, estimates = _stack(found, n_atoms), np.array([one.dual for one in found], float)
        gap[rows], duals[rows] = lasso_gap(
            dictionary, samples[rows], alpha, codes, estimates, absent[rows]
        )
        solved += found
    iterations = np.array([one.iterations for one in solved], np.int64)
    entries = entries_of(_stack(solved, n_atoms))
    return L1Solution(entries, n_atoms, gap, iterations, gap <= tol, alpha, duals)


def _start(start: Solution | None, row: int, alpha: float) -> SparseCode | None:
    if not isinstance(start, L1Solution) or not start.converged[row]:
        return None
    weights, indices, starts = start.entries
    own = slice(starts[row], starts[row + 1])
    return SparseCode(indices[own], weights[own], start.duals[row] * min(alpha / start.alpha, 1))


def _side_by_side(paths: list[SamplePath], problem: Problem, absent: IntArray) -> list[SparseCode]:
    """Run the paths in turns, so that one matrix product prices the atoms for all of them."""
    solved: dict[int, SparseCode] = {}
    replies: dict[int, FloatArray | None] = dict.fromkeys(range(len(paths)))
    atoms = problem.atoms(problem.precision)
    products = np.empty((len(paths), len(atoms)), problem.precision)
    while True:
        asked = {}
        for number, reply in replies.items():
            if reply is not None and absent[number] >= 0:
                reply[absent[number]] = 0  # an atom without a price never comes in
            try:
                asked[number] = next(paths[number]) if reply is None else paths[number].send(reply)
            except StopIteration as end:
                solved[number] = end.value
        if not asked:
            return [solved[number] for number in range(len(paths))]
        with np.errstate(all="ignore"):  # a path notices if its own step has broken down
            vectors = np.array(list(asked.values()), problem.precision)
            atoms.correlate(vectors, out=products[: len(asked)])
        replies = dict(zip(asked, products, strict=False))


def _stack(solved: list[SparseCode], n_atoms: int) -> csr_array:
    values = np.concatenate([np.empty(0), *(one.code for one in solved)])
    indices = np.concatenate([np.empty(0, np.int64), *(one.indices for one in solved)])
    ends = np.cumsum([0, *(len(one.indices) for one in solved)])
    codes = csr_array((values, indices, ends), shape=(len(solved), n_atoms))
    codes.sort_indices()
    return codes
