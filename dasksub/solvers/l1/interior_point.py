"""One step of a primal-dual interior-point method, for both l1 problems.

A *point* has a column for each feature and then one for each atom in use. The two kinds are alike.
Each has a ``VALUE`` whose magnitude is paid for (a residual, a coefficient), split into positive
parts ``PLUS - MINUS``, and a ``DUAL`` (``y``, ``atom @ y``) that lies in a box, with room ``ABOVE``
and ``BELOW``. The products ``PLUS * ABOVE`` and ``MINUS * BELOW`` vanish at the optimum, and their
mean is the *barrier*. Only the first ``boxed`` columns are paid for: the others are free
coefficients, whose duals stay at zero.

A *move* holds the changes to the first four rows of a point, and then scratch rows. Loops write
few rows each, because the compiler vectorises only those.
"""

from typing import Any

import numpy as np

from dasksub.arrays import FloatArray
from dasksub.compat.numba import larger
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.l1.normal_equations import correlate, factorise, solve, subtract_fit

POINT_ROWS, MOVE_ROWS = 6, 15
VALUE, PLUS, MINUS, DUAL, ABOVE, BELOW = range(POINT_ROWS)
SCALE, WEIGHT, _PER_ABOVE, _PER_BELOW = range(4, 8)
_AIM_PLUS, _AIM_MINUS, _AIM_VALUE, _CHANGE, _NEW_DUAL, _UNDO_PLUS, _UNDO_MINUS = range(8, MOVE_ROWS)

MARGIN = 0.9  # stop this far inside the tolerance, so that rounding cannot spoil the certificate
WIDE = 100  # with fewer features, single precision saves too little to be worth compiling
_REACH = 0.99  # the part of the way to the boundary that a step goes


@kernel
def centre(point: FloatArray, start: int, stop: int, box: float, barrier: float) -> None:
    """Complete these columns from their values and duals, with products of at least ``barrier``."""
    real: Any = point.dtype.type
    columns = range(np.uint64(start), np.uint64(stop))
    for i in columns:
        point[ABOVE, i], point[BELOW, i] = real(box) - point[DUAL, i], real(box) + point[DUAL, i]
    for i in columns:
        point[PLUS, i] = larger(point[VALUE, i], real(0)) + real(barrier) / point[ABOVE, i]
    for i in columns:
        point[MINUS, i] = larger(-point[VALUE, i], real(0)) + real(barrier) / point[BELOW, i]


@subroutine
def _steer(
    system: FloatArray, width: int, boxed: int, point: FloatArray, move: FloatArray
) -> tuple[float, float]:
    """Turn ``move`` into Newton's move towards the products aimed at, and return its steps.

    It solves for the change to the move, and so also mends the rounding of the previous solve.
    """
    for i in range(boxed):
        aim = move[_AIM_PLUS, i] * move[_PER_ABOVE, i] - move[_AIM_MINUS, i] * move[_PER_BELOW, i]
        move[DUAL, i] += move[WEIGHT, i] * (move[_AIM_VALUE, i] - aim)
        move[_AIM_VALUE, i] = aim
    for i in range(point.shape[1]):
        move[_NEW_DUAL, i], move[_CHANGE, i] = point[DUAL, i] + move[DUAL, i], 0

    # Change the coefficients so that each atom's dual equals its product with the features' duals.
    change, own_dual = move[_CHANGE, width:], move[_NEW_DUAL, width:]
    correlate(system, move[_NEW_DUAL, :width], change)
    for j in range(len(change)):
        change[j] -= own_dual[j]
    solve(system, width, move[SCALE], change)
    subtract_fit(system, change, move[_CHANGE, :width])

    for i in range(point.shape[1]):
        move[VALUE, i] += move[_CHANGE, i]
        move[DUAL, i] += move[WEIGHT, i] * move[_CHANGE, i]
    for i in range(boxed):
        plus = (move[_AIM_PLUS, i] + point[PLUS, i] * move[DUAL, i]) * move[_PER_ABOVE, i]
        move[PLUS, i] = plus - point[PLUS, i]
    for i in range(boxed):
        minus = (move[_AIM_MINUS, i] - point[MINUS, i] * move[DUAL, i]) * move[_PER_BELOW, i]
        move[MINUS, i] = minus - point[MINUS, i]

    real: Any = point.dtype.type
    primal = dual = real(_REACH)  # the fastest approach to a boundary
    for i in range(boxed):
        primal = larger(primal, -move[PLUS, i] / point[PLUS, i])
        primal = larger(primal, -move[MINUS, i] / point[MINUS, i])
        dual = larger(dual, move[DUAL, i] * move[_PER_ABOVE, i])
        dual = larger(dual, -move[DUAL, i] * move[_PER_BELOW, i])
    return _REACH / primal, _REACH / dual


