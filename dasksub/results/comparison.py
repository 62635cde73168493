"""Whether one method beats another by more than noise."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import BoolArray, IntArray
from dasksub.errors import InputError
from dasksub.results import inference
from dasksub.results.evaluations import Evaluations
from dasksub.results.pairing import Pairing, Selector
from dasksub.results.tables import TUNED_NOTE, Grid
from dasksub.results.values import counted


class Comparison:
    """Paired tests. Accuracies, differences (A - B) and intervals are shares of 1."""

    def __init__(self, results: Evaluations, selectors: Sequence[Selector]) -> None:
        self._results, self._pairing = results, Pairing(results, selectors)
        self._axes = list(self._pairing.axes)
        outcome = lru_cache(maxsize=1024)(self._outcome)
        rows, per_repeat = [], []
        for match in self._pairing.matches():
            names = dict(zip(self._axes, match.situation, strict=True), a=match.a, b=match.b)
            counts = {r: _counts(*outcome(a), *outcome(b)) for r, (a, b) in match.repeats.items()}
            if counts := {repeat: own for repeat, own in counts.items() if own[0]}:
                rows.append(names | _tested(list(counts.values())) | {"repeats": len(counts)})
                per_repeat += [(names | {"repeat": r}, own) for r, own in counts.items()]
        if not rows:
            raise InputError("These evaluations share no test rows, so they cannot be paired.")
        self._per_repeat = per_repeat
        self.pairs = _adjusted(rows)

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """McNemar's test in each repeat alone."""
        return pd.DataFrame(names | _tested([counts]) for names, counts in self._per_repeat)

    @cached_property
    def wilcoxon(self) -> pd.DataFrame:
        """Each pair across datasets."""
        rows, by = [], [*self._axes[1:], "a", "b"]
        for key, pairs in self._across.groupby(by, sort=False):
            if len(pairs) > 1:
                signs = np.sign(pairs["difference"].round(12))
                tally = {"wins": (signs > 0).sum(), "ties": (signs == 0).sum()}
                tally |= {"losses": (signs < 0).sum(), "datasets": len(pairs)}
                found = {"difference": pairs["difference"].mean()}
                found["rank_lead"], found["p"] = inference.wilcoxon(pairs["difference"].to_numpy())
                rows.append(dict(zip(by, key, strict=True)) | tally | found)
        return _adjusted(rows)

    @cached_property
    def friedman(self) -> pd.DataFrame:
        """Average ranks of three or more contenders, on the datasets that all have finished."""
        across, by, rows = self._across, self._axes[1:], []
        sides = [
            across.assign(method=across[side], accuracy=across[f"accuracy_{side}"]) for side in "ab"
        ]
        scores = pd.concat(sides).sort_index(kind="stable")
        for key, own in scores.groupby(by, sort=False) if by else [((), scores)]:
            table = own.pivot_table("accuracy", "dataset", "method", sort=False).dropna()
            if len(table) > 1 and len(table.columns) > 2:
                ranks, p = inference.friedman(table.to_numpy())
                names = dict(zip(by, key, strict=True))
                rows += [
                    names | {"method": method, "average_rank": rank, "datasets": len(table), "p": p}
                    for rank, method in sorted(zip(ranks, table.columns, strict=True))
                ]
        return pd.DataFrame(rows)

    def grids(self) -> list[Grid]:
        grids = [self._pairs_grid()]
        if len(self.wilcoxon):
            grids.append(self._wilcoxon_grid())
        if len(self.friedman):
            grids.append(self._friedman_grid())
        return grids

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.grids()))

    def _repr_html_(self) -> str:
        return "\n".join(grid._repr_html_() for grid in self.grids())

    def _outcome(self, index: int) -> tuple[IntArray, BoolArray]:
        records = self._results.records(index)
        return records["row"].copy(), records["prediction"] == records["label"]

    @cached_property
    def _across(self) -> pd.DataFrame:
        """The pairs, with copies of one dataset counted once."""
        content = [self._results.datasets[name].fingerprint for name in self.pairs["dataset"]]
        return self.pairs.assign(content=content).drop_duplicates(
            ["content", *self._axes[1:], "a", "b"]
        )

    def _pairs_grid(self) -> Grid:
        pairs = self.pairs.assign(dataset=self.pairs["dataset"].map(self._results.dataset_label))
        by_pair = pairs.groupby(["a", "b"], sort=False).ngroup()
        pairs = pairs.iloc[np.argsort(by_pair.to_numpy(), kind="stable")]
        single = (pairs["repeats"] == 1).all()
        columns = {
            "A": [f"{100 * share:.1f}" for share in pairs["accuracy_a"]],
            "B": [f"{100 * share:.1f}" for share in pairs["accuracy_b"]],
            "A - B": [
                f"{100 * row.difference:+.1f} [{100 * row.low:+.1f}, {100 * row.high:+.1f}]"
                for row in pairs.itertuples()
            ],
        }
        notes = ["Test accuracy (%) on the rows that both scored, with a 95% interval for A - B."]
        if single:
            columns["only A:B"] = [f"{r.only_a:.0f}:{r.only_b:.0f}" for r in pairs.itertuples()]
            notes.append("Only A:B counts the samples that one got right and the other wrong.")
        else:
            notes.append(
                f"Means over up to {pairs['repeats'].max()} repeats. Repeats share rows and are "
                "not pooled: each is tested alone, and p says how firmly a majority agrees."
            )
        notes += [_holm_note(pairs), *[TUNED_NOTE] * self._pairing.is_tuned]
        if count := self._pairing.unfinished:
            notes.append(f"Left out, without a test result: {counted(count, 'evaluation')}.")
        return self._grid("Exact McNemar test", pairs, columns | _verdicts(pairs), notes)

    def _wilcoxon_grid(self) -> Grid:
        pairs = self.wilcoxon
        columns = {
            "A wins:ties:losses": [f"{r.wins}:{r.ties}:{r.losses}" for r in pairs.itertuples()],
            "mean A - B": [f"{100 * share:+.1f}" for share in pairs["difference"]],
        }
        notes = [_holm_note(pairs)]
        if pairs["datasets"].min() < 6:
            notes.append("With fewer than 6 datasets this test cannot reach 0.05.")
        title = "Wilcoxon signed-rank test across datasets"
        return self._grid(title, pairs, columns | _verdicts(pairs), notes)

    def _friedman_grid(self) -> Grid:
        ranks = self.friedman
        columns = {
            "average rank": [f"{rank:.2f}" for rank in ranks["average_rank"]],
            "datasets": list(map(str, ranks["datasets"])),
            "p": list(map(_p, ranks["p"])),
        }
        notes = [
            "Rank 1 is best. The p-value, from the chi-squared approximation, is for all together."
        ]
        return self._grid("Friedman test across datasets", ranks, columns, notes)

    def _grid(
        self, title: str, frame: pd.DataFrame, columns: dict[str, list[str]], notes: list[str]
    ) -> Grid:
        axes = [axis for axis in self._axes if axis in frame]
        several = [axis for axis in axes if frame[axis].nunique() > 1]
        same = [frame[axis].iloc[0] for axis in axes if axis not in (*several, "seed")]
        labels = {axis: frame[axis] for axis in several}
        if "method" in frame:
            labels["method"] = frame["method"]
        elif labels and len(frame.drop_duplicates(["a", "b"])) == 1:
            same.insert(0, f"A = {frame['a'].iloc[0]}; B = {frame['b'].iloc[0]}")
        else:
            labels = {"A vs B": frame["a"] + " vs " + frame["b"]} | labels
        facts = "; ".join(fact for fact in same if fact != "none")
        rows = list(map(list, zip(*labels.values(), *columns.values(), strict=True)))
        return Grid(
            f"{title}: {facts}".removesuffix(": "), [*labels, *columns], rows, len(labels), notes
        )


