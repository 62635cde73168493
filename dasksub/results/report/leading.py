"""The part of a large sweep that a report dwells on: its best settings and hardest condition."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dasksub.results.evaluations import Evaluations
from dasksub.results.tuned_rows import reported_rows, tuned_metrics

_MOST_SETTINGS = 8  # that are all shown and compared
_OF_A_LONE_METHOD = 4


def lead_metric(results: Evaluations) -> str:
    """The metric that the sweep tunes on, which is then the one that its author cares about."""
    return next(iter(tuned_metrics(results)), "accuracy")


def like(results: Evaluations, axes: Sequence[str], position: int) -> Evaluations:
    """The evaluations that agree with this one along these axes."""
    labels = results.labels(results.frame)[list(axes)]
    return results.restricted(labels.index[(labels == labels.loc[position]).all(axis=1)])


def hardest(results: Evaluations, axes: Sequence[str]) -> int:
    """An evaluation under the condition, along these axes, where the datasets' winners do worst."""
    labels = results.labels(results.frame).assign(accuracy=results.frame["accuracy"])
    best = labels.groupby([*axes, "dataset"])["accuracy"].transform("max")
    return int(labels.assign(best=best).groupby(list(axes))["best"].transform("mean").idxmin())


def leading_settings(results: Evaluations, axes: Sequence[str]) -> Evaluations:
    """The results; if they have many untuned settings, only the best by test accuracy.

    That is each method's best, or the best few of a lone one, apart for each label along ``axes``.
    """
    points = reported_rows(results, tune=True)
    listed = points[~points["tuned"]]
    if listed.empty:
        return results
    labels = results.labels(listed).assign(accuracy=listed["accuracy"])
    if labels["method"].nunique() <= max(_MOST_SETTINGS, labels["family"].nunique()):
        return results
    kept = _OF_A_LONE_METHOD if results.labels(points)["family"].nunique() == 1 else 1
    rivals = [*axes, "family"]
    # A setting that lacks figures could lead by lacking the hard ones.
    scores = labels.groupby([*rivals, "method"], sort=False)["accuracy"].agg(["count", "mean"])
    order = scores.sort_values(["count", "mean"], ascending=False, kind="stable")
    best = order.groupby(rivals, sort=False).head(kept).index
    is_best = pd.MultiIndex.from_frame(labels[[*rivals, "method"]]).isin(best)
    return results.restricted(results.frame.index.difference(labels.index[~is_best]))


def best_validated(results: Evaluations) -> list[dict[str, Any]]:
    """A selection for each of a lone method's tested settings that did best on validation rows."""
    tested = results.frame[results.frame["status"] == "complete"]
    settings = results.labels(tested)["method"]
    means = tested["validation_accuracy"].groupby(settings, sort=False).transform("mean")
    best = settings.loc[means.sort_values(ascending=False, kind="stable").index].drop_duplicates()
    names = [
        "method",
        *(name for name in results.setting_names if name in results.method_parameters),
    ]
    rows = tested.loc[best.index[:_OF_A_LONE_METHOD], names]
    return [row.dropna().to_dict() for _, row in rows.iterrows()]
