"""One sheet of an Excel workbook, with each formula's stored result."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl

from dasksub.data.job import Options, listed
from dasksub.data.tables.header import find_start
from dasksub.data.tables.table import Row, Table, batched
from dasksub.errors import InputError, suggest

_HEAD_ROWS = 200


@contextmanager
def open_table(path: Path, options: Options) -> Iterator[Table]:
    """The only sheet that holds a table, or the one that the user names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it cannot keep
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheet = _chosen_sheet({sheet.title: sheet for sheet in book.worksheets}, path, options)
            rows = (row for row in _rows(sheet) if row[0] not in options.skip)
            head = list(islice(rows, _HEAD_ROWS))
            length = max((len(cells) for _, cells in head), default=0)
            start = find_start([_padded(row, length) for row in head], path, options)
            body = (_padded(row, start.width) for row in chain(head, rows) if row[0] >= start.line)
            note = f'Sheet "{sheet.title}", {"with" if start.names else "without"} a header.'
            batches = batched(body, start.width, path, "row")
            yield Table(path, start.width, start.names, batches, "row", [note, *start.notes])


def _chosen_sheet(sheets: dict[str, Any], path: Path, options: Options) -> Any:
    if name := options.sheet:
        if name not in sheets:
            raise InputError(f'{path} has no sheet "{name}". {suggest(name, sheets)}')
        return sheets[name]
    used = [name for name, sheet in sheets.items() if _holds_a_table(sheet)]
    if len(used) > 1:
        raise InputError(f"{path} has several sheets: {listed(used)}. Choose with --sheet NAME.")
    return sheets[(used or list(sheets))[0]]


def _holds_a_table(sheet: Any) -> bool:
    """As opposed to nothing, or a few lines of prose."""
    return sum(len(cells) > 1 for _, cells in islice(_rows(sheet), _HEAD_ROWS)) > 1


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value).strip() for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _padded(row: Row, length: int) -> Row:
    return row[0], row[1] + [""] * (length - len(row[1]))
