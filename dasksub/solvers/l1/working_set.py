"""Which atoms the interior-point method works with, decided afresh after every step.

The *prices* are ``atoms @ y`` for all atoms, in use or not. Atoms whose prices near ``alpha`` come
in, and atoms that no longer shape the step go out. ``indices`` are the atoms in use, in the order
of the point's columns.
"""

from typing import Any

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.compat.numba import larger
from dasksub.solvers.atoms import add_atom
from dasksub.solvers.jit import inlined, kernel
from dasksub.solvers.l1 import interior_point as ip
from dasksub.solvers.l1.interior_point import ABOVE, BELOW, DUAL, MINUS, PLUS, VALUE
from dasksub.solvers.l1.normal_equations import TILE, padded

_GUARD = 0.95  # the part of the way to alpha that an outsider's price may go in one step


@kernel
def leaders(scores: FloatArray, least: float, count: int) -> IntArray:
    """The places of up to ``count`` scores above ``least``, highest first."""
    places, size, bar = np.empty(count + 1, np.int64), 0, scores.dtype.type(least)
    for place in range(len(scores)):
        if scores[place] > bar:
            slot = size
            while slot > 0 and scores[places[slot - 1]] < scores[place]:
                places[slot] = places[slot - 1]
                slot -= 1
            places[slot], size = place, min(size + 1, count)
            if size == count:
                bar = scores[places[count - 1]]
    return places[:size]


@inlined
def guard(
    prices: FloatArray, drift: FloatArray, indices: IntArray, alpha: float, step: float, gap: float
) -> tuple[float, float]:
    """Move the prices along ``drift``, stopping before an atom outside ``indices`` passes alpha.

    Returns the step taken and ``max(alpha, |prices|)``. ``drift`` is left holding the outsiders'
    scores: the magnitudes that their prices were heading for.
    """
    real: Any = prices.dtype.type
    own = np.empty(len(indices), drift.dtype)
    for j in range(len(indices)):
        own[j], drift[indices[j]] = drift[indices[j]], 0
    limit, rate = real(alpha), real(_GUARD / step)
    least_room = real(1e-3 * gap * alpha)  # or one atom, a rounding error past alpha, blocks all
    for i in range(len(prices)):
        room = limit - prices[i] if drift[i] > 0 else limit + prices[i]
        rate = larger(rate, abs(drift[i]) / larger(room, least_room))
    taken, top = real(_GUARD / rate), limit
    ahead = real(min(step, 3 * taken))
    for j in range(len(indices)):
        prices[indices[j]] += taken * own[j]
    for i in range(len(prices)):
        price = prices[i]
        prices[i], drift[i] = price + taken * drift[i], abs(price + ahead * drift[i])
        top = larger(top, abs(prices[i]))
    for j in range(len(indices)):
        drift[indices[j]] = 0
    return taken, top


@inlined
def stayers(
    point: FloatArray,
    move: FloatArray,
    width: int,
    indices: IntArray,
    prices: FloatArray,
    alpha: float,
    leverage: float,
    most: int,
) -> tuple[IntArray, float]:
    """The places of the atoms that stay in use, tightest first, and the most room that one has.

    An atom's pivot, less its own ridge, tells how far its price would move without it: that is its
    leverage. It also stays if its true price leaves far less room than the point assumes.
    """
    scores, widest = np.empty(len(indices), point.dtype), 0.0
    for j in range(len(indices)):
        i = width + j
        give = point[PLUS, i] / point[ABOVE, i] + point[MINUS, i] / point[BELOW, i]
        pivot, room = move[ip.SCALE, j] ** -2.0, min(point[ABOVE, i], point[BELOW, i])
        scores[j] = 0
        if (
            give * (pivot - move[ip.WEIGHT, i]) > leverage
            or alpha - abs(prices[indices[j]]) < room / 2
        ):
            scores[j], widest = give, max(widest, room)
    return leaders(scores, 0.0, most), widest


@inlined
def regroup(
    point: FloatArray,
    width: int,
    kept: IntArray,
    newcomers: IntArray,
    prices: FloatArray,
    alpha: float,
    barrier: float,
) -> FloatArray:
    """A point with the ``kept`` atoms, and then the ``newcomers`` on the central path."""
    first, stop = width + len(kept), width + len(kept) + len(newcomers)
    new = np.empty((ip.POINT_ROWS, padded(stop, TILE)), point.dtype)
    for row in range(ip.POINT_ROWS):
        for i in range(new.shape[1]):
            new[row, i] = point[row, i] if i < width else 0
        for j in range(len(kept)):
            new[row, width + j] = point[row, width + kept[j]]

    # An atom that came in hard against alpha would get a huge coefficient, so it starts inside.
    room = 0.0
    for atom in newcomers:
        room += abs(alpha - abs(prices[atom])) / len(newcomers)
    limit = alpha - max(room / 2, 4 * alpha * float(np.finfo(point.dtype).eps))
    for j in range(len(newcomers)):
        new[DUAL, first + j] = min(max(prices[newcomers[j]], -limit), limit)
    ip.centre(new, first, stop, alpha, barrier)
    for i in range(first, stop):
        new[VALUE, i] = new[PLUS, i] - new[MINUS, i]
    return new


@kernel
def prune(
    values: Array,
    factors: FloatArray,
    samples: FloatArray,
    indices: IntArray,
    weights: FloatArray,
    sizes: IntArray,
    alpha: float,
    most: FloatArray,
) -> None:
    """Cut ``sizes`` to the leading weights that suffice for an objective of at most ``most``."""
    residual = np.empty(samples.shape[1])
    for row in range(len(samples)):
        penalty = 0.0
        for f in range(len(residual)):
            residual[f] = samples[row, f]
        for j in range(sizes[row]):
            add_atom(values, factors, indices[row, j], -weights[row, j], residual)
            misfit = 0.0
            for f in range(len(residual)):
                misfit += abs(residual[f])
            penalty += alpha * abs(weights[row, j])
            if misfit + penalty <= most[row]:
                sizes[row] = j + 1
                break
