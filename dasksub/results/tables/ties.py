"""The paired tests that say which contenders cannot be told from a leader."""

from typing import Any

import numpy as np

from dasksub.results.evaluations import Evaluations
from dasksub.results.jackknife import Jackknife, p_ahead
from dasksub.results.mcnemar import LEVEL, PairCounter, PairCounts, holm, majority_p, mcnemar
from dasksub.results.metrics import Metric

# For each repeat, an evaluation and its group of samples, or the groups whose mean it is.
Contender = dict[int, tuple[int, Any]]
_Meeting = tuple[int, int, tuple[int, ...]]  # two evaluations, and those groups


class Ties:
    """McNemar's test for accuracy and the jackknife for other metrics, with Holm's correction."""

    def __init__(self, results: Evaluations, metric: Metric) -> None:
        self._results = results
        self._counter, self._jackknife = PairCounter(results), Jackknife(results, metric)
        self._p = self._by_jackknife if metric.formula else self._by_mcnemar

    def tied(self, leader: Contender, others: dict[Any, Contender]) -> list[Any]:
        """The keys of those that the leader does not beat by more than noise."""
        p = holm([self._p(self._meetings(leader, other)) for other in others.values()])
        return [key for key, own in zip(others, p, strict=True) if own >= LEVEL]

    def _meetings(self, leader: Contender, other: Contender) -> list[_Meeting]:
        repeats = {}  # those with the same keys are one measurement
        for repeat in leader.keys() & other.keys():
            (a, group), (b, _) = leader[repeat], other[repeat]
            keys = tuple(self._results.states[index].entry.key for index in (a, b))
            repeats[keys] = a, b, group if isinstance(group, tuple) else (group,)
        return list(repeats.values())

    def _by_mcnemar(self, meetings: list[_Meeting]) -> float:
        repeats = []
        for a, b, groups in meetings:
            counts = self._counter.counts(a, b)
            if shared := [counts[one] for one in groups if one in counts]:
                repeats.append(PairCounts.mean(shared) if shared[1:] else shared[0])
        if not repeats:
            return 1.0
        n, _, only_a, only_b = np.transpose(repeats)
        test = mcnemar(only_a, only_b, n)
        return test.p if test.low > 0 else 1.0

    def _by_jackknife(self, meetings: list[_Meeting]) -> float:
        repeats = []
        for a, b, groups in meetings:
            of_a, of_b = self._jackknife.estimates(a), self._jackknife.estimates(b)
            if shared := [(of_a[one], of_b[one]) for one in groups if one in of_b]:
                repeats.append(p_ahead(shared))
        return majority_p(repeats) if repeats else 1.0
