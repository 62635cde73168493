"""The protocol of given parts."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from dasksub.arrays import Array, IntArray
from dasksub.data.dataset import Dataset
from dasksub.data.layout import PARTS, TEST, TEST_SET, TRAIN, VALIDATION
from dasksub.errors import suggest
from dasksub.folds import by_number
from dasksub.phrases import counted
from dasksub.seeds import shuffled
from dasksub.stages.base import Count
from dasksub.stages.protocols.base import Supervised
from dasksub.stages.protocols.row_queries import QueryError, RowQuery
from dasksub.stages.protocols.splits import (
    Infeasible,
    Names,
    Split,
    deal,
    exactly,
    numbered,
)

_UNUSED = len(PARTS)


class Predefined(Supervised):
    """The dataset's own train, validation and test parts, or the rows that queries select."""

    name = "predefined"
    train_per_class: Count | Literal["all"] = "all"
    train_rows: str | None = None
    test_rows: str | None = None

    @model_validator(mode="after")
    def _check_queries(self) -> Self:
        self._queries()
        return self

    @property
    def is_random(self) -> bool:
        return super().is_random or self.train_per_class != "all"

    def keyed_parameters(self) -> dict[str, Any]:
        queries = {name: query.canonical for name, query in self._queries().items()}
        return super().keyed_parameters() | queries

    def _queries(self) -> dict[str, RowQuery]:
        queries = {}
        for name in ("train_rows", "test_rows"):
            try:
                if (text := getattr(self, name)) is not None:
                    queries[name] = RowQuery(text)
            except QueryError as error:
                raise ValueError(f'{name} = "{text:.200}": {error}') from None
        return queries

    def _columns(self) -> set[str]:
        return {TEST_SET}.union(*(query.columns for query in self._queries().values()))

    def reads_rows(self, dataset: Dataset) -> bool:
        return super().reads_rows(dataset) or bool(self._queries() or dataset.test_sets)

    def _allocate(self, counts: IntArray, dataset: Dataset) -> list[IntArray]:
        train, validation, test = counts
        if not dataset.counts[TEST].any() and not self._queries():
            raise Infeasible(
                'the dataset has no test part. Use name = "holdout" in [protocol], '
                "or import it with --test."
            )
        if test.any() and train.any() and not test[train > 0].any():
            tested, trained = (dataset.classes[counts.argmax()] for counts in (test, train))
            fix = "Import both with the same labels."
            raise Infeasible(
                f'no class of the test part has training rows: it has labels such as "{tested}", '
                f'and the train part "{trained}". '
                + ("Select some classes on both sides." if self._queries() else fix)
            )
        if not (counts if self._queries() else dataset.counts)[VALIDATION].any():
            validation = self._tuning_rows(train, keep=1)
            train = train - validation
        if self.train_per_class != "all":
            train = exactly(self.train_per_class, train, dataset)
        return [train, validation, test]

    def _split(self, dataset: Dataset, labels: IntArray, names: Names) -> Split:
        parts, n_classes = self._parts(dataset, labels), len(dataset.classes)
        rows = shuffled(dataset.n_samples, *names)
        own = [rows[parts[rows] == part] for part in (TRAIN, VALIDATION, TEST)]
        counts = np.array([np.bincount(labels[one], minlength=n_classes) for one in own])
        sizes = self._sizes(counts, dataset)
        (test,) = deal(own[TEST], labels, sizes[[TEST]])
        if (counts[VALIDATION] * self._is_kept(dataset)).any():
            (validation,) = deal(own[VALIDATION], labels, sizes[[VALIDATION]])
            (train,) = deal(own[TRAIN], labels, sizes[[TRAIN]])
        else:
            validation, train = deal(own[TRAIN], labels, sizes[[VALIDATION, TRAIN]])
        if not dataset.test_sets:
            return Split.of(train, validation, [test], names)
        sets = numbered(dataset.metadata_arrays([TEST_SET])[TEST_SET])[test]
        return Split.of(train, validation, by_number(test, sets), names)

    def _parts(self, dataset: Dataset, labels: IntArray) -> IntArray:
        """Each row's part, after the queries. A side without one keeps what the other leaves."""
        parts, queries = dataset.parts(), self._queries()
        if not queries:
            return parts
        is_test, has_test = parts == TEST, bool(dataset.counts[TEST].any())
        own = {"train_rows": ~is_test, "test_rows": is_test | (not has_test)}
        met = {}
        for name, query in queries.items():
            place = f'{name} = "{getattr(self, name):.200}"'
            try:
                met[name] = query.select(_columns(dataset, query.columns, labels, parts))
            except QueryError as error:
                raise Infeasible(f"{place}: {error}") from None
            if not met[name].any():
                raise Infeasible(f"{place} selects no row. Widen it.")
            if "part" not in query.columns.difference(dataset.metadata_columns):
                met[name] = met[name] & own[name]
            if not met[name].any():
                raise Infeasible(
                    f"{place} selects no row of the dataset's {name.removesuffix('_rows')} part. "
                    "To select from another, name it, as in part == 'test' and ..."
                )
        train = met["train_rows"] if "train_rows" in met else own["train_rows"] & ~met["test_rows"]
        test = met.get("test_rows", own["test_rows"] & ~train)
        if len(both := np.flatnonzero(train & test)):
            raise Infeasible(
                f"train_rows and test_rows overlap in {counted(len(both), 'row')}, such as sample "
                f"{both[0] + 1}. Narrow one, so that no test row trains."
            )
        if not (train.any() and test.any()):
            side = "test" if train.any() else "train"
            raise Infeasible(f"{place} leaves no rows to {side} on. Narrow it.")
        return np.select([test, train & is_test, train], [TEST, TRAIN, parts], _UNUSED)


def _columns(
    dataset: Dataset, names: set[str], labels: IntArray, parts: IntArray
) -> dict[str, Array]:
    """The columns that a query names."""
    coded = {"label": (dataset.classes, labels), "part": (np.array(PARTS, object), parts)}
    known = {*coded, *dataset.metadata_columns}
    for name in sorted(names - known):
        raise QueryError(
            f'there is no column "{name}"; text goes in quotes. {suggest(name, known)}'
        )
    columns = {name: values[codes] for name, (values, codes) in coded.items() if name in names}
    return columns | dataset.metadata_arrays(names.intersection(dataset.metadata_columns))
