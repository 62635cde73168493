"""Parquet tables. Numbers keep their exact values; most other columns are read as text."""

import io
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dasksub.arrays import BoolArray, FloatArray, IntArray
from dasksub.data.block import block_rows
from dasksub.data.importing.images.finding import ImageFile
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.recognition import IMAGE_START
from dasksub.data.importing.tables.columns import Columns
from dasksub.data.importing.tables.numerals import NumberParser
from dasksub.data.importing.tables.table import InputTable
from dasksub.data.limits import check_columns, check_size
from dasksub.errors import InputError

_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
_IMAGES_AT_ONCE = 64
_PAD = "Give all one length, or save the table without that column."


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """Open a Parquet file. A pandas category stays categorical even if its values are numerals."""
    with pq.ParquetFile(path) as file:
        first = next(file.iter_batches(1), None)
        if first is None:
            raise InputError(f"{path} has no rows of data. Export the data again.")
        images = _image_column(first)
        columns = _spread(_numbered(first, images, np.arange(1)), path)
        schema = columns.schema
        check_columns(path, len(schema))
        check_size(path, file.metadata.num_rows, (len(schema),))
        coded = frozenset(i for i, kind in enumerate(schema.types) if pa.types.is_dictionary(kind))
        batches = _batches(file, schema.names, path, images, options.skip)
        table = InputTable(path, len(schema), schema.names, batches, "row", typed=True)
        table.categorical, table.n_lines = coded, file.metadata.num_rows
        table.opaque = {i: str(one.type) for i, one in enumerate(columns) if _as_text(one) is None}
        yield table


def holds_images(path: Path, options: ImportOptions) -> bool:
    """Whether there is a column of encoded images that the user has not dropped."""
    with pq.ParquetFile(path) as file:
        first = next(file.iter_batches(1), None)
    if first is None or (name := _image_column(first)) is None:
        return False
    with open_table(path, options) as table:
        return (table.names or []).index(name) not in Columns.of(table, options).drop


class EncodedImages:
    """The column of image files: plain bytes, or Hugging Face's records of bytes and a path."""

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self._path, self._file = path, opened.enter_context(pq.ParquetFile(path))
        first = next(self._file.iter_batches(1))
        self._name = name = _image_column(first) or ""
        self.column = _spread(first, path).schema.names.index(name), name
        paths = self._file.read([f"{name}.path"])  # no columns, if there is no such field
        self._paths = paths.flatten()[0].to_pylist() if paths.num_columns else None
        self._cells: Iterator[tuple[int, Any]] = iter(())
        self._row = self._file.metadata.num_rows

    def at_row(self, row: Any) -> ImageFile:
        """The image in a row, counted from 1."""
        name = (self._paths and self._paths[row - 1]) or f"row {row}"
        return ImageFile(self._path, name, lambda _: self._open(row))

    def _open(self, row: int) -> IO[bytes]:
        """Rows are asked for in their order, so this streams, and starts again for a new pass."""
        if row <= self._row:
            batches = self._file.iter_batches(_IMAGES_AT_ONCE, columns=[self._name])
            self._cells = enumerate((cell for batch in batches for cell in batch[0]), 1)
        self._row = row
        return io.BytesIO(_content(next(cell for number, cell in self._cells if number == row)))


def _content(cell: pa.Scalar) -> bytes:
    value = cell.as_py()
    value = value.get("bytes") if isinstance(value, dict) else value
    return value if isinstance(value, bytes) else b""


def _image_column(first: pa.RecordBatch) -> str | None:
    named = zip(first.schema.names, first.columns, strict=True)
    return next((name for name, column in named if IMAGE_START.match(_content(column[0]))), None)


def _numbered(batch: pa.RecordBatch, images: str | None, rows: IntArray) -> pa.RecordBatch:
    """The batch with each row's number in place of its image."""
    if images is None:
        return batch
    return batch.set_column(batch.schema.get_field_index(images), images, pa.array(rows))


def _batches(
    file: pq.ParquetFile, names: list[str], path: Path, images: str | None, skip: Collection[int]
) -> Iterator["_ParquetRows"]:
    first, size = 1, block_rows([len(names)]) if images is None else _IMAGES_AT_ONCE
    for batch in file.iter_batches(size):
        rows = first + np.arange(len(batch))
        batch, first = _numbered(batch, images, rows), first + len(batch)
        if skip:
            kept = ~np.isin(rows, list(skip))
            batch, rows = batch.filter(kept), rows[kept]
        if not len(rows):
            continue
        if (spread := _spread(batch, path)).schema.names != names:
            raise InputError(
                f"{path}, row {rows[0]}: a list has another length than in row 1. {_PAD}"
            )
        yield _ParquetRows(rows, spread)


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
                own = NumberParser(parser.missing, parser.decimal or ".")
                values[:, [i]], is_text[:, [i]] = own.parse(self.text(i), len(column))
        return values, is_text

    def text(self, column: int) -> pa.Array:
        text = _as_text(self.batch.column(int(column)))
        return pa.array([""] * len(self.lines)) if text is None else text


def _as_text(values: pa.Array) -> pa.Array | None:
    """None for lists, records and raw bytes."""
    try:
        return values.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return None
