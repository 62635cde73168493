"""Text tables: CSV, TSV and columns apart by blanks, plain or compressed."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dasksub.data.job import Options, inner_suffix, line_batches, open_text
from dasksub.data.tables.header import COMMENT_MARKS, find_start, is_comment
from dasksub.data.tables.numerals import looks_numeric
from dasksub.data.tables.table import Cells, Row, Table, batched
from dasksub.errors import InputError

_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "blanks"}
_HEAD_ROWS = 200
_HEAD_CHARACTERS = 2**18
_FEWEST_HEAD_ROWS = 12


@contextmanager
def open_table(path: Path, options: Options) -> Iterator[Table]:
    """Work out the layout from the first lines, then stream the rest."""
    with open_text(path, options) as file:
        batches, lines = line_batches(file, path), []
        for batch in islice(batches, _FEWEST_HEAD_ROWS):
            lines += batch
            if len(lines) >= _FEWEST_HEAD_ROWS:
                break
        head = _head(lines, path, options)
        delimiter = options.delimiter or _likeliest_delimiter(head)
        rows = [row for row in _records(head, 1, delimiter, path) if any(row[1])]
        start = find_start(rows, path, options)
        layout = _DELIMITERS.get(delimiter, f'"{delimiter}"')
        notes = [f"Separated by {layout}, {'with' if start.names else 'without'} a header."]
        table = Table(path, start.width, start.names, iter(()), notes=notes + start.notes)
        table.label = start.width - 1 if inner_suffix(path) == ".amat" else None
        body = _Body(table, delimiter, frozenset(options.skip))
        table.batches = body.read(chain([lines[start.line - 1 :]], batches), start.line)
        yield table


def _head(lines: list[str], path: Path, options: Options) -> list[str]:
    head: list[str] = []
    n_rows = n_characters = 0
    for number, line in enumerate(lines, 1):
        if "\0" in line and not n_rows:
            raise InputError(
                f"{path} is not a text table, nor named like another format that can be "
                "imported. If it is UTF-16 text, add --encoding utf-16."
            )
        head.append("" if number in options.skip else line)
        if line.strip() and not line.startswith(COMMENT_MARKS):
            n_rows, n_characters = n_rows + 1, n_characters + len(line)
        if n_rows >= (_HEAD_ROWS if n_characters < _HEAD_CHARACTERS else _FEWEST_HEAD_ROWS):
            break
    return head


def _likeliest_delimiter(head: list[str]) -> str:
    """The one that gives rows of one length and the most cells that are numbers."""
    lines = [line for line in head if line.strip()]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)] or lines

    def score(delimiter: str) -> float:
        rows = [_split(line, delimiter) for line in lines[len(lines) // 4 :]]
        lengths = Counter(map(len, rows))
        if not rows or lengths[1] > len(rows) / 2:
            return 0
        cells = [cell for row in rows for cell in row[:200] if cell]
        numeric = sum(map(looks_numeric, cells)) / max(1, len(cells))
        # Blanks occur inside the cells of other layouts, so they need better evidence.
        return (
            (0.05 + numeric) * (1 if len(lengths) == 1 else 0.5) * (0.6 if delimiter == " " else 1)
        )

    return max(_DELIMITERS, key=score)


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        return [cell.strip() for cell in next(_reader([line], delimiter))]
    return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]


def _records(
    lines: Iterable[str], first: int, delimiter: str, path: Path, strict: bool = False
) -> Iterator[Row]:
    """Rows with their first line's number. A quoted cell may span lines."""
    reader, number = _reader(lines, delimiter, strict), first
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = first + reader.line_num  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: a quotation mark is not closed at the end of its cell, or "
            f"the cell is too long ({error}). Correct the line."
        ) from None


@dataclass
class _Body:
    """The data lines. Regular batches are split by Arrow, and others row by row."""

    table: Table
    delimiter: str
    skip: frozenset[int]
    n_comments: int = 0

    def read(self, batches: Iterator[list[str]], first: int) -> Iterator[Cells]:
        for lines in batches:
            if (cells := self._split_at_once(lines, first)) is not None:
                yield cells
            else:
                rows = self._rows(lines, first, batches)
                yield from batched(rows, self.table.width, self.table.path)
            first += len(lines)
        if self.n_comments:
            self.table.notes.append(f"Skipped {self.n_comments:,} comment lines among the data.")

    def _split_at_once(self, lines: list[str], first: int) -> Cells | None:
        delimiter, width = self.delimiter, self.table.width
        if any(first <= line < first + len(lines) for line in self.skip):
            return None
        text = pa.array(lines, pa.string())
        unusual = rf"^\s*({'|'.join(COMMENT_MARKS)})"
        whole = "".join(lines)
        if pc.match_substring_regex(text, unusual).true_count or not self._simply_quoted(
            text, whole
        ):
            return None
        filled = pc.greater(pc.binary_length(pc.utf8_ltrim(text, f' \t"{delimiter}')), 0)
        if filled.true_count < len(text):
            text = text.filter(filled)
        if delimiter == " ":
            rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text))
        else:
            rows = pc.split_pattern(text, delimiter)
        lengths = np.unique(pc.list_value_length(rows)).tolist()
        if lengths == [width + 1] and pc.all(pc.ends_with(text, delimiter)).as_py():
            rows = pc.list_slice(rows, 0, width)
        elif lengths != [width]:
            return None
        cells = rows.flatten()
        if '"' in whole:
            cells = pc.ascii_trim(cells, ' \t"')
        if not whole.isascii() or any(c in whole for c in {" ", "\t"} - {delimiter}):
            cells = pc.utf8_trim_whitespace(cells)
        return Cells(first + np.flatnonzero(filled), cells)

    def _simply_quoted(self, text: pa.Array, whole: str) -> bool:
        """Whether quotes only ever wrap a whole cell that has no separator in it."""
        if '"' not in whole:
            return True
        apart = r"\s" if self.delimiter == " " else re.escape(self.delimiter)
        cell = rf'( *"[^"{apart}]*" *|[^"{apart}]*)'
        return pc.all(pc.match_substring_regex(text, f"^{cell}({apart}{cell})*$")).as_py()

    def _rows(self, lines: list[str], first: int, later: Iterator[list[str]]) -> Iterator[Row]:
        taken = 0

        def feed() -> Iterator[str]:
            nonlocal taken
            while taken < len(lines) or _extend(lines, later):  # a quoted cell may run on
                taken += 1
                yield "" if first + taken - 1 in self.skip else lines[taken - 1]

        for line, cells in _records(feed(), first, self.delimiter, self.table.path, strict=True):
            if any(cells):
                if is_comment(cells, self.table.width):
                    self.n_comments += 1
                else:
                    yield line, cells
            if taken == len(lines):
                return


def _extend(lines: list[str], later: Iterator[list[str]]) -> bool:
    more = next(later, [])
    lines += more
    return bool(more)
