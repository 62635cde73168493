"""Making blocks of features and labels from parsed rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.block import SampleBlock, block_rows
from dasksub.data.importing.job import ImportJob
from dasksub.data.importing.names import PART_WORDS
from dasksub.data.importing.tables.column_stats import CodedBatch, ColumnStats, narrowest_dtype
from dasksub.data.importing.tables.metadata_columns import MetadataColumns
from dasksub.data.importing.tables.roles import ColumnRoles
from dasksub.data.importing.tables.table import InputTable
from dasksub.data.labels import is_missing, typed_labels
from dasksub.data.limits import check_columns
from dasksub.data.names import natural_order
from dasksub.errors import InputError
from dasksub.phrases import listed


class TableEncoder:
    """Makes features of the parsed rows. A missing category is NaN in all of its features."""

    def __init__(self, stats: ColumnStats, roles: ColumnRoles, job: ImportJob) -> None:
        self._stats, self.roles = stats, roles
        self.labels = np.empty(0) if roles.label is None else typed_values(stats, roles.label)
        self._metadata = MetadataColumns(stats, roles.metadata)
        self._numeric = [i for i in roles.features if i not in roles.categorical]
        self._sources = _as_index(self._numeric)
        self._targets: list[int] = []  # the feature of each numeric column
        self._one_hot: dict[int, tuple[slice, IntArray]] = {}  # its features, and each code's
        names = self._names = self._lay_out()
        self._seen = np.zeros((2, len(names)), bool)  # one-hot features in training rows; in others
        self.width, self._step = len(names), block_rows([len(names) or 1])
        self.dtype = self._exact_dtype()
        if not job.options.shape and (stats.columns.first.names or roles.categorical):
            job.description.feature_names = names
        if self._one_hot:
            job.note(self._one_hot_note())

    def blocks(
        self, batch: CodedBatch, table: InputTable, part: int | None
    ) -> Iterator[SampleBlock]:
        """The rows of ``batch``. They are of ``part``, unless a column gives each its own."""
        y = self._labels(batch, table)
        for start in range(0, len(batch.lines), self._step):
            rows = slice(start, start + self._step)
            parts = part if self.roles.part is None else self._parts(batch, self.roles.part)[rows]
            x = self._features(batch, rows)
            if self._one_hot and parts is not None:
                scored = np.broadcast_to(np.greater(parts, 0), len(x))
                self._seen |= [(x[own] == 1).any(axis=0) for own in (~scored, scored)]
            labels = None if y is None else y[rows]
            yield SampleBlock(x, labels, str(table.path), parts, self._metadata.of(batch, rows))

    def note_untrained(self, job: ImportJob) -> None:
        """Note the categories that no training row has. Call this after the last block."""
        untrained = [
            name
            for span, _ in self._one_hot.values()
            for name, trains, scored in zip(self._names[span], *self._seen[:, span], strict=True)
            if scored and not trains
        ]
        if untrained:
            job.note(
                f"No training row has {listed(untrained, 6)}. "
                "Check that every part writes its categories the same way."
            )

    def _lay_out(self) -> list[str]:
        """Give each column its place among the features, and return their names."""
        columns, names = self._stats.columns, list[str]()
        for column in self.roles.features:
            name = columns.names[column] or f"column {column + 1}"
            if column not in self.roles.categorical:
                self._targets.append(len(names))
                names.append(name)
                continue
            values: list[Any] = typed_values(self._stats, column).tolist()
            levels = {level: i for i, level in enumerate(natural_order(set(values) - {None}))}
            span = slice(len(names), len(names) + len(levels))
            self._one_hot[column] = span, np.array([levels.get(value, -1) for value in values])
            names += [f"{name}={level}" for level in levels]
            check_columns(f"{columns.first.path}, once one-hot encoded,", len(names))
        return names

    def _one_hot_note(self) -> str:
        each = [
            f"{self._stats.columns.title(column)} into {span.stop - span.start}"
            for column, (span, _) in self._one_hot.items()
        ]
        return (
            f"One-hot encoded {listed(each, 20)}; "
            f"{len(self.roles.features):,} columns make {self.width:,} features."
        )

    def _labels(self, batch: CodedBatch, table: InputTable) -> Array | None:
        stats, column = self._stats, self.roles.label
        if column is None:
            return None
        codes = batch.codes_of(column)
        labels = self.labels[codes]
        if len(gaps := np.flatnonzero(is_missing(labels))):
            mark = stats.words[column].words[codes[gaps[0]]]
            also = f' If "{mark}" is a class, name the real marks with --missing.' if mark else ""
            raise InputError(
                f"{table.place(batch.lines[gaps[0]])}: the label in {stats.columns.title(column)} "
                f"is missing. Fill it in, or leave out all such rows with --drop-unlabelled.{also}"
            )
        return labels

    def _features(self, batch: CodedBatch, rows: slice) -> Array:
        numbers = batch.numbers[rows, self._sources].astype(self.dtype, copy=False)
        if not self._one_hot:
            return numbers
        x = np.zeros((len(numbers), self.width), self.dtype)
        x[:, self._targets] = numbers
        for column, (span, level_of) in self._one_hot.items():
            levels = level_of[batch.codes_of(column)[rows]]
            x[np.arange(len(x)), span.start + levels.clip(0)] = 1
            if (levels < 0).any():
                x[levels < 0, span] = np.nan
        return x

    def _parts(self, batch: CodedBatch, column: int) -> IntArray:
        words = self._stats.words[column].words
        return np.array([PART_WORDS.get(word.lower(), 0) for word in words])[batch.codes_of(column)]

    def _exact_dtype(self) -> np.dtype[Any]:
        stats, numeric = self._stats, self._numeric
        filled = (stats.n_numbers + stats.n_texts)[self.roles.features]
        if (filled < stats.n_rows).any() or not stats.whole[numeric].all():
            return np.dtype(float)
        return narrowest_dtype(
            stats.low[numeric].min(initial=0), stats.high[numeric].max(initial=1)
        )


def typed_values(stats: ColumnStats, column: int) -> Array:
    """For each code, its value as an integer or text, or None if it is missing."""
    present = list(stats.values(column))
    typed = dict(zip(present, typed_labels(present), strict=True))
    return np.array([typed.get(word) for word in stats.words[column].words], object)


def _as_index(columns: list[int]) -> slice | IntArray:
    """An index for ``columns``: a slice if they are a run, which is copied several times faster."""
    if columns and columns[-1] - columns[0] + 1 == len(columns):
        return slice(columns[0], columns[-1] + 1)
    return np.array(columns, int)
