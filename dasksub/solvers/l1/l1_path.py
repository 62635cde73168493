"""One sample's way to the optimum of the l1 fit with an l1 penalty.

The path is a generator. It yields a vector whenever it needs that vector's product with every atom,
so that its caller can price a whole block of samples in one matrix product.
"""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import Atoms
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.jit import kernel
from dasksub.solvers.l1 import interior_point as ip
from dasksub.solvers.l1 import working_set
from dasksub.solvers.l1.interior_point import DUAL, VALUE
from dasksub.solvers.l1.l1_gap import ROUNDING
from dasksub.solvers.l1.normal_equations import TILE, load, new_system, padded, subtract_fit

_FIRST = 32  # atoms to start with
_NEWCOMERS = 64  # atoms that may come in at each step, beside a tenth of those that stay
_LEVERAGE = 0.2  # an atom with less goes out
_USUAL = 20  # after more iterations than this, atoms go out reluctantly, which prevents cycles
_PATIENCE = 25  # iterations without progress, after which precision has run out
_WARM = 0.9  # a warm start's dual is drawn in by this factor, away from its bounds


class SparseCode(NamedTuple):
    """A sparse code, and the dual that vouches for it."""

    indices: IntArray
    code: FloatArray
    dual: FloatArray
    iterations: int = 0


class Problem(NamedTuple):
    """What the samples of a block share."""

    dictionary: Dictionary
    precision: type[np.floating]  # of the pricing, and of each path while that serves
    alpha: float
    tol: float
    max_iter: int

    def atoms(self, precision: Any) -> Atoms:
        return self.dictionary.single if precision == np.float32 else self.dictionary.atoms


SamplePath = Generator[FloatArray, FloatArray, SparseCode]


def follow_path(problem: Problem, sample: FloatArray, start: SparseCode | None) -> SamplePath:
    """Solve for one sample, from nothing or from a ``start`` whose dual is feasible."""
    scale = np.abs(sample).mean()
    if scale == 0:
        return SparseCode(np.empty(0, np.int64), np.empty(0), np.zeros_like(sample))
    x = sample / scale
    if start is None or not len(start.indices):
        scores = np.abs((yield x))
        indices = working_set.leaders(scores, 0.0, min(_FIRST, 4 * len(x)))
        prices = np.zeros_like(scores)
        point = _first_point(
            problem, x, SparseCode(indices, np.zeros(len(indices)), 0 * x), prices, 1.0
        )
    else:
        order = np.argsort(-np.abs(start.code))
        indices, code = start.indices[order], start.code[order] / scale
        prices = (yield _WARM * start.dual).copy()
        point = _first_point(
            problem, x, SparseCode(indices, code, _WARM * start.dual), prices, None
        )
    found, upper, lower = yield from _iterate(problem, x, indices, point, prices)

    # An interior point has no exact zeros: drop the crumbs that the tolerance can spare.
    order = np.argsort(-np.abs(found.code))
    indices, code = found.indices[order], found.code[order].astype(np.float64)
    most = max(upper, (upper + lower * (1 + ip.MARGIN * problem.tol)) / 2)
    atoms = problem.dictionary.atoms
    size = working_set.prune(atoms.values, atoms.factors, x, indices, code, problem.alpha, most)
    return found._replace(indices=indices[:size], code=code[:size] * scale)


def _first_point(
    problem: Problem, x: FloatArray, start: SparseCode, prices: FloatArray, barrier: float | None
) -> FloatArray:
    """A point around ``start``; without a ``barrier``, its duality gap sets one."""
    width, count = padded(len(x)), len(start.indices)
    residual = x - start.code @ problem.atoms(problem.precision)[start.indices]
    if barrier is None:
        gap = np.abs(residual).sum() + problem.alpha * np.abs(start.code).sum() - x @ start.dual
        barrier = float(gap) / (2 * (width + count))
    point = np.zeros((ip.POINT_ROWS, width + padded(count, TILE)), problem.precision)
    rows, atoms = point[:, : len(x)], point[:, width : width + count]
    rows[VALUE], rows[DUAL] = residual, start.dual
    atoms[VALUE], atoms[DUAL] = start.code, prices[start.indices]
    ip.centre(point, 0, width, 1.0, barrier)
    ip.centre(point, width, width + count, problem.alpha, barrier)
    return point


