"""Tests of whether methods differ across datasets: accuracies in, p-values out."""

import itertools
import math
from functools import lru_cache

import numpy as np
from scipy import stats

from dasksub.arrays import FloatArray, IntArray
from dasksub.seeds import stream

DECIMALS = 12  # accuracies that differ only by rounding are tied
DRAWS = 100_000  # for Friedman's test, where there are too many orders to count
_MOST_ORDERS = 100_000


def wilcoxon(differences: FloatArray) -> tuple[float, float]:
    """The sum of signed ranks and its two-sided p-value, from a difference for each dataset.

    Zeros are dropped and equal sizes share their rank. The p-value counts the ways to sign those
    ranks, so it is exact with both; scipy's is then a normal approximation.
    """
    rounded = np.round(differences, DECIMALS)
    unequal = rounded[rounded != 0]
    ranks = _doubled_ranks(np.abs(unequal))
    lesser = int(min(ranks[unequal > 0].sum(), ranks[unequal < 0].sum()))
    chances = np.zeros(lesser + 1)  # of each sum of the positive ranks so far
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank]
        chances /= 2
    return float(ranks @ np.sign(unequal)) / 2, min(2 * float(chances.sum()), 1.0)


def friedman(accuracies: FloatArray) -> tuple[FloatArray, float, bool]:
    """Average ranks (1 is best), the p-value and whether it is exact, from (datasets, methods).

    The p-value is the share of the ways to reorder each dataset's ranks that spread the rank sums
    as far. The chi-squared approximation is off by a factor of several with few datasets.
    """
    ranks = _doubled_ranks(-np.round(accuracies, DECIMALS))
    spreads, chances, is_exact = _null_spreads(tuple(sorted(map(tuple, np.sort(ranks).tolist()))))
    p = float(chances[spreads >= (ranks.sum(axis=0) ** 2).sum()].sum())
    if not is_exact:  # the observed order counts as one more draw
        p = (p * DRAWS + 1) / (DRAWS + 1)
    return ranks.mean(axis=0) / 2, min(p, 1.0), is_exact


def _doubled_ranks(values: FloatArray) -> IntArray:
    """Along the last axis. Doubling makes shared ranks whole."""
    return np.rint(2 * stats.rankdata(values, axis=-1)).astype(np.int64)


@lru_cache(maxsize=32)
def _null_spreads(ranks: tuple[tuple[int, ...], ...]) -> tuple[IntArray, FloatArray, bool]:
    """Sums of squared rank sums with their chances: all of them, or else seeded draws."""
    n_methods = len(ranks[0])
    sums, chances = np.array(ranks[:1]), np.ones(1)
    for row in ranks[1:]:
        if len(sums) * math.factorial(n_methods) > _MOST_ORDERS:
            random, sums = stream("friedman"), np.zeros((DRAWS, n_methods), np.int64)
            for one in ranks:
                sums += random.permuted(np.tile(one, (DRAWS, 1)), axis=1)
            return (sums**2).sum(axis=1), np.full(DRAWS, 1 / DRAWS), False
        orders = np.array(sorted(set(itertools.permutations(row))))
        # Which method has which sum makes no difference, so sorted sums stand for all.
        every = np.sort((sums[:, None] + orders).reshape(-1, n_methods))
        sums, places = np.unique(every, axis=0, return_inverse=True)
        chances = np.bincount(places.ravel(), np.repeat(chances, len(orders))) / len(orders)
    return (sums**2).sum(axis=1), chances, True
