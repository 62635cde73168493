"""A comparison's tests as tables, with the winner of each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dasksub.phrases import counted
from dasksub.results.points import TUNED_NOTE
from dasksub.results.stats import significance
from dasksub.results.stats.pairing import Pairing
from dasksub.results.tables.cells import denoised
from dasksub.results.tables.text_table import TextTable

Columns = dict[str, list[str]]


def mcnemar_grid(pairs: pd.DataFrame, pairing: Pairing) -> TextTable:
    by_pair = pairs.groupby(["a", "b"], sort=False).ngroup()
    pairs = pairs.iloc[np.argsort(by_pair.to_numpy(), kind="stable")]
    columns = {
        "A": [f"{denoised(100 * share):.1f}" for share in pairs["accuracy_a"]],
        "B": [f"{denoised(100 * share):.1f}" for share in pairs["accuracy_b"]],
        "A - B": [
            f"{100 * row.difference:+.1f} [{100 * row.low:+.1f}, {100 * row.high:+.1f}]"
            for row in pairs.itertuples()
        ],
    }
    notes = ["Test accuracy (%) on the rows that both scored, with a 95% interval for A - B."]
    if (pairs["repeats"] == 1).all():
        columns["only A:B"] = [f"{row.only_a:.0f}:{row.only_b:.0f}" for row in pairs.itertuples()]
        notes.append("Only A:B counts the samples that one got right and the other wrong.")
    else:
        notes.append(
            f"Means over up to {pairs['repeats'].max()} repeats. Repeats share rows and are "
            "not pooled: each is tested alone, and p says how firmly a majority agrees."
        )
    notes.append(_holm_note(pairs))
    if pairing.is_tuned:
        notes.append(TUNED_NOTE)
    if count := pairing.unfinished:
        notes.append(f"Left out, without a test result: {counted(count, 'evaluation')}.")
    columns |= _verdicts(pairs, lead=pairs["low"] + pairs["high"])
    return _grid("Exact McNemar test", pairs, pairing.axes, columns, notes)


def wilcoxon_grid(pairs: pd.DataFrame, axes: Sequence[str]) -> TextTable:
    columns = {
        "A wins:ties:losses": [f"{row.wins}:{row.ties}:{row.losses}" for row in pairs.itertuples()],
        "mean A - B": [f"{100 * share:+.1f}" for share in pairs["difference"]],
    } | _verdicts(pairs, lead=pairs["rank_lead"])
    notes = [_holm_note(pairs)]
    if (pairs["wins"] + pairs["losses"]).min() < 6:
        notes.append("With fewer than 6 datasets that are not ties, this test cannot reach 0.05.")
    return _grid("Wilcoxon signed-rank test across datasets", pairs, axes, columns, notes)


def friedman_grid(ranks: pd.DataFrame, axes: Sequence[str]) -> TextTable:
    columns = {
        "average rank": [f"{rank:.2f}" for rank in ranks["average_rank"]],
        "datasets": list(map(str, ranks["datasets"])),
        "p": list(map(_p, ranks["p"])),
    }
    how = "exact" if ranks["exact"].all() else f"from {significance.DRAWS:,} random orders"
    note = f"Rank 1 is best. The p-value is for all together, and is {how}."
    return _grid("Friedman test across datasets", ranks, axes, columns, [note])


def _grid(
    title: str, frame: pd.DataFrame, axes: Sequence[str], columns: Columns, notes: list[str]
) -> TextTable:
    """What varies names the rows, and what does not goes into the title."""
    axes = [axis for axis in axes if axis in frame]
    labels = {axis: frame[axis] for axis in axes if frame[axis].nunique() > 1}
    same = [frame[axis].iloc[0] for axis in axes if axis not in (*labels, "seed")]
    if "method" in frame:
        labels["method"] = frame["method"]
    elif labels and len(frame.drop_duplicates(["a", "b"])) == 1:
        same.insert(0, f"A = {frame['a'].iloc[0]}; B = {frame['b'].iloc[0]}")
    else:
        labels = {"A vs B": frame["a"] + " vs " + frame["b"]} | labels
    if facts := "; ".join(fact for fact in same if fact != "none"):
        title = f"{title}: {facts}"
    rows = list(map(list, zip(*labels.values(), *columns.values(), strict=True)))
    return TextTable(title, [*labels, *columns], rows, len(labels), notes)


def _verdicts(pairs: pd.DataFrame, lead: pd.Series) -> Columns:
    """``lead`` is positive where A is ahead."""
    winners = np.where(pairs["p_holm"] < significance.LEVEL, np.where(lead > 0, "A", "B"), "-")
    return {
        "p": list(map(_p, pairs["p"])),
        "Holm p": list(map(_p, pairs["p_holm"])),
        "wins": winners.tolist(),
    }


def _holm_note(pairs: pd.DataFrame) -> str:
    return (
        f"A side wins where Holm's p, which allows for {counted(len(pairs), 'test')}, is below "
        f"{significance.LEVEL}. Elsewhere the difference may be noise."
    )


def _p(value: float) -> str:
    return "<1e-99" if value < 1e-99 else f"{value:.2g}"
