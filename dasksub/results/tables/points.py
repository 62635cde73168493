"""The evaluations that a table, plot or comparison shows, and their labels along each axis."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.breakdown import GROUP, POSITION, broken_down, by_test_set
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.metrics import Metric, why_missing
from dasksub.results.parameter_values import in_order, is_absent, text
from dasksub.results.selection import described
from dasksub.results.tuned_rows import TUNED, reported_rows

AXES = ("dataset", "protocol", "corruption", "features", "seed", "method")
_OF_FEATURES = "reconstruction_error"  # the one metric in which the method plays no part
Labels = tuple[str, ...]  # one for each of some axes
IS_MEAN = "is mean"  # the column that marks a mean over the test sets
UNDIVIDED, MISSING = "(all)", "(missing)"
MEAN_FOOTNOTE = "The mean gives every test set the same weight."


def arranged(
    results: Evaluations, metric: Metric, named: Sequence[str] = ()
) -> tuple[Evaluations, list[str]]:
    """The results broken down by the named axes that are metadata, and those axes' own names."""
    names = []
    for name in named:
        is_own = name in (*AXES, "repeat", *results.settings, *results.breakdown)
        if not is_own and results.metadata.knows(name):
            (grouping,) = (results := results.by(None)).metadata.groupings(name)
            others = [one for one in results.groupings or () if one.name != grouping.name]
            results.groupings, name = (*others, grouping), grouping.name
        names.append(name)
    return by_test_set(results, metric), names


def axes_of(results: Evaluations) -> Labels:
    """The axes along which every point has a label."""
    return (*AXES[:-1], *results.breakdown, AXES[-1])


