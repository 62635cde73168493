"""Plots over a sweep's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import STRENGTHS
from dasksub.results.metrics import METRICS, find_metric, measured, why_missing
from dasksub.results.parameter_values import in_order, is_number, listing, text
from dasksub.results.plots import canvas
from dasksub.results.tables.cells import Cell, mark_footnotes, summarise
from dasksub.results.tables.points import AXES, first_few, label_tuples, labelled_points, title
from dasksub.results.tables.text_table import label_phrase

_MOST_LINES = 10


def curves(results: Evaluations, x: str, metric: str, ax: Axes) -> Axes:
    """Draw `Plots.accuracy`."""
    measure = find_metric(metric)
    points, labels = _along(*labelled_points(results, measure, [x], tune=True), x)
    others = tuple(axis for axis in AXES if axis != x and labels[axis].nunique() > 1)
    lines = label_tuples(labels, others)
    values = (labels if x in AXES else points)[x].tolist()
    absent = why_missing(points, measure, results)
    cells = _finished(summarise(points, zip(lines, values, strict=True), measure), absent)
    ticks = in_order(value for _, value in cells)
    every = list(dict.fromkeys(line for line, _ in cells))
    shown, handles = first_few(every, others, _MOST_LINES), list[Any]()
    is_numeric = all(map(is_number, ticks))
    for number, line in enumerate(shown):
        own = [value for value in ticks if (line, value) in cells]
        means = np.array([cells[line, value].mean for value in own])
        low, high = np.transpose([cells[line, value].band for value in own])
        look = canvas.style(number, markersize=4)
        if is_numeric and len(own) > 1:
            handles += ax.plot(own, means, **look)
            ax.fill_between(own, low, high, color=look["color"], alpha=0.15, linewidth=0)
        else:
            aside = 0.6 * ((number + 0.5) / len(shown) - 0.5)
            places = own if is_numeric else [ticks.index(value) + aside for value in own]
            reach = np.maximum([means - low, high - means], 0)
            handles.append(ax.errorbar(places, means, reach, linestyle="none", **look))
    if is_numeric:
        _scale(ax, ticks)
    else:
        canvas.name_ticks(ax, "x", list(map(text, ticks)))
        ax.set_xlim(-0.5, len(ticks) - 0.5)
    if others:
        cut = f"{len(shown)} of {len(every)}" if shown != every else ""
        canvas.legend(ax, handles, [label_phrase(line, others) for line in shown], cut)
    ax.grid(alpha=0.25)
    facts = title(results, measure, labels, [x]).removeprefix(measure.title).removeprefix(": ")
    key = " ".join([x + _spread_note(list(cells.values())), *absent])
    return canvas.label_axes(ax, facts, key, measure.title)


def heatmap(results: Evaluations, x: str, y: str, metric: str, ax: Axes) -> Axes:
    """Draw `Plots.heatmap`."""
    measure = find_metric(metric)
    points, labels = labelled_points(results, measure, [x, y], tune=True)
    for name in (x, y):
        points, labels = _along(points, labels, name)
    for axis in AXES:
        if axis not in (x, y) and labels[axis].nunique() > 1:
            raise InputError(
                f"A heat map of {y} and {x} has room for nothing else, but the {axis} varies too: "
                f"{listing(labels[axis].unique(), 8)}. Select one."
            )
    sides = [(labels if name in AXES else points)[name].tolist() for name in (y, x)]
    cells = summarise(points, zip(*sides, strict=True), measure)
    absent = why_missing(points, measure, results)
    _finished(cells, absent)
    rows, columns = map(in_order, sides)
    table = [[cells.get((row, column), Cell()) for column in columns] for row in rows]
    image = canvas.matrix(
        ax,
        np.array([[cell.mean for cell in row] for row in table]),
        lambda row, column: table[row][column].brief,
        list(map(text, rows)),
        list(map(text, columns)),
        origin="lower",
    )
    ax.figure.colorbar(image, ax=ax)
    key = "\n".join([x, *absent, *mark_footnotes(cells.values())])
    return canvas.label_axes(ax, title(results, measure, labels, [x, y]), key, y)


def cost(results: Evaluations, ax: Axes) -> Axes:
    """Draw `Plots.cost`."""
    accuracy, time = METRICS["accuracy"], METRICS["seconds_per_sample"]
    points, labels = labelled_points(results, accuracy, [], tune=False)
    keys = label_tuples(labels, ["family", *AXES])
    scores = _finished(summarise(points, keys, accuracy))
    times = summarise(points.assign(value=measured(results, points, time)), keys, time)
    families, handles = list(dict.fromkeys(key[0] for key in scores)), []
    for number, family in enumerate(families):
        own = [(times[key].mean, scores[key].mean) for key in scores if key[0] == family]
        look = canvas.style(number, alpha=0.75, linestyle="none", markersize=5)
        handles += ax.plot(*np.transpose(own), **look)
    spent = [times[key].mean for key in scores]
    if max(spent) > 30 * min(spent) > 0:
        ax.set_xscale("log")
    else:
        ax.set_xlim(0, 1.08 * max(spent))
    ax.grid(alpha=0.25)
    canvas.legend(ax, handles, families)
    facts = title(results, accuracy, labels, ["method"]).removeprefix(accuracy.title)
    heading = f"A point for each setting{facts}"
    return canvas.label_axes(ax, heading, f"{time.title}, without fitting", accuracy.title)


def _along(points: pd.DataFrame, labels: pd.DataFrame, x: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The points that have an ``x``. Clean data starts each corruption's curve, at 0."""
    if x in AXES:
        return points, labels
    has = points[x].notna()
    parts = [(points[has], labels[has])]
    clean = points["corruption"] == "none"
    if x in STRENGTHS and clean.any():
        for name, strengths in points[x][has].groupby(labels["corruption"][has], sort=False):
            if strengths.min() > 0:
                parts.append(
                    (points[clean].assign(**{x: 0}), labels[clean].assign(corruption=name))
                )
    return tuple(pd.concat(side, ignore_index=True) for side in zip(*parts, strict=True))  # type: ignore[return-value]


def _finished(cells: dict[Any, Cell], why: Sequence[str] = ()) -> dict[Any, Cell]:
    if finished := {key: cell for key, cell in cells.items() if cell.repeats}:
        return finished
    nothing = "There is nothing to plot: no evaluation in this selection has that figure."
    raise InputError(" ".join([nothing, *why]))


def _scale(ax: Axes, ticks: list[float]) -> None:
    if ticks[0] > 0 and ticks[-1] >= 50 * ticks[0]:
        ax.set_xscale("log")
    elif len(ticks) <= 8 and np.all(np.diff(ticks) * 12 >= ticks[-1] - ticks[0]):
        ax.set_xticks(ticks, list(map(text, ticks)))


def _spread_note(cells: list[Cell]) -> str:
    kinds = []
    if any(cell.deviation is not None for cell in cells):
        kinds.append("± standard deviation")
    if any(cell.interval for cell in cells):
        kinds.append("95% interval")
    return f" (spread: {' or '.join(kinds)})" if kinds else ""
