"""The lasso on a small dictionary, in one kernel call that prices every atom after each batch.

The prices are a weighted sum of the rows of a table: either the Gram matrix, with a row for each
atom of the code, or the transposed atoms, with a row for each feature of the residual.

With many features, most of the time goes into the samples' products with the atoms. Those are then
taken in single precision, and the few that matter to the answer are redone before it is certified.
"""

from sys import maxsize

import numpy as np

from dasksub.arrays import Array, BoolArray, FloatArray, IntArray
from dasksub.solvers.atoms import SINGLE_RANGE
from dasksub.solvers.dictionary import Dictionary
from dasksub.solvers.jit import kernel, subroutine
from dasksub.solvers.l2.active_set import LARGEST_BATCH, PATIENCE, choose, duality_gap, solve_batch
from dasksub.solvers.l2.inverse_factor import LANES
from dasksub.solvers.row_products import dot, extend_gram, subtract_rows
from dasksub.solvers.tiles import flagged

_GRAM_ATOMS = 1500  # 18 MB; a larger Gram matrix is slow to form, and to read
_BRIEF = 2**16  # products in a round that take less time than the calls to price a block
_WIDE = 600  # features, from which single precision saves more than the extra round costs


def suits(dictionary: Dictionary, n_samples: int) -> bool:
    return len(dictionary.atoms) <= _GRAM_ATOMS or n_samples * dictionary.atoms.size <= _BRIEF


def solve_small(
    dictionary: Dictionary,
    samples: FloatArray,
    absent: IntArray,
    path: list[float],
    tol: float,
    max_iter: int,
) -> list[tuple[Array, ...]]:
    """For each alpha of ``path``: the codes' weights, atoms and starts, the gaps, the rounds."""
    atoms = dictionary.dense
    by_gram = len(atoms) <= _GRAM_ATOMS
    table = dictionary.gram if by_gram else dictionary.columns
    products, rounding = _products(dictionary, samples) if by_gram else (np.empty((0, 0)), 0.0)
    weights, indices, starts, gaps, rounds = _solve(
        atoms,
        table,
        by_gram,
        samples,
        products,
        rounding,
        absent,
        np.array(path),
        tol,
        min(max_iter, maxsize),
    )
    return [
        (weights[i, :end], indices[i, :end], starts[i], gaps[i], rounds[i])
        for i, end in enumerate(starts[:, -1].tolist())
    ]


def _products(dictionary: Dictionary, samples: FloatArray) -> tuple[FloatArray, float]:
    """The samples' products with the atoms, and how far those of a unit vector can be off."""
    if samples.shape[1] >= _WIDE:
        lengths = np.append(np.sqrt(np.vecdot(samples, samples)), dictionary.longest)
        if np.all((lengths < SINGLE_RANGE) & (lengths > 1 / SINGLE_RANGE) | (lengths == 0)):
            rough = dictionary.single.correlate(samples.astype(np.float32))
            return rough.astype(np.float64), dictionary.rounding
    return samples @ dictionary.dense.T, 0.0


@subroutine
def _refine(
    atoms: FloatArray,
    sample: FloatArray,
    prices: FloatArray,
    level: float,
    products: FloatArray,
    is_rough: BoolArray,
) -> bool:
    """Redo the rough products of atoms priced above ``level``. Returns whether there were any."""
    any_redone = False
    for atom in range(len(atoms)):
        if abs(prices[atom]) > level and is_rough[atom]:
            products[atom], is_rough[atom], any_redone = dot(atoms[atom], sample), False, True
    return any_redone