def _counts(
    rows_a: IntArray, right_a: BoolArray, rows_b: IntArray, right_b: BoolArray
) -> tuple[int, int, int, int]:
    """Among the rows that both scored: all, those that both got right, only A, and only B."""
    if not np.array_equal(rows_a, rows_b):
        right_a, right_b = right_a[np.isin(rows_a, rows_b)], right_b[np.isin(rows_b, rows_a)]
    both = int(np.count_nonzero(right_a & right_b))
    return len(right_a), both, int(right_a.sum()) - both, int(right_b.sum()) - both


def _tested(repeats: list[tuple[int, int, int, int]]) -> dict[str, Any]:
    n, both, only_a, only_b = np.transpose(repeats)
    return {
        "n_test": int(n.min()),
        "accuracy_a": ((both + only_a) / n).mean(),
        "accuracy_b": ((both + only_b) / n).mean(),
        "only_a": only_a.mean(),
        "only_b": only_b.mean(),
        "difference": ((only_a - only_b) / n).mean(),
    } | inference.mcnemar(only_a, only_b, n)._asdict()


def _adjusted(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.assign(p_holm=inference.holm(frame["p"])) if rows else frame


def _verdicts(pairs: pd.DataFrame) -> dict[str, list[str]]:
    lead = pairs["low"] + pairs["high"] if "low" in pairs else pairs["rank_lead"]
    better = np.where(pairs["p_holm"] < inference.LEVEL, np.where(lead > 0, "A", "B"), "-")
    columns = {"p": list(map(_p, pairs["p"])), "Holm p": list(map(_p, pairs["p_holm"]))}
    return columns | {"wins": better.tolist()}


def _holm_note(pairs: pd.DataFrame) -> str:
    return (
        f"A side wins where Holm's p, which allows for {counted(len(pairs), 'test')}, is below "
        f"{inference.LEVEL}. Elsewhere the difference may be noise."
    )


def _p(value: float) -> str:
    return "<1e-99" if value < 1e-99 else f"{value:.2g}"
