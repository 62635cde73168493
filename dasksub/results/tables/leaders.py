"""The contender that leads under each condition, and those that a test cannot tell from it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dasksub.results.breakdown import GROUP, POSITION
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import Metric
from dasksub.results.tables.cells import Cell, denoised
from dasksub.results.tables.points import axes_of

PICKED = " (best on test rows)"
LOWER_IS_BETTER = ("reconstruction_error", "seconds_per_sample")
_MOST_TESTED = 5000  # evaluations whose samples are read for one table


class Standing(NamedTuple):
    """The contenders under one condition, by their keys."""

    ranked: list[Any]  # those that have a figure, best first
    best: list[Any]  # several if their means are equal
    tied: list[Any] | None  # None if they were not tested


def standings(
    results: Evaluations,
    points: pd.DataFrame,
    metric: Metric,
    cells: Mapping[Any, Cell],
    places: Iterable[tuple[Hashable, Hashable]],
) -> dict[Any, Standing]:
    """Each condition's standing. ``places`` has each point's condition, and key in ``cells``.

    Only accuracy has a paired test: McNemar's, with Holm's correction within the condition.
    """
    met: defaultdict[Any, dict[Any, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    columns = points.reindex(columns=["repeat", POSITION, GROUP], fill_value=0)
    for (condition, key), is_done, (repeat, *where) in zip(
        places, points["value"].notna(), columns.itertuples(index=False), strict=True
    ):
        if is_done:
            met[condition][key][repeat] = where
    sign = 1 if metric.name in LOWER_IS_BETTER else -1
    can_test = metric.name == "accuracy" and points[POSITION].nunique() <= _MOST_TESTED
    tester = _Tester(results) if can_test and any(len(own) > 1 for own in met.values()) else None
    found = {}
    for condition, contenders in met.items():
        means = {key: sign * denoised(cells[key].mean) for key in contenders}
        ranked = sorted(means, key=means.__getitem__)
        best = [key for key in ranked if means[key] == means[ranked[0]]]
        others = {key: contenders[key] for key in ranked[len(best) :]}
        tied = tester.tied(contenders[ranked[0]], others) if tester else None
        found[condition] = Standing(ranked, best, tied)
    return found


def best_settings(
    results: Evaluations, points: pd.DataFrame, labels: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each method's points at its best setting under each condition, by their ``value``.

    That is a choice on test rows, so where there was one the method's label says so.
    """
    rivals = [*axes_of(results)[:-1], "family"]
    means = labels.assign(value=points["value"])
    means["value"] = means.groupby([*rivals, "method"])["value"].transform("mean").fillna(-np.inf)
    each = means.groupby(rivals)
    best = labels["method"].loc[each["value"].transform("idxmax")].to_numpy()
    named = labels["method"].mask(
        each["method"].transform("nunique") > 1, labels["family"] + PICKED
    )
    kept = labels["method"] == best
    return points[kept], labels.assign(method=named)[kept]


class _Tester:
    """Paired tests of a leader. A contender is, for each repeat, an evaluation and its group."""

    def __init__(self, results: Evaluations) -> None:
        from dasksub.results import mcnemar  # scipy is slow to import

        self._results, self._tests, self._counter = results, mcnemar, mcnemar.PairCounter(results)

    def tied(self, leader: dict[int, Any], others: dict[Any, dict[int, Any]]) -> list[Any]:
        p = self._tests.holm([self._p(leader, other) for other in others.values()])
        return [key for key, own in zip(others, p, strict=True) if own >= self._tests.LEVEL]

    def _p(self, leader: dict[int, Any], other: dict[int, Any]) -> float:
        repeats = {}  # those with the same keys are one measurement
        for repeat in leader.keys() & other.keys():
            (a, group), (b, _) = leader[repeat], other[repeat]
            counts = self._counter.counts(a, b)
            groups = group if isinstance(group, tuple) else (group,)
            if shared := [counts[one] for one in groups if one in counts]:
                keys = tuple(self._results.states[index].entry.key for index in (a, b))
                repeats[keys] = self._tests.PairCounts.mean(shared) if shared[1:] else shared[0]
        if not repeats:
            return 1.0
        n, _, only_a, only_b = np.transpose(list(repeats.values()))
        test = self._tests.mcnemar(only_a, only_b, n)
        return test.p if test.low > 0 else 1.0
