"""Plots over a sweep's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dasksub.arrays import FloatArray
from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import STRENGTHS
from dasksub.results.metrics import METRICS, Metric, find_metric, measured
from dasksub.results.parameter_titles import axis_title, protocols_in_words
from dasksub.results.parameter_values import is_number, listing, text
from dasksub.results.plots import canvas
from dasksub.results.tables.cells import Cell, mark_footnotes, summarise
from dasksub.results.tables.points import (
    AXES,
    Labels,
    arranged,
    axes_of,
    first_few,
    in_axis_order,
    label_tuples,
    labelled_points,
    over_test_sets,
    shared_facts,
    why_absent,
)
from dasksub.results.tables.text_table import label_phrase

_Series = dict[Any, Cell]  # one line's cells, by their places along it


def curves(results: Evaluations, x: str, metric: str, ax: Axes) -> Axes:
    """Draw `Plots.accuracy`."""
    measure, is_unasked = find_metric(metric), results.groupings is None
    results, (x,) = arranged(results, measure, [x])
    points, labels = labelled_points(results, measure, [x], tune=True)
    absent = why_absent(results, points, measure)
    points, labels = _along(results, points, labels, x)
    axes = [axis for axis in axes_of(results) if axis != x]
    if x != TEST_SET and is_unasked and len(labels.drop_duplicates(axes)) > canvas.MOST_LINES:
        points, labels = over_test_sets(points, labels)
    others, labels = tuple(axis for axis in axes if labels[axis].nunique() > 1), in_words(labels)
    places = zip(label_tuples(labels, others), _values(results, points, labels, x), strict=True)
    every = summarise(points, places, measure)
    cells = finished(every, absent)
    ticks = in_axis_order(results, x, [value for _, value in cells])
    drawn = {line for line, _ in cells}
    lines = [line for line in dict.fromkeys(line for line, _ in every) if line in drawn]
    shown = first_few(lines, others, canvas.MOST_LINES)
    is_numeric = all(map(is_number, ticks)) and x not in ("label", "class")
    series = [{one: cells[line, one] for one in ticks if (line, one) in cells} for line in shown]
    handles = (_lines if is_numeric else _dots)(ax, series, ticks, measure)
    facts = shared_facts(results, labels, [x])
    canvas.label_axes(ax, facts, axis_title(results, x, points), measure.title)
    notes = [*_spread_note(list(cells.values()), is_numeric), *absent, *_gaps(every, others)]
    notes += [f"These are {len(shown)} of {len(lines)} lines."] if shown != lines else []
    names = [label_phrase(line, others) for line in shown] if others else []
    canvas.legend(ax, handles[: len(names)], names, notes)
    return ax


def heatmap(results: Evaluations, x: str, y: str, metric: str, ax: Axes) -> Axes:
    """Draw `Plots.heatmap`."""
    measure = find_metric(metric)
    results, (x, y) = arranged(results, measure, [x, y])
    points, labels = labelled_points(results, measure, [x, y], tune=True)
    absent = why_absent(results, points, measure)
    if TEST_SET not in (x, y):
        points, labels = over_test_sets(points, labels)
    for name in (x, y):
        points, labels = _along(results, points, labels, name)
    for axis in axes_of(results):
        if axis not in (x, y) and labels[axis].nunique() > 1:
            raise InputError(
                f"A heat map of {y} and {x} has room for nothing else, but the {axis} varies too: "
                f"{listing(labels[axis].unique(), 8)}. Select one."
            )
    labels = in_words(labels)
    down, across = (_values(results, points, labels, name) for name in (y, x))
    cells = summarise(points, zip(down, across, strict=True), measure)
    finished(cells, absent)
    rows, columns = in_axis_order(results, y, down), in_axis_order(results, x, across)
    table = [[cells.get((row, column), Cell()) for column in columns] for row in rows]
    canvas.matrix(
        ax,
        np.array([[cell.mean for cell in row] for row in table]),
        lambda row, column: table[row][column].brief,
        list(map(text, rows)),
        list(map(text, columns)),
        measure.title,
        origin="lower" if all(map(is_number, rows)) else "upper",
    )
    titles = (axis_title(results, name, points) for name in (x, y))
    canvas.label_axes(ax, shared_facts(results, labels, [x, y]), *titles)
    canvas.legend(ax, [], [], [*absent, *mark_footnotes(cells.values())])
    return ax


def cost(results: Evaluations, ax: Axes) -> Axes:
    """Draw `Plots.cost`."""
    accuracy, time = METRICS["accuracy"], METRICS["seconds_per_sample"]
    results, _ = arranged(results, accuracy)
    points, labels = over_test_sets(*labelled_points(results, accuracy, [], tune=False))
    keys = label_tuples(labels, ["family", "setting", *axes_of(results)])
    scores = finished(summarise(points, keys, accuracy))
    times = summarise(points.assign(value=measured(results, points, time)), keys, time)
    families, handles, names = list(dict.fromkeys(key[0] for key in scores)), [], []
    for number, family in enumerate(families):
        own = [key for key in scores if key[0] == family]
        look = canvas.style(number, alpha=0.75, linestyle="none", markersize=5)
        handles += ax.plot([times[k].mean for k in own], [scores[k].mean for k in own], **look)
        highest = max(own, key=lambda key: scores[key].mean)[1]
        names.append(f"{family} (highest: {highest})" if highest and own[1:] else family)
    spent = [times[key].mean for key in scores]
    if max(spent) > 30 * min(spent) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xlim(0, 1.08 * max(spent))
        ax.locator_params("x", nbins=5)
    ax.grid(alpha=0.25)
    facts = shared_facts(results, in_words(labels), ["method"])
    canvas.label_axes(ax, facts, time.title, accuracy.title)
    canvas.legend(ax, handles, names, ["A point for each setting. Fitting is not timed."])
    return ax


def finished(cells: dict[Any, Cell], why: Sequence[str] = ()) -> dict[Any, Cell]:
    """The cells that have a figure. It refuses if none has."""
    if found := {key: cell for key, cell in cells.items() if cell.repeats}:
        return found
    nothing = "There is nothing to plot: no evaluation in this selection has that figure."
    raise InputError(" ".join([nothing, *why]))


def in_words(labels: pd.DataFrame) -> pd.DataFrame:
    """The labels as a figure gives them."""
    return labels.assign(protocol=protocols_in_words(labels["protocol"]))


def _lines(ax: Axes, series: list[_Series], ticks: list[Any], metric: Metric) -> list[Any]:
    """Draw along a number, with bands. A single point gets a bar."""
    handles = list[Any]()
    for number, cells in enumerate(series):
        look, (means, low, high) = canvas.style(number), _spreads(cells, metric)
        if len(cells) > 1:
            handles += ax.plot(list(cells), means, **look)
            ax.fill_between(list(cells), low, high, color=look["color"], alpha=0.12, linewidth=0)
        else:
            handles.append(_bars(ax, list(cells), cells, metric, look))
    _scale(ax, ticks)
    ax.grid(alpha=0.25)
    return handles


def _dots(ax: Axes, series: list[_Series], ticks: list[Any], metric: Metric) -> list[Any]:
    """Draw along names, side by side and with bars."""
    handles, places = [], {value: place for place, value in enumerate(ticks)}
    for number, cells in enumerate(series):
        aside = 0.6 * ((number + 0.5) / len(series) - 0.5)
        look = canvas.style(number, markersize=3 if len(ticks) > 8 else 4)
        handles.append(_bars(ax, [places[value] + aside for value in cells], cells, metric, look))
    canvas.name_ticks(ax, "x", list(map(text, ticks)))
    ax.set_xlim(-0.5, len(ticks) - 0.5)
    for place in range(1, len(ticks), 2) if len(series) > 1 else ():
        ax.axvspan(place - 0.5, place + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.grid(alpha=0.25, axis="y")
    return handles


def _bars(ax: Axes, across: list[Any], cells: _Series, metric: Metric, look: dict[str, Any]) -> Any:
    means, low, high = _spreads(cells, metric)
    reach = np.maximum([means - low, high - means], 0)
    look = look | {"linestyle": "none"}
    return ax.errorbar(across, means, reach, elinewidth=0.8, **look)


def _spreads(cells: _Series, metric: Metric) -> FloatArray:
    """The means and both ends of their spreads, within what the metric can be."""
    found = np.array([(cell.mean, *cell.band) for cell in cells.values()]).T
    return found.clip(0, 100 if metric.title.endswith("(%)") else None)


def _gaps(cells: dict[tuple[Labels, Any], Cell], axes: Labels) -> list[str]:
    """A note on the lines that failures or unfinished work have left short."""
    short = dict.fromkeys(
        label_phrase(line, axes) or "this line"
        for (line, _), cell in cells.items()
        if not cell.repeats and cell.placeholder.startswith(("failed", "partial"))
    )
    return [f"Failed or unfinished points are left out of {listing(short, 3)}."] if short else []


def _values(results: Evaluations, points: pd.DataFrame, labels: pd.DataFrame, x: str) -> list[Any]:
    """Where each point stands along ``x``. Samples without a value stand under their label."""
    if x in results.breakdown:
        return points[x].astype(object).where(points[x].notna(), labels[x]).tolist()
    return (labels if x in AXES else points)[x].tolist()


def _along(
    results: Evaluations, points: pd.DataFrame, labels: pd.DataFrame, x: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points that have an ``x``. Clean data starts each corruption's curve, at 0."""
    has = points[x].notna()
    if x in AXES or (x in results.breakdown and not all(map(is_number, points[x][has].tolist()))):
        return points, labels
    parts = [(points[has], labels[has])]
    clean = points["corruption"] == "none"
    if x in STRENGTHS and clean.any():
        for name, strengths in points[x][has].groupby(labels["corruption"][has], sort=False):
            if strengths.min() > 0:
                parts.append(
                    (points[clean].assign(**{x: 0}), labels[clean].assign(corruption=name))
                )
    return tuple(pd.concat(side, ignore_index=True) for side in zip(*parts, strict=True))  # type: ignore[return-value]


def _scale(ax: Axes, ticks: list[float]) -> None:
    names = list(map(text, ticks))
    room = 36 / (max(map(len, names)) + 1)  # how many such names go along a narrow plot
    if ticks[0] > 0 and ticks[-1] >= 50 * ticks[0]:
        ax.set_xscale("log")
    elif len(ticks) > 2 and ticks[0] == 0 and ticks[-1] >= 100 * ticks[1]:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(ticks[1])))
    elif len(ticks) <= 8 and np.all(np.diff(ticks) * min(room, 12) >= ticks[-1] - ticks[0]):
        ax.set_xticks(ticks, names)
    else:
        ax.locator_params("x", nbins=6, integer=all(tick % 1 == 0 for tick in ticks))


def _spread_note(cells: list[Cell], is_numeric: bool) -> list[str]:
    kinds = []
    if any(cell.deviation is not None for cell in cells):
        kinds.append("± standard deviation over repeats")
    if any(cell.interval for cell in cells):
        kinds.append("95% interval")
    return [f"{'Bands' if is_numeric else 'Bars'}: {', or '.join(kinds)}."] if kinds else []
