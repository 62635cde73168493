"""Which settings the validation rows chose."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS
from dasksub.results.parameter_values import listing
from dasksub.results.tables.cells import legend, summarise
from dasksub.results.tables.points import AXES, Labels, label_tuples, labelled_points
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import TUNED_FOOTNOTE, best, reported_rows


def choices_table(results: Evaluations) -> TextTable:
    """The table of ``show --best``: each choice, with its validation and test accuracy."""
    points, labels = labelled_points(results, METRICS["accuracy"], [], tune=True)
    if not points["tuned"].any():
        best(results)  # refuses if there is nothing to choose by
    axes = [axis for axis in AXES if axis in ("dataset", "method") or labels[axis].nunique() > 1]
    keys, chosen = label_tuples(labels, axes), defaultdict[Labels, list[str]](list)
    for key, setting in zip(keys, _settings(results, points), strict=True):
        chosen[key].append(setting)
    tested = summarise(points, keys, METRICS["accuracy"])
    validation = points.assign(value=points["validation_accuracy"])
    validated = summarise(validation, keys, METRICS["validation_accuracy"])
    rows = [
        [*key, _tally(filter(None, settings)) or "-", validated[key].brief, str(tested[key])]
        for key, settings in chosen.items()
    ]
    footnotes = [*legend(tested.values()), TUNED_FOOTNOTE]
    title = "The chosen settings and their accuracy (%)"
    return TextTable(title, [*axes, "chosen", "validation", "test"], rows, len(axes), footnotes)


def choice_lines(results: Evaluations) -> list[str]:
    """A line for each tuned method, on how often each of its settings was chosen."""
    points = reported_rows(results, tune=True)
    settings = _settings(results, points)
    by_method = settings[settings != ""].groupby(points["method"], sort=False)
    return [f"{method} chose {_tally(own, 4)}." for method, own in by_method]


def _settings(results: Evaluations, points: pd.DataFrame) -> pd.Series:
    """The parameters of each choice that has been made; elsewhere empty."""
    made = points[points["tuned"] & points["validation_accuracy"].notna()]
    named = zip(results.labels(made)["method"], made["method"], strict=True)
    settings = [label.removeprefix(f"{method} ") for label, method in named]
    return pd.Series(settings, made.index, object).reindex(points.index, fill_value="")


def _tally(settings: Iterable[str], most: int = 10) -> str:
    counts = Counter(settings).most_common()
    if len(counts) == 1:
        return counts[0][0]
    return listing((f"{setting} ({count:,}x)" for setting, count in counts), most)