@kernel
def barrier_after(
    boxed: int, point: FloatArray, move: FloatArray, primal_step: float, dual_step: float
) -> float:
    """The mean of the products that these steps would leave."""
    real: Any = point.dtype.type
    total, primal, dual = real(0), real(primal_step), real(dual_step)
    for i in range(boxed):
        shift = dual * move[DUAL, i]
        total += (point[PLUS, i] + primal * move[PLUS, i]) * (point[ABOVE, i] - shift)
        total += (point[MINUS, i] + primal * move[MINUS, i]) * (point[BELOW, i] + shift)
    return total / (2 * boxed)


@kernel
def propose(
    system: FloatArray,
    width: int,
    boxed: int,
    point: FloatArray,
    move: FloatArray,
    wanted: float,
    softness: float,
) -> tuple[float, float, float]:
    """Mehrotra's move: its primal and dual steps, and the barrier that it aims at.

    It aims little closer than the ``wanted`` duality gap needs, since that only costs precision.
    ``softness`` damps the duals, as if their boxes were no wider than its inverse square root.
    """
    real: Any = point.dtype.type
    one = real(1)
    for row in range(_CHANGE):
        for i in range(move.shape[1]):
            move[row, i] = 0
    for i in range(boxed):
        move[_PER_ABOVE, i], move[_PER_BELOW, i] = one / point[ABOVE, i], one / point[BELOW, i]
    now = barrier_after(boxed, point, move, 0.0, 0.0)
    damping = real(now * softness)
    for i in range(boxed):
        give = point[PLUS, i] * move[_PER_ABOVE, i] + point[MINUS, i] * move[_PER_BELOW, i]
        move[WEIGHT, i], move[_AIM_VALUE, i] = one / (give + damping), point[VALUE, i]
    factorise(system, width, move[WEIGHT], move[SCALE], move[_CHANGE])

    # See how far a move straight at the optimum gets, then correct for its curvature.
    primal_step, dual_step = _steer(system, width, boxed, point, move)
    reached = barrier_after(boxed, point, move, primal_step, dual_step)
    aim = real(max(now * max((reached / now) ** 3, 0.05), 0.05 * wanted / boxed))
    for i in range(boxed):
        move[_AIM_PLUS, i] = aim + move[PLUS, i] * move[DUAL, i]
    for i in range(boxed):
        move[_AIM_MINUS, i] = aim - move[MINUS, i] * move[DUAL, i]
    primal_step, dual_step = _steer(system, width, boxed, point, move)
    return primal_step, dual_step, aim


@kernel
def lengthen(
    system: FloatArray,
    width: int,
    boxed: int,
    point: FloatArray,
    move: FloatArray,
    proposal: tuple[float, float, float],
) -> tuple[float, float]:
    """Gondzio's corrections: re-aim the products that would stray if the steps were longer."""
    real: Any = point.dtype.type
    primal_step, dual_step, aim = proposal
    low, high = real(0.1 * aim), real(10 * aim)
    for _ in range(3):
        primal, dual = real(min(1, 1.3 * primal_step + 0.2)), real(min(1, 1.3 * dual_step + 0.2))
        for side in range(2):
            aims, shift = move[_AIM_PLUS + side], dual if side else -dual
            for i in range(boxed):
                product = point[PLUS + side, i] + primal * move[PLUS + side, i]
                product *= point[ABOVE + side, i] + shift * move[DUAL, i]
                move[_UNDO_PLUS + side, i] = aims[i]
                aims[i] += larger(min(larger(product, low), high) - product, -high)
        before = primal_step * dual_step
        primal_step, dual_step = _steer(system, width, boxed, point, move)
        if primal_step * dual_step < before:
            for i in range(boxed):
                move[_AIM_PLUS, i], move[_AIM_MINUS, i] = move[_UNDO_PLUS, i], move[_UNDO_MINUS, i]
            return _steer(system, width, boxed, point, move)
    return primal_step, dual_step


@kernel
def advance(point: FloatArray, move: FloatArray, primal_step: float, dual_step: float) -> None:
    """Take the steps."""
    for row in range(POINT_ROWS):
        step = primal_step if row < DUAL else -dual_step if row == ABOVE else dual_step
        length, direction = point.dtype.type(step), move[min(row, DUAL)]
        for i in range(point.shape[1]):
            point[row, i] += length * direction[i]
