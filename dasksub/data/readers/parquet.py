"""Parquet tables. Numbers keep their exact values; other columns are read as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data.job import Options
from dasksub.data.limits import check_columns, check_size
from dasksub.data.tables.numerals import NumberParser
from dasksub.data.tables.table import Table
from dasksub.data.writer import block_rows


@contextmanager
def open_table(path: Path, options: Options) -> Iterator[Table]:
    """A pandas category stays categorical even if its values are numerals."""
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        check_columns(path, len(schema))
        check_size(path, file.metadata.num_rows, (len(schema),))
        coded = frozenset(i for i, kind in enumerate(schema.types) if pa.types.is_dictionary(kind))
        batches = _batches(file, block_rows([len(schema)]))
        yield Table(path, len(schema), schema.names, batches, "row", typed=True, categorical=coded)


def _batches(file: pq.ParquetFile, size: int) -> Iterator["_Columns"]:
    first = 1
    for batch in file.iter_batches(size):
        if len(batch):
            yield _Columns(first + np.arange(len(batch)), batch)
        first += len(batch)


@dataclass(frozen=True)
class _Columns:
    lines: IntArray
    batch: pa.RecordBatch

    def numbers(self, parser: NumberParser) -> tuple[FloatArray, BoolArray]:
        shape = (len(self.lines), self.batch.num_columns)
        values, is_text = np.empty(shape, order="F"), np.zeros(shape, bool)
        for i, column in enumerate(self.batch.columns):
            if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
                values[:, i] = column.to_numpy(zero_copy_only=False)
                values[np.isin(values[:, i], parser.missing_numbers), i] = np.nan
            else:
                own = NumberParser(parser.missing, ".")
                values[:, [i]], is_text[:, [i]] = own.parse(self.text(i), len(column))
        return values, is_text

    def text(self, column: int) -> pa.Array:
        values = self.batch.column(int(column))
        try:
            return values.cast(pa.string()).fill_null("")
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records and raw bytes
            return pa.array([str(value)[:200] for value in values.to_pylist()])
