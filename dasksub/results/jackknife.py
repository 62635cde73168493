"""A paired test of two evaluations on a metric for which McNemar's test will not do.

It is the delete-a-group jackknife: the metric is taken again without each twentieth of the test
rows, and the spread of the two evaluations' differences gives the error of their difference.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from dasksub.arrays import Array, FloatArray
from dasksub.results.breakdown import in_groups
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import Metric
from dasksub.tuning.metrics import Undefined

_PARTS = 20


class Estimate(NamedTuple):
    """A metric on some test rows."""

    rows: int  # a hash of them
    value: float
    without_each_part: FloatArray


def estimate(records: Array, metric: Metric) -> Estimate:
    """The metric on these records, and without each part. Every class is dealt evenly to them."""

    def value(some: Array) -> float:
        assert metric.formula
        try:
            return metric.formula(some)
        except Undefined:
            return np.nan

    parts = np.argsort(np.argsort(records["label"], kind="stable")) % _PARTS
    partial = [value(records.compress(parts != part)) for part in np.unique(parts)]
    return Estimate(hash(records["row"].tobytes()), value(records), np.array(partial))


def p_ahead(test_sets: Sequence[tuple[Estimate, Estimate]]) -> float:
    """The one-sided p-value that the first is ahead, in the mean over some test sets.

    They may be copies of the same samples, so the mean's error is taken to be that of one.
    """
    if any(a.rows != b.rows for a, b in test_sets):
        return 1.0
    partial = [a.without_each_part - b.without_each_part for a, b in test_sets]
    error = np.mean([np.sqrt((len(own) - 1) * own.var()) for own in partial])
    lead = np.mean([a.value - b.value for a, b in test_sets])
    with np.errstate(divide="ignore", invalid="ignore"):
        p = special.stdtr(min(map(len, partial)) - 1, -lead / error)
    return 1.0 if np.isnan(p) else float(p)


class Jackknife:
    """The estimates of a metric in each group of an evaluation's test samples."""

    def __init__(self, results: Evaluations, metric: Metric) -> None:
        self._results, self._metric = results, metric
        self.estimates = lru_cache(maxsize=1024)(self._estimates)

    def _estimates(self, index: int) -> dict[int, Estimate]:
        groups = in_groups(self._results, index)
        return {group: estimate(records, self._metric) for group, records in groups.items()}
