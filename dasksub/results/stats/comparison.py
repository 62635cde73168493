"""Whether one method beats another by more than noise."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.errors import InputError
from dasksub.results.evaluations import Evaluations
from dasksub.results.stats import comparison_tables, significance
from dasksub.results.stats.pairing import Pairing, Selector
from dasksub.results.tables.text_table import TextTable


class _Counts(NamedTuple):
    """Of the rows that both scored: all, and those that both, only A and only B got right."""

    n: int
    both: int
    only_a: int
    only_b: int


class Comparison:
    """Paired tests between methods, as given by `Results.compare`. It prints as tables.

    Accuracies, differences (A - B) and intervals are shares of 1. ``p_holm`` is Holm's correction
    of ``p`` over all the rows of its frame; the intervals are not corrected.

    Attributes
    ----------
    pairs : pandas.DataFrame
        The exact McNemar test of each pair ``a``, ``b`` under each dataset, protocol, corruption
        and feature setting: ``n_test``, ``accuracy_a``, ``accuracy_b``, the samples that
        ``only_a`` and ``only_b`` got right, the ``difference`` with its 95% interval from ``low``
        to ``high``, ``p``, ``repeats`` and ``p_holm``. Repeats share rows, so their counts are
        never added: each is tested alone, and ``p`` says how firmly a majority agrees.

    Examples
    --------
    >>> import dasksub
    >>> results = dasksub.open_results("results/digits")
    >>> pairs = results.compare("nsc:rank=8", "nsc:rank=2").pairs
    >>> pairs["corruption"].tolist()
    ['pixels 0', 'pixels 0.3']
    >>> bool((pairs["low"] < pairs["high"]).all())
    True
    """

    def __init__(self, results: Evaluations, selectors: Sequence[Selector]) -> None:
        self._results, self._pairing = results, Pairing(results, selectors)
        self._axes = list(self._pairing.axes)
        self._per_repeat: list[tuple[dict[str, Any], _Counts]] = []
        outcome, rows = lru_cache(maxsize=1024)(self._outcome), []
        for pair in self._pairing.pairs():
            names = dict(zip(self._axes, pair.conditions, strict=True), a=pair.a, b=pair.b)
            shared = []
            for repeat, (a, b) in pair.repeats.items():
                if (counts := _counts(*outcome(a), *outcome(b))).n:
                    shared.append(counts)
                    self._per_repeat.append((names | {"repeat": repeat}, counts))
            if shared:
                rows.append(names | _tested(shared) | {"repeats": len(shared)})
        if not rows:
            raise InputError("These evaluations share no test rows, so they cannot be paired.")
        self.pairs = _adjusted(rows)

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """McNemar's test in each repeat alone.

        Returns
        -------
        pandas.DataFrame
            As ``pairs``, with a row for each ``repeat`` and no correction.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.compare("nsc", "knn").repeats["repeat"].tolist()
        [0, 0]
        """
        return pd.DataFrame(names | _tested([counts]) for names, counts in self._per_repeat)

    @cached_property
    def wilcoxon(self) -> pd.DataFrame:
        """The exact signed-rank test of each pair across datasets.

        Returns
        -------
        pandas.DataFrame
            For each pair that met on two or more datasets: A's ``wins``, ``ties`` and ``losses``,
            the number of ``datasets``, the mean ``difference``, the sum of signed ranks
            ``rank_lead``, ``p`` and ``p_holm``.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.compare("nsc", "knn").wilcoxon.empty  # this sweep has one dataset
        True
        """
        rows, by = [], [*self._axes[1:], "a", "b"]
        for key, pairs in self._across.groupby(by, sort=False):
            if len(pairs) > 1:
                names = dict(zip(by, key, strict=True))
                rows.append(names | _signed_ranks(pairs["difference"].to_numpy()))
        return _adjusted(rows)

    @cached_property
    def friedman(self) -> pd.DataFrame:
        """Friedman's test of three or more contenders, on the datasets that all have finished.

        Returns
        -------
        pandas.DataFrame
            Each ``method`` with its ``average_rank`` (1 is best), the number of ``datasets``, the
            ``p`` of all together, and whether that is ``exact`` or from 100,000 random orders.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> results.compare("nsc:rank=2", "nsc:rank=8", "knn").friedman.empty  # one dataset
        True
        """
        across, by, rows = self._across, self._axes[1:], []
        sides = [
            across.assign(method=across[side], accuracy=across[f"accuracy_{side}"]) for side in "ab"
        ]
        scores = pd.concat(sides).sort_index(kind="stable")
        for key, own in scores.groupby(by, sort=False) if by else [((), scores)]:
            table = own.pivot_table("accuracy", "dataset", "method", sort=False).dropna()
            if len(table) > 1 and len(table.columns) > 2:
                ranks, p, is_exact = significance.friedman(table.to_numpy())
                names = dict(zip(by, key, strict=True))
                test = {"datasets": len(table), "p": p, "exact": is_exact}
                rows += [
                    names | {"method": method, "average_rank": rank} | test
                    for rank, method in sorted(zip(ranks, table.columns, strict=True))
                ]
        return pd.DataFrame(rows)

    def tables(self) -> list[TextTable]:
        """Give the tests as the tables that ``dasksub compare`` prints.

        Returns
        -------
        list of TextTable
            McNemar's test; then Wilcoxon's and Friedman's, where there are enough datasets.

        Examples
        --------
        >>> import dasksub
        >>> results = dasksub.open_results("results/digits")
        >>> len(results.compare().tables())
        1
        """
        pairs = self.pairs.assign(dataset=self.pairs["dataset"].map(self._results.dataset_label))
        tables = [comparison_tables.mcnemar_table(pairs, self._pairing)]
        if len(self.wilcoxon):
            tables.append(comparison_tables.wilcoxon_table(self.wilcoxon, self._axes))
        if len(self.friedman):
            tables.append(comparison_tables.friedman_table(self.friedman, self._axes))
        return tables

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.tables()))

    def _repr_html_(self) -> str:
        return "\n".join(table._repr_html_() for table in self.tables())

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


def _counts(rows_a: IntArray, right_a: BoolArray, rows_b: IntArray, right_b: BoolArray) -> _Counts:
    if not np.array_equal(rows_a, rows_b):
        right_a, right_b = right_a[np.isin(rows_a, rows_b)], right_b[np.isin(rows_b, rows_a)]
    both = int(np.count_nonzero(right_a & right_b))
    return _Counts(len(right_a), both, int(right_a.sum()) - both, int(right_b.sum()) - both)


def _tested(repeats: list[_Counts]) -> dict[str, Any]:
    n, both, only_a, only_b = np.transpose(repeats)
    return {
        "n_test": int(n.min()),
        "accuracy_a": ((both + only_a) / n).mean(),
        "accuracy_b": ((both + only_b) / n).mean(),
        "only_a": only_a.mean(),
        "only_b": only_b.mean(),
        "difference": ((only_a - only_b) / n).mean(),
    } | significance.mcnemar(only_a, only_b, n)._asdict()


def _signed_ranks(differences: FloatArray) -> dict[str, Any]:
    signs = np.sign(differences.round(significance.DECIMALS))
    rank_lead, p = significance.wilcoxon(differences)
    return {
        "wins": (signs > 0).sum(),
        "ties": (signs == 0).sum(),
        "losses": (signs < 0).sum(),
        "datasets": len(differences),
        "difference": differences.mean(),
        "rank_lead": rank_lead,
        "p": p,
    }


def _adjusted(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.assign(p_holm=significance.holm(frame["p"])) if rows else frame
