"""The steps of a block of samples toward the optimum of the l1 fit with an l1 penalty.

The samples step side by side, so that one matrix product between `propose` and `follow` prices
every atom for them all. Each sample's point and move lie flat in a row of ``points`` and ``moves``.
"""

from typing import NamedTuple

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.jit import inlined, kernel, subroutine
from dasksub.solvers.l1 import interior_point as ip
from dasksub.solvers.l1 import working_set
from dasksub.solvers.l1.interior_point import DUAL, POINT_ROWS, VALUE
from dasksub.solvers.l1.l1_gap import ROUNDING
from dasksub.solvers.l1.normal_equations import TILE, load, new_system, padded, subtract_fit

RUNNING, NEEDS_DOUBLE, DONE = range(3)

_FIRST = 32  # atoms to start with
_NEWCOMERS = 64  # atoms that may come in at each step, beside a tenth of those that stay
_LEVERAGE = 0.2  # an atom with less goes out
_USUAL = 20  # after more iterations than this, atoms go out reluctantly, which prevents cycles
_PATIENCE = 25  # iterations without progress, after which precision has run out


class Goal(NamedTuple):
    """What the samples of a block share."""

    alpha: float
    tol: float
    max_iter: int


class Codes(NamedTuple):
    """Sparse codes, padded to one length, and the duals that vouch for them."""

    indices: IntArray
    weights: FloatArray
    sizes: IntArray
    duals: FloatArray


class Paths(NamedTuple):
    """Where each sample stands, apart from its point."""

    x: FloatArray  # scaled to a mean magnitude of one
    prices: FloatArray  # of every atom
    indices: IntArray  # the atoms in use, padded
    sizes: IntArray
    steps: FloatArray  # (samples, 2): the primal and the dual step that were proposed
    upper: FloatArray  # the objective of the best code so far
    lower: FloatArray  # and the bound from the best dual
    iterations: IntArray
    progress: IntArray  # the last iteration that made any
    states: IntArray


