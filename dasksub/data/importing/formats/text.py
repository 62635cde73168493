"""Text tables: CSV, TSV and columns apart by blanks, plain or compressed."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from dasksub.data.importing.files import inner_suffix, open_text, split_lines, text_batches
from dasksub.data.importing.job import ImportOptions
from dasksub.data.importing.tables.delimited import DelimitedRows, csv_reader, records
from dasksub.data.importing.tables.header import COMMENT_MARKS, HEAD_ROWS, find_start
from dasksub.data.importing.tables.numerals import looks_numeric, packed_numbers
from dasksub.data.importing.tables.table import DELIMITERS, InputTable, Row
from dasksub.data.limits import MAX_COLUMNS, check_columns
from dasksub.errors import InputError

_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_MOST_MEGABYTES = 4
_HEAD_CHARACTERS = 2**15
_FEWEST_HEAD_ROWS = 12


@contextmanager
def open_table(path: Path, options: ImportOptions) -> Iterator[InputTable]:
    """Work out the layout from the first lines, then stream the rest."""
    with open_text(path, options.encoding) as file:
        lines: list[str] = []
        for batch in islice(text_batches(file, path), _FEWEST_HEAD_ROWS):
            lines += split_lines(batch)
            if len(lines) >= _FEWEST_HEAD_ROWS:
                break
        head = _head(lines, path, options)
        delimiter = options.delimiter or _likeliest_delimiter(head)
        rows = [row for row in records(head, 1, delimiter, path) if any(row[1])]
        start = find_start(rows, path, options)
        if delimiter == ";" and not options.decimal:
            _check_points(rows, path)
        layout = DELIMITERS.get(delimiter, f'"{delimiter}"')
        notes = [f"Separated by {layout}, {'with' if start.names else 'without'} a header."]
        table = InputTable(path, start.width, start.names, iter(()), notes=notes + start.notes)
        table.label = start.width - 1 if inner_suffix(path) == ".amat" else None
        table.guessed_delimiter = None if options.delimiter else delimiter
        first_batch = "\n".join([*lines[start.line - 1 :], ""])
        body = DelimitedRows(table, delimiter, frozenset(options.skip))
        # Work and memory go by the cell, so long numerals come in larger batches.
        cell_length = len(first_batch) // (start.width * first_batch.count("\n"))
        batches = text_batches(file, path, min(max(1, cell_length // 2), _MOST_MEGABYTES))
        table.batches = body.read(chain([first_batch], batches), start.line)
        yield table


def _head(lines: list[str], path: Path, options: ImportOptions) -> list[str]:
    """The lines from which the layout is worked out, with those to skip made empty."""
    head: list[str] = []
    n_rows = n_characters = 0
    for number, line in enumerate(lines, 1):
        if "\0" in line and not n_rows:
            raise InputError(
                f"{path} is not a text table. If it is UTF-16 text, add --encoding utf-16."
            )
        if len(line) > MAX_COLUMNS:  # refuse before the costly search for a layout
            check_columns(path, 1 + max(map(line.count, ",;\t")))
        head.append("" if number in options.skip else line)
        if line.strip() and not line.startswith(COMMENT_MARKS):
            n_rows, n_characters = n_rows + 1, n_characters + len(line)
        if n_rows >= (HEAD_ROWS if n_characters < _HEAD_CHARACTERS else _FEWEST_HEAD_ROWS):
            break
    return head


def _likeliest_delimiter(head: list[str]) -> str:
    """The one that gives rows of one length and the most cells that are numbers."""
    lines = [line for line in head if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)] or lines
    even = [one for one in DELIMITERS if _split_alike(lines, one)]

    def score(delimiter: str) -> float:
        rows = [_split(line, delimiter) for line in lines[len(lines) // 4 :]]
        lengths = Counter(map(len, rows))
        if not rows or lengths[1] > len(rows) / 2:
            return 0
        cells = [cell for row in rows for cell in row[:100] if cell]
        numeric = sum(map(looks_numeric, cells)) / max(1, len(cells))
        has_list = len(lengths) == 1 and max(map(packed_numbers, rows[-1][:100])) > 2
        if delimiter == "," and has_list and ("," in even or " " not in even):
            numeric = 1  # else blanks would win, with these commas as decimal marks
        # Blanks occur inside the cells of other layouts, so they need better evidence.
        weight = 0.6 if delimiter == " " else 1
        evenness = 1 if len(lengths) == 1 else 0.5
        return (0.05 + numeric) * evenness * weight

    blanks_are_text = even and " " not in even  # as in "grade 1", below a header without any
    return max((one for one in DELIMITERS if one != " " or not blanks_are_text), key=score)


def _split_alike(lines: list[str], delimiter: str) -> bool:
    lengths = {len(_split(line, delimiter)) for line in lines[:_FEWEST_HEAD_ROWS]}
    return len(lengths) == 1 and lengths != {1}


def _check_points(rows: list[Row], path: Path) -> None:
    """Refuse 1.200 between semicolons, where it is often twelve hundred."""
    numerals = ((line, cell) for line, cells in rows for cell in cells if looks_numeric(cell))
    marked = [(line, cell) for line, cell in numerals if "." in cell or "," in cell]
    if marked and all(_GROUPED.fullmatch(cell) for _, cell in marked):
        line, cell = marked[0]
        raise InputError(
            f"{path}, line {line}: the point in {cell} could be a decimal mark or "
            "group thousands. Add --decimal . or save the numbers without separators."
        )


def _split(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        return [cell.strip() for cell in next(csv_reader([line], delimiter))]
    return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]
