"""Columns of a table that are kept beside each row, and are never features."""

import re

import numpy as np

from dasksub.arrays import Array
from dasksub.data.importing.tables.column_stats import CodedBatch, ColumnStats
from dasksub.errors import InputError

_PADDED = re.compile(r"0[0-9]")
_EXACT_IN_FLOAT = 2**53


class MetadataColumns:
    """Numbers where a column holds nothing else; but ids such as ``007`` stay as written."""

    def __init__(self, stats: ColumnStats, columns: list[int]) -> None:
        self._stats = stats
        self.columns = {stats.columns.metadata_name(i): i for i in columns}
        if len(self.columns) < len(columns):
            raise InputError(
                f"{stats.columns.first.path}: two of {stats.columns.titles(columns)} have one "
                "name. Rename one, or leave it out with --drop."
            )
        self._texts = {i: self._as_written(i) for i in columns if self._is_text(i)}

    def of(self, batch: CodedBatch, rows: slice) -> dict[str, Array]:
        return {name: self._values(i, batch, rows) for name, i in self.columns.items()}

    def _values(self, column: int, batch: CodedBatch, rows: slice) -> Array:
        if column in self._texts:
            return self._texts[column][batch.codes_of(column)[rows]]
        stats = self._stats
        is_integer = stats.whole[column] and stats.n_numbers[column] == stats.n_rows
        is_integer &= max(-stats.low[column], stats.high[column]) < _EXACT_IN_FLOAT
        return batch.numbers[rows, column].astype(np.int64 if is_integer else float)

    def _is_text(self, column: int) -> bool:
        stats, words = self._stats, self._stats.words.get(column)
        if not words or words.overflowed:
            return False
        is_long = stats.whole[column] and stats.high[column] >= _EXACT_IN_FLOAT
        return bool(stats.n_texts[column] or is_long or any(map(_PADDED.match, words.words)))

    def _as_written(self, column: int) -> Array:
        words, missing = self._stats.words[column].words, self._stats.missing
        return np.array([None if word in missing else word for word in words], object)
