"""The evaluations that a table, plot or comparison shows, and their labels along each axis."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from dasksub.errors import InputError, suggest
from dasksub.phrases import printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import Metric, measured
from dasksub.results.parameter_values import is_absent, text
from dasksub.results.selection import described
from dasksub.results.tuned_rows import TUNED, reported_rows

AXES = ("dataset", "protocol", "corruption", "features", "seed", "method")
_OF_FEATURES = "reconstruction_error"  # the one metric in which the method plays no part
Labels = tuple[str, ...]  # one for each of some axes


def labelled_points(
    results: Evaluations, metric: Metric, named: Sequence[str], *, tune: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reported rows with the metric as ``value``, and their labels along every axis."""
    known = [*AXES, "repeat", *results.setting_names]
    for place, name in enumerate(named):
        if name not in known:
            raise InputError(
                f'The results have no axis "{printable(name)}". {suggest(name, known)}'
            )
        if name in named[:place]:
            raise InputError(f'"{name}" is named twice. Give each axis once.')
    by_setting = not results.method_parameters.isdisjoint(named)
    can_tune = not by_setting and metric.name not in ("validation_accuracy", _OF_FEATURES)
    points = reported_rows(results, tune=tune and can_tune)
    points = points.assign(value=measured(results, points, metric))
    if metric.name == _OF_FEATURES:
        points = _without_methods(points)
    labels = results.labels(points, without=named)
    labels["method"] = labels["method"].mask(points["tuned"], labels["family"] + f" {TUNED}")
    if metric.name == _OF_FEATURES:
        labels["method"] = "none"
    for name in set(named) - set(AXES):
        labels[name] = [parameter_label(name, value) for value in points[name].tolist()]
    return points, labels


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


def title(results: Evaluations, metric: Metric, labels: pd.DataFrame, shown: Sequence[str]) -> str:
    """The metric, and whatever is the same throughout."""
    same = [a for a in AXES if a not in (*shown, "seed") and labels[a].nunique() == 1]
    facts = [labels[axis].iloc[0] for axis in same if labels[axis].iloc[0] != "none"]
    # Labels spell out the settings, except those of a tuned method.
    spelt = AXES if labels["method"].str.endswith(TUNED).any() else ("dataset", *results.settings)
    selection = {name: value for name, value in results.selection.items() if name not in spelt}
    facts += [described(selection)] if selection else []
    return f"{metric.title}: {', '.join(facts)}" if facts else metric.title


def first_few(keys: list[Labels], axes: Labels, most: int) -> list[Labels]:
    """At most ``most`` keys, shared evenly among the methods so that none drops out of sight."""
    if "method" not in axes or len(keys) <= most:
        return keys[:most]
    place, seen, turns = axes.index("method"), Counter[str](), {}
    for key in keys:
        method = key[place].split()[0]
        seen[method] += 1
        turns[key] = seen[method]
    kept = set(sorted(keys, key=turns.__getitem__)[:most])
    return [key for key in keys if key in kept]


def parameter_label(name: str, value: object) -> str:
    """``rank=5`` for ``features_rank``."""
    stage, _, rest = name.partition("_")
    short = rest if stage in AXES and rest else name
    return f"{short}={'-' if is_absent(value) else text(value)}"


def _without_methods(points: pd.DataFrame) -> pd.DataFrame:
    """One row for each feature setting, since every method repeats its features' error."""
    points = points[points["value"].notna()].assign(n_unconverged=0, n_undecided=0)
    stages = points.filter(regex=f"^({'|'.join(AXES[:-1])})").columns
    # Where only the method is random, the repeats are one measurement too.
    points = points.assign(key=[f"{value:.6g}" for value in points["value"]])
    return points.drop_duplicates([*stages, "repeat"])
