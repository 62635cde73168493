"""Parquet tables. Numbers keep their exact values; other columns are read as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data.block import block_rows
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.numerals import NumberParser
from dasksub.data.importing.tables.table import InputTable
from dasksub.data.limits import check_columns, check_size
from dasksub.errors import InputError

_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
_PAD = "Give all one length, or save the table without that column."


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """Open a Parquet file. A pandas category stays categorical even if its values are numerals."""
    with pq.ParquetFile(path) as file:
        first = next(file.iter_batches(1), None)
        schema = file.schema_arrow if first is None else _spread(first, path).schema
        check_columns(path, len(schema))
        check_size(path, file.metadata.num_rows, (len(schema),))
        coded = frozenset(i for i, kind in enumerate(schema.types) if pa.types.is_dictionary(kind))
        batches = _batches(file, schema.names, path)
        yield InputTable(
            path, len(schema), schema.names, batches, "row", typed=True, categorical=coded
        )


def _batches(file: pq.ParquetFile, names: list[str], path: Path) -> Iterator["_ParquetRows"]:
    first = 1
    for batch in filter(len, file.iter_batches(block_rows([len(names)]))):
        if (spread := _spread(batch, path)).schema.names != names:
            raise InputError(
                f"{path}, row {first}: a list has another length than in row 1. {_PAD}"
            )
        yield _ParquetRows(first + np.arange(len(batch)), spread)
        first += len(batch)


def _spread(batch: pa.RecordBatch, path: Path) -> pa.RecordBatch:
    """A column of lists of numbers, such as embeddings, becomes a column for each position."""
    names, columns = [], []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if not (isinstance(column, _LISTS) and _is_number(column.type.value_type)):
            names.append(name)
            columns.append(column)
            continue
        lengths = column.value_lengths().unique()
        if len(lengths) > 1 or column.null_count:
            raise InputError(f'{path}: the lists in "{name}" differ in length. {_PAD}')
        values = column.flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)
        check_columns(path, values.shape[1])
        names += [f"{name}[{i}]" for i in range(values.shape[1])]
        columns += map(pa.array, values.T)
    return pa.record_batch(columns, names)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


@dataclass(frozen=True)
class _ParquetRows:
    lines: IntArray
    batch: pa.RecordBatch

    def numbers(self, parser: NumberParser) -> tuple[FloatArray, BoolArray]:
        shape = (len(self.lines), self.batch.num_columns)
        values, is_text = np.empty(shape, order="F"), np.zeros(shape, bool)
        for i, column in enumerate(self.batch.columns):
            if _is_number(column.type):
                values[:, i] = column.to_numpy(zero_copy_only=False)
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
