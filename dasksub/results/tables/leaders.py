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
_MOST_JACKKNIFED, _MOST_SCORES = 5000, 20_000_000  # figures, and their samples times classes


class Standing(NamedTuple):
    """The contenders under one condition, by their keys."""

    ranked: list[Any]  # those that have a figure, best first
    best: list[Any]  # several if their means are equal
    tied: list[Any] | None  # None if they were not tested

    @property
    def is_tested(self) -> bool:
        return self.tied is not None

    @property
    def others(self) -> list[Any]:
        """Those that equal the first, or cannot be told from it."""
        return [*self.best[1:], *(self.tied or ())]


def standings(
    results: Evaluations,
    points: pd.DataFrame,
    metric: Metric,
    cells: Mapping[Any, Cell],
    places: Iterable[tuple[Hashable, Hashable]],
) -> dict[Any, Standing]:
    """Each condition's standing. ``places`` has each point's condition, and key in ``cells``.

    Ties are tested with Holm's correction within the condition, unless there is too much to read.
    """
    met: defaultdict[Any, dict[Any, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    columns = points.reindex(columns=["repeat", POSITION, GROUP], fill_value=0)
    for (condition, key), is_done, (repeat, *where) in zip(
        places, points["value"].notna(), columns.itertuples(index=False), strict=True
    ):
        if is_done:
            met[condition][key][repeat] = where
    sign = 1 if metric.name in LOWER_IS_BETTER else -1
    tester = None
    if any(len(own) > 1 for own in met.values()) and _can_test(results, points, metric):
        from dasksub.results.tables.ties import Ties  # scipy is slow to import

        tester = Ties(results, metric)
    found = {}
    for condition, contenders in met.items():
        means = {key: sign * denoised(cells[key].mean) for key in contenders}
        ranked = sorted(means, key=means.__getitem__)
        best = [key for key in ranked if means[key] == means[ranked[0]]]
        others = {key: contenders[key] for key in ranked[len(best) :]}
        tied = tester.tied(contenders[ranked[0]], others) if tester else None
        found[condition] = Standing(ranked, best, tied)
    return found


def tie_test(metric: Metric) -> str:
    """The name of the metric's paired test, if it has one."""
    if metric.formula and metric.part == "test":
        return "jackknife"
    return "McNemar" if metric.name == "accuracy" else ""


def _can_test(results: Evaluations, points: pd.DataFrame, metric: Metric) -> bool:
    if not metric.formula:
        return bool(tie_test(metric)) and points[POSITION].nunique() <= _MOST_TESTED
    done = points[points["value"].notna()]
    classes = done["dataset"].map(lambda name: len(results.datasets[name].classes))
    is_small = len(done) <= _MOST_JACKKNIFED and done["n_test"] @ classes <= _MOST_SCORES
    return bool(tie_test(metric)) and is_small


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
