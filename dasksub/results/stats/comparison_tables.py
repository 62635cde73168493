"""A comparison's tests as tables, with the winner of each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dasksub.phrases import counted
from dasksub.results.mcnemar import LEVEL
from dasksub.results.stats import significance
from dasksub.results.stats.pairing import Pairing
from dasksub.results.tables.cells import Cell, denoised, mark_footnotes, signed
from dasksub.results.tables.points import UNDIVIDED
from dasksub.results.tables.text_table import TextTable

Columns = dict[str, list[str]]


def mcnemar_table(pairs: pd.DataFrame, axes: Sequence[str], pairing: Pairing) -> TextTable:
    """`Comparison.pairs` or `Comparison.means` as a table, one pair after another."""
    by_pair = pairs.groupby(["a", "b"], sort=False).ngroup()
    pairs = pairs.iloc[np.argsort(by_pair.to_numpy(), kind="stable")]
    columns = {
        "A": _accuracies(pairs, "a"),
        "B": _accuracies(pairs, "b"),
        "A - B": [
            "{} [{}, {}]".format(*map(signed, row))
            for row in 100 * pairs[["difference", "low", "high"]].to_numpy()
        ],
    }
    footnotes = ["Test accuracy (%) on the rows that both scored, with a 95% interval for A - B."]
    footnotes[0] += " Like p, the interval is for its own row alone."
    is_mean = "test_sets" in pairs
    if is_mean:
        footnotes.append("Test sets may share their samples, so together they count as one set.")
    elif (pairs["repeats"] == 1).all():
        columns["only A:B"] = [f"{row.only_a:.0f}:{row.only_b:.0f}" for row in pairs.itertuples()]
        footnotes.append("Only A:B counts the samples that one got right and the other wrong.")
    if (pairs["repeats"] > 1).any():
        up_to = "up to " * (pairs["repeats"].nunique() > 1)
        footnotes.append(
            f"Means over {up_to}{pairs['repeats'].max()} repeats. Repeats share rows and are "
            "not pooled: each is tested alone, and p says how firmly a majority agrees."
        )
    footnotes.append(_holm_footnote(pairs))
    footnotes += [*_mark_footnotes(pairs), *pairing.footnotes]
    if count := pairing.unfinished:
        footnotes.append(f"Left out, without a test result: {counted(count, 'evaluation')}.")
    columns |= _winner_columns(pairs, lead=pairs["low"] + pairs["high"])
    title = "McNemar test of the mean over the test sets" if is_mean else "Exact McNemar test"
    return _table(title, pairs, axes, columns, footnotes)


def wilcoxon_table(pairs: pd.DataFrame, axes: Sequence[str]) -> TextTable:
    """`Comparison.wilcoxon` as a table."""
    columns = {
        "A wins:ties:losses": [f"{row.wins}:{row.ties}:{row.losses}" for row in pairs.itertuples()],
        "mean A - B": [signed(100 * share) for share in pairs["difference"]],
    } | _winner_columns(pairs, lead=pairs["rank_lead"])
    footnotes = [_holm_footnote(pairs), *_mark_footnotes(pairs)]
    pairs = pairs.assign(**{side: pairs[side] + pairs[f"marks {side}"] for side in "ab"})
    if (pairs["wins"] + pairs["losses"]).min() < 6:
        footnotes.append(
            "With fewer than 6 datasets that are not ties, this test cannot reach 0.05."
        )
    return _table("Wilcoxon signed-rank test across datasets", pairs, axes, columns, footnotes)


def friedman_table(ranks: pd.DataFrame, axes: Sequence[str]) -> TextTable:
    """`Comparison.friedman` as a table."""
    columns = {
        "average rank": [f"{rank:.2f}" for rank in ranks["average_rank"]],
        "datasets": list(map(str, ranks["datasets"])),
        "p": list(map(p_text, ranks["p"])),
    }
    how = "exact" if ranks["exact"].all() else f"from {significance.DRAWS:,} random orders"
    note = f"Rank 1 is best. The p-value is for all together, and is {how}."
    notes, ranks = [note, *_mark_footnotes(ranks)], ranks.copy()
    ranks["method"] += ranks["marks method"]
    return _table("Friedman test across datasets", ranks, axes, columns, notes)


def _table(
    title: str, frame: pd.DataFrame, axes: Sequence[str], columns: Columns, footnotes: list[str]
) -> TextTable:
    """A table whose rows are named by what varies, with what does not in the title."""
    axes = [axis for axis in axes if axis in frame]
    labels = {axis: frame[axis] for axis in axes if frame[axis].nunique() > 1}
    same = [frame[axis].iloc[0] for axis in axes if axis not in (*labels, "seed")]
    if "method" in frame:
        labels["method"] = frame["method"]
    elif labels and len(frame.drop_duplicates(["a", "b"])) == 1:
        same.insert(0, f"A = {frame['a'].iloc[0]}; B = {frame['b'].iloc[0]}")
    else:
        labels = {"A vs B": frame["a"] + " vs " + frame["b"]} | labels
    if facts := "; ".join(fact for fact in same if fact not in ("none", UNDIVIDED)):
        title = f"{title}: {facts}"
    rows = list(map(list, zip(*labels.values(), *columns.values(), strict=True)))
    return TextTable(title, [*labels, *columns], rows, len(labels), footnotes)


def _accuracies(pairs: pd.DataFrame, side: str) -> list[str]:
    marked = zip(pairs[f"accuracy_{side}"], pairs[f"marks {side}"], strict=True)
    return [f"{denoised(100 * share):.1f}{marks}" for share, marks in marked]


def _mark_footnotes(frame: pd.DataFrame) -> list[str]:
    marks = frame.filter(["marks a", "marks b", "marks method"]).to_numpy().ravel()
    return mark_footnotes([Cell(marks="".join(set(marks)))])


def _winner_columns(pairs: pd.DataFrame, lead: pd.Series) -> Columns:
    """The p-values, and the side that wins. ``lead`` is positive where A is ahead."""
    winners = np.where(pairs["p_holm"] < LEVEL, np.where(lead > 0, "A", "B"), "-")
    return {
        "p": list(map(p_text, pairs["p"])),
        "Holm p": list(map(p_text, pairs["p_holm"])),
        "wins": winners.tolist(),
    }


def _holm_footnote(pairs: pd.DataFrame) -> str:
    return (
        f"A side wins where Holm's p, which allows for {counted(len(pairs), 'test')}, is below "
        f"{LEVEL}. Elsewhere (-) the difference may be noise."
    )


def p_text(value: float) -> str:
    """Two digits, or as many as it takes to show on which side of the level it lies."""
    if value < 1e-99:
        return "<1e-99"
    spellings = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(one for one in spellings if (float(one) < LEVEL) == (value < LEVEL))
