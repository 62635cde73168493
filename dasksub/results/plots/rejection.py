"""The ROC curves of rejecting impostors by their confidence."""

import numpy as np
from matplotlib.axes import Axes

from dasksub.arrays import Array, FloatArray
from dasksub.results.breakdown import GROUP, POSITION, in_groups
from dasksub.results.evaluations import Evaluations
from dasksub.results.metrics import METRICS
from dasksub.results.plots import canvas
from dasksub.results.plots.sweeps import finished, in_words
from dasksub.results.tables.cells import summarise
from dasksub.results.tables.points import (
    IS_MEAN,
    arranged,
    axes_of,
    first_few,
    label_tuples,
    labelled_points,
    shared_facts,
    why_absent,
)
from dasksub.results.tables.text_table import label_phrase


def roc(results: Evaluations, ax: Axes) -> Axes:
    """Draw `Plots.roc`."""
    metric = METRICS["rejection_auc"]
    results, _ = arranged(results, metric)
    points, labels = labelled_points(results, metric, [], tune=True)
    absent = why_absent(results, points, metric)
    points, labels = points[~points[IS_MEAN]], in_words(labels[~points[IS_MEAN]])
    others = tuple(axis for axis in axes_of(results) if labels[axis].nunique() > 1)
    lines = label_tuples(labels, others)
    cells = finished(summarise(points, lines, metric), absent)
    shown, handles, names = first_few(list(cells), others, canvas.MOST_LINES), [], []
    ax.plot([0, 100], [0, 100], color="0.8", linewidth=0.8)
    for number, line in enumerate(shown):
        own = points[[one == line for one in lines]].dropna(subset="value")
        own = own.drop_duplicates("key").reindex(columns=[POSITION, GROUP], fill_value=0)
        curves = [_curve(in_groups(results, index)[group]) for index, group in own.to_numpy()]
        look = canvas.style(number, markevery=(0.03 * number, 0.2))
        handles += ax.plot(*100 * _mean_curve(curves), **look)
        names.append(
            f"{label_phrase(line, others)} (AUC {cells[line].number(cells[line].mean)})".strip()
        )
    ax.grid(alpha=0.25)
    facts = shared_facts(results, labels, [])
    canvas.label_axes(ax, facts, "Impostors accepted (%)", "Enrolled accepted (%)")
    notes = ["The diagonal is chance.", *absent]
    notes += ["Means over the repeats."] if any(cells[one].repeats > 1 for one in shown) else []
    notes += [f"These are {len(shown)} of {len(cells)} lines."] if len(shown) < len(cells) else []
    canvas.legend(ax, handles, names, notes)
    return ax


def _curve(records: Array) -> FloatArray:
    """The shares of impostors and of enrolled samples that each threshold accepts."""
    order = np.argsort(-records["confidence"], kind="stable")
    confidence, is_impostor = records["confidence"][order], records["impostor"][order]
    ends = np.append(confidence[1:] != confidence[:-1], True)  # equals are accepted together
    accepted = np.cumsum([is_impostor, ~is_impostor], axis=1)[:, ends]
    return np.insert(accepted / accepted[:, -1:], 0, 0, axis=1)


def _mean_curve(curves: list[FloatArray]) -> FloatArray:
    """The mean height of some curves, whose area is the mean of theirs."""
    if len(curves) == 1:
        return curves[0]
    # A curve may rise straight up, so each corner is taken from the left and from the right.
    corners = np.unique(np.concatenate([across for across, _ in curves]))
    sides = np.column_stack([np.nextafter(corners, -1), corners]).ravel()
    return np.array([sides, np.mean([np.interp(sides, *one) for one in curves], axis=0)])
