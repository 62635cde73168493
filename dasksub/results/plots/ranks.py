"""Average ranks over datasets, as a critical-difference diagram."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dasksub.errors import InputError
from dasksub.phrases import counted
from dasksub.results.evaluations import Evaluations
from dasksub.results.mcnemar import LEVEL, holm
from dasksub.results.metrics import find_metric
from dasksub.results.parameter_values import listing
from dasksub.results.plots import canvas
from dasksub.results.plots.sweeps import in_words
from dasksub.results.stats import significance
from dasksub.results.stats.comparison_tables import p_text
from dasksub.results.tables.cells import summarise
from dasksub.results.tables.leaders import LOWER_IS_BETTER, best_settings
from dasksub.results.tables.points import (
    arranged,
    axes_of,
    contenders,
    label_tuples,
    labelled_points,
    over_test_sets,
    shared_facts,
)

_MOST_CONTENDERS = 20


def ranks(results: Evaluations, metric: str, ax: Axes, *, pick: bool = False) -> Axes:
    """Draw `Plots.ranks`. ``pick`` takes each method at its best setting on each dataset."""
    measure = find_metric(metric)
    results, _ = arranged(results, measure)
    points, labels = over_test_sets(*labelled_points(results, measure, [], tune=True))
    if pick and labels["family"].nunique() > 1:
        points, labels = best_settings(results, points, labels)
    rivals = contenders(labels)
    for axis in axes_of(results):
        each = labels.groupby("dataset")[axis].nunique()
        if axis not in ("dataset", rivals) and each.max() > 1:
            raise InputError(
                f"Ranks are over datasets, but the {axis} varies too: "
                f"{listing(labels[axis].unique(), 8)}. Select one."
            )
    # Copies of one dataset count once.
    content = [results.datasets[name].fingerprint for name in points["dataset"]]
    once = labels["dataset"].isin(labels["dataset"].groupby(content).first())
    cells = summarise(points[once], label_tuples(labels[once], ["dataset", rivals]), measure)
    means = pd.Series({key: cell.mean for key, cell in cells.items()}).unstack()
    means = means.dropna(axis=1, how="all").dropna() * (-1 if metric in LOWER_IS_BETTER else 1)
    if len(means) < 2 or not 2 <= len(means.columns) <= _MOST_CONTENDERS:
        raise InputError(
            f"Ranks take 2 to {_MOST_CONTENDERS} contenders that have all finished two or more "
            f"datasets. Here there are {len(means.columns)}, on {len(means)}."
        )
    average, p, _ = significance.friedman(means.to_numpy())
    order = np.argsort(average, kind="stable")
    average, means, count = average[order], means.iloc[:, order], len(order)
    ax.hlines(range(count), 1, average, color="0.8", linewidth=0.8)
    ax.plot(average, range(count), **canvas.style(0, linestyle="none", markersize=5))
    for place, rank in enumerate(average):
        beside: dict[str, Any] = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
        ax.annotate(f"{rank:.2f}", (rank, place), fontsize=canvas.SMALL, **beside)
    runs, bars = _alike(means), []
    for number, (first, last) in enumerate(runs):
        across = 1 - 0.04 * count * (number + 1)
        bars = ax.plot([across] * 2, [first - 0.2, last + 0.2], color="black", linewidth=2)
    canvas.name_ticks(ax, "y", list(means.columns))
    ax.set_xticks(range(1, count + 1, 1 + count // 11))
    ax.set(xlim=(1 - 0.04 * count * (len(runs) + 1), 1.15 * count), ylim=(count - 0.5, -0.5))
    facts = shared_facts(results, in_words(labels), ["dataset"])
    canvas.label_axes(ax, facts, f"Average rank on {len(means)} datasets", "")
    note = f"{measure.title.partition(' (')[0]}; rank 1 is best. Friedman's p = {p_text(p)}."
    if lacking := labels["dataset"][once].nunique() - len(means):
        note += f" Left out, as a contender has no figure there: {counted(lacking, 'dataset')}."
    canvas.legend(ax, bars, ["not told apart (Wilcoxon, Holm)"] * len(bars), [note])
    return ax


def _alike(means: pd.DataFrame) -> list[tuple[int, int]]:
    """The first and last of each longest run of columns among which no pair differs."""
    values, count = means.to_numpy(), len(means.columns)
    pairs = list(combinations(range(count), 2))
    p = holm([significance.wilcoxon(values[:, a] - values[:, b])[1] for a, b in pairs])
    differing = [pair for pair, own in zip(pairs, p, strict=True) if own < LEVEL]
    runs: list[tuple[int, int]] = []
    for first in range(count):
        last = min((b for a, b in differing if a >= first), default=count) - 1
        if last > first and not (runs and runs[-1][1] == last):
            runs.append((first, last))
    return runs
