"""One step of Mehrotra's primal-dual interior-point method, for both l1 problems.

A *point* has a column for each feature and then one for each atom in use. The two kinds are alike.
Each has a ``VALUE`` whose magnitude is paid for (a residual, a coefficient), split into positive
parts ``PLUS - MINUS``, and a ``DUAL`` (``y``, ``atom @ y``) that lies in a box, with room ``ABOVE``
and ``BELOW``. At the optimum ``PLUS * ABOVE`` and ``MINUS * BELOW`` vanish. Only the first
``boxed`` columns are paid for: the others are free coefficients, whose duals stay at zero.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite.ir import FunctionType
from numba.extending import intrinsic

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.solvers.jit import kernel
from dasksub.solvers.normal_equations import correlate, factorise, solve, subtract_fit

VALUE, PLUS, MINUS, DUAL, ABOVE, BELOW = range(6)  # rows of a point; a move has the first four
SCALE, _WEIGHT, _AIM_PLUS, _AIM_MINUS, _CHANGE, _NEW_DUAL, _PER_ABOVE, _PER_BELOW = range(4, 12)
POINT_ROWS, MOVE_ROWS = 6, 12  # the rest of a move is scratch

REACH = 0.99  # the part of the way to the boundary that a step goes
MARGIN = 0.9  # stop this far inside the tolerance, so that rounding rarely spoils the certificate
WIDE = 100  # with fewer features, single precision saves too little to be worth compiling
_BATCH_CELLS = 2**23


def attempts(features: int, tol: float, max_iter: int) -> list[tuple[type, int]]:
    """Precisions to try in turn, each with the iterations that it may spend.

    Single precision is twice as fast, and usually enough for a loose tolerance. A sample that it
    fails to certify starts again in double precision.
    """
    if features < WIDE or tol < 2e-4:
        return [(np.float64, max_iter)]
    return [(np.float32, 40), (np.float64, max_iter)]


def batches(wanted: BoolArray, cells_per_sample: int) -> Iterator[IntArray]:
    """The numbers of the wanted samples, in groups that bound memory."""
    rows, size = np.flatnonzero(wanted), max(1, _BATCH_CELLS // cells_per_sample)
    return (rows[first : first + size] for first in range(0, len(rows), size))


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """``max`` of two like floats, in the one form that the compiler will vectorise."""

    def generate(_context: Any, builder: Any, _signature: Any, pair: Any) -> Any:
        function = builder.module.declare_intrinsic(
            "llvm.maxnum", [pair[0].type], FunctionType(pair[0].type, [pair[0].type] * 2)
        )
        return builder.call(function, pair, fastmath=("nnan", "nsz"))

    return left(left, left), generate


@kernel
def _direction(
    system: FloatArray, width: int, boxed: int, point: FloatArray, move: FloatArray, passes: int
) -> tuple[float, float]:
    """Newton's move towards the products that ``move`` aims at, and the longest steps along it."""
    for i in range(boxed):
        aim = move[_AIM_PLUS, i] * move[_PER_ABOVE, i] - move[_AIM_MINUS, i] * move[_PER_BELOW, i]
        move[DUAL, i] = move[_WEIGHT, i] * (point[VALUE, i] - aim)
    move[VALUE].fill(0)
    change, own_dual = move[_CHANGE, width:], move[_NEW_DUAL, width:]
    for _ in range(passes):  # each pass after the first mends the rounding of the one before
        for i in range(point.shape[1]):
            move[_NEW_DUAL, i], move[_CHANGE, i] = point[DUAL, i] + move[DUAL, i], 0
        correlate(system, move[_NEW_DUAL, :width], change)
        for j in range(len(change)):
            change[j] -= own_dual[j]
        solve(system, width, move[SCALE], change)
        subtract_fit(system, change, move[_CHANGE, :width])
        for i in range(point.shape[1]):
            move[VALUE, i] += move[_CHANGE, i]
            move[DUAL, i] += move[_WEIGHT, i] * move[_CHANGE, i]

    for i in range(boxed):
        plus = (move[_AIM_PLUS, i] + point[PLUS, i] * move[DUAL, i]) * move[_PER_ABOVE, i]
        move[PLUS, i] = plus - point[PLUS, i]
    for i in range(boxed):
        minus = (move[_AIM_MINUS, i] - point[MINUS, i] * move[DUAL, i]) * move[_PER_BELOW, i]
        move[MINUS, i] = minus - point[MINUS, i]
    primal = dual = point.dtype.type(REACH)
    for i in range(boxed):
        primal = larger(primal, -move[PLUS, i] / point[PLUS, i])
        primal = larger(primal, -move[MINUS, i] / point[MINUS, i])
        dual = larger(dual, move[DUAL, i] * move[_PER_ABOVE, i])
        dual = larger(dual, -move[DUAL, i] * move[_PER_BELOW, i])
    return REACH / primal, REACH / dual


@kernel
def mean_product(
    boxed: int, point: FloatArray, move: FloatArray, primal_step: float, dual_step: float
) -> float:
    """The barrier parameter after these steps: the mean of the products that should vanish."""
    real = point.dtype.type
    total, primal, dual = real(0), real(primal_step), real(dual_step)
    for i in range(boxed):
        shift = dual * move[DUAL, i]
        total += (point[PLUS, i] + primal * move[PLUS, i]) * (point[ABOVE, i] - shift)
        total += (point[MINUS, i] + primal * move[MINUS, i]) * (point[BELOW, i] + shift)
    return total / (2 * boxed)


@kernel
def propose(
    system: FloatArray, width: int, boxed: int, point: FloatArray, move: FloatArray, passes: int
) -> tuple[float, float]:
    """Fill ``move``, which starts as zeros, and return the primal and dual steps to take."""
    one = point.dtype.type(1)
    for i in range(boxed):
        move[_PER_ABOVE, i], move[_PER_BELOW, i] = one / point[ABOVE, i], one / point[BELOW, i]
    for i in range(boxed):
        give = point[PLUS, i] * move[_PER_ABOVE, i] + point[MINUS, i] * move[_PER_BELOW, i]
        move[_WEIGHT, i] = one / give
    for i in range(boxed):
        move[_AIM_PLUS, i] = move[_AIM_MINUS, i] = 0
    factorise(system, width, move[_WEIGHT], move[SCALE])

    # See how far a move straight at the optimum gets, then correct for its curvature.
    primal_step, dual_step = _direction(system, width, boxed, point, move, np.int64(1))
    now = mean_product(boxed, point, move, 0.0, 0.0)
    reached = mean_product(boxed, point, move, primal_step, dual_step)
    aim = point.dtype.type(now * max((reached / now) ** 3, 0.05))
    for i in range(boxed):
        move[_AIM_PLUS, i] = aim + move[PLUS, i] * move[DUAL, i]
    for i in range(boxed):
        move[_AIM_MINUS, i] = aim - move[MINUS, i] * move[DUAL, i]
    return _direction(system, width, boxed, point, move, passes)


@kernel
def advance(point: FloatArray, move: FloatArray, primal_step: float, dual_step: float) -> None:
    """Take the steps."""
    for row in range(POINT_ROWS):
        step = primal_step if row < DUAL else -dual_step if row == ABOVE else dual_step
        length, direction = point.dtype.type(step), move[min(row, DUAL)]
        for i in range(point.shape[1]):
            point[row, i] += length * direction[i]
