"""The l1 fit with an l1 penalty, by an interior-point method on a changing working set."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.l1 import interior_point as ip
from dasksub.solvers.l1 import l1_path, working_set
from dasksub.solvers.l1.l1_gap import lasso_gap
from dasksub.solvers.l1.l1_path import DONE, NEEDS_DOUBLE, RUNNING, Codes, Goal, Paths
from dasksub.solvers.solution import Entries, Solution, entries_of_rows

TOL = 1e-3
MAX_ITER = 200
_BATCH_CELLS = 2**24  # bounds the prices and points of the samples that are solved side by side
_LEAST_BATCH = 24  # with fewer, reading the atoms would take longer than the products
_WARM = 0.9  # a warm start's dual is drawn in by this factor, away from its bounds


@dataclass
class L1Solution(Solution):
    """A solution that can start the search at another alpha. Each code's heaviest atom is first."""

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
    samples = np.ascontiguousarray(samples, np.float64)
    goal = Goal(float(alpha), float(tol), min(int(max_iter), 2**62))
    count, (n_atoms, features) = len(samples), dictionary.atoms.shape
    absent = np.full(count, -1) if leave_out is None else np.asarray(leave_out)
    most = l1_path.most_atoms(n_atoms, features)
    size = max(_LEAST_BATCH, _BATCH_CELLS // (2 * n_atoms + 24 * features + 18 * most))

    parts = []
    gap, duals, iterations = np.empty(count), np.empty(samples.shape), np.empty(count, np.int64)
    for rows in np.array_split(np.arange(count), -(-count // size)) if count else []:
        codes, block = _starts(start, rows, goal.alpha, most, features), samples[rows]
        iterations[rows] = _solve(dictionary, goal, block, absent[rows], codes)
        parts.append(_unpadded(codes))
        gap[rows], duals[rows] = lasso_gap(
            dictionary, block, goal.alpha, _sparse(parts[-1], n_atoms), codes.duals, absent[rows]
        )
    entries = entries_of_rows(parts)
    return L1Solution(entries, n_atoms, gap, iterations, gap <= tol, goal.alpha, duals)


def _starts(
    start: Solution | None, rows: IntArray, alpha: float, most: int, features: int
) -> Codes:
    """The codes of ``start`` where it converged, with duals that are feasible at ``alpha``."""
    shape = len(rows), most
    indices, sizes = np.zeros(shape, np.int64), np.zeros(len(rows), np.int64)
    codes = Codes(indices, np.zeros(shape), sizes, np.zeros((len(rows), features)))
    if isinstance(start, L1Solution):
        weights, atoms, firsts = start.entries
        sizes[:] = np.diff(firsts)[rows] * start.converged[rows]
        owners, places = np.nonzero(np.arange(sizes.max()) < sizes[:, None])
        entries = firsts[rows[owners]] + places
        indices[owners, places], codes.weights[owners, places] = atoms[entries], weights[entries]
        codes.duals[sizes > 0] = start.duals[rows[sizes > 0]] * _WARM * min(alpha / start.alpha, 1)
    return codes


def _unpadded(codes: Codes) -> Entries:
    """The weights and atoms of all codes, and their sizes."""
    longest = codes.sizes.max()
    used = np.arange(longest) < codes.sizes[:, None]
    return codes.weights[:, :longest][used], codes.indices[:, :longest][used], codes.sizes


def _sparse(unpadded: Entries, n_atoms: int) -> csr_array:
    return csr_array(entries_of_rows([unpadded]), (len(unpadded[2]), n_atoms))


def _solve(
    dictionary: Dictionary, goal: Goal, samples: FloatArray, absent: IntArray, codes: Codes
) -> IntArray:
    """Take ``codes`` to the optimum, and return the iterations of each."""
    (count, features), exact = samples.shape, dictionary.atoms
    # Single precision is twice as fast, and serves if its rounding of a price is tolerable.
    single = features >= ip.WIDE and 1e-7 * features * dictionary.longest < goal.tol * goal.alpha
    atoms = dictionary.single if single else exact
    precision: type[np.floating] = np.float32 if single else np.float64

    scales = np.abs(samples).mean(axis=1, keepdims=True)
    states = np.where(scales[:, 0] > 0, RUNNING, DONE)
    scales[scales == 0] = 1
    x = residuals = samples / scales
    if codes.sizes.any():
        codes.weights[:] /= scales
        residuals = x - exact.combine(_sparse(_unpadded(codes), len(exact)))
    vectors = np.where(codes.sizes[:, None] > 0, codes.duals, x).astype(precision)
    prices, drifts = np.empty((2, count, len(atoms)), precision)
    _price(atoms, vectors, absent, prices)
    in_use, steps = (codes.indices.copy(), codes.sizes.copy()), np.empty((count, 2))
    (upper, lower), (iterations, progress) = np.zeros((2, count)), np.zeros((2, count), np.int64)
    paths = Paths(x, prices, *in_use, steps, upper, lower, iterations, progress, states)
    points = np.empty((count, l1_path.point_cells(features, codes.indices.shape[1])), precision)
    l1_path.begin(goal.alpha, paths, codes, residuals, points)

    reach = goal.alpha / (dictionary.longest or 1)
    for loaded in atoms, exact:
        moves, stored = np.empty_like(points), (loaded.values, loaded.factors)
        while running := len(rows := np.flatnonzero(states == RUNNING)):
            l1_path.propose(goal.tol, reach, stored, paths, rows, points, moves, vectors)
            _price(atoms, vectors[:running], absent[rows], drifts[:running])
            l1_path.follow(goal, paths, rows, points, moves, drifts, codes)
        if not len(hard := np.flatnonzero(states == NEEDS_DOUBLE)):
            break
        points, rough, states[hard] = np.empty(points.shape), points, RUNNING
        with np.errstate(invalid="ignore"):  # the padding is arbitrary
            points[hard] = rough[hard]

    _drop_crumbs(exact, goal, paths, codes)
    codes.weights[:] *= scales
    return iterations


def _price(atoms: Atoms, vectors: FloatArray, absent: IntArray, prices: FloatArray) -> None:
    with np.errstate(all="ignore"):  # a path notices if its own step has broken down
        atoms.correlate(vectors, out=prices)
    barred = np.flatnonzero(absent >= 0)
    prices[barred, absent[barred]] = 0  # an atom without a price never comes in


def _drop_crumbs(atoms: Atoms, goal: Goal, paths: Paths, codes: Codes) -> None:
    """An interior point has no exact zeros: drop the lightest weights that ``tol`` can spare."""
    longest = codes.sizes.max()
    indices, weights = codes.indices[:, :longest], codes.weights[:, :longest]
    weights[np.arange(longest) >= codes.sizes[:, None]] = 0
    order = np.arange(len(weights))[:, None], np.argsort(-np.abs(weights), kind="stable")
    indices[:], weights[:] = indices[order], weights[order]
    spared = (paths.upper + paths.lower * (1 + ip.MARGIN * goal.tol)) / 2
    most = np.maximum(paths.upper, spared)
    working_set.prune(atoms.values, atoms.factors, paths.x, *codes[:3], goal.alpha, most)