def labelled_points(
    results: Evaluations, metric: Metric, named: Sequence[str], *, tune: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reported rows with the metric as ``value``, and their labels along every axis."""
    known = [*axes_of(results), "repeat", *results.setting_names]
    more = [name for name in results.metadata.names.values() if name not in known]
    for place, name in enumerate(named):
        if name not in known:
            raise InputError(
                f'The results have no axis "{printable(name)}". {suggest(name, known + more)}'
            )
        if name in named[:place]:
            raise InputError(f'"{name}" is named twice. Give each axis once.')
    by_setting = not results.method_parameters.isdisjoint(named)
    can_tune = not by_setting and metric.part == "test" and metric.name != _OF_FEATURES
    points = broken_down(results, reported_rows(results, tune=tune and can_tune), metric)
    points = _with_means(points.assign(**{IS_MEAN: False}), results.breakdown)
    if metric.name == _OF_FEATURES:
        points = _without_methods(points, results.breakdown)
    labels = results.labels(points, without=named)
    labels["method"] = labels["method"].mask(points["tuned"], labels["family"] + f" {TUNED}")
    if metric.name == _OF_FEATURES:
        labels["method"] = "none"
    for name in set(named) - set(axes_of(results)):
        labels[name] = [parameter_label(name, value) for value in points[name].tolist()]
    return points, labels.assign(**group_labels(results, points))


def group_labels(results: Evaluations, points: pd.DataFrame) -> dict[str, list[str]]:
    """The points' labels along each column of the breakdown."""
    labels = {}
    for name in results.breakdown:
        has_any = points[name].notna().groupby(points[POSITION]).transform("any")
        labels[name] = list(map(partial(group_label, name), points[name].tolist(), has_any))
    return labels


def why_absent(results: Evaluations, points: pd.DataFrame, metric: Metric) -> list[str]:
    """Why some finished points have no value."""
    named = points.assign(method=results.labels(points)["family"])
    return why_missing(named.set_index(POSITION), metric, results)


def group_label(name: str, value: object, is_divided: bool = True) -> str:
    """A metadata value's label. Unless ``is_divided``, none of the test samples has a value."""
    if is_absent(value):
        return MISSING if is_divided else UNDIVIDED
    is_range = f"{name} <= " in text(value) or text(value).startswith(f"{name} > ")
    return text(value) if name == TEST_SET or is_range else f"{name}={text(value)}"


def mean_label(test_sets: Sequence[object]) -> str:
    """What the mean over these test sets is called."""
    label = "mean"
    while label in test_sets:
        label = f"({label})"
    return label


def in_axis_order(results: Evaluations, name: str, values: Sequence[Any]) -> list[Any]:
    """The distinct values along an axis. Metadata has its own order, with a mean at the end."""
    grouping = next((one for one in results.groupings or () if one.name == name), None)
    if grouping is None:
        return in_order(values)
    places = {value: place for place, value in enumerate(grouping.values)}
    return sorted(in_order(values), key=lambda value: places.get(value, math.inf))


def label_tuples(labels: pd.DataFrame, axes: Sequence[str]) -> list[Labels]:
    """Each row's labels along these axes."""
    if not axes:
        return [()] * len(labels)
    return list(zip(*(labels[axis].tolist() for axis in axes), strict=True))


def contenders(labels: pd.DataFrame) -> str:
    """The axis of what competes: the methods, or the features if one method judges them."""
    method, features = labels["method"], labels["features"]
    by_features = (method == "none").all() or method.nunique() == 1 < features.nunique()
    return "features" if by_features else "method"


def contending_axis(results: Evaluations) -> str:
    """As `contenders`, for all of the results. A tuned method counts once."""
    points = reported_rows(results, tune=True)
    labels = results.labels(points)
    return contenders(
        labels.assign(method=labels["method"].mask(points["tuned"], labels["family"]))
    )


def title(results: Evaluations, metric: Metric, labels: pd.DataFrame, shown: Sequence[str]) -> str:
    """The metric, and whatever is the same throughout."""
    facts = shared_facts(results, labels, shown)
    return f"{metric.title}: {facts}" if facts else metric.title


def shared_facts(results: Evaluations, labels: pd.DataFrame, shown: Sequence[str]) -> str:
    """What all the points have in common, apart from the axes that are ``shown`` anyway."""
    same = [a for a in axes_of(results) if a not in (*shown, "seed") and labels[a].nunique() == 1]
    facts = [labels[axis].iloc[0] for axis in same]
    facts = [fact for fact in facts if fact not in ("none", UNDIVIDED)]
    # Labels spell out the settings, except those of a tuned method.
    spelt = AXES if labels["method"].str.endswith(TUNED).any() else ("dataset", *results.settings)
    spelt = (*spelt, *results.breakdown, *map(label_column, AXES))
    selection = {name: value for name, value in results.selection.items() if name not in spelt}
    return ", ".join(facts + ([described(selection)] if selection else []))


def over_test_sets(points: pd.DataFrame, labels: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points with each evaluation's mean in place of its test sets, for a plot with no room."""
    if not points[IS_MEAN].any():
        return points, labels
    kept = points[IS_MEAN] | ~points[POSITION].isin(points[POSITION][points[IS_MEAN]])
    return points[kept], labels[kept].assign(**{TEST_SET: "mean over the test sets"})


def first_few(
    keys: list[Labels], axes: Labels, most: int, leads: Counter[Labels] | None = None
) -> list[Labels]:
    """At most ``most`` keys, shared evenly among the methods so that none drops out of sight.

    Of a method's keys, those with the most ``leads`` are kept first.
    """
    if "method" not in axes or len(keys) <= most:
        return keys[:most]
    place, seen, turns = axes.index("method"), Counter[str](), {}
    for key in sorted(keys, key=lambda key: -leads[key]) if leads else keys:
        method = re.split(r" \S+=| \(", key[place])[0]
        seen[method] += 1
        turns[key] = seen[method]
    kept = set(sorted(keys, key=turns.__getitem__)[:most])
    return [key for key in keys if key in kept]


def parameter_label(name: str, value: object) -> str:
    """``rank=5`` for ``features_rank``."""
    stage, _, rest = name.partition("_")
    short = rest if stage in AXES and rest else name
    return f"{short}={'-' if is_absent(value) else text(value)}"


def _with_means(points: pd.DataFrame, breakdown: list[str]) -> pd.DataFrame:
    """The points, and for each evaluation on several test sets its mean, which has no interval."""
    if TEST_SET not in breakdown:
        return points
    named = points[points[TEST_SET].notna()]
    by = [POSITION, *(name for name in breakdown if name != TEST_SET)]
    sets = named.groupby(by, sort=False, dropna=False)
    means = sets.head(1).copy()  # in the order of the groups
    is_whole = (sets["value"].count() == sets.size()).to_numpy()
    means["value"] = sets["value"].mean().where(is_whole).to_numpy()
    means[GROUP] = sets[GROUP].agg(tuple).to_numpy()
    for name in ("n_unconverged", "n_undecided"):
        means[name] = sets[name].sum().to_numpy()
    means["n_test"] = means["n_test"].mask(means["status"] == "complete", 0)
    means[TEST_SET], means[IS_MEAN] = mean_label(named[TEST_SET].unique().tolist()), True
    means = means[sets.size().to_numpy() > 1]
    return pd.concat([points, means], ignore_index=True) if len(means) else points


def _without_methods(points: pd.DataFrame, breakdown: list[str]) -> pd.DataFrame:
    """One row for each feature setting, since every method repeats its features' error."""
    points = points[points["value"].notna()].assign(n_unconverged=0, n_undecided=0)
    stages = points.filter(regex=f"^({'|'.join(AXES[:-1])})").columns
    # Where only the method is random, the repeats are one measurement too.
    points = points.assign(key=[f"{value:.6g}" for value in points["value"]])
    return points.drop_duplicates([*stages, *breakdown, "repeat"])