def most_atoms(n_atoms: int, features: int) -> int:
    """How many atoms one sample can have in use."""
    return min(n_atoms, _most_kept(features) * 11 // 10 + _NEWCOMERS)


@subroutine
def _most_kept(features: int) -> int:
    return 3 * features + _FIRST


@subroutine
def point_cells(features: int, size: int) -> int:
    """The length of a flat point with ``size`` atoms."""
    return POINT_ROWS * (padded(features) + padded(size, TILE))


@inlined
def _unflatten(flat: FloatArray, features: int, size: int) -> FloatArray:
    cells = point_cells(features, size)
    return flat[:cells].reshape(POINT_ROWS, cells // POINT_ROWS)


@kernel
def begin(
    alpha: float, paths: Paths, codes: Codes, residuals: FloatArray, points: FloatArray
) -> None:
    """Put a point around each code, and then make the zero code the best so far.

    The prices are those of the code's dual. For an empty code they are those of the sample, and
    choose its first atoms.
    """
    features = paths.x.shape[1]
    width = padded(features)
    for row in range(len(points)):
        x, prices, indices = paths.x[row], paths.prices[row], paths.indices[row]
        is_warm = paths.sizes[row] > 0
        if not is_warm:
            for atom in range(len(prices)):
                prices[atom] = abs(prices[atom])
            for atom in working_set.leaders(prices, 0.0, min(_FIRST, 4 * features)):
                indices[paths.sizes[row]] = atom
                paths.sizes[row] += 1
            prices.fill(0)
        size, gap = paths.sizes[row], 0.0
        point = _unflatten(points[row], features, size)
        point.fill(0)
        for f in range(features):
            point[VALUE, f], point[DUAL, f] = residuals[row, f], codes.duals[row, f]
            gap += abs(residuals[row, f]) - x[f] * codes.duals[row, f]
            codes.duals[row, f] = np.sign(x[f])
        for j in range(codes.sizes[row]):
            weight = codes.weights[row, j]
            point[VALUE, width + j], point[DUAL, width + j] = weight, prices[indices[j]]
            gap += alpha * abs(weight)
        barrier = gap / (2 * (width + size)) if is_warm else 1.0
        ip.centre(point, np.int64(0), width, 1.0, barrier)
        ip.centre(point, width, width + size, alpha, barrier)
        codes.sizes[row], paths.upper[row] = 0, features


@kernel
def propose(
    tol: float,
    reach: float,
    atoms: tuple[Array, FloatArray],
    paths: Paths,
    rows: IntArray,
    points: FloatArray,
    moves: FloatArray,
    directions: FloatArray,
) -> None:
    """Find the next move of each of ``rows``, and list the ``directions`` of their duals.

    ``reach`` is alpha over the length of the longest atom.
    """
    features = paths.x.shape[1]
    width = padded(features)
    for turn, row in enumerate(rows):
        size, largest = paths.sizes[row], 0.0
        point, system = _unflatten(points[row], features, size), new_system(size, width, points)
        load(system, width, atoms[0], atoms[1], paths.indices[row, :size])
        for f in range(features):
            point[VALUE, f], largest = paths.x[row, f], max(largest, abs(point[DUAL, f]))
        subtract_fit(system, point[VALUE, width:], point[VALUE, :width])

        # At a small alpha the duals lie far inside their boxes, and undamped they swamp the system.
        softness = (30 * (reach + largest)) ** -2.0
        move = np.empty((ip.MOVE_ROWS, point.shape[1]), points.dtype)
        boxed, wanted = width + size, tol * paths.lower[row]
        proposal = ip.propose(system, width, boxed, point, move, wanted, softness)
        steps = ip.lengthen(system, width, boxed, point, move, proposal)
        paths.steps[row, 0], paths.steps[row, 1] = steps
        _store(move, moves[row])
        for f in range(features):
            directions[turn, f] = move[DUAL, f]


@subroutine
def _store(table: FloatArray, flat: FloatArray) -> None:
    """Keep a point, or the rows of a move that are not scratch."""
    for row in range(POINT_ROWS):
        source, target = table[row], flat[row * table.shape[1] :]
        for i in range(len(source)):
            target[i] = source[i]


@kernel
def follow(
    goal: Goal,
    paths: Paths,
    rows: IntArray,
    points: FloatArray,
    moves: FloatArray,
    drifts: FloatArray,
    best: Codes,
) -> None:
    """Take the moves, whose directions have the prices ``drifts``, and exchange atoms."""
    (alpha, tol, max_iter), features = goal, paths.x.shape[1]
    width = padded(features)
    for turn, row in enumerate(rows):
        paths.iterations[row] += 1
        size, prices, drift = paths.sizes[row], paths.prices[row], drifts[turn]
        point, move = (
            _unflatten(points[row], features, size),
            _unflatten(moves[row], features, size),
        )
        indices, iteration, boxed = paths.indices[row, :size], paths.iterations[row], width + size
        gap = 1 - paths.lower[row] / paths.upper[row]
        paths.states[row] = DONE
        if point.itemsize < 8 and not _is_exact(point, move, indices, prices, drift, gap * alpha):
            paths.states[row] = NEEDS_DOUBLE if iteration < max_iter else DONE
            continue
        primal_step, dual_step = paths.steps[row, 0], paths.steps[row, 1]
        dual_step, top = working_set.guard(prices, drift, indices, alpha, dual_step, gap)
        barrier = ip.barrier_after(boxed, point, move, primal_step, dual_step)
        if not 0 < barrier < np.inf:
            continue
        ip.advance(point, move, primal_step, dual_step)

        upper, lower = _keep_best(alpha, top, point, paths, row, best)
        if upper - lower <= ip.MARGIN * (tol * upper + ROUNDING * features):
            continue
        if upper - lower < 0.99 * gap * upper or 2 * boxed * barrier > tol * lower:
            paths.progress[row] = iteration
        if iteration >= min(max_iter, paths.progress[row] + _PATIENCE):
            continue

        # Every change of atoms upsets the fit. Once that is most of the gap, change only if forced.
        settled = 2 * boxed * barrier < 0.3 * (upper - lower)
        leverage = -np.inf if settled else _LEVERAGE if iteration < _USUAL else _LEVERAGE / 10
        kept, widest = working_set.stayers(
            point, move, width, indices, prices, alpha, leverage, _most_kept(features)
        )
        least = alpha if settled else max(alpha - (widest or alpha), 0.0)
        new = working_set.leaders(drift, least, min(_NEWCOMERS, 2 * features) + len(kept) // 10)
        _store(working_set.regroup(point, width, kept, new, prices, alpha, barrier), points[row])
        paths.sizes[row], paths.states[row] = _exchange(paths.indices[row], kept, new), RUNNING


@subroutine
def _is_exact(
    point: FloatArray,
    move: FloatArray,
    indices: IntArray,
    prices: FloatArray,
    drift: FloatArray,
    slack: float,
) -> bool:
    """Whether the move puts the prices where it assumed. If not, its precision is too low."""
    width, is_exact = point.shape[1] - padded(len(indices), TILE), True
    for j, atom in enumerate(indices):
        assumed = point[DUAL, width + j] + move[DUAL, width + j]
        is_exact &= abs(prices[atom] + drift[atom] - assumed) < 0.3 * slack
    return is_exact


@subroutine
def _keep_best(
    alpha: float, top: float, point: FloatArray, paths: Paths, row: int, best: Codes
) -> tuple[float, float]:
    """Keep the point's code and its dual, each if it is the best so far. Returns the bounds."""
    x, size = paths.x[row], paths.sizes[row]
    width, objective, bound = padded(len(x)), 0.0, 0.0
    for f in range(len(x)):
        objective, bound = objective + abs(point[VALUE, f]), bound + x[f] * point[DUAL, f]
    for j in range(size):
        objective += alpha * abs(point[VALUE, width + j])
    if objective < paths.upper[row] * (1.0 - np.finfo(point.dtype).eps):
        paths.upper[row], best.sizes[row] = objective, size
        for j in range(size):
            best.indices[row, j] = paths.indices[row, j]
            best.weights[row, j] = point[VALUE, width + j]
    if bound * alpha / top > paths.lower[row]:
        paths.lower[row] = bound * alpha / top
        for f in range(len(x)):
            best.duals[row, f] = point[DUAL, f]
    return paths.upper[row], paths.lower[row]


@subroutine
def _exchange(indices: IntArray, kept: IntArray, new: IntArray) -> int:
    """List the atoms at the places ``kept``, which is overwritten, and then the ``new`` ones."""
    for j in range(len(kept)):
        kept[j] = indices[kept[j]]
    for j in range(len(kept) + len(new)):
        indices[j] = kept[j] if j < len(kept) else new[j - len(kept)]
    return len(kept) + len(new)
