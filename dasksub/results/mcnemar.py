"""McNemar's test of two evaluations on the test rows that they share, and Holm's correction."""

import statistics
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from dasksub.arrays import FloatArray
from dasksub.results.evaluations import Evaluations

LEVEL = 0.05


class PairedTest(NamedTuple):
    low: float  # the interval for accuracy(A) - accuracy(B)
    high: float
    p: float


class PairCounts(NamedTuple):
    """Of the rows that both scored: all, and those that both, only A and only B got right."""

    n: float
    both: float
    only_a: float
    only_b: float

    @classmethod
    def mean(cls, test_sets: Sequence["PairCounts"]) -> "PairCounts":
        """The counts of one test set that stands for the mean over these.

        Test sets are often copies of the same samples, so their counts are never added. The
        variance of these counts bounds that of the mean, however the sets depend on each other.
        """
        n = statistics.harmonic_mean([counts.n for counts in test_sets])
        return cls(*(n * np.mean([np.divide(counts, counts.n) for counts in test_sets], axis=0)))


class PairCounter:
    """Counts what two evaluations got right, in each group of their test samples."""

    def __init__(self, results: Evaluations) -> None:
        self._results = results
        self.counts = lru_cache(maxsize=1024)(self._counts)

    def _counts(self, a: int, b: int) -> dict[int, PairCounts]:
        of_a, of_b = self._results.outcomes(a), self._results.outcomes(b)
        if not np.array_equal(of_a["row"], of_b["row"]):
            _, in_a, in_b = np.intersect1d(of_a["row"], of_b["row"], return_indices=True)
            of_a, of_b = of_a[in_a], of_b[in_b]
        places, groups = pd.factorize(self._results.groups(a, of_a), sort=True)
        right_a, right_b = (one["prediction"] == one["label"] for one in (of_a, of_b))
        kinds = 4 * places + 2 * right_a + right_b
        if "impostor" in (of_a.dtype.names or ()):
            kinds = kinds[~of_a["impostor"]]
        table = np.bincount(kinds, minlength=4 * len(groups)).reshape(-1, 4).tolist()
        return {
            group: PairCounts(n, both, only_a, only_b)
            for group, (neither, only_b, only_a, both) in zip(groups.tolist(), table, strict=True)
            if (n := neither + only_b + only_a + both)
        }


def mcnemar(only_a: ArrayLike, only_b: ArrayLike, n: ArrayLike) -> PairedTest:
    """The exact two-sided test and Bonett and Price's interval, given the counts of each repeat.

    Repeats share rows, so their counts are never added. Each is tested alone, and a majority
    must agree: among r one-sided p-values the k-th least, times r / k, is a p-value whatever
    their dependence (Rüger's inequality). With one repeat this is the plain test.
    """
    a, b, n = (np.asarray(values, float) for values in np.atleast_1d(only_a, only_b, n))
    tail = LEVEL * _majority(len(a)) / len(a) / 2
    (p_a, low), (p_b, high) = _one_sided(a, b, n, tail), _one_sided(b, a, n, tail)
    p = min(majority_p(p_a), majority_p(p_b))
    return PairedTest(max(-_agreed(-low), -1.0), min(_agreed(-high), 1.0), p)


def majority_p(one_sided: Sequence[float] | FloatArray) -> float:
    """The two-sided p-value that a majority of the repeats support, given each one's own."""
    return min(2 * _agreed(one_sided) * len(one_sided) / _majority(len(one_sided)), 1.0)


def _majority(repeats: int) -> int:
    return repeats // 2 + 1


def _agreed(values: Sequence[float] | FloatArray) -> float:
    """The least bound that a majority of the values keep to."""
    return float(np.sort(values)[_majority(len(values)) - 1])


def _one_sided(
    a: FloatArray, b: FloatArray, n: FloatArray, tail: float
) -> tuple[FloatArray, FloatArray]:
    """The p-value that A is ahead, and the lower end of the interval for its lead.

    Where Bonett and Price's end and the test disagree about zero, the end that inverts the test
    (Clopper and Pearson's, among the samples on which A and B differ) takes its place.
    """
    some = np.where(a > 0, a, 1)
    p = np.where(a > 0, special.betainc(some, b + 1, 0.5), 1)
    centre = (a - b) / (n + 2)
    low = centre + special.ndtri(tail) * np.sqrt(((a + b + 2) / (n + 2) - centre**2) / (n + 2))
    exact = (2 * special.betaincinv(some, b + 1, tail) - 1) * (a + b) / n
    return p, np.where((low > 0) == (p < tail), low, exact)


def holm(p: ArrayLike) -> FloatArray:
    """P-values adjusted so that the chance of any false finding among them stays at the level."""
    p = np.asarray(p, float)
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