@kernel
def _solve(
    atoms: FloatArray,
    table: FloatArray,
    by_gram: bool,
    samples: FloatArray,
    products: FloatArray,
    rounding: float,
    absent: IntArray,
    alphas: FloatArray,
    tol: float,
    max_iter: int,
) -> tuple[Array, ...]:
    (n_atoms, n_features), n_samples, n_alphas = atoms.shape, len(samples), len(alphas)
    features, excess = np.arange(n_features), np.empty(n_features)
    capacity = min(n_atoms, n_features) + 2  # a basis, and room to exchange an atom
    factor = np.empty((capacity, (capacity // LANES + 2) * LANES))
    room = factor.shape[1] + LARGEST_BATCH
    indices, order, weights = np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room)
    entries, work = np.empty((LARGEST_BATCH, room)), np.zeros((5, room))
    support, code = np.empty(capacity, np.int64), np.empty(capacity)
    pool, scores, prices = np.empty(n_atoms + 8, np.int64), np.empty(n_atoms), np.empty(n_atoms)
    words = np.zeros(n_atoms // 8 + 1, np.int64)
    flags, is_rough = words.view(np.uint8), np.empty(n_atoms, np.bool_)
    all_weights = np.empty((n_alphas, n_samples * capacity))
    all_atoms = np.empty(all_weights.shape, np.int64)
    starts = np.zeros((n_alphas, n_samples + 1), np.int64)
    gaps, rounds = np.empty((n_alphas, n_samples)), np.zeros((n_alphas, n_samples), np.int64)
    for row in range(n_samples):
        size, energy = np.int64(0), dot(samples[row], samples[row])
        doubt = rounding * np.sqrt(energy)
        for atom in range(n_atoms if doubt else 0):
            is_rough[atom] = atom != absent[row]
        for turn in range(n_alphas):
            alpha, idle = alphas[turn], 0
            threshold = alpha * (1 + tol / 2)
            while True:
                for atom in range(n_atoms):
                    prices[atom] = products[row, atom] if by_gram else 0.0
                if by_gram:
                    overlap = energy
                    for i in range(size):
                        overlap -= code[i] * prices[support[i]]
                    subtract_rows(table, support, code, size, prices)
                else:
                    for f in range(n_features):
                        excess[f] = samples[row, f]
                    subtract_rows(atoms, support, code, size, excess)
                    overlap = dot(excess, samples[row])
                    for f in range(n_features):
                        excess[f] = -excess[f]  # of the fit over the sample
                    subtract_rows(table, features, excess, n_features, prices)
                if absent[row] >= 0:
                    prices[absent[row]] = 0.0
                explained, l1_norm, largest = 0.0, 0.0, alpha
                for i in range(size):
                    atom, weight = support[i], code[i]
                    explained += weight * prices[atom]
                    l1_norm, largest = l1_norm + abs(weight), max(largest, abs(prices[atom]))
                    indices[i], weights[i], work[0, i], prices[atom] = (
                        atom,
                        weight,
                        prices[atom],
                        0.0,
                    )
                for atom in range(n_atoms):
                    flags[atom] = abs(prices[atom]) > alpha
                n_pool = flagged(flags, words, pool)
                for i in range(n_pool):
                    scores[i] = abs(prices[pool[i]])
                    largest = max(largest, scores[i])
                misfit = abs(overlap - explained)  # rounding can take a tiny one below zero
                gaps[turn, row] = duality_gap(misfit, misfit + explained, l1_norm, alpha, largest)
                if gaps[turn, row] <= tol or rounds[turn, row] >= max_iter or idle >= PATIENCE:
                    for i in range(size):
                        prices[support[i]] = np.inf
                    if doubt and _refine(
                        atoms, samples[row], prices, alpha - doubt, products[row], is_rough
                    ):
                        idle = 0
                        continue
                    break

                first, chosen = size, choose(pool, scores, n_pool, threshold, size)
                for new in range(chosen):
                    atom = indices[first + new] = pool[n_pool - chosen + new]
                    weights[first + new], work[0, first + new] = 0.0, prices[atom]
                if by_gram:
                    for new in range(chosen):
                        for slot in range(first + chosen):
                            entries[new, slot] = table[indices[first + new], indices[slot]]
                else:
                    extend_gram(atoms, indices, first, first + chosen, entries)
                size, entered = solve_batch(
                    factor, first, first + chosen, entries, alpha, threshold, order, weights, work
                )
                for i in range(size):
                    support[i], code[i] = indices[order[i]], weights[order[i]]
                idle += entered == 0
                rounds[turn, row] += 1
            start = starts[turn, row]
            for i in range(size):
                all_atoms[turn, start + i], all_weights[turn, start + i] = support[i], code[i]
            starts[turn, row + 1] = start + size
    return all_weights, all_atoms, starts, gaps, rounds
