"""The lasso on a small pool of atoms, solved exactly by an active-set method.

Atoms are offered in batches, so that one tiled product gives all the Gram entries they need.
Within a batch each atom has a slot: first those of the support, then the newcomers. A slot is in
the code while its sign is not zero, and ``order`` lists such slots as the factor's rows have them.
"""

import numpy as np

from dasksub.arrays import Array, FloatArray, IntArray
from dasksub.solvers.atoms import fetch
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.l2 import inverse_factor
from dasksub.solvers.row_products import correlate, extend_gram, subtract_rows

LARGEST_BATCH = 24
PATIENCE = 3  # rounds in which no atom enters, before rounding is taken to have the last word


@subroutine
def duality_gap(
    misfit: float, overlap: float, l1_norm: float, alpha: float, largest: float
) -> float:
    """The relative gap of a code with this l1 norm, whose residual has these products.

    ``misfit`` is its product with itself, ``overlap`` with the sample, and ``largest`` the largest
    with any atom. The dual point is the residual, shrunk until none of those exceeds alpha.
    """
    primal, shrink = misfit / 2 + alpha * l1_norm, alpha / max(alpha, largest)
    dual = shrink * overlap - shrink**2 * misfit / 2
    return 0.0 if dual >= primal else 1 - dual / primal


