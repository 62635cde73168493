"""Making blocks of features and labels from parsed rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasksub.arrays import Array, IntArray
from dasksub.data.job import Job, listed
from dasksub.data.labels import PART_WORDS, typed_labels
from dasksub.data.layout import natural_order
from dasksub.data.limits import check_columns
from dasksub.data.tables.parsed import narrowest_dtype
from dasksub.data.tables.roles import Roles
from dasksub.data.tables.survey import Batch, Survey
from dasksub.data.tables.table import Table
from dasksub.data.writer import Block, block_rows
from dasksub.errors import InputError


class Encoder:
    """Makes features of the parsed rows. A missing category is NaN in all of its features."""

    def __init__(self, survey: Survey, roles: Roles, job: Job) -> None:
        columns = survey.columns
        self._survey, self.roles = survey, roles
        self.labels = typed_values(survey, roles.label)
        self._numeric = [i for i in roles.features if i not in roles.categorical]
        self._sources = _as_index(self._numeric)
        self._targets: list[int] = []
        self._one_hot: dict[int, tuple[slice, IntArray]] = {}
        names: list[str] = []
        for column in roles.features:
            name = columns.names[column] or f"column {column + 1}"
            if column not in roles.categorical:
                self._targets.append(len(names))
                names.append(name)
                continue
            values: list[Any] = typed_values(survey, column).tolist()
            levels = {level: i for i, level in enumerate(natural_order(set(values) - {None}))}
            span = slice(len(names), len(names) + len(levels))
            self._one_hot[column] = span, np.array([levels.get(value, -1) for value in values])
            names += [f"{name}={level}" for level in levels]
            check_columns(f"{columns.first.path}, once one-hot encoded,", len(names))
        self.width, self._step = len(names), block_rows([len(names)])
        self.dtype = self._exact_dtype(roles)
        if not job.options.shape and (columns.first.names or roles.categorical):
            job.about.feature_names = names
        if self._one_hot:
            each = [
                f"{columns.title(i)} into {s.stop - s.start}" for i, (s, _) in self._one_hot.items()
            ]
            job.note(
                f"One-hot encoded {listed(each, 20)}; "
                f"{len(roles.features):,} columns make {len(names):,} features."
            )

    def blocks(self, batch: Batch, table: Table, part: int | None) -> Iterator[Block]:
        """The rows of ``batch``. They are of ``part``, unless a column gives each its own."""
        y = self._labels(batch, table)
        for start in range(0, len(y), self._step):
            rows = slice(start, start + self._step)
            parts = part if self.roles.part is None else self._parts(batch, self.roles.part)[rows]
            yield Block(self._features(batch, rows), y[rows], str(table.path), parts)

    def _labels(self, batch: Batch, table: Table) -> Array:
        survey, column = self._survey, self.roles.label
        codes = batch.codes_of(column)
        labels = self.labels[codes]
        if len(gaps := np.flatnonzero(np.equal(labels, None))):  # type: ignore[call-overload]
            mark = survey.words[column].words[codes[gaps[0]]]
            also = f' If "{mark}" is a class, name the real marks with --missing.' if mark else ""
            raise InputError(
                f"{table.place(batch.lines[gaps[0]])}: the label in {survey.columns.title(column)} "
                f"is missing. Fill it in, or remove the row.{also}"
            )
        return labels

    def _features(self, batch: Batch, rows: slice) -> Array:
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

    def _parts(self, batch: Batch, column: int) -> IntArray:
        words = self._survey.words[column].words
        return np.array([PART_WORDS.get(word.lower(), 0) for word in words])[batch.codes_of(column)]

    def _exact_dtype(self, roles: Roles) -> np.dtype[Any]:
        survey, numeric = self._survey, self._numeric
        filled = (survey.n_numbers + survey.n_texts)[roles.features]
        if filled.min() < survey.n_rows or not survey.whole[numeric].all():
            return np.dtype(float)
        return narrowest_dtype(
            survey.low[numeric].min(initial=0), survey.high[numeric].max(initial=1)
        )


def typed_values(survey: Survey, column: int) -> Array:
    """For each code, its value as an integer or text, or None if it is missing."""
    present = list(survey.values(column))
    typed = dict(zip(present, typed_labels(present), strict=True))
    return np.array([typed.get(word) for word in survey.words[column].words], object)


def _as_index(columns: list[int]) -> slice | IntArray:
    """A run of columns is copied several times faster as a slice."""
    if columns and columns[-1] - columns[0] + 1 == len(columns):
        return slice(columns[0], columns[-1] + 1)
    return np.array(columns, int)
