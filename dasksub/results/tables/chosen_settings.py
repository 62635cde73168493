"""Which settings the validation rows chose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from dasksub.results.breakdown import POSITION, broken_down, values_of
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS, Metric
from dasksub.results.parameter_values import listing
from dasksub.results.tables.cells import Cell, legend, summarise
from dasksub.results.tables.points import (
    Labels,
    axes_of,
    group_labels,
    label_tuples,
    labelled_points,
    why_absent,
)
from dasksub.results.tables.text_table import TextTable
from dasksub.results.tuned_rows import (
    best_rows,
    chosen_settings,
    reported_rows,
    tuned_footnote,
    tuned_metrics,
    why_unchosen,
)


def choices_table(results: Evaluations, over: Sequence[str] = ()) -> TextTable:
    """The table of ``show --best``: each choice, with its validation and test figures.

    ``over`` is as for `Results.best`.
    """
    points, labels = _widened(results, over) if over else _by_method(results)
    choices = chosen_settings(results, points, over)
    whole, points = points, broken_down(results, points)
    labels = labels.loc[points[POSITION]]
    labels = labels.set_axis(points.index).assign(**group_labels(results, points))
    axes = [
        axis
        for axis in axes_of(results)
        if axis in ("dataset", "method") or labels[axis].nunique() > 1
    ]
    axes = [axis for axis in axes if axis not in over]
    keys, chosen = label_tuples(labels, axes), defaultdict[Labels, list[str]](list)
    for key, settings in zip(keys, choices.loc[points[POSITION]], strict=True):
        chosen[key] += settings
    rows = [[*key, tally(filter(None, own)) or "-"] for key, own in chosen.items()]
    header, shown, absent = [*axes, "chosen"], list[Cell](), list[str]()
    if (at_edge := points["at_edge"].fillna("")).any():
        header.append("at_edge")
        for row, names in zip(rows, _edges(keys, at_edge), strict=True):
            row.append(names or "-")
    others = tuned_metrics(results)
    for metric in _figures(results, others):
        valued = points.assign(value=values_of(results, points, whole, metric))
        cells, is_test = summarise(valued, keys, metric), metric.part == "test"
        for row, key in zip(rows, chosen, strict=True):
            row.append(str(cells[key]) if is_test else cells[key].brief.rstrip("^"))
        header.append(f"{metric.part} {metric.noun or 'accuracy'}" if others else metric.part)
        shown += cells.values() if is_test else []
        absent += why_absent(results, valued, metric)
    footnotes = [*legend(shown), tuned_footnote(results), *why_unchosen(results), *absent]
    title = f"The chosen settings and their {'figures' if others else 'accuracy'} (%)"
    return TextTable(title, header, rows, len(axes), footnotes)


def choice_lines(results: Evaluations) -> list[str]:
    """A line for each tuned method, on how often each of its settings was chosen."""
    points = reported_rows(results, tune=True)
    by_method, methods = defaultdict[str, list[str]](list), results.labels(points)["family"]
    for method, settings in zip(methods, chosen_settings(results, points), strict=True):
        by_method[method] += filter(None, settings)
    return [f"{method} chose {tally(own, 4)}." for method, own in by_method.items() if own]


def _edges(keys: Iterable[Labels], at_edge: Iterable[str]) -> list[str]:
    """For each distinct key, the parameters whose grids some repeat found too narrow."""
    names = defaultdict[Labels, list[str]](list)
    for key, own in zip(keys, at_edge, strict=True):
        names[key] += filter(None, own.split(", "))
    return [listing(dict.fromkeys(own)) for own in names.values()]


def _figures(results: Evaluations, others: list[str]) -> list[Metric]:
    """Each metric that chose, on both parts, and in any case the test accuracy."""
    by_accuracy = not others or results.frame["protocol_tune_on"].isna().any()
    names = [name for one in others for name in (f"validation_{one}", one)]
    return [
        METRICS[name] for name in (*names, *["validation_accuracy"] * bool(by_accuracy), "accuracy")
    ]


def _by_method(results: Evaluations) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of each method's own choices, and their labels."""
    points, labels = labelled_points(results.undivided(), METRICS["accuracy"], [], tune=True)
    if not points["tuned"].any():
        best_rows(results)  # refuses if there is nothing to choose by
    return points, labels


def _widened(results: Evaluations, over: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As `_by_method`, for choices among methods or features too."""
    points = best_rows(results, over).assign(tuned=True)
    labels = results.labels(points, without=over)
    return points, labels.assign(method=labels["family"])


def tally(settings: Iterable[str], most: int = 10) -> str:
    counts = Counter(settings).most_common()
    if len(counts) == 1:
        return counts[0][0]
    return listing((f"{setting} ({count:,}x)" for setting, count in counts), most)