@subroutine
def choose(pool: IntArray, scores: FloatArray, n_pool: int, threshold: float, size: int) -> int:
    """Move a batch of the worst violators to the end of the pool, and count them."""
    violators, batch = 0, min(6 + size // 32 * 3, LARGEST_BATCH)  # grows with the support's size
    for i in range(n_pool - 1, -1, -1):
        atom, score = pool[i], abs(scores[i])
        place = n_pool - 1 - min(violators, batch - 1)
        if score <= (threshold if violators < batch else scores[place]):
            continue
        pool[i] = pool[place]
        while place < n_pool - 1 and scores[place + 1] < score:
            pool[place], scores[place] = pool[place + 1], scores[place + 1]
            place += 1
        pool[place], scores[place] = atom, score
        violators += 1
    return min(violators, batch)


@subroutine
def solve_batch(
    factor: FloatArray,
    first: int,
    count: int,
    gram: FloatArray,
    alpha: float,
    threshold: float,
    order: IntArray,
    weights: FloatArray,
    work: FloatArray,
) -> tuple[int, int]:
    """Solve on the first ``count`` slots; return the support's size and how many atoms entered.

    ``work[0]`` holds the slots' correlations with the residual. ``pull`` is the factor times the
    gradient that remains on the support.
    """
    correlations, signs, pull, step = work[0], work[1], work[2], work[3]
    for slot in range(count):
        order[slot], signs[slot] = slot, np.sign(weights[slot])
        step[slot] = correlations[slot] - alpha * signs[slot]
    for new in range(count - first):  # from here on, correlations with the whole sample
        total = 0.0
        for slot in range(first):
            total += gram[new, slot] * weights[slot]
        correlations[first + new] += total
    size, entered = first, 0
    inverse_factor.multiply(factor, size, step, pull)
    while True:
        # Follow the Newton step to its end, or until a weight reaches zero and its atom leaves.
        inverse_factor.multiply_transposed(factor, size, pull, step)
        length, blocking = 1.0, -1
        for i in range(size):
            slot = order[i]
            if signs[slot] * (weights[slot] + length * step[i]) <= 0.0 and step[i] != 0.0:
                length, blocking = -weights[slot] / step[i], i
        for i in range(size):
            weights[order[i]] += length * step[i]
            pull[i] *= 1.0 - length
        if blocking >= 0:
            weights[order[blocking]] = signs[order[blocking]] = 0.0
            inverse_factor.remove(factor, size, blocking, pull, step)
            size -= 1
            for i in range(blocking, size):
                order[i] = order[i + 1]
            continue

        best, worst = -1, threshold
        for new in range(count - first):
            if signs[first + new] == 0.0:
                correlation = correlations[first + new]
                for slot in range(count):
                    correlation -= gram[new, slot] * weights[slot]
                if abs(correlation) > abs(worst):
                    best, worst = new, correlation
        cycling = entered > 4 * (count - first)  # only rounding can cause that
        if best < 0 or size == len(factor) or cycling:
            return size, entered
        order[size], signs[first + best] = first + best, np.sign(worst)
        for i in range(size + 1):
            step[i] = gram[best, order[i]]
        inverse_factor.append(factor, size, step, work[4])
        pull[size] = (worst - alpha * np.sign(worst)) * factor[size, size]
        size, entered = size + 1, entered + 1


@kernel
def improve_codes(
    atoms: tuple[Array, FloatArray],
    single: tuple[Array, FloatArray],
    samples: FloatArray,
    alpha: float,
    threshold: float,
    rows: IntArray,
    pools: IntArray,
    batches: int,
    supports: IntArray,
    codes: FloatArray,
    sizes: IntArray,
    factors: FloatArray,
    residuals: FloatArray,
) -> IntArray:
    """Offer sample ``rows[i]`` the atoms ``pools[i]`` (best first, padded with -1).

    Up to ``batches`` times, the pool's worst violators of ``threshold`` meet the support. The
    last five arrays are updated in place. Returns the number of atoms that entered each code.

    The atoms are the values and factors of `Atoms`. Only those that meet a support are rebuilt in
    double precision, as the rows of ``working``; ``met`` names them.
    """
    n_features, room = samples.shape[1], factors.shape[2] + LARGEST_BATCH
    met = np.empty(room + batches * LARGEST_BATCH, np.int64)
    working = np.empty((len(met), n_features))
    slots, held = np.zeros(room, np.int64), np.zeros(room, np.int64)  # rows of `working`
    order, weights = np.zeros(room, np.int64), np.zeros(room)
    gram, work = np.zeros((LARGEST_BATCH, room)), np.zeros((5, room))
    pool = np.zeros(pools.shape[1] + room, np.int64)
    scores, rounded = np.zeros(len(pool)), np.empty(n_features, np.float32)
    entered = np.zeros(len(rows), np.int64)
    for turn in range(len(rows)):
        row, n_pool = rows[turn], np.int64(0)
        support, code, residual, size = supports[row], codes[row], residuals[row], sizes[row]
        for atom in pools[turn]:
            pool[n_pool] = atom
            n_pool += np.int64(atom >= 0)
        for i in range(size):
            met[i], held[i] = support[i], i
        n_met, n_fetched = size, 0
        for batch in range(batches):
            for f in range(n_features):
                rounded[f] = residual[f]
            correlate(single[0], pool, n_pool, rounded, scores)
            for i in range(n_pool):
                scores[i] *= single[1][pool[i]]
            if batch == 0:
                scores[0] = np.inf  # it may violate by less than single precision can show
            chosen = choose(pool, scores, n_pool, threshold, size)
            if chosen == 0 and batch > 0:
                break
            first, count, n_pool = size, size + chosen, n_pool - chosen
            for i in range(first):
                slots[i], weights[i], support[i] = held[i], code[i], -1
            for i in range(chosen):
                met[n_met], slots[first + i], weights[first + i] = pool[n_pool + i], n_met, 0.0
                n_met += 1
            for i in range(n_fetched, n_met):
                fetch(atoms[0], atoms[1], met[i], working[i])
            n_fetched = n_met

            extend_gram(working, slots, first, count, gram)
            correlate(working, slots, count, residual, work[0])
            size, gained = solve_batch(
                factors[row], first, count, gram, alpha, threshold, order, weights, work
            )

            for i in range(size):
                held[i], code[i] = slots[order[i]], weights[order[i]]
                support[i] = met[held[i]]
            for slot in range(count):
                if work[1, slot] == 0.0:  # not in the code: back to the pool
                    pool[n_pool] = met[slots[slot]]
                    n_pool += 1
            for f in range(n_features):
                residual[f] = samples[row, f]
            subtract_rows(working, held, code, size, residual)
            entered[turn] += gained
            if gained == 0 and batch > 0:
                break
        sizes[row] = size
    return entered