def _iterate(
    problem: Problem, x: FloatArray, indices: IntArray, point: FloatArray, prices: FloatArray
) -> Generator[FloatArray, FloatArray, tuple[SparseCode, float, float]]:
    """The best code and dual that the iterations reach, and the bounds that those two give."""
    _, _, alpha, tol, max_iter = problem
    features, width = len(x), padded(len(x))
    best = SparseCode(indices[:0], x[:0], np.sign(x))
    upper, lower, iteration, progress = float(features), 0.0, 0, 0
    while iteration < min(max_iter, progress + _PATIENCE):
        iteration += 1
        boxed, gap = width + len(indices), (upper - lower) / upper
        move, primal_step, dual_step = _newton(problem, indices, x, point, tol * lower)
        drift = yield move[DUAL, :features]

        if point.dtype == np.float32:
            assumed = point[DUAL, width:boxed] + move[DUAL, width:boxed]
            error = np.abs(prices[indices] + drift[indices] - assumed).max(initial=0)
            if not error < 0.3 * gap * alpha:  # the system has become too hard for this precision
                point = point.astype(np.float64)
                continue
        dual_step, top = working_set.guard(prices, drift, indices, alpha, dual_step, gap)
        barrier = ip.barrier_after(boxed, point, move, primal_step, dual_step)
        if not 0 < barrier < np.inf:
            break
        ip.advance(point, move, primal_step, dual_step)

        code, dual = point[VALUE, width:boxed], point[DUAL, :features]
        objective = float(np.abs(point[VALUE, :width]).sum()) + alpha * float(np.abs(code).sum())
        if objective < upper:
            upper, best = objective, best._replace(indices=indices, code=code)
        if (bound := float(x @ dual) * alpha / top) > lower:
            lower, best = bound, best._replace(dual=dual)
        if upper - lower <= ip.MARGIN * (tol * upper + ROUNDING * features):
            break
        if upper - lower < 0.99 * gap * upper or 2 * boxed * barrier > tol * lower:
            progress = iteration

        # Every change of atoms upsets the fit. Once that is most of the gap, change only if forced.
        settled = 2 * boxed * barrier < 0.3 * (upper - lower)
        leverage = -np.inf if settled else _LEVERAGE if iteration < _USUAL else _LEVERAGE / 10
        rooms = alpha - np.abs(prices[indices])
        kept, widest = working_set.stayers(point, move, width, rooms, leverage, 3 * features + 32)
        least = alpha if settled else max(alpha - (widest or alpha), 0.0)
        new = working_set.leaders(drift, least, min(_NEWCOMERS, 2 * features) + len(kept) // 10)
        indices = np.concatenate([indices[kept], new])
        point = working_set.regroup(point, width, kept, prices[new], alpha, barrier)
    return best._replace(iterations=iteration), upper, lower


def _newton(
    problem: Problem, indices: IntArray, x: FloatArray, point: FloatArray, wanted: float
) -> tuple[FloatArray, float, float]:
    """The next move, and the primal and dual steps to take along it."""
    width, atoms = padded(len(x)), problem.atoms(point.dtype)
    system = new_system(len(indices), width, point.dtype)
    _gather(system, width, atoms.values, atoms.factors, indices, x, point[VALUE])
    # At a small alpha the duals lie far inside their boxes, and undamped they swamp the system.
    reach = problem.alpha / (problem.dictionary.longest or 1)
    softness = (30 * (reach + float(np.abs(point[DUAL, :width]).max()))) ** -2
    move = np.empty((ip.MOVE_ROWS, point.shape[1]), point.dtype)
    state = system, width, width + len(indices), point, move
    primal_step, dual_step = ip.lengthen(*state, ip.propose(*state, wanted, softness))
    return move, primal_step, dual_step


@kernel
def _gather(
    system: FloatArray,
    width: int,
    atoms: Array,
    factors: FloatArray,
    indices: IntArray,
    x: FloatArray,
    values: FloatArray,
) -> None:
    """Load the atoms in use, and bring the residual among ``values`` up to date."""
    load(system, width, atoms, factors, indices)
    for f in range(len(x)):
        values[f] = x[f]
    subtract_fit(system, values[width:], values[:width])
