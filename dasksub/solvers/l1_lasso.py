"""The l1 fit with an l1 penalty, by an interior-point method on a changing working set."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers import interior_point as ip
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1_gap import lasso_gap
from dasksub.solvers.l1_path import Answer, follow_path
from dasksub.solvers.solution import Solution

TOL = 1e-3
MAX_ITER = 200


def solve_l1_lasso(
    dictionary: Dictionary,
    samples: FloatArray,
    alpha: float,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    leave_out: IntArray | None = None,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``||x - atoms.T @ code||_1 + alpha * ||code||_1`` for each row ``x``.

    Row ``i`` may not use the atom ``leave_out[i]``.
    """
    samples = np.asarray(samples, np.float64)
    count, (n_atoms, features) = len(samples), dictionary.atoms.shape
    absent = np.full(count, -1) if leave_out is None else np.asarray(leave_out)
    # Single precision is twice as fast, and serves if its rounding of a price is tolerable.
    single = features >= ip.WIDE and 1e-7 * features * dictionary.longest < tol * alpha
    atoms, dtype = (dictionary.single, np.float32) if single else (dictionary.atoms, np.float64)
    answers: list[Answer] = []
    gap = np.empty(count)
    for rows in ip.batches(np.ones(count, bool), n_atoms + 10 * features):
        paths = [
            follow_path(dictionary, dtype, samples[row], float(alpha), tol, max_iter, absent[row])
            for row in rows
        ]
        found = _in_step(atoms, paths)
        duals, codes = np.array([answer.dual for answer in found], float), _stack(found, n_atoms)
        gap[rows] = lasso_gap(dictionary, samples[rows], alpha, codes, duals, absent[rows])
        answers += found
    codes = _stack(answers, n_atoms)
    iterations = np.array([answer.iterations for answer in answers], np.int64)
    return Solution(codes, gap, iterations, gap <= tol)


def _in_step(
    atoms: FloatArray, paths: list[Generator[FloatArray, FloatArray, Answer]]
) -> list[Answer]:
    """Run the paths side by side, so that one matrix product prices the atoms for all of them."""
    answers: dict[int, Answer] = {}
    replies: dict[int, FloatArray | None] = dict.fromkeys(range(len(paths)))
    products = np.empty((len(paths), len(atoms)), atoms.dtype)
    while replies:
        asked = {}
        for number, reply in replies.items():
            try:
                asked[number] = paths[number].send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                answers[number] = end.value
        if asked:
            np.matmul(np.array(list(asked.values()), atoms.dtype), atoms.T, out=products[: len(asked)])
        replies = dict(zip(asked, products, strict=False))
    return [answers[number] for number in range(len(paths))]


def _stack(answers: list[Answer], n_atoms: int) -> csr_array:
    values = np.concatenate([np.empty(0), *(answer.code for answer in answers)])
    names = np.concatenate([np.empty(0, np.int64), *(answer.names for answer in answers)])
    ends = np.cumsum([0, *(len(answer.names) for answer in answers)])
    codes = csr_array((values, names, ends), shape=(len(answers), n_atoms))
    codes.sort_indices()
    return codes
