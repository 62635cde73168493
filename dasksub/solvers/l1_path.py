"""One sample's way to the optimum of the l1 fit with an l1 penalty."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.solvers import interior_point as ip
from dasksub.solvers.interior_point import ABOVE, BELOW, DUAL, MINUS, PLUS, VALUE
from dasksub.solvers.jit import kernel
from dasksub.solvers.l1_gap import ROUNDING
from dasksub.solvers.normal_equations import TILE, new_system, padded, subtract_fit

K = dict(first=48, extra=28, grow=0.15, th=0.2, mu0=1.0, smin=0.5, guard=0.9, log=0, late=20, passes=2, err=0.1, sw=0, frz=0.3, frz2=0.02)


class Answer(NamedTuple):
    names: IntArray
    code: FloatArray
    dual: FloatArray
    iterations: int


def follow_path(
    dictionary, dtype, sample: FloatArray, alpha: float, tol: float, budget: int, absent: int
) -> Generator[FloatArray, FloatArray, Answer]:
    """Yield vectors, to be sent their products with every atom, and return the answer."""
    atoms = dictionary.single if dtype is np.float32 else dictionary.atoms
    features, width = len(sample), padded(len(sample))
    scale = np.abs(sample).mean()
    if scale == 0:
        return Answer(np.empty(0, np.int64), np.empty(0), np.zeros(features), 0)
    x = np.zeros(width, atoms.dtype)
    x[:features] = sample / scale

    scores = np.abs((yield x[:features]))
    if absent >= 0:
        scores[absent] = 0
    names = _leaders(scores, 0.0, min(K["first"], 4 * features))
    point = np.zeros((ip.POINT_ROWS, width + len(names)), atoms.dtype)
    point[ABOVE:, :width], point[ABOVE:, width:] = 1, alpha
    point[PLUS : MINUS + 1] = K["mu0"] / point[ABOVE:]
    point[PLUS, :width] += np.maximum(x, 0)
    point[MINUS, :width] -= np.minimum(x, 0)
    point = np.pad(point, ((0, 0), (0, -len(names) % TILE)))

    prices = np.zeros(len(atoms), atoms.dtype)
    best_names, best_code, best_dual = names[:0], x[:0], np.sign(sample)
    upper, lower, iterations = float(features), 0.0, 0
    gaps = [np.inf] * 8
    while iterations < budget:
        iterations += 1
        boxed = width + len(names)
        system = new_system(len(names), width, atoms.dtype)
        move = np.zeros((ip.MOVE_ROWS, point.shape[1]), atoms.dtype)
        _load(atoms, names, x, system, point)
        primal_step, dual_step = ip.propose(system, width, boxed, point, move, K['passes'])
        del system

        drift = yield move[DUAL, :features]
        if absent >= 0:
            drift[absent] = 0
        if atoms.dtype == np.float32:
            error = np.abs(prices[names] + drift[names] - (point[DUAL] + move[DUAL])[width:boxed])
            if not error.max(initial=0) < K["err"] * alpha * (upper - lower) / upper:
                atoms, x, point = dictionary.atoms, x.astype(float), point.astype(float)
                K["sw"] += 1
                continue
        dual_step, top = _guard(prices, drift, names, alpha, dual_step, K["guard"])
        barrier = ip.mean_product(boxed, point, move, primal_step, dual_step)
        if not 0 < barrier < np.inf:
            break
        ip.advance(point, move, primal_step, dual_step)
        objective, bound = _bounds(x, point, alpha, top)
        if objective < upper:
            upper, best_names, best_code = objective, names, point[VALUE, width:boxed]
        if bound > lower:
            lower, best_dual = bound, point[DUAL, :features]
        if K["log"]:
            print(iterations, len(names), f"P {objective:.5g} D {bound:.5g} gap {1-lower/upper:.2g} muN {barrier*2*boxed/upper:.2g} {primal_step:.2f} {dual_step:.2f} top {top/alpha:.5f} dead {(move[ip.SCALE,:len(names)]==0).sum()}")
        if upper - lower <= ip.MARGIN * (tol * upper + ROUNDING * features):
            break
        gaps.append(upper - lower)
        if gaps[-1] > 0.95 * gaps[-9]:
            break

        settled = 2 * boxed * barrier < K['frz'] * (upper - lower) and upper - lower < K['frz2'] * upper
        held = point[:, width:boxed]
        give = held[PLUS] / held[ABOVE] + held[MINUS] / held[BELOW]
        with np.errstate(all="ignore"):
            leverage = give * (move[ip.SCALE, : len(names)] ** -2 - move[ip._WEIGHT, width:boxed])
        kept = np.flatnonzero(leverage > (-np.inf if settled else K["th"] * (1 if iterations < K["late"] else 0.1)))
        kept = kept[np.argsort(-give[kept])][: 3 * features + 32]
        band = np.minimum(held[ABOVE], held[BELOW])[kept].max() if len(kept) else alpha
        if settled:
            band = 0
        new = _leaders(drift, max(alpha - band, 0), int(min(K["extra"], 2 * features) + K["grow"] * len(kept)))
        names = np.concatenate([names[kept], new])
        point = _regroup(point, width, kept, prices[new], alpha, barrier, K["smin"])
    return Answer(best_names, best_code.astype(np.float64) * scale, best_dual, iterations)


def _leaders(scores: FloatArray, least: float, count: int) -> IntArray:
    names = np.flatnonzero(scores > least)
    if len(names) > count:
        names = names[np.argpartition(scores[names], -count)[-count:]]
    return names[np.argsort(-scores[names])]


@kernel
def _load(atoms, names, x, system, point):
    for j in range(len(names)):
        for f in range(atoms.shape[1]):
            system[j, f] = atoms[names[j], f]
    for f in range(len(x)):
        point[VALUE, f] = x[f]
    subtract_fit(system, point[VALUE, len(x) :], point[VALUE, : len(x)])


@kernel
def _guard(prices, drift, names, alpha, step, guard):
    real = prices.dtype.type
    own = np.empty(len(names), drift.dtype)
    for j in range(len(names)):
        own[j], drift[names[j]] = drift[names[j]], 0
    limit, rate, least = real(alpha), real(guard / step), real(alpha * 1e-12)
    for i in range(len(prices)):
        room = limit - prices[i] if drift[i] > 0 else limit + prices[i]
        rate = ip.larger(rate, abs(drift[i]) / ip.larger(room, least))
    taken, wanted, top = real(guard / rate), real(step), limit
    for j in range(len(names)):
        prices[names[j]] += taken * own[j]
    for i in range(len(prices)):
        price = prices[i]
        prices[i], drift[i] = price + taken * drift[i], abs(price + wanted * drift[i])
        top = ip.larger(top, abs(prices[i]))
    for j in range(len(names)):
        drift[names[j]] = 0
    return float(taken), float(top)


@kernel
def _bounds(x, point, alpha, top):
    objective = bound = 0.0
    for i in range(len(x)):
        objective += abs(point[VALUE, i])
        bound += np.float64(x[i]) * point[DUAL, i]
    for i in range(len(x), point.shape[1]):
        objective += alpha * abs(point[VALUE, i])
    return objective, bound * alpha / top


@kernel
def _regroup(point, width, kept, prices, alpha, barrier, smin):
    count = len(kept) + len(prices)
    new = np.zeros((ip.POINT_ROWS, width + -(-count // TILE) * TILE), point.dtype)
    for row in range(ip.POINT_ROWS):
        for i in range(width):
            new[row, i] = point[row, i]
        for j in range(len(kept)):
            new[row, width + j] = point[row, width + kept[j]]
    room = 0.0
    for price in prices:
        room += abs(alpha - abs(price)) / len(prices)
    limit = alpha - max(smin * room, alpha * 1e-12)
    for j in range(len(prices)):
        i, dual = width + len(kept) + j, min(max(prices[j], -limit), limit)
        new[DUAL, i], new[ABOVE, i], new[BELOW, i] = dual, alpha - dual, alpha + dual
        new[PLUS, i], new[MINUS, i] = barrier / (alpha - dual), barrier / (alpha + dual)
        new[VALUE, i] = new[PLUS, i] - new[MINUS, i]
    return new
