"""Whether one method beats another by more than noise."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from dasksub.arrays import FloatArray
from dasksub.data.layout import TEST_SET
from dasksub.errors import InputError
from dasksub.results.breakdown import by_test_set, group_values
from dasksub.results.evaluations import Evaluations
from dasksub.results.mcnemar import PairCounter, PairCounts, holm, mcnemar
from dasksub.results.parameter_values import is_absent
from dasksub.results.stats import comparison_tables, significance
from dasksub.results.stats.pairing import Pair, Pairing, Selector
from dasksub.results.tables.points import group_label, label_tuples
from dasksub.results.tables.text_table import TextTable

_MOST_TESTS = 20_000
_Counted = tuple[dict[str, Any], dict[int, PairCounts]]  # what names a row, and each repeat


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
        never added: each is tested alone, and ``p`` says how firmly a majority agrees. Under
        a breakdown, and unasked for test sets, there is a row for each value.
    means : pandas.DataFrame
        The same for the mean over each dataset's ``test_sets``, if it has several. They may be
        copies of the same samples, so they count for no more than one of them.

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

    def __init__(
        self, results: Evaluations, selectors: Sequence[Selector], _picked: Collection[str] = ()
    ) -> None:
        self._results = results = by_test_set(results)
        self._pairing, self._counter = Pairing(results, selectors, _picked), PairCounter(results)
        self._axes = [*self._pairing.axes, *results.breakdown]
        # Across datasets, one with several test sets counts once, by its mean.
        self._others = [axis for axis in self._axes[1:] if axis != TEST_SET]
        self._values = lru_cache(maxsize=None)(self._group_values)
        self._per_repeat: list[tuple[dict[str, Any], PairCounts]] = []
        self._at_edge: set[tuple[str, ...]] = set()  # conditions and contender
        rows, means = [], []
        for pair in self._pairing.pairs():
            found, of_means = self._counts(pair)
            self._per_repeat += [
                (names | {"repeat": repeat}, counts)
                for names, repeats in found
                for repeat, counts in repeats.items()
            ]
            rows += [names | _tested(repeats) for names, repeats in found]
            means += [names | _tested(repeats) for names, repeats in of_means]
            if len(rows) > _MOST_TESTS:
                raise InputError(
                    f"That would be over {_MOST_TESTS:,} comparisons. Name fewer methods, or break "
                    "the samples down into fewer groups, as ranges such as angle:12,25 do."
                )
        if not rows:
            raise InputError("These evaluations share no test rows, so they cannot be paired.")
        self.pairs, self.means = _adjusted(rows), _adjusted(means)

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
        return pd.DataFrame(
            names | _tested({0: counts}) for names, counts in self._per_repeat
        ).drop(columns="repeats")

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
        rows, by = [], [*self._others, "a", "b"]
        for key, pairs in self._across.groupby(by, sort=False, dropna=False):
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
        across, by, rows = self._across, self._others, []
        sides = [
            across.assign(method=across[side], accuracy=across[f"accuracy_{side}"]) for side in "ab"
        ]
        scores = pd.concat(sides).sort_index(kind="stable")
        for key, own in scores.groupby(by, sort=False, dropna=False) if by else [((), scores)]:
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
        axes, pairing = self._axes, self._pairing
        tables = [comparison_tables.mcnemar_table(self._labelled(self.pairs), axes, pairing)]
        if len(self.means):
            tables.append(
                comparison_tables.mcnemar_table(self._labelled(self.means), axes, pairing)
            )
        if len(self.wilcoxon):
            tables.append(comparison_tables.wilcoxon_table(self._labelled(self.wilcoxon), axes))
        if len(self.friedman):
            tables.append(comparison_tables.friedman_table(self._labelled(self.friedman), axes))
        return tables

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.tables()))

    def _repr_html_(self) -> str:
        return "\n".join(table._repr_html_() for table in self.tables())

    def _counts(self, pair: Pair) -> tuple[list[_Counted], list[_Counted]]:
        """A pair's counts in each group of samples, and in each mean over several test sets."""
        by_group: defaultdict[int, dict[int, PairCounts]] = defaultdict(dict)
        for repeat, (a, b) in pair.repeats.items():
            for group, counts in self._counter.counts(a, b).items():
                by_group[group][repeat] = counts
        where = dict(zip(self._pairing.axes, pair.conditions, strict=True))
        sides = {"a": pair.a, "b": pair.b}
        for name, own in zip(sides.values(), zip(*pair.repeats.values(), strict=True), strict=True):
            if not self._pairing.at_edge.isdisjoint(own):
                self._at_edge.add((*pair.conditions, name))
        found = [(where | self._values(one) | sides, by_group[one]) for one in sorted(by_group)]
        test_sets = defaultdict(list)
        for names, repeats in found:
            if not is_absent(names.get(TEST_SET)):
                test_sets[repr([names[axis] for axis in self._others])].append((names, repeats))
        means = []
        for sets in test_sets.values():
            if len(sets) > 1:
                mean = {
                    repeat: PairCounts.mean([own[repeat] for _, own in sets if repeat in own])
                    for repeat in {repeat for _, own in sets for repeat in own}
                }
                names = {name: value for name, value in sets[0][0].items() if name != TEST_SET}
                means.append((names | {"test_sets": len(sets)}, mean))
        return found, means

    def _group_values(self, group: int) -> dict[str, Any]:
        columns = group_values(self._results, np.array([group]))
        return {name: values.tolist()[0] for name, values in columns.items()}

    def _labelled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame, with its datasets and metadata as tables print them."""
        frame = frame.copy()
        first = 0 if "dataset" in frame else 1  # a test across datasets is marked if any is
        at_edge = {place[first:] for place in self._at_edge}
        for side in frame.columns.intersection(["a", "b", "method"]):
            places = label_tuples(frame, [*self._pairing.axes[first:], side])
            frame[f"marks {side}"] = ["^" * (place in at_edge) for place in places]
        for name in frame.columns.intersection(self._results.breakdown):
            has_any = frame[name].notna().groupby(frame.get("dataset", 0 * frame.index))
            values = zip(frame[name].tolist(), has_any.transform("any"), strict=True)
            frame[name] = [group_label(name, *value) for value in values]
        if "dataset" in frame:
            frame["dataset"] = frame["dataset"].map(self._results.dataset_label)
        return frame

    @cached_property
    def _across(self) -> pd.DataFrame:
        """The pairs, with copies of one dataset counted once."""
        pairs = pd.concat([self.means, self.pairs], ignore_index=True)
        places = {name: place for place, name in enumerate(self._results.datasets)}
        pairs = pairs.sort_values("dataset", key=lambda names: names.map(places), kind="stable")
        content = [self._results.datasets[name].fingerprint for name in pairs["dataset"]]
        once = pairs.assign(content=content).drop_duplicates(["content", *self._others, "a", "b"])
        return once.reset_index(drop=True)


def _tested(repeats: dict[int, PairCounts]) -> dict[str, Any]:
    n, both, only_a, only_b = np.transpose(list(repeats.values()))
    return {
        "n_test": round(n.min()),
        "accuracy_a": ((both + only_a) / n).mean(),
        "accuracy_b": ((both + only_b) / n).mean(),
        "only_a": only_a.mean(),
        "only_b": only_b.mean(),
        "difference": ((only_a - only_b) / n).mean(),
        **mcnemar(only_a, only_b, n)._asdict(),
        "repeats": len(repeats),
    }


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
    return frame.assign(p_holm=holm(frame["p"])) if rows else frame
