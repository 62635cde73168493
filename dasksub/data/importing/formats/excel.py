"""One sheet of an Excel workbook, with each formula's stored result."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.header import HEAD_ROWS, find_start
from dasksub.data.importing.tables.table import InputTable, Row, batched
from dasksub.errors import InputError, suggest
from dasksub.phrases import listed


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """The only sheet that holds a table, or the one that the user names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it cannot keep
        with _workbook(path, data_only=True) as book:
            sheet = _chosen_sheet({sheet.title: sheet for sheet in book.worksheets}, path, options)
            table = InputTable(path, 0, None, iter(()), "row")
            rows = (row for row in _rows(sheet, table) if row[0] not in options.skip)
            head = list(islice(rows, HEAD_ROWS))
            length = max((len(cells) for _, cells in head), default=0)
            start = find_start([_padded(row, length) for row in head], path, options)
            body = (_padded(row, start.width) for row in chain(head, rows) if row[0] >= start.line)
            note = f'Sheet "{sheet.title}", {"with" if start.names else "without"} a header.'
            table.width, table.names, table.notes = start.width, start.names, [note, *start.notes]
            table.batches = batched(body, start.width, path, "row")
            yield table


@contextmanager
def _workbook(path: Path, data_only: bool) -> Iterator[Any]:
    with path.open("rb") as file:  # given a path, openpyxl would judge it by its suffix
        yield openpyxl.load_workbook(file, read_only=True, data_only=data_only)


def _chosen_sheet(sheets: dict[str, Any], path: Path, options: ImportOptions) -> Any:
    if name := options.sheet:
        if name not in sheets:
            raise InputError(f'{path} has no sheet "{name}". {suggest(name, sheets)}')
        return sheets[name]
    used = [name for name, sheet in sheets.items() if _holds_a_table(sheet)]
    if len(used) > 1:
        raise InputError(f"{path} has several sheets: {listed(used)}. Choose with --sheet NAME.")
    return sheets[(used or list(sheets))[0]]


def _holds_a_table(sheet: Any) -> bool:
    """Whether a sheet has more than nothing, or a few lines of prose."""
    rows = islice(_numbered(sheet), HEAD_ROWS)
    return sum(sum(cell.value is not None for cell in row) > 1 for _, row in rows) > 1


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    return enumerate(sheet.iter_rows(), 1)


def _rows(sheet: Any, table: InputTable) -> Iterator[Row]:
    path = table.path
    formulas = _formula_rows(path, sheet.title)  # opened only if a cell needs explaining
    for number, row in _numbered(sheet):
        table.n_lines = number
        if blank := [i for i, cell in enumerate(row) if _is_stored_blank(cell)]:
            as_typed = next(cells for other, cells in formulas if other == number)
            if any(as_typed[i].data_type == "f" for i in blank):
                raise InputError(
                    f"{path}, row {number}: a formula has no stored result. "
                    "Open the workbook in a spreadsheet program and save it."
                )
        cells = ["" if cell.value is None else str(cell.value).strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _is_stored_blank(cell: Any) -> bool:
    """Either an empty cell with a style, or a formula that was never calculated."""
    return cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n"


def _formula_rows(path: Path, title: str) -> Iterator[tuple[int, Any]]:
    with _workbook(path, data_only=False) as book:
        yield from _numbered(book[title])


def _padded(row: Row, length: int) -> Row:
    return row[0], row[1] + [""] * (length - len(row[1]))
